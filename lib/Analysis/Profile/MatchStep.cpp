//===- MatchStep.cpp - The kernels of one step, by their names ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "MatchStep.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

namespace {
class StepMatcher {
public:
  StepMatcher(const Trace &trace, RulesByName rules, const StepPlan &plan,
              const LaunchOrder &order, ActivityBuilder &builder)
      : trace(trace), rules(rules), plan(plan), order(order), builder(builder),
        claimed(plan.ops.size()), others(order.gaps.size()) {}

  Mismatches match(const StepEvents &step);

private:
  const NameRule *getRule(size_t event) const {
    return rules[trace.events[event].name];
  }
  bool does(ArrayRef<std::string> ops, unsigned op) const {
    return llvm::is_contained(ops, plan.ops[op].row->op);
  }
  PlannedOps getNearOps(size_t gap) const;
  void checkShape(size_t event, const LaunchOrder::Landmark &landmark);
  void place(size_t event, size_t gap);
  void addFusedOps();
  void fillGap(size_t gap);

  /// A kernel that has its op, and the gap that it is in or ends.
  struct Placed {
    size_t event, gap;
    unsigned op;
  };

  const Trace &trace;
  RulesByName rules;
  const StepPlan &plan;
  const LaunchOrder &order;
  ActivityBuilder &builder;
  std::vector<Placed> placed;
  /// Whether each op has a kernel that is not an extra.
  std::vector<bool> claimed;
  std::set<StringRef> claimedKinds;
  /// In each gap, the kernels whose names give no op.
  std::vector<SmallVector<size_t>> others;
  Mismatches mismatches;
};
} // namespace

/// Those of the gap, and then those that are only a product away.
PlannedOps StepMatcher::getNearOps(size_t gap) const {
  auto isProduct = [&](size_t landmark) {
    return landmark < order.landmarks.size() &&
           order.landmarks[landmark].op.ends_with("linear");
  };
  PlannedOps ops = order.gaps[gap];
  if (isProduct(gap))
    ops.append(order.gaps[gap + 1]);
  if (gap > 0 && isProduct(gap - 1))
    ops.append(order.gaps[gap - 1]);
  return ops;
}

void StepMatcher::checkShape(size_t event,
                             const LaunchOrder::Landmark &landmark) {
  std::optional<uint32_t> shape = trace.events[event].shape;
  const SiteRow &row = *plan.ops[landmark.ops.front()].row;
  if (!shape || row.op != "rlx.linear")
    return;
  auto getSize = [](const SiteRow &site, StringRef name) {
    return std::get<int64_t>(*site.findParam(name));
  };
  int64_t width = 0;
  for (unsigned op : landmark.ops)
    width += getSize(*plan.ops[op].row, "n");
  // Engines pad a vocabulary, and a few other sizes.
  auto fits = [](int64_t seen, int64_t own) {
    constexpr int64_t grain = 256;
    return own <= seen && seen < own + grain && (seen == own || own % grain);
  };
  auto [m, k, n] = trace.shapes[*shape];
  if (mismatches.otherShape.empty() &&
      (!fits(k, getSize(row, "k")) || !fits(n, width)))
    mismatches.otherShape = formatv("where {0} should be, with k={1} and "
                                    "n={2}, it has a GEMM with k={3} and n={4}",
                                    row.name, getSize(row, "k"), width, k, n);
  if (mismatches.otherRows.empty() && m != row.rows)
    mismatches.otherRows = formatv("{0} processes {1} tokens in it, not {2}",
                                   row.name, m, row.rows);
}

