//===- ResidualOps.cpp - Residual streams that are more than a sum --------===//
// SPDX-License-Identifier: Apache-2.0

#include "ParamBuilders.h"
#include "Rules.h"
#include "Traffic.h"

using namespace mlir;
using namespace rlx;

//===----------------------------------------------------------------------===//
// HyperConnectOp
//===----------------------------------------------------------------------===//

LogicalResult HyperConnectOp::verify() {
  constexpr uint64_t mostIterations = 1024;
  int64_t rows = rowsOf(getStreams());
  int64_t count = countStreams();
  int64_t parts = std::ssize(getCoefficients()) + 1;
  if (parts > 3 || (parts == 3) != (getIterations() > 0) ||
      getIterations() > mostIterations)
    return emitOpError(
               "expects at most two results of coefficients, and from 1 to ")
           << mostIterations << " iterations if and only if it has two";
  Rules rules(*this);
  rules
      .multiple("width", getWidth(getStreams()), "the result's",
                getWidth(getResult()))
      .shape("a result", getResult(), {rows, getWidth(getResult())});
  int64_t logits = count;
  for (auto [value, width] :
       llvm::zip(getCoefficients(), std::array{count, times(count, count)})) {
    rules.shape("coefficients", value, {rows, width});
    logits += width;
  }
  return rules.shape("a weight", getWeight(), {logits, getWidth(getStreams())})
      .shape("a base", getBase(), {logits})
      .shape("a scale", getScale(), {parts});
}

double HyperConnectOp::getFlops(const Extents &extents) {
  // The product with the weight, and the sum of the streams.
  return 2 * extents.countElements(getStreams()) *
         static_cast<double>(rowsOf(getWeight()) + 1);
}

double HyperConnectOp::getOperandBytes(OpOperand &operand,
                                       const Extents &extents) {
  return &operand == &getStreamsMutable() ? extents.getBytes(operand.get())
                                          : getWeightBytes(operand.get());
}

ArrayRef<KernelParam> HyperConnectOp::getKernelParams() {
  using Op = HyperConnectOp;
  static const KernelParam params[] = {
      activation<Op>(),
      param("width", [](Op op) { return getWidth(op.getResult()); }),
      param("streams", [](Op op) { return op.countStreams(); }),
      param("gains", [](Op op) { return !op.getCoefficients().empty(); }),
      param("sinkhorn", [](Op op) { return op.getIterations() > 0; })};
  return params;
}

//===----------------------------------------------------------------------===//
// MixStreamsOp
//===----------------------------------------------------------------------===//

LogicalResult MixStreamsOp::verify() {
  int64_t rows = rowsOf(getStreams());
  int64_t width = getWidth(getStreams());
  auto count = static_cast<int64_t>(getCount());
  return Rules(*this)
      .multiple("width", width, "count", count)
      .shape("a mixing", getMixing(), {rows, times(count, count)})
      .shape("a branch", getBranch(), {rows, width / count})
      .shape("gains", getGains(), {rows, count})
      .require(getBranch() || !getGains(), "has gains but no branch");
}

double MixStreamsOp::getFlops(const Extents &extents) {
  return getMixing() ? 2 * extents.countElements(getStreams()) *
                           static_cast<double>(getCount())
                     : 0;
}

ArrayRef<KernelParam> MixStreamsOp::getKernelParams() {
  using Op = MixStreamsOp;
  static const KernelParam params[] = {
      activation<Op>(),
      param("width", [](Op op) { return getWidth(op) / op.getCount(); }),
      param("streams", [](Op op) { return op.getCount(); }),
      param("mixing", [](Op op) { return op.getMixing() != nullptr; }),
      param("branch", [](Op op) { return op.getBranch() != nullptr; })};
  return params;
}

ArrayRef<KernelParam> MatchRmsOp::getKernelParams() {
  return rowParams<MatchRmsOp>();
}

//===----------------------------------------------------------------------===//
// AttendResidualsOp
//===----------------------------------------------------------------------===//

LogicalResult AttendResidualsOp::verify() {
  Rules rules(*this);
  rules.require(!getSources().empty(), "expects at least one source");
  for (Value source : getSources())
    rules.require(source.getType() == getType(),
                  "expects sources of the result's type");
  return rules.shape("a norm", getNorm(), {getWidth(getResult())})
      .shape("a query", getQuery(), {getWidth(getResult())});
}

double AttendResidualsOp::getFlops(const Extents &extents) {
  // A multiply-add each for the norm, the score and the sum.
  return 6 * extents.countElements(getResult()) *
         static_cast<double>(getSources().size());
}

ArrayRef<KernelParam> AttendResidualsOp::getKernelParams() {
  using Op = AttendResidualsOp;
  static const KernelParam params[] = {
      activation<Op>(), inputWidth<Op>(),
      param("sources", [](Op op) { return op.getSources().size(); })};
  return params;
}
