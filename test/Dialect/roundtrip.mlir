// RUN: rlx-opt %s | FileCheck %s
// RUN: rlx-opt %s | rlx-opt | FileCheck %s
// RUN: rlx-opt %s --mlir-print-op-generic | rlx-opt | FileCheck %s
// RUN: rlx-opt %s --emit-bytecode | rlx-opt | FileCheck %s

// CHECK-LABEL: func.func private @types
func.func private @types(
    // CHECK-SAME: !rlx.weight<64x256, fp8<block = 128x128, scale = e8m0>>
    !rlx.weight<64x256, fp8<block = 128x128, scale = e8m0>>,
    // CHECK-SAME: !rlx.weight<64x256, fp8<channel>>
    !rlx.weight<64x256, fp8<channel>>,
    // CHECK-SAME: !rlx.weight<8x64x256, nvfp4<group = 16>>
    !rlx.weight<8x64x256, nvfp4<group = 16>>,
    // CHECK-SAME: !rlx.weight<64x256, int4<group = 64, scale = bf16, zero = offset>>
    !rlx.weight<64x256, int4<group = 64, zero = offset, scale = bf16>>,
    // CHECK-SAME: !rlx.quantized<?x2x256, fp8<token>>
    !rlx.quantized<?x2x256, fp8<token>>,
    // CHECK-SAME: !rlx.kv_cache<heads = 8, dim = 192, value_dim = 128, fp8>
    !rlx.kv_cache<heads = 8, dim = 192, value_dim = 128, fp8>,
    // CHECK-SAME: !rlx.kv_cache<heads = 8, dim = 128, bf16>
    !rlx.kv_cache<heads = 8, dim = 128, value_dim = 128, bf16>,
    // CHECK-SAME: !rlx.state<64x64x128, f32>
    !rlx.state<64x64x128, f32>)

!h = tensor<?x8xbf16>
!v = tensor<8xbf16>
!kv = !rlx.kv_cache<heads = 2, dim = 4, bf16>

