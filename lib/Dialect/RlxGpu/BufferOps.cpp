//===- BufferOps.cpp - The rules of buffers -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxGpu.h"

using namespace mlir;
using namespace rlx::gpu;

LogicalResult BufferOp::verify() {
  if (getOffset().has_value() != (getKind() == BufferKind::Scratch))
    return emitOpError("has an offset if, and only if, it is scratch");
  if (getValues().has_value() != (getKind() == BufferKind::Constant))
    return emitOpError("has values if, and only if, it is a constant");
  if (getValues() && getValues()->size() * sizeof(float) != getBytes())
    return emitOpError("needs a value for every four bytes");
  return success();
}

static LogicalResult verifyBuffers(Operation *op, ValueRange buffers) {
  for (Value buffer : buffers)
    if (!buffer.getDefiningOp<BufferOp>())
      return op->emitOpError("takes only results of rlx_gpu.buffer");
  return success();
}

static LogicalResult verifyCopy(Operation *op, RankedTensorType type,
                                Value buffer) {
  if (failed(verifyBuffers(op, buffer)))
    return failure();
  if (!type.getElementType().isIntOrFloat() ||
      type.getElementTypeBitWidth() % 8 != 0)
    return op->emitOpError("needs numbers that fill whole bytes");
  uint64_t bytes = type.getElementTypeBitWidth() / 8;
  for (int64_t size : type.getShape())
    if (ShapedType::isStatic(size))
      bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  if (bytes > buffer.getDefiningOp<BufferOp>().getBytes())
    return op->emitOpError("has a tensor that is larger than the buffer");
  return success();
}

LogicalResult UploadOp::verify() {
  return verifyCopy(*this, getTensor().getType(), getBuffer());
}

LogicalResult DownloadOp::verify() {
  if (getSizes().size() != getType().getNumDynamicDims())
    return emitOpError("needs a size for each dynamic dimension");
  return verifyCopy(*this, getType(), getBuffer());
}

LogicalResult CallOp::verify() {
  bool isProduct = getFamily() == "mps";
  if (!isProduct && getFamily() != "all_reduce" && getFamily() != "all_gather")
    return emitOpError("calls none of all_reduce, all_gather and mps");
  if (getBuffers().size() != (isProduct ? 3 : 2) ||
      getSizes().size() != (isProduct ? 4 : 1))
    return emitOpError(isProduct ? "takes three buffers and four sizes"
                                 : "takes two buffers and one size");
  return verifyBuffers(*this, getBuffers());
}

LogicalResult ResultsOp::verify() { return verifyBuffers(*this, getBuffers()); }
