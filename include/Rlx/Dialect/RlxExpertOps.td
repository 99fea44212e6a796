//===- RlxExpertOps.td - Routing and experts ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXEXPERTOPS_TD
#define RLX_DIALECT_RLXEXPERTOPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_TopKOp : Rlx_KernelOp<"top_k", [],
    [AttrSizedOperandSegments, AllShapesMatch<["weights", "ids"]>]> {
  let summary = "Chooses each row's experts";
  let description = [{
    Scores the logits and keeps the best; `bias` counts for the choice alone. With
    `groups`, only experts of the best `top_groups` compete, where a group scores
    the sum of its best two if there is a bias, and else its best. The weights kept
    are divided by their sum if `normalize`, then multiplied by `factor` and by
    their experts' `scales`.
  }];
  let arguments = !con((ins
    Rlx_Scoring:$scoring,
    Rlx_Rows:$logits,
    Optional<Rlx_AnyWeight>:$bias,
    Optional<Rlx_AnyWeight>:$scales,
    UnitAttr:$normalize,
    OptionalAttr<Rlx_SizeAttr>:$groups,
    OptionalAttr<Rlx_SizeAttr>:$top_groups,
    OptionalAttr<F64Attr>:$factor
  ), siteArgument);
  let results = (outs Rlx_Rows:$weights, Rlx_Ids:$ids);
  let assemblyFormat =
      "$scoring $logits (`bias` $bias^)? (`scales` $scales^)?" # signature;
  let fusionKind = "RowReduction";
  let role = "Experts";
  let variant = "stringifyEnum(getScoring()).str()";
}

def Rlx_ExpertLinearOp : Rlx_KernelOp<"expert_linear",
    ["getFlops", "getComputeClass", "getOperandBytes", "getResultBytes",
     "getActiveShare", "shard"],
    [AttrSizedOperandSegments, Rlx_ProjectionOpInterface]> {
  let summary = "A linear layer whose weight each row chooses";
  let description = [{
    The input has one vector per row, or one per row and choice; `scales` has a
    factor for each choice. `gated` says that the experts have a gate, on which
    fused expert kernels depend. With `ranks`, the weight is one of that many
    shares of the experts, and a choice of another's expert gives zeros.
  }];
  let arguments = !con((ins
    Rlx_MatmulInput:$input,
    Rlx_AnyWeight:$weight,
    Rlx_Ids:$ids,
    Optional<Rlx_AnyWeight>:$bias,
    Optional<Rlx_Rows>:$scales,
    UnitAttr:$gated,
    OptionalAttr<Rlx_SizeAttr>:$ranks,
    OptionalAttr<Rlx_PrecisionAttr>:$precision
  ), siteArgument);
  let results = (outs Rlx_ExpertRows:$result);
  let assemblyFormat = [{
    $input `,` $weight `,` $ids (`bias` $bias^)? (`scales` $scales^)?
  }] # signature;
  let extraClassDeclaration = [{
    /// On this rank.
    int64_t getExperts() { return getShape(getWeight().getType()).front(); }
    int64_t getTopK() { return getWidth(getIds()); }
  }];
  let fusionKind = "Contraction";
  let role = "Experts";
}

def Rlx_BlendOp : Rlx_KernelOp<"blend", ["getReducedWidth", "shard"]> {
  let summary = "The sum of each row's expert outputs, optionally weighted";
  let arguments = !con((ins Rlx_ExpertRows:$input, Optional<Rlx_Rows>:$weights),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input (`,` $weights^)?" # signature;
  let fusionKind = "RowReduction";
  let role = "Experts";
}

#endif // RLX_DIALECT_RLXEXPERTOPS_TD
