//===- RlxOps.td - Ops of the rlx dialect ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXOPS_TD
#define RLX_DIALECT_RLXOPS_TD

include "Rlx/Dialect/RlxAttributes.td"
include "Rlx/Dialect/RlxInterfaces.td"
include "Rlx/Dialect/RlxTypes.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

//===----------------------------------------------------------------------===//
// Constraints and base classes
//===----------------------------------------------------------------------===//

class Rlx_RowsOf<list<Type> elements, list<int> ranks, string summary> : Type<
    And<[RankedTensorOf<elements>.predicate, HasAnyRankOfPred<ranks>,
         CPred<"::rlx::hasStaticWidths(::rlx::getShape($_self))">]>,
    summary # ", in which only the rows may be dynamic",
    "::mlir::RankedTensorType">;

defvar Floats = [F32, F16, BF16];
def Rlx_Rows : Rlx_RowsOf<Floats, [2], "rows x width of f32, f16 or bf16">;
def Rlx_ExpertRows
    : Rlx_RowsOf<Floats, [3], "rows x top_k x width of f32, f16 or bf16">;
def Rlx_AnyRows
    : Rlx_RowsOf<Floats, [2, 3], "rows [x top_k] x width of f32, f16 or bf16">;
def Rlx_Tokens : Rlx_RowsOf<[I32], [1], "rows of i32">;
def Rlx_ExpertIds : Rlx_RowsOf<[I32], [2], "rows x top_k of i32">;
def Rlx_MatmulInput : AnyTypeOf<[Rlx_AnyRows, Rlx_QuantizedType]>;

// A plain tensor will do, so that the ops work inside anybody's function.
def Rlx_AnyWeight : AnyTypeOf<[Rlx_WeightType, StaticShapeTensorOf<Floats>]>;

def Rlx_SizeAttr : ConfinedAttr<I64Attr, [IntPositive]>;
def Rlx_PositiveAttr : ConfinedAttr<F64Attr, [AttrConstraint<
    CPred<"::llvm::cast<::mlir::FloatAttr>($_self).getValueAsDouble() > 0">,
    "whose value is positive">]>;

class Rlx_Op<string mnemonic, list<Trait> traits = []>
    : Op<Rlx_Dialect, mnemonic, traits> {
  dag siteArgument = (ins OptionalAttr<Rlx_SiteAttr>:$site);
  string signature = " attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

// An op that one kernel runs. `costMethods` are the defaults it overrides.
class Rlx_KernelOp<string mnemonic, list<string> costMethods = [],
                   list<Trait> traits = []>
    : Rlx_Op<mnemonic, traits # [Pure,
        DeclareOpInterfaceMethods<Rlx_CostOpInterface, costMethods>,
        DeclareOpInterfaceMethods<Rlx_KernelOpInterface>]>;

//===----------------------------------------------------------------------===//
// Weights and projections
//===----------------------------------------------------------------------===//

def Rlx_ParamOp : Rlx_Op<"param",
    [Pure, DeclareOpInterfaceMethods<Rlx_CostOpInterface, ["isFree"]>]> {
  let summary = "One logical weight";
  let description = [{
    Its readers pay for its bytes. A `buffer`, such as a static activation
    scale, is stored like a weight but is not counted as a parameter.

    ```mlir
    %w = rlx.param "model.layers.0.self_attn.q_proj" : !rlx.weight<4096x4096, bf16>
    ```
  }];
  let arguments = (ins
    StrAttr:$name,
    UnitAttr:$buffer,
    OptionalAttr<TypedArrayAttrBase<Rlx_TensorAttr, "checkpoint tensors">>:$stored,
    OptionalAttr<Rlx_SplitAttr>:$split
  );
  let results = (outs Rlx_WeightType:$result);
  let assemblyFormat = [{
    (`buffer` $buffer^)? $name attr-dict `:` qualified(type($result))
  }];
}

