//===- RlxMixerOps.td - Ops that mix tokens -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXMIXEROPS_TD
#define RLX_DIALECT_RLXMIXEROPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_RopeOp : Rlx_KernelOp<"rope", ["shard"], [
    AllTypesMatch<["query", "rotated_query"]>]> {
  let summary = "Rotary position embedding of queries and keys";
  let description = [{
    Rotates the first `rotary_dim` values of each head, or all of them if it is
    absent. With `interleaved`, each pair is two neighbouring values; otherwise the
    two are half the rotated length apart. `scaling_params` holds the parameters of
    the `scaling` rule, under the names that transformers gives them.

    `trailing` rotates the last values of each head instead, and `inverse` turns the
    other way. With `stride`, positions are rounded down to a multiple of it.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Optional<Rlx_Rows>:$key,
    Rlx_BatchType:$batch,
    Rlx_SizeAttr:$head_dim,
    OptionalAttr<Rlx_SizeAttr>:$rotary_dim,
    Rlx_PositiveAttr:$theta,
    UnitAttr:$interleaved,
    DefaultValuedAttr<Rlx_RopeScaling, "RopeScaling::None">:$scaling,
    OptionalAttr<DictionaryAttr>:$scaling_params
  ), siteArgument, (ins
    UnitAttr:$trailing,
    UnitAttr:$inverse,
    Rlx_CountOrZero:$stride
  ));
  let useCustomPropertiesEncoding = 1;
  let results = (outs Rlx_Rows:$rotated_query, Optional<Rlx_Rows>:$rotated_key);
  let assemblyFormat = [{
    $query (`,` $key^)? `at` $batch (`scaling` $scaling^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    int64_t getRotatedWidth() { return getRotaryDim().value_or(getHeadDim()); }
  }];
  let fusionKind = "Pointwise";
  let role = "Attention";
}

def Rlx_CacheWriteOp : Rlx_KernelOp<"cache_write",
    ["getOperandBytes", "getResultBytes", "getCacheReach", "shard"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["cache", "result"]>]> {
  let summary = "Appends each token's key and value to the KV cache";
  let arguments = !con((ins
    Rlx_KVCacheType:$cache,
    Rlx_Rows:$key,
    Rlx_Rows:$value,
    Rlx_BatchType:$batch
  ), siteArgument);
  let results = (outs Rlx_KVCacheType:$result);
  let assemblyFormat = [{
    $cache `,` $key `,` $value `,` $batch attr-dict
    `:` qualified(type($cache)) `,` type($key) `,` type($value)
  }];
  let fusionKind = "Pointwise";
}

def Rlx_AttentionOp : Rlx_KernelOp<"attention",
    ["getFlops", "getOperandBytes", "getCacheReach"]> {
  let summary = "Causal grouped-query attention (GQA) over a KV cache";
  let description = [{
    The KV cache already holds this step's tokens. With `window`, a query attends to
    that many of the latest keys, including its own. With `chunk`, it attends only
    to the keys in its own chunk of the sequence.

    Scores are multiplied by `scale`, which defaults to `1 / sqrt(dim)`, and then
    capped to `softcap * tanh(score / softcap)`. `sinks` holds one extra logit for
    each head, which only adds to the softmax's denominator.

    With `alibi`, each head subtracts that factor times its ALiBi slope times the
    distance to the key. The slopes are those of `alibi_heads` heads, of which a
    rank may have only some.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_KVCacheType:$cache,
    Rlx_BatchType:$batch,
    Optional<Rlx_AnyWeight>:$sinks,
    OptionalAttr<Rlx_SizeAttr>:$window,
    OptionalAttr<Rlx_SizeAttr>:$chunk,
    OptionalAttr<Rlx_PositiveAttr>:$scale,
    OptionalAttr<Rlx_PositiveAttr>:$softcap
  ), siteArgument, (ins Rlx_NumberOrZero:$alibi, Rlx_CountOrZero:$alibi_heads));
  let useCustomPropertiesEncoding = 1;
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat =
      "$query `,` $cache `,` $batch (`sinks` $sinks^)?" # signature;
  let extraClassDeclaration = [{
    int64_t getHeads() {
      return getWidth(getQuery()) / getCache().getType().getDim();
    }
  }];
  let fusionKind = "Attention";
  let role = "Attention";
}

def Rlx_DenseAttentionOp : Rlx_KernelOp<"dense_attention",
    ["getFlops", "getOperandBytes", "getResultBytes", "getLaunchRows", "getStandardOp"]> {
  let summary = "Grouped-query attention over key and value tensors, with no KV cache";
  let description = [{
    Computes `softmax(scale * query * transpose(key) + mask) * value`. `--rlx-raise`
    creates this op, and reports match it against the kernels for `rlx.attention`.
    `softcap` works as in that op, and applies before the mask. A dimension of 1 in
    the mask is broadcast. The result is unspecified for a query whose keys are all
    masked.
  }];
  let arguments = !con((ins
    Rlx_Heads:$query,
    Rlx_Heads:$key,
    Rlx_Heads:$value,
    Optional<Rlx_Heads>:$mask,
    Rlx_PositiveAttr:$scale,
    OptionalAttr<Rlx_PositiveAttr>:$softcap
  ), siteArgument);
  let results = (outs Rlx_Heads:$result);
  let assemblyFormat = "$query `,` $key `,` $value (`mask` $mask^)?" # signature;
  let extraClassDeclaration = [{
    int64_t getHeads() { return getQuery().getType().getDimSize(1); }
    int64_t getKvHeads() { return getKey().getType().getDimSize(1); }
    /// These two count the tokens of one sequence.
    int64_t countQueries() { return getQuery().getType().getDimSize(2); }
    int64_t countKeys() { return getKey().getType().getDimSize(2); }
  }];
  let role = "Attention";
}

def Rlx_LatentWriteOp : Rlx_KernelOp<"latent_write",
    ["getOperandBytes", "getResultBytes", "getCacheReach"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["cache", "result"]>]> {
  let summary = "Appends each token's latent, followed by its RoPE key, to an MLA cache";
  let description = [{
    In a cache with a `ratio`, each token overwrites the entry of its run of tokens,
    so that the last one's stays.
  }];
  let arguments = !con((ins
    Rlx_Rows:$latent,
    Optional<Rlx_Rows>:$key,
    Rlx_LatentCacheType:$cache,
    Rlx_BatchType:$batch
  ), siteArgument);
  let results = (outs Rlx_LatentCacheType:$result);
  let assemblyFormat = "$latent (`,` $key^)? `into` $cache `,` $batch" # signature;
  let fusionKind = "Pointwise";
}

def Rlx_LatentAttentionOp : Rlx_KernelOp<"latent_attention",
    ["getFlops", "getOperandBytes", "readsByRow"], [Rlx_ProjectionOpInterface]> {
  let summary = "Causal multi-head latent attention (MLA)";
  let description = [{
    `weight` expands a cached latent into each head's key, followed by its value.
    The rest of the cached vector is a RoPE key that all heads share, which is
    multiplied with `rope_query`. With `indices`, each query attends only to the
    tokens listed for it.

    Except in dense prefill, kernels absorb the weight into the query and the
    result, and attend over the latents themselves.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_Rows:$rope_query,
    Rlx_LatentCacheType:$cache,
    Rlx_AnyWeight:$weight,
    Rlx_BatchType:$batch,
    Optional<Rlx_Ids>:$indices,
    Rlx_PositiveAttr:$scale
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = [{
    $query `,` $rope_query `,` $cache `,` $weight `,` $batch (`at` $indices^)?
  }] # signature;
  let extraClassDeclaration = [{
    int64_t getLatentDim() { return getWidth(getWeight()); }
    int64_t getRopeDim() { return getCache().getType().getDim() - getLatentDim(); }
    int64_t getHeads() { return getWidth(getRopeQuery()) / getRopeDim(); }
  }];
  let fusionKind = "Attention";
  let role = "Attention";
}

def Rlx_SinkLatentAttentionOp : Rlx_KernelOp<"sink_latent_attention",
    ["getFlops", "getOperandBytes", "getStandardOp"], [Rlx_ProjectionOpInterface]> {
  let summary = "Latent attention with sinks";
  let description = [{
    This is `rlx.latent_attention` with one extra logit for each head, which only
    adds to the softmax's denominator. Reports match it against that op's kernels.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_Rows:$rope_query,
    Rlx_LatentCacheType:$cache,
    Rlx_AnyWeight:$weight,
    Rlx_AnyWeight:$sinks,
    Rlx_BatchType:$batch,
    Optional<Rlx_Ids>:$indices,
    Rlx_PositiveAttr:$scale
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = Rlx_LatentAttentionOp.extraClassDeclaration;
  let role = "Attention";
}

def Rlx_IndexSelectOp : Rlx_KernelOp<"index_select", ["getFlops"]> {
  let summary = "The indexer of sparse attention";
  let description = [{
    Chooses the cached tokens that each query attends to. A cached token's score is
    the sum over heads of `weights * relu(query . key)`. In a cache with a `ratio`,
    only complete entries compete.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_Rows:$weights,
    Rlx_LatentCacheType:$cache,
    Rlx_BatchType:$batch
  ), siteArgument);
  let results = (outs Rlx_Ids:$result);
  let assemblyFormat = "operands" # signature;
  let role = "Attention";
}

def Rlx_ConvOp : Rlx_KernelOp<"conv", ["getFlops", "getOperandBytes", "shard"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["input", "result"]>,
     AllTypesMatch<["state", "next_state"]>]> {
  let summary = "Causal depthwise convolution, followed by an activation";
  let description = [{
    The weight is `width x kernel_size`. The state holds the inputs of the last
    `kernel_size - 1` tokens.
  }];
  let arguments = !con((ins
    Rlx_ActivationKind:$kind,
    Rlx_Rows:$input,
    Rlx_AnyWeight:$weight,
    Optional<Rlx_AnyWeight>:$bias,
    Rlx_StateType:$state,
    Rlx_BatchType:$batch
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Rlx_StateType:$next_state);
  let assemblyFormat =
      "$kind $input `,` $weight (`bias` $bias^)? `,` $state `,` $batch" # signature;
}

def Rlx_SsmOp : Rlx_KernelOp<"ssm", ["getFlops", "shard"], [Rlx_UpdatesInPlace,
    AllTypesMatch<["input", "result"]>, AllTypesMatch<["b", "c"]>,
    AllTypesMatch<["state", "next_state"]>]> {
  let summary = "Selective state-space recurrence (Mamba)";
  let description = [{
    The state is `heads x head_dim x state_size`. Per token and head, with
    `t = softplus(dt + dt_bias)`, clamped to `dt_min` and `dt_max`:

    ```
    state = exp(-t * exp(a_log)) * state + t * outer(input, b)
    result = state * c + d * input
    ```

    `b` and `c` hold one vector per group of heads. `a_log` has one value per
    head (Mamba-2) or per head and state column (Mamba-1).
  }];
  let arguments = !con((ins
    Rlx_Rows:$input,
    Rlx_Rows:$dt,
    Rlx_Rows:$b,
    Rlx_Rows:$c,
    Rlx_AnyWeight:$a_log,
    Rlx_AnyWeight:$d,
    Rlx_AnyWeight:$dt_bias,
    Rlx_StateType:$state,
    Rlx_BatchType:$batch,
    OptionalAttr<F64Attr>:$dt_min,
    OptionalAttr<F64Attr>:$dt_max
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Rlx_StateType:$next_state);
  let assemblyFormat = "operands" # signature;
}

def Rlx_GatedDeltaOp : Rlx_KernelOp<"gated_delta", ["getFlops", "shard"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["query", "key"]>,
     AllTypesMatch<["value", "result"]>, AllTypesMatch<["state", "next_state"]>]> {
  let summary = "Linear attention by the gated delta rule";
  let description = [{
    The state is `heads x head_dim x value_dim`. Queries and keys have one vector
    per group of heads, and are scaled to unit length. Per token and head:

    ```
    state *= exp(-exp(a_log) * softplus(a + dt_bias))
    state += outer(key, sigmoid(b) * (value - key * state))
    result = query * state / sqrt(head_dim)
    ```

    In Kimi's delta attention (KDA), `a` and `dt_bias` have a value for each row of
    the state, and not only for each head. With `lower_bound`, the logarithm of the
    decay is `lower_bound * sigmoid(exp(a_log) * (a + dt_bias))`. With
    `negative_eigenvalues`, the second line has `2 * sigmoid(b)`.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_Rows:$key,
    Rlx_Rows:$value,
    Rlx_Rows:$a,
    Rlx_Rows:$b,
    Rlx_AnyWeight:$a_log,
    Rlx_AnyWeight:$dt_bias,
    Rlx_StateType:$state,
    Rlx_BatchType:$batch
  ), siteArgument, (ins Rlx_NumberOrZero:$lower_bound, UnitAttr:$negative_eigenvalues));
  let useCustomPropertiesEncoding = 1;
  let results = (outs Rlx_Rows:$result, Rlx_StateType:$next_state);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    bool decaysByChannel() { return getWidth(getA()) != getWidth(getB()); }
  }];
}

def Rlx_LightningAttentionOp : Rlx_KernelOp<"lightning_attention", ["getFlops", "shard"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["query", "key", "value", "result"]>,
     AllTypesMatch<["state", "next_state"]>]> {
  let summary = "Linear attention with a fixed decay for each head";
  let description = [{
    The state is `heads x head_dim x head_dim`. A rank may have only some of the
    `all_heads`. Per token, for head `h`:

    ```
    state = exp(-rate * 2 ** (-8 * (h + 1) / all_heads)) * state + outer(key, value)
    result = query * state
    ```
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_Rows:$key,
    Rlx_Rows:$value,
    Rlx_StateType:$state,
    Rlx_BatchType:$batch,
    Rlx_DoubleAttr:$rate,
    Rlx_SizeAttr:$all_heads
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Rlx_StateType:$next_state);
  let assemblyFormat = "operands" # signature;
}

#endif // RLX_DIALECT_RLXMIXEROPS_TD
