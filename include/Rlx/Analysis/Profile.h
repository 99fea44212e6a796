//===- Profile.h - Where the time of a trace went -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_PROFILE_H
#define RLX_ANALYSIS_PROFILE_H

#include "Rlx/Analysis/Matcher.h"
#include "Rlx/Analysis/Pricing.h"
#include "Rlx/Import/Trace.h"

namespace rlx {

/// The launches that cover the same sites, over all steps that count.
struct ProfiledSite {
  /// The sites, joined by `+`.
  std::string name;
  std::string parent;
  std::string location;
  /// A call is a launch with all of its kernels.
  Durations time;
  int64_t kernels = 0;
  std::optional<double> floorUs;

  double getExcessUs() const {
    return static_cast<double>(time.total) / 1e3 - floorUs.value_or(0);
  }
};

/// An event of the trace that counts, and what it was attributed to.
struct PlacedEvent {
  uint32_t event;
  std::optional<uint32_t> site;
  std::optional<int32_t> layer;
};

struct IdleGap : TimeRange {
  /// Sites or kernels; empty at either end of a circuit's run.
  std::string after, before;
};

struct StackWeights {
  enum class Kind : uint8_t { Site, Unattributed, Idle };
  Kind kind = Kind::Site;
  /// All of its own time.
  double flat = 0;
  /// With each moment shared among the stacks that run in it.
  double scaled = 0;
};

enum class AttributedBy : uint8_t { Nothing, Metadata, Names, Estimate };

/// Times are in the trace's unit, and sums are over the steps that count.
struct Profile {
  std::string model, device, library;
  Step step;
  /// For an estimate, made up of its launches, end to end.
  Trace trace;
  AttributedBy attributedBy = AttributedBy::Nothing;
  /// Applies only if the profile is an estimate.
  Pricing pricing;
  /// 0 if none could be told.
  int64_t steps = 0;
  Durations whole, counted, unattributed;
  /// Furthest above the floor first.
  std::vector<ProfiledSite> sites;
  /// Names of the trace, longest first.
  std::vector<std::pair<uint32_t, Durations>> unattributedKernels;
  std::vector<PlacedEvent> placed;
  std::vector<TimeRange> stepRanges;

  /// These are 0 for a summary. `overlap` is the time in which two or more run.
  int64_t elapsed = 0, idle = 0, overlap = 0, gapCount = 0;
  /// The longest.
  std::vector<IdleGap> gaps;
  /// By their frames, outermost first.
  std::map<std::vector<std::string>, StackWeights> stacks;

  /// Without their source.
  std::vector<Measurement> measurements;
  /// Why there can be none, if so.
  std::string objection;
  std::vector<std::string> warnings, notes;
  OpenQuestions open;
  /// False for an estimate of IR that is mostly unpriced.
  bool hasStepTime = true;

  /// Where a kernel that no rule names seems to belong.
  struct Proposal {
    /// Of the trace.
    uint32_t name;
    std::vector<std::string> sites;
    /// Whether its time counts towards those sites.
    bool isAttributed;
    /// An entry for the library's manifest.
    std::string rule;
  };
  std::vector<Proposal> proposals;

  bool isEstimate() const { return attributedBy == AttributedBy::Estimate; }
  bool countsCycles() const { return trace.format == TraceFormat::Vcd; }
};

/// `metadata` may be null.
Profile profileTrace(Trace trace, const TraceMetadata *metadata,
                     const Model &model, Step step, const Matcher &matcher);
Profile profileEstimate(const Model &model, Step step, const Matcher &matcher,
                        Pricing pricing);
Profile profileCircuit(Trace trace, const Circuit &circuit);

/// Tells models apart by their sites and parameters, fused or not.
std::string getFingerprint(const Section &section);

/// Demangled, and without what the names of most kernels share.
std::string shortenKernelName(StringRef name);

} // namespace rlx

#endif // RLX_ANALYSIS_PROFILE_H
