//===- Gemv.cpp - A few rows, at the speed of memory ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinFamilies.h"

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

/// Where the weight is k x n, the threads that stand side by side: a cache
/// line.
static constexpr int64_t threadsAcross = 8;

/// The columns of the result that a block computes.
static int64_t getGemvWidth(const MatrixLayout &weight, bool isWeightByColumns,
                            GemvChoice choice) {
  return isWeightByColumns ? threadsAcross * weight.getPieceLength()
                           : choice.rows * choice.warps;
}

/// A lane's piece of a row of an n x k weight. The inputs of several tokens
/// leave too few registers for the longest piece of a block format.
static int64_t getPieceAlong(const Gemm &product) {
  const Matrix &weight = product.weight;
  if (!weight.format.isBlockFormat() || product.m == 1)
    return weight.getPieceLength();
  return weight.getPieceLength(
      std::min<int64_t>(weight.format.getRowMultiple(), 64));
}

/// Adds the products of one piece of each weight row with each input row.
static Values accumulate(KernelBuilder &b, const Gemm &product,
                         ArrayRef<Scalar> weightRows, Scalar column,
                         ValueRange sums) {
  const Matrix &weight = product.weight;
  int64_t length = getPieceAlong(product);
  SmallVector<Matrix::Piece> pieces;
  for (Scalar row : weightRows)
    pieces.push_back(weight.load(row, column, length));

  // A scale multiplies the sum of a run, and not each of its values. Short runs
  // keep few decoded values alive.
  int64_t run =
      std::min(product.input.getPieceLength(length),
               length / std::max<int64_t>(std::ssize(pieces[0].scales), 1));
  Values next(sums);
  for (int64_t start = 0; start < length; start += run) {
    for (int64_t row = 0; row < product.m; ++row) {
      KernelBuilder::Scalars inputs =
          product.input.read(b.integer(row), column + start, run);
      for (auto [index, piece] : llvm::enumerate(pieces)) {
        Value &total = next[index * product.m + row];
        std::optional<Scalar> scale = weight.getScale(piece, start);
        Scalar sum = scale ? b.real(0) : b.wrap(total);
        for (auto [at, input] : llvm::enumerate(inputs))
          sum = fma(weight.decodeUnscaled(piece, start + at), input, sum);
        total = scale ? fma(sum, *scale, b.wrap(total)) : sum;
      }
    }
  }
  return next;
}

/// The lanes of a warp stream its rows of the weight side by side.
static void emitPass(KernelBuilder &b, const Gemm &product, GemvChoice choice,
                     Scalar first, int64_t limit) {
  int64_t depth = product.k / product.splits;
  Scalar firstColumn = b.block(2) * depth;
  KernelBuilder::Scalars weightRows;
  for (int64_t row = 0; row < choice.rows; ++row)
    weightRows.push_back(product.n == limit ? first + row
                                            : min(first + row, product.n - 1));

  int64_t length = getPieceAlong(product);
  int64_t stride = length * b.target.warpSize;
  Scalar own = b.lane() * length;
  // Enough loads in flight to cover the latency, while the code stays short.
  int64_t factor =
      std::clamp<int64_t>(64 / (choice.rows * length * product.m), 1, 4);
  b.enterMainloop("chunks of k");
  b.step("Stream and multiply");
  Values sums = b.unroll(
      depth / stride, factor, Values(choice.rows * product.m, b.real(0)),
      [&](Scalar step, ValueRange carried) {
        return accumulate(b, product, weightRows,
                          firstColumn + step * stride + own, carried);
      });
  if (int64_t rest = depth % stride)
    sums = b.ifBelow(own, rest, stride, sums, [&] {
      return accumulate(b, product, weightRows,
                        firstColumn + (depth - rest) + own, sums);
    });

  // Each lane finishes one of the sums.
  b.enterEpilogue();
  b.step("Sum over the warp");
  Scalar mine = b.real(0);
  for (auto [index, sum] : llvm::enumerate(sums))
    mine = select(b.lane() == index,
                  b.reduceLanes(Reduction::Sum, b.wrap(sum), b.target.warpSize),
                  mine);
  Scalar column = first + b.lane() / product.m;
  b.ifBelow(b.lane(), std::ssize(sums), b.target.warpSize, [&] {
    b.ifBelow(column, product.n, limit,
              [&] { product.finish(b.lane() % product.m, column, mine); });
  });
}

