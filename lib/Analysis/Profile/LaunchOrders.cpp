//===- LaunchOrders.cpp - The orders in which an engine may run a step ----===//
// SPDX-License-Identifier: Apache-2.0

#include "LaunchOrders.h"

#include "llvm/ADT/SetVector.h"

using namespace rlx;

static constexpr StringRef productOp = "rlx.linear";

namespace {
struct EngineChoices {
  /// The fusions of siblings that it does not make.
  SmallVector<const EngineFusion *> unmerged;
  const EarlyLaunch *early;
  /// How many products an attention's own weight takes: none, one before it,
  /// or one before and one after.
  int absorbed;
};
} // namespace

static bool isLandmark(const PlannedOp &op, const Library &library) {
  return (op.isContraction || op.isAttention ||
          op.row->params.contains("state")) &&
         llvm::any_of(library.nameRules, [&](const NameRule &rule) {
           return !rule.isExtra && llvm::is_contained(rule.ops, op.row->op);
         });
}

static bool absorbsWeight(const PlannedOp &op) {
  return op.isAttention && op.row->params.contains("weight");
}

static std::vector<unsigned> reorder(const StepPlan &plan,
                                     const EarlyLaunch *early) {
  auto indices = llvm::seq<unsigned>(plan.ops.size());
  std::vector<unsigned> order(indices.begin(), indices.end());
  for (auto at = order.begin(); early && at != order.end(); ++at) {
    const PlannedOp &op = plan.ops[*at];
    if (op.row->name != early->before)
      continue;
    auto end = std::find_if(at, order.end(), [&](unsigned other) {
      return plan.ops[other].layer != op.layer;
    });
    std::stable_partition(at, end, [&](unsigned other) {
      return early->sites.accepts(plan.ops[other].row->name);
    });
    at = end - 1;
  }
  return order;
}

static LaunchOrder layOutStep(const StepPlan &plan,
                              const EngineChoices &choices) {
  std::vector<const PlannedOps *> siblings(plan.ops.size());
  for (const StepPlan::Fused &fused : plan.fused)
    if (fused.fusion && !fused.fusion->merges.empty() &&
        !llvm::is_contained(choices.unmerged, fused.fusion))
      for (unsigned op : fused.ops)
        siblings[op] = &fused.ops;

  LaunchOrder order{.gaps = {{}}};
  auto add = [&](StringRef op, PlannedOps ops) {
    order.landmarks.push_back({op, std::move(ops)});
    order.gaps.emplace_back();
  };
  for (unsigned index : reorder(plan, choices.early)) {
    const PlannedOp &op = plan.ops[index];
    if (!isLandmark(op, plan.library)) {
      order.gaps.back().push_back(index);
      continue;
    }
    if (siblings[index] && siblings[index]->front() != index)
      continue;
    if (absorbsWeight(op) && choices.absorbed >= 1)
      add(productOp, {index});
    add(op.row->op, siblings[index] ? *siblings[index] : PlannedOps{index});
    if (absorbsWeight(op) && choices.absorbed == 2)
      add(productOp, {index});
  }
  return order;
}

/// For each order that ends in a head, adds the same without it.
static void addHeadlessOrders(const StepPlan &plan,
                              std::vector<LaunchOrder> &orders) {
  auto hasLayer = [&](const LaunchOrder::Landmark &landmark) {
    return plan.ops[landmark.ops.front()].layer.has_value();
  };
  for (size_t index : llvm::seq(orders.size())) {
    LaunchOrder order = orders[index];
    if (order.landmarks.empty() || !hasLayer(order.landmarks.front()) ||
        hasLayer(order.landmarks.back()))
      continue;
    order.landmarks.pop_back();
    order.gaps.pop_back();
    order.isHeadless = true;
    orders.push_back(std::move(order));
  }
}

std::vector<LaunchOrder> rlx::listLaunchOrders(const StepPlan &plan) {
  // Any further ones are taken to be made, which bounds the search.
  constexpr size_t mostOptionalMerges = 6;
  llvm::SmallSetVector<const EngineFusion *, 8> merges;
  for (const StepPlan::Fused &fused : plan.fused)
    if (fused.fusion && !fused.fusion->merges.empty() &&
        merges.size() < mostOptionalMerges)
      merges.insert(fused.fusion);
  SmallVector<const EarlyLaunch *> earlies{nullptr};
  for (const EarlyLaunch &early : plan.library.earlyLaunches)
    if (reorder(plan, &early) != reorder(plan, nullptr))
      earlies.push_back(&early);
  int mostAbsorbed = llvm::any_of(plan.ops, absorbsWeight) ? 2 : 0;

  std::vector<LaunchOrder> orders;
  for (unsigned mask : llvm::seq(1U << merges.size())) {
    SmallVector<const EngineFusion *> unmerged;
    for (auto [bit, fusion] : llvm::enumerate(merges))
      if (mask >> bit & 1)
        unmerged.push_back(fusion);
    for (const EarlyLaunch *early : earlies)
      for (int absorbed = mostAbsorbed; absorbed >= 0; --absorbed)
        orders.push_back(layOutStep(plan, {unmerged, early, absorbed}));
  }

  addHeadlessOrders(plan, orders);
  return orders;
}

FoundSteps rlx::findSteps(ArrayRef<StringRef> seen, const LaunchOrder &order) {
  // Such as the product from which transformers takes its rotary angles.
  constexpr size_t mostStrays = 2;
  SmallVector<StringRef> ops;
  for (const LaunchOrder::Landmark &landmark : order.landmarks)
    ops.push_back(landmark.op);
  ArrayRef<StringRef> step = ops;
  auto countStrays = [&](const auto &range) {
    size_t count = 0;
    for (auto at = range.begin();
         at != range.end() && *at == productOp && count < mostStrays; ++at)
      ++count;
    return count;
  };

  FoundSteps found;
  ArrayRef<StringRef> opening = seen.take_front(2 * step.size() + mostStrays);
  size_t at = std::ranges::search(opening, step).begin() - opening.begin();
  if (step.empty() || at == opening.size())
    return {};
  // What leads must end as a step does, or the trace has more layers.
  for (ArrayRef<StringRef> lead = seen.take_front(at);;
       lead = lead.drop_back(), ++found.strays) {
    bool canDrop =
        found.strays < countStrays(llvm::reverse(seen.take_front(at)));
    if (lead == step.take_back(lead.size()) &&
        (lead.size() + found.strays > mostStrays || !canDrop)) {
      found.leading = lead.size();
      break;
    }
    if (!canDrop)
      return {};
  }

  while (true) {
    found.starts.push_back(at);
    at += step.size();
    ArrayRef<StringRef> rest = seen.drop_front(at);
    size_t allowed = countStrays(rest), strays = 0;
    if (rest.size() == allowed) {
      found.strays += allowed;
      break;
    }
    auto opensStep = [&](ArrayRef<StringRef> next) {
      return next.take_front(step.size()) == step.take_front(next.size());
    };
    while (!opensStep(rest.drop_front(strays)))
      if (++strays > allowed)
        return {};
    found.strays += strays;
    at += strays;
    if (seen.size() - at < step.size()) {
      found.trailing = seen.size() - at;
      break;
    }
  }
  // Without a head, a part of a step looks like more layers.
  return order.isHeadless && (found.leading || found.trailing) ? FoundSteps()
                                                               : found;
}
