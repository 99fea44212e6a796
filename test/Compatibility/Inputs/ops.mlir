module attributes {rlx.version = 1 : i64} {
  func.func private @types(!rlx.weight<64x256, fp8<block = 128x128, scale = e8m0>>, !rlx.weight<64x256, fp8<channel>>, !rlx.weight<8x64x256, nvfp4<group = 16>>, !rlx.weight<64x256, int4<group = 64, scale = bf16, zero = offset>>, !rlx.quantized<?x2x256, fp8<token>>, !rlx.kv_cache<heads = 8, dim = 192, value_dim = 128, fp8>, !rlx.kv_cache<heads = 8, dim = 128, bf16>, !rlx.state<64x64x128, f32>)
  func.func @dense(%arg0: tensor<?xi32>, %arg1: !rlx.batch, %arg2: !rlx.kv_cache<heads = 2, dim = 4, bf16>, %arg3: tensor<8xbf16>, %arg4: tensor<2xbf16>) -> (tensor<?xi32>, !rlx.kv_cache<heads = 2, dim = 4, bf16>) {
    %0 = rlx.param "table" {split = #rlx.split<axis = 0, [<"heads", 5, 2, replicate>]>, stored = [#rlx.tensor<values "t.weight">]} : !rlx.weight<10x8, bf16>
    %1 = rlx.embed %arg0, %0 {site = #rlx.site<"embed.lookup">} : (tensor<?xi32>, !rlx.weight<10x8, bf16>) -> tensor<?x8xbf16>
    %2 = rlx.norm layer %1, %arg3 bias %arg3 {epsilon = 5.000000e-01 : f64, group = 4 : i64, site = #rlx.site<"attn.norm", layer = 0>, unit_offset} : (tensor<?x8xbf16>, tensor<8xbf16>, tensor<8xbf16>) -> tensor<?x8xbf16>
    %3 = rlx.param buffer "s" : !rlx.weight<1, f32>
    %4 = rlx.quantize %2 scale %3 : (tensor<?x8xbf16>, !rlx.weight<1, f32>) -> !rlx.quantized<?x8, fp8<tensor>>
    %5 = rlx.param "w" : !rlx.weight<8x8, fp8<channel>>
    %6 = rlx.linear %4, %5 bias %arg3 {precision = #rlx.precision<weight = fp8<channel>, activation = fp8<tensor>>} : (!rlx.quantized<?x8, fp8<tensor>>, !rlx.weight<8x8, fp8<channel>>, tensor<8xbf16>) -> tensor<?x8xbf16>
    %rotated_query, %rotated_key = rlx.rope %6, %6 at %arg1 scaling linear {head_dim = 4 : i64, interleaved, rotary_dim = 2 : i64, scaling_params = {factor = 2.000000e+00 : f64}, theta = 1.000000e+04 : f64} : (tensor<?x8xbf16>, tensor<?x8xbf16>, !rlx.batch) -> (tensor<?x8xbf16>, tensor<?x8xbf16>)
    %7 = rlx.cache_write %arg2, %rotated_key, %6, %arg1 : !rlx.kv_cache<heads = 2, dim = 4, bf16>, tensor<?x8xbf16>, tensor<?x8xbf16>
    %8 = rlx.attention %rotated_query, %7, %arg1 sinks %arg4 {softcap = 5.000000e+01 : f64, window = 16 : i64} : (tensor<?x8xbf16>, !rlx.kv_cache<heads = 2, dim = 4, bf16>, !rlx.batch, tensor<2xbf16>) -> tensor<?x8xbf16>
    %9 = rlx.activation gelu_tanh %8 times %6 : (tensor<?x8xbf16>, tensor<?x8xbf16>) -> tensor<?x8xbf16>
    %10 = rlx.add %9, %1 : tensor<?x8xbf16>
    %11 = rlx.opaque "mystery"(%10) : (tensor<?x8xbf16>) -> tensor<?x8xbf16>
    %12 = rlx.last_token %11, %arg1 : tensor<?x8xbf16> -> tensor<?x8xbf16>
    %13 = rlx.argmax %12 : (tensor<?x8xbf16>) -> tensor<?xi32>
    return %13, %7 : tensor<?xi32>, !rlx.kv_cache<heads = 2, dim = 4, bf16>
  }
  func.func @experts(%arg0: tensor<?x8xbf16>, %arg1: !rlx.weight<8x16x8, bf16>) -> tensor<?x8xbf16> attributes {rlx.draft_of = @dense, rlx.model = #rlx.model<name = "m", type = "t", dims = {d = 1 : i64}, assumptions = ["a"]>} {
    %weights, %ids = rlx.top_k sigmoid %arg0 {normalize} : (tensor<?x8xbf16>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
    %0 = rlx.expert_linear %arg0, %arg1, %ids {gated} : (tensor<?x8xbf16>, !rlx.weight<8x16x8, bf16>, tensor<?x2xi32>) -> tensor<?x2x16xbf16>
    %1 = rlx.activation silu %0 : (tensor<?x2x16xbf16>) -> tensor<?x2x8xbf16>
    %2 = rlx.blend %1, %weights : (tensor<?x2x8xbf16>, tensor<?x2xf32>) -> tensor<?x8xbf16>
    return %2 : tensor<?x8xbf16>
  }
  func.func @split(%arg0: tensor<?x96xbf16>) {
    %0:2 = rlx.split %arg0 {groups = 4 : i64} : (tensor<?x96xbf16>) -> (tensor<?x64xbf16>, tensor<?x32xbf16>)
    return
  }
  func.func @latent_write(%arg0: tensor<?x24xbf16>, %arg1: tensor<?x8xbf16>, %arg2: !rlx.latent_cache<dim = 32, bf16>, %arg3: !rlx.batch) {
    %0 = rlx.latent_write %arg0, %arg1 into %arg2, %arg3 {site = #rlx.site<"attn.kv_write", layer = 0>} : (tensor<?x24xbf16>, tensor<?x8xbf16>, !rlx.latent_cache<dim = 32, bf16>, !rlx.batch) -> !rlx.latent_cache<dim = 32, bf16>
    return
  }
  func.func @index_select(%arg0: tensor<?x256xbf16>, %arg1: tensor<?x16xbf16>, %arg2: !rlx.latent_cache<dim = 16, bf16, index = true>, %arg3: !rlx.batch) {
    %0 = rlx.index_select %arg0, %arg1, %arg2, %arg3 {site = #rlx.site<"attn.index", layer = 0>} : (tensor<?x256xbf16>, tensor<?x16xbf16>, !rlx.latent_cache<dim = 16, bf16, index = true>, !rlx.batch) -> tensor<?x5xi32>
    return
  }
  func.func @latent_attention(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x32xbf16>, %arg2: !rlx.latent_cache<dim = 32, bf16>, %arg3: !rlx.weight<160x24, bf16>, %arg4: !rlx.batch, %arg5: tensor<?x5xi32>) {
    %0 = rlx.latent_attention %arg0, %arg1, %arg2, %arg3, %arg4 at %arg5 {scale = 0.20412414523193154 : f64, site = #rlx.site<"attn.attend", layer = 0>} : (tensor<?x64xbf16>, tensor<?x32xbf16>, !rlx.latent_cache<dim = 32, bf16>, !rlx.weight<160x24, bf16>, !rlx.batch, tensor<?x5xi32>) -> tensor<?x96xbf16>
    return
  }
  func.func @conv(%arg0: tensor<?x128xbf16>, %arg1: !rlx.weight<128x4, bf16>, %arg2: !rlx.weight<128, bf16>, %arg3: !rlx.state<128x3, bf16>, %arg4: !rlx.batch) {
    %result, %next_state = rlx.conv silu %arg0, %arg1 bias %arg2, %arg3, %arg4 {site = #rlx.site<"mamba.conv", layer = 0>} : (tensor<?x128xbf16>, !rlx.weight<128x4, bf16>, !rlx.weight<128, bf16>, !rlx.state<128x3, bf16>, !rlx.batch) -> (tensor<?x128xbf16>, !rlx.state<128x3, bf16>)
    return
  }
  func.func @ssm(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x8xbf16>, %arg2: tensor<?x32xbf16>, %arg3: tensor<?x32xbf16>, %arg4: !rlx.weight<8, bf16>, %arg5: !rlx.weight<8, bf16>, %arg6: !rlx.weight<8, bf16>, %arg7: !rlx.state<8x8x16, f32>, %arg8: !rlx.batch) {
    %result, %next_state = rlx.ssm %arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8 {dt_min = 1.000000e-03 : f64, site = #rlx.site<"mamba.ssm", layer = 0>} : (tensor<?x64xbf16>, tensor<?x8xbf16>, tensor<?x32xbf16>, tensor<?x32xbf16>, !rlx.weight<8, bf16>, !rlx.weight<8, bf16>, !rlx.weight<8, bf16>, !rlx.state<8x8x16, f32>, !rlx.batch) -> (tensor<?x64xbf16>, !rlx.state<8x8x16, f32>)
    return
  }
  func.func @concat(%arg0: tensor<?x16xbf16>, %arg1: tensor<?x16xbf16>) {
    %0 = rlx.concat %arg0, %arg1 {site = #rlx.site<"gdn.regroup", layer = 0>} : (tensor<?x16xbf16>, tensor<?x16xbf16>) -> tensor<?x32xbf16>
    return
  }
  func.func @gated_delta(%arg0: tensor<?x16xbf16>, %arg1: tensor<?x16xbf16>, %arg2: tensor<?x48xbf16>, %arg3: tensor<?x4xbf16>, %arg4: tensor<?x4xbf16>, %arg5: !rlx.weight<4, bf16>, %arg6: !rlx.weight<4, bf16>, %arg7: !rlx.state<4x8x12, f32>, %arg8: !rlx.batch) {
    %result, %next_state = rlx.gated_delta %arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6, %arg7, %arg8 {site = #rlx.site<"gdn.recurrence", layer = 0>} : (tensor<?x16xbf16>, tensor<?x16xbf16>, tensor<?x48xbf16>, tensor<?x4xbf16>, tensor<?x4xbf16>, !rlx.weight<4, bf16>, !rlx.weight<4, bf16>, !rlx.state<4x8x12, f32>, !rlx.batch) -> (tensor<?x48xbf16>, !rlx.state<4x8x12, f32>)
    return
  }
  func.func @scale(%arg0: tensor<?x64xbf16>) {
    %0 = rlx.scale %arg0 {factor = 8.000000e+00 : f64, site = #rlx.site<"embed.scale">} : (tensor<?x64xbf16>) -> tensor<?x64xbf16>
    return
  }
  func.func @softcap(%arg0: tensor<?x96xbf16>) {
    %0 = rlx.softcap %arg0 {cap = 2.000000e+00 : f64, site = #rlx.site<"head.softcap">} : tensor<?x96xbf16>
    return
  }
  func.func @positions(%arg0: !rlx.batch) {
    %0 = rlx.positions %arg0 : tensor<?xi32>
    return
  }
  func.func @position_scale(%arg0: tensor<?x128xbf16>, %arg1: !rlx.batch) {
    %0 = rlx.position_scale %arg0, %arg1 {beta = 5.000000e-01 : f64, offset = 0 : i64, period = 8 : i64, site = #rlx.site<"attn.q_scale", layer = 0>} : tensor<?x128xbf16>
    return
  }
  func.func @all_reduce(%arg0: tensor<?x64xbf16>) {
    %0 = rlx.all_reduce %arg0 {ranks = 2 : i64, site = #rlx.site<"embed.all_reduce">} : tensor<?x64xbf16>
    return
  }
  func.func @all_gather(%arg0: tensor<?x48xbf16>) {
    %0 = rlx.all_gather %arg0 {ranks = 2 : i64, site = #rlx.site<"head.all_gather">} : (tensor<?x48xbf16>) -> tensor<?x96xbf16>
    return
  }
  func.func @fused(%arg0: tensor<?x8xf32>) -> tensor<?x8xf32> {
    %0 = rlx.fused(%arg0) : (tensor<?x8xf32>) -> tensor<?x8xf32> {
    ^bb0(%arg1: tensor<?x8xf32>):
      %1 = rlx.add %arg1, %arg1 : tensor<?x8xf32>
      %2 = rlx.activation relu %1 : (tensor<?x8xf32>) -> tensor<?x8xf32>
      rlx.yield %2 : tensor<?x8xf32>
    }
    return %0 : tensor<?x8xf32>
  }
  rlx.graph "graph" {
    %0 = rlx.node "in"()
    %1 = rlx.node "Add"(%0, %0) role add fusion pointwise commutative
  }
  func.func @product(%arg0: tensor<16x64xf32>) -> tensor<16x32xf32> {
    %0 = rlx.param "w" : !rlx.weight<32x64, f32>
    %1 = rlx.linear %arg0, %0 {rlx.route = #rlx.route<arch = "sm_90", bucket = "4.6.5", choice = "matmul_tiled:64x64x16_t4x4_b16x16", origin = "default">} : (tensor<16x64xf32>, !rlx.weight<32x64, f32>) -> tensor<16x32xf32>
    return %1 : tensor<16x32xf32>
  }
  func.func @raised(%arg0: tensor<?x4x3x8xf32>, %arg1: tensor<?x2x5x8xf32>, %arg2: tensor<1x1x3x5xf32>, %arg3: tensor<?x8xf32>, %arg4: tensor<8x4xf32>) {
    %0 = rlx.dense_attention %arg0, %arg1, %arg1 mask %arg2 {scale = 5.000000e-01 : f64, softcap = 2.000000e+00 : f64} : (tensor<?x4x3x8xf32>, tensor<?x2x5x8xf32>, tensor<?x2x5x8xf32>, tensor<1x1x3x5xf32>) -> tensor<?x4x3x8xf32>
    %1 = rlx.linear %arg3, %arg4 {transposed} : (tensor<?x8xf32>, tensor<8x4xf32>) -> tensor<?x4xf32>
    return
  }
}