def Rlx_EmbedOp : Rlx_KernelOp<"embed", ["getOperandBytes"]> {
  let summary = "Looks up one row of a table per token";
  let arguments = !con((ins Rlx_Tokens:$tokens, Rlx_AnyWeight:$table),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$tokens `,` $table" # signature;
}

def Rlx_QuantizeOp : Rlx_KernelOp<"quantize"> {
  let summary = "Quantizes an activation";
  let description = [{
    Scales are computed from the input, unless `scale` gives a calibrated one.
  }];
  let arguments = !con((ins Rlx_AnyRows:$input, Optional<Rlx_AnyWeight>:$scale),
                       siteArgument);
  let results = (outs Rlx_QuantizedType:$result);
  let assemblyFormat = "$input (`scale` $scale^)?" # signature;
}

def Rlx_LinearOp : Rlx_KernelOp<"linear",
    ["getFlops", "getComputeClass", "getOperandBytes"]> {
  let summary = "`input * transpose(weight) + bias`";
  let arguments = !con((ins
    Rlx_MatmulInput:$input,
    Rlx_AnyWeight:$weight,
    Optional<Rlx_AnyWeight>:$bias,
    OptionalAttr<Rlx_PrecisionAttr>:$precision
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input `,` $weight (`bias` $bias^)?" # signature;
}

//===----------------------------------------------------------------------===//
// Row-wise ops
//===----------------------------------------------------------------------===//

def Rlx_NormOp : Rlx_KernelOp<"norm", [], [AllTypesMatch<["input", "result"]>]> {
  let summary = "RMS or layer norm";
  let description = [{
    Normalises each run of `group` values, or the whole row. The weight spans
    either one group, as in a per-head norm, or the row. With `unit_offset` the
    factor is `1 + weight`.
  }];
  let arguments = !con((ins
    Rlx_NormKind:$kind,
    Rlx_Rows:$input,
    Rlx_AnyWeight:$weight,
    Optional<Rlx_AnyWeight>:$bias,
    F64Attr:$epsilon,
    OptionalAttr<Rlx_SizeAttr>:$group,
    UnitAttr:$unit_offset
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$kind $input `,` $weight (`bias` $bias^)?" # signature;
  let extraClassDeclaration = [{
    int64_t getGroupWidth() { return getGroup().value_or(getWidth(getInput())); }
  }];
}

def Rlx_ActivationOp : Rlx_KernelOp<"activation"> {
  let summary = "An activation function, optionally gating another value";
  let description = [{
    Gives `f(input)`, or `f(input) * up`. An input twice as wide as the result
    holds the gate in its first half and `up` in its second.
  }];
  let arguments = !con((ins
    Rlx_ActivationKind:$kind,
    Rlx_AnyRows:$input,
    Optional<Rlx_AnyRows>:$up
  ), siteArgument);
  let results = (outs Rlx_AnyRows:$result);
  let assemblyFormat = "$kind $input (`times` $up^)?" # signature;
  let extraClassDeclaration = [{
    bool isPacked() { return getWidth(getInput()) != getWidth(getResult()); }
    bool isGated() { return getUp() || isPacked(); }
  }];
}

def Rlx_AddOp : Rlx_KernelOp<"add", [],
    [Commutative, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "Element-wise sum";
  let arguments = !con((ins Rlx_Rows:$lhs, Rlx_Rows:$rhs), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
  let hasVerifier = 0;
}

//===----------------------------------------------------------------------===//
// Mixers
//===----------------------------------------------------------------------===//

def Rlx_RopeOp : Rlx_KernelOp<"rope", [], [
    AllTypesMatch<["query", "rotated_query"]>,
    AllTypesMatch<["key", "rotated_key"]>]> {
  let summary = "Rotary position embedding of queries and keys";
  let description = [{
    Rotates the first `rotary_dim` values of each head, or all of them. Pairs are
    neighbours if `interleaved`, else half that length apart. `scaling_params`
    holds the numbers of the `scaling` rule under transformers' names.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_Rows:$key,
    Rlx_BatchType:$batch,
    Rlx_SizeAttr:$head_dim,
    OptionalAttr<Rlx_SizeAttr>:$rotary_dim,
    Rlx_PositiveAttr:$theta,
    UnitAttr:$interleaved,
    DefaultValuedAttr<Rlx_RopeScaling, "RopeScaling::None">:$scaling,
    OptionalAttr<DictionaryAttr>:$scaling_params
  ), siteArgument);
  let results = (outs Rlx_Rows:$rotated_query, Rlx_Rows:$rotated_key);
  let assemblyFormat = [{
    $query `,` $key `,` $batch (`scaling` $scaling^)? attr-dict
    `:` type($query) `,` type($key)
  }];
  let extraClassDeclaration = [{
    int64_t getRotatedWidth() { return getRotaryDim().value_or(getHeadDim()); }
  }];
}

def Rlx_CacheWriteOp : Rlx_KernelOp<"cache_write",
    ["getOperandBytes", "getResultBytes"],
    [Rlx_UpdatesInPlace, AllTypesMatch<["cache", "result"]>]> {
  let summary = "Appends each row's key and value to its sequence";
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
}

def Rlx_AttentionOp : Rlx_KernelOp<"attention", ["getFlops", "getOperandBytes"]> {
  let summary = "Causal grouped-query attention over a cache";
  let description = [{
    The cache already holds this step's tokens. A query sees the last `window`
    keys, its own included. Scores are multiplied by `scale`, by default
    `1 / sqrt(dim)`, then capped to `softcap * tanh(score / softcap)`. `sinks`
    holds one extra logit per head, which only enlarges the softmax's sum.
  }];
  let arguments = !con((ins
    Rlx_Rows:$query,
    Rlx_KVCacheType:$cache,
    Rlx_BatchType:$batch,
    Optional<Rlx_AnyWeight>:$sinks,
    OptionalAttr<Rlx_SizeAttr>:$window,
    OptionalAttr<Rlx_PositiveAttr>:$scale,
    OptionalAttr<Rlx_PositiveAttr>:$softcap
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat =
      "$query `,` $cache `,` $batch (`sinks` $sinks^)?" # signature;
  let extraClassDeclaration = [{
    int64_t getHeads() {
      return getWidth(getQuery()) / getCache().getType().getDim();
    }
  }];
}

def Rlx_SsmOp : Rlx_KernelOp<"ssm", ["getFlops"], [Rlx_UpdatesInPlace,
    AllTypesMatch<["input", "result"]>, AllTypesMatch<["b", "c"]>,
    AllTypesMatch<["state", "next_state"]>]> {
  let summary = "Selective state-space recurrence";
  let description = [{
    The state is `heads x head_dim x state_size`. Per token and head, with
    `t = softplus(dt + dt_bias)`:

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
    Rlx_BatchType:$batch
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Rlx_StateType:$next_state);
  let assemblyFormat = "operands" # signature;
}

//===----------------------------------------------------------------------===//
// Experts
//===----------------------------------------------------------------------===//

def Rlx_TopKOp : Rlx_KernelOp<"top_k", [],
                              [AllShapesMatch<["weights", "ids"]>]> {
  let summary = "Chooses each row's experts";
  let description = [{
    Scores the logits and keeps the best. With `normalize`, the weights kept are
    divided by their sum.
  }];
  let arguments = !con((ins
    Rlx_Scoring:$scoring,
    Rlx_Rows:$logits,
    UnitAttr:$normalize
  ), siteArgument);
  let results = (outs Rlx_Rows:$weights, Rlx_ExpertIds:$ids);
  let assemblyFormat = "$scoring $logits" # signature;
}

def Rlx_ExpertLinearOp : Rlx_KernelOp<"expert_linear",
    ["getFlops", "getComputeClass", "getOperandBytes"]> {
  let summary = "A linear layer whose weight each row chooses";
  let description = [{
    The input has one vector per row, or one per row and choice. `gated` says
    that the experts have a gate, on which fused expert kernels depend.
  }];
  let arguments = !con((ins
    Rlx_MatmulInput:$input,
    Rlx_AnyWeight:$weight,
    Rlx_ExpertIds:$ids,
    Optional<Rlx_AnyWeight>:$bias,
    UnitAttr:$gated,
    OptionalAttr<Rlx_PrecisionAttr>:$precision
  ), siteArgument);
  let results = (outs Rlx_ExpertRows:$result);
  let assemblyFormat =
      "$input `,` $weight `,` $ids (`bias` $bias^)?" # signature;
  let extraClassDeclaration = [{
    int64_t getExperts() { return getShape(getWeight().getType()).front(); }
    int64_t getTopK() { return getWidth(getIds()); }
  }];
}

def Rlx_BlendOp : Rlx_KernelOp<"blend"> {
  let summary = "The weighted sum of each row's expert outputs";
  let arguments = !con((ins Rlx_ExpertRows:$input, Rlx_Rows:$weights),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input `,` $weights" # signature;
}

//===----------------------------------------------------------------------===//
// The head, and the rest
//===----------------------------------------------------------------------===//

def Rlx_LastTokenOp : Rlx_KernelOp<"last_token",
    ["getOperandBytes", "getResultRows", "isFree"]> {
  let summary = "Keeps the rows whose logits are wanted";
  let description = [{
    That is each sequence's last token, except in a verify step, which wants all.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_BatchType:$batch),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = [{
    $input `,` $batch attr-dict `:` type($input) `->` type($result)
  }];
}

def Rlx_ArgmaxOp : Rlx_KernelOp<"argmax"> {
  let summary = "The index of each row's largest value";
  let arguments = !con((ins Rlx_Rows:$input), siteArgument);
  let results = (outs Rlx_Tokens:$result);
  let assemblyFormat = "$input" # signature;
}

def Rlx_OpaqueOp : Rlx_Op<"opaque", [Rlx_UpdatesInPlace]> {
  let summary = "Something that is not understood";
  let description = [{
    It has no cost model and is not pure, so it is never removed, and reports
    list it as unknown.
  }];
  let arguments = !con((ins StrAttr:$what, Variadic<AnyType>:$inputs),
                       siteArgument);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = "$what `(` $inputs `)`" # signature;
  let hasVerifier = 0;
}

#endif // RLX_DIALECT_RLXOPS_TD
