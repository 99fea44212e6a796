//===- Footprint.cpp - What a model keeps in memory -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Footprint.h"

#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using namespace rlx;

static constexpr int64_t everyToken = std::numeric_limits<int64_t>::max();

Sizes &Sizes::operator+=(const Sizes &other) {
  parameters += other.parameters;
  activeParameters += other.activeParameters;
  weightBytes += other.weightBytes;
  stateBytes += other.stateBytes;
  indexBytesPerToken += other.indexBytesPerToken;
  for (auto [reach, bytes] : other.kvBytesByReach)
    kvBytesByReach[reach] += bytes;
  return *this;
}

double Sizes::getKvBytes(int64_t context) const {
  double sum = 0;
  for (auto [reach, bytes] : kvBytesByReach)
    sum += bytes * static_cast<double>(std::min(reach, context));
  return sum;
}

double Sizes::getSequenceBytes(int64_t context) const {
  return getKvBytes(context) +
         indexBytesPerToken * static_cast<double>(context) + stateBytes;
}

/// The most tokens that any reader of any version of a cache needs.
static int64_t findReach(Value cache) {
  std::optional<int64_t> reach;
  for (SmallVector<Value> versions{cache}; !versions.empty();) {
    for (OpOperand &use : versions.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (auto fused = dyn_cast<FusedOp>(user))
        versions.push_back(
            fused.getBody()->getArgument(use.getOperandNumber()));
      if (isa<YieldOp>(user))
        versions.push_back(
            user->getParentOp()->getResult(use.getOperandNumber()));
      if (isa<FusedOp>(user) || user->hasTrait<OpTrait::IsTerminator>())
        continue;
      auto costed = dyn_cast<CostOpInterface>(user);
      if (int64_t own =
              costed ? costed.getCacheReach().value_or(everyToken) : everyToken)
        reach = std::max(own, reach.value_or(0));
      llvm::copy_if(
          user->getResults(), std::back_inserter(versions),
          [&](Value result) { return result.getType() == cache.getType(); });
    }
  }
  return reach.value_or(everyToken);
}

namespace {
/// Counts each weight, cache and state once, however many ops use it.
class Counter {
public:
  std::vector<SiteSizes> count(const Section &section);
  bool hasCopies() const { return copies.size() > names.size(); }

private:
  void addWeight(OpOperand &operand, Sizes &sizes);
  void addConstant(Value tensor, Sizes &sizes);
  void addState(Value state, SequenceStateType type, Sizes &sizes);

  llvm::DenseSet<Value> values;
  /// The draft has params of its own for the weights that it shares.
  llvm::DenseSet<StringAttr> names;
  /// A tied weight that is stored in two formats is two copies.
  llvm::DenseSet<std::pair<StringAttr, Type>> copies;
};
} // namespace

void Counter::addWeight(OpOperand &operand, Sizes &sizes) {
  Value weight = getPassedValue(operand.get());
  auto type = cast<WeightType>(weight.getType());
  auto param = weight.getDefiningOp<ParamOp>();
  if (!values.insert(weight).second || (param && param.getBuffer()))
    return;
  if (!param || copies.insert({param.getNameAttr(), type}).second)
    sizes.weightBytes += getArrayBytes(type.getShape(), type.getFormat());
  if (param && !names.insert(param.getNameAttr()).second)
    return;
  auto costed = dyn_cast<CostOpInterface>(operand.getOwner());
  double elements = countElements(type.getShape());
  sizes.parameters += elements;
  sizes.activeParameters +=
      std::round(elements * (costed ? costed.getActiveShare(operand) : 1));
}

/// Front ends embed weights so. A splat is a scalar that was broadcast.
void Counter::addConstant(Value tensor, Sizes &sizes) {
  tensor = getPassedValue(tensor);
  ElementsAttr elements;
  if (!matchPattern(tensor, m_Constant(&elements)) || elements.isSplat() ||
      !values.insert(tensor).second)
    return;
  auto count = static_cast<double>(elements.getNumElements());
  sizes.weightBytes += Extents(Step()).getBytes(tensor);
  sizes.parameters += count;
  sizes.activeParameters += count;
}

void Counter::addState(Value state, SequenceStateType type, Sizes &sizes) {
  if (!isa<BlockArgument>(state) || !values.insert(state).second)
    return;
  sizes.stateBytes += type.getFixedBytes();
  double bytes = type.getBytesPerToken();
  if (auto latent = dyn_cast<LatentCacheType>(type);
      latent && latent.getIndex()) {
    sizes.indexBytesPerToken += bytes;
  } else if (bytes > 0) {
    sizes.kvBytesByReach[findReach(state)] += bytes;
  }
}

std::vector<SiteSizes> Counter::count(const Section &section) {
  llvm::MapVector<std::pair<StringRef, std::string>, SiteSizes,
                  std::map<std::pair<StringRef, std::string>, unsigned>>
      rows;
  for (const Site &site : section.sites) {
    Sizes sizes;
    for (Operation *op : site.ops) {
      for (OpOperand &operand : op->getOpOperands()) {
        if (isa<WeightType>(operand.get().getType()))
          addWeight(operand, sizes);
        else if (isa<RankedTensorType>(operand.get().getType()))
          addConstant(operand.get(), sizes);
        else if (auto type =
                     dyn_cast<SequenceStateType>(operand.get().getType()))
          addState(getPassedValue(operand.get()), type, sizes);
      }
    }
    if (sizes.weightBytes + sizes.getSequenceBytes(1) == 0)
      continue;
    std::string format;
    for (StringRef param : {"state", "kv", "weight"})
      format = stringify(site.findParam(param).value_or(format));
    SiteSizes &row = rows[{site.name, format}];
    row += sizes;
    row.name = site.name;
    row.format = format;
    row.count += std::ssize(site.ops);
  }
  std::vector<SiteSizes> sites;
  llvm::append_range(sites, llvm::make_second_range(rows));
  return sites;
}

static Sizes sum(ArrayRef<SiteSizes> sites) {
  Sizes total;
  for (const Sizes &site : sites)
    total += site;
  return total;
}

Footprint rlx::analyzeFootprint(const Model &model) {
  Counter counter;
  Footprint footprint{counter.count(model.main)};
  footprint.total = sum(footprint.sites);
  footprint.hasCopies = counter.hasCopies();
  if (model.draft)
    footprint.draft = sum(counter.count(*model.draft));
  return footprint;
}

/// The largest count for which `fits` holds, or nothing if every one does.
static std::optional<int64_t> findLargest(function_ref<bool(int64_t)> fits) {
  int64_t low = 0;
  // About the most that a double counts exactly.
  int64_t high = int64_t{1} << 52;
  if (fits(high))
    return std::nullopt;
  while (high - low > 1) {
    int64_t middle = (low + high) / 2;
    (fits(middle) ? low : high) = middle;
  }
  return low;
}

Fit rlx::analyzeFit(const Model &model, const Device &device,
                    ArrayRef<int64_t> batches, int64_t rows, int64_t context) {
  Fit fit{model.info,
          &device,
          analyzeFootprint(model),
          device.memoryGB.value_or(0) * 1e9,
          context,
          batches,
          rows};
  fit.maxRows =
      findLargest([&](int64_t sequences) { return fit.fits(sequences); });
  fit.maxContext = findLargest([&](int64_t tokens) {
    return fit.footprint.getBytes(rows, tokens) <= fit.capacityBytes;
  });
  return fit;
}
