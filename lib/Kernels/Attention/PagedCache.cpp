//===- PagedCache.cpp - Where a row's sequence keeps its tokens -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "PagedCache.h"

#include "Rlx/Dialect/RlxTypes.h"

#include <numeric>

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
  parts.push_back(getTable(".slots", parts[1].layout.rows));
  return parts;
}

/// A head has scales of its own, but a cache has no room for one of the whole.
static MatrixLayout getPool(NumberFormat format, int64_t rows, int64_t heads,
                            int64_t dim) {
  if (format.scaling == Scaling::None || format.scaling == Scaling::Tensor)
    return {.format = {format.element},
            .rows = rows,
            .columns = heads * dim,
            .isUnscaled = true};
  format.tileColumns = std::gcd(dim, format.getGroupWidth(dim));
  format.scaling = Scaling::Group;
  if (!format.hasCodedScales())
    format.scale = Element::F32;
  return {format, rows, heads * dim};
}

SmallVector<Operand, 2> rlx::getCacheOperands(Value cache, const Step &step,
                                              BatchForm form) {
  // The engine sizes the pools of a ragged batch.
  int64_t sequences = form.isRagged ? 1 : step.sequences;
  int64_t tokens =
      sequences * form.countPages(step.context) * form.tokensPerPage;
  NumberFormat format = getFormat(cache);
  if (auto state = dyn_cast<StateType>(cache.getType()))
    return {
        {cache, "", {format, sequences, llvm::product_of(state.getShape())}}};
  if (auto latents = dyn_cast<LatentCacheType>(cache.getType()))
    return {{cache, ".latents",
             getPool(format,
                     tokens / std::gcd(latents.getRatio(), form.tokensPerPage),
                     1, latents.getDim())}};
  auto type = cast<KVCacheType>(cache.getType());
  return {
      {cache, ".keys", getPool(format, tokens, type.getHeads(), type.getDim())},
      {cache, ".values",
       getPool(format, tokens, type.getHeads(), type.getValueDim())}};
}

Scalar PagedBatch::getLength(Scalar row) const {
  return getPosition(getStart(getSequence(row) + 1) - 1) + 1;
}

Scalar PagedBatch::findToken(Scalar row, Scalar position) const {
  if (isPacked)
    return getSequence(row) * frame.extents.getStep().context + position;
  int64_t tokens = frame.setting.batch.tokensPerPage;
  Scalar page =
      frame.get(parts[Pages]).readOne(getSequence(row), position / tokens);
  return page * tokens + position % tokens;
}

Scalar PagedBatch::findEntry(Scalar row, Scalar entry, int64_t ratio) const {
  return findToken(row, entry * ratio) /
         std::gcd(ratio, frame.setting.batch.tokensPerPage);
}

KernelBuilder::Scalars PagedBatch::readState(Value state, Scalar row,
                                             Scalar column,
                                             int64_t length) const {
  Scalar isOld = 0 < countCached(row);
  return llvm::map_to_vector(
      frame.getPool(state).read(getSlot(row), column, length),
      [&](Scalar value) { return select(isOld, value, 0); });
}

int64_t PagedBatch::countSequences() const {
  const Step &step = frame.extents.getStep();
  return isRagged() ? step.rows : step.sequences;
}

Scalar PagedBatch::countUsedSequences() const {
  Scalar tokens = frame.getCount(RowCount::Tokens);
  return select(0 < tokens, getSequence(max(tokens - 1, 0)) + 1, 0);
}

void PagedBatch::withSequence(Scalar index,
                              function_ref<void(QueryTile)> body) const {
  frame.b.step("Find the sequence");
  if (!isRagged())
    return body(getRows(index));
  frame.b.when(index < countUsedSequences(), [&] { body(getRows(index)); });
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
  Scalar sequences = countUsedSequences();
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
