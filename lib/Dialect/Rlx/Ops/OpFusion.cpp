//===- OpFusion.cpp - How the ops read their rows -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// Only what takes more than a word in the ops' definitions stands here.

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

bool rlx::detail::readsByRow(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (isAnchor(getFusionKind(op)))
    return operand.getOperandNumber() == 0;
  auto projection = dyn_cast<ProjectionOpInterface>(op);
  if (projection && &projection.getMatrix() == &operand)
    return false;
  if (auto connection = dyn_cast<HyperConnectOp>(op))
    return &connection.getStreamsMutable() == &operand;
  // A vector of floats is a weight, and one of integers has a token per row.
  auto tensor = dyn_cast<RankedTensorType>(operand.get().getType());
  return tensor && (tensor.getRank() > 1 || !tensor.getElementType().isFloat());
}

bool LatentAttentionOp::readsByRow(OpOperand &operand) {
  return &operand == &getQueryMutable() || &operand == &getRopeQueryMutable();
}

std::optional<int64_t> NormOp::getReducedWidth() { return getGroupWidth(); }

// Each term of the sum comes from another expert's tile.
std::optional<int64_t> BlendOp::getReducedWidth() { return std::nullopt; }

FusionKind QuantizeOp::classify() {
  Scaling scaling = getType().getFormat().scaling;
  if (scaling == Scaling::Token || scaling == Scaling::Group)
    return FusionKind::RowReduction;
  // Any other scale that is computed needs several rows.
  return getScale() || scaling == Scaling::None ? FusionKind::Pointwise
                                                : FusionKind::None;
}

std::optional<int64_t> QuantizeOp::getReducedWidth() {
  NumberFormat format = getType().getFormat();
  return format.scaling == Scaling::Group ? format.tileColumns
                                          : getWidth(getInput());
}

FusionKind NodeOp::getFusionKind() {
  return getInputs().empty() ? FusionKind::None : getFusion();
}

std::optional<int64_t> NodeOp::getReducedWidth() { return std::nullopt; }

bool NodeOp::readsByRow(OpOperand &operand) {
  return getFusion() == FusionKind::Pointwise ||
         operand.getOperandNumber() == 0;
}
