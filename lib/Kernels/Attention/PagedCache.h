//===- PagedCache.h - Sequences and their pages ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_ATTENTION_PAGEDCACHE_H
#define RLX_LIB_KERNELS_ATTENTION_PAGEDCACHE_H

#include "Kernels/Builder/KernelFrame.h"

namespace rlx {

/// Consecutive rows of one sequence.
struct QueryTile {
  Scalar firstRow, count;
};

/// The rows of a step are runs, one for each sequence. Unless the batch is
/// ragged, they are equal.
class PagedBatch {
public:
  PagedBatch(KernelFrame &frame, mlir::Value batch)
      : frame(frame), parts(getOperands(batch, frame.setting)) {}

  Scalar getPosition(Scalar row) const { return read(Positions, row); }
  /// Of the row's sequence, once this step is done.
  Scalar getLength(Scalar row) const;
  /// The tokens that the row's sequence had before this step.
  Scalar countCached(Scalar row) const {
    return getPosition(getStart(getSequence(row)));
  }
  /// The row of a cache that holds this position of the row's sequence.
  Scalar findToken(Scalar row, Scalar position) const;
  /// The same for the entry of a run of `ratio` tokens, which lies in the page
  /// of the run's first.
  Scalar findEntry(Scalar row, Scalar entry, int64_t ratio) const;
  /// From the state of the row's sequence. A new sequence starts from zeros,
  /// whatever its slot holds.
  KernelBuilder::Scalars readState(mlir::Value state, Scalar row, Scalar column,
                                   int64_t length) const;
  void writeState(mlir::Value state, Scalar row, Scalar column,
                  ArrayRef<Scalar> values) const {
    frame.getPool(state).write(getSlot(row), column, values);
  }
  /// In a ragged batch, the row that a row of the logits belongs to.
  Scalar getWantedRow(Scalar index) const { return read(Wanted, index); }

  /// The most sequences that a step can have, and the most rows of one.
  int64_t countSequences() const;
  int64_t countLongest() const {
    return isRagged() ? frame.extents.getStep().rows : countQueries();
  }
  /// All rows of the row's sequence.
  QueryTile getRun(Scalar row) const { return getRows(getSequence(row)); }
  /// Runs `body`, unless this step has no sequence with that index.
  void withSequence(Scalar index,
                    llvm::function_ref<void(QueryTile)> body) const;

  /// At most so many tiles of `height` rows cover the sequences.
  int64_t countQueryTiles(int64_t height) const;
  /// Runs `body`, unless this step has no tile with that index.
  void withQueryTile(Scalar index, int64_t height,
                     llvm::function_ref<void(QueryTile)> body) const;
  /// The blocks among which `forEachQueryTile` shares the tiles of all heads.
  int64_t countBlocks(int64_t heads, int64_t height) const;
  /// Threads `carried` through `body`, for each head and tile that this block
  /// has. Those with the most keys come first.
  using TileBody = llvm::function_ref<KernelBuilder::Values(
      Scalar head, QueryTile, mlir::ValueRange carried)>;
  void forEachQueryTile(int64_t heads, int64_t height, mlir::ValueRange carried,
                        TileBody body) const;

  /// Whether `findToken` is for scratch that has no pages, but the whole
  /// context of one sequence after another.
  bool isPacked = false;

private:
  enum Part : uint8_t { Positions, Pages, Sequences, Starts, Wanted };
  Scalar read(Part part, Scalar index) const {
    return frame.get(parts[part]).readOne(index, frame.b.integer(0));
  }
  bool isRagged() const { return frame.setting.batch.isRagged; }
  int64_t countQueries() const {
    const Step &step = frame.extents.getStep();
    return step.rows / step.sequences;
  }
  Scalar getSequence(Scalar row) const {
    return isRagged() ? read(Sequences, row) : row / countQueries();
  }
  Scalar getStart(Scalar sequence) const {
    return isRagged() ? read(Starts, sequence) : sequence * countQueries();
  }
  Scalar getSlot(Scalar row) const {
    return frame.get(parts.back())
        .readOne(getSequence(row), frame.b.integer(0));
  }
  QueryTile getRows(Scalar sequence) const {
    return {getStart(sequence),
            isRagged() ? getStart(sequence + 1) - getStart(sequence)
                       : frame.b.integer(countQueries())};
  }
  /// Of this step, in a ragged batch.
  Scalar countUsedSequences() const;

  KernelFrame &frame;
  SmallVector<Operand, 2> parts;
};

SmallVector<Operand, 2> getBatchOperands(mlir::Value batch, const Step &step,
                                         BatchForm form);
/// Keys and then values, or latents, or the slots of a state.
SmallVector<Operand, 2> getCacheOperands(mlir::Value cache, const Step &step,
                                         BatchForm form);

} // namespace rlx

#endif // RLX_LIB_KERNELS_ATTENTION_PAGEDCACHE_H