static void emitByRows(KernelBuilder &b, Gemm product, GemvChoice choice,
                       const Geometry &geometry) {
  // More values than this would not fit in a lane's registers.
  constexpr int64_t mostInFlight = 256;
  for (; choice.rows * product.weight.getPieceLength() > mostInFlight;
       choice.rows /= 2)
    product.passes *= 2;
  int64_t width = product.passes * choice.rows * choice.warps;
  int64_t depth = product.k / product.splits;
  Scalar first = b.block(0) * width;
  product.weight.stageScales(first, width, b.block(2) * depth, depth,
                             geometry.threads);
  b.repeat(product.passes, {}, [&](Scalar pass, ValueRange) {
    emitPass(b, product, choice,
             first + (pass * choice.warps + b.warp()) * choice.rows,
             geometry.blocksX * width);
    return Values();
  });
}

/// Each thread takes a piece of every few rows of a k x n weight.
static void emitByColumns(KernelBuilder &b, const Gemm &product,
                          const Geometry &geometry) {
  int64_t length = product.weight.getPieceLength();
  int64_t width = threadsAcross * length;
  int64_t threadsDown = geometry.threads / threadsAcross;
  int64_t depth = product.k / product.splits;
  int64_t steps = divideCeilSigned(depth, threadsDown);
  Scalar firstColumn = b.block(0) * width;
  Scalar column = min(firstColumn + b.thread() % threadsAcross * length,
                      product.n - length);

  b.enterMainloop("rows of the weight");
  b.step("Stream and multiply");
  Values sums = b.repeat(
      steps, Values(product.m * length, b.real(0)),
      [&](Scalar step, ValueRange carried) {
        Scalar own = step * threadsDown + b.thread() / threadsAcross;
        return b.ifBelow(own, depth, steps * threadsDown, carried, [&] {
          Scalar at = b.block(2) * depth + own;
          KernelBuilder::Scalars weights =
              product.weight.read(at, column, length);
          Values next;
          for (int64_t row = 0; row < product.m; ++row) {
            Scalar input = product.input.readOne(b.integer(row), at);
            for (Scalar weight : weights)
              next.push_back(fma(weight, input, b.wrap(carried[next.size()])));
          }
          return next;
        });
      });

  b.enterEpilogue();
  Value table = b.reserve("accumulators", 4 * threadsDown * width);
  for (int64_t row = 0; row < product.m; ++row) {
    b.step("Share partial sums");
    for (int64_t at = 0; at < length; ++at)
      b.storeFloat(b.advance(table, b.thread() * length + at, 4),
                   b.wrap(sums[row * length + at]));
    b.barrier();
    b.step("Reduce partial sums");
    b.distribute(width, geometry.threads, [&](Scalar index) {
      Scalar sum = b.real(0);
      for (int64_t down = 0; down < threadsDown; ++down)
        sum =
            sum + b.loadFloats(b.advance(table, index + down * width, 4), 1)[0];
      b.ifBelow(firstColumn + index, product.n, geometry.blocksX * width, [&] {
        product.finish(b.integer(row), firstColumn + index, sum);
      });
    });
    if (row + 1 < product.m)
      b.barrier();
  }
}

static Geometry emitGemv(KernelBuilder &b, Gemm product, GemvChoice choice) {
  Geometry geometry{
      divideCeilSigned(product.n,
                       product.passes * getGemvWidth(product.weight,
                                                     product.isWeightByColumns,
                                                     choice)),
      1, choice.warps * b.target.warpSize};
  if (product.isWeightByColumns)
    emitByColumns(b, product, geometry);
  else
    emitByRows(b, std::move(product), choice, geometry);
  return geometry;
}

namespace {
struct GemvFamily : GemmFamily {
  StringRef getName() const override { return "gemv"; }
  GemmBlock getBlock(const Choice &choice,
                     const GemmOperands &shape) const override {
    auto gemv = std::get<GemvChoice>(choice);
    int64_t lanes = shape.target.warpSize;
    int64_t longest =
        MatrixLayout{shape.weight.format, 1, 128}.getPieceLength();
    return {shape.m, getGemvWidth(shape.weight, shape.isWeightByColumns, gemv),
            GemmBlock::Exit::AllRows, gemv.warps * lanes,
            lanes * (shape.isWeightByColumns ? 1 : longest)};
  }
  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &choice) const override {
    return emitGemv(b, product, std::get<GemvChoice>(choice));
  }
};
} // namespace

const GemmFamily &rlx::getGemvFamily() {
  static const GemvFamily family;
  return family;
}
