//===- Moments.cpp - The mean and variance of groups of columns -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Moments.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Statistic = RegionComposer::Statistic;

Scalars Moments::readCentred(RegionComposer &c, RowSlice place) const {
  Scalars values = read(c, place);
  if (sum) {
    Scalar mean = sum(place) / (group * ranks);
    for (Scalar &value : values)
      value = value - mean;
  }
  return values;
}

Statistic Moments::reduce(RegionComposer &c, Power power) const {
  if (power == Power::First)
    return c.reduce("sum", result, group, Reduction::Sum,
                    [&](RowSlice place) { return read(c, place); });
  return c.reduce("sum of squares", result, group, Reduction::Sum,
                  [&](RowSlice place) {
                    return llvm::map_to_vector(readCentred(c, place),
                                               [](Scalar x) { return x * x; });
                  });
}

Operand Moments::getSums(Power power, bool isTotal,
                         const Extents &extents) const {
  static constexpr StringRef roles[2][2] = {{".own_sums", ".sums"},
                                            {".own_squares", ".squares"}};
  MatrixLayout whole = getLayout(result, extents);
  return {result,
          roles[power == Power::Second][isTotal],
          {{Element::F32}, whole.rows, whole.columns / group}};
}

Statistic Moments::findTotal(RegionComposer &c, Power power) const {
  if (ranks == 1)
    return reduce(c, power);
  Matrix totals = c.frame.get(getSums(power, true, c.frame.extents));
  return [totals, this](RowSlice place) {
    return totals.readOne(place.row, place.column / group);
  };
}

void Moments::prepare(RegionComposer &c) {
  if (isCentred)
    sum = findTotal(c, Power::First);
  squares = findTotal(c, Power::Second);
}

Kernel Moments::buildShare(Power power, const KernelSetting &setting) {
  Operand shares = getSums(power, false, setting.extents);
  return buildRowSetUp(
      setting, result.getDefiningOp(), shares, 1, [&](RegionComposer &c) {
        if (isCentred && power == Power::Second)
          sum = findTotal(c, Power::First);
        Statistic own = reduce(c, power);
        c.b.step("Store the sums");
        c.forEachEntry(result, shares.layout.columns, [&](RowSlice entry) {
          c.frame.get(shares).write(entry.row, entry.column,
                                    own(entry.at(entry.column * group)));
        });
      });
}

std::vector<Kernel> Moments::buildSetUp(const KernelSetting &setting) {
  std::vector<Kernel> kernels;
  for (Power power : {Power::First, Power::Second}) {
    if (ranks == 1 || (power == Power::First && !isCentred))
      continue;
    kernels.push_back(buildShare(power, setting));
    kernels.push_back({.name = "all_reduce",
                       .family = "all_reduce",
                       .ops = {result.getDefiningOp()},
                       .operands = {getSums(power, false, setting.extents),
                                    getSums(power, true, setting.extents)},
                       .ranks = ranks});
  }
  return kernels;
}
