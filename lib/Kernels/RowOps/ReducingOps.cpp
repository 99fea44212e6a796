//===- ReducingOps.cpp - The code of ops that reduce a row ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/RegionComposer.h"
#include "Rlx/Dialect/Formulas.h"
#include "Rlx/Dialect/Fusion.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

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
        value = value * activate(ActivationKind::Silu, gate);
  }
  Scalars readCentred(RegionComposer &c, RowSlice place) const {
    Scalars values = c.read(op.getInput(), place);
    applyGate(c, place, values, Gating::Before);
    if (sum) {
      Scalar mean = sum(place) / op.getGroupWidth();
      for (Scalar &value : values)
        value = value - mean;
    }
    return values;
  }

  void prepare(RegionComposer &c) override {
    if (op.getKind() == NormKind::Layer)
      sum = c.reduce("sum", op, op.getGroupWidth(), Reduction::Sum,
                     [&](RowSlice place) { return readCentred(c, place); });
    squares =
        c.reduce("sum of squares", op, op.getGroupWidth(), Reduction::Sum,
                 [&](RowSlice place) {
                   return llvm::map_to_vector(readCentred(c, place),
                                              [](Scalar x) { return x * x; });
                 });
  }

  Scalars compute(RegionComposer &c, OpResult, RowSlice whole) override {
    return readInPieces(whole, op.getGroupWidth(), [&](RowSlice place) {
      auto readLearned = [&](Value weight) {
        return c.readVector(weight, place.column % getWidth(weight),
                            place.length);
      };
      Scalars values = readCentred(c, place);
      Scalar factor = 1 / sqrt(squares(place) / op.getGroupWidth() +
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
      return values;
    });
  }

  RegionComposer::Statistic sum, squares;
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

/// Each thread counts the experts that are ahead of its own.
struct TopK : RowOpOf<TopKOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }

  Scalar getScore(RegionComposer &c, RowSlice place, Scalar expert) const {
    Scalar logit = c.readOne(op.getLogits(), place, expert);
    return top ? exp(logit - top(place)) / total(place) : sigmoid(logit);
  }

  /// Fills a table with a row for each slot, and waits for it.
  Matrix tabulate(RegionComposer &c, StringRef name, int64_t columns,
                  function_ref<Scalar(RowSlice)> entry) const {
    c.b.step("Find the " + name);
    Matrix table =
        Matrix::reserve(c.b, name, {{Element::F32}, c.patch.slots, columns});
    forEachEntry(c, columns, [&](RowSlice place) {
      table.write(place.slot, place.column, entry(place));
    });
    return table;
  }
  void forEachEntry(RegionComposer &c, int64_t columns,
                    function_ref<void(RowSlice)> body) const {
    c.b.distribute(c.patch.slots * columns, c.patch.threads, [&](Scalar index) {
      body(c.getPlace(op.getLogits(), index / columns, index % columns));
    });
    c.b.barrier();
  }

  static Scalar countAhead(KernelBuilder &b, const Matrix &merits, Scalar slot,
                           Scalar column) {
    Scalar own = merits.readOne(slot, column);
    return b.wrap(b.unroll(
        merits.columns, 4, Value(b.integer(0)),
        [&](Scalar other, ValueRange count) -> Values {
          Scalar merit = merits.readOne(slot, other);
          return {b.wrap(count[0]) +
                  select((own < merit) | ((own == merit) & (other < column)),
                         b.integer(1), 0)};
        })[0]);
  }

  Matrix keepBestGroups(RegionComposer &c, const Matrix &merits,
                        int64_t groups) const {
    KernelBuilder &b = c.b;
    int64_t size = merits.columns / groups;
    Matrix ofGroups = tabulate(c, "group scores", groups, [&](RowSlice place) {
      Values best =
          b.repeat(size, Values(2, b.real(-HUGE_VAL)),
                   [&](Scalar index, ValueRange two) -> Values {
                     Scalar merit = merits.readOne(place.slot,
                                                   place.column * size + index);
                     return {max(b.wrap(two[0]), merit),
                             max(b.wrap(two[1]), min(b.wrap(two[0]), merit))};
                   });
      return op.getBias() && size > 1 ? b.wrap(best[0]) + b.wrap(best[1])
                                      : b.wrap(best[0]);
    });
    return tabulate(c, "best groups", merits.columns, [&](RowSlice place) {
      Scalar isKept = countAhead(b, ofGroups, place.slot, place.column / size) <
                      op.getTopGroups().value_or(1);
      return select(isKept, merits.readOne(place.slot, place.column),
                    -HUGE_VAL);
    });
  }

  void prepare(RegionComposer &c) override {
    Value logits = op.getLogits();
    int64_t experts = getWidth(logits);
    if (op.getScoring() == Scoring::Softmax) {
      top = c.reduce("maximum", logits, experts, Reduction::Max,
                     [&](RowSlice place) { return c.read(logits, place); });
      total = c.reduce(
          "softmax sum", logits, experts, Reduction::Sum, [&](RowSlice place) {
            Scalar best = top(place);
            return llvm::map_to_vector(c.read(logits, place),
                                       [&](Scalar x) { return exp(x - best); });
          });
    }
    // Logits give the same order as scores, and do not round to ties. A NaN
    // comes last, so that the ids are those of experts whatever happens.
    Matrix merits = tabulate(c, "routing scores", experts, [&](RowSlice place) {
      Scalar merit = op.getBias()
                         ? getScore(c, place, place.column) +
                               c.readVector(op.getBias(), place.column, 1)[0]
                         : c.readOne(logits, place, place.column);
      return select(merit == merit, merit, -HUGE_VAL);
    });
    if (auto groups = static_cast<int64_t>(op.getGroups().value_or(1));
        groups > 1)
      merits = keepBestGroups(c, merits, groups);

    c.b.step("Rank the experts");
    Matrix ids =
        Matrix::reserve(c.b, "chosen experts",
                        {{Element::I32}, c.patch.slots, getWidth(op.getIds())});
    forEachEntry(c, experts, [&](RowSlice place) {
      Scalar rank = countAhead(c.b, merits, place.slot, place.column);
      c.b.when(rank < ids.columns,
               [&] { ids.write(place.slot, rank, place.column); });
    });
    readId = [ids](Scalar slot, Scalar choice) {
      return ids.readOne(slot, choice);
    };
  }

  Scalars compute(RegionComposer &c, OpResult result, RowSlice whole) override {
    return readInPieces(whole, 1, [&](RowSlice place) -> Scalars {
      Scalar id = readId(place.slot, place.column);
      if (result == op.getIds())
        return {id};
      Scalar weight = getScore(c, place, id);
      if (op.getNormalize()) {
        Scalar sum = c.b.real(1e-20);
        for (int64_t choice = 0; choice < getWidth(result); ++choice)
          sum =
              sum + getScore(c, place, readId(place.slot, c.b.integer(choice)));
        weight = weight / sum;
      }
      if (FloatAttr factor = op.getFactorAttr())
        weight = weight * factor.getValueAsDouble();
      return {op.getScales() ? weight * c.readVector(op.getScales(), id, 1)[0]
                             : weight};
    });
  }

  RegionComposer::Statistic top, total;
  std::function<Scalar(Scalar, Scalar)> readId;
};
} // namespace

ArrayRef<RowOpKind> rlx::getReducingOps() {
  return listRowOps<Argmax, Norm, Quantize, TopK>();
}
