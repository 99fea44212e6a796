//===- OpFormulas.h - What the formulas of the ops share ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CALIBRATION_OPFORMULAS_H
#define RLX_LIB_CALIBRATION_OPFORMULAS_H

#include "FormulaBuilder.h"

#include <cmath>

namespace rlx {

/// A device, for one kernel and one pair of formats.
struct TimedDevice : Operands {
  double bytesPerUs, flopsPerUs, multiprocessors;
  TimedKernel kernel;
  const Device &device;

  double countWaves(double blocks) const {
    return std::ceil(blocks / multiprocessors);
  }
  /// The slots in whole waves, over the blocks that fill them.
  double getWaveWaste(double blocks) const {
    return std::min(countWaves(blocks) * multiprocessors / blocks, 4.0);
  }
};

inline constexpr double mib = 1 << 20;

inline double roundUp(double size, double tile) {
  return std::ceil(size / tile) * tile;
}

// In OpFormulas.cpp.
Formula build(FormulaBuilder &b, const GemmShape &shape,
              const TimedDevice &gpu);
Formula build(FormulaBuilder &b, const DecodeShape &shape,
              const TimedDevice &gpu);
Formula build(FormulaBuilder &b, const PrefillShape &shape,
              const TimedDevice &gpu);
Formula build(FormulaBuilder &b, const ExpertsShape &shape,
              const TimedDevice &gpu);

// In MixerFormulas.cpp.
Formula build(FormulaBuilder &b, const DeltaShape &shape,
              const TimedDevice &gpu);
Formula build(FormulaBuilder &b, const LatentShape &shape,
              const TimedDevice &gpu);
Formula build(FormulaBuilder &b, const SparseShape &shape,
              const TimedDevice &gpu);

// In LinkFormulas.cpp.
Formula build(FormulaBuilder &b, const LinkShape &shape,
              const TimedDevice &gpu);
Formula build(FormulaBuilder &b, const ExchangeShape &shape,
              const TimedDevice &gpu);

} // namespace rlx

#endif // RLX_LIB_CALIBRATION_OPFORMULAS_H
