//===- RlxOps.td - Ops of the rlx dialect ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXOPS_TD
#define RLX_DIALECT_RLXOPS_TD

include "Rlx/Dialect/RlxExpertOps.td"
include "Rlx/Dialect/RlxGraphOps.td"
include "Rlx/Dialect/RlxMixerOps.td"
include "Rlx/Dialect/RlxResidualOps.td"
include "Rlx/Dialect/RlxRowOps.td"
include "Rlx/Dialect/RlxSparseOps.td"

//===----------------------------------------------------------------------===//
// Weights and projections
//===----------------------------------------------------------------------===//

def Rlx_ParamOp : Rlx_CostedOp<"param", ["isFree", "shard"]> {
  let summary = "A weight of the model";
  let description = [{
    The op costs nothing: its bytes are charged to the ops that read it. A `buffer`,
    such as a static activation scale, is stored like a weight but is not counted as
    a parameter.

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
  let role = "Weight";
}

def Rlx_EmbedOp : Rlx_KernelOp<"embed", ["getOperandBytes", "getActiveShare", "shard"],
                               [Rlx_ProjectionOpInterface]> {
  let summary = "Looks up the embedding of each token";
  let description = [{
    With `ranks`, the embedding table is sharded over that many ranks. A token that
    this rank's shard does not hold gives zeros. `offset` is added to each token.
  }];
  let arguments = !con((ins Rlx_Tokens:$tokens, Rlx_AnyWeight:$weight,
                            OptionalAttr<Rlx_SizeAttr>:$ranks),
                       siteArgument, (ins Rlx_CountOrZero:$offset));
  let useCustomPropertiesEncoding = 1;
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$tokens `,` $weight" # signature;
  let fusionKind = "Pointwise";
}

def Rlx_NgramIdsOp : Rlx_KernelOp<"ngram_ids", [],
    [Rlx_UpdatesInPlace, AllTypesMatch<["state", "next_state"]>]> {
  let summary = "Hashes the latest tokens into the rows of n-gram embedding tables";
  let description = [{
    The state holds the last `n - 1` tokens. There are equally many results for each
    length from 2 to `n`. Result `i` reads that many of the latest tokens as the
    digits of a number in base `vocabulary`, the latest lowest, and takes it modulo
    `modulus + 2 * i`. The digits stop at the start of the sequence, and before the
    token `boundary`.
  }];
  let arguments = !con((ins
    Rlx_Tokens:$tokens,
    Rlx_StateType:$state,
    Rlx_BatchType:$batch,
    Rlx_SizeAttr:$vocabulary,
    Rlx_SizeAttr:$modulus,
    I64Attr:$boundary
  ), siteArgument);
  let results = (outs Rlx_StateType:$next_state, Variadic<Rlx_Tokens>:$ids);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t getLongest() { return getState().getType().getShape().front() + 1; }
  }];
}

def Rlx_QuantizeOp : Rlx_KernelOp<"quantize", ["getReducedWidth"]> {
  let summary = "Quantizes an activation";
  let description = [{
    Each scale maps the largest magnitude among its values to the largest value of
    the element type, unless `scale` gives a calibrated one. For `nvfp4`, the scale
    is then rounded to FP8. For the MX formats, both of those values are first
    rounded down to powers of two. Elements round to nearest, with ties to even, and
    saturate.
  }];
  let arguments = !con((ins Rlx_AnyRows:$input, Optional<Rlx_AnyWeight>:$scale),
                       siteArgument);
  let results = (outs Rlx_QuantizedType:$result);
  let assemblyFormat = "$input (`scale` $scale^)?" # signature;
  let extraClassDeclaration = "FusionKind classify();";
  let fusionKind = "classify()";
  let variant = "getType().getFormat().str()";
}

