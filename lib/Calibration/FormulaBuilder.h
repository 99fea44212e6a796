//===- FormulaBuilder.h - The notation of the formulas --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CALIBRATION_FORMULABUILDER_H
#define RLX_LIB_CALIBRATION_FORMULABUILDER_H

#include "Rlx/Calibration/Formula.h"

namespace rlx {

/// Each factor belongs to the term that was begun last.
class FormulaBuilder {
public:
  /// Names take longer than numbers, so they are made only on request.
  explicit FormulaBuilder(std::vector<ConstantName> *names) : names(names) {}

  FormulaBuilder &serial(StringRef name, double us) {
    return begin(name, us, /*overlaps=*/false);
  }
  FormulaBuilder &overlapping(StringRef name, double us) {
    return begin(name, us, /*overlaps=*/true);
  }

  /// A factor for each two neighbouring knots, which sets in as `size` passes
  /// from one to the other. Knots one apart mark a switch of tile or kernel.
  FormulaBuilder &along(StringRef name, double size, ArrayRef<double> knots);
  FormulaBuilder &when(StringRef name, bool holds) { return add(name, holds); }
  /// A factor for each doubling of `ratio`, up to three.
  FormulaBuilder &perDoubling(StringRef name, double ratio);

  Formula finish(double memoryUs, double computeUs) {
    formula.memoryUs = memoryUs;
    formula.computeUs = computeUs;
    return std::move(formula);
  }

private:
  FormulaBuilder &begin(StringRef name, double us, bool overlaps);
  FormulaBuilder &add(const Twine &name, double feature);

  Formula formula;
  StringRef term;
  std::vector<ConstantName> *names;
};

} // namespace rlx

#endif // RLX_LIB_CALIBRATION_FORMULABUILDER_H
