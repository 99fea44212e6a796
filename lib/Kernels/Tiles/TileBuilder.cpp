//===- TileBuilder.cpp - Writing the code of one warp ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TileBuilder.h"
#include "LaneLayout.h"
#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;

int64_t rlx::getSwizzle(const TargetInfo &target, int64_t rowBytes) {
  return target.hasOpaqueFragments() ? 0 : std::min<int64_t>(rowBytes, 128);
}

TileRing TileRing::reserve(KernelBuilder &b, StringRef name, int64_t rows,
                           int64_t columns, Type element, int64_t stages,
                           KernelBuilder::Here here) {
  int64_t rowBytes = SharedTileType::countRowBytes(columns, element);
  return {b.reserve(name, stages * rows * rowBytes, stages, here),
          b.getType<SharedTileType>(rows, columns, element,
                                    getSwizzle(b.target, rowBytes)),
          stages};
}

Value TileRing::getStage(KernelBuilder &b, Scalar turn) const {
  return ViewTileOp::create(
      b, type,
      b.advance(address, turn % stages, type.getRows() * type.getRowBytes()));
}

Value rlx::mapTiles(KernelBuilder &b, ValueRange inputs, TileFormula formula) {
  auto map = MapOp::create(b, inputs.front().getType(), inputs);
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&map.getBody());
  auto addArgument = [&](Type type) {
    return b.wrap(body->addArgument(type, b.getLoc()));
  };
  Scalar row = addArgument(b.getI32Type());
  Scalar column = addArgument(b.getI32Type());
  KernelBuilder::Scalars elements;
  while (elements.size() < inputs.size())
    elements.push_back(addArgument(b.getF32Type()));
  YieldOp::create(b, Value(formula(row, column, elements)));
  return map;
}

Value rlx::reduceRows(KernelBuilder &b, Reduction reduction, Value tile) {
  int64_t rows = cast<RegisterTileType>(tile.getType()).getRows();
  return ReduceRowsOp::create(b, b.getType<RowValuesType>(rows), tile,
                              reduction == Reduction::Max);
}

Type rlx::getUnitType(KernelBuilder &b, Element element) {
  return element == Element::FP8 ? b.getType<Float8E4M3FNType>()
                                 : getElementType(b.getContext(), element);
}

gpu::FragmentType rlx::getOperandType(KernelBuilder &b, Element element) {
  return b.getType<gpu::FragmentType>(getUnitType(b, element), /*isSum=*/false);
}

Value rlx::packSums(KernelBuilder &b, ArrayRef<Scalar> sums) {
  return gpu::PackOp::create(
      b, b.getType<gpu::FragmentType>(b.getF32Type(), /*isSum=*/true),
      llvm::to_vector_of<Value>(sums));
}

KernelBuilder::Scalars rlx::unpackSums(KernelBuilder &b, Value fragment) {
  SmallVector<Type> types(LaneLayout(b.target).words, b.getF32Type());
  return b.wrapAll(gpu::UnpackOp::create(b, types, fragment).getResults());
}
