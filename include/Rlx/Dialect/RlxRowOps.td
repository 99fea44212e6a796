//===- RlxRowOps.td - Ops that treat each row alone -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXROWOPS_TD
#define RLX_DIALECT_RLXROWOPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_NormOp : Rlx_KernelOp<"norm", ["getLinkTraffic", "getReducedWidth", "shard"],
    [AttrSizedOperandSegments, AllTypesMatch<["input", "result"]>]> {
  let summary = "RMS or layer norm";
  let description = [{
    Normalises each run of `group` values, or the whole row. The weight spans
    either one group, as in a per-head norm, or the row. With `unit_offset` the
    factor is `1 + weight`. `silu(gate)` multiplies the input or the result, as
    `gating` says. With `ranks`, the row is one of that many pieces of a group.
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
    Gives `f(input)`, or `f(input) * up`, where an input of width 1 gates the
    whole row. An input twice as wide as the result holds the gate in its first
    half and `up` in its second.

    `swiglu_oai` instead has them in alternate columns. It clamps the gate to at
    most `limit` and `up` to within it, and gives
    `gate * sigmoid(1.702 * gate) * (up + 1)`.
  }];
  let arguments = !con((ins
    Rlx_ActivationKind:$kind,
    Rlx_AnyRows:$input,
    Optional<Rlx_AnyRows>:$up,
    OptionalAttr<Rlx_PositiveAttr>:$limit
  ), siteArgument);
  let results = (outs Rlx_AnyRows:$result);
  let assemblyFormat = "$kind $input (`times` $up^)?" # signature;
  let extraClassDeclaration = [{
    bool isGated() {
      return getUp() || getWidth(getInput()) != getWidth(getResult());
    }
  }];
  let fusionKind = "Pointwise";
  let role = "Activation";
  let variant = "stringifyEnum(getKind()).str()";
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
  let summary = "Sharpens attention at far positions";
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
  let summary = "Views of the columns of a row";
  let description = [{
    The row is `groups` equal runs, such as heads, and each run holds a piece of
    each result, in order. Kernels read such views in place, so it is free.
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
  let summary = "Joins rows side by side";
  let arguments = !con((ins Rlx_Rows:$lhs, Rlx_Rows:$rhs), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$lhs `,` $rhs" # signature;
  let fusionKind = "Pointwise";
}

def Rlx_PositionsOp : Rlx_CostedOp<"positions", ["isFree"]> {
  let summary = "Each row's position in its sequence";
  let arguments = (ins Rlx_BatchType:$batch);
  let results = (outs Rlx_Tokens:$result);
  let assemblyFormat = "$batch attr-dict `:` type($result)";
  let hasVerifier = 0;
}

#endif // RLX_DIALECT_RLXROWOPS_TD