def Rlx_LinearOp : Rlx_KernelOp<"linear",
    ["getFlops", "getComputeClass", "getOperandBytes", "shard"],
    [Rlx_ProjectionOpInterface, DeclareOpInterfaceMethods<Rlx_MatmulOpInterface>]> {
  let summary = "A linear layer: `input * transpose(weight) + bias`";
  let description = [{
    This is a GEMM, or a GEMV at small batch sizes. If the input dimension is
    sharded, every rank but the first must hold a bias of zeros. A `transposed`
    weight is a plain tensor of shape `in x out`.
  }];
  let arguments = !con((ins
    Rlx_MatmulInput:$input,
    Rlx_AnyWeight:$weight,
    Optional<Rlx_AnyWeight>:$bias,
    OptionalAttr<Rlx_PrecisionAttr>:$precision,
    UnitAttr:$transposed
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input `,` $weight (`bias` $bias^)?" # signature;
  let fusionKind = "Contraction";
  let role = "Matmul";
}

def Rlx_GroupedLinearOp : Rlx_KernelOp<"grouped_linear",
    ["getFlops", "getOperandBytes"], [Rlx_ProjectionOpInterface]> {
  let summary = "A linear layer for each group of columns";
  let description = [{
    This is a batched GEMM. The input is cut into groups as wide as the weight, whose
    rows hold the matrix of each group in turn.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_AnyWeight:$weight), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t getGroups() { return getWidth(getInput()) / getWidth(getWeight()); }
  }];
  let role = "Matmul";
}

//===----------------------------------------------------------------------===//
// Collectives
//===----------------------------------------------------------------------===//

def Rlx_AllReduceOp : Rlx_KernelOp<"all_reduce", ["getLinkTraffic"],
                                   [AllTypesMatch<["input", "result"]>]> {
  let summary = "Sums a value over all ranks";
  let arguments = !con((ins Rlx_AnyRows:$input, Rlx_SizeAttr:$ranks), siteArgument);
  let results = (outs Rlx_AnyRows:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasVerifier = 0;
}

def Rlx_AllGatherOp : Rlx_KernelOp<"all_gather", ["getLinkTraffic"]> {
  let summary = "Concatenates the columns of all ranks, and drops any padding";
  let arguments = !con((ins Rlx_AnyRows:$input, Rlx_SizeAttr:$ranks), siteArgument);
  let results = (outs Rlx_AnyRows:$result);
  let assemblyFormat = "$input" # signature;
}

//===----------------------------------------------------------------------===//
// The head, and the rest
//===----------------------------------------------------------------------===//

def Rlx_LastTokenOp : Rlx_KernelOp<"last_token",
    ["getOperandBytes", "getResultRows", "isFree"]> {
  let summary = "Keeps the tokens whose logits are needed";
  let description = [{
    It keeps the last token of each sequence. In the verification step of
    speculative decoding, it keeps every token.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_BatchType:$batch),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = [{
    $input `,` $batch attr-dict `:` type($input) `->` type($result)
  }];
}

def Rlx_ArgmaxOp : Rlx_KernelOp<"argmax", ["shard"]> {
  let summary = "The index of the largest value in each token's vector";
  let arguments = !con((ins Rlx_Rows:$input), siteArgument);
  let results = (outs Rlx_Tokens:$result);
  let assemblyFormat = "$input" # signature;
  let fusionKind = "RowReduction";
}

def Rlx_DeclaredOp : Rlx_KernelOp<"declared",
    ["getFlops", "getOperandBytes", "getResultBytes", "getActiveShare",
     "getCacheReach", "getStandardOp", "getOwnParams", "shard"],
    [Rlx_UpdatesInPlace]> {
  let summary = "A computation whose cost an architecture file declares";
  let description = [{
    RLX knows what the op costs but not what it computes, so it can be priced and
    matched, but not lowered. Manifests call it `declared.<what>`, and can constrain
    its `params`. The operands are its inputs, weights, cache and state, and the
    batch. The results are its output, and the next versions of cache and state.

    The two formulas are in terms of `constants` and of the step. Without one for its
    bytes, the op reads and writes everything once. A token uses the share `active`
    of the weights, and reaches `window` tokens of the cache. With `shard_by`, ranks
    divide that parameter, and with it the work, the cache and the state.
  }];
  let arguments = !con((ins
    StrAttr:$what,
    Variadic<AnyType>:$inputs,
    DictionaryAttr:$params,
    DictionaryAttr:$constants,
    StrAttr:$flops_formula,
    OptionalAttr<StrAttr>:$bytes_formula,
    DefaultValuedOptionalAttr<Rlx_DoubleAttr, "1.0">:$active,
    OptionalAttr<Rlx_SizeAttr>:$window,
    OptionalAttr<StrAttr>:$shard_by,
    OptionalAttr<Rlx_SizeAttr>:$ranks
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Variadic<AnyType>:$next_states);
  let assemblyFormat = "$what `(` $inputs `)`" # signature;
  let variant = "getWhat().str()";
}

def Rlx_OpaqueOp : Rlx_Op<"opaque", [Rlx_UpdatesInPlace,
    DeclareOpInterfaceMethods<Rlx_ShardOpInterface, ["shard"]>]> {
  let summary = "A placeholder for a computation that RLX does not understand";
  let description = [{
    It has no cost model, and reports list it as unknown. It is not pure, so it is
    never removed. If each result is as wide as the corresponding operand, or half
    as wide, sharding assumes that the op is element-wise. Otherwise the op receives
    its operands unsharded.
  }];
  let arguments = !con((ins StrAttr:$what, Variadic<AnyType>:$inputs),
                       siteArgument);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = "$what `(` $inputs `)`" # signature;
  let hasVerifier = 0;
}

def Rlx_UnexplainedOp : Rlx_Op<"unexplained", [
    DeclareOpInterfaceMethods<Rlx_CostOpInterface,
        ["getFlops", "getComputeClass", "getOperandBytes", "getActiveShare"]>,
    DeclareOpInterfaceMethods<Rlx_ShardOpInterface, ["shard"]>]> {
  let summary = "Checkpoint tensors that no op of the graph uses";
  let description = [{
    Its time is estimated as if each token of the batch were multiplied by the
    tensors. If they are experts or the entries of a table, a token uses `chosen` of
    the `choices`. With `packed`, several parameters may share each stored element,
    so `parameters` is only a lower bound. Sharding is assumed to divide the tensors
    evenly.

    The op computes nothing, so lowering leaves it out.

    ```mlir
    rlx.unexplained "mixer" %batch {parameters = 4096 : i64, bytes = 8192 : i64}
    ```
  }];
  let arguments = !con((ins
    StrAttr:$what,
    Rlx_BatchType:$batch,
    ConfinedAttr<I64Attr, [IntNonNegative]>:$parameters,
    ConfinedAttr<I64Attr, [IntNonNegative]>:$bytes,
    DefaultValuedAttr<Rlx_SizeAttr, "1">:$choices,
    DefaultValuedAttr<Rlx_SizeAttr, "1">:$chosen,
    UnitAttr:$packed
  ), siteArgument);
  let assemblyFormat = "$what $batch attr-dict";
}

#endif // RLX_DIALECT_RLXOPS_TD
