//===- Profile.cpp - Where the time of a trace went -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ProfileParts.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;
using llvm::formatv;

std::string rlx::shortenKernelName(StringRef name) {
  constexpr size_t longest = 96;
  std::string text = name.size() < 4096 ? llvm::demangle(name) : name.str();
  for (StringRef noise :
       {"void ", "at::native::", "(anonymous namespace)::", "c10::"})
    text = llvm::join(llvm::split(text, noise), "");
  if (text.size() <= longest)
    return text.empty() ? name.str() : text;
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

//===----------------------------------------------------------------------===//
// What counts
//===----------------------------------------------------------------------===//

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
    warnAgainstEvidence(profile, "The floors are of another workload than the "
                                 "trace: " +
                                     difference + ".");
}

//===----------------------------------------------------------------------===//
// Tables
//===----------------------------------------------------------------------===//

static double sumFloors(const StepPlan &plan, const Activity &activity) {
  double floorUs = 0;
  for (unsigned op : activity.ops)
    floorUs += plan.ops[op].floorUs;
  return floorUs;
}

/// Adds the rows, and returns that of each activity.
static std::vector<uint32_t> addSites(Profile &profile,
                                      ArrayRef<Activity> activities) {
  std::map<std::pair<std::string, std::string>, uint32_t> indices;
  std::vector<uint32_t> rows;
  for (const Activity &activity : activities) {
    std::string name = llvm::join(activity.sites, "+");
    auto [entry, isNew] = indices.try_emplace(
        {name, profile.countsCycles() ? activity.parent : ""}, indices.size());
    if (isNew)
      profile.sites.push_back({name, activity.parent, activity.location});
    rows.push_back(entry->second);
  }
  return rows;
}

static void rankSites(Profile &profile) {
  auto order = llvm::to_vector(llvm::seq<uint32_t>(profile.sites.size()));
  llvm::stable_sort(order, [&](uint32_t a, uint32_t b) {
    auto getKey = [&](const ProfiledSite &site) {
      return profile.isEstimate() ? static_cast<double>(site.time.total)
                                  : site.getExcessUs();
    };
    return getKey(profile.sites[a]) > getKey(profile.sites[b]);
  });
  std::vector<ProfiledSite> ranked;
  std::vector<uint32_t> ranks(order.size());
  for (uint32_t index : order) {
    ranks[index] = ranked.size();
    ranked.push_back(std::move(profile.sites[index]));
  }
  profile.sites = std::move(ranked);
  for (PlacedEvent &event : profile.placed)
    if (event.site)
      event.site = ranks[*event.site];
}

static std::vector<std::string> getKernelFrames(const Profile &profile,
                                                std::optional<uint32_t> site,
                                                uint32_t name) {
  std::vector<std::string> frames{unattributedFrame};
  if (site)
    frames = {profile.sites[*site].parent, profile.sites[*site].name};
  if (frames.front().empty() || (site && frames[0] == frames[1]))
    frames.erase(frames.begin());
  if (!profile.isEstimate())
    frames.push_back(shortenKernelName(profile.trace.names[name]));
  return frames;
}

namespace {
/// Sums an attribution into a profile.
class Tabulator {
public:
  Tabulator(Profile &profile, const StepPlan &plan,
            const Attribution &attribution)
      : profile(profile), plan(plan), attribution(attribution),
        rows(addSites(profile, attribution.activities)), times(rows.size()),
        unattributed(profile.trace.names.size()) {}

  void run();
  void addMeasurements();

private:
  void addSummary();
  void addStep(EventRange step);

  Profile &profile;
  const StepPlan &plan;
  const Attribution &attribution;
  // For each activity.
  std::vector<uint32_t> rows;
  std::vector<Durations> times;
  /// For each name.
  std::vector<Durations> unattributed;
};
} // namespace

void Tabulator::addSummary() {
  for (auto [name, total] : llvm::enumerate(profile.trace.totals)) {
    std::optional<uint32_t> site;
    if (std::optional<uint32_t> activity = attribution.activityOf[name]) {
      site = rows[*activity];
      times[*activity] += total;
      profile.sites[*site].kernels += total.calls;
    } else {
      unattributed[name] = total;
    }
    profile.counted += total;
    StackWeights &weights =
        profile.stacks[getKernelFrames(profile, site, name)];
    weights.kind =
        site ? StackWeights::Kind::Site : StackWeights::Kind::Unattributed;
    weights.scaled = weights.flat += static_cast<double>(total.total);
  }
}

void Tabulator::addStep(EventRange step) {
  llvm::MapVector<uint32_t, int64_t> calls;
  TimeRange &range = profile.stepRanges.emplace_back(
      TimeRange{profile.trace.events[step.begin].start});
  for (uint32_t index : llvm::seq<uint32_t>(step.begin, step.end)) {
    const TraceEvent &event = profile.trace.events[index];
    range.duration = std::max(range.duration, event.end() - range.start);
    profile.counted += Durations::of(event.duration);
    PlacedEvent &placed = profile.placed.emplace_back(PlacedEvent{index});
    std::optional<uint32_t> activity = attribution.activityOf[index];
    if (!activity) {
      unattributed[event.name] += Durations::of(event.duration);
      continue;
    }
    placed.site = rows[*activity];
    placed.layer = attribution.activities[*activity].layer;
    ++profile.sites[*placed.site].kernels;
    calls[*activity] += event.duration;
  }
  for (auto [activity, duration] : calls)
    times[activity] += Durations::of(duration);
}

