//===- Solver.h - The constants that best explain some times --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TOOLS_RLX_CALIBRATE_SOLVER_H
#define RLX_TOOLS_RLX_CALIBRATE_SOLVER_H

#include "Rlx/Calibration/Formula.h"

namespace rlx {

struct Sample {
  Formula formula;
  double us;
  double weight;
  /// Problems that hold this one, and so could do its work if it were padded.
  std::vector<Formula> larger;
};

/// The logarithms of the constants. All but `mostConstants` of them are 0,
/// though every term keeps its scale. The samples are of one op. A time that
/// is plainly longer than that of a larger problem counts as the latter's.
std::vector<double> solve(ArrayRef<const Sample *> samples,
                          size_t mostConstants);

} // namespace rlx

#endif // RLX_TOOLS_RLX_CALIBRATE_SOLVER_H
