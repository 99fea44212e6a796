//===- PagedCache.cpp - Where a row's sequence keeps its tokens -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "PagedCache.h"

#include "Rlx/Dialect/RlxTypes.h"

using namespace mlir;
using namespace rlx;

SmallVector<Operand, 2> rlx::getBatchOperands(Value batch, const Step &step,
                                              BatchForm form) {
  auto getTable = [&](StringRef role, int64_t rows, int64_t columns = 1) {
    return Operand{batch, role, {{Element::I32}, rows, columns}};
  };
  SmallVector<Operand, 2> parts{
      getTable(".positions", step.rows),
      getTable(".pages", form.isRagged ? step.rows : step.sequences,
               form.countPages(step.context))};
  if (form.isRagged)
    parts.append({getTable(".sequences", step.rows),
                  getTable(".starts", step.rows + 1),
                  getTable(".wanted", step.rows)});
  return parts;
}

SmallVector<Operand, 2> rlx::getCacheOperands(Value cache, const Step &step,
                                              BatchForm form) {
  auto type = cast<KVCacheType>(cache.getType());
  // The engine sizes the pool of a ragged batch.
  int64_t pages =
      (form.isRagged ? 1 : step.sequences) * form.countPages(step.context);
  auto getPool = [&](int64_t dim) {
    return MatrixLayout{.format = {type.getFormat().element},
                        .rows = pages * form.tokensPerPage,
                        .columns = type.getHeads() * dim,
                        .isUnscaled = true};
  };
  return {{cache, ".keys", getPool(type.getDim())},
          {cache, ".values", getPool(type.getValueDim())}};
}

Scalar PagedBatch::getLength(Scalar row) const {
  return getPosition(getStart(getSequence(row) + 1) - 1) + 1;
}

Scalar PagedBatch::findToken(Scalar row, Scalar position) const {
  int64_t tokens = frame.setting.batch.tokensPerPage;
  Scalar page =
      frame.get(parts[Pages]).readOne(getSequence(row), position / tokens);
  return page * tokens + position % tokens;
}

int64_t PagedBatch::countQueryTiles(int64_t height) const {
  const Step &step = frame.extents.getStep();
  return isRagged()
             ? step.rows
             : step.sequences * llvm::divideCeilSigned(countQueries(), height);
}

void PagedBatch::withQueryTile(Scalar index, int64_t height,
                               function_ref<void(QueryTile)> body) const {
  if (!isRagged()) {
    int64_t tiles = llvm::divideCeilSigned(countQueries(), height);
    Scalar skipped = index % tiles * height;
    return body({getStart(index / tiles) + skipped,
                 min(countQueries() - skipped, height)});
  }
  // Any row may start a tile, since any may start a sequence.
  frame.b.step("Find the queries");
  frame.b.when(index < frame.getCount(RowCount::Tokens), [&] {
    Scalar sequence = getSequence(index);
    frame.b.when((index - getStart(sequence)) % height == 0, [&] {
      body({index, min(getStart(sequence + 1) - index, height)});
    });
  });
}

int64_t PagedBatch::countBlocks(int64_t heads, int64_t height) const {
  if (!isRagged())
    return heads * countQueryTiles(height);
  // One long prompt has a block for each tile, and many short ones share them.
  return std::max(
      heads * llvm::divideCeilSigned(frame.extents.getStep().rows, height),
      frame.setting.target.multiprocessors);
}

void PagedBatch::forEachQueryTile(int64_t heads, int64_t height,
                                  ValueRange carried, TileBody body) const {
  using Values = KernelBuilder::Values;
  KernelBuilder &b = frame.b;
  b.step("Find the queries");
  if (!isRagged())
    return withQueryTile(
        countQueryTiles(height) - 1 - b.block(0) / heads, height,
        [&](QueryTile tile) { body(b.block(0) % heads, tile, carried); });
  int64_t blocks = countBlocks(heads, height);
  Scalar tokens = frame.getCount(RowCount::Tokens);
  Scalar sequences = select(0 < tokens, getSequence(max(tokens - 1, 0)) + 1, 0);
  // The last value is this block's first piece of work in the next sequence.
  Values state(carried);
  state.push_back(b.block(0));
  b.loop(b.integer(0), sequences, 1, state,
         [&](Scalar sequence, ValueRange own) {
           Scalar start = getStart(sequence),
                  queries = getStart(sequence + 1) - start;
           Scalar tiles = (queries + (height - 1)) / height,
                  first = b.wrap(own.back());
           Values next = b.loop(
               first, tiles * heads, blocks, own.drop_back(),
               [&](Scalar work, ValueRange current) {
                 Scalar skipped = (tiles - 1 - work / heads) * height;
                 return body(work % heads,
                             {start + skipped, min(queries - skipped, height)},
                             current);
               });
           next.push_back((first + blocks - tiles * heads % blocks) % blocks);
           return next;
         });
}
