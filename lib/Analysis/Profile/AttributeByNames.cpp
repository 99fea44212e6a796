//===- AttributeByNames.cpp - Traces of other engines ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// A name says which op a kernel does, but not at which site. The heavy kernels
// must therefore come in exactly the model's order; each small one then goes to
// an op that lies between the same two of them.

#include "MatchStep.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;
/// For each name, the first rule that it meets, or null.
static std::vector<const NameRule *> findRules(const Trace &trace,
                                               const Library &library) {
  std::vector<const NameRule *> rules;
  for (StringRef name : trace.names) {
    std::string lower = name.lower();
    auto found = llvm::find_if(library.nameRules, [&](const NameRule &rule) {
      return llvm::any_of(rule.contains, [&](StringRef part) {
        return StringRef(lower).contains(part);
      });
    });
    rules.push_back(found == library.nameRules.end() ? nullptr : &*found);
  }
  return rules;
}

namespace {
/// The trace, read as steps of one order.
struct Reading {
  const LaunchOrder *order;
  FoundSteps found;
  std::vector<StepEvents> steps;
  size_t dropped;
  Mismatches mismatches;

  /// Least is best.
  auto getRank() const {
    return std::tuple(!mismatches.otherShape.empty(), -std::ssize(found.starts),
                      mismatches.count, found.strays, mismatches.displaced);
  }
};

class TraceMatcher {
public:
  TraceMatcher(const Trace &trace, RulesByName rules, size_t first,
               const StepPlan &plan);
  Attribution attribute() const;

private:
  bool does(size_t event, unsigned op) const {
    const NameRule *rule = rules[trace.events[event].name];
    return rule && llvm::is_contained(rule->ops, plan.ops[op].row->op);
  }
  size_t findBoundary(const LaunchOrder &order, size_t landmark) const;
  std::vector<StepEvents> cutSteps(const LaunchOrder &order,
                                   const FoundSteps &found) const;
  size_t keepCommonestKind(std::vector<StepEvents> &steps) const;
  std::optional<Reading> findBestReading() const;
  std::string describeMismatch() const;

  const Trace &trace;
  RulesByName rules;
  size_t first;
  const StepPlan &plan;
  std::vector<LaunchOrder> orders;
  /// The op and the event of each landmark in the trace.
  std::vector<StringRef> seen;
  std::vector<size_t> events;
};
} // namespace

TraceMatcher::TraceMatcher(const Trace &trace, RulesByName rules, size_t first,
                           const StepPlan &plan)
    : trace(trace), rules(rules), first(first), plan(plan),
      orders(listLaunchOrders(plan)) {
  std::set<StringRef> kinds;
  for (const LaunchOrder::Landmark &landmark : orders.front().landmarks)
    kinds.insert(landmark.op);
  auto isLandmark = [&](StringRef op) { return kinds.contains(op); };
  for (size_t event : llvm::seq(first, trace.events.size())) {
    const NameRule *rule = rules[trace.events[event].name];
    if (!rule || rule->isExtra || llvm::none_of(rule->ops, isLandmark))
      continue;
    seen.emplace_back(*llvm::find_if(rule->ops, isLandmark));
    llvm::copy_if(rule->fuses, std::back_inserter(seen), isLandmark);
    events.resize(seen.size(), event);
  }
}

/// The end of the step whose last landmark this is: after the kernels of its
/// closing ops, and before that of the next step's first.
size_t TraceMatcher::findBoundary(const LaunchOrder &order,
                                  size_t landmark) const {
  size_t end = events[landmark] + 1;
  PlannedOps closing = order.gaps.back();
  for (size_t event : llvm::seq(end, events[landmark + 1])) {
    const NameRule *rule = rules[trace.events[event].name];
    auto isDone = [&](unsigned op) { return does(event, op); };
    if (isDone(0))
      break;
    if (llvm::any_of(closing, isDone) ||
        isDone(order.landmarks.back().ops.front()))
      end = event + 1;
    if (rule && !rule->isExtra)
      llvm::erase_if(closing, isDone);
  }
  return end;
}

std::vector<StepEvents> TraceMatcher::cutSteps(const LaunchOrder &order,
                                               const FoundSteps &found) const {
  std::vector<StepEvents> steps;
  size_t size = order.landmarks.size();
  // A product or two at either end are the step's own, unless the kernel of
  // the model's first op lies between.
  auto endsStep = [&](size_t landmark) {
    return landmark < events.size() && landmark + 1 < events.size() &&
           llvm::any_of(
               llvm::seq(events[landmark], events[landmark + 1]),
               [&](size_t event) { return does(event, 0); });
  };
  size_t opening = found.starts.front();
  size_t begin = found.leading ? findBoundary(order, found.leading - 1)
                 : endsStep(opening - 1) ? findBoundary(order, opening - 1)
                                         : first;
  for (size_t start : found.starts) {
    size_t last = start + size - 1;
    size_t end =
        start != found.starts.back() || found.trailing || endsStep(last)
            ? findBoundary(order, last)
            : trace.events.size();
    steps.push_back({{begin, end}, ArrayRef(events).slice(start, size)});
    begin = end;
  }
  return steps;
}

