//===- SparseOps.cpp - Compressed and block-sparse attention --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ParamBuilders.h"
#include "Rules.h"

using namespace mlir;
using namespace rlx;

static double toDouble(int64_t count) { return static_cast<double>(count); }

//===----------------------------------------------------------------------===//
// CompressOp
//===----------------------------------------------------------------------===//

LogicalResult CompressOp::verify() {
  int64_t width = getWidth(getValues());
  if (shapeOf(getBias()).size() != 2 || getRuns() < 1 || getRuns() > 2)
    return emitOpError("expects a bias of ratio x width, and operands that are "
                       "once or twice as wide as the result");
  SmallVector<int64_t> state{getRuns() * getRatio(), times(width, 2)};
  return Rules(*this)
      .shape("values", getValues(),
             {rowsOf(getResult()), getRuns() * getWidth(getResult())})
      .shape("a bias", getBias(), {getRatio(), width})
      .require(getState().getType().getShape() == ArrayRef(state),
               "expects a state of " + spellShape(state));
}

/// Only a token that ends a run pools the state.
double CompressOp::getOperandBytes(OpOperand &operand, const Extents &extents) {
  double entries =
      toDouble(extents.getRows(getValues())) / toDouble(getRatio());
  if (&operand == &getStateMutable())
    return entries * getState().getType().getFixedBytes();
  return extents.getBytes(operand.get()) *
         (&operand == &getBiasMutable() ? std::min(entries, 1.0) : 1);
}

double CompressOp::getResultBytes(OpResult result, const Extents &extents) {
  if (result == getResult())
    return extents.getBytes(result) / toDouble(getRatio());
  return toDouble(extents.getRows(getValues())) *
         getState().getType().getFixedBytes() /
         toDouble(getRuns() * getRatio());
}

ArrayRef<KernelParam> CompressOp::getKernelParams() {
  using Op = CompressOp;
  static const KernelParam params[] = {
      activation<Op>(),
      param("head_dim", [](Op op) { return getWidth(op.getResult()); }),
      param("ratio", [](Op op) { return op.getRatio(); }),
      param("overlap", [](Op op) { return op.getRuns() > 1; })};
  return params;
}

//===----------------------------------------------------------------------===//
// CompressedAttentionOp
//===----------------------------------------------------------------------===//

LogicalResult CompressedAttentionOp::verify() {
  LatentCacheType cache = getCache().getType();
  return Rules(*this)
      .multiple("query width", getWidth(getQuery()), "head size",
                cache.getDim())
      .shape("a result", getResult(), shapeOf(getQuery()))
      .shape("sinks", getSinks(), {getHeads()})
      .shape("indices", getIndices(),
             {rowsOf(getQuery()), getIndices() ? getWidth(getIndices()) : 0})
      .require(cache.getRatio() == 1,
               "expects a window with an entry for each token")
      .require(getCompressed()
                   ? getCompressed().getType().getDim() == cache.getDim()
                   : !getIndices(),
               "expects compressed entries as wide as the window's, and no "
               "indices without them");
}

static int64_t getRatio(CompressedAttentionOp op) {
  return op.getCompressed() ? op.getCompressed().getType().getRatio() : 0;
}

/// Any `top_k` entries cost what those of the latest tokens do.
static std::optional<int64_t> getCompressedReach(CompressedAttentionOp op) {
  if (!op.getIndices())
    return std::nullopt;
  return times(getWidth(op.getIndices()), getRatio(op));
}

std::optional<int64_t> CompressedAttentionOp::getCacheReach() {
  return getWindow();
}

double CompressedAttentionOp::getFlops(const Extents &extents) {
  const Step &step = extents.getStep();
  double pairs = step.countQueryKeyPairs(getWindow());
  if (getCompressed())
    pairs += step.countQueryKeyPairs(getCompressedReach(*this)) /
             toDouble(getRatio(*this));
  return 4 * pairs * toDouble(getWidth(getQuery()));
}

double CompressedAttentionOp::getOperandBytes(OpOperand &operand,
                                              const Extents &extents) {
  auto cache = dyn_cast<LatentCacheType>(operand.get().getType());
  if (!cache)
    return extents.getBytes(operand.get());
  return cache.getBytesPerToken() *
         extents.getStep().countVisibleKeys(&operand == &getCacheMutable()
                                                ? getCacheReach()
                                                : getCompressedReach(*this));
}

