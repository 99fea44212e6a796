//===- Schedule.h - How a server spends its steps -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_SERVING_SCHEDULE_H
#define RLX_LIB_ANALYSIS_SERVING_SCHEDULE_H

#include "Catalog/ServingProfile.h"
#include "Rlx/Support/Step.h"

#include <optional>

namespace rlx {

/// What each client asks for, again and again.
struct RequestShape {
  int64_t inputTokens, outputTokens;
  /// The part of the input that is in the cache already.
  int64_t cachedTokens = 0;

  struct Speculation {
    /// What a step verifies of a sequence: one token, and the drafted ones.
    int64_t tokens;
    double acceptance;
  };
  std::optional<Speculation> speculation;

  /// Over the steps in which a request decodes.
  int64_t getMeanContext() const { return inputTokens + outputTokens / 2; }
  /// What a step adds to a sequence, on average.
  double getTokensPerStep() const;
};

/// What an engine admits.
struct AdmissionLimits {
  /// In all groups together, by the cache and by the engine's settings.
  int64_t sequences;
  /// In one step of one group.
  int64_t stepTokens;
  int64_t groups;
};

/// The steps of a server in its steady state.
struct StepSchedule {
  int64_t concurrency;
  /// The requests that are admitted at a time. The others wait.
  int64_t running;
  /// One step in which all of those decode a token.
  Step decode;
  /// One step with an average chunk of some prompts, each of which takes so
  /// many `chunks`.
  Step prompt;
  int64_t chunks;
};

StepSchedule planSchedule(const RequestShape &request, int64_t concurrency,
                          AdmissionLimits limits, const ServingProfile &engine);

/// The whole times of a schedule's steps, with the host's.
struct StepTimes {
  double decodeUs, promptUs;
  /// What yields tokens: a decode step, or a verification and its drafts. Their
  /// experts count by the engine's `expertShare`.
  double cycleUs;
};

/// Means over all requests.
struct RequestLatency {
  double tpotUs, ttftUs;
  /// Output tokens, of all clients together.
  double tokensPerSecond;
};

RequestLatency estimateLatency(const RequestShape &request,
                               const StepSchedule &schedule, StepTimes times,
                               const ServingProfile &engine);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_SERVING_SCHEDULE_H
