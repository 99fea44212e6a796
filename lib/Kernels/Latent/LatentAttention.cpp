//===- LatentAttention.cpp - Multi-head latent attention ------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// For a few queries, the weight is absorbed into them and into the result, and
// the heads attend to the cached latents. For many, it pays to expand the
// latents into keys and values first.
//
//===----------------------------------------------------------------------===//

#include "GatheredAttention.h"
#include "GroupedProduct.h"
#include "Kernels/Builder/Mixer.h"
#include "Rlx/Analysis/Routes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

namespace {
/// Attends with absorbed queries to the latents themselves.
class Latents : public GatheredAttention {
public:
  template <typename Op>
  Latents(Op own, Value ownSinks, const KernelSetting &setting)
      : setting(setting), query(own.getQuery()), ropeQuery(own.getRopeQuery()),
        cache(own.getCache()), weight(own.getWeight()), batch(own.getBatch()),
        indices(own.getIndices()), latentDim(own.getLatentDim()),
        ropeDim(own.getRopeDim()), keyDim(getWidth(query) / own.getHeads()),
        valueDim(getWidth(own) / own.getHeads()) {
    op = own;
    workload = *getWorkload(op, setting.extents);
    heads = own.getHeads();
    mostKeys = indices ? getWidth(indices) : setting.extents.getStep().context;
    scale = own.getScale().convertToDouble();
    sinks = ownSinks;
    result = getTable(".mixed_latents", countRows(), latentDim);
  }
  std::vector<Kernel> buildAbsorbed(const Choice &choice) const;
  std::vector<Kernel> buildExpanded() const;

private:
  int64_t countRows() const { return setting.extents.getStep().rows; }
  /// Scratch with `width` values for each head.
  Operand getTable(StringRef role, int64_t rows, int64_t width) const {
    return getScratch(op, role, {getFormat(query), rows, heads * width});
  }
  Operand getAbsorbed() const {
    return getTable(".absorbed_queries", countRows(), latentDim);
  }
  Scalar getPosition(KernelFrame &frame, Scalar row, Scalar index) const {
    return indices ? frame.get(indices).readOne(row, index) : index;
  }

  Scalar readQuery(KernelFrame &frame, Scalar row, Scalar head,
                   Scalar column) const override {
    Scalar own =
        frame.get(getAbsorbed())
            .readOne(row, head * latentDim + min(column, latentDim - 1));
    return select(column < latentDim, own,
                  frame.get(ropeQuery).readOne(
                      row, head * ropeDim + max(column - latentDim, 0)));
  }
  Scalar countKeys(KernelFrame &frame, Scalar row) const override {
    return indices ? frame.b.integer(mostKeys)
                   : PagedBatch(frame, batch).getPosition(row) + 1;
  }
  Scalar isSeen(KernelFrame &frame, Scalar row, Scalar,
                Scalar index) const override {
    Scalar position = getPosition(frame, row, index);
    return (-1 < position) &
           (position < PagedBatch(frame, batch).getPosition(row) + 1);
  }
  Matrix getKeys(KernelFrame &frame, Scalar row, Scalar group) const override {
    Matrix pool = frame.getPool(cache);
    return pool.gather(mostKeys, [=, this, &frame](Scalar index) {
      PagedBatch pages(frame, batch);
      return pool.find(pages.findToken(
          row, indices ? select(isSeen(frame, row, group, index),
                                getPosition(frame, row, index),
                                pages.getPosition(row))
                       : index));
    });
  }

  /// The row of the cache for one of the whole context of each sequence in
  /// turn.
  Scalar findPacked(KernelFrame &frame, Scalar token) const;
  Kernel buildExpansion(const Operand &keys, const Operand &values) const;

  const KernelSetting &setting;
  Value query, ropeQuery, cache, weight, batch, indices;
  /// The last two are of one head, without the part that RoPE turns.
  int64_t latentDim, ropeDim, keyDim, valueDim;
};
} // namespace

std::vector<Kernel> Latents::buildAbsorbed(const Choice &choice) const {
  std::vector<Kernel> kernels;
  kernels.push_back(buildGroupedProduct(
      op, setting, "absorb", getOperands(query, setting)[0], weight,
      getAbsorbed(), heads, 0, keyDim + valueDim, /*isWeightByColumns=*/true));
  addKernels(choice, setting, kernels);
  kernels.push_back(
      buildGroupedProduct(op, setting, "project", result, weight,
                          getOperands(op->getResult(0), setting)[0], heads,
                          keyDim, keyDim + valueDim));
  return kernels;
}

