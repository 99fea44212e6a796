// RUN: rlx-opt %s --split-input-file --verify-diagnostics -o /dev/null

// expected-error @below {{unknown scaling 'row'; choose from: tensor, channel, token, group, block}}
!unknown_scaling = !rlx.weight<4x4, fp8<row>>

// -----
// expected-error @below {{unknown key 'bias'; choose from: scale, zero}}
!unknown_detail = !rlx.weight<4x4, int8<tensor, bias = f32>>

// -----
// expected-error @below {{unknown zero point 'loose'}}
!unknown_zero_point = !rlx.weight<4x4, int8<tensor, zero = loose>>

// -----
// expected-error @below {{unknown scale type 'f64'}}
!unknown_scale_type = !rlx.weight<4x4, int8<tensor, scale = f64>>

// -----
// expected-error @below {{expected a block of rows x columns}}
!block_of_one_size = !rlx.weight<4x4, fp8<block = 4>>

// -----
// expected-error @below {{e8m0 encodes only scales}}
!values_of_a_scale_type = !rlx.weight<4x4, e8m0>

// -----
// expected-error @below {{expected rows and static, positive widths}}
!dynamic_width = !rlx.quantized<?x?, fp8<tensor>>
