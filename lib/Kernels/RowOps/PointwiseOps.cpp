//===- PointwiseOps.cpp - The code of pointwise ops -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Builder/RegionComposer.h"
#include "Rlx/Dialect/Formulas.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

namespace {
struct Activation : RowOpOf<ActivationOp> {
  using RowOpOf::RowOpOf;
  bool isPacked() const { return op.isGated() && !op.getUp(); }
  bool alternates() const { return op.alternates(); }

  int64_t countTiles(bool isFolded) const override {
    if (!isPacked())
      return 0;
    return isFolded || alternates() ? getWidth(op) : 1;
  }
  Folds getFolds() const override {
    Folds folds;
    if (isPacked() && !alternates())
      folds[op.getInput()] = {2 * getWidth(op), 2 * getWidth(op)};
    return folds;
  }

  std::pair<Scalars, Scalars> readGatesAndUps(RegionComposer &c,
                                              RowSlice place) {
    Value input = op.getInput();
    if (op.getUp() && getWidth(input) == 1)
      return {Scalars(place.length, c.readOne(input, place, c.b.integer(0))),
              c.read(op.getUp(), place)};
    if (op.getUp())
      return {c.read(input, place), c.read(op.getUp(), place)};
    if (!alternates())
      return {c.read(input, place),
              c.read(input, place.at(place.column + getWidth(op)))};
    std::pair<Scalars, Scalars> halves;
    for (auto [index, value] : llvm::enumerate(
             c.read(input, place.at(place.column * 2, 2 * place.length))))
      (index % 2 == 0 ? halves.first : halves.second).push_back(value);
    return halves;
  }

  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    if (!op.isGated())
      return llvm::map_to_vector(c.read(op.getInput(), place), [&](Scalar x) {
        return activate(op.getKind(), x);
      });
    auto [values, ups] = readGatesAndUps(c, place);
    for (auto [value, up] : llvm::zip_equal(values, ups))
      value = applyGate(op, value, up);
    return values;
  }
};

struct Add : RowOpOf<AddOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalars values = c.read(op.getLhs(), place);
    for (auto [value, other] :
         llvm::zip_equal(values, c.read(op.getRhs(), place)))
      value = value + other;
    return values;
  }
};

struct Blend : RowOpOf<BlendOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    int64_t choices = countChoices(op.getInput());
    Scalars sums(place.length, c.b.real(0));
    for (int64_t choice = 0; choice < choices; ++choice) {
      Scalar weight = op.getWeights() ? c.readOne(op.getWeights(), place,
                                                  c.b.integer(choice))
                                      : c.b.real(1);
      RowSlice own{place.slot * choices + choice, place.row * choices + choice,
                   place.column, place.length};
      for (auto [sum, term] : llvm::zip_equal(sums, c.read(op.getInput(), own)))
        sum = fma(term, weight, sum);
    }
    return sums;
  }
};

struct Concat : RowOpOf<ConcatOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override { return 1; }
  Scalars compute(RegionComposer &c, OpResult, RowSlice whole) override {
    return c.readSideBySide(op.getLhs(), op.getRhs(), whole);
  }
};

struct Embed : RowOpOf<EmbedOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalar token = c.readOne(op.getTokens(), place, c.b.integer(0));
    Matrix table = c.frame.get(op.getWeight());
    if (op.getOffset())
      token = token + op.getOffset();
    if (op.getRanks())
      token = token - c.frame.getRank("tensor_rank") * table.rows;
    Scalar row = min(max(token, 0), table.rows - 1);
    return llvm::map_to_vector(
        table.read(row, place.column, place.length),
        [&](Scalar x) { return select(row == token, x, 0); });
  }
};

struct Scale : RowOpOf<ScaleOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    Scalars values = c.read(op.getInput(), place);
    for (Scalar &value : values)
      value = value * op.getFactor().convertToDouble();
    if (Value weight = op.getWeight())
      for (auto [value, factor] : llvm::zip_equal(
               values, readInPieces(place, getWidth(weight), [&](RowSlice own) {
                 return c.readVector(weight, own.column % getWidth(weight),
                                     own.length);
               })))
        value = value * factor;
    return values;
  }
};

struct Softcap : RowOpOf<SoftcapOp> {
  using RowOpOf::RowOpOf;
  Scalars compute(RegionComposer &c, OpResult, RowSlice place) override {
    return llvm::map_to_vector(c.read(op.getInput(), place), [&](Scalar x) {
      return softcap(x, op.getCap().convertToDouble());
    });
  }
};

struct Split : RowOpOf<SplitOp> {
  using RowOpOf::RowOpOf;
  int64_t countTiles(bool) const override {
    return static_cast<int64_t>(op.getGroups());
  }
  Scalars compute(RegionComposer &c, OpResult piece, RowSlice whole) override {
    int64_t groups = countTiles(false);
    int64_t run = getWidth(op.getInput()) / groups;
    int64_t width = getWidth(piece) / groups;
    int64_t start = 0;
    for (Value earlier : op.getPieces().take_front(piece.getResultNumber()))
      start += getWidth(earlier) / groups;
    return readInPieces(
        whole, std::gcd(std::gcd(run, width), start), [&](RowSlice place) {
          return c.read(op.getInput(), place.at(place.column / width * run +
                                                place.column % width + start));
        });
  }
};
} // namespace

ArrayRef<RowOpKind> rlx::getPointwiseOps() {
  return listRowOps<Activation, Add, Blend, Concat, Embed, Scale, Softcap,
                    Split>();
}
