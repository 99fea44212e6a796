//===- AttributeSummary.cpp - Summaries of other engines' traces ----------===//
// SPDX-License-Identifier: Apache-2.0

// With no order to go by, all sites of one op share its kernels, and only the
// counts of the heavy ones tell whether the summary is of this model.

#include "GuessLandmarks.h"

using namespace rlx;

/// By the op.
using Counts = std::map<StringRef, int64_t>;

namespace {
/// Unknown names whose calls are just those that an op lacks.
struct Completion {
  StringRef op;
  SmallVector<uint32_t> names;
  /// No other names add up to that, and these are too long to be small ops.
  bool isFirm;
};
} // namespace

/// Takes the names out of `unknown`, and prefers those that take most time.
static std::optional<Completion> complete(const Trace &trace, StringRef op,
                                          int64_t missing,
                                          SmallVector<uint32_t> &unknown) {
  constexpr int64_t heavyShare = 20;
  Completion best{op};
  int64_t longest = -1, ways = 0, whole = 0;
  for (unsigned mask : llvm::seq(1U << unknown.size())) {
    Durations sum;
    SmallVector<uint32_t> names;
    for (auto [bit, name] : llvm::enumerate(unknown)) {
      if (mask >> bit & 1) {
        sum += trace.totals[name];
        names.push_back(name);
      }
    }
    ways += sum.calls == missing;
    if (sum.calls == missing && sum.total > longest) {
      longest = sum.total;
      best.names = names;
    }
  }
  if (ways == 0)
    return std::nullopt;
  for (const Durations &total : trace.totals)
    whole += total.total;
  best.isFirm = ways == 1 && longest >= whole / heavyShare;
  llvm::erase_if(unknown, [&](uint32_t name) {
    return llvm::is_contained(best.names, name);
  });
  return best;
}

/// What makes `calls` those of so many steps, if anything does.
static std::optional<std::vector<Completion>>
completeSteps(const Trace &trace, Counts &calls, const Counts &perStep,
              int64_t steps, SmallVector<uint32_t> unknown) {
  std::vector<Completion> completions;
  for (const auto &[op, count] : perStep) {
    if (steps > limits::traceTime / count || calls[op] > steps * count)
      return std::nullopt;
    if (calls[op] == steps * count)
      continue;
    std::optional<Completion> completion =
        complete(trace, op, steps * count - calls[op], unknown);
    // Otherwise a sampler could stand in for the heads that a model with more
    // layers seems to lack.
    if (!completion || llvm::any_of(completion->names, [&](uint32_t name) {
          return trace.totals[name].calls % steps != 0;
        }))
      return std::nullopt;
    completions.push_back(*completion);
  }
  return completions;
}

/// Some order must account for the heavy kernels in a whole number of steps,
/// which the known kernels of at least one op give. 0 if none does.
static std::pair<int64_t, std::vector<Completion>>
countSteps(const Trace &trace, Counts &calls, ArrayRef<LaunchOrder> orders,
           const SmallVector<uint32_t> &unknown) {
  for (const LaunchOrder &order : orders) {
    if (order.isHeadless)
      continue;
    Counts perStep;
    for (const LaunchOrder::Landmark &landmark : order.landmarks)
      ++perStep[landmark.op];
    for (const auto &[op, count] : perStep)
      if (int64_t steps = calls[op] / count; steps && calls[op] % count == 0)
        if (auto found = completeSteps(trace, calls, perStep, steps, unknown))
          return {steps, std::move(*found)};
  }
  return {};
}

Attribution rlx::attributeSummary(const Trace &trace, RulesByName rules,
                                  const StepPlan &plan) {
  Attribution result;
  result.activityOf.resize(trace.names.size());
  ActivityBuilder builder(plan, result);
  auto findOps = [&](ArrayRef<std::string> kinds) {
    PlannedOps ops;
    for (auto [index, op] : llvm::enumerate(plan.ops))
      if (llvm::is_contained(kinds, op.row->op))
        ops.push_back(index);
    return ops;
  };
  Counts calls;
  for (auto [name, rule] : llvm::enumerate(rules)) {
    PlannedOps ops = rule ? findOps(rule->ops) : PlannedOps();
    if (ops.empty())
      continue;
    builder.assign(name, ops);
    if (!rule->isExtra)
      calls[plan.ops[ops.front()].row->op] += trace.totals[name].calls;
  }

  std::vector<LaunchOrder> orders = listLaunchOrders(plan);
  auto counted = countSteps(trace, calls, orders, {});
  if (counted.first == 0)
    counted =
        countSteps(trace, calls, orders, findHeaviestUnknown(trace, rules));
  if (counted.first == 0)
    return {"its kernel counts do not add up to a whole number of steps"};
  result.summarySteps = counted.first;
  for (const Completion &completion : counted.second) {
    PlannedOps ops = findOps(completion.op.str());
    for (uint32_t name : completion.names) {
      result.guesses.push_back({name, ops, {completion.op}, completion.isFirm});
      if (completion.isFirm)
        builder.assign(name, ops);
    }
  }
  builder.endStep();
  dropDoubtfulActivities(result);
  return result;
}