// CHECK-LABEL: func.func @dense
func.func @dense(%tokens: tensor<?xi32>, %batch: !rlx.batch, %kv: !kv, %v: !v, %sinks: tensor<2xbf16>)
    -> (tensor<?xi32>, !kv) {
  // CHECK: rlx.param "table" {split = #rlx.split<axis = 0, [<"heads", 5, 2, replicate>]>, stored = [#rlx.tensor<values "t.weight">]} : !rlx.weight<10x8, bf16>
  %table = rlx.param "table" {split = #rlx.split<axis = 0, [<"heads", 5, 2, replicate>]>, stored = [#rlx.tensor<values "t.weight">]}
      : !rlx.weight<10x8, bf16>
  // CHECK: rlx.embed %{{.*}}, %{{.*}} {site = #rlx.site<"embed.lookup">}
  %0 = rlx.embed %tokens, %table {site = #rlx.site<"embed.lookup">} : (tensor<?xi32>, !rlx.weight<10x8, bf16>) -> !h
  // CHECK: rlx.norm layer %{{.*}} bias %{{.*}} {epsilon = 5.000000e-01 : f64, group = 4 : i64, site = #rlx.site<"attn.norm", layer = 0>, unit_offset}
  %1 = rlx.norm layer %0, %v bias %v {epsilon = 0.5, group = 4, unit_offset, site = #rlx.site<"attn.norm", layer = 0>}
      : (!h, !v, !v) -> !h
  // CHECK: rlx.param buffer "s" : !rlx.weight<1, f32>
  %s = rlx.param buffer "s" : !rlx.weight<1, f32>
  // CHECK: rlx.quantize %{{.*}} scale %{{.*}} -> !rlx.quantized<?x8, fp8<tensor>>
  %2 = rlx.quantize %1 scale %s : (!h, !rlx.weight<1, f32>) -> !rlx.quantized<?x8, fp8<tensor>>
  %w = rlx.param "w" : !rlx.weight<8x8, fp8<channel>>
  // CHECK: rlx.linear %{{.*}} bias %{{.*}} {precision = #rlx.precision<weight = fp8<channel>, activation = fp8<tensor>>}
  %3 = rlx.linear %2, %w bias %v {precision = #rlx.precision<weight = fp8<channel>, activation = fp8<tensor>>}
      : (!rlx.quantized<?x8, fp8<tensor>>, !rlx.weight<8x8, fp8<channel>>, !v) -> !h
  // CHECK: rlx.rope %{{.*}} scaling linear {head_dim = 4 : i64, interleaved, rotary_dim = 2 : i64, scaling_params = {factor = 2.000000e+00 : f64}, theta = 1.000000e+04 : f64}
  %q, %k = rlx.rope %3, %3 at %batch scaling linear
      {head_dim = 4, rotary_dim = 2, interleaved, theta = 1.0e4, scaling_params = {factor = 2.0}}
      : (!h, !h, !rlx.batch) -> (!h, !h)
  // CHECK: rlx.cache_write %{{.*}} : !rlx.kv_cache<heads = 2, dim = 4, bf16>, tensor<?x8xbf16>, tensor<?x8xbf16>
  %kv1 = rlx.cache_write %kv, %k, %3, %batch : !kv, !h, !h
  // CHECK: rlx.attention %{{.*}} sinks %{{.*}} {softcap = 5.000000e+01 : f64, window = 16 : i64}
  %4 = rlx.attention %q, %kv1, %batch sinks %sinks {window = 16, softcap = 50.0}
      : (!h, !kv, !rlx.batch, tensor<2xbf16>) -> !h
  // CHECK: rlx.activation gelu_tanh %{{.*}} times
  %5 = rlx.activation gelu_tanh %4 times %3 : (!h, !h) -> !h
  // CHECK: rlx.add %{{.*}} : tensor<?x8xbf16>
  %6 = rlx.add %5, %0 : !h
  // CHECK: rlx.opaque "mystery"(%{{.*}}) : (tensor<?x8xbf16>) -> tensor<?x8xbf16>
  %7 = rlx.opaque "mystery"(%6) : (!h) -> !h
  // CHECK: rlx.last_token %{{.*}} : tensor<?x8xbf16> -> tensor<?x8xbf16>
  %8 = rlx.last_token %7, %batch : !h -> !h
  // CHECK: rlx.argmax %{{.*}} -> tensor<?xi32>
  %9 = rlx.argmax %8 : (!h) -> tensor<?xi32>
  return %9, %kv1 : tensor<?xi32>, !kv
}

// CHECK-LABEL: func.func @experts
// CHECK-SAME: rlx.draft_of = @dense, rlx.model = #rlx.model<name = "m", type = "t", dims = {d = 1 : i64}, assumptions = ["a"]>
func.func @experts(%x: !h, %w: !rlx.weight<8x16x8, bf16>) -> !h attributes {
    rlx.draft_of = @dense, rlx.model = #rlx.model<name = "m", type = "t", dims = {d = 1}, assumptions = ["a"]>} {
  // CHECK: rlx.top_k sigmoid %{{.*}} {normalize}
  %weights, %ids = rlx.top_k sigmoid %x {normalize} : (!h) -> (tensor<?x2xf32>, tensor<?x2xi32>)
  // CHECK: rlx.expert_linear %{{.*}} {gated} {{.*}} -> tensor<?x2x16xbf16>
  %0 = rlx.expert_linear %x, %w, %ids {gated} : (!h, !rlx.weight<8x16x8, bf16>, tensor<?x2xi32>) -> tensor<?x2x16xbf16>
  %1 = rlx.activation silu %0 : (tensor<?x2x16xbf16>) -> tensor<?x2x8xbf16>
  // CHECK: rlx.blend %{{.*}} -> tensor<?x8xbf16>
  %2 = rlx.blend %1, %weights : (tensor<?x2x8xbf16>, tensor<?x2xf32>) -> !h
  return %2 : !h
}

// CHECK-LABEL: func.func @raised
func.func @raised(%q: tensor<?x4x3x8xf32>, %k: tensor<?x2x5x8xf32>, %mask: tensor<1x1x3x5xf32>,
    %x: tensor<?x8xf32>, %w: tensor<8x4xf32>) {
  // CHECK: rlx.dense_attention %arg0, %arg1, %arg1 mask %arg2 {scale = 5.000000e-01 : f64, softcap = 2.000000e+00 : f64}
  %0 = rlx.dense_attention %q, %k, %k mask %mask {scale = 0.5, softcap = 2.0}
      : (tensor<?x4x3x8xf32>, tensor<?x2x5x8xf32>, tensor<?x2x5x8xf32>, tensor<1x1x3x5xf32>) -> tensor<?x4x3x8xf32>
  // CHECK: rlx.linear %arg3, %arg4 {transposed}
  %1 = rlx.linear %x, %w {transposed} : (tensor<?x8xf32>, tensor<8x4xf32>) -> tensor<?x4xf32>
  return
}
