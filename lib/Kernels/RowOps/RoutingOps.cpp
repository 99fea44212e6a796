//===- RoutingOps.cpp - The code of ops that choose experts ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Builder/RegionComposer.h"
#include "Rlx/Dialect/Formulas.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;
using Statistic = RegionComposer::Statistic;

/// Of equals, the one with the lower index is ahead.
static Scalar isAhead(Scalar merit, Scalar index, Scalar own, Scalar ownIndex) {
  return (own < merit) | ((own == merit) & (index < ownIndex));
}

/// Gives the `sparsemixer` score of the expert in a place's column.
static Statistic mixSparsely(RegionComposer &c, Value logits, double margin) {
  KernelBuilder &b = c.b;
  int64_t experts = getWidth(logits);
  Matrix table = c.tabulate("logits", logits, experts, [&](RowSlice place) {
    return c.read(logits, place)[0];
  });
  Matrix scores =
      c.tabulate("mixer scores", logits, experts, [&](RowSlice place) {
        Scalar own = table.readOne(place.slot, place.column);
        auto addTerm = [&](Scalar other, ValueRange sum) -> Values {
          Scalar logit = table.readOne(place.slot, other);
          return {b.wrap(sum[0]) +
                  select(isAhead(logit, other, own, place.column), b.real(0),
                         getMixerTerm(own, logit, margin))};
        };
        return 1 / b.wrap(b.repeat(experts, Value(b.real(0)), addTerm)[0]);
      });
  return
      [=](RowSlice place) { return scores.readOne(place.slot, place.column); };
}

/// Has the block do what the scoring needs, and then gives the score of the
/// expert in a place's column.
static Statistic prepareScores(RegionComposer &c, Scoring scoring, Value logits,
                               double margin = 0) {
  if (scoring == Scoring::SparseMixer)
    return mixSparsely(c, logits, margin);
  if (scoring != Scoring::Softmax)
    return [=, &c](RowSlice place) {
      return scoreAlone(scoring, c.read(logits, place)[0]);
    };
  int64_t experts = getWidth(logits);
  Statistic top =
      c.reduce("maximum", logits, experts, Reduction::Max,
               [&](RowSlice place) { return c.read(logits, place); });
  Statistic total = c.reduce(
      "softmax sum", logits, experts, Reduction::Sum, [&](RowSlice place) {
        Scalar best = top(place);
        return llvm::map_to_vector(c.read(logits, place),
                                   [&](Scalar x) { return exp(x - best); });
      });
  return [=, &c](RowSlice place) {
    return exp(c.read(logits, place)[0] - top(place)) / total(place);
  };
}

/// What normalizes the weights of a token's `count` experts.
static Scalar sumScores(KernelBuilder &b, const Statistic &score,
                        RowSlice place, int64_t count,
                        const Statistic &readId) {
  Scalar sum = b.real(1e-20);
  for (int64_t choice = 0; choice < count; ++choice)
    sum = sum + score(place.at(readId(place.at(b.integer(choice)))));
  return sum;
}

namespace {
struct HashRoute : RowOpOf<HashRouteOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }
  void prepare(RegionComposer &c) override {
    score = prepareScores(c, op.getScoring(), op.getLogits());
  }

  Scalars compute(RegionComposer &c, OpResult result, RowSlice whole) override {
    Matrix table = c.frame.get(op.getTable());
    Scalar token = c.readOne(op.getTokens(), whole, c.b.integer(0));
    auto readId = [&](RowSlice place) {
      Scalar id =
          table.readOne(min(max(token, 0), table.rows - 1), place.column);
      return min(max(id, 0), getWidth(op.getLogits()) - 1);
    };
    return readInPieces(whole, 1, [&](RowSlice place) -> Scalars {
      Scalar id = readId(place);
      if (result == op.getIds())
        return {id};
      Scalar weight = op.getFactor() * score(place.at(id));
      return {weight / sumScores(c.b, score, place, table.columns, readId)};
    });
  }

  Statistic score;
};

