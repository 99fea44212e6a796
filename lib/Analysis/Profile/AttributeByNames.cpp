//===- AttributeByNames.cpp - Traces of other engines ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// A name says which op a kernel does, but not at which site. The heavy kernels
// must therefore come in exactly the model's order; each small one then goes to
// an op that lies between the same two of them.

#include "GuessLandmarks.h"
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
               const StepPlan &plan, ArrayRef<LaunchOrder> orders);
  std::optional<Reading> findBestReading() const;
  /// Why `best` is not a reading of this model; empty if it is one.
  std::string findMismatch(const std::optional<Reading> &best) const;
  /// The landmarks of `reading` whose names `known` has no rule for.
  std::vector<Guess> judgeGuesses(const Reading &reading,
                                  RulesByName known) const;
  Attribution attribute(const Reading &best, std::vector<Guess> guesses) const;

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
  RulesByName rules;
  size_t first;
  const StepPlan &plan;
  ArrayRef<LaunchOrder> orders;
  /// The op and the event of each landmark in the trace.
  std::vector<StringRef> seen;
  std::vector<size_t> events;
};
} // namespace

TraceMatcher::TraceMatcher(const Trace &trace, RulesByName rules, size_t first,
                           const StepPlan &plan, ArrayRef<LaunchOrder> orders)
    : trace(trace), rules(rules), first(first), plan(plan), orders(orders) {
  std::set<StringRef> kinds = getLandmarkKinds(orders.front());
  for (size_t event : llvm::seq(first, trace.events.size())) {
    llvm::append_range(seen,
                       getLandmarkOps(rules[trace.events[event].name], kinds));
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

std::string
TraceMatcher::findMismatch(const std::optional<Reading> &best) const {
  if (!best)
    return describeMismatch();
  if (!best->mismatches.otherShape.empty())
    return best->mismatches.otherShape;
  std::set<std::optional<int64_t>> layers;
  for (const PlannedOp &op : plan.ops)
    layers.insert(op.layer);
  if (best->mismatches.count >= std::max<size_t>(2, layers.size() / 2))
    return formatv(
        "its layers are built differently: {0}, and {1} more such differences",
        best->mismatches.example, best->mismatches.count - 1);
  return "";
}

/// A small kernel beside the real one would fit the order as well. So a guess
/// is firm only if the kernel is no faster than its floor, is the longest one
/// between the neighbouring landmarks, and takes twice what other unknown
/// kernels take there.
std::vector<Guess> TraceMatcher::judgeGuesses(const Reading &reading,
                                              RulesByName known) const {
  struct Times {
    Guess guess;
    int64_t own = 0, longestKnown = 0, unknown = 0;
  };
  std::map<uint32_t, Times> byName;
  const StepEvents &step = reading.steps.front();
  for (auto [index, at] : llvm::enumerate(step.landmarks)) {
    uint32_t name = trace.events[at].name;
    if (known[name])
      continue;
    const LaunchOrder::Landmark &landmark = reading.order->landmarks[index];
    auto [entry, isNew] = byName.try_emplace(name, Times{{name}});
    Times &times = entry->second;
    times.guess.ops.append(landmark.ops);
    if (isNew) {
      times.guess.kinds = {landmark.op};
      llvm::append_range(times.guess.kinds, rules[name]->fuses);
    }
    if (index && step.landmarks[index - 1] == at)
      continue;
    times.own += trace.events[at].duration;
    const size_t *next = llvm::upper_bound(step.landmarks, at);
    int64_t longest = 0;
    for (size_t event :
         llvm::seq(index ? step.landmarks[index - 1] + 1 : step.begin,
                   next == step.landmarks.end() ? step.end : *next)) {
      const TraceEvent &other = trace.events[event];
      if (known[other.name])
        longest = std::max(longest, other.duration);
      else if (!rules[other.name])
        times.unknown += other.duration;
    }
    times.longestKnown += longest;
  }
  std::vector<Guess> guesses;
  for (Times &times : llvm::make_second_range(byName)) {
    times.guess.isFirm = static_cast<double>(times.own) >=
                             1e3 * plan.sumFloors(times.guess.ops) &&
                         times.own >= times.longestKnown &&
                         times.own / 2 >= times.unknown;
    guesses.push_back(std::move(times.guess));
  }
  return guesses;
}

Attribution TraceMatcher::attribute(const Reading &best,
                                    std::vector<Guess> guesses) const {
  Attribution result{.otherWorkload = best.mismatches.otherRows,
                     .guesses = std::move(guesses)};
  result.activityOf.resize(trace.events.size());
  ActivityBuilder builder(plan, result);
  for (const StepEvents &step : best.steps) {
    matchStep(trace, rules, plan, *best.order, step, builder);
    result.steps.push_back(step);
  }
  guessSmallKernels(trace, rules, plan, best.steps.front(), result);
  if (best.dropped)
    result.warnings.push_back(
        formatv("{0} of {1} steps run other kernels than the commonest kind, "
                "and are left out.",
                best.dropped, best.found.starts.size()));
  return result;
}

/// The best reading in which unknown kernels are landmarks, if there is one.
static std::optional<Attribution>
attributeByGuesses(const Trace &trace, RulesByName known, size_t first,
                   const StepPlan &plan, ArrayRef<LaunchOrder> orders) {
  // The small kernels decide first, since guesses that are all one place off
  // can find more steps. Then fewer landmarks assume less, and a longer kernel
  // is the likelier one.
  auto getRank = [&](const Reading &reading, RulesByName rules) {
    int64_t guessed = 0;
    for (auto [rule, own, total] : llvm::zip_equal(rules, known, trace.totals))
      guessed += rule == own ? 0 : total.total;
    return std::tuple(
        std::tuple(reading.mismatches.count, reading.mismatches.displaced),
        reading.getRank(), reading.order->isHeadless,
        reading.order->landmarks.size(), -guessed);
  };
  std::optional<Attribution> best;
  std::invoke_result_t<decltype(getRank), Reading, RulesByName> bestRank;
  auto guesses = guessLandmarks(trace, known, first, plan, orders);
  RulesByName bestRules;
  std::vector<std::pair<RulesByName, decltype(bestRank)>> readings;
  for (RulesByName rules : guesses) {
    TraceMatcher matcher(trace, rules, first, plan, orders);
    std::optional<Reading> reading = matcher.findBestReading();
    if (!matcher.findMismatch(reading).empty())
      continue;
    auto rank = getRank(*reading, rules);
    readings.emplace_back(rules, rank);
    if (best && bestRank <= rank)
      continue;
    bestRank = rank;
    bestRules = rules;
    best = matcher.attribute(*reading, matcher.judgeGuesses(*reading, known));
  }
  // If a kernel fits as well as another op, every site may be one place off.
  for (const auto &[rules, rank] : readings)
    if (std::get<0>(rank) == std::get<0>(bestRank))
      for (auto [rule, chosen] : llvm::zip_equal(rules, bestRules))
        if (rule && chosen && rule->ops != chosen->ops)
          return std::nullopt;
  return best;
}

static Attribution attributeInOrder(const Trace &trace, RulesByName rules,
                                    size_t first, const StepPlan &plan) {
  std::vector<LaunchOrder> orders = listLaunchOrders(plan);
  TraceMatcher matcher(trace, rules, first, plan, orders);
  std::optional<Reading> reading = matcher.findBestReading();
  std::string mismatch = matcher.findMismatch(reading);
  // A step that seems to lack its head may have an unknown kernel for it.
  if (!mismatch.empty() || reading->order->isHeadless) {
    std::optional<Attribution> guessed =
        attributeByGuesses(trace, rules, first, plan, orders);
    auto isDoubtful = [](const Guess &guess) {
      return guess.isHeavy && !guess.isFirm;
    };
    if (guessed &&
        (!mismatch.empty() || llvm::none_of(guessed->guesses, isDoubtful))) {
      dropDoubtfulActivities(*guessed);
      return std::move(*guessed);
    }
  }
  return mismatch.empty() ? matcher.attribute(*reading, {})
                          : Attribution{mismatch};
}

Attribution rlx::attributeByNames(const Trace &trace, size_t first,
                                  const StepPlan &plan) {
  if (plan.library.nameRules.empty())
    return {plan.library.name +
            " has no rules for kernel names; for a bundle, give its metadata="};
  std::vector<const NameRule *> rules = findRules(trace, plan.library);
  return trace.isSummary() ? attributeSummary(trace, rules, plan)
                           : attributeInOrder(trace, rules, first, plan);
}
