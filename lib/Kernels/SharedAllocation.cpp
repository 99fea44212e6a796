//===- SharedAllocation.cpp - Offsets in shared memory --------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// Two buffers may overlap if every thread passes a barrier after its last use
// of one, and before its first use of the other. In a loop, that must also hold
// from one turn to the next.
//
//===----------------------------------------------------------------------===//

#include "KernelStages.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;

namespace {
/// Positions are those of a walk that numbers each op on entry and on exit.
struct Lifetime {
  SharedOp buffer;
  SmallVector<Operation *> uses;
  int64_t first = INT64_MAX, last = 0;
  int64_t offset = 0;

  int64_t getBytes() {
    return static_cast<int64_t>(llvm::alignTo(buffer.getBytes(), 16));
  }
};

class SharedPlan {
public:
  explicit SharedPlan(Operation *kernel);

  std::vector<Lifetime> lifetimes;
  int64_t bytes = 0;

private:
  void addUses(Lifetime &lifetime, Value address) const;
  /// Whether a barrier between two positions is run whenever the buffer is
  /// used.
  bool isPassed(const Lifetime &lifetime, int64_t after, int64_t before) const;
  bool isOverBefore(const Lifetime &earlier, const Lifetime &later) const;
  void place(Lifetime &lifetime, MutableArrayRef<Lifetime> placed);

  Operation *kernel;
  llvm::DenseMap<Operation *, std::pair<int64_t, int64_t>> spans;
  /// The waits are those that leave no copy in flight.
  SmallVector<Operation *> barriers, waits;
};
} // namespace

void SharedPlan::addUses(Lifetime &lifetime, Value address) const {
  for (Operation *user : address.getUsers()) {
    if (isMemoryEffectFree(user) && user->getNumResults() == 1 &&
        user->getNumRegions() == 0 &&
        user->getResult(0).getType() == address.getType()) {
      addUses(lifetime, user->getResult(0));
      continue;
    }
    // An address that gets away may be used anywhere.
    // So may one of hardware that works on it behind the threads' backs.
    bool isAccess = isa<RlxGpuDialect>(user->getDialect()) &&
                    !isa<MbarrierInitOp, TmaLoadOp, TmaStoreOp, WgmmaOp>(user);
    Operation *scope = isAccess ? user : kernel;
    // A buffer that a turn of a loop reserves ends with that turn, unless a
    // copy is still on its way there.
    for (Operation *outer = scope; outer != kernel;
         outer = outer->getParentOp())
      if (isa<LoopLikeOpInterface>(outer) &&
          (isa<CopyOp>(user) || !outer->isAncestor(lifetime.buffer)))
        scope = outer;
    auto [first, last] = spans.at(scope);
    if (isa<CopyOp>(user)) {
      const auto *wait = llvm::find_if(waits, [&](Operation *op) {
        return spans.at(op).first > last &&
               op->getParentOp()->isProperAncestor(user);
      });
      last = spans.at(wait == waits.end() ? kernel : *wait).second;
    }
    lifetime.uses.push_back(user);
    lifetime.first = std::min(lifetime.first, first);
    lifetime.last = std::max(lifetime.last, last);
  }
}

bool SharedPlan::isPassed(const Lifetime &lifetime, int64_t after,
                          int64_t before) const {
  return llvm::any_of(barriers, [&](Operation *barrier) {
    int64_t at = spans.at(barrier).first;
    return after < at && at < before &&
           llvm::all_of(
               lifetime.uses,
               [&](Operation *use) {
                 return barrier->getBlock()->findAncestorOpInBlock(*use);
               });
  });
}

bool SharedPlan::isOverBefore(const Lifetime &earlier,
                              const Lifetime &later) const {
  if (!isPassed(later, earlier.last, later.first))
    return false;
  for (Operation *loop = earlier.buffer->getParentOp(); loop != kernel;
       loop = loop->getParentOp()) {
    auto [start, end] = spans.at(loop);
    if (isa<LoopLikeOpInterface>(loop) && later.first < end)
      return isPassed(earlier, start, earlier.first) ||
             isPassed(later, later.last, end);
  }
  return true;
}

/// In the first gap that is large enough.
void SharedPlan::place(Lifetime &lifetime, MutableArrayRef<Lifetime> placed) {
  SmallVector<std::pair<int64_t, int64_t>> taken;
  for (Lifetime &other : placed)
    if (!isOverBefore(other, lifetime) && !isOverBefore(lifetime, other))
      taken.emplace_back(other.offset, other.offset + other.getBytes());
  llvm::sort(taken);
  for (auto [start, end] : taken)
    if (lifetime.offset + lifetime.getBytes() > start)
      lifetime.offset =
          std::max(lifetime.offset, static_cast<int64_t>(llvm::alignTo(
                                        end, lifetime.buffer.getAlignment())));
}

SharedPlan::SharedPlan(Operation *kernel) : kernel(kernel) {
  int64_t position = 0;
  kernel->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isAfterAllRegions())
      spans[op].second = position + 1;
    if (stage.isBeforeAllRegions())
      spans[op].first = position;
    position += 2;
    if (auto buffer = dyn_cast<SharedOp>(op))
      lifetimes.push_back({buffer});
    if (isa<BarrierOp>(op))
      barriers.push_back(op);
    if (auto wait = dyn_cast<WaitOp>(op); wait && wait.getPending() == 0)
      waits.push_back(op);
  });
  // The order of the ops says nothing of jumps between blocks.
  if (!kernel->getRegion(0).hasOneBlock())
    barriers.clear();

  std::ranges::stable_partition(lifetimes, [](Lifetime &own) {
    return own.buffer.getOffsetAttr() != nullptr;
  });
  for (auto [index, lifetime] : llvm::enumerate(lifetimes)) {
    addUses(lifetime, lifetime.buffer);
    if (lifetime.buffer.getOffsetAttr())
      lifetime.offset = static_cast<int64_t>(lifetime.buffer.getOffset());
    else
      place(lifetime, MutableArrayRef(lifetimes).take_front(index));
    bytes = std::max(bytes, lifetime.offset + lifetime.getBytes());
  }
}

int64_t rlx::getMark(Operation *kernel, StringRef name) {
  auto mark = kernel->getAttrOfType<IntegerAttr>(name);
  return mark ? mark.getValue().getSExtValue() : 0;
}

std::vector<TensorMap> rlx::getTensorMaps(Attribute maps) {
  std::vector<TensorMap> found;
  if (auto array = dyn_cast_if_present<ArrayAttr>(maps))
    for (Attribute entry : array) {
      if (auto map = dyn_cast<TensorMapAttr>(entry))
        found.push_back({map.getArgument(), map.getElementBytes(),
                         map.getColumns(), map.getBoxRows(),
                         map.getBoxColumns()});
      if (auto own = dyn_cast<DenseI64ArrayAttr>(entry); own && own.size() == 5)
        found.push_back({own[0], own[1], own[2], own[3], own[4]});
    }
  return found;
}

int64_t rlx::measureShared(Operation *kernel) {
  return SharedPlan(kernel).bytes;
}

int64_t rlx::allocateShared(Operation *kernel) {
  SharedPlan plan(kernel);
  Builder b(kernel);
  for (Lifetime &lifetime : plan.lifetimes)
    lifetime.buffer.setOffsetAttr(b.getI64IntegerAttr(lifetime.offset));
  kernel->setAttr(sharedBytesMark, b.getI64IntegerAttr(plan.bytes));
  return plan.bytes;
}
