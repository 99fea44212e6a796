//===- ReducingOps.cpp - The code of ops that reduce a row ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/RegionComposer.h"
#include "Moments.h"
#include "Rlx/Dialect/Formulas.h"
#include "Rlx/Dialect/Fusion.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

/// The largest magnitude of each row of what a quantizer with one scale takes.
static Operand getMaximaOperand(Operation *op, const Extents &extents) {
  return {op->getResult(0),
          ".maxima",
          {{Element::F32}, 1, getLayout(op->getOperand(0), extents).rows}};
}

/// Of each `group` columns of `input`.
static RegionComposer::Statistic
findLargestMagnitude(RegionComposer &c, Value input, int64_t group) {
  return c.reduce("maximum", input, group, Reduction::Max, [&](RowSlice place) {
    return llvm::map_to_vector(
        c.read(input, place), [](Scalar x) { return x.apply<math::AbsFOp>(); });
  });
}

Kernel rlx::buildMaxima(Operation *op, const KernelSetting &setting) {
  constexpr int64_t threads = 128;
  KernelFrame frame(setting, {op});
  KernelBuilder &b = frame.b;
  Value input = op->getOperand(0);
  RegionComposer c(frame, {.threads = threads,
                           .slots = 1,
                           .getRow = [&](Scalar) { return b.block(0); },
                           .tile = b.integer(0),
                           .choices = countChoices(input)});
  // The arguments are in the order of their first use.
  frame.get(input);
  Matrix maxima = frame.get(getMaximaOperand(op, setting.extents));
  auto store = [&](function_ref<Scalar()> find) {
    b.when(b.thread() == 0,
           [&] { maxima.write(b.integer(0), b.block(0), find()); });
  };
  // An unused row must not count.
  if (frame.countRows(input))
    store([&] { return b.real(0); });
  frame.ifUsed(input, b.block(0), [&] {
    RegionComposer::Statistic top =
        findLargestMagnitude(c, input, getWidth(input));
    b.enterEpilogue();
    b.step("Store the maximum");
    store([&] { return top(c.getPlace(input, b.integer(0), b.integer(0))); });
  });
  return frame.finish("maxima",
                      Twine(maxima.columns) + "x" + Twine(getWidth(input)),
                      {maxima.columns, 1, 1}, threads);
}

namespace {
struct Argmax : RowOpOf<ArgmaxOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }

  // Counted from the end, so that the first of equals wins. So does a NaN.
  void prepare(RegionComposer &c) override {
    Value input = op.getInput();
    int64_t width = getWidth(input);
    RegionComposer::Statistic top =
        c.reduce("maximum", input, width, Reduction::Max,
                 [&](RowSlice place) { return c.read(input, place); });
    distance = c.reduce(
        "first index", input, width, Reduction::Max, [&](RowSlice place) {
          Scalars values = c.read(input, place);
          Scalar best = top(place);
          for (auto [index, x] : llvm::enumerate(values)) {
            Scalar own = (width - 1 - index - place.column).toFloat();
            x = select(x == x, select(x == best, own, 0), own);
          }
          return values;
        });
  }
  Scalars compute(RegionComposer &, OpResult, RowSlice place) override {
    return {getWidth(op.getInput()) - 1 - distance(place).toInteger()};
  }

  RegionComposer::Statistic distance;
};

