//===- TileOps.cpp - The rules of tiles -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxGpu.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx::gpu;
using Complaint = function_ref<InFlightDiagnostic()>;

static LogicalResult verifySides(Complaint emitError, int64_t rows,
                                 int64_t columns) {
  for (int64_t side : {rows, columns})
    if (side < 8 || side > 1024 || side % 8 != 0)
      return emitError()
             << "the sides of a tile are multiples of 8, from 8 to 1024";
  return success();
}

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

int64_t SharedTileType::countRowBytes(int64_t columns, Type element) {
  return static_cast<int64_t>(
      llvm::bit_ceil<uint64_t>(columns * element.getIntOrFloatBitWidth() / 8));
}

LogicalResult SharedTileType::verify(Complaint emitError, int64_t rows,
                                     int64_t columns, Type element,
                                     int64_t swizzle) {
  if (failed(verifySides(emitError, rows, columns)))
    return failure();
  if (!isHalf(element))
    return emitError() << "a shared tile holds f16 or bf16";
  if (int64_t span = std::min<int64_t>(countRowBytes(columns, element), 128);
      swizzle != 0 && swizzle != span)
    return emitError() << "the swizzle of this tile is 0 or " << span;
  return success();
}

LogicalResult RegisterTileType::verify(Complaint emitError, int64_t rows,
                                       int64_t columns, Type element,
                                       TileLayout layout) {
  if (layout == TileLayout::Sums ? !element.isF32() : !isHalf(element))
    return emitError() << "sums are f32, and operands are f16 or bf16";
  return verifySides(emitError, rows, columns);
}

LogicalResult RowValuesType::verify(Complaint emitError, int64_t rows) {
  return verifySides(emitError, rows, rows);
}

LogicalResult LoadTileOp::verify() {
  SharedTileType from = getTile().getType();
  int64_t rows = getType().getRows(), columns = getType().getColumns();
  if (getTransposed() && getType().getLayout() != TileLayout::Weight)
    return emitOpError("can transpose only a weight");
  if (getTransposed())
    std::swap(rows, columns);
  if (from.getElement() != getType().getElement())
    return emitOpError("cannot change the type of the elements");
  if (rows > from.getRows() || columns > from.getColumns())
    return emitOpError("has a window that is larger than the tile");
  return success();
}

LogicalResult StoreTileOp::verify() {
  if (getRowBytes() % 8 != 0 ||
      std::cmp_less(getRowBytes(), 4 * getTile().getType().getColumns()))
    return emitOpError("needs rows of a multiple of 8 bytes that hold the "
                       "tile's columns");
  return success();
}

LogicalResult MultiplyTilesOp::verify() {
  RegisterTileType input = getInput().getType(), weight = getWeight().getType();
  if (input.getElement() != weight.getElement())
    return emitOpError("needs operands of one type");
  if (input.getColumns() != weight.getColumns() ||
      input.getRows() != getType().getRows() ||
      weight.getRows() != getType().getColumns())
    return emitOpError("needs tiles of m x k, n x k and m x n");
  return success();
}

static int64_t getRows(Type type) {
  return TypeSwitch<Type, int64_t>(type).Case<RegisterTileType, RowValuesType>(
      [](auto own) { return own.getRows(); });
}

LogicalResult MapOp::verifyRegions() {
  for (Type type : getInputs().getTypes())
    if (isa<RegisterTileType>(type) ? type != getType()
                                    : getRows(type) != getRows(getType()))
      return emitOpError("needs operands with the shape of its result");

  Block &block = getBody().front();
  SmallVector<Type> arguments(2, IntegerType::get(getContext(), 32));
  arguments.append(getInputs().size(), Float32Type::get(getContext()));
  if (block.getArgumentTypes() != TypeRange(arguments) ||
      !isa<YieldOp>(block.back()))
    return emitOpError("needs a body that takes two i32 and an f32 for each "
                       "operand, and ends in rlx_gpu.yield");
  for (Operation &op : block)
    if (!isMemoryEffectFree(&op) && !isa<LoadOp>(op))
      return op.emitOpError("has an effect, and so cannot be in a map");
  return success();
}

LogicalResult ReduceRowsOp::verify() {
  if (getTile().getType().getRows() != getType().getRows())
    return emitOpError("gives one value for each row");
  return success();
}

LogicalResult ScaleTileOp::verify() {
  if (getFactors().getType().getRows() != getType().getRows())
    return emitOpError("takes one factor for each row");
  return success();
}

LogicalResult ConvertTileOp::verify() {
  RegisterTileType from = getTile().getType();
  if (from.getRows() != getType().getRows() ||
      from.getColumns() != getType().getColumns())
    return emitOpError("cannot change the shape");
  return success();
}
