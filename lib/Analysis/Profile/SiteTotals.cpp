//===- SiteTotals.cpp - From an attribution to the rows of a profile ------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attribution.h"
#include "llvm/ADT/MapVector.h"

using namespace rlx;

std::vector<uint32_t> rlx::addSites(Profile &profile,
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

void rlx::rankSites(Profile &profile) {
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
class Tabulator {
public:
  Tabulator(Profile &profile, const StepPlan &plan,
            const Attribution &attribution)
      : profile(profile), plan(plan), attribution(attribution),
        rows(addSites(profile, attribution.activities)), times(rows.size()),
        unattributed(profile.trace.names.size()) {}

  std::vector<Durations> run();

private:
  void addSummary();
  void addStep(EventRange step);
  void addSteps();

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

void Tabulator::addSteps() {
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
}

std::vector<Durations> Tabulator::run() {
  bool isSummary = profile.trace.isSummary();
  if (isSummary)
    addSummary();
  addSteps();

  for (auto [activity, row, time] :
       llvm::zip_equal(attribution.activities, rows, times)) {
    ProfiledSite &site = profile.sites[row];
    site.time += time;
    site.floorUs =
        site.floorUs.value_or(0) +
        plan.sumFloors(activity.ops) *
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
  return times;
}

std::vector<Durations> rlx::addSiteTotals(Profile &profile,
                                          const StepPlan &plan,
                                          const Attribution &attribution) {
  return Tabulator(profile, plan, attribution).run();
}
