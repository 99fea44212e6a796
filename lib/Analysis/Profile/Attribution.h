//===- Attribution.h - The parts of the analysis of a trace ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_PROFILE_ATTRIBUTION_H
#define RLX_LIB_ANALYSIS_PROFILE_ATTRIBUTION_H

#include "Rlx/Analysis/Profile.h"
#include "Rlx/Analysis/Venn.h"
#include "Rlx/Support/Error.h"
#include "llvm/ADT/IntEqClasses.h"

namespace rlx {

/// An op that needs a kernel.
struct PlannedOp {
  const SiteRow *row;
  std::optional<int64_t> layer;
  std::string location;
  double floorUs;
  bool isContraction, isAttention;
};

/// Indices into a plan.
using PlannedOps = SmallVector<unsigned, 4>;

/// One step, as the model and the library say that it runs.
struct StepPlan {
  StepPlan(const Model &model, Step step, const Matcher &matcher,
           Pricing pricing = {});
  StepPlan(const StepPlan &) = delete;

  double sumFloors(ArrayRef<unsigned> indices) const;

  struct Fused {
    const EngineFusion *fusion;
    PlannedOps ops;
  };

  const Library &library;
  std::string fingerprint;
  Run run;
  /// In the order of the graph.
  std::vector<PlannedOp> ops;
  /// The library's fusions that apply, and the graph's own, which have none.
  std::vector<Fused> fused;
};

/// One launch of a step, which may take several kernels.
struct Activity : Provenance {
  static Activity of(const StepPlan &plan, ArrayRef<unsigned> ops);

  PlannedOps ops;
};

/// Indices of a trace's events.
struct EventRange {
  size_t begin, end;
};

/// What the place or the count of a kernel says, where no rule names it.
struct Guess {
  uint32_t name;
  PlannedOps ops;
  /// The op of the rule that it needs, and then those that it fuses.
  SmallVector<StringRef> kinds;
  /// Whether it is attributed to `ops`.
  bool isFirm = false;
  /// Whether the match with the model rests on it.
  bool isHeavy = true;
  bool isExtra = false;
};

struct Attribution {
  /// Why the trace is not one of this model; if set, nothing else is.
  std::string mismatch;
  std::vector<Activity> activities;
  std::vector<EventRange> steps;
  /// For each event; in a summary, for each name.
  std::vector<std::optional<uint32_t>> activityOf;
  /// Of a summary.
  int64_t summarySteps = 0;
  /// How the trace's workload differs from the plan's, if it shows.
  std::string otherWorkload;
  std::vector<std::string> warnings;
  std::vector<Guess> guesses;
};

/// Gathers the ops that share kernels into activities.
class ActivityBuilder {
public:
  ActivityBuilder(const StepPlan &plan, Attribution &attribution)
      : plan(plan), attribution(attribution), classes(plan.ops.size()),
        covered(plan.ops.size()) {}

  /// Says that the event, or name, at `index` does all of `ops`.
  void assign(size_t index, ArrayRef<unsigned> ops);
  bool isCovered(unsigned op) const { return covered[op]; }
  /// Records what was assigned, and starts afresh.
  void endStep();

private:
  const StepPlan &plan;
  Attribution &attribution;
  llvm::IntEqClasses classes;
  std::vector<bool> covered;
  std::vector<std::pair<size_t, unsigned>> assigned;
  std::map<PlannedOps, uint32_t> known;
};

// Each takes the events from `first` on.
Attribution attributeByMetadata(const Trace &trace, size_t first,
                                const StepPlan &plan,
                                const TraceMetadata &metadata);
Attribution attributeByNames(const Trace &trace, size_t first,
                             const StepPlan &plan);

/// Leaves out each launch that has an op of a guess that is not firm, since the
/// rest of its kernels would pass for the whole.
void dropDoubtfulActivities(Attribution &attribution);
/// Adds a site and a rule for each guess, and warns of the heavy ones.
void addProposals(Profile &profile, const StepPlan &plan,
                  std::vector<Guess> guesses);

/// Adds a row for each name among the activities, and returns that of each.
std::vector<uint32_t> addSites(Profile &profile, ArrayRef<Activity> activities);
/// Sorts the rows, and renumbers the events that are placed in them.
void rankSites(Profile &profile);
/// Sums an attribution into the profile, and returns each activity's time.
std::vector<Durations> addSiteTotals(Profile &profile, const StepPlan &plan,
                                     const Attribution &attribution);
/// Adds the evidence that those times give, and says which sites give none.
void addMeasurements(Profile &profile, const StepPlan &plan,
                     const Attribution &attribution, ArrayRef<Durations> times);

/// Fills the stacks, the gaps and the overlap from the events that are placed.
/// Only time within `windows` counts. `getFrames` gives an event's stack, and
/// `parents` the name within whose events those of each name lie, if any.
void sweepTime(Profile &profile, ArrayRef<TimeRange> windows,
               ArrayRef<std::optional<size_t>> parents,
               llvm::function_ref<std::vector<std::string>(const PlacedEvent &)>
                   getFrames);

inline constexpr char unattributedFrame[] = "(unattributed)";

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_PROFILE_ATTRIBUTION_H
