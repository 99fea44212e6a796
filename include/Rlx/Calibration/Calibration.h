//===- Calibration.h - The fitted constants of a device -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CALIBRATION_CALIBRATION_H
#define RLX_CALIBRATION_CALIBRATION_H

#include "Rlx/Calibration/Formula.h"

namespace rlx {

// docs/internals/calibration.md describes each field below under its key.

/// The constants of one kernel of an op, in one format.
struct KernelFit {
  /// With the replay's cost and the three constants of the device, 64.
  static constexpr size_t mostConstants = 60;
  /// No constant is further from 1 than so many doublings.
  static constexpr int mostDoublings = 16;

  TimedOp op;
  Operands operands;
  double replayUs = 0;
  /// To base 2, in the order of the formula's features; 0 where it has none.
  std::vector<double> logConstants;
  TimedKernel kernel = TimedKernel::Only;
};

/// Relative errors, on measurements that the constants were not fitted to.
struct ExpectedError {
  /// A timed op, or "step".
  std::string of;
  double median, p90;
};

struct Calibration {
  std::string device;
  std::string source;
  double launchUs = 0;
  double memoryEfficiency = 1;
  double computeEfficiency = 1;
  std::vector<ExpectedError> errors;
  std::vector<KernelFit> fits;

  /// Whether no kernel was timed for it.
  bool isCoarse() const { return fits.empty(); }
  /// That of the problem's format, or else of the nearest; null if the kernel
  /// has none. One engine's all-reduce stands in for another's.
  const KernelFit *findFit(const Problem &problem, const Device &gpu) const;
  /// The time of one kernel that has no fit, from those of its bytes and its
  /// FLOPs at the device's peaks.
  double getPlainUs(double memoryUs, double computeUs) const {
    return launchUs +
           std::max(memoryUs / memoryEfficiency, computeUs / computeEfficiency);
  }
  /// What a timing table would say of the problem.
  double predictUs(const Problem &problem, const Device &gpu) const;
};

/// Stands in for a device that has no calibration.
inline constexpr StringRef genericCalibration = "generic";

/// Takes a built-in name or the path of a TOML file.
Expected<Calibration> loadCalibration(StringRef nameOrPath);
/// The name of the built-in calibration that stands to the engine's kernels as
/// the built-in `name` does to vLLM's; unset if there is none.
std::optional<std::string> findEngineCalibration(StringRef name,
                                                 StringRef engine);
/// What `loadCalibration` reads.
std::string printCalibration(const Calibration &calibration);

} // namespace rlx

#endif // RLX_CALIBRATION_CALIBRATION_H