ArrayRef<KernelParam> CompressedAttentionOp::getKernelParams() {
  using Op = CompressedAttentionOp;
  static const KernelParam params[] = {
      activation<Op>(),
      cacheFormat<Op>(),
      param("heads", [](Op op) { return op.getHeads(); }),
      param("head_dim", [](Op op) { return op.getCache().getType().getDim(); }),
      param("window", [](Op op) { return op.getWindow(); }),
      param("ratio", [](Op op) { return getRatio(op); }),
      param("sparse", [](Op op) { return op.getIndices() != nullptr; })};
  return params;
}

//===----------------------------------------------------------------------===//
// BlockSelectOp
//===----------------------------------------------------------------------===//

LogicalResult BlockSelectOp::verify() {
  LatentCacheType cache = getCache().getType();
  int64_t width = getWidth(getResult());
  return Rules(*this)
      .multiple("query width", getWidth(getQuery()), "head size",
                cache.getDim())
      .multiple("result width", width, "heads", getHeads())
      .shape("a result", getResult(), {rowsOf(getQuery()), width})
      .require(cache.getRatio() == 1,
               "expects a cache with an entry for each token");
}

double BlockSelectOp::getFlops(const Extents &extents) {
  return 2 * extents.getStep().countQueryKeyPairs(std::nullopt) *
         toDouble(getWidth(getQuery()));
}

ArrayRef<KernelParam> BlockSelectOp::getKernelParams() {
  using Op = BlockSelectOp;
  static const KernelParam params[] = {
      activation<Op>(),
      cacheFormat<Op>(),
      param("heads", [](Op op) { return op.getHeads(); }),
      param("head_dim", [](Op op) { return op.getCache().getType().getDim(); }),
      param("block", [](Op op) { return op.getBlock(); }),
      param("top_k", [](Op op) { return getWidth(op) / op.getHeads(); })};
  return params;
}

//===----------------------------------------------------------------------===//
// SparseAttentionOp
//===----------------------------------------------------------------------===//

static int64_t getReach(SparseAttentionOp op) {
  return times(static_cast<int64_t>(op.getTopK()),
               static_cast<int64_t>(op.getBlock()));
}

LogicalResult SparseAttentionOp::verify() {
  KVCacheType cache = getCache().getType();
  int64_t rows = rowsOf(getQuery());
  return Rules(*this)
      .multiple("query width", getWidth(getQuery()), "head size",
                cache.getDim())
      .multiple("query head count", getHeads(), "cache heads", cache.getHeads())
      .shape("blocks", getBlocks(),
             {rows, getGroups() * static_cast<int64_t>(getTopK())})
      .multiple("query head count", getHeads(), "groups", getGroups())
      .shape("a result", getResult(),
             {rows, times(getHeads(), cache.getValueDim())})
      .require(getReach(*this) > 0, "chooses more tokens than can be counted");
}

/// Any `top_k` blocks cost what the latest do.
double SparseAttentionOp::getFlops(const Extents &extents) {
  return 2 * extents.getStep().countQueryKeyPairs(getReach(*this)) *
         toDouble(getWidth(getQuery()) + getWidth(getResult()));
}

double SparseAttentionOp::getOperandBytes(OpOperand &operand,
                                          const Extents &extents) {
  if (&operand != &getCacheMutable())
    return extents.getBytes(operand.get());
  return extents.getStep().countVisibleKeys(getReach(*this)) *
         getCache().getType().getBytesPerToken();
}

ArrayRef<KernelParam> SparseAttentionOp::getKernelParams() {
  using Op = SparseAttentionOp;
  static const KernelParam params[] = {
      activation<Op>(),
      cacheFormat<Op>(),
      param("heads", [](Op op) { return op.getHeads(); }),
      param("kv_heads",
            [](Op op) { return op.getCache().getType().getHeads(); }),
      param("head_dim", [](Op op) { return op.getCache().getType().getDim(); }),
      param("block", [](Op op) { return op.getBlock(); }),
      param("top_k", [](Op op) { return op.getTopK(); })};
  return params;
}
