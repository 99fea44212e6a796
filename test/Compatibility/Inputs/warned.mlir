module attributes {rlx.version = 1 : i64} {
  func.func @main(%arg0: tensor<?xi32>, %arg1: !rlx.batch, %arg2: !rlx.kv_cache<heads = 4, dim = 16, bf16>) -> (tensor<?x100xbf16>, tensor<?xi32>, !rlx.kv_cache<heads = 4, dim = 16, bf16>) attributes {rlx.model = #rlx.model<name = "heron", type = "heron", dims = {head_dim = 16 : i64, hidden_size = 64 : i64, intermediate_size = 128 : i64, num_attention_heads = 4 : i64, num_hidden_layers = 1 : i64, num_key_value_heads = 4 : i64, vocab_size = 100 : i64}, assumptions = ["Absent keys take the model type's defaults: rms_norm_eps = 1e-06, rope_theta = 10000, tie_word_embeddings = false."], warnings = ["The model_type 'heron' is unknown, so it is imported from its fields. What they do not show is taken to be as in Llama: RMS norms before each block, RoPE, gated MLPs, untied embeddings, and no biases or QK norms.", "The activation 'softglu' is unknown.", "These keys were not read, and may change the structure: slots = 8."]>} {
    %0 = rlx.param "model.embed_tokens" {split = #rlx.split<axis = 0, [<"vocab_size", 100, 1, pad>]>, stored = [#rlx.tensor<values "model.embed_tokens.weight">]} : !rlx.weight<100x64, bf16>
    %1 = rlx.embed %arg0, %0 {site = #rlx.site<"embed.lookup">} : (tensor<?xi32>, !rlx.weight<100x64, bf16>) -> tensor<?x64xbf16>
    %2 = rlx.param "model.layers.0.input_layernorm" {stored = [#rlx.tensor<values "model.layers.0.input_layernorm.weight">]} : !rlx.weight<64, bf16>
    %3 = rlx.norm rms %1, %2 {epsilon = 9.9999999999999995E-7 : f64, site = #rlx.site<"attn.norm", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<64, bf16>) -> tensor<?x64xbf16>
    %4 = rlx.param "model.layers.0.self_attn.q_proj" {split = #rlx.split<axis = 0, [<"num_attention_heads", 4, 16>]>, stored = [#rlx.tensor<values "model.layers.0.self_attn.q_proj.weight">]} : !rlx.weight<64x64, bf16>
    %5 = rlx.linear %3, %4 {site = #rlx.site<"attn.q", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<64x64, bf16>) -> tensor<?x64xbf16>
    %6 = rlx.param "model.layers.0.self_attn.k_proj" {split = #rlx.split<axis = 0, [<"num_key_value_heads", 4, 16, replicate>]>, stored = [#rlx.tensor<values "model.layers.0.self_attn.k_proj.weight">]} : !rlx.weight<64x64, bf16>
    %7 = rlx.linear %3, %6 {site = #rlx.site<"attn.k", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<64x64, bf16>) -> tensor<?x64xbf16>
    %8 = rlx.param "model.layers.0.self_attn.v_proj" {split = #rlx.split<axis = 0, [<"num_key_value_heads", 4, 16, replicate>]>, stored = [#rlx.tensor<values "model.layers.0.self_attn.v_proj.weight">]} : !rlx.weight<64x64, bf16>
    %9 = rlx.linear %3, %8 {site = #rlx.site<"attn.v", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<64x64, bf16>) -> tensor<?x64xbf16>
    %rotated_query, %rotated_key = rlx.rope %5, %7 at %arg1 {head_dim = 16 : i64, site = #rlx.site<"attn.rope", layer = 0>, theta = 1.000000e+04 : f64} : (tensor<?x64xbf16>, tensor<?x64xbf16>, !rlx.batch) -> (tensor<?x64xbf16>, tensor<?x64xbf16>)
    %10 = rlx.cache_write %arg2, %rotated_key, %9, %arg1 {site = #rlx.site<"attn.kv_write", layer = 0>} : !rlx.kv_cache<heads = 4, dim = 16, bf16>, tensor<?x64xbf16>, tensor<?x64xbf16>
    %11 = rlx.attention %rotated_query, %10, %arg1 {site = #rlx.site<"attn.attend", layer = 0>} : (tensor<?x64xbf16>, !rlx.kv_cache<heads = 4, dim = 16, bf16>, !rlx.batch) -> tensor<?x64xbf16>
    %12 = rlx.param "model.layers.0.self_attn.o_proj" {split = #rlx.split<axis = 1, [<"num_attention_heads", 4, 16>]>, stored = [#rlx.tensor<values "model.layers.0.self_attn.o_proj.weight">]} : !rlx.weight<64x64, bf16>
    %13 = rlx.linear %11, %12 {site = #rlx.site<"attn.o", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<64x64, bf16>) -> tensor<?x64xbf16>
    %14 = rlx.add %1, %13 {site = #rlx.site<"attn.add", layer = 0>} : tensor<?x64xbf16>
    %15 = rlx.param "model.layers.0.post_attention_layernorm" {stored = [#rlx.tensor<values "model.layers.0.post_attention_layernorm.weight">]} : !rlx.weight<64, bf16>
    %16 = rlx.norm rms %14, %15 {epsilon = 9.9999999999999995E-7 : f64, site = #rlx.site<"ffn.norm", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<64, bf16>) -> tensor<?x64xbf16>
    %17 = rlx.param "model.layers.0.mlp.gate_proj" {split = #rlx.split<axis = 0, [<"intermediate_size", 128, 1>]>, stored = [#rlx.tensor<values "model.layers.0.mlp.gate_proj.weight">]} : !rlx.weight<128x64, bf16>
    %18 = rlx.linear %16, %17 {site = #rlx.site<"ffn.gate", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<128x64, bf16>) -> tensor<?x128xbf16>
    %19 = rlx.param "model.layers.0.mlp.up_proj" {split = #rlx.split<axis = 0, [<"intermediate_size", 128, 1>]>, stored = [#rlx.tensor<values "model.layers.0.mlp.up_proj.weight">]} : !rlx.weight<128x64, bf16>
    %20 = rlx.linear %16, %19 {site = #rlx.site<"ffn.up", layer = 0>} : (tensor<?x64xbf16>, !rlx.weight<128x64, bf16>) -> tensor<?x128xbf16>
    %21 = rlx.opaque "softglu"(%18, %20) {site = #rlx.site<"ffn.act", layer = 0>} : (tensor<?x128xbf16>, tensor<?x128xbf16>) -> tensor<?x128xbf16>
    %22 = rlx.param "model.layers.0.mlp.down_proj" {split = #rlx.split<axis = 1, [<"intermediate_size", 128, 1>]>, stored = [#rlx.tensor<values "model.layers.0.mlp.down_proj.weight">]} : !rlx.weight<64x128, bf16>
    %23 = rlx.linear %21, %22 {site = #rlx.site<"ffn.down", layer = 0>} : (tensor<?x128xbf16>, !rlx.weight<64x128, bf16>) -> tensor<?x64xbf16>
    %24 = rlx.add %14, %23 {site = #rlx.site<"ffn.add", layer = 0>} : tensor<?x64xbf16>
    %25 = rlx.last_token %24, %arg1 {site = #rlx.site<"head.last_token">} : tensor<?x64xbf16> -> tensor<?x64xbf16>
    %26 = rlx.param "model.norm" {stored = [#rlx.tensor<values "model.norm.weight">]} : !rlx.weight<64, bf16>
    %27 = rlx.norm rms %25, %26 {epsilon = 9.9999999999999995E-7 : f64, site = #rlx.site<"head.final_norm">} : (tensor<?x64xbf16>, !rlx.weight<64, bf16>) -> tensor<?x64xbf16>
    %28 = rlx.param "lm_head" {split = #rlx.split<axis = 0, [<"vocab_size", 100, 1, pad>]>, stored = [#rlx.tensor<values "lm_head.weight">]} : !rlx.weight<100x64, bf16>
    %29 = rlx.linear %27, %28 {site = #rlx.site<"head.lm_head">} : (tensor<?x64xbf16>, !rlx.weight<100x64, bf16>) -> tensor<?x100xbf16>
    %30 = rlx.argmax %29 {site = #rlx.site<"head.argmax">} : (tensor<?x100xbf16>) -> tensor<?xi32>
    return %29, %30, %10 : tensor<?x100xbf16>, tensor<?xi32>, !rlx.kv_cache<heads = 4, dim = 16, bf16>
  }
}

