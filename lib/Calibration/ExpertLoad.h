//===- ExpertLoad.h - What routing gives the busiest rank -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CALIBRATION_EXPERTLOAD_H
#define RLX_LIB_CALIBRATION_EXPERTLOAD_H

#include "Rlx/Calibration/Problem.h"

namespace rlx {

/// Expected values, so none need be whole.
struct ExpertLoad {
  /// Pairs of a token and an expert.
  double rows;
  /// Experts that have a row.
  double active;
  /// `active` if each expert's expected load is rounded, as the tables' is.
  double activeIfRounded;
  /// The same, if the rows that rounding loses all go to this rank.
  double activeIfPacked;
};

ExpertLoad estimateLoad(const ExpertsShape &shape);

} // namespace rlx

#endif // RLX_LIB_CALIBRATION_EXPERTLOAD_H
