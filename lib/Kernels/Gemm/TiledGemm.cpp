//===- TiledGemm.cpp - Products in f32, without a matrix unit -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinFamilies.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;
using Scalars = KernelBuilder::Scalars;
using llvm::divideCeilSigned;

/// Copies a window of the matrix to shared memory as f32, perhaps transposed.
/// What lies beyond the matrix is zero.
static void stage(KernelBuilder &b, const Matrix &matrix, Scalar firstRow,
                  int64_t rows, Scalar firstColumn, int64_t columns,
                  bool transposes, Value tile, int64_t threads) {
  int64_t length = matrix.getPieceLength(4);
  int64_t pieces = columns / length;
  bool isRagged = matrix.rows % rows != 0 || matrix.columns % columns != 0;
  b.distribute(rows * pieces, threads, [&](Scalar index) {
    Scalar row = index / pieces;
    Scalar column = index % pieces * length;
    Scalar wantedRow = firstRow + row;
    Scalar wantedColumn = firstColumn + column;
    Scalars values =
        isRagged
            ? matrix.read(min(wantedRow, matrix.rows - 1),
                          min(wantedColumn, matrix.columns - length), length)
            : matrix.read(wantedRow, wantedColumn, length);
    for (Scalar &value : values) {
      if (isRagged)
        value =
            select((wantedRow < matrix.rows) & (wantedColumn < matrix.columns),
                   value, 0);
      value = value.toBits();
    }
    if (!transposes)
      return b.store(b.advance(tile, row * columns + column, 4), values,
                     4 * length);
    for (auto [at, value] : llvm::enumerate(values))
      b.store(b.advance(tile, (column + at) * rows + row, 4), value, 4);
  });
}

static Scalars loadRun(KernelBuilder &b, Value tile, Scalar first,
                       int64_t count) {
  Scalars values;
  int64_t step = std::gcd(count, 4);
  for (int64_t at = 0; at < count; at += step)
    values.append(b.loadFloats(b.advance(tile, first + at, 4), step));
  return values;
}

static Geometry emitTiled(KernelBuilder &b, const Gemm &product,
                          TiledChoice choice) {
  BlockTile block = choice.block;
  Geometry geometry{divideCeilSigned(product.n, block.n),
                    divideCeilSigned(product.m, block.m),
                    choice.threadsX * choice.threadsY};
  // Both have k as their rows.
  Value inputs =
      b.reserve("input tile", countStageBytes({block.m, 0, block.k}, 4));
  Value weights =
      b.reserve("weight tile", countStageBytes({0, block.n, block.k}, 4));
  Scalar firstRow = b.block(1) * block.m;
  Scalar firstColumn = b.block(0) * block.n;
  Scalar ownRow = b.thread() / choice.threadsX * choice.threadM;
  Scalar ownColumn = b.thread() % choice.threadsX * choice.threadN;

  auto addOuterProduct = [&](Scalar at, ValueRange carried) {
    Scalars right =
        loadRun(b, weights, at * block.n + ownColumn, choice.threadN);
    Values next;
    for (Scalar input :
         loadRun(b, inputs, at * block.m + ownRow, choice.threadM))
      for (Scalar weight : right)
        next.push_back(fma(input, weight, b.wrap(carried[next.size()])));
    return next;
  };
  auto addTiles = [&](Scalar step, ValueRange carried) {
    Scalar at = step * block.k;
    b.step("Stage both tiles");
    stage(b, product.input, firstRow, block.m, at, block.k, /*transposes=*/true,
          inputs, geometry.threads);
    if (product.isWeightByColumns)
      stage(b, product.weight, at, block.k, firstColumn, block.n,
            /*transposes=*/false, weights, geometry.threads);
    else
      stage(b, product.weight, firstColumn, block.n, at, block.k,
            /*transposes=*/true, weights, geometry.threads);
    b.barrier();
    b.step("Add outer products");
    Values next = b.unroll(block.k, geometry.threads > 256 ? 1 : 4, carried,
                           addOuterProduct);
    b.barrier();
    return next;
  };
  b.enterMainloop("tiles of k");
  Values sums =
      b.repeat(divideCeilSigned(product.k, block.k),
               Values(choice.threadM * choice.threadN, b.real(0)), addTiles);

  b.enterEpilogue();
  for (int64_t down = 0; down < choice.threadM; ++down) {
    Scalar row = firstRow + ownRow + down;
    b.ifBelow(row, product.m, geometry.blocksY * block.m, [&] {
      for (int64_t across = 0; across < choice.threadN; ++across) {
        Scalar column = firstColumn + ownColumn + across;
        b.ifBelow(column, product.n, geometry.blocksX * block.n, [&] {
          product.finish(row, column,
                         b.wrap(sums[down * choice.threadN + across]));
        });
      }
    });
  }
  return geometry;
}

namespace {
struct TiledGemmFamily : GemmFamily {
  StringRef getName() const override { return "tiled"; }
  GemmBlock getBlock(const Choice &choice,
                     const GemmOperands &) const override {
    BlockTile block = std::get<TiledChoice>(choice).block;
    return {block.m, block.n};
  }
  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &choice) const override {
    return emitTiled(b, product, std::get<TiledChoice>(choice));
  }
};
} // namespace

const GemmFamily &rlx::getTiledGemmFamily() {
  static const TiledGemmFamily family;
  return family;
}
