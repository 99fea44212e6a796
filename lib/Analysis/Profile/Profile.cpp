//===- Profile.cpp - Where the time of a trace went -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Analysis/Venn/VennDetail.h"
#include "Attribution.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;
using llvm::formatv;

std::string rlx::shortenKernelName(StringRef name) {
  constexpr size_t longest = 96, longestMangled = 4096;
  std::string text =
      name.size() < longestMangled ? llvm::demangle(name) : name.str();
  for (StringRef noise :
       {"void ", "at::native::", "(anonymous namespace)::", "c10::"})
    text = llvm::join(llvm::split(text, noise), "");
  if (text.size() <= longest)
    return text.empty() ? name.str() : text;
  // Not within a character of UTF-8.
  size_t end = longest;
  while (end > 0 && (text[end] & 0xC0) == 0x80)
    --end;
  return text.substr(0, end) + "…";
}

static void warnAgainstEvidence(Profile &profile, std::string warning) {
  if (profile.objection.empty())
    profile.objection = warning;
  profile.warnings.push_back(std::move(warning));
}

/// Each rank runs the whole plan, so the kernels of several would be a jumble.
static void keepOneDevice(Profile &profile) {
  Trace &trace = profile.trace;
  std::vector<int64_t> times(trace.tracks.size());
  for (const TraceEvent &event : trace.events)
    times[event.track] += event.duration;
  std::map<StringRef, int64_t> devices;
  for (auto [track, time] : llvm::zip_equal(trace.tracks, times))
    devices[track.device] += time;
  if (devices.size() < 2)
    return;
  StringRef busiest = llvm::max_element(devices, llvm::less_second())->first;
  llvm::erase_if(trace.events, [&](const TraceEvent &event) {
    return trace.tracks[event.track].device != busiest;
  });
  profile.warnings.push_back(
      formatv("The trace has {0} devices. Only the busiest, {1}, counts.",
              devices.size(), busiest));
}

/// The GPU runs behind the host, so a trace may open with kernels that were
/// launched before it began, or before its first step.
static size_t countLeftovers(const Trace &trace) {
  auto first = llvm::find_if(trace.events, [&](const TraceEvent &event) {
    return event.launched &&
           (trace.marks.empty() || *event.launched >= trace.marks[0].start);
  });
  return first == trace.events.end() ? 0 : first - trace.events.begin();
}

/// By the word of our name that has a number: `h100`, `4090` or `mi300x`.
static bool isSameProduct(StringRef traced, const Device &device) {
  for (StringRef word : llvm::split(device.name, '-')) {
    if (llvm::none_of(word, llvm::isDigit))
      continue;
    size_t at = traced.find_insensitive(word), end = at + word.size();
    return at != StringRef::npos &&
           (end == traced.size() || !llvm::isDigit(traced[end]));
  }
  return true;
}

static void checkWorkload(Profile &profile, const Attribution &attribution) {
  std::string difference = attribution.otherWorkload;
  const Step &own = profile.step;
  ArrayRef<Step> noted = profile.trace.annotatedSteps;
  if (!noted.empty() && llvm::none_of(noted, [&](const Step &step) {
        return step.rows == own.rows &&
               10 * std::abs(step.context - own.context) <= own.context;
      }))
    difference = formatv("its annotations say rows={0} context={1}",
                         noted.back().rows, noted.back().context);
  if (!difference.empty())
    warnAgainstEvidence(
        profile,
        "The roofline bounds are for a different workload than the trace: " +
            difference + ".");
}

static Durations sumTotals(const Trace &trace) {
  Durations whole;
  for (const Durations &total : trace.totals)
    whole += total;
  return whole;
}

Profile rlx::profileTrace(Trace traced, const TraceMetadata *metadata,
                          const Model &model, Step step,
                          const Matcher &matcher) {
  Profile profile{model.info.name, matcher.device.name, matcher.library.name,
                  step, std::move(traced)};
  const Trace &trace = profile.trace;
  profile.whole = sumTotals(trace);
  profile.warnings = trace.warnings;
  keepOneDevice(profile);
  if (!trace.deviceName.empty() &&
      !isSameProduct(trace.deviceName, matcher.device))
    warnAgainstEvidence(
        profile, formatv("The trace is from {0}, but device is {1}.",
                         abbreviate(trace.deviceName), matcher.device.name));

  size_t first = countLeftovers(trace);
  StepPlan plan(model, step, matcher);
  Attribution attribution =
      metadata ? attributeByMetadata(trace, first, plan, *metadata)
               : attributeByNames(trace, first, plan);
  bool isMatched = attribution.mismatch.empty();
  if (isMatched) {
    profile.attributedBy =
        metadata ? AttributedBy::Metadata : AttributedBy::Names;
    profile.steps = attribution.summarySteps + std::ssize(attribution.steps);
    llvm::append_range(profile.warnings, attribution.warnings);
    addProposals(profile, plan, attribution.guesses);
    checkWorkload(profile, attribution);
  } else {
    warnAgainstEvidence(profile,
                        formatv("The trace does not match {0}, so only its "
                                "totals are given: {1}.",
                                model.info.name, attribution.mismatch));
    profile.steps = std::ssize(trace.marks);
    attribution.activityOf.resize(
        std::max(trace.events.size(), trace.names.size()));
    if (first < trace.events.size())
      attribution.steps = {{first, trace.events.size()}};
  }

  std::vector<Durations> times = addSiteTotals(profile, plan, attribution);
  if (isMatched)
    addMeasurements(profile, plan, attribution, times);
  if (trace.isSummary()) {
    profile.notes.emplace_back(
        "A summary does not record the order or start times of launches. Sites "
        "that may have the same kernel name are listed together, and each call "
        "is one kernel.");
    if (profile.objection.empty())
      profile.objection = "A summary does not tell the sites of one op apart.";
  } else if (isMatched && !metadata && trace.shapes.empty()) {
    profile.notes.emplace_back(
        "The trace records no GEMM shapes, so a model with the same layers at "
        "other widths would match it too.");
  }
  return profile;
}

