//===- PagedCache.cpp - Where a row's sequence keeps its tokens -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "PagedCache.h"

#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;

static int64_t countPages(const Step &step) {
  return llvm::divideCeilSigned(step.context, pageTokens);
}

SmallVector<Operand, 2> rlx::getBatchOperands(Value batch, const Step &step) {
  return {
      {batch, ".positions", {{Element::I32}, step.rows, 1}},
      {batch, ".pages", {{Element::I32}, step.sequences, countPages(step)}}};
}

SmallVector<Operand, 2> rlx::getCacheOperands(Value cache, const Step &step) {
  auto type = cast<KVCacheType>(cache.getType());
  auto getPool = [&](int64_t dim) {
    return MatrixLayout{.format = {type.getFormat().element},
                        .rows = step.sequences * countPages(step) * pageTokens,
                        .columns = type.getHeads() * dim,
                        .isUnscaled = true};
  };
  return {{cache, ".keys", getPool(type.getDim())},
          {cache, ".values", getPool(type.getValueDim())}};
}

Scalar PagedBatch::getPosition(Scalar row) const {
  return frame.get(parts[0]).readOne(row, frame.b.integer(0));
}

Scalar PagedBatch::getLength(Scalar row) const {
  return getPosition((row / countQueries() + 1) * countQueries() - 1) + 1;
}

Scalar PagedBatch::findToken(Scalar row, Scalar position) const {
  Scalar page =
      frame.get(parts[1]).readOne(row / countQueries(), position / pageTokens);
  return page * pageTokens + position % pageTokens;
}
