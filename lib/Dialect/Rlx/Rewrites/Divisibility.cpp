//===- Divisibility.cpp - Among how many ranks weights divide -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Divisibility.h"

#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Limits.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

int64_t rlx::countDividingRanks(SplitAttr split, Parallelism sizes) {
  return split.getExperts() ? std::max<int64_t>(sizes.tp / sizes.ep, 1)
                            : sizes.getGroupRanks();
}

int64_t rlx::countLocalUnits(PartAttr part, int64_t ranks) {
  int64_t count = part.getCount();
  if (count % ranks == 0 || part.getRemainder() == Remainder::Pad)
    return llvm::divideCeil(count, ranks);
  return part.getRemainder() == Remainder::Replicate && ranks % count == 0;
}

/// Says why some sizes do not work. Most are tried only to list the others, so
/// the words are put together on demand.
using Obstacle = std::function<std::string()>;

template <typename... Values>
static Obstacle makeObstacle(const char *format, const Values &...values) {
  return [=] { return llvm::formatv(format, values...).str(); };
}

/// Why a weight cannot be divided, or null.
static Obstacle findObstacle(ParamOp param, Parallelism sizes) {
  SplitAttr split = param.getSplitAttr();
  ArrayRef<int64_t> shape = param.getType().getShape();
  if (split.getExperts() && shape.front() % sizes.ep != 0)
    return makeObstacle("the {0} experts are not a multiple of {1}",
                        shape.front(), sizes.ep);

  NumberFormat format = param.getType().getFormat();
  int64_t tile = split.getAxis() + 1 == std::ssize(shape)
                     ? std::max(format.tileColumns, format.getRowMultiple())
                     : format.tileRows;
  int64_t ranks = countDividingRanks(split, sizes);
  for (PartAttr part : split.getParts()) {
    StringRef name = part.getName();
    int64_t whole = part.getCount() * part.getSize();
    int64_t local = countLocalUnits(part, ranks) * part.getSize();
    if (local == 0)
      return makeObstacle(
          "{0} is {1}, which is not a multiple {2}of {3}", name,
          part.getCount(),
          part.getRemainder() == Remainder::Replicate ? "or a divisor " : "",
          ranks);
    bool isPadded = part.getRemainder() == Remainder::Pad;
    if (local % tile != 0 && local != whole && whole > tile && !isPadded)
      return makeObstacle("{0} leaves each rank {1} of the {2} in {3}, which "
                          "is not a multiple of "
                          "the {4} that share a scale in {5}",
                          name, local, whole, param.getName(), tile,
                          format.str());
  }
  return {};
}

namespace {
/// Layers repeat, so there are few kinds of weight.
class Divisibility {
public:
  explicit Divisibility(ModuleOp module) {
    module.walk([&](ParamOp param) {
      if (SplitAttr split = param.getSplitAttr()) {
        kinds.try_emplace({split, param.getType()}, param);
        hasExperts |= split.getExperts();
      }
    });
  }

  /// Null if the sizes work.
  Obstacle explain(Parallelism tried) const {
    if (tried.ep > 1 && !hasExperts)
      return makeObstacle("the model has no experts");
    if (tried.tp > 1 && kinds.empty())
      return makeObstacle("no weight says how it may be split, or the model is "
                          "sharded already");
    if (tried.tp % tried.ep != 0 && tried.ep % tried.tp != 0)
      return makeObstacle("one of tp and ep must divide the other");
    if (tried.tp % tried.dp != 0)
      return makeObstacle("dp must divide tp");
    if (tried.dp > 1 && tried.ep > tried.tp)
      return makeObstacle("with dp, ep must divide tp");
    for (ParamOp param : llvm::make_second_range(kinds))
      if (Obstacle obstacle = findObstacle(param, tried))
        return obstacle;
    return {};
  }

  std::vector<int64_t> listWorking(Parallelism tried,
                                   int64_t Parallelism::*varied) const {
    std::vector<int64_t> working;
    for (tried.*varied = 1; tried.*varied <= limits::ranks; ++(tried.*varied))
      if (!explain(tried))
        working.push_back(tried.*varied);
    return working;
  }

  bool hasExperts = false;

private:
  llvm::MapVector<std::pair<Attribute, Type>, ParamOp> kinds;
};
} // namespace

WorkingSizes rlx::listWorkingSizes(ModuleOp module, Parallelism sizes) {
  if (llvm::errorToBool(checkNotFused(module, "shard")))
    return {};
  Divisibility weights(module);
  return {weights.listWorking(sizes, &Parallelism::tp),
          weights.listWorking(sizes, &Parallelism::ep)};
}

std::vector<Parallelism> rlx::listWorkingLayouts(ModuleOp module,
                                                 int64_t mostRanks) {
  if (llvm::errorToBool(checkNotFused(module, "shard")))
    return {Parallelism()};
  Divisibility weights(module);
  std::vector<Parallelism> layouts;
  for (int64_t tp = 1; tp <= mostRanks; ++tp) {
    SmallVector<int64_t> divisors;
    for (int64_t size = 1; size <= (weights.hasExperts ? tp : 1); ++size)
      if (tp % size == 0)
        divisors.push_back(size);
    for (int64_t dp : divisors)
      for (int64_t ep : divisors)
        if (!weights.explain({tp, ep, dp}))
          layouts.push_back({tp, ep, dp});
  }
  return layouts;
}

Error rlx::checkParallelism(ModuleOp module, Parallelism sizes) {
  if (Error error = checkNotFused(module, "shard"))
    return error;
  Divisibility weights(module);
  Obstacle obstacle = weights.explain(sizes);
  if (!obstacle)
    return Error::success();

  auto listWorking = [&](int64_t Parallelism::*varied) -> std::string {
    std::vector<int64_t> working = weights.listWorking(sizes, varied);
    return working.empty()
               ? "none"
               : llvm::formatv("{0}",
                               llvm::make_range(working.begin(), working.end()))
                     .str();
  };
  std::string advice =
      llvm::formatv("at ep={0}, the tp sizes that work are: {1}", sizes.ep,
                    listWorking(&Parallelism::tp));
  if (weights.hasExperts || sizes.ep > 1)
    advice += llvm::formatv("; at tp={0}, the ep sizes that work are: {1}",
                            sizes.tp, listWorking(&Parallelism::ep));
  std::string groups = sizes.dp > 1 ? " dp=" + std::to_string(sizes.dp) : "";
  return inputError(module.getLoc(),
                    llvm::formatv("cannot shard at tp={0} ep={1}{2}: {3}; {4}",
                                  sizes.tp, sizes.ep, groups, obstacle(),
                                  advice));
}
