//===- Serving.h - What a server would measure ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_SERVING_SERVING_H
#define RLX_LIB_ANALYSIS_SERVING_SERVING_H

#include "Rlx/Analysis/Venn.h"
#include "Schedule.h"

namespace rlx {

/// What the user asks of a server.
struct ServingGoal {
  RequestShape request;
  SmallVector<int64_t> concurrencies;
  /// Overrides the engine's limit on the tokens of a step.
  std::optional<int64_t> stepTokens;
  std::optional<double> maxTpotUs, maxTtftUs;
};

/// One kind of step of a server, priced.
struct ServedStep {
  Step step;
  double kernelUs, hostUs;
  int64_t launches;
  /// The part of `kernelUs` that the routed experts take.
  double expertsUs;

  /// The whole time, if the experts take this share of their estimate.
  double getUs(double expertShare = 1) const {
    return kernelUs + hostUs + (expertShare - 1) * expertsUs;
  }
};

/// The site that is furthest from having a fast kernel.
struct ServingGap {
  std::string site, op;
  Outcome outcome;
  /// Of the step in which it takes the most.
  double share;
};

/// One layout at one concurrency.
struct ServingPoint {
  Parallelism layout;
  int64_t concurrency;
  Judgement judgement;
  /// On each GPU.
  double weightBytes = 0;
  /// The requests that the cache holds, at their mean length.
  int64_t capacity = 0;

  // These are unset, or empty, if not even one request fits.
  std::optional<RequestLatency> latency;
  int64_t running = 0, chunks = 0;
  /// Decode and prefill, and then any verification and draft.
  std::vector<ServedStep> steps;
  std::optional<ServingGap> worstGap;
  bool meetsLimits = false;

  double getTokensPerSecondPerGpu() const {
    return latency ? latency->tokensPerSecond /
                         static_cast<double>(layout.countRanks())
                   : 0;
  }
};

/// A point for each concurrency. `model` is one rank's part as the engine holds
/// it, and the device needs a `memoryGB`.
std::vector<ServingPoint> analyzeLayout(const Model &model,
                                        const ServingGoal &goal,
                                        const Matcher &matcher,
                                        Pricing pricing);

/// The engine's constants; without its costs if times are roofline bounds.
ServingProfile getServingProfile(const Library &library, Pricing pricing);

/// Points into the matcher and the calibration that it was made with.
struct ServingStudy {
  ModelInfo model;
  const Matcher *matcher;
  Pricing pricing;
  ServingGoal goal;
  bool hasDraft = false;
  /// The most GPUs that were tried; unset if the user chose the layout.
  std::optional<int64_t> mostGpus;
  /// Of all layouts that were tried. Fewest GPUs first, and then by concurrency
  /// and by speed.
  std::vector<ServingPoint> points;
  /// For the device and the engine, if it was measured and applies.
  std::optional<ServingError> error;

  void sortPoints();
  /// In a search, only the points that fit and meet the limits.
  std::vector<const ServingPoint *> listAnswers() const;
  /// Whether the runs that gave `error` were of this point's kind.
  bool isErrorMeasured(const ServingPoint &point) const;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_SERVING_SERVING_H
