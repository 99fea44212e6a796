//===- Tuner.cpp - From samples to a decision -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/Tuner.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;
using llvm::formatv;
using Outcome = Verdict::Outcome;
using Shape = TuningPlan::Shape;

char CandidateFailure::ID;

static constexpr double leastWin = 1.05;
static constexpr double leastHeldOutWin = 1.02;
/// Of the default against itself, in the middle half of the pairs.
static constexpr double mostNoise = 0.05;

StringRef rlx::stringify(Outcome outcome) {
  static constexpr StringRef names[] = {"installed",        "default-held",
                                        "rejected-holdout", "noisy",
                                        "wrong-default",    "unmeasured"};
  return names[static_cast<size_t>(outcome)];
}

static double getQuantile(std::vector<double> values, double fraction) {
  llvm::sort(values);
  double place = fraction * static_cast<double>(values.size() - 1);
  return std::lerp(values[std::floor(place)], values[std::ceil(place)],
                   place - std::floor(place));
}

namespace {
/// A variant on one shape.
struct TestOperands {
  enum class State : uint8_t { Absent, Failed, Wrong, Timed };
  State state;
  Verdict::Time time;
  /// The quartiles of the speedup.
  double low = 0, high = 0;

  bool isTimed() const { return state == State::Timed; }
  bool wins(double least) const { return time.speedup >= least && low > 1; }
};

/// Why the samples of a shape cannot be trusted.
struct Doubt {
  Outcome outcome;
  std::string detail;
};

class Tuner {
public:
  Tuner(const TuningPlan::Case &tuned, Timings &timings,
        TuningProgress progress)
      : tuned(tuned), timings(timings), progress(progress) {}

  Error decide();
  Error collectKept();

  Verdict verdict;

private:
  Expected<TestOperands> runAnew(const Shape &shape, StringRef variant);
  /// Runs each variant of a shape once.
  Expected<TestOperands> run(const Shape &shape, StringRef variant);
  Expected<std::optional<Doubt>> findDoubt(const Shape &shape);
  Error confirm(StringRef winner);
  Error conclude(Outcome outcome, std::string detail) {
    verdict.outcome = outcome;
    verdict.detail = std::move(detail);
    return Error::success();
  }

  const TuningPlan::Case &tuned;
  Timings &timings;
  TuningProgress progress;
  std::map<std::pair<const Shape *, std::string>, TestOperands> trials;
};
} // namespace

Expected<TestOperands> Tuner::runAnew(const Shape &shape, StringRef variant) {
  if (!shape.folders.contains(variant))
    return TestOperands{TestOperands::State::Absent};
  progress(shape, variant);
  Expected<std::optional<double>> error = timings.measureError(shape, variant);
  if (!error)
    return error.takeError();
  if (!*error)
    return TestOperands{TestOperands::State::Absent};
  if (!(**error <= shape.tolerance)) {
    verdict.faults.push_back({&shape, variant.str(), **error});
    return TestOperands{TestOperands::State::Wrong};
  }
  Expected<std::vector<Timings::Pair>> pairs = timings.compare(shape, variant);
  if (!pairs)
    return pairs.takeError();
  std::vector<double> times, ratios;
  for (auto [defaultUs, candidateUs] : *pairs) {
    times.push_back(candidateUs);
    ratios.push_back(defaultUs / candidateUs);
  }
  return TestOperands{
      TestOperands::State::Timed,
      {&shape, variant.str(), getQuantile(times, 0.5),
       variant == shape.defaultVariant ? 1 : getQuantile(ratios, 0.5)},
      getQuantile(ratios, 0.25),
      getQuantile(ratios, 0.75)};
}

Expected<TestOperands> Tuner::run(const Shape &shape, StringRef variant) {
  std::pair key(&shape, variant.str());
  if (auto known = trials.find(key); known != trials.end())
    return known->second;
  Expected<TestOperands> trial = llvm::handleExpected(
      runAnew(shape, variant),
      [] { return TestOperands{TestOperands::State::Failed}; },
      [&](const CandidateFailure &failure) {
        verdict.faults.push_back({&shape, failure.variant, NAN, failure.cause});
      });
  if (!trial)
    return llvm::createStringError(variant + " on " + shape.name + ": " +
                                   toString(trial.takeError()));
  return trials[key] = *trial;
}

