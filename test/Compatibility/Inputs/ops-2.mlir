module attributes {rlx.version = 2 : i64} {
  func.func @xielu(%arg0: tensor<?x64xbf16>, %arg1: !rlx.weight<1, bf16>, %arg2: !rlx.weight<1, bf16>) {
    %0 = rlx.xielu %arg0, %arg1, %arg2 : (tensor<?x64xbf16>, !rlx.weight<1, bf16>, !rlx.weight<1, bf16>) -> tensor<?x64xbf16>
    return
  }
  func.func @sparsify(%arg0: tensor<?x64xbf16>) {
    %0 = rlx.sparsify %arg0 {deviations = 1.645000e+00 : f64} : tensor<?x64xbf16>
    return
  }
  func.func @bias(%arg0: tensor<?x64xbf16>, %arg1: !rlx.weight<64, bf16>) {
    %0 = rlx.bias %arg0, %arg1 : (tensor<?x64xbf16>, !rlx.weight<64, bf16>) -> tensor<?x64xbf16>
    return
  }
  func.func @sinusoid(%arg0: tensor<?xi32>) {
    %0 = rlx.sinusoid %arg0 {offset = 2 : i64} : (tensor<?xi32>) -> tensor<?x64xbf16>
    return
  }
  func.func @ngram_ids(%arg0: tensor<?xi32>, %arg1: !rlx.state<2, f32>, %arg2: !rlx.batch) {
    %0:3 = rlx.ngram_ids %arg0, %arg1, %arg2 {boundary = 2 : i64, modulus = 78001 : i64, vocabulary = 1000 : i64} : (tensor<?xi32>, !rlx.state<2, f32>, !rlx.batch) -> (!rlx.state<2, f32>, tensor<?xi32>, tensor<?xi32>)
    return
  }
  func.func @grouped_linear(%arg0: tensor<?x256xbf16>, %arg1: !rlx.weight<64x128, bf16>) {
    %0 = rlx.grouped_linear %arg0, %arg1 : (tensor<?x256xbf16>, !rlx.weight<64x128, bf16>) -> tensor<?x64xbf16>
    return
  }
  func.func @declared(%arg0: tensor<?x64xbf16>, %arg1: !rlx.state<4096, f32>, %arg2: !rlx.batch) {
    %0:2 = rlx.declared "retention"(%arg0, %arg1, %arg2) {constants = {size = 4.096000e+03 : f64}, flops_formula = "4 * rows * size", params = {heads = 4 : i64}} : (tensor<?x64xbf16>, !rlx.state<4096, f32>, !rlx.batch) -> (tensor<?x64xbf16>, !rlx.state<4096, f32>)
    return
  }
  func.func @hash_route(%arg0: tensor<?x8xf32>, %arg1: tensor<?xi32>, %arg2: !rlx.weight<1000x2, i32>) {
    %0:2 = rlx.hash_route sqrtsoftplus %arg0, %arg1, %arg2 {factor = 1.500000e+00 : f64} : (tensor<?x8xf32>, tensor<?xi32>, !rlx.weight<1000x2, i32>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
    return
  }
  func.func @zero_experts(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x2xf32>, %arg2: tensor<?x2xi32>) {
    %0 = rlx.zero_experts %arg0, %arg1, %arg2 {first = 8 : i64} : (tensor<?x64xbf16>, tensor<?x2xf32>, tensor<?x2xi32>) -> tensor<?x64xbf16>
    return
  }
  func.func @sink_latent_attention(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x32xbf16>, %arg2: !rlx.latent_cache<dim = 64, bf16>, %arg3: !rlx.weight<128x48, bf16>, %arg4: !rlx.weight<2, bf16>, %arg5: !rlx.batch) {
    %0 = rlx.sink_latent_attention %arg0, %arg1, %arg2, %arg3, %arg4, %arg5 {scale = 1.250000e-01 : f64} : (tensor<?x64xbf16>, tensor<?x32xbf16>, !rlx.latent_cache<dim = 64, bf16>, !rlx.weight<128x48, bf16>, !rlx.weight<2, bf16>, !rlx.batch) -> tensor<?x64xbf16>
    return
  }
  func.func @lightning_attention(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x64xbf16>, %arg2: tensor<?x64xbf16>, %arg3: !rlx.state<2x32x32, f32>, %arg4: !rlx.batch) {
    %0:2 = rlx.lightning_attention %arg0, %arg1, %arg2, %arg3, %arg4 {all_heads = 2 : i64, rate = 5.000000e-01 : f64} : (tensor<?x64xbf16>, tensor<?x64xbf16>, tensor<?x64xbf16>, !rlx.state<2x32x32, f32>, !rlx.batch) -> (tensor<?x64xbf16>, !rlx.state<2x32x32, f32>)
    return
  }
  func.func @compress(%arg0: tensor<?x128xf32>, %arg1: tensor<?x128xf32>, %arg2: !rlx.weight<4x128, bf16>, %arg3: !rlx.state<8x256, f32>, %arg4: !rlx.batch) {
    %0:2 = rlx.compress %arg0, %arg1, %arg2, %arg3, %arg4 : (tensor<?x128xf32>, tensor<?x128xf32>, !rlx.weight<4x128, bf16>, !rlx.state<8x256, f32>, !rlx.batch) -> (tensor<?x64xbf16>, !rlx.state<8x256, f32>)
    return
  }
  func.func @compressed_attention(%arg0: tensor<?x256xbf16>, %arg1: !rlx.latent_cache<dim = 64, bf16>, %arg2: !rlx.weight<4, bf16>, %arg3: !rlx.batch, %arg4: !rlx.latent_cache<dim = 64 per 4, bf16>, %arg5: tensor<?x16xi32>) {
    %0 = rlx.compressed_attention %arg0, %arg1, %arg2, %arg3 and %arg4 at %arg5 {window = 128 : i64} : (tensor<?x256xbf16>, !rlx.latent_cache<dim = 64, bf16>, !rlx.weight<4, bf16>, !rlx.batch, !rlx.latent_cache<dim = 64 per 4, bf16>, tensor<?x16xi32>) -> tensor<?x256xbf16>
    return
  }
  func.func @block_select(%arg0: tensor<?x128xbf16>, %arg1: !rlx.latent_cache<dim = 64, bf16, index = true>, %arg2: !rlx.batch) {
    %0 = rlx.block_select %arg0, %arg1, %arg2 {block = 128 : i64, local_blocks = 1 : i64} : (tensor<?x128xbf16>, !rlx.latent_cache<dim = 64, bf16, index = true>, !rlx.batch) -> tensor<?x32xi32>
    return
  }
  func.func @sparse_attention(%arg0: tensor<?x512xbf16>, %arg1: !rlx.kv_cache<heads = 2, dim = 64, bf16>, %arg2: tensor<?x32xi32>, %arg3: !rlx.batch) {
    %0 = rlx.sparse_attention %arg0, %arg1, %arg2, %arg3 {block = 128 : i64, top_k = 16 : i64} : (tensor<?x512xbf16>, !rlx.kv_cache<heads = 2, dim = 64, bf16>, tensor<?x32xi32>, !rlx.batch) -> tensor<?x512xbf16>
    return
  }
  func.func @hyper_connect(%arg0: tensor<?x256xbf16>, %arg1: !rlx.weight<24x256, f32>, %arg2: !rlx.weight<24, f32>, %arg3: !rlx.weight<3, f32>) {
    %0:3 = rlx.hyper_connect %arg0, %arg1, %arg2, %arg3 {epsilon = 9.9999999999999995E-7 : f64, floor = 9.9999999999999995E-7 : f64, gain = 2.000000e+00 : f64, iterations = 20 : i64} : (tensor<?x256xbf16>, !rlx.weight<24x256, f32>, !rlx.weight<24, f32>, !rlx.weight<3, f32>) -> (tensor<?x64xbf16>, tensor<?x4xf32>, tensor<?x16xf32>)
    return
  }
  func.func @mix_streams(%arg0: tensor<?x256xbf16>, %arg1: tensor<?x16xf32>, %arg2: tensor<?x64xbf16>, %arg3: tensor<?x4xf32>) {
    %0 = rlx.mix_streams %arg0 by %arg1 plus %arg2 times %arg3 {count = 4 : i64} : (tensor<?x256xbf16>, tensor<?x16xf32>, tensor<?x64xbf16>, tensor<?x4xf32>) -> tensor<?x256xbf16>
    return
  }
  func.func @match_rms(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x64xbf16>) {
    %0 = rlx.match_rms %arg0 like %arg1 {epsilon = 1.000000e-05 : f64} : tensor<?x64xbf16>
    return
  }
  func.func @attend_residuals(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x64xbf16>, %arg2: !rlx.weight<64, bf16>, %arg3: !rlx.weight<64, bf16>) {
    %0 = rlx.attend_residuals[%arg0, %arg1] %arg2, %arg3 {epsilon = 1.000000e-05 : f64} : (tensor<?x64xbf16>, tensor<?x64xbf16>, !rlx.weight<64, bf16>, !rlx.weight<64, bf16>) -> tensor<?x64xbf16>
    return
  }
  func.func private @types(!rlx.weight<64x256, q4_k>, !rlx.weight<64x256, iq2_xxs>, !rlx.weight<64x256, mxfp6e2m3<group = 32>>, !rlx.weight<64x256, mxfp6e3m2<group = 32>>, !rlx.weight<64x256, ternary<tensor>>, !rlx.kv_cache<heads = 2, dim = 32, q8_0>)
  func.func @attributes(%arg0: tensor<?xi32>, %arg1: !rlx.weight<1000x64, bf16>, %arg2: !rlx.batch, %arg3: !rlx.kv_cache<heads = 2, dim = 16, bf16>, %arg4: tensor<?x32xbf16>, %arg5: tensor<?x8xbf16>, %arg6: !rlx.weight<6x128x64, bf16>) {
    %0 = rlx.embed %arg0, %arg1 {offset = 2 : i64} : (tensor<?xi32>, !rlx.weight<1000x64, bf16>) -> tensor<?x64xbf16>
    %1:2 = rlx.rope %0, %arg4 at %arg2 {head_dim = 16 : i64, inverse, rotary_dim = 8 : i64, stride = 4 : i64, theta = 1.000000e+04 : f64, trailing} : (tensor<?x64xbf16>, tensor<?x32xbf16>, !rlx.batch) -> (tensor<?x64xbf16>, tensor<?x32xbf16>)
    %2 = rlx.attention %1#0, %arg3, %arg2 {alibi = 1.000000e+00 : f64, alibi_heads = 8 : i64} : (tensor<?x64xbf16>, !rlx.kv_cache<heads = 2, dim = 16, bf16>, !rlx.batch) -> tensor<?x64xbf16>
    %3:2 = rlx.top_k sqrtsoftplus %arg5 {group_pairs, groups = 2 : i64, top_groups = 1 : i64} : (tensor<?x8xbf16>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
    %4:2 = rlx.top_k sparsemixer %arg5 {margin = 2.000000e-02 : f64} : (tensor<?x8xbf16>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
    %5 = rlx.expert_linear %2, %arg6, %3#1 {zero_experts = 2 : i64} : (tensor<?x64xbf16>, !rlx.weight<6x128x64, bf16>, tensor<?x2xi32>) -> tensor<?x2x128xbf16>
    %6 = rlx.activation silu %2 times %0 {late_limit, limit = 7.000000e+00 : f64} : (tensor<?x64xbf16>, tensor<?x64xbf16>) -> tensor<?x64xbf16>
    %7 = rlx.activation swiglu_oai %2 {halves, limit = 7.000000e+00 : f64} : (tensor<?x64xbf16>) -> tensor<?x32xbf16>
    %8 = rlx.activation situ %2 times %0 {limit = 4.000000e+00 : f64, up_limit = 2.500000e+01 : f64} : (tensor<?x64xbf16>, tensor<?x64xbf16>) -> tensor<?x64xbf16>
    return
  }
  func.func @delta(%arg0: tensor<?x16xbf16>, %arg1: tensor<?x48xbf16>, %arg2: tensor<?x4xbf16>, %arg3: !rlx.weight<4, bf16>, %arg4: !rlx.state<4x8x12, f32>, %arg5: !rlx.batch) {
    %0:2 = rlx.gated_delta %arg0, %arg0, %arg1, %arg2, %arg2, %arg3, %arg3, %arg4, %arg5 {lower_bound = -5.000000e+00 : f64, negative_eigenvalues} : (tensor<?x16xbf16>, tensor<?x16xbf16>, tensor<?x48xbf16>, tensor<?x4xbf16>, tensor<?x4xbf16>, !rlx.weight<4, bf16>, !rlx.weight<4, bf16>, !rlx.state<4x8x12, f32>, !rlx.batch) -> (tensor<?x48xbf16>, !rlx.state<4x8x12, f32>)
    return
  }
}