/// A fusion is launched where its last op stands.
static std::vector<PlannedOps> listLaunches(const StepPlan &plan) {
  std::vector<PlannedOps> launches;
  for (unsigned op : llvm::seq<unsigned>(plan.ops.size()))
    launches.push_back({op});
  for (const StepPlan::Fused &fused : plan.fused) {
    for (unsigned op : fused.ops)
      launches[op].clear();
    launches[fused.ops.back()] = fused.ops;
  }
  llvm::erase_if(launches, [](const PlannedOps &ops) { return ops.empty(); });
  return launches;
}

Profile rlx::profileEstimate(const Model &model, Step step,
                             const Matcher &matcher, Pricing pricing) {
  Profile profile{model.info.name, matcher.device.name, matcher.library.name,
                  step};
  profile.pricing = pricing;
  profile.pricing.coversStep = !model.isForeign;
  profile.pricing.isProvisional = model.info.isProvisional();
  profile.attributedBy = AttributedBy::Estimate;
  profile.steps = 1;
  profile.objection = "An estimate is not a measurement; give a trace.";
  StepPlan plan(model, step, matcher, pricing);
  profile.hasStepTime = !isMostlyUnpriced(plan.run);

  Trace &trace = profile.trace;
  trace.names = {""};
  trace.tracks = {{"", ""}};
  Attribution attribution;
  // Rounding the running sum keeps the total exact.
  double elapsedUs = 0;
  auto getNow = [&] {
    return std::llround(
        std::min(1e3 * elapsedUs, static_cast<double>(limits::traceTime)));
  };
  for (const PlannedOps &ops : listLaunches(plan)) {
    int64_t start = getNow();
    for (unsigned op : ops) {
      const SiteRow &row = *plan.ops[op].row;
      elapsedUs += row.cost.timeUs / static_cast<double>(row.count);
    }
    trace.events.push_back({{start, getNow() - start}});
    attribution.activityOf.emplace_back(attribution.activities.size());
    attribution.activities.push_back(Activity::of(plan, ops));
  }
  if (!trace.events.empty())
    attribution.steps = {{0, trace.events.size()}};
  addSiteTotals(profile, plan, attribution);
  profile.whole = profile.counted;
  return profile;
}

Profile rlx::profileCircuit(Trace traced, const Circuit &circuit) {
  Profile profile{.model = circuit.start, .trace = std::move(traced)};
  const Trace &trace = profile.trace;
  profile.attributedBy = AttributedBy::Metadata;
  profile.steps = std::ssize(trace.marks);
  profile.stepRanges = trace.marks;
  profile.whole = profile.counted = sumTotals(trace);
  profile.warnings = trace.warnings;
  profile.objection = "Cycles of a simulation are not times on a device.";

  std::vector<Activity> activities;
  std::vector<std::optional<size_t>> parents;
  for (const CircuitProbe &probe : circuit.probes) {
    activities.push_back({probe});
    parents.push_back(probe.parentIndex);
  }
  std::vector<uint32_t> rows = addSites(profile, activities);
  for (auto [index, event] : llvm::enumerate(trace.events)) {
    profile.sites[rows[event.name]].time += Durations::of(event.duration);
    profile.placed.push_back({static_cast<uint32_t>(index), rows[event.name],
                              circuit.probes[event.name].layer});
  }
  sweepTime(profile, trace.marks, parents, [&](const PlacedEvent &placed) {
    std::vector<std::string> frames;
    for (std::optional<size_t> probe = trace.events[placed.event].name; probe;
         probe = parents[*probe])
      frames.insert(frames.begin(), trace.names[*probe]);
    return frames;
  });
  profile.unattributed = {profile.gapCount, profile.idle};
  rankSites(profile);
  return profile;
}
