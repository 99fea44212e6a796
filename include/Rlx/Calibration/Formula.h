//===- Formula.h - A kernel's time, up to its constants -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CALIBRATION_FORMULA_H
#define RLX_CALIBRATION_FORMULA_H

#include "Rlx/Calibration/Problem.h"
#include "Rlx/Catalog/Device.h"

namespace rlx {

/// The time of one problem on one device, as a function of fitted constants.
///
/// It is a sum of terms, some of which overlap. A term is a physical time, such
/// as the weights' bytes over the bandwidth, times one factor for each of its
/// constants: the constant raised to a feature of the shape. Features are
/// bounded, so far from the measured shapes only the physical times still grow.
struct Formula {
  struct Term {
    double log2Us;
    /// Whether it runs at the same time as the others that say so.
    bool overlaps;
    /// Its features end here. The first is always 1, for the term's scale.
    size_t end;
  };
  SmallVector<Term, 8> terms;
  /// One for each constant. Every problem of an op has the same.
  std::vector<double> features;
  /// The two sides of the roofline.
  double memoryUs = 0, computeUs = 0;

  static Formula get(const Problem &problem, const Device &device);

  /// Takes the constants' logarithms to base 2, and ignores the bound. `shares`
  /// receives the derivative of the result's logarithm by that of each term.
  double evaluate(ArrayRef<double> logConstants,
                  MutableArrayRef<double> shares = {}) const;
  double getBoundUs() const { return std::max(memoryUs, computeUs); }
  /// Never below the bound.
  double getUs(ArrayRef<double> logConstants) const {
    return std::max(getBoundUs(), evaluate(logConstants));
  }
};

struct ConstantName {
  StringRef term;
  std::string factor;
};
/// In the order of the features.
std::vector<ConstantName> nameConstants(TimedOp op);

} // namespace rlx

#endif // RLX_CALIBRATION_FORMULA_H