/// Each thread counts the experts that are ahead of its own.
struct TopK : RowOpOf<TopKOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }

  static Scalar countAhead(KernelBuilder &b, const Matrix &merits, Scalar slot,
                           Scalar column) {
    Scalar own = merits.readOne(slot, column);
    return b.wrap(b.unroll(merits.columns, 4, Value(b.integer(0)),
                           [&](Scalar other, ValueRange count) -> Values {
                             Scalar merit = merits.readOne(slot, other);
                             return {b.wrap(count[0]) +
                                     select(isAhead(merit, other, own, column),
                                            b.integer(1), 0)};
                           })[0]);
  }

  Matrix keepBestGroups(RegionComposer &c, const Matrix &merits,
                        int64_t groups) const {
    KernelBuilder &b = c.b;
    int64_t size = merits.columns / groups;
    Matrix ofGroups =
        c.tabulate("group scores", op.getLogits(), groups, [&](RowSlice place) {
          Values best = b.repeat(
              size, Values(2, b.real(-HUGE_VAL)),
              [&](Scalar index, ValueRange two) -> Values {
                Scalar merit =
                    merits.readOne(place.slot, place.column * size + index);
                return {max(b.wrap(two[0]), merit),
                        max(b.wrap(two[1]), min(b.wrap(two[0]), merit))};
              });
          return (op.getBias() || op.getGroupPairs()) && size > 1
                     ? b.wrap(best[0]) + b.wrap(best[1])
                     : b.wrap(best[0]);
        });
    return c.tabulate(
        "best groups", op.getLogits(), merits.columns, [&](RowSlice place) {
          Scalar isKept =
              countAhead(b, ofGroups, place.slot, place.column / size) <
              op.getTopGroups().value_or(1);
          return select(isKept, merits.readOne(place.slot, place.column),
                        -HUGE_VAL);
        });
  }

  void prepare(RegionComposer &c) override {
    Value logits = op.getLogits();
    int64_t experts = getWidth(logits);
    score = prepareScores(c, op.getScoring(), logits, op.getMargin());
    // Logits give the same order as scores, and do not round to ties. A NaN
    // comes last, so that the ids are those of experts whatever happens.
    Matrix merits =
        c.tabulate("routing scores", logits, experts, [&](RowSlice place) {
          Scalar merit = op.getBias() || op.getGroupPairs()
                             ? score(place)
                             : c.read(logits, place)[0];
          if (op.getBias())
            merit = merit + c.readVector(op.getBias(), place.column, 1)[0];
          return select(merit == merit, merit, -HUGE_VAL);
        });
    if (auto groups = static_cast<int64_t>(op.getGroups().value_or(1));
        groups > 1)
      merits = keepBestGroups(c, merits, groups);

    c.b.step("Rank the experts");
    Matrix ids =
        Matrix::reserve(c.b, "chosen experts",
                        {{Element::I32}, c.patch.slots, getWidth(op.getIds())});
    c.forEachEntry(logits, experts, [&](RowSlice place) {
      Scalar rank = countAhead(c.b, merits, place.slot, place.column);
      c.b.when(rank < ids.columns,
               [&] { ids.write(place.slot, rank, place.column); });
    });
    c.b.barrier();
    readId = [ids](RowSlice place) {
      return ids.readOne(place.slot, place.column);
    };
  }

  Scalars compute(RegionComposer &c, OpResult result, RowSlice whole) override {
    return readInPieces(whole, 1, [&](RowSlice place) -> Scalars {
      Scalar id = readId(place);
      if (result == op.getIds())
        return {id};
      Scalar weight = score(place.at(id));
      if (op.getNormalize())
        weight =
            weight / sumScores(c.b, score, place, getWidth(result), readId);
      if (FloatAttr factor = op.getFactorAttr())
        weight = weight * factor.getValueAsDouble();
      return {op.getScales() ? weight * c.readVector(op.getScales(), id, 1)[0]
                             : weight};
    });
  }

  Statistic score, readId;
};

struct ZeroExperts : RowOpOf<ZeroExpertsOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalar gain = c.b.real(0);
    for (int64_t choice = 0; choice < getWidth(op.getIds()); ++choice) {
      Scalar id = c.readOne(op.getIds(), place, c.b.integer(choice));
      Scalar weight = c.readOne(op.getWeights(), place, c.b.integer(choice));
      gain = select(id < op.getFirst(), gain, gain + weight);
    }
    return llvm::map_to_vector(c.read(op.getInput(), place),
                               [&](Scalar x) { return x * gain; });
  }
};
} // namespace

ArrayRef<RowOpKind> rlx::getRoutingOps() {
  return listRowOps<HashRoute, TopK, ZeroExperts>();
}
