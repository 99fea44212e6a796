//===- Calibration.cpp - The fitted constants of a device -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Calibration/Calibration.h"

#include <cmath>

using namespace rlx;

const KernelFit *Calibration::findFit(const Problem &problem,
                                      const Device &gpu) const {
  const Operands &wanted = problem.operands;
  auto distance = [&](const KernelFit &fit) {
    return std::tuple(
        fit.kernel != problem.kernel, fit.operands.name != wanted.name,
        gpu.getUnitFor(fit.operands.unit) != gpu.getUnitFor(wanted.unit),
        fit.operands.hasQuantizedInput() != wanted.hasQuantizedInput(),
        std::abs(fit.operands.weightBytes - wanted.weightBytes));
  };
  const KernelFit *nearest = nullptr;
  for (const KernelFit &fit : fits)
    if (fit.op == problem.getOp() &&
        (fit.kernel == problem.kernel || fit.op == TimedOp::AllReduce) &&
        (!nearest || distance(fit) < distance(*nearest)))
      nearest = &fit;
  return nearest;
}

double Calibration::predictUs(const Problem &problem, const Device &gpu) const {
  Formula formula = Formula::get(problem, gpu);
  const KernelFit *fit = findFit(problem, gpu);
  return fit ? formula.getUs(fit->logConstants)
             : getPlainUs(formula.memoryUs, formula.computeUs);
}
