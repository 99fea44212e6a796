//===- ProfileEvidence.cpp - Measurements from a trace --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attribution.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace rlx;

namespace {

/// Over all launches of one site.
struct Sum {
  double measuredUs = 0, floorUs = 0, launches = 0;
  bool dependsOnContext = false, isGuessed = false;
};

} // namespace

/// A launch's time is divided among its ops by their floors.
static llvm::MapVector<const SiteRow *, Sum>
sumBySite(const StepPlan &plan, const Attribution &attribution,
          ArrayRef<Durations> times) {
  llvm::MapVector<const SiteRow *, Sum> sums;
  for (const PlannedOp &op : plan.ops)
    sums[op.row].dependsOnContext = op.isAttention;
  std::vector<bool> isGuessed(plan.ops.size());
  for (const Guess &guess : attribution.guesses)
    for (unsigned op : guess.ops)
      isGuessed[op] = isGuessed[op] || guess.isHeavy;
  for (auto [activity, time] : llvm::zip_equal(attribution.activities, times)) {
    // A summary's calls are the kernels of many ops, each run once a step.
    auto launches = static_cast<double>(
        attribution.summarySteps ? attribution.summarySteps : time.calls);
    bool hasGuess =
        llvm::any_of(activity.ops, [&](unsigned op) { return isGuessed[op]; });
    double floorUs = plan.sumFloors(activity.ops);
    for (unsigned index : activity.ops) {
      const PlannedOp &op = plan.ops[index];
      Sum &sum = sums[op.row];
      if (floorUs > 0)
        sum.measuredUs +=
            static_cast<double>(time.total) / 1e3 * op.floorUs / floorUs;
      sum.floorUs += op.floorUs * launches;
      sum.launches += launches;
      sum.isGuessed |= hasGuess;
    }
  }

  return sums;
}

void rlx::addMeasurements(Profile &profile, const StepPlan &plan,
                          const Attribution &attribution,
                          ArrayRef<Durations> times) {
  llvm::SetVector<StringRef> unseen, tooFast, implausible;
  for (const auto &[row, sum] : sumBySite(plan, attribution, times)) {
    if (sum.launches == 0)
      unseen.insert(row->name);
    if (sum.floorUs == 0)
      continue;
    // A small op may well run from a cache, or fused with another.
    if (row->cost.flops > 0 && sum.measuredUs < sum.floorUs) {
      tooFast.insert(row->name);
      continue;
    }
    // A record has one context, and a mixed step two.
    if (profile.trace.isSummary() || sum.isGuessed ||
        (sum.dependsOnContext && profile.step.decodes > 0))
      continue;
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
        "These sites ran faster than their roofline bounds, so the model, "
        "device, batch size or context length may not be the trace's. They "
        "give no evidence: " +
        llvm::join(tooFast, ", ") + ".");
  if (!implausible.empty())
    profile.notes.push_back(
        "These sites are too far from their roofline bounds to be evidence: " +
        llvm::join(implausible, ", ") + ".");
  if (!unseen.empty())
    profile.notes.push_back("No kernel was found for " +
                            llvm::join(unseen, ", ") + ".");
}
