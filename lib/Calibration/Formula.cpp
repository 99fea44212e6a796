//===- Formula.cpp - Building and evaluating a formula --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "FormulaBuilder.h"

#include "Rlx/Support/PortableMath.h"

using namespace rlx;

FormulaBuilder &FormulaBuilder::begin(StringRef name, double us,
                                      bool overlaps) {
  term = name;
  formula.terms.push_back({portable::log2(us), overlaps});
  return add("scale", 1);
}

FormulaBuilder &FormulaBuilder::add(const Twine &name, double feature) {
  formula.features.push_back(feature);
  formula.terms.back().end = formula.features.size();
  if (names)
    names->push_back({term, name.str()});
  return *this;
}

FormulaBuilder &FormulaBuilder::along(StringRef name, double size,
                                      ArrayRef<double> knots) {
  for (auto [from, to] : llvm::zip(knots, knots.drop_front())) {
    double passed = size >= to;
    if (from < size && size < to)
      passed = portable::log2(size / from) / portable::log2(to / from);
    add(name + "_" + Twine(static_cast<int>(from)) + "_" +
            Twine(static_cast<int>(to)),
        passed);
  }
  return *this;
}

FormulaBuilder &FormulaBuilder::perDoubling(StringRef name, double ratio) {
  return add(name, portable::log2(std::clamp(ratio, 0.125, 8.0)));
}

double Formula::evaluate(ArrayRef<double> logConstants,
                         MutableArrayRef<double> shares) const {
  assert(logConstants.size() == features.size());
  SmallVector<double, 8> parts;
  double serialUs = 0, cubes = 0;
  size_t next = 0;
  for (const Term &term : terms) {
    double exponent = term.log2Us;
    for (; next < term.end; ++next)
      exponent += logConstants[next] * features[next];
    // Keeps the cubes finite and above zero, whatever a file says.
    double us = portable::exp2(std::clamp(exponent, -200.0, 200.0));
    parts.push_back(term.overlaps ? us * us * us : us);
    (term.overlaps ? cubes : serialUs) += parts.back();
  }
  // Overlap is never perfect: the 3-norm rounds off the roofline's corner.
  double overlappedUs = cubes > 0 ? portable::pow(cubes, 1.0 / 3) : 0;
  double us = serialUs + overlappedUs;
  for (auto [share, part, term] : llvm::zip(shares, parts, terms))
    share = (term.overlaps ? part / cubes * overlappedUs : part) / us;
  return us;
}