void StepMatcher::place(size_t event, size_t gap) {
  const NameRule *rule = getRule(event);
  if (!rule || rule->ops.empty())
    return others[gap].push_back(event);
  PlannedOps candidates = getNearOps(gap);
  if (rule->isExtra) {
    for (size_t landmark : {gap - 1, gap})
      if (landmark < order.landmarks.size())
        candidates.push_back(order.landmarks[landmark].ops.front());
  } else {
    // Failing a free op, this is a further kernel of the last in the gap.
    llvm::erase_if(candidates, [&](unsigned op) { return claimed[op]; });
    llvm::append_range(candidates, llvm::reverse(order.gaps[gap]));
  }
  auto *op = llvm::find_if(candidates,
                           [&](unsigned own) { return does(rule->ops, own); });
  // An engine does much of its own before and after the layers.
  bool isInner = gap > 0 && gap < order.landmarks.size();
  if (op == candidates.end()) {
    if (!rule->isExtra && isInner)
      mismatches.add("a kernel for " + rule->ops.front() + " follows " +
                     plan.ops[order.landmarks[gap - 1].ops.back()].row->name);
    return;
  }
  // There, a norm's other kernels cannot be told from those, and a part of its
  // time would pass for the whole.
  bool isOwn = llvm::is_contained(order.gaps[gap], *op);
  if (rule->isExtra && !isInner && isOwn && *op != 0)
    return;
  mismatches.displaced += !rule->isExtra && !isOwn;
  builder.assign(event, *op);
  placed.push_back({event, gap, *op});
  if (!rule->isExtra) {
    claimed[*op] = true;
    claimedKinds.insert(plan.ops[*op].row->op);
  }
}

/// Only once all kernels are placed is it known which ops have none.
void StepMatcher::addFusedOps() {
  for (const auto &[event, gap, own] : placed) {
    for (const std::string &kind : getRule(event)->fuses) {
      std::optional<unsigned> nearest;
      auto getDistance = [&](unsigned op) {
        return std::max(op, own) - std::min(op, own);
      };
      for (unsigned op : getNearOps(gap))
        if (does(kind, op) && !builder.isCovered(op) &&
            llvm::is_contained(
                order.gaps[gap + (plan.ops[own].isContraction && op > own)],
                op) &&
            (!nearest || getDistance(op) < getDistance(*nearest)))
          nearest = op;
      if (nearest) {
        builder.assign(event, {own, *nearest});
        claimed[*nearest] = true;
      }
    }
  }
}

/// Kernels that may do anything share the ops that nothing else has claimed.
void StepMatcher::fillGap(size_t gap) {
  PlannedOps left = order.gaps[gap];
  llvm::erase_if(left, [&](unsigned op) { return claimed[op]; });
  if (left.empty())
    return;
  for (size_t event : others[gap])
    if (getRule(event))
      builder.assign(event, left);
  for (unsigned op : left)
    if (const SiteRow &row = *plan.ops[op].row; others[gap].empty() &&
                                                !builder.isCovered(op) &&
                                                claimedKinds.contains(row.op))
      mismatches.add(row.name + " has no kernel");
}

Mismatches StepMatcher::match(const StepEvents &step) {
  size_t gap = 0;
  for (size_t event : llvm::seq(step.begin, step.end)) {
    if (gap == step.landmarks.size() || step.landmarks[gap] != event)
      place(event, gap);
    for (; gap < step.landmarks.size() && step.landmarks[gap] == event; ++gap) {
      const LaunchOrder::Landmark &landmark = order.landmarks[gap];
      checkShape(event, landmark);
      builder.assign(event, landmark.ops);
      // One kernel may be several landmarks.
      if (!placed.empty() && placed.back().event == event)
        builder.assign(event, {placed.back().op, landmark.ops.front()});
      placed.push_back({event, gap, landmark.ops.front()});
    }
  }
  addFusedOps();
  for (gap = 1; gap < order.landmarks.size(); ++gap)
    fillGap(gap);
  builder.endStep();
  return mismatches;
}

Mismatches rlx::matchStep(const Trace &trace, RulesByName rules,
                          const StepPlan &plan, const LaunchOrder &order,
                          const StepEvents &step, ActivityBuilder &builder) {
  return StepMatcher(trace, rules, plan, order, builder).match(step);
}
