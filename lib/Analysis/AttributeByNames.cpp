//===- AttributeByNames.cpp - Traces of other engines ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// A name says which op a kernel does, but not at which site. The heavy kernels
// must therefore come in exactly the model's order; each small one then goes to
// an op that lies between the same two of them.

#include "LaunchOrders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;
using Rules = ArrayRef<const NameRule *>;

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

//===----------------------------------------------------------------------===//
// One step
//===----------------------------------------------------------------------===//

namespace {
struct StepEvents : EventRange {
  /// The event of each landmark.
  ArrayRef<size_t> landmarks;
};

/// What speaks against a step being the model's.
struct Doubts {
  /// Kernels without an op, and ops that lack a kernel which others have.
  size_t count = 0;
  std::string example;
  /// Kernels whose op is in a neighbouring gap.
  size_t displaced = 0;
  std::string otherShape, otherRows;

  void add(const Twine &what) {
    if (count++ == 0)
      example = what.str();
  }
};

class StepMatcher {
public:
  StepMatcher(const Trace &trace, Rules rules, const StepPlan &plan,
              const LaunchOrder &order, ActivityBuilder &builder)
      : trace(trace), rules(rules), plan(plan), order(order), builder(builder),
        claimed(plan.ops.size()), others(order.gaps.size()) {}

  Doubts match(const StepEvents &step);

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
  Rules rules;
  const StepPlan &plan;
  const LaunchOrder &order;
  ActivityBuilder &builder;
  std::vector<Placed> placed;
  /// Whether each op has a kernel that is not an extra.
  std::vector<bool> claimed;
  std::set<StringRef> claimedKinds;
  /// In each gap, the kernels whose names give no op.
  std::vector<SmallVector<size_t>> others;
  Doubts doubts;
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
    return own <= seen && seen < own + 256 && (seen == own || own % 256);
  };
  auto [m, k, n] = trace.shapes[*shape];
  if (doubts.otherShape.empty() &&
      (!fits(k, getSize(row, "k")) || !fits(n, width)))
    doubts.otherShape =
        formatv("where {0} should be, with k={1} and n={2}, it has a product "
                "with k={3} and n={4}",
                row.name, getSize(row, "k"), width, k, n);
  if (doubts.otherRows.empty() && m != row.rows)
    doubts.otherRows =
        formatv("{0} has {1} rows in it, not {2}", row.name, m, row.rows);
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
      doubts.add("a kernel for " + rule->ops.front() + " follows " +
                 plan.ops[order.landmarks[gap - 1].ops.back()].row->name);
    return;
  }
  // There, a norm's other kernels cannot be told from those, and a part of its
  // time would pass for the whole.
  bool isOwn = llvm::is_contained(order.gaps[gap], *op);
  if (rule->isExtra && !isInner && isOwn && *op != 0)
    return;
  doubts.displaced += !rule->isExtra && !isOwn;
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
      doubts.add(row.name + " has no kernel");
}

Doubts StepMatcher::match(const StepEvents &step) {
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
  return doubts;
}

//===----------------------------------------------------------------------===//
// The whole trace
//===----------------------------------------------------------------------===//

namespace {
class TraceMatcher {
public:
  TraceMatcher(const Trace &trace, Rules rules, size_t first,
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
  std::string describeMismatch() const;

  const Trace &trace;
  Rules rules;
  size_t first;
  const StepPlan &plan;
  std::vector<LaunchOrder> orders;
  /// The op and the event of each landmark in the trace.
  std::vector<StringRef> seen;
  std::vector<size_t> events;
};
} // namespace

TraceMatcher::TraceMatcher(const Trace &trace, Rules rules, size_t first,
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
                 parts.empty() ? "none to go by" : llvm::join(parts, "; "));
}

Attribution TraceMatcher::attribute() const {
  struct Fit {
    const LaunchOrder *order;
    FoundSteps found;
    std::vector<StepEvents> steps;
    size_t dropped;
    Doubts doubts;

    auto getRank() const {
      return std::tuple(!doubts.otherShape.empty(), -std::ssize(found.starts),
                        doubts.count, found.strays, doubts.displaced);
    }
  };
  Attribution trial;
  trial.activityOf.resize(trace.events.size());
  ActivityBuilder trialBuilder(plan, trial);
  std::optional<Fit> best;
  for (const LaunchOrder &order : orders) {
    Fit fit{&order, findSteps(seen, order)};
    size_t count = fit.found.starts.size();
    // Without a head, two steps look like one of twice the layers.
    if (count == 0 ||
        (order.isHeadless && count > 1 && count != trace.marks.size()))
      continue;
    fit.steps = cutSteps(order, fit.found);
    fit.dropped = keepCommonestKind(fit.steps);
    fit.doubts = StepMatcher(trace, rules, plan, order, trialBuilder)
                     .match(fit.steps.front());
    if (!best || fit.getRank() < best->getRank())
      best = std::move(fit);
  }
  if (!best)
    return {describeMismatch()};
  if (!best->doubts.otherShape.empty())
    return {best->doubts.otherShape};
  std::set<std::optional<int64_t>> layers;
  for (const PlannedOp &op : plan.ops)
    layers.insert(op.layer);
  if (best->doubts.count >= std::max<size_t>(2, layers.size() / 2))
    return {formatv("its layers are built otherwise: {0}, and {1} more such",
                    best->doubts.example, best->doubts.count - 1)};

  Attribution result{.otherWorkload = best->doubts.otherRows};
  result.activityOf.resize(trace.events.size());
  ActivityBuilder builder(plan, result);
  for (const StepEvents &step : best->steps) {
    StepMatcher(trace, rules, plan, *best->order, builder).match(step);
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
static Attribution attributeSummary(const Trace &trace, Rules rules,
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
  return {"its counts of kernels are not those of a whole number of steps"};
}

Attribution rlx::attributeByNames(const Trace &trace, size_t first,
                                  const StepPlan &plan) {
  if (plan.library.nameRules.empty())
    return {plan.library.name + " has no rules for the names of kernels; for a "
                                "bundle, give its metadata="};
  std::vector<const NameRule *> rules = findRules(trace, plan.library);
  return trace.isSummary()
             ? attributeSummary(trace, rules, plan)
             : TraceMatcher(trace, rules, first, plan).attribute();
}