struct Norm : RowOpOf<NormOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override {
    return getWidth(op) / op.getGroupWidth();
  }

  void applyGate(RegionComposer &c, RowSlice place, Scalars &values,
                 Gating when) const {
    if (op.getGating() == when)
      for (auto [value, gate] :
           llvm::zip_equal(values, c.read(op.getGate(), place)))
        value = value * getGateFactor(when, gate);
  }

  std::vector<Kernel> buildSetUp(const KernelSetting &setting) override {
    return moments.buildSetUp(setting);
  }
  void prepare(RegionComposer &c) override { moments.prepare(c); }

  Scalars compute(RegionComposer &c, OpResult, RowSlice whole) override {
    return readInPieces(whole, op.getGroupWidth(), [&](RowSlice place) {
      auto readLearned = [&](Value weight) {
        return c.readVector(weight, place.column % getWidth(weight),
                            place.length);
      };
      Scalars values = moments.readCentred(c, place);
      Scalar factor = 1 / sqrt(moments.getVariance(place) +
                               op.getEpsilon().convertToDouble());
      for (Scalar &value : values)
        value = value * factor;
      if (op.getWeight())
        for (auto [value, weight] :
             llvm::zip_equal(values, readLearned(op.getWeight())))
          value = value * (op.getUnitOffset() ? weight + 1 : weight);
      if (op.getBias())
        for (auto [value, bias] :
             llvm::zip_equal(values, readLearned(op.getBias())))
          value = value + bias;
      applyGate(c, place, values, Gating::After);
      applyGate(c, place, values, Gating::SigmoidAfter);
      return values;
    });
  }

  Moments moments{op, op.getGroupWidth(),
                  static_cast<int64_t>(op.getRanks().value_or(1)),
                  /*isCentred=*/op.getKind() == NormKind::Layer,
                  [this](RegionComposer &c, RowSlice place) {
                    Scalars values = c.read(op.getInput(), place);
                    applyGate(c, place, values, Gating::Before);
                    return values;
                  }};
};

/// Only anchors take its result, and they read it from memory.
struct Quantize : RowOpOf<QuantizeOp> {
  using RowOpOf::RowOpOf;
  NumberFormat getFormat() const { return op.getType().getFormat(); }
  int64_t getGroupWidth() const {
    return getFormat().getGroupWidth(getWidth(op));
  }

  int64_t countTiles(bool) const override {
    int64_t perByte = 8 / getFormat().getBits();
    return getWidth(op) / (getFusionKind(op) == FusionKind::RowReduction
                               ? getGroupWidth()
                               : perByte);
  }

  void prepare(RegionComposer &c) override {
    if (getFusionKind(op) == FusionKind::RowReduction) {
      top = findLargestMagnitude(c, op.getInput(), getGroupWidth());
    } else if (getFusionKind(op) == FusionKind::None) {
      Matrix maxima = c.frame.get(getMaximaOperand(op, c.frame.extents));
      top = c.reduce(
          "maximum", op, maxima.columns, Reduction::Max,
          [&](RowSlice place) {
            return maxima.read(c.b.integer(0), place.column, place.length);
          },
          maxima.columns);
    }
  }

  void store(RegionComposer &c, OpResult result,
             const Matrix *shared) override {
    Matrix target = shared ? *shared : c.frame.get(result);
    const NumberFormat &format = target.format;
    auto write = [&](RowSlice place) {
      Scalar scale = op.getScale()
                         ? c.readVector(op.getScale(), c.b.integer(0), 1)[0]
                     : top ? chooseScale(top(place), format)
                           : c.b.real(1);
      scale = roundTo(c.b, scale, format.getScaleElement());
      Scalars values = c.read(op.getInput(), place);
      for (Scalar &value : values)
        value = select(scale == 0, scale,
                       roundElement(value / scale, format.element));
      Scalar row = shared ? place.slot : place.row;
      target.write(row, place.column, values);
      Scalar offset = format.scaling == Scaling::Tensor
                          ? row | place.column
                          : place.column % getGroupWidth();
      c.b.when(offset == 0,
               [&] { target.writeScale(row, place.column, scale); });
    };
    c.forEachPlace(result, write, getGroupWidth());
  }

  RegionComposer::Statistic top;
};

struct Sparsify : RowOpOf<SparsifyOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }
  std::vector<Kernel> buildSetUp(const KernelSetting &setting) override {
    return moments.buildSetUp(setting);
  }
  void prepare(RegionComposer &c) override { moments.prepare(c); }

  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalar variance = moments.getVariance(place);
    return llvm::map_to_vector(moments.readCentred(c, place), [&](Scalar x) {
      return sparsify(op, x, variance);
    });
  }

  Moments moments{
      op, getWidth(op), static_cast<int64_t>(op.getRanks().value_or(1)),
      /*isCentred=*/true, [this](RegionComposer &c, RowSlice place) {
        return c.read(op.getInput(), place);
      }};
};
} // namespace

ArrayRef<RowOpKind> rlx::getReducingOps() {
  return listRowOps<Argmax, Norm, Quantize, Sparsify>();
}
