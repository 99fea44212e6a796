//===- AttentionDecode.cpp - A few queries, at the speed of memory --------===//
// SPDX-License-Identifier: Apache-2.0

// A team of lanes spans a head. It loads a key and its value once, uses them
// for all the queries that share them, and keeps a softmax of its own keys.

#include "Attention.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

/// Of queries that a lane holds, and again of sums.
static constexpr int64_t mostValues = 64;

int64_t rlx::countSharers(AttentionOp op, const TargetInfo &target) {
  KVCacheType cache = op.getCache().getType();
  int64_t group = op.getHeads() / cache.getHeads();
  int64_t piece =
      getShortestPiece(std::max(cache.getDim(), cache.getValueDim()), target);
  int64_t sharers = std::min<int64_t>({group, mostValues / piece, 16});
  while (group % sharers != 0)
    --sharers;
  return sharers;
}

namespace {
/// The piece of a head that one lane of a team has.
struct Share {
  Share(KernelBuilder &b, int64_t dim, int64_t sharers)
      : dim(dim),
        length(std::max<int64_t>(
            getShortestPiece(dim, b.target),
            std::gcd<int64_t>(
                dim, std::min<uint64_t>(8, llvm::bit_floor<uint64_t>(
                                               mostValues / sharers))))) {}
  int64_t countLanes() const { return dim / length; }
  /// A lane beyond the head repeats its last piece.
  Scalar getColumn(Scalar lane) const {
    return min(lane, countLanes() - 1) * length;
  }

  int64_t dim, length;
};

class DecodeKernel {
public:
  DecodeKernel(const Attention &a, int64_t sharers, int64_t splits);
  AttentionLaunch emit(const std::optional<PartialSoftmax> &partials);

private:
  /// For each query: its top, its total, and the lane's sums.
  int64_t getStateSize() const { return 2 + values.length; }
  Values takeKeys(Scalar first, Scalar end, Scalar last,
                  ArrayRef<Scalars> queries, ValueRange state);
  PartialSoftmax mergeTeams(ValueRange state);

  const Attention &a;
  KernelBuilder &b;
  int64_t sharers, splits, tiles;
  Share keys, values;
  int64_t lanes, warps, teams;
  /// Keys that a team loads before it uses the first.
  int64_t ahead;
  Scalar row, firstHead, lane;
};
} // namespace

DecodeKernel::DecodeKernel(const Attention &a, int64_t sharers, int64_t splits)
    : a(a), b(a.b), sharers(sharers), splits(splits), tiles(a.heads / sharers),
      keys(b, a.dim, sharers), values(b, a.valueDim, sharers),
      lanes(static_cast<int64_t>(llvm::bit_ceil<uint64_t>(
          std::max(keys.countLanes(), values.countLanes())))),
      warps(std::clamp<int64_t>(
          llvm::bit_floor<uint64_t>(b.target.sharedBytes /
                                    (8 * sharers * a.valueDim)),
          1, 128 / b.target.warpSize)),
      teams(warps * b.target.warpSize / lanes),
      ahead(sharers * std::max(keys.length, values.length) <= 32 ? 4 : 2),
      row(b.block(0) / tiles), firstHead(b.block(0) % tiles * sharers),
      lane(b.thread() % lanes) {}