/// Steps with other kernels are of another workload, such as a prefill among
/// decodes, and a mean over both would describe neither. Returns how many go.
size_t TraceMatcher::keepCommonestKind(std::vector<StepEvents> &steps) const {
  using Kind = std::vector<std::pair<uint32_t, std::optional<uint32_t>>>;
  std::map<Kind, std::vector<StepEvents>> kinds;
  const std::vector<StepEvents> *commonest = nullptr;
  for (const StepEvents &step : steps) {
    Kind kind;
    for (size_t event : step.landmarks)
      kind.emplace_back(trace.events[event].name, trace.events[event].shape);
    std::vector<StepEvents> &alike = kinds[kind];
    alike.push_back(step);
    if (!commonest || alike.size() >= commonest->size())
      commonest = &alike;
  }
  return std::exchange(steps, *commonest).size() - commonest->size();
}

std::string TraceMatcher::describeMismatch() const {
  std::map<StringRef, std::pair<size_t, size_t>> counts;
  for (const LaunchOrder::Landmark &landmark : orders.front().landmarks)
    ++counts[landmark.op].first;
  for (StringRef op : seen)
    ++counts[op].second;
  std::vector<std::string> parts;
  for (const auto &[op, count] : counts)
    parts.push_back(formatv("{0} for {1}, where a step has {2}", count.second,
                            op, count.first));
  return formatv("its kernels do not come in the model's order. By the names "
                 "that {0} knows, it has {1}",
                 plan.library.name,
                 parts.empty() ? "no kernel that identifies a site"
                               : llvm::join(parts, "; "));
}

std::optional<Reading> TraceMatcher::findBestReading() const {
  Attribution trial;
  trial.activityOf.resize(trace.events.size());
  ActivityBuilder trialBuilder(plan, trial);
  std::optional<Reading> best;
  for (const LaunchOrder &order : orders) {
    Reading reading{&order, findSteps(seen, order)};
    size_t count = reading.found.starts.size();
    // Without a head, two steps look like one of twice the layers.
    if (count == 0 ||
        (order.isHeadless && count > 1 && count != trace.marks.size()))
      continue;
    reading.steps = cutSteps(order, reading.found);
    reading.dropped = keepCommonestKind(reading.steps);
    reading.mismatches = matchStep(trace, rules, plan, order,
                                   reading.steps.front(), trialBuilder);
    if (!best || reading.getRank() < best->getRank())
      best = std::move(reading);
  }
  return best;
}

Attribution TraceMatcher::attribute() const {
  std::optional<Reading> best = findBestReading();
  if (!best)
    return {describeMismatch()};
  if (!best->mismatches.otherShape.empty())
    return {best->mismatches.otherShape};
  std::set<std::optional<int64_t>> layers;
  for (const PlannedOp &op : plan.ops)
    layers.insert(op.layer);
  if (best->mismatches.count >= std::max<size_t>(2, layers.size() / 2))
    return {formatv(
        "its layers are built differently: {0}, and {1} more such differences",
        best->mismatches.example, best->mismatches.count - 1)};

  Attribution result{.otherWorkload = best->mismatches.otherRows};
  result.activityOf.resize(trace.events.size());
  ActivityBuilder builder(plan, result);
  for (const StepEvents &step : best->steps) {
    matchStep(trace, rules, plan, *best->order, step, builder);
    result.steps.push_back(step);
  }
  if (best->dropped)
    result.warnings.push_back(
        formatv("{0} of {1} steps run other kernels than the commonest kind, "
                "and are left out.",
                best->dropped, best->found.starts.size()));
  return result;
}

/// With no order to go by, all sites of one op share its kernels.
static Attribution attributeSummary(const Trace &trace, RulesByName rules,
                                    const StepPlan &plan) {
  Attribution result;
  result.activityOf.resize(trace.names.size());
  ActivityBuilder builder(plan, result);
  std::map<StringRef, int64_t> calls;
  for (auto [name, rule] : llvm::enumerate(rules)) {
    if (!rule || rule->ops.empty())
      continue;
    PlannedOps ops;
    for (auto [index, op] : llvm::enumerate(plan.ops))
      if (llvm::is_contained(rule->ops, op.row->op))
        ops.push_back(index);
    if (ops.empty())
      continue;
    builder.assign(name, ops);
    if (!rule->isExtra)
      calls[plan.ops[ops.front()].row->op] += trace.totals[name].calls;
  }
  builder.endStep();

  // Some order must account for the heavy kernels in a whole number of steps.
  for (const LaunchOrder &order : listLaunchOrders(plan)) {
    std::map<StringRef, int64_t> perStep;
    for (const LaunchOrder::Landmark &landmark : order.landmarks)
      ++perStep[landmark.op];
    if (perStep.empty() || order.isHeadless)
      continue;
    int64_t steps = calls[perStep.begin()->first] / perStep.begin()->second;
    if (steps > 0 && llvm::all_of(perStep, [&](const auto &entry) {
          return calls[entry.first] % entry.second == 0 &&
                 calls[entry.first] / entry.second == steps;
        })) {
      result.summarySteps = steps;
      return result;
    }
  }
  return {"its kernel counts do not add up to a whole number of steps"};
}

Attribution rlx::attributeByNames(const Trace &trace, size_t first,
                                  const StepPlan &plan) {
  if (plan.library.nameRules.empty())
    return {plan.library.name +
            " has no rules for kernel names; for a bundle, give its metadata="};
  std::vector<const NameRule *> rules = findRules(trace, plan.library);
  return trace.isSummary()
             ? attributeSummary(trace, rules, plan)
             : TraceMatcher(trace, rules, first, plan).attribute();
}
