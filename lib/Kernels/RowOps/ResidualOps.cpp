//===- ResidualOps.cpp - The code of ops on residual streams --------------===//
// SPDX-License-Identifier: Apache-2.0

// None of these is ever fused. Their operands are therefore in memory, where
// any tile can read any column.

#include "Kernels/Builder/RegionComposer.h"
#include "Rlx/Dialect/Formulas.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;
using Statistic = RegionComposer::Statistic;

static Scalars multiply(Scalars values, ArrayRef<Scalar> factors) {
  for (auto [value, factor] : llvm::zip_equal(values, factors))
    value = value * factor;
  return values;
}

static void addScaled(Scalars &sums, ArrayRef<Scalar> terms, Scalar factor) {
  for (auto [sum, term] : llvm::zip_equal(sums, terms))
    sum = fma(term, factor, sum);
}

static Statistic findMeanSquare(RegionComposer &c, Value rows) {
  int64_t width = getWidth(rows);
  Statistic sum = c.reduce("sum of squares", rows, width, Reduction::Sum,
                           [&](RowSlice place) {
                             Scalars values = c.read(rows, place);
                             return multiply(values, values);
                           });
  return [=](RowSlice place) { return sum(place) / width; };
}

/// The sum of `count` streams that lie side by side, each with its weight.
static Scalars sumStreams(RegionComposer &c, Value streams, int64_t count,
                          RowSlice place,
                          function_ref<Scalar(Scalar)> getWeight) {
  int64_t width = getWidth(streams) / count;
  return c.b.wrapAll(c.b.unroll(
      count, 4, Values(place.length, c.b.real(0)),
      [&](Scalar stream, ValueRange carried) {
        Scalars sums = c.b.wrapAll(carried);
        addScaled(sums,
                  c.read(streams, place.at(stream * width + place.column)),
                  getWeight(stream));
        return llvm::to_vector_of<Value>(sums);
      }));
}

namespace {
struct AttendResiduals : RowOpOf<AttendResidualsOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }

  void prepare(RegionComposer &c) override {
    for (Value source : op.getSources()) {
      Statistic meanSquare = findMeanSquare(c, source);
      Statistic product = c.reduce(
          "score", source, getWidth(source), Reduction::Sum,
          [&](RowSlice place) {
            Scalars terms = c.read(source, place);
            for (Value weight : {Value(op.getNorm()), Value(op.getQuery())})
              terms = multiply(
                  terms, c.readVector(weight, place.column, place.length));
            return terms;
          });
      scores.emplace_back([=, this](RowSlice place) {
        return product(place) / sqrt(meanSquare(place) + op.getEpsilon());
      });
    }
  }

  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalars logits;
    Scalar top = c.b.real(-HUGE_VAL), total = c.b.real(0);
    for (const Statistic &score : scores)
      top = max(top, logits.emplace_back(score(place)));
    for (Scalar logit : logits)
      total = total + exp(logit - top);
    Scalars sums(place.length, c.b.real(0));
    for (auto [source, logit] : llvm::zip_equal(op.getSources(), logits))
      addScaled(sums, c.read(source, place), exp(logit - top) / total);
    return sums;
  }

  SmallVector<Statistic> scores;
};

/// The weight is too large for one block to read quickly, so a launch before
/// the op's own gives each logit a block.
struct HyperConnect : RowOpOf<HyperConnectOp> {
  using RowOpOf::RowOpOf;

  Operand getLogits(const Extents &extents) const {
    return {op.getResult(),
            ".logits",
            {{Element::F32},
             extents.getRows(op.getResult()),
             getWidth(op.getBase())}};
  }

  void storeLogit(RegionComposer &c, Scalar index) const {
    Value streams = op.getStreams();
    Statistic meanSquare = findMeanSquare(c, streams);
    Statistic product = c.reduce(
        "product", streams, getWidth(streams), Reduction::Sum,
        [&](RowSlice place) {
          return multiply(c.read(streams, place),
                          c.frame.get(op.getWeight())
                              .read(index, place.column, place.length));
        });
    c.b.step("Store the logit");
    c.forEachEntry(streams, 1, [&](RowSlice place) {
      Scalar part = min(index / op.countStreams(), 2);
      c.frame.get(getLogits(c.frame.extents))
          .write(place.row, index,
                 getStreamLogit(op, product(place), meanSquare(place),
                                c.readVector(op.getScale(), part, 1)[0],
                                c.readVector(op.getBase(), index, 1)[0]));
    });
  }

  std::vector<Kernel> buildSetUp(const KernelSetting &setting) override {
    Operand logits = getLogits(setting.extents);
    int64_t count = logits.layout.columns;
    std::vector<Kernel> kernels;
    kernels.push_back(
        buildRowSetUp(setting, op, logits, count, [&](RegionComposer &c) {
          storeLogit(c, c.b.block(0) % count);
        }));
    return kernels;
  }

  Scalar readLogit(RegionComposer &c, RowSlice place, Scalar index) const {
    return c.frame.get(getLogits(c.frame.extents)).readOne(place.row, index);
  }

