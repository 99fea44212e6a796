//===- OpCosts.cpp - FLOPs and traffic of the ops -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// Only the departures from the defaults in RlxInterfaces.td stand here.

#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

static double rowsOf(Value value, const Extents &extents) {
  return static_cast<double>(extents.getRows(value));
}

static double countMatmulFlops(Value input, Value result,
                               const Extents &extents) {
  return 2 * extents.countElements(result) *
         static_cast<double>(getWidth(input));
}

/// A weight has no rows, even if it is a plain tensor.
static double getWeightBytes(Value weight) {
  return getArrayBytes(getShape(weight.getType()), getFormat(weight));
}

bool ParamOp::isFree(const Extents &) { return true; }

double EmbedOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  if (&operand != &getTableMutable())
    return extents.getBytes(operand.get());
  return getFormat(getTable())
      .getBytes(rowsOf(getTokens(), extents), getWidth(getTable()));
}

double LinearOp::getFlops(const Extents &extents) {
  return countMatmulFlops(getInput(), getResult(), extents);
}

double LinearOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  return &operand == &getInputMutable() ? extents.getBytes(operand.get())
                                        : getWeightBytes(operand.get());
}

ComputeClass LinearOp::getComputeClass() {
  return rlx::getComputeClass(getFormat(getInput()), getFormat(getWeight()));
}

double CacheWriteOp::getOperandBytes(OpOperand &operand,
                                     const Extents &extents) {
  return &operand == &getCacheMutable() ? 0 : extents.getBytes(operand.get());
}

double CacheWriteOp::getResultBytes(OpResult, const Extents &extents) {
  return rowsOf(getKey(), extents) * getType().getBytesPerToken();
}

double AttentionOp::getFlops(const Extents &extents) {
  KVCacheType cache = getCache().getType();
  return 2 * extents.getStep().countQueryKeyPairs(getWindow()) *
         static_cast<double>(getHeads()) *
         static_cast<double>(cache.getDim() + cache.getValueDim());
}

double AttentionOp::getOperandBytes(OpOperand &operand,
                                    const Extents &extents) {
  if (&operand != &getCacheMutable())
    return extents.getBytes(operand.get());
  return extents.getStep().countVisibleKeys(getWindow()) *
         getCache().getType().getBytesPerToken();
}

double SsmOp::getFlops(const Extents &extents) {
  // One multiply-add to update each element of the state, one to read it out.
  return 4 * extents.countElements(getInput()) *
         static_cast<double>(getState().getType().getShape().back());
}

double ExpertLinearOp::getFlops(const Extents &extents) {
  return countMatmulFlops(getInput(), getResult(), extents);
}

ComputeClass ExpertLinearOp::getComputeClass() {
  return rlx::getComputeClass(getFormat(getInput()), getFormat(getWeight()));
}

/// By squaring: std::pow rounds differently from one C library to the next.
static double power(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base)
    if (exponent % 2)
      result *= base;
  return result;
}

double ExpertLinearOp::getOperandBytes(OpOperand &operand,
                                       const Extents &extents) {
  if (&operand == &getInputMutable() || &operand == &getIdsMutable())
    return extents.getBytes(operand.get());
  // Under uniform routing, the share of experts that some row chooses.
  double passedOver =
      1 - static_cast<double>(getTopK()) / static_cast<double>(getExperts());
  return getWeightBytes(operand.get()) *
         (1 - power(passedOver, extents.getRows(getIds())));
}

double LastTokenOp::getOperandBytes(OpOperand &operand,
                                    const Extents &extents) {
  return &operand == &getInputMutable() ? extents.getBytes(getResult()) : 0;
}

int64_t LastTokenOp::getResultRows(const Extents &extents) {
  return extents.getStep().getOutputRows();
}

bool LastTokenOp::isFree(const Extents &extents) {
  return extents.getRows(getResult()) == extents.getRows(getInput());
}
