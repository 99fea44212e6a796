//===- AllToAllOp.cpp - Tokens on their way to the experts ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ParamBuilders.h"
#include "Rules.h"
#include "Traffic.h"

#include <cmath>

using namespace mlir;
using namespace rlx;

LogicalResult AllToAllOp::verify() {
  Rules rules(*this);
  rules.multiple("rank count", getRanks(), "groups", getGroups())
      .require(getLocalExperts() <= getExperts(),
               "expects no more local experts than experts")
      .require(getInput().getType() == getResult().getType() &&
                   shapeOf(getInput()).size() == 2 &&
                   ShapedType::isDynamic(rowsOf(getInput())) &&
                   ShapedType::isDynamic(rowsOf(getIds())),
               "expects an input and a result of one type, with dynamic rows");
  if (getCombine())
    return rules.require(getWeights().empty() && getRoutes().empty(),
                         "expects no weights and no routes in a combine");
  if (getRoutes().size() != 1 + getWeights().size())
    return rules.require(false, "expects a route for the ids and each weight");
  int64_t width = getWidth(getRoutes().front()) == 1 ? 1 : getTopK();
  for (Value weights : getWeights())
    rules.shape("weights", weights, shapeOf(getIds()));
  for (Value route : getRoutes())
    rules.shape("a route", route, {ShapedType::kDynamic, width});
  return rules;
}

/// The chance that one choice falls on a given rank.
static double getLocalShare(AllToAllOp op) {
  return static_cast<double>(op.getLocalExperts()) /
         static_cast<double>(op.getExperts());
}

int64_t AllToAllOp::getResultRows(const Extents &extents) {
  if (getCombine())
    return extents.getRows(getIds());
  int64_t tokens = extents.getRowsOfAllGroups();
  if (getWidth(getRoutes().front()) > 1)
    return tokens;
  return std::llround(
      std::ceil(static_cast<double>(tokens) * static_cast<double>(getTopK()) *
                getLocalShare(*this)));
}

int64_t AllToAllOp::getLaunchRows(const Extents &extents) {
  return extents.getRows(getIds());
}

/// A token travels once to each other rank that has any of its experts.
LinkTraffic AllToAllOp::getLinkTraffic(const Extents &extents) {
  auto ranks = static_cast<int64_t>(getRanks());
  double ownBytes = extents.getBytes(getCombine() ? getResult() : getInput()) *
                    static_cast<double>(getGroups()) /
                    static_cast<double>(ranks);
  return {ownBytes * static_cast<double>(ranks - 1) *
              getUsedShare(getLocalShare(*this), getTopK()),
          ranks, /*isDirect=*/true};
}

ArrayRef<KernelParam> AllToAllOp::getKernelParams() {
  using Op = AllToAllOp;
  static const KernelParam params[] = {
      activation<Op>(),
      inputWidth<Op>(),
      param("ranks", [](Op op) { return op.getRanks(); }),
      param("experts", [](Op op) { return op.getExperts(); }),
      param("top_k", [](Op op) { return op.getTopK(); }),
      param("combine", [](Op op) { return op.getCombine(); })};
  return params;
}
