//===- RlxResidualOps.td - Residual streams that are more than a sum ------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXRESIDUALOPS_TD
#define RLX_DIALECT_RLXRESIDUALOPS_TD

include "Rlx/Dialect/RlxOpBase.td"

def Rlx_HyperConnectOp : Rlx_KernelOp<"hyper_connect", ["getFlops", "getOperandBytes"]> {
  let summary = "Reads a block's input from the streams of hyper-connections";
  let description = [{
    `streams` holds `n` residual streams side by side. They are RMS-normalised as one
    vector and multiplied by `weight`. That gives up to three parts, each of which
    is multiplied by its entry of `scale` and added to its entries of `base`:

    1. `n` logits. `result` is the sum of the streams, each weighted by
       `sigmoid(logit) + floor`.
    2. `n` logits, whose `gain * sigmoid(logit) + gain_floor` is the first of
       `coefficients`. It says how much of the block's output each stream takes.
    3. `n x n` logits, from each stream to each. A softmax and `iterations` of
       Sinkhorn's algorithm make them a mixing matrix, whose transpose is the
       second of `coefficients`.

    `rlx.mix_streams` applies the coefficients.
  }];
  let arguments = !con((ins
    Rlx_Rows:$streams,
    Rlx_AnyWeight:$weight,
    Rlx_AnyWeight:$base,
    Rlx_AnyWeight:$scale,
    Rlx_DoubleAttr:$epsilon,
    Rlx_DoubleAttr:$floor,
    Rlx_NumberOrZero:$gain,
    Rlx_NumberOrZero:$gain_floor,
    Rlx_CountOrZero:$iterations
  ), siteArgument);
  let results = (outs Rlx_Rows:$result, Variadic<Rlx_Rows>:$coefficients);
  let assemblyFormat = "operands" # signature;
  let extraClassDeclaration = [{
    int64_t countStreams() { return getWidth(getStreams()) / getWidth(getResult()); }
  }];
}

def Rlx_MixStreamsOp : Rlx_KernelOp<"mix_streams", ["getFlops"],
    [AttrSizedOperandSegments, AllTypesMatch<["streams", "result"]>]> {
  let summary = "Mixes residual streams, and adds a block's output to each";
  let description = [{
    `streams` holds `count` streams side by side. Stream `j` of the result is
    `sum(mixing[j, i] * streams[i]) + gains[j] * branch`. Without `mixing` each
    stream stays as it is, and without `gains` they are 1. With `unit_offset`, the
    identity is added to `mixing`, and 1 to `gains`.
  }];
  let arguments = !con((ins
    Rlx_Rows:$streams,
    Optional<Rlx_Rows>:$mixing,
    Optional<Rlx_Rows>:$branch,
    Optional<Rlx_Rows>:$gains,
    Rlx_SizeAttr:$count,
    UnitAttr:$unit_offset
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = [{
    $streams (`by` $mixing^)? (`plus` $branch^)? (`times` $gains^)?
  }] # signature;
  let role = "Add";
}

def Rlx_MatchRmsOp : Rlx_KernelOp<"match_rms", [],
    [AllTypesMatch<["input", "model", "result"]>]> {
  let summary = "Scales each token's vector to the root mean square of another";
  let description = [{
    The mean square of the input counts as at least `epsilon`.
  }];
  let arguments = !con((ins Rlx_Rows:$input, Rlx_Rows:$model, Rlx_DoubleAttr:$epsilon),
                       siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "$input `like` $model attr-dict `:` type($result)";
  let hasVerifier = 0;
}

def Rlx_AttendResidualsOp : Rlx_KernelOp<"attend_residuals", ["getFlops"]> {
  let summary = "Attention residuals: a learned mix of earlier sums of the stream";
  let description = [{
    Each source is RMS-normalised, multiplied by `norm`, and scored by its product
    with `query`. The result is the sum of the sources themselves, weighted by the
    softmax of their scores.
  }];
  let arguments = !con((ins
    Variadic<Rlx_Rows>:$sources,
    Rlx_AnyWeight:$norm,
    Rlx_AnyWeight:$query,
    Rlx_DoubleAttr:$epsilon
  ), siteArgument);
  let results = (outs Rlx_Rows:$result);
  let assemblyFormat = "`[` $sources `]` $norm `,` $query" # signature;
  let role = "Add";
}

#endif // RLX_DIALECT_RLXRESIDUALOPS_TD
