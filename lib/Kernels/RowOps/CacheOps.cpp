//===- CacheOps.cpp - The code of ops that write a cache ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/RegionComposer.h"
#include "Rlx/Dialect/Formulas.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

static Scalars getMagnitudes(ArrayRef<Scalar> values) {
  return llvm::map_to_vector(values,
                             [](Scalar x) { return x.apply<math::AbsFOp>(); });
}

/// Quantizes values for a pool, and stores them. `top` gives the largest
/// magnitude of their group, if the pool has scales.
static void append(RegionComposer &c, const Matrix &pool, Scalar token,
                   RowSlice place, Scalars values,
                   const RegionComposer::Statistic &top) {
  const NumberFormat &format = pool.format;
  if (pool.hasScales()) {
    Scalar scale =
        roundTo(c.b, chooseScale(top(place), format), format.getScaleElement());
    for (Scalar &value : values)
      value = select(scale == 0, scale, value / scale);
    c.b.when(place.column % format.tileColumns == 0,
             [&] { pool.writeScale(token, place.column, scale); });
    // No particular token is sure to be written, so each sets this.
    if (format.element == Element::NVFP4)
      c.b.when(place.column == 0, [&] {
        c.b.storeFloat(pool.find(token).buffers.back(), c.b.real(1));
      });
  }
  if (format.isQuantized())
    for (Scalar &value : values)
      value = roundElement(value, format.element);
  pool.write(token, place.column, values);
}

namespace {
struct CacheWrite : RowOpOf<CacheWriteOp> {
  using RowOpOf::RowOpOf;
  SmallVector<Value> getStored() const override {
    return {op.getKey(), op.getValue()};
  }
  int64_t countTiles(bool) const override {
    return hasScaledCache(op) ? op.getType().getHeads() : 0;
  }

  void prepare(RegionComposer &c) override {
    for (auto [rows, pool, top] : llvm::zip_equal(
             getStored(), getOperands(op.getCache(), c.frame.setting), tops))
      if (pool.layout.hasScales())
        top = c.reduce(
            "maximum", rows, pool.layout.format.tileColumns, Reduction::Max,
            [&](RowSlice place) { return getMagnitudes(c.read(rows, place)); });
  }

  void store(RegionComposer &c, OpResult, const Matrix *) override {
    PagedBatch batch(c.frame, op.getBatch());
    for (auto [rows, pool, top] : llvm::zip_equal(
             getStored(), getOperands(op.getCache(), c.frame.setting), tops)) {
      auto write = [&](RowSlice place) {
        Scalars values = c.read(rows, place);
        Scalar token = batch.findToken(place.row, batch.getPosition(place.row));
        append(c, c.frame.get(pool), token, place, values, top);
      };
      c.forEachPlace(rows, write, top ? pool.layout.format.tileColumns : 0,
                     pool.layout.format.getBits());
    }
  }

  std::array<RegionComposer::Statistic, 2> tops;
};

struct LatentWrite : RowOpOf<LatentWriteOp> {
  using RowOpOf::RowOpOf;
  SmallVector<Value> getStored() const override {
    return op->getOperands().take_front(op.getKey() ? 2 : 1);
  }
  int64_t countTiles(bool) const override { return hasScaledCache(op); }

  /// From the latent and the key side by side.
  Scalars readJoined(RegionComposer &c, RowSlice whole) const {
    return op.getKey() ? c.readSideBySide(op.getLatent(), op.getKey(), whole)
                       : c.read(op.getLatent(), whole);
  }

  void prepare(RegionComposer &c) override {
    MatrixLayout pool = getOperands(op.getCache(), c.frame.setting)[0].layout;
    if (pool.hasScales())
      top = c.reduce(
          "maximum", op.getLatent(), pool.format.tileColumns, Reduction::Max,
          [&](RowSlice place) { return getMagnitudes(readJoined(c, place)); },
          pool.columns);
  }

  void store(RegionComposer &c, OpResult, const Matrix *) override {
    PagedBatch batch(c.frame, op.getBatch());
    Matrix pool = c.frame.get(getOperands(op.getCache(), c.frame.setting)[0]);
    int64_t ratio = op.getType().getRatio(), left = getWidth(op.getLatent());
    for (auto [index, rows] : llvm::enumerate(getStored())) {
      auto write = [&](RowSlice place) {
        Scalar position = batch.getPosition(place.row);
        auto put = [&] {
          Scalars values = c.read(rows, place);
          append(c, pool, batch.findEntry(place.row, position / ratio, ratio),
                 place.at(place.column + index * left), values, top);
        };
        // Of the tokens that share an entry, only the last may write it.
        ratio == 1 ? put()
                   : c.b.when(((position + 1) % ratio == 0) |
                                  (position + 1 == batch.getLength(place.row)),
                              put);
      };
      c.forEachPlace(
          rows, write,
          std::gcd(left, top ? pool.format.tileColumns : pool.columns),
          pool.format.getBits());
    }
  }

  RegionComposer::Statistic top;
};
} // namespace

bool rlx::hasScaledCache(Operation *write) {
  Scaling scaling = getFormat(write->getResult(0)).scaling;
  return scaling != Scaling::None && scaling != Scaling::Tensor;
}

ArrayRef<RowOpKind> rlx::getCacheOps() {
  return listRowOps<CacheWrite, LatentWrite>();
}