void Tabulator::run() {
  bool isSummary = profile.trace.isSummary();
  if (isSummary)
    addSummary();
  // The time of steps that are left out is not idle.
  std::vector<TimeRange> windows;
  size_t end = 0;
  for (EventRange step : attribution.steps) {
    addStep(step);
    TimeRange range = profile.stepRanges.back();
    if (windows.empty() ||
        (step.begin != end && range.start > windows.back().end()))
      windows.push_back(range);
    windows.back().duration =
        std::max(windows.back().duration, range.end() - windows.back().start);
    end = step.end;
  }
  sweepTime(profile, windows, {}, [&](const PlacedEvent &placed) {
    return getKernelFrames(profile, placed.site,
                           profile.trace.events[placed.event].name);
  });

  for (auto [activity, row, time] :
       llvm::zip_equal(attribution.activities, rows, times)) {
    ProfiledSite &site = profile.sites[row];
    site.time += time;
    site.floorUs =
        site.floorUs.value_or(0) +
        sumFloors(plan, activity) *
            static_cast<double>(isSummary ? profile.steps : time.calls);
  }
  for (auto [name, total] : llvm::enumerate(unattributed)) {
    if (total.calls == 0)
      continue;
    profile.unattributed += total;
    profile.unattributedKernels.emplace_back(name, total);
  }
  llvm::stable_sort(profile.unattributedKernels,
                    [](const auto &a, const auto &b) {
                      return a.second.total > b.second.total;
                    });
  rankSites(profile);
}

/// A launch's time is divided among its ops by their floors.
void Tabulator::addMeasurements() {
  struct Sum {
    double measuredUs = 0, floorUs = 0, launches = 0;
    bool dependsOnContext = false;
  };
  llvm::MapVector<const SiteRow *, Sum> sums;
  for (const PlannedOp &op : plan.ops)
    sums[op.row].dependsOnContext = op.isAttention;
  for (auto [activity, time] : llvm::zip_equal(attribution.activities, times)) {
    double floorUs = sumFloors(plan, activity);
    for (unsigned index : activity.ops) {
      const PlannedOp &op = plan.ops[index];
      Sum &sum = sums[op.row];
      if (floorUs > 0)
        sum.measuredUs +=
            static_cast<double>(time.total) / 1e3 * op.floorUs / floorUs;
      sum.floorUs += op.floorUs * static_cast<double>(time.calls);
      sum.launches += static_cast<double>(time.calls);
    }
  }

  llvm::SetVector<StringRef> unseen, tooFast, implausible;
  for (const auto &[row, sum] : sums) {
    if (sum.launches == 0)
      unseen.insert(row->name);
    if (sum.floorUs == 0 || profile.trace.isSummary())
      continue;
    // A small op may well run from a cache, or fused with another.
    if (row->cost.flops > 0 && sum.measuredUs < sum.floorUs) {
      tooFast.insert(row->name);
      continue;
    }
    if (!isPlausible(sum.measuredUs, sum.floorUs)) {
      implausible.insert(row->name);
      continue;
    }
    Measurement measurement{
        {row->op, row->params, row->rows, profile.step.mode},
        profile.device,
        profile.library,
        sum.measuredUs / sum.launches,
        sum.floorUs / sum.launches};
    if (sum.dependsOnContext)
      measurement.context = profile.step.context;
    profile.measurements.push_back(std::move(measurement));
  }
  if (!tooFast.empty())
    profile.warnings.push_back(
        "These sites ran faster than their floors, so the model, the device, "
        "the rows or the context may not be the trace's. They give no "
        "evidence: " +
        llvm::join(tooFast, ", ") + ".");
  if (!implausible.empty())
    profile.notes.push_back("These are too far from their floors to be "
                            "evidence: " +
                            llvm::join(implausible, ", ") + ".");
  if (!unseen.empty())
    profile.notes.push_back("No kernel was found for " +
                            llvm::join(unseen, ", ") + ".");
}

//===----------------------------------------------------------------------===//
// Profiles
//===----------------------------------------------------------------------===//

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

  Tabulator tabulator(profile, plan, attribution);
  tabulator.run();
  if (isMatched)
    tabulator.addMeasurements();
  if (trace.isSummary()) {
    profile.notes.emplace_back(
        "A summary has no order and no times of launches. Sites that may share "
        "a kernel's name share a row, and a call is one kernel.");
    if (profile.objection.empty())
      profile.objection = "A summary does not tell the sites of one op apart.";
  } else if (isMatched && !metadata && trace.shapes.empty()) {
    profile.notes.emplace_back(
        "The trace records no shapes of products, so a model with the same "
        "layers at other widths would match it too.");
  }
  return profile;
}

Profile rlx::profileEstimate(const Model &model, Step step,
                             const Matcher &matcher, Pricing pricing) {
  Profile profile{model.info.name, matcher.device.name, matcher.library.name,
                  step};
  profile.pricing = pricing;
  profile.attributedBy = AttributedBy::Estimate;
  profile.steps = 1;
  profile.objection = "An estimate is not a measurement; give a trace.";
  StepPlan plan(model, step, matcher, pricing);
  std::vector<PlannedOps> launches;
  for (unsigned op : llvm::seq<unsigned>(plan.ops.size()))
    launches.push_back({op});
  for (const StepPlan::Fused &fused : plan.fused) {
    for (unsigned op : fused.ops)
      launches[op].clear();
    launches[fused.ops.back()] = fused.ops;
  }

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
  for (const PlannedOps &ops : launches) {
    if (ops.empty())
      continue;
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
  Tabulator(profile, plan, attribution).run();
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