  /// Gives each row, or each column, of the mixing matrix to a thread. That
  /// replaces each entry by `update` of it and of the line's `reduction`.
  void updateLines(RegionComposer &c, const Matrix &matrix, bool takesRows,
                   Reduction reduction,
                   function_ref<Scalar(Scalar, Scalar)> update) const {
    KernelBuilder &b = c.b;
    int64_t count = op.countStreams();
    c.forEachEntry(op.getResult(), count, [&](RowSlice line) {
      auto locate = [&](Scalar at) {
        return takesRows ? line.column * count + at : at * count + line.column;
      };
      Scalar figure = b.wrap(b.unroll(
          count, 4, Value(b.real(reduction == Reduction::Sum ? 0 : -HUGE_VAL)),
          [&](Scalar at, ValueRange carried) -> Values {
            return {combine(reduction, b.wrap(carried[0]),
                            matrix.readOne(line.slot, locate(at)))};
          })[0]);
      b.unroll(count, 4, {}, [&](Scalar at, ValueRange) {
        matrix.write(line.slot, locate(at),
                     update(matrix.readOne(line.slot, locate(at)), figure));
        return Values();
      });
    });
    b.barrier();
  }

  // Sinkhorn's algorithm, after a softmax of each row.
  void prepare(RegionComposer &c) override {
    if (op.getIterations() == 0)
      return;
    int64_t count = op.countStreams();
    double floor = op.getFloor();
    Matrix matrix = c.tabulate(
        "mixing matrix", op.getResult(), count * count, [&](RowSlice entry) {
          return readLogit(c, entry, entry.column + 2 * count);
        });
    auto normalize = [&](bool takesRows) {
      updateLines(c, matrix, takesRows, Reduction::Sum,
                  [&](Scalar x, Scalar sum) { return x / (sum + floor); });
    };
    c.b.step("Balance the matrix");
    updateLines(c, matrix, /*takesRows=*/true, Reduction::Max,
                [](Scalar x, Scalar top) { return exp(x - top); });
    updateLines(c, matrix, /*takesRows=*/true, Reduction::Sum,
                [&](Scalar x, Scalar sum) { return x / sum + floor; });
    normalize(/*takesRows=*/false);
    c.b.repeat(static_cast<int64_t>(op.getIterations()) - 1, {},
               [&](Scalar, ValueRange) {
                 normalize(/*takesRows=*/true);
                 normalize(/*takesRows=*/false);
                 return Values();
               });
    readMixing = [=](RowSlice entry) {
      return matrix.readOne(entry.slot, entry.column % count * count +
                                            entry.column / count);
    };
  }

  Scalars compute(RegionComposer &c, OpResult result, RowSlice place) override {
    int64_t count = op.countStreams();
    if (result == op.getResult())
      return sumStreams(c, op.getStreams(), count, place, [&](Scalar stream) {
        return getStreamWeight(op, readLogit(c, place, stream));
      });
    return readInPieces(place, 1, [&](RowSlice entry) -> Scalars {
      if (result == op.getCoefficients().front())
        return {getStreamGain(op, readLogit(c, entry, entry.column + count))};
      return {readMixing(entry)};
    });
  }

  /// Of the transpose.
  Statistic readMixing;
};

struct MatchRms : RowOpOf<MatchRmsOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }

  void prepare(RegionComposer &c) override {
    own = findMeanSquare(c, op.getInput());
    wanted = findMeanSquare(c, op.getModel());
  }
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalar factor = getRmsRatio(op, wanted(place), own(place));
    return llvm::map_to_vector(c.read(op.getInput(), place),
                               [&](Scalar x) { return x * factor; });
  }

  Statistic own, wanted;
};

struct MixStreams : RowOpOf<MixStreamsOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice whole) override {
    auto count = static_cast<int64_t>(op.getCount());
    int64_t width = getWidth(op) / count;
    return readInPieces(whole, width, [&](RowSlice place) {
      Scalar target = place.column / width;
      RowSlice within = place.at(place.column % width);
      auto getMixing = [&](Scalar source) {
        Scalar entry =
            c.readOne(op.getMixing(), place, target * count + source);
        return op.getUnitOffset() ? select(source == target, entry + 1, entry)
                                  : entry;
      };
      Scalars sums = op.getMixing() ? sumStreams(c, op.getStreams(), count,
                                                 within, getMixing)
                                    : c.read(op.getStreams(), place);
      if (!op.getBranch())
        return sums;
      Scalar gain = c.b.real(1);
      if (op.getGains()) {
        gain = c.readOne(op.getGains(), place, target);
        gain = op.getUnitOffset() ? gain + 1 : gain;
      }
      addScaled(sums, c.read(op.getBranch(), within), gain);
      return sums;
    });
  }
};
} // namespace

ArrayRef<RowOpKind> rlx::getResidualOps() {
  return listRowOps<AttendResiduals, HyperConnect, MatchRms, MixStreams>();
}
