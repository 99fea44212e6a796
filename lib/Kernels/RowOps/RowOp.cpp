//===- RowOp.cpp - What one op adds to a kernel ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "RowOp.h"

#include "Elementwise.h"
#include "Kernels/Builder/RegionComposer.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

Scalars rlx::readInPieces(RowSlice place, int64_t grain,
                          function_ref<Scalars(RowSlice)> read) {
  Scalars values;
  int64_t length = std::gcd(place.length, grain);
  for (int64_t at = 0; at < place.length; at += length)
    values.append(read(place.at(place.column + at, length)));
  return values;
}

Scalar ColumnPairing::getColumn(Scalar index) const {
  Scalar within = index % period;
  return select(within < span,
                index - within + within / 2 + within % 2 * (span / 2), index);
}

Scalar ColumnPairing::getIndex(Scalar column) const {
  Scalar within = column % period;
  return select(within < span,
                column - within + within % (span / 2) * 2 + within / (span / 2),
                column);
}

static auto getAllKinds() {
  return llvm::concat<const RowOpKind>(getPointwiseOps(), getReducingOps(),
                                       getSequenceOps(), getCacheOps());
}

std::unique_ptr<RowOp> RowOp::create(Operation *op) {
  for (const RowOpKind &kind : getAllKinds())
    if (kind.name == op->getName().getStringRef())
      return kind.create(op);
  return isElementwise(op) ? createElementwise(op) : nullptr;
}

std::vector<StringRef> RowOp::getOpNames() {
  std::vector<StringRef> names;
  for (const RowOpKind &kind : getAllKinds())
    names.push_back(kind.name);
  return names;
}

void RowOp::store(RegionComposer &c, OpResult result, const Matrix *shared) {
  c.forEachPlace(result, [&](RowSlice place) {
    Scalars values = compute(c, result, place);
    (shared ? *shared : c.frame.get(result))
        .write(shared ? place.slot : place.row, place.column, values);
  });
}
