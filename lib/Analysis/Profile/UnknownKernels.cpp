//===- UnknownKernels.cpp - What to say of kernels that no rule names -----===//
// SPDX-License-Identifier: Apache-2.0

#include "MatchStep.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace rlx;
using llvm::formatv;

void rlx::dropDoubtfulActivities(Attribution &attribution) {
  std::set<unsigned> doubtful;
  for (const Guess &guess : attribution.guesses)
    if (guess.isHeavy && !guess.isFirm)
      doubtful.insert(guess.ops.begin(), guess.ops.end());
  if (doubtful.empty())
    return;
  std::vector<Activity> kept;
  std::vector<std::optional<uint32_t>> renumbered;
  for (Activity &activity : attribution.activities) {
    renumbered.emplace_back();
    if (llvm::any_of(activity.ops,
                     [&](unsigned op) { return doubtful.contains(op); }))
      continue;
    renumbered.back() = kept.size();
    kept.push_back(std::move(activity));
  }
  attribution.activities = std::move(kept);
  for (std::optional<uint32_t> &activity : attribution.activityOf)
    if (activity)
      activity = renumbered[*activity];
}

/// The kernel lies after that of `before` and ahead of that of `after`. It may
/// run the ops between those that no named kernel runs, or else help `before`.
static Guess guessBetween(uint32_t name, const StepPlan &plan,
                          const Activity &before, const Activity &after,
                          const std::vector<bool> &isNamed) {
  Guess guess{.name = name, .isHeavy = false};
  for (unsigned op = before.ops.back() + 1; op < after.ops.front(); ++op)
    if (!isNamed[op] && !plan.ops[op].isContraction &&
        !plan.ops[op].isAttention)
      guess.ops.push_back(op);
  guess.isExtra = guess.ops.empty();
  if (guess.isExtra) {
    const auto *heavy = llvm::find_if(before.ops, [&](unsigned op) {
      return plan.ops[op].isContraction || plan.ops[op].isAttention;
    });
    guess.ops = before.ops;
    guess.kinds = {
        plan.ops[heavy == before.ops.end() ? before.ops.back() : *heavy]
            .row->op};
    return guess;
  }
  for (unsigned op : llvm::reverse(guess.ops))
    guess.kinds.push_back(plan.ops[op].row->op);
  return guess;
}

void rlx::guessSmallKernels(const Trace &trace, RulesByName rules,
                            const StepPlan &plan, const StepEvents &step,
                            Attribution &attribution) {
  auto getNamedActivity = [&](size_t event) -> const Activity * {
    const NameRule *rule = rules[trace.events[event].name];
    std::optional<uint32_t> activity = attribution.activityOf[event];
    return rule && !rule->ops.empty() && activity
               ? &attribution.activities[*activity]
               : nullptr;
  };
  std::vector<bool> isNamed(plan.ops.size());
  for (size_t event : llvm::seq(step.begin, step.end))
    if (const Activity *activity = getNamedActivity(event))
      for (unsigned op : activity->ops)
        isNamed[op] = true;

  // Before and after the layers, an engine does much that is no op of a model.
  std::map<uint32_t, Guess> guesses;
  size_t last = step.landmarks.front();
  for (size_t next : llvm::seq(last + 1, step.landmarks.back() + 1)) {
    const Activity *after = getNamedActivity(next);
    if (!after)
      continue;
    for (size_t event : llvm::seq(last + 1, next)) {
      uint32_t name = trace.events[event].name;
      if (rules[name])
        continue;
      Guess guess =
          guessBetween(name, plan, *getNamedActivity(last), *after, isNamed);
      auto [entry, isNew] = guesses.try_emplace(name, guess);
      // One rule cannot serve a kernel that does different things.
      if (entry->second.kinds != guess.kinds ||
          entry->second.isExtra != guess.isExtra)
        entry->second.kinds.clear();
      if (!isNew)
        entry->second.ops.append(guess.ops);
    }
    last = next;
  }
  llvm::append_range(attribution.guesses, llvm::make_second_range(guesses));
}

/// The function's own name, without its scope, templates and parameters.
static std::string getStem(StringRef name) {
  std::string shortened = shortenKernelName(name);
  StringRef stem = shortened;
  stem = stem.take_until([](char c) { return c == '<' || c == '('; });
  stem.consume_back("…");
  return stem.substr(stem.find_last_of(": ") + 1).str();
}

/// A manifest's own rules come first, so this must meet no other kernel.
static std::string choosePart(const Trace &trace, uint32_t name) {
  StringRef own = trace.names[name];
  std::string stem = getStem(own);
  bool isDistinct = !stem.empty() && own.contains(stem) &&
                    llvm::none_of(trace.names, [&](StringRef other) {
                      return other != own && other.contains_insensitive(stem);
                    });
  return isDistinct ? stem : own.str();
}

/// A string of JSON is one of TOML too.
static std::string quoteForToml(StringRef text) {
  llvm::json::Value value =
      llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
  return formatv("{0}", value);
}

static std::string printRule(const Trace &trace, const Guess &guess) {
  std::string rule = formatv("[[kernel]]\ncontains = {0}\n",
                             quoteForToml(choosePart(trace, guess.name)));
  if (guess.kinds.empty())
    return rule;
  rule += "op = " + quoteForToml(guess.kinds.front()) + "\n";
  if (guess.kinds.size() > 1)
    rule += "fuses = [" +
            llvm::join(llvm::map_to_vector(llvm::drop_begin(guess.kinds),
                                           quoteForToml),
                       ", ") +
            "]\n";
  return guess.isExtra ? rule + "extra = true\n" : rule;
}

void rlx::addProposals(Profile &profile, const StepPlan &plan,
                       std::vector<Guess> guesses) {
  // Each is compared with every name.
  constexpr size_t mostProposals = 20;
  const Trace &trace = profile.trace;
  llvm::stable_sort(guesses, [&](const Guess &a, const Guess &b) {
    return std::pair(a.isHeavy, trace.totals[a.name].total) >
           std::pair(b.isHeavy, trace.totals[b.name].total);
  });
  guesses.resize(std::min(guesses.size(), mostProposals));
  // The first rule wins, so a name comes after the longer ones that contain it.
  llvm::DenseMap<uint32_t, int64_t> containing;
  for (const Guess &guess : guesses)
    containing[guess.name] = llvm::count_if(guesses, [&](const Guess &other) {
      return StringRef(trace.names[other.name])
          .contains_insensitive(trace.names[guess.name]);
    });
  llvm::stable_sort(guesses, [&](const Guess &a, const Guess &b) {
    return containing[a.name] < containing[b.name];
  });
  for (const Guess &guess : guesses) {
    llvm::SetVector<StringRef> sites;
    for (unsigned op : guess.ops)
      sites.insert(plan.ops[op].row->name);
    profile.proposals.push_back({guess.name,
                                 {sites.begin(), sites.end()},
                                 guess.isFirm,
                                 printRule(trace, guess)});
    if (!guess.isHeavy)
      continue;
    profile.warnings.push_back(formatv(
        "No rule of {0} names the kernel {1}, and the trace holds a whole step "
        "of the model only if that kernel runs {2}, as its {3} suggests. {4} "
        "The report "
        "gives the rule to add.",
        plan.library.name, shortenKernelName(trace.names[guess.name]),
        llvm::join(sites, ", "), trace.isSummary() ? "count" : "place",
        guess.isFirm ? "It is attributed on that assumption, and gives no "
                       "evidence."
                     : "Its time does not confirm that, so those launches "
                       "stay unattributed."));
  }
}
