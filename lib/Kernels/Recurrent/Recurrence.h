//===- Recurrence.h - The rule that all recurrences share -----------------===//
// SPDX-License-Identifier: Apache-2.0
//
// Each head has a state of keys x values. For each token:
//
//   state = decay * state
//   state += outer(key, rate * (value - key * state))
//   result = query * state
//
// Only the delta rule has the term `key * state`. A decay is one number, or one
// for each row of the state.
//
//===----------------------------------------------------------------------===//

#ifndef RLX_LIB_KERNELS_RECURRENT_RECURRENCE_H
#define RLX_LIB_KERNELS_RECURRENT_RECURRENCE_H

#include "ChunkShape.h"
#include "Kernels/Attention/PagedCache.h"
#include "Rlx/Dialect/RlxTypes.h"

namespace rlx {

/// What tells one op from another, within one kernel.
class Recurrence {
public:
  using Scalars = KernelBuilder::Scalars;
  static std::unique_ptr<Recurrence> create(KernelFrame &frame,
                                            mlir::Operation *op);
  virtual ~Recurrence() = default;

  /// Of `length` rows of the state from `first`, or of all with a length of 1.
  virtual Scalars getLogDecays(Scalar row, Scalar head, Scalar first,
                               int64_t length) const = 0;
  virtual Scalar getRate(Scalar row, Scalar head) const { return b.real(1); }
  /// Adds what passes by the state.
  virtual Scalar addSkip(Scalar output, Scalar value, Scalar head) const {
    return output;
  }

  /// From the sum of the squares of a query or a key.
  Scalar getQueryFactor(Scalar squares) const;
  Scalar getKeyFactor(Scalar squares) const;
  /// Where a head's query and key start in their rows.
  Scalar getKeyColumn(Scalar head) const { return head / group * keyDim; }
  /// Where an element lies in a sequence's state.
  Scalar locate(Scalar head, Scalar key, Scalar value) const {
    return head * (keyDim * valueDim) +
           (isByValues ? value * keyDim + key : key * valueDim + value);
  }
  /// Names the kernel after the variant's family.
  Kernel finish(StringRef family, std::array<int64_t, 3> grid,
                int64_t threads) const;

  KernelFrame &frame;
  KernelBuilder &b;
  mlir::Operation *op;
  mlir::Value query, key, value, state, result;
  PagedBatch batch;
  StringRef name;
  int64_t heads, keyDim, valueDim;
  /// The heads that share a query and a key.
  int64_t group;
  bool isDelta = false, decaysByChannel = false;
  /// Whether the state is stored as values x keys.
  bool isByValues = false;

protected:
  template <typename Op>
  Recurrence(KernelFrame &frame, Op op, mlir::Value query, mlir::Value key,
             mlir::Value value, bool isByValues = false)
      : frame(frame), b(frame.b), op(op), query(query), key(key), value(value),
        state(op.getState()), result(op.getResult()),
        batch(frame, op.getBatch()),
        heads(op.getState().getType().getShape()[0]),
        keyDim(op.getState().getType().getShape()[isByValues ? 2 : 1]),
        valueDim(op.getState().getType().getShape()[isByValues ? 1 : 2]),
        group(heads * keyDim / getWidth(key)), isByValues(isByValues) {}
};

/// Takes one token after another, with `team` lanes for each column of values.
Kernel emitSerialScan(const Recurrence &r, int64_t team);

/// What the first launch of a chunked scan leaves for the second, in a row for
/// each token. `g` is the logarithm of the decay since the chunk's start.
struct ChunkTables {
  ChunkTables(const Recurrence &r, const ChunkShape &shape);

  /// For each head, a chunk's `reads[i, j]` says how much of what token `j`
  /// wrote token `i` reads. With the delta rule, `writes` turns the errors
  /// against the chunk's first state into what each token writes.
  Operand reads, writes;
  /// For each head: what multiplies a query and a key that meet the first
  /// state, what multiplies a key on its way to the last, and `exp(g)` there.
  enum Factor : uint8_t { OfQuery, OfKey, OfWrite, OfState, Count };
  Operand factors;
  /// With a decay for each channel, these have it applied instead.
  Operand queries, keys, lateKeys, decays;
};
/// In parallel over the chunks and heads.
Kernel emitChunkPreparation(const Recurrence &r, const ChunkShape &shape);
/// Carries the state from chunk to chunk, on the matrix unit.
Kernel emitChunkPass(const Recurrence &r, const ChunkShape &shape);

} // namespace rlx

#endif // RLX_LIB_KERNELS_RECURRENT_RECURRENCE_H