Expected<std::optional<Doubt>> Tuner::findDoubt(const Shape &shape) {
  Expected<TestOperands> own = run(shape, shape.defaultVariant);
  if (!own)
    return own.takeError();
  if (own->state == TestOperands::State::Absent)
    return Doubt{Outcome::Unmeasured,
                 "no samples of the default on " + shape.name};
  if (own->state == TestOperands::State::Failed)
    return Doubt{Outcome::Unmeasured,
                 "the default or the reference failed on " + shape.name};
  if (own->state == TestOperands::State::Wrong)
    return Doubt{Outcome::WrongDefault,
                 "the default and the reference disagree on " + shape.name};
  if (own->low < 1 - mostNoise || own->high > 1 + mostNoise)
    return Doubt{Outcome::Noisy,
                 formatv("the default is {0:F2}x to {1:F2}x of itself on {2}",
                         own->low, own->high, shape.name)
                     .str()};
  return std::nullopt;
}

Error Tuner::confirm(StringRef winner) {
  for (const Shape &shape : llvm::drop_begin(tuned.shapes)) {
    // Dispatch will not take it where it is illegal.
    if (shape.isOnlyEvidence || !shape.folders.contains(winner) ||
        winner == shape.defaultVariant)
      continue;
    auto doubt = findDoubt(shape);
    if (!doubt)
      return doubt.takeError();
    if (*doubt)
      return conclude((*doubt)->outcome, (*doubt)->detail);
    Expected<TestOperands> trial = run(shape, winner);
    if (!trial)
      return trial.takeError();
    if (trial->state == TestOperands::State::Absent)
      return conclude(Outcome::Unmeasured, "no samples on " + shape.name);
    if (trial->state == TestOperands::State::Failed)
      return conclude(Outcome::RejectedHoldout, "failed on " + shape.name);
    if (trial->state == TestOperands::State::Wrong)
      return conclude(Outcome::RejectedHoldout, "wrong on " + shape.name);
    if (!trial->wins(leastHeldOutWin))
      return conclude(
          Outcome::RejectedHoldout,
          formatv("{0:F2}x on {1}", trial->time.speedup, shape.name));
    ++verdict.holdouts;
  }
  if (verdict.holdouts == 0)
    return conclude(Outcome::RejectedHoldout, "no other shape can confirm it");
  return conclude(Outcome::Installed,
                  formatv("holdouts={0}", verdict.holdouts));
}

Error Tuner::decide() {
  const Shape &shape = tuned.shapes.front();
  auto doubt = findDoubt(shape);
  if (!doubt)
    return doubt.takeError();
  if (*doubt)
    return conclude((*doubt)->outcome, (*doubt)->detail);

  std::vector<TestOperands> timed;
  for (const std::string &variant : llvm::make_first_range(shape.folders)) {
    Expected<TestOperands> trial = run(shape, variant);
    if (!trial)
      return trial.takeError();
    if (trial->isTimed())
      timed.push_back(*trial);
  }
  llvm::stable_sort(timed, [](const TestOperands &a, const TestOperands &b) {
    return a.time.speedup > b.time.speedup;
  });
  for (const TestOperands &trial : timed)
    verdict.ranking.push_back(trial.time);
  if (!timed.front().wins(leastWin))
    return conclude(Outcome::DefaultHeld, "");
  verdict.challenger = timed.front().time;
  return confirm(verdict.challenger->variant);
}

Error Tuner::collectKept() {
  if (!verdict.isConclusive())
    return Error::success();
  for (const Shape &shape : tuned.shapes) {
    if (shape.sites.empty())
      continue;
    auto doubt = findDoubt(shape);
    if (!doubt)
      return doubt.takeError();
    if (*doubt)
      continue;
    bool takesWinner = verdict.outcome == Outcome::Installed &&
                       shape.folders.contains(verdict.challenger->variant);
    Expected<TestOperands> trial =
        run(shape,
            takesWinner ? verdict.challenger->variant : shape.defaultVariant);
    if (!trial)
      return trial.takeError();
    if (trial->isTimed())
      verdict.kept.push_back(trial->time);
  }
  return Error::success();
}

Expected<Verdict> rlx::tune(const TuningPlan::Case &tuned, Timings &timings,
                            TuningProgress progress) {
  Tuner tuner(tuned, timings, progress);
  if (Error error = tuner.decide())
    return error;
  if (Error error = tuner.collectKept())
    return error;
  return std::move(tuner.verdict);
}
