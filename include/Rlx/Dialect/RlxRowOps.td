//===- RlxRowOps.td - Ops that treat each row alone -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXROWOPS_TD
#define RLX_DIALECT_RLXROWOPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_NormOp : Rlx_KernelOp<"norm", ["getLinkTraffic", "getReducedWidth", "shard"],
    [AttrSizedOperandSegments, AllTypesMatch<["input", "result"]>]> {
  let summary = "RMSNorm or LayerNorm";
  let description = [{
    Normalises each token's vector, either whole or in groups of `group` values. The
    weight is as wide as one group, as in a per-head norm, or as the whole vector.
    With `unit_offset`, the factor is `1 + weight`. `silu(gate)` multiplies the
    input or the result, as `gating` says, and `sigmoid_after` multiplies the result
    by `sigmoid(gate)`. With `ranks`, each group is sharded over that many ranks.
  }];
  let arguments = !con((ins
    Rlx_NormKind:$kind,
    Rlx_Rows:$input,
    Optional<Rlx_AnyWeight>:$weight,
    Optional<Rlx_AnyWeight>:$bias,
    Optional<Rlx_Rows>:$gate,
    F64Attr:$epsilon,
    OptionalAttr<Rlx_SizeAttr>:$group,
    UnitAttr:$unit_offset,
    DefaultValuedAttr<Rlx_Gating, "Gating::None">:$gating,
    OptionalAttr<Rlx_SizeAttr>:$ranks
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = [{
    $kind $input (`,` $weight^)? (`bias` $bias^)? (`gate` $gate^ $gating)?
  }] # signature;
  let extraClassDeclaration = [{
    int64_t getGroupWidth() { return getGroup().value_or(getWidth(getInput())); }
  }];
  let fusionKind = "getRanks() ? None : RowReduction";
  let variant = "stringifyEnum(getKind()).str()";
}

def Rlx_ActivationOp : Rlx_KernelOp<"activation", ["shard"]> {
  let summary = "An activation function, optionally gating another value";
  let description = [{
    Computes `f(input)`, or `f(input) * up`. If the input is narrower than `up`,
    each of its values gates an equal run of columns, such as a head. An input twice
    as wide as the result holds the gate in its first half and `up` in its second.

    `limit` clamps the gate to at most that, and `up` to between `-limit` and
    `limit`. With `late_limit`, it clamps `f(gate)` instead of the gate. Without a
    gate, it clamps the result on both sides.

    `swiglu_oai` computes `gate * sigmoid(1.702 * gate) * (up + 1)`. Its gate and
    `up` are in alternating columns, unless it has `halves`. `situ` computes
    `limit * tanh(gate / limit) * sigmoid(gate) * up`, and with `up_limit` it first
    caps `up` by a tanh in the same way.
  }];
  let arguments = !con((ins
    Rlx_ActivationKind:$kind,
    Rlx_AnyRows:$input,
    Optional<Rlx_AnyRows>:$up,
    OptionalAttr<Rlx_PositiveAttr>:$limit
  ), siteArgument, (ins
    UnitAttr:$late_limit,
    UnitAttr:$halves,
    Rlx_NumberOrZero:$up_limit
  ));
  let useCustomPropertiesEncoding = 1;
  let results = (outs Rlx_AnyRows:$result);
  let assemblyFormat = "$kind $input (`times` $up^)?" # signature;
  let extraClassDeclaration = [{
    bool isGated() {
      return getUp() || getWidth(getInput()) != getWidth(getResult());
    }
    bool alternates() {
      return getKind() == ActivationKind::SwigluOai && !getHalves();
    }
  }];
  let fusionKind = "Pointwise";
  let role = "Activation";
  let variant = "stringifyEnum(getKind()).str()";
}

def Rlx_XieluOp : Rlx_KernelOp<"xielu", [], [AllTypesMatch<["input", "result"]>]> {
  let summary = "xIELU, an activation with two learned scalars";
  let description = [{
    Computes `softplus(positive) * x * x + x / 2` above zero, and otherwise
    `(1/2 + softplus(negative)) * (exp(min(x, -1e-6)) - 1 - x) + x / 2`.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_AnyWeight:$positive,
                            Rlx_AnyWeight:$negative), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "operands" # signature;
  let fusionKind = "Pointwise";
  let role = "Activation";
}

def Rlx_SparsifyOp : Rlx_KernelOp<"sparsify", ["getLinkTraffic", "shard"],
                                  [AllTypesMatch<["input", "result"]>]> {
  let summary = "Keeps what stands out of each token's vector";
  let description = [{
    Computes `relu(x - mean(x) - deviations * std(x))`. With `ranks`, the vector is
    sharded over that many ranks.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_DoubleAttr:$deviations,
                            OptionalAttr<Rlx_SizeAttr>:$ranks), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasVerifier = 0;
  let fusionKind = "getRanks() ? None : RowReduction";
  let role = "Activation";
}

def Rlx_BiasOp : Rlx_KernelOp<"bias", [], [AllTypesMatch<["input", "result"]>]> {
  let summary = "Adds a learned vector";
  let arguments = !con((ins Rlx_Rows:$input, Rlx_AnyWeight:$bias), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "operands" # signature;
  let fusionKind = "Pointwise";
  let role = "Add";
}

def Rlx_AddOp : Rlx_KernelOp<"add", ["shard"],
    [Commutative, AllTypesMatch<["lhs", "rhs", "result"]>]> {
  let summary = "Element-wise sum";
  let arguments = !con((ins Rlx_Rows:$lhs, Rlx_Rows:$rhs), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($result)";
  let hasVerifier = 0;
  let fusionKind = "Pointwise";
  let role = "Add";
}

def Rlx_ScaleOp : Rlx_KernelOp<"scale", ["shard"],
                               [AllTypesMatch<["input", "result"]>]> {
  let summary = "Multiplies by a constant, and by a learned scalar or vector";
  let arguments = !con((ins
    Rlx_Rows:$input,
    Optional<Rlx_AnyWeight>:$weight,
    F64Attr:$factor
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input (`,` $weight^)?" # signature;
  let fusionKind = "Pointwise";
}

def Rlx_SoftcapOp : Rlx_KernelOp<"softcap", [],
                                 [AllTypesMatch<["input", "result"]>]> {
  let summary = "`cap * tanh(input / cap)`";
  let arguments = !con((ins Rlx_Rows:$input, Rlx_PositiveAttr:$cap), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasVerifier = 0;
  let fusionKind = "Pointwise";
  let role = "Activation";
}

def Rlx_PositionScaleOp : Rlx_KernelOp<"position_scale", [],
                                       [AllTypesMatch<["input", "result"]>]> {
  let summary = "Scales queries by their position, to sharpen attention in long contexts";
  let description = [{
    Multiplies by `1 + beta * log(1 + floor((position + offset) / period))`.
  }];
  let arguments = !con((ins
    Rlx_Rows:$input,
    Rlx_BatchType:$batch,
    F64Attr:$beta,
    Rlx_SizeAttr:$period,
    I64Attr:$offset
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input `,` $batch attr-dict `:` type($result)";
  let hasVerifier = 0;
  let fusionKind = "Pointwise";
}

def Rlx_SplitOp : Rlx_CostedOp<"split", ["isFree", "shard"]> {
  let summary = "Splits each token's vector into views";
  let description = [{
    The vector consists of `groups` equal parts, such as heads, and each part holds
    a piece of every result, in order. Kernels read the views in place, so the op
    costs nothing.
  }];
  let arguments = (ins
    Rlx_Rows:$input,
    DefaultValuedAttr<Rlx_SizeAttr, "1">:$groups
  );
  let results = (outs Variadic<Rlx_Rows>:$pieces);
  let assemblyFormat = "$input" # signature;
  let fusionKind = "View";
}

def Rlx_ConcatOp : Rlx_KernelOp<"concat", ["shard"]> {
  let summary = "Concatenates two vectors for each token";
  let arguments = !con((ins Rlx_Rows:$lhs, Rlx_Rows:$rhs), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$lhs `,` $rhs" # signature;
  let fusionKind = "Pointwise";
}

def Rlx_SinusoidOp : Rlx_KernelOp<"sinusoid"> {
  let summary = "Sinusoidal position embedding";
  let description = [{
    The first half of the result holds the sines of `position + offset` times
    frequencies that fall geometrically from 1 to 1/10000, and the second half holds
    the cosines.
  }];
  let arguments = !con((ins Rlx_Tokens:$positions, Rlx_CountOrZero:$offset),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$positions" # signature;
  let fusionKind = "Pointwise";
}

def Rlx_PositionsOp : Rlx_CostedOp<"positions", ["isFree"]> {
  let summary = "The position of each token in its sequence";
  let arguments = (ins Rlx_BatchType:$batch);
  let results = (outs Rlx_Tokens:$result);
  let assemblyFormat = "$batch attr-dict `:` type($result)";
  let hasVerifier = 0;
}

#endif // RLX_DIALECT_RLXROWOPS_TD