/// A token beyond its sequence repeats the last.
Scalar Latents::findPacked(KernelFrame &frame, Scalar token) const {
  const Step &step = setting.extents.getStep();
  PagedBatch pages(frame, batch);
  Scalar row = token / step.context * (step.rows / step.sequences);
  return pages.findToken(row,
                         min(token % step.context, pages.getLength(row) - 1));
}

Kernel Latents::buildExpansion(const Operand &keys,
                               const Operand &values) const {
  KernelFrame frame(setting, {op});
  KernelBuilder &b = frame.b;
  auto getInput = [&](Scalar) {
    return gatherColumns(
        b, frame.getPool(cache), b.integer(0), latentDim, keys.layout.rows,
        [&](Scalar token) { return findPacked(frame, token); });
  };
  auto getWeight = [&](Scalar) { return frame.get(weight); };
  auto store = [&](Scalar, Scalar token, Scalar column, ArrayRef<Scalar> sums) {
    Scalar head = column / (keyDim + valueDim),
           own = column % (keyDim + valueDim);
    b.when(own < keyDim, [&] {
      frame.get(keys).write(token, head * (keyDim + ropeDim) + own, sums);
    });
    b.when(keyDim - 1 < own, [&] {
      frame.get(values).write(token, head * valueDim + own - keyDim, sums);
    });
  };
  return GroupedProduct{1,
                        keys.layout.rows,
                        latentDim,
                        heads * (keyDim + valueDim),
                        /*isWeightByColumns=*/false,
                        getFormat(query),
                        /*like=*/nullptr,
                        getInput,
                        getWeight,
                        store,
                        8}
      .emit(frame, "expand");
}

std::vector<Kernel> Latents::buildExpanded() const {
  constexpr int64_t run = 8;
  const Step &step = setting.extents.getStep();
  int64_t tokens = step.sequences * step.context, dim = keyDim + ropeDim;
  Operand queries = getTable(".joined_queries", step.rows, dim),
          keys = getTable(".expanded_keys", tokens, dim),
          values = getTable(".expanded_values", tokens, valueDim);
  std::vector<Kernel> kernels;
  kernels.push_back(buildExpansion(keys, values));

  KernelFrame join(setting, {op});
  auto appendRope = [&](Scalar token, Scalar place) {
    KernelBuilder &b = join.b;
    b.step("Append the RoPE parts");
    Scalar head = place * run / dim, own = place * run % dim;
    Scalar isRope = keyDim - 1 < own;
    b.when(isRope, [&] {
      join.get(keys).write(token, place * run,
                           join.getPool(cache).read(findPacked(join, token),
                                                    own + (latentDim - keyDim),
                                                    run));
    });
    auto copy = [&](Value source, Scalar column) {
      join.get(queries).write(token, place * run,
                              join.get(source).read(token, column, run));
    };
    b.when((token < step.rows) & isRope,
           [&] { copy(ropeQuery, head * ropeDim + own - keyDim); });
    b.when((token < step.rows) & (own < keyDim),
           [&] { copy(query, head * keyDim + own); });
  };
  kernels.push_back(finishByPlaces(join, "join", tokens, heads * dim / run,
                                   /*like=*/nullptr, appendRope));

  KernelFrame frame(setting, {op});
  Attention a(frame, op, batch, heads, {queries, keys, values}, scale, sinks);
  a.batch.isPacked = true;
  AttentionLaunch launch = emitPrefill(a);
  kernels.push_back(
      frame.finish("latent_expanded",
                   llvm::formatv("{0}_{1}x{2}x{3}", getFormat(query).str(),
                                 step.rows, heads, dim),
                   launch.grid, launch.threads));
  kernels.back().isAnchor = true;
  return kernels;
}

static std::vector<Kernel> build(Operation *op,
                                 const std::optional<Choice> &choice,
                                 const KernelSetting &setting) {
  auto sunk = dyn_cast<SinkLatentAttentionOp>(op);
  Latents latents = sunk ? Latents(sunk, sunk.getSinks(), setting)
                         : Latents(cast<LatentAttentionOp>(op), {}, setting);
  return choice->is("latent_expanded") ? latents.buildExpanded()
                                       : latents.buildAbsorbed(*choice);
}

ArrayRef<Mixer> rlx::getLatentAttentions() {
  static constexpr Mixer all[] = {
      {LatentAttentionOp::getOperationName(), build},
      {SinkLatentAttentionOp::getOperationName(), build}};
  return all;
}
