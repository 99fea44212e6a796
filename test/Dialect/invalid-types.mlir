// RUN: rlx-opt %s --split-input-file --verify-diagnostics -o /dev/null

// expected-error @below {{every dimension must be static and positive}}
!t = !rlx.weight<?x4, bf16>

// -----
// expected-error @below {{more elements than the limit of 281474976710656}}
!t = !rlx.weight<4294967296x4294967296, bf16>

// -----
// expected-error @below {{fp8 needs a scaling}}
!t = !rlx.weight<4x4, fp8>

// -----
// expected-error @below {{this type cannot be scaled as fp8/token}}
!t = !rlx.weight<4x4, fp8<token>>

// -----
// expected-error @below {{width 100 is not a multiple of the group 128}}
!t = !rlx.quantized<?x100, fp8<group = 128>>

// -----
// expected-error @below {{bf16 is not quantized; use a tensor}}
!t = !rlx.quantized<?x100, bf16>

// -----
// expected-error @below {{bf16 takes no scale}}
!t = !rlx.weight<4x4, bf16<tensor>>

// -----
// expected-error @below {{fp8 takes no zero point}}
!t = !rlx.weight<4x4, fp8<tensor, zero = packed>>

// -----
// expected-error @below {{int4 needs a group or block size from 1}}
!t = !rlx.weight<4x4, int4<group = 0>>

// -----
// expected-error @below {{unknown number format 'fp9'; choose from: f32, f16, bf16}}
!t = !rlx.weight<4x4, fp9>

// -----
// expected-error @below {{every dimension must be static and positive}}
!t = !rlx.kv_cache<heads = 0, dim = 4, bf16>

// -----
// expected-error @below {{layer -1 is negative}}
#a = #rlx.site<"attn.q", layer = -1>

// -----
// expected-error @below {{this IR has rlx version 3, but this build reads versions up to 2}}
module attributes {rlx.version = 3} {}

// -----
// expected-error @below {{"rlx.draft_of": expected the name of another function}}
func.func private @draft() attributes {rlx.draft_of = @absent}
