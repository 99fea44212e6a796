//===- Routes.cpp - Which variant runs each op ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Routes.h"

#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace rlx;

using enum Workload::Mechanism;

bool rlx::isDispatched(Operation *op) {
  return isAnchor(getFusionKind(op)) ||
         isa<CompressedAttentionOp, GatedDeltaOp, LightningAttentionOp,
             SinkLatentAttentionOp, SparseAttentionOp, SsmOp>(op);
}

/// Of an op that takes the queries first, and keeps `memory` for each sequence.
static Workload describeMixer(Operation *op, const Extents &extents,
                              Workload::Kind kind, int64_t heads, Value memory,
                              std::array<int64_t, 2> headDims,
                              Workload::Mechanism mechanism = {}) {
  // A step's prompts decide its kernel.
  const Step &step = extents.getStep();
  int64_t sequences = step.sequences - step.decodes;
  return {
      .kind = kind,
      .shape = {sequences * heads,
                (extents.getRows(op->getOperand(0)) - step.decodes) / sequences,
                0},
      .activation = getFormat(op->getOperand(0)),
      .weight = getFormat(memory),
      .headDims = headDims,
      .mechanism = mechanism};
}

template <typename Op>
static Workload describeLatent(Op op, const Extents &extents) {
  Workload workload = describeMixer(
      op, extents, Workload::Kind::Latent, op.getHeads(), op.getCache(),
      {op.getCache().getType().getDim(), op.getLatentDim()},
      op.getIndices() ? SparseAttention : LatentAttention);
  // Expanded keys and values are scratch. They come from a GEMM with tiles,
  // which a few tokens do not get.
  constexpr double fewestTokens = 17, mostValues = 1 << 30;
  int64_t dim = getWidth(op.getQuery()) / op.getHeads() + op.getRopeDim(),
          valueDim = getWidth(op.getResult()) / op.getHeads();
  double tokens =
      static_cast<double>(extents.getStep().withoutDecodes().sequences) *
      static_cast<double>(extents.getStep().context);
  if (!op.getIndices() && (op.getLatentDim() | op.getRopeDim()) % 16 == 0 &&
      tokens >= fewestTokens &&
      tokens * static_cast<double>(op.getHeads() * (dim + valueDim)) <=
          mostValues)
    workload.expandedDims = {dim, valueDim};
  return workload;
}

static std::optional<Workload> findMixerWorkload(Operation *op,
                                                 const Extents &extents) {
  using enum Workload::Kind;
  auto describeRecurrence = [&](auto own, Workload::Mechanism mechanism) {
    ArrayRef<int64_t> shape = own.getState().getType().getShape();
    std::array<int64_t, 2> dims{shape[1], shape[2]};
    if (isa<SsmOp>(op))
      std::swap(dims[0], dims[1]);
    return describeMixer(op, extents, Recurrence, shape[0], own.getState(),
                         dims, mechanism);
  };
  auto describeKeys = [&](auto own, Workload::Kind kind,
                          Workload::Mechanism mechanism) {
    KVCacheType cache = own.getCache().getType();
    return describeMixer(op, extents, kind, own.getHeads(), own.getCache(),
                         {cache.getDim(), cache.getValueDim()}, mechanism);
  };
  return llvm::TypeSwitch<Operation *, std::optional<Workload>>(op)
      .Case([&](AttentionOp own) {
        Workload workload = describeKeys(own, Attention, {});
        workload.hasAlibi = own.getAlibi() != 0;
        return workload;
      })
      .Case<LatentAttentionOp, SinkLatentAttentionOp>(
          [&](auto own) { return describeLatent(own, extents); })
      .Case([&](SparseAttentionOp own) {
        Workload workload = describeKeys(own, Latent, SparseAttention);
        workload.hasOwnValues = true;
        return workload;
      })
      .Case([&](CompressedAttentionOp own) {
        int64_t dim = own.getCache().getType().getDim();
        return describeMixer(op, extents, Latent, own.getHeads(),
                             own.getCache(), {dim, dim}, SparseAttention);
      })
      .Case([&](SsmOp own) {
        return describeRecurrence(
            own,
            getShape(own.getALog().getType()).size() == 2 ? Mamba1 : Mamba2);
      })
      .Case([&](GatedDeltaOp own) {
        return describeRecurrence(own, own.decaysByChannel() ? KimiDelta
                                                             : GatedDelta);
      })
      .Case([&](LightningAttentionOp own) {
        return describeRecurrence(own, Lightning);
      })
      .Default(std::nullopt);
}

std::optional<Workload> rlx::getWorkload(Operation *op,
                                         const Extents &extents) {
  if (std::optional<Workload> mixer = findMixerWorkload(op, extents))
    return mixer;
  if (auto experts = dyn_cast<ExpertLinearOp>(op)) {
    int64_t choices =
        llvm::checkedMul(extents.getRows(experts.getIds()), experts.getTopK())
            .value_or(INT64_MAX);
    return Workload{
        .kind = Workload::Kind::Matmul,
        .shape = {llvm::divideCeilSigned(choices, experts.getExperts()),
                  getWidth(experts.getInput()), getWidth(experts)},
        .activation = getFormat(experts.getInput()),
        .weight = getFormat(experts.getWeight()),
        .isExpert = true};
  }
  std::optional<Matmul> matmul = findMatmul(op);
  if (!matmul)
    return std::nullopt;
  return Workload{Workload::Kind::Matmul,
                  {getLaunchRows(op, extents), getWidth(matmul->input),
                   getWidth(op->getResult(0))},
                  getFormat(matmul->input),
                  getFormat(matmul->weight),
                  /*headDims=*/{},
                  matmul->isWeightByColumns};
}

void Routes::add(Operation *root, Step step,
                 function_ref<void(Operation *, const Route &)> visit) {
  Extents extents = getInitialExtents(root, step);
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    bindResults(op, extents);
    std::optional<Workload> workload = getWorkload(op, extents);
    if (!workload)
      return;
    auto found = llvm::find_if(routes, [&](const Route &route) {
      return route.workload == *workload;
    });
    Route &route =
        found != routes.end()
            ? *found
            : routes.emplace_back(Route{*workload, table->decide(*workload)});
    route.sites.insert(nameSite(op));
    if (visit)
      visit(op, route);
  });
}
