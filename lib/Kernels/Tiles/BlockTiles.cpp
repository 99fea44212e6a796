//===- BlockTiles.cpp - Tiles of one type in one block --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BlockTiles.h"

#include "Kernels/Builder/NumberCodecs.h"
#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;

BlockTiles::BlockTiles(KernelBuilder &b, Element element, int64_t threads)
    : element(element), threads(threads), side(b.target.getFragmentSize()),
      b(b), type(getElementType(b.getContext(), element)) {}

void BlockTiles::copy(Value target, const Matrix &source, Scalar row,
                      Scalar column, Element as) {
  bool isAsStaged = source.format.element == as;
  if (isAsStaged && b.target.hasAsyncCopy()) {
    CopyOp::create(b, target, source.locate(row, column), b.integer(0) == 0);
    return;
  }
  Matrix::Piece piece =
      source.load(row, column, 128 / NumberFormat{as}.getBits());
  b.store(target,
          isAsStaged ? piece.words : encode(b, source.decode(piece), as), 16);
}

Value BlockTiles::locate(Value tile, Scalar row, Scalar column) {
  return LocateOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), sharedSpace), tile, row,
      column);
}

void BlockTiles::stage(Value tile, const Matrix &source, Scalar firstColumn,
                       function_ref<Scalar(Scalar)> findRow) {
  auto shape = cast<SharedTileType>(tile.getType());
  int64_t pieces = shape.getColumns() / 8;
  b.distribute(shape.getRows() * pieces, threads, [&](Scalar index) {
    Scalar row = findRow(index / pieces), column = index % pieces * 8;
    Value target = locate(tile, index / pieces, column);
    copy(target, source, row, firstColumn + column, element);
  });
}

void BlockTiles::commit() {
  if (b.target.hasAsyncCopy())
    CommitOp::create(b);
}

void BlockTiles::wait() {
  if (b.target.hasAsyncCopy())
    WaitOp::create(b, 0);
  b.barrier();
}

void BlockTiles::awaitTurn(Scalar turn, Scalar turns, int64_t stages,
                           function_ref<void(Scalar)> fetch) {
  wait();
  if (stages > 1) {
    b.when(turn + 1 < turns, [&] { fetch(turn + 1); });
  } else {
    fetch(turn);
    wait();
  }
}

Value BlockTiles::getZeros(int64_t rows, int64_t columns) {
  return FillOp::create(b,
                        b.getType<RegisterTileType>(
                            rows, columns, b.getF32Type(), TileLayout::Sums),
                        b.real(0));
}

Value BlockTiles::fillRows(int64_t rows, double number) {
  return FillOp::create(b, b.getType<RowValuesType>(rows), b.real(number));
}

Value BlockTiles::loadInput(Value tile, int64_t rows, int64_t columns,
                            Scalar row, Scalar column) {
  return LoadTileOp::create(
      b, b.getType<RegisterTileType>(rows, columns, type, TileLayout::Input),
      tile, row, column);
}

Value BlockTiles::toInput(Value sums) {
  auto shape = cast<RegisterTileType>(sums.getType());
  return ConvertTileOp::create(
      b,
      b.getType<RegisterTileType>(shape.getRows(), shape.getColumns(), type,
                                  TileLayout::Input),
      sums);
}

Value BlockTiles::multiply(Value input, Value tile, Scalar row, Scalar column,
                           Value sums, bool isTransposed) {
  auto getColumns = [](Value value) {
    return cast<RegisterTileType>(value.getType()).getColumns();
  };
  Value weight = LoadTileOp::create(
      b,
      b.getType<RegisterTileType>(getColumns(sums), getColumns(input), type,
                                  TileLayout::Weight),
      tile, row, column, isTransposed);
  return MultiplyTilesOp::create(b, input, weight, sums);
}

void BlockTiles::store(Value sums, const Matrix &window, Scalar row,
                       Scalar column) {
  StoreTileOp::create(b, sums, window.locate(row, column), 4 * window.columns);
}

Value RowSoftmax::weigh(KernelBuilder &b, Value scores) {
  auto larger = [](Scalar, Scalar, ArrayRef<Scalar> x) {
    return max(x[0], x[1]);
  };
  auto share = [](Scalar, Scalar, ArrayRef<Scalar> x) {
    return exp(x[0] - x[1]);
  };
  Value next =
      mapTiles(b, {top, reduceRows(b, Reduction::Max, scores)}, larger);
  kept = mapTiles(b, {top, next}, share);
  Value weights = mapTiles(b, {scores, next}, share);
  top = next;
  total = mapTiles(
      b, {total, kept, reduceRows(b, Reduction::Sum, weights)},
      [](Scalar, Scalar, ArrayRef<Scalar> x) { return fma(x[0], x[1], x[2]); });
  return weights;
}