Values DecodeKernel::takeKeys(Scalar first, Scalar end, Scalar last,
                              ArrayRef<Scalars> queries, ValueRange state) {
  Matrix keyPool = a.getKeys(), valuePool = a.getValues();
  b.step("Load keys and values");
  Scalars positions;
  SmallVector<Matrix::Piece> keyPieces, valuePieces;
  for (int64_t turn = 0; turn < ahead; ++turn) {
    Scalar position = first + turn * teams + b.thread() / lanes;
    Scalar token = a.batch.findToken(row, min(position, end - 1));
    positions.push_back(position);
    keyPieces.push_back(
        keyPool.load(token, firstHead / a.group * a.dim + keys.getColumn(lane),
                     keys.length));
    valuePieces.push_back(valuePool.load(
        token, firstHead / a.group * a.valueDim + values.getColumn(lane),
        values.length));
  }

  b.step("Score, softmax and accumulate");
  Values next;
  for (auto [head, query] : llvm::enumerate(queries)) {
    ValueRange own = state.slice(next.size(), getStateSize());
    Scalars scores;
    Scalar top = b.wrap(own[0]);
    for (auto [piece, position] : llvm::zip_equal(keyPieces, positions)) {
      Scalar product = b.real(0);
      for (auto [x, y] : llvm::zip_equal(query, keyPool.decode(piece)))
        product = fma(x, y, product);
      Scalar score = a.getScore(b.reduceLanes(Reduction::Sum, product, lanes),
                                firstHead + head, last - position);
      scores.push_back(select(position < end, score, -HUGE_VAL));
      top = max(top, scores.back());
    }
    Scalar kept = exp(b.wrap(own[0]) - top);
    auto sums = llvm::map_to_vector(
        own.drop_front(), [&](Value sum) { return b.wrap(sum) * kept; });
    for (auto [piece, score] : llvm::zip_equal(valuePieces, scores)) {
      Scalar weight = exp(score - top);
      sums[0] = sums[0] + weight;
      for (auto [sum, value] :
           llvm::zip_equal(llvm::drop_begin(sums), valuePool.decode(piece)))
        sum = fma(value, weight, sum);
    }
    next.push_back(top);
    llvm::append_range(next, sums);
  }
  return next;
}

/// Leaves a row for each warp in shared memory.
PartialSoftmax DecodeKernel::mergeTeams(ValueRange state) {
  b.enterEpilogue();
  b.step("Merge within each warp");
  PartialSoftmax shared =
      PartialSoftmax::reserve(b, warps, sharers, a.valueDim);
  for (int64_t head = 0; head < sharers; ++head) {
    ValueRange own = state.slice(head * getStateSize(), getStateSize());
    Scalar top =
        b.reduceLanes(Reduction::Max, b.wrap(own[0]), b.target.warpSize, lanes);
    Scalar kept = exp(b.wrap(own[0]) - top);
    auto sums = llvm::map_to_vector(own.drop_front(), [&](Value sum) {
      return b.reduceLanes(Reduction::Sum, b.wrap(sum) * kept,
                           b.target.warpSize, lanes);
    });
    b.when(b.lane() < values.countLanes(), [&] {
      shared.sums.write(b.warp(), values.getColumn(lane) + head * a.valueDim,
                        ArrayRef(sums).drop_front());
    });
    b.when(b.lane() == 0, [&] {
      shared.statistics.write(b.warp(), b.integer(2 * head), {top, sums[0]});
    });
  }
  b.barrier();
  return shared;
}

AttentionLaunch
DecodeKernel::emit(const std::optional<PartialSoftmax> &partials) {
  b.step("Load the queries");
  SmallVector<Scalars> queries;
  Values state;
  for (int64_t head = 0; head < sharers; ++head) {
    queries.push_back(a.getQueries().read(
        row, (firstHead + head) * a.dim + keys.getColumn(lane), keys.length));
    for (Scalar &value : queries.back())
      value = select(lane < keys.countLanes(), value, 0);
    state.push_back(b.real(lowestScore));
    state.append(getStateSize() - 1, b.real(0));
  }

  Scalar length = a.batch.getPosition(row) + 1;
  Scalar firstKey = a.getFirstKey(length - 1);
  // Whole turns of the loop, so that only the last block repeats a key.
  int64_t turn = ahead * teams;
  Scalar share =
      (length - firstKey + (splits * turn - 1)) / (splits * turn) * turn;
  Scalar begin = firstKey + b.block(1) * share;
  Scalar end = min(begin + share, length);
  b.enterMainloop("chunks of keys");
  PartialSoftmax shared = mergeTeams(
      b.loop(begin, end, turn, state, [&](Scalar first, ValueRange carried) {
        return takeKeys(first, end, length - 1, queries, carried);
      }));

  finishDecode(a, shared, splits, partials);
  return {{a.rows * tiles, splits, 1}, warps * b.target.warpSize};
}

AttentionLaunch rlx::emitDecode(const Attention &a, int64_t sharers,
                                int64_t splits,
                                const std::optional<PartialSoftmax> &partials) {
  AttentionLaunch launch{};
  a.frame.ifUsed(a.result, a.b.block(0) / (a.heads / sharers), [&] {
    launch = DecodeKernel(a, sharers, splits).emit(partials);
  });
  return launch;
}
