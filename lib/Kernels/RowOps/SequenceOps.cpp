//===- SequenceOps.cpp - The code of ops that need the batch --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Attention/PagedCache.h"
#include "Kernels/Builder/RegionComposer.h"
#include "Rlx/Dialect/Formulas.h"
#include "Rlx/Dialect/Rope.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

namespace {
struct LastToken : RowOpOf<LastTokenOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult result, RowSlice place) override {
    int64_t run =
        c.frame.getLayout(op.getInput()).rows / c.frame.getLayout(result).rows;
    place.row = c.frame.setting.batch.isRagged
                    ? PagedBatch(c.frame, op.getBatch()).getWantedRow(place.row)
                    : (place.row + 1) * run - 1;
    return c.read(op.getInput(), place);
  }
};

struct PositionScale : RowOpOf<PositionScaleOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalar factor = getPositionFactor(
        op, PagedBatch(c.frame, op.getBatch()).getPosition(place.row));
    return llvm::map_to_vector(c.read(op.getInput(), place),
                               [&](Scalar x) { return x * factor; });
  }
};

struct Rope : RowOpOf<RopeOp> {
  using RowOpOf::RowOpOf;
  int64_t getHeadDim() const { return static_cast<int64_t>(op.getHeadDim()); }

  int64_t countTiles(bool isFolded) const override {
    bool hasAdjacentPairs =
        isFolded || (op.getInterleaved() && getHeadDim() % 2 == 0);
    int64_t width = 0;
    for (Value result : op.getResults())
      width = std::gcd(width, getWidth(result));
    return width / (hasAdjacentPairs ? 2 : getHeadDim());
  }
  Folds getFolds() const override {
    Folds folds;
    if (op.getInterleaved() || getHeadDim() % 2 != 0)
      return folds;
    for (OpResult result : op->getResults())
      for (Value value :
           {Value(result), op->getOperand(result.getResultNumber())})
        folds[value] = {getHeadDim(), op.getRotatedWidth()};
    return folds;
  }

  void prepare(RegionComposer &) override {
    table = std::optional<RopeTable>(getRopeTable(op)).value_or(RopeTable());
  }

  Scalars getAngles(RegionComposer &c, RowSlice place, Scalar firstPair) const {
    auto read = [&](ArrayRef<float> constants) {
      return c.frame
          .get({{},
                "rope.frequencies",
                {{Element::F32}, 1, std::ssize(constants)},
                constants.vec()})
          .read(c.b.integer(0), firstPair, place.length);
    };
    PagedBatch batch(c.frame, op.getBatch());
    Scalars angles = read(table.frequencies);
    if (table.growth || !table.longFrequencies.empty()) {
      Scalar length = batch.getLength(place.row).toFloat();
      Scalars stretched = table.growth ? angles : read(table.longFrequencies);
      for (auto [index, angle] : llvm::enumerate(angles)) {
        if (table.growth) {
          Scalar logRatio = (*table.growth * (length / table.shortLength - 1))
                                .apply<math::Log1pOp>();
          Scalar share = (firstPair + index).toFloat() /
                         std::max<size_t>(table.frequencies.size() - 1, 1);
          stretched[index] = angle / exp(logRatio * share);
        }
        angle = select(table.shortLength < length, stretched[index], angle);
      }
    }
    Scalar position = batch.getPosition(place.row).toFloat();
    for (Scalar &angle : angles)
      angle = angle * position;
    return angles;
  }

  Scalars compute(RegionComposer &c, OpResult result, RowSlice whole) override {
    Value input = op->getOperand(result.getResultNumber());
    int64_t pairs = op.getRotatedWidth() / 2;
    int64_t apart = op.getInterleaved() ? 1 : pairs;
    return readInPieces(
        whole, std::gcd(apart, getHeadDim()), [&](RowSlice place) {
          Scalar within = place.column % getHeadDim();
          Scalar isRotated = within < 2 * pairs;
          Scalar isFirst = within / apart % 2 == 0;
          Scalar other =
              select(isFirst, place.column + apart, place.column - apart);
          Scalars values = c.read(input, place);
          Scalars partners =
              c.read(input, place.at(select(isRotated, other, place.column)));
          Scalars angles = getAngles(
              c, place, (op.getInterleaved() ? within / 2 : within) % pairs);
          for (auto [value, partner, angle] :
               llvm::zip_equal(values, partners, angles)) {
            Scalar turned = value * angle.apply<math::CosOp>() +
                            select(isFirst, 0 - partner, partner) *
                                angle.apply<math::SinOp>();
            value = select(isRotated, turned * table.magnitude, value);
          }
          return values;
        });
  }

  RopeTable table;
};
} // namespace

ArrayRef<RowOpKind> rlx::getSequenceOps() {
  return listRowOps<LastToken, PositionScale, Rope>();
}
