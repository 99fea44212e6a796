//===- RlxExpertOps.td - Routing and experts ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXEXPERTOPS_TD
#define RLX_DIALECT_RLXEXPERTOPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_TopKOp : Rlx_KernelOp<"top_k", [],
    [AttrSizedOperandSegments, AllShapesMatch<["weights", "ids"]>]> {
  let summary = "MoE routing: chooses the top-k experts for each token";
  let description = [{
    Turns the router's logits into scores and keeps the highest. `bias` affects
    which experts are chosen, but not their weights. With `groups`, only the experts
    in the best `top_groups` groups compete. A group's score is the sum of its two
    highest scores if there is a bias or `group_pairs`, and otherwise its highest.

    `sparsemixer` scores each choice by a softmax over the experts that are not yet
    chosen and whose logits are within the relative `margin` of it.

    The routing weights are divided by their sum if `normalize` is set, and then
    multiplied by `factor` and by their experts' `scales`.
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
  ), siteArgument, (ins UnitAttr:$group_pairs, Rlx_NumberOrZero:$margin));
  let useCustomPropertiesEncoding = 1;
  let results = (outs Rlx_Rows:$weights, Rlx_Ids:$ids);
  let assemblyFormat =
      "$scoring $logits (`bias` $bias^)? (`scales` $scales^)?" # signature;
  let fusionKind = "RowReduction";
  let role = "Experts";
  let variant = "stringifyEnum(getScoring()).str()";
}

def Rlx_HashRouteOp : Rlx_KernelOp<"hash_route", ["getOperandBytes"],
    [AllShapesMatch<["weights", "ids"]>]> {
  let summary = "MoE routing by a fixed table of each token's experts";
  let description = [{
    `table` is `vocabulary x top_k`, of `i32`. The routing weights are the scores of
    those experts, divided by their sum and multiplied by `factor`.
  }];
  let arguments = !con((ins
    Rlx_Scoring:$scoring,
    Rlx_Rows:$logits,
    Rlx_Tokens:$tokens,
    Rlx_WeightType:$table,
    Rlx_DoubleAttr:$factor
  ), siteArgument);
  let results = (outs Rlx_Rows:$weights, Rlx_Ids:$ids);
  let assemblyFormat = "$scoring operands" # signature;
  let role = "Experts";
  let variant = "stringifyEnum(getScoring()).str()";
}

def Rlx_ZeroExpertsOp : Rlx_KernelOp<"zero_experts", [],
    [AllTypesMatch<["input", "result"]>, AllShapesMatch<["weights", "ids"]>]> {
  let summary = "What zero-compute experts add to a token";
  let description = [{
    Experts from the number `first` on return their input. The result is the input
    times the sum of their routing weights.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_Rows:$weights, Rlx_Ids:$ids,
                            Rlx_SizeAttr:$first), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "operands" # signature;
  let role = "Experts";
}

def Rlx_ExpertLinearOp : Rlx_KernelOp<"expert_linear",
    ["getFlops", "getComputeClass", "getOperandBytes", "getResultBytes",
     "getActiveShare", "shard"],
    [AttrSizedOperandSegments, Rlx_ProjectionOpInterface]> {
  let summary = "The grouped GEMM of MoE experts";
  let description = [{
    Multiplies each token by the weights of the experts in `ids`. The input has one
    vector for each token, or one for each token and chosen expert. `scales` has a
    factor for each chosen expert. `gated` says that the experts are gated MLPs,
    which matters to fused MoE kernels.

    With `ranks`, the experts are divided among that many ranks, and an expert on
    another rank gives zeros. So do the `zero_experts`, which have no weights and are
    numbered after the others.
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
  ), siteArgument, (ins Rlx_CountOrZero:$zero_experts));
  let useCustomPropertiesEncoding = 1;
  // TableGen gives `zero_experts` no default in the builders that take attributes.
  let builders = !foreach(type, ["::mlir::Type", "::mlir::TypeRange"], OpBuilder<
    !con(!dag(ins, [type], ["result"]), (ins
      "::mlir::Value":$input, "::mlir::Value":$weight, "::mlir::Value":$ids,
      "::mlir::Value":$bias, "::mlir::Value":$scales, "::mlir::UnitAttr":$gated,
      "::mlir::IntegerAttr":$ranks, "PrecisionAttr":$precision, "SiteAttr":$site)), [{
    build($_builder, $_state, result, input, weight, ids, bias, scales, gated, ranks,
          precision, site, /*zero_experts=*/nullptr);
  }]>);
  let results = (outs Rlx_ExpertRows:$result);
  let assemblyFormat = [{
    $input `,` $weight `,` $ids (`bias` $bias^)? (`scales` $scales^)?
  }] # signature;
  let extraClassDeclaration = [{
    /// Counts only the experts on this rank.
    int64_t getExperts() { return getShape(getWeight().getType()).front(); }
    int64_t getTopK() { return getWidth(getIds()); }
  }];
  let fusionKind = "Contraction";
  let role = "Experts";
}

def Rlx_BlendOp : Rlx_KernelOp<"blend", ["getReducedWidth", "shard"]> {
  let summary = "MoE combine: sums each token's expert outputs, optionally weighted";
  let arguments = !con((ins Rlx_ExpertRows:$input, Optional<Rlx_Rows>:$weights),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input (`,` $weights^)?" # signature;
  let fusionKind = "RowReduction";
  let role = "Experts";
}

def Rlx_AllToAllOp : Rlx_KernelOp<"all_to_all",
    ["getLinkTraffic", "getResultRows", "getLaunchRows"]> {
  let summary = "MoE dispatch and combine: moves tokens to their experts' ranks, and back";
  let description = [{
    The `ranks` form `groups` of data-parallel attention, each with tokens of its own.
    `ids` are their choices among `experts`, of which a rank holds `local_experts`.

    A dispatch sends each token, with its ids and `weights`, to the ranks of its
    experts. It gives what this rank receives from all groups: the tokens, and as
    `routes` their local ids and their weights. If those are one wide, there is a row
    for each choice that fell on this rank. Otherwise there is one for each token.

    With `combine`, it sends such rows back, and sums those of each token. The ranks of
    a group each send for a part of its tokens, and get zeros for the others.
  }];
  let arguments = !con((ins
    AnyTypeOf<[Rlx_Rows, Rlx_QuantizedType]>:$input,
    Rlx_Ids:$ids,
    Variadic<Rlx_Rows>:$weights,
    UnitAttr:$combine,
    Rlx_SizeAttr:$ranks,
    Rlx_SizeAttr:$groups,
    Rlx_SizeAttr:$experts,
    Rlx_SizeAttr:$local_experts
  ), siteArgument);
  let results = (outs AnyTypeOf<[Rlx_Rows, Rlx_QuantizedType]>:$result,
                      Variadic<AnyTypeOf<[Rlx_Ids, Rlx_Rows]>>:$routes);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t getTopK() { return getWidth(getIds()); }
  }];
}

#endif // RLX_DIALECT_RLXEXPERTOPS_TD
