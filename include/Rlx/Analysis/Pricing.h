//===- Pricing.h - Where a report's times come from -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_PRICING_H
#define RLX_ANALYSIS_PRICING_H

#include "Rlx/Calibration/Calibration.h"

namespace rlx {

enum class Basis : uint8_t { Bound, Calibrated, Measured };

inline StringRef stringify(Basis basis) {
  constexpr StringRef names[] = {"bound", "calibrated", "measured"};
  return names[static_cast<size_t>(basis)];
}

struct Pricing {
  /// Null for the plain roofline. Outlives the analysis and its results.
  const Calibration *calibration = nullptr;
  /// Whether a site that was measured takes that time.
  bool takesMeasurements = false;
  /// The error of a step was measured on models of our own ops alone.
  bool coversStep = true;
  /// No error was measured on models that are only partly understood.
  bool isProvisional = false;

  /// Returns the basis for a site that was not measured.
  Basis getBasis() const {
    return calibration ? Basis::Calibrated : Basis::Bound;
  }
};

} // namespace rlx

#endif // RLX_ANALYSIS_PRICING_H
