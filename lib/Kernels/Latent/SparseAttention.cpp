//===- SparseAttention.cpp - Attention to chosen blocks or entries --------===//
// SPDX-License-Identifier: Apache-2.0

#include "GatheredAttention.h"
#include "Kernels/Builder/Mixer.h"
#include "Rlx/Analysis/Routes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace rlx;

namespace {
/// An op whose queries are its first operand, and whose result needs no more.
template <typename Op>
struct PlainQueries : GatheredAttention {
  PlainQueries(Op own, const KernelSetting &setting) : own(own) {
    op = own;
    workload = *getWorkload(op, setting.extents);
    result = getOperands(own, setting)[0];
    heads = own.getHeads();
    scale = 1 / std::sqrt(workload.headDims[0]);
  }
  Scalar readQuery(KernelFrame &frame, Scalar row, Scalar head,
                   Scalar column) const override {
    return frame.get(own.getQuery())
        .readOne(row, head * workload.headDims[0] + column);
  }
  Scalar getPosition(KernelFrame &frame, Scalar row) const {
    return PagedBatch(frame, own.getBatch()).getPosition(row);
  }

  mutable Op own;
};

/// A group of heads shares both its head of the cache and its blocks.
struct Blocks : PlainQueries<SparseAttentionOp> {
  Blocks(SparseAttentionOp own, const KernelSetting &setting)
      : PlainQueries(own, setting),
        kvHeads(own.getCache().getType().getHeads()),
        block(static_cast<int64_t>(own.getBlock())) {
    groups = std::lcm(kvHeads, own.getGroups());
    mostKeys = static_cast<int64_t>(own.getTopK()) * block;
  }
  Scalar readBlock(KernelFrame &frame, Scalar row, Scalar group,
                   Scalar index) const {
    return frame.get(own.getBlocks())
        .readOne(row, group / (groups / own.getGroups()) * own.getTopK() +
                          index / block);
  }

  Scalar countKeys(KernelFrame &frame, Scalar) const override {
    return frame.b.integer(mostKeys);
  }
  Scalar isSeen(KernelFrame &frame, Scalar row, Scalar group,
                Scalar index) const override {
    Scalar id = readBlock(frame, row, group, index),
           position = getPosition(frame, row);
    return (-1 < id) & (id < position / block + 1) &
           (id * block + index % block < position + 1);
  }
  Matrix gather(KernelFrame &frame, Scalar row, Scalar group,
                size_t part) const {
    int64_t dim = workload.headDims[part];
    return gatherColumns(
        frame.b, frame.get(getOperands(own.getCache(), frame.setting)[part]),
        group / (groups / kvHeads) * dim, dim, mostKeys,
        [=, this, &frame](Scalar index) {
          Scalar position =
              readBlock(frame, row, group, index) * block + index % block;
          return PagedBatch(frame, own.getBatch())
              .findToken(row, select(isSeen(frame, row, group, index), position,
                                     getPosition(frame, row)));
        });
  }
  Matrix getKeys(KernelFrame &frame, Scalar row, Scalar group) const override {
    return gather(frame, row, group, 0);
  }
  Matrix getValues(KernelFrame &frame, Scalar row,
                   Scalar group) const override {
    return gather(frame, row, group, 1);
  }

  int64_t kvHeads, block;
};

/// A list has the window, from the latest token back, and then the entries.
struct Entries : PlainQueries<CompressedAttentionOp> {
  Entries(CompressedAttentionOp own, const KernelSetting &setting)
      : PlainQueries(own, setting),
        window(static_cast<int64_t>(
            std::min<uint64_t>(own.getWindow(), INT32_MAX))),
        ratio(own.getCompressed() ? own.getCompressed().getType().getRatio()
                                  : 1) {
    sinks = own.getSinks();
    int64_t context = setting.extents.getStep().context;
    mostKeys = std::min(window, context) +
               (own.getIndices()      ? getWidth(own.getIndices())
                : own.getCompressed() ? context / ratio
                                      : 0);
  }
  Scalar countRecent(KernelFrame &frame, Scalar row) const {
    return min(getPosition(frame, row) + 1, window);
  }
  Scalar countComplete(KernelFrame &frame, Scalar row) const {
    return (getPosition(frame, row) + 1) / ratio;
  }
  /// Of an index past the window, and else anything.
  Scalar getEntry(KernelFrame &frame, Scalar row, Scalar index) const {
    Scalar rest = max(index - countRecent(frame, row), 0);
    return own.getIndices() ? frame.get(own.getIndices()).readOne(row, rest)
                            : rest;
  }
  Scalar isEntry(KernelFrame &frame, Scalar row, Scalar index) const {
    Scalar entry = getEntry(frame, row, index);
    return (countRecent(frame, row) - 1 < index) & (-1 < entry) &
           (entry < countComplete(frame, row));
  }

  Scalar countKeys(KernelFrame &frame, Scalar row) const override {
    Scalar recent = countRecent(frame, row);
    return own.getIndices()      ? recent + getWidth(own.getIndices())
           : own.getCompressed() ? recent + countComplete(frame, row)
                                 : recent;
  }
  Scalar isSeen(KernelFrame &frame, Scalar row, Scalar,
                Scalar index) const override {
    return (index < countRecent(frame, row)) | isEntry(frame, row, index);
  }
  Matrix getKeys(KernelFrame &frame, Scalar row, Scalar) const override {
    Matrix recent = frame.getPool(own.getCache());
    return recent.gather(mostKeys, [=, this, &frame](Scalar index) {
      PagedBatch batch(frame, own.getBatch());
      Scalar age = min(index, countRecent(frame, row) - 1);
      Matrix::Source source =
          recent.find(batch.findToken(row, getPosition(frame, row) - age));
      if (!own.getCompressed())
        return source;
      Scalar isOld = isEntry(frame, row, index);
      Matrix::Source old =
          frame.getPool(own.getCompressed())
              .find(batch.findEntry(
                  row, select(isOld, getEntry(frame, row, index), 0), ratio));
      source.row = select(isOld, old.row, source.row);
      for (auto [buffer, other] : llvm::zip_equal(source.buffers, old.buffers))
        buffer = isOld.apply<arith::SelectOp>(other, buffer);
      return source;
    });
  }

  int64_t window, ratio;
};
} // namespace

template <typename Keys, typename Op>
static std::vector<Kernel> build(Operation *op,
                                 const std::optional<Choice> &choice,
                                 const KernelSetting &setting) {
  std::vector<Kernel> kernels;
  Keys(cast<Op>(op), setting).addKernels(*choice, setting, kernels);
  return kernels;
}

static std::string findEntryObstacle(Operation *any) {
  auto op = cast<CompressedAttentionOp>(any);
  return op.getCompressed() &&
                 getFormat(op.getCompressed()) != getFormat(op.getCache())
             ? "the two caches of a compressed attention must have one format"
             : "";
}

ArrayRef<Mixer> rlx::getSparseAttentions() {
  static constexpr Mixer all[] = {
      {SparseAttentionOp::getOperationName(), build<Blocks, SparseAttentionOp>},
      {CompressedAttentionOp::getOperationName(),
       build<Entries, CompressedAttentionOp>, findEntryObstacle}};
  return all;
}
