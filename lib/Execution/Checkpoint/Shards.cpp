//===- Shards.cpp - One rank's share of a weight --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Shards.h"

#include "Dialect/Rlx/Rewrites/Divisibility.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;

namespace {
/// Adjacent indices along one axis. Those beyond the axis's end are padding.
struct Run {
  int64_t start, count;
};
} // namespace

/// Copies the runs of `source` into `target`, in which they are adjacent.
/// Padding stays zeros, or with `repeatsLast` is as the last index.
static void copyRuns(const Array &source, const Array &target, size_t axis,
                     ArrayRef<Run> runs, int64_t elementBytes,
                     bool repeatsLast) {
  ArrayRef<int64_t> shape = source.shape;
  int64_t stride = elementBytes * llvm::product_of(shape.drop_front(axis + 1));
  int64_t size = shape[axis];
  char *next = target.data.get();
  for (int64_t outer : llvm::seq(llvm::product_of(shape.take_front(axis)))) {
    const char *line = source.data.get() + outer * size * stride;
    for (auto [start, count] : runs) {
      int64_t kept = std::clamp<int64_t>(size - start, 0, count);
      std::copy_n(line + std::min(start, size) * stride, kept * stride, next);
      for (int64_t index = kept; repeatsLast && index < count; ++index)
        std::copy_n(line + (size - 1) * stride, stride, next + index * stride);
      next += count * stride;
    }
  }
}

static Error keepRuns(ParamOp param, LoadedWeight &weight, size_t axis,
                      ArrayRef<Run> runs) {
  SmallVector<int64_t> shape(weight.type.getShape());
  int64_t whole = std::exchange(shape[axis], 0);
  for (Run run : runs)
    shape[axis] += run.count;
  weight.type =
      WeightType::get(param.getContext(), shape, weight.type.getFormat());

  SmallVector<Type> types = getLoweredTypes(weight.type);
  for (auto [index, array, type] : llvm::enumerate(weight.arrays, types)) {
    // One scale may cover the whole axis.
    if (axis >= array.shape.size() || (index != 0 && array.shape[axis] == 1))
      continue;
    // A byte of codes, or a scale, covers several columns.
    int64_t size = array.shape[axis];
    SmallVector<Run> own;
    for (auto [start, count] : runs) {
      if (start * size % whole != 0 || count * size % whole != 0)
        return inputError(param.getLoc(), "cannot divide " + param.getName() +
                                              " within a group of values");
      own.push_back({start * size / whole, count * size / whole});
    }
    Expected<Array> shard = Array::getZeros(type);
    if (!shard)
      return shard.takeError();
    // Rows that share a scale must all have it, the padding too.
    copyRuns(array, *shard, axis, own,
             cast<ShapedType>(type).getElementTypeBitWidth() / 8,
             /*repeatsLast=*/index != 0);
    array = *shard;
  }
  return Error::success();
}

static SmallVector<Run> findRuns(SplitAttr split, int64_t ranks,
                                 int64_t share) {
  SmallVector<Run> runs;
  int64_t start = 0;
  for (PartAttr part : split.getParts()) {
    int64_t units = countLocalUnits(part, ranks);
    bool isReplicated =
        part.getCount() < ranks && part.getRemainder() == Remainder::Replicate;
    int64_t first =
        isReplicated ? share / (ranks / part.getCount()) : share * units;
    runs.push_back({start + first * part.getSize(), units * part.getSize()});
    start += part.getCount() * part.getSize();
  }
  return runs;
}

/// Among the ranks that divide a matrix, the index of this one.
static int64_t findShare(SplitAttr split, Parallelism sizes, int64_t rank) {
  return rank % countDividingRanks(split, sizes);
}

/// Of the ranks whose products are summed, only the first adds the bias.
static bool isSpareBias(ParamOp param, Parallelism sizes, int64_t rank) {
  return llvm::any_of(param->getUsers(), [&](Operation *user) {
    Value weight = TypeSwitch<Operation *, Value>(user)
                       .Case<LinearOp, ExpertLinearOp>([&](auto op) -> Value {
                         return op.getBias() == param.getResult()
                                    ? Value(op.getWeight())
                                    : Value();
                       })
                       .Default(Value());
    auto matrix = weight ? weight.getDefiningOp<ParamOp>() : nullptr;
    SplitAttr split = matrix ? matrix.getSplitAttr() : nullptr;
    return split && !split.getParts().empty() &&
           split.getAxis() + 1 == std::ssize(matrix.getType().getShape()) &&
           findShare(split, sizes, rank) != 0;
  });
}

Expected<LoadedWeight> rlx::takeShard(ParamOp param, LoadedWeight whole,
                                      Parallelism sizes, int64_t rank) {
  if (SplitAttr split = param.getSplitAttr()) {
    int64_t ranks = countDividingRanks(split, sizes);
    int64_t experts = whole.type.getShape().front() / sizes.ep;
    if (split.getExperts() && sizes.ep > 1)
      if (Error error =
              keepRuns(param, whole, 0, Run{rank / ranks * experts, experts}))
        return error;
    if (ranks > 1 && !split.getParts().empty())
      if (Error error =
              keepRuns(param, whole, split.getAxis(),
                       findRuns(split, ranks, findShare(split, sizes, rank))))
        return error;
  }
  if (isSpareBias(param, sizes, rank))
    if (Error error = getLoweredZeros(whole.type, {}).moveInto(whole.arrays))
      return error;
  return whole;
}
