//===- StreamedDecode.cpp - Decode attention on the matrix unit -----------===//
// SPDX-License-Identifier: Apache-2.0
//
// The queries that share a head of the cache are the rows of a fragment. Each
// warp takes 16 keys at a time, and loads them and their values straight into
// the other operands. So the loop needs no shared memory and no barrier.
//
//===----------------------------------------------------------------------===//

#include "Attention.h"
#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/PairDecoder.h"
#include "Kernels/Tiles/LaneProduct.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;

static constexpr int64_t tileKeys = 16, warps = 4;

namespace {
/// The online softmax of one of a lane's heads. The total is the lane's own.
struct Running {
  Scalar top, total;
};

class StreamedKernel {
public:
  /// For the keys from `begin` to `end`.
  StreamedKernel(const Attention &a, int64_t sharers, Scalar begin, Scalar end);
  PartialSoftmax emit();

private:
  /// For each key of a tile that the lane loads, its row in the cache: first
  /// those for the scores, and then those for the values.
  Scalars findTokens(Scalar first);
  Values fetchKeys(ArrayRef<Scalar> tokens);
  Values fetchValues(ArrayRef<Scalar> tokens);
  Values loadQueries();
  Scalars findScores(ValueRange queries, ArrayRef<Scalar> codes, Scalar first);
  /// Returns the weights as a fragment, and rescales `sums`.
  Value weigh(Scalars scores, MutableArrayRef<Running> heads,
              MutableArrayRef<Scalar> sums);
  void addValues(Value weights, ArrayRef<Scalar> codes,
                 MutableArrayRef<Scalar> sums);
  Values takeTile(Scalar first, ValueRange queries, ValueRange state);
  PartialSoftmax share(ArrayRef<Scalar> state);
  /// The first column of one of a lane's loads of a key or a query.
  Scalar getPiece(int64_t index) {
    return (lanes.getShare() + 4 * index) * piece;
  }

  const Attention &a;
  KernelBuilder &b;
  Element half;
  Matrix keys, values;
  LaneProduct lanes;
  PairDecoder decoder;
  BinarySoftmax softmax;
  int64_t sharers, bits;
  /// The slots of a lane's rows that can hold a head, and the words of its sums
  /// that lie in those.
  int64_t slots, words;
  /// The values in a lane's load of a key, and in one of a value. Row r of
  /// fragment f of the values is column `r * run + f`.
  int64_t piece, run;
  size_t keyWords, valueWords;
  Scalar row, firstHead, begin, end;
};
} // namespace

StreamedKernel::StreamedKernel(const Attention &a, int64_t sharers,
                               Scalar begin, Scalar end)
    : a(a), b(a.b), half(a.getElement()), keys(a.getKeys()),
      values(a.getValues()), lanes(b, half),
      decoder(b, keys, half, /*appliesScales=*/false, /*usesTable=*/false),
      softmax(a), sharers(sharers), bits(keys.format.getBits()),
      slots(sharers > 8 ? lanes.slots : 1), words(4 * slots),
      piece(std::min(128 / bits, a.dim / 4)), run(a.valueDim / 16),
      keyWords(lanes.slots * a.dim * bits / 128),
      valueWords(lanes.slots * 4 * run * bits / 32),
      row(b.block(0) / (a.heads / sharers)),
      firstHead(b.block(0) % (a.heads / sharers) * sharers), begin(begin),
      end(end) {}

Scalars StreamedKernel::findTokens(Scalar first) {
  b.step("Find the keys");
  Scalars offsets;
  for (int64_t slot = 0; slot < lanes.slots; ++slot)
    offsets.push_back(lanes.getRow(b, slot));
  for (int64_t word = 0; word < lanes.words; ++word)
    if (lanes.getSlot(word) == 0)
      offsets.push_back(lanes.getColumn(b, word));
  // Keys that are not seen repeat one that is, since a cache may hold NaNs.
  auto getKey = [&](Scalar offset) {
    return min(max(first + offset, begin), end - 1);
  };
  if (a.frame.setting.batch.tokensPerPage % tileKeys != 0)
    return llvm::map_to_vector(offsets, [&](Scalar offset) {
      return a.batch.findToken(row, getKey(offset));
    });
  Scalar base = a.batch.findToken(row, first) - first;
  return llvm::map_to_vector(
      offsets, [&](Scalar offset) { return base + getKey(offset); });
}

Values StreamedKernel::fetchKeys(ArrayRef<Scalar> tokens) {
  b.step("Fetch keys");
  Values codes;
  for (Scalar token : tokens.take_front(lanes.slots)) {
    Value start = keys.locate(token, firstHead / a.group * a.dim + getPiece(0));
    for (int64_t column = 0; column < a.dim; column += 4 * piece)
      llvm::append_range(codes,
                         b.load(b.advance(start, b.integer(column * bits / 8)),
                                piece * bits / 8));
  }
  return codes;
}

Values StreamedKernel::fetchValues(ArrayRef<Scalar> tokens) {
  b.step("Fetch values");
  Values codes;
  for (Scalar token : tokens.drop_front(lanes.slots)) {
    Value start = values.locate(token, firstHead / a.group * a.valueDim +
                                           lanes.getRow(b, 0) * run);
    for (int64_t slot = 0; slot < lanes.slots; ++slot)
      llvm::append_range(codes,
                         b.load(b.advance(start, b.integer(slot * run * bits)),
                                run * bits / 8));
  }
  return codes;
}

Values StreamedKernel::loadQueries() {
  b.step("Load the queries");
  Values fragments;
  for (int64_t index = 0; index < a.dim / (4 * piece); ++index) {
    SmallVector<Scalars> rows;
    for (int64_t slot = 0; slot < slots; ++slot) {
      Scalar head = firstHead + min(lanes.getRow(b, slot), sharers - 1);
      rows.push_back(a.getQueries()
                         .load(row, head * a.dim + getPiece(index), piece)
                         .words);
    }
    for (int64_t first = 0; first < piece / 2; first += 2)
      fragments.push_back(lanes.pack([&](int64_t slot, int64_t word) {
        return slot < slots ? decoder.match(rows[slot], first + word)
                            : b.integer(0);
      }));
  }
  return fragments;
}

Scalars StreamedKernel::findScores(ValueRange queries, ArrayRef<Scalar> codes,
                                   Scalar first) {
  b.step("S = Q K^T");
  Scalars scores = lanes.getZeros();
  int64_t pairs = decoder.countPairs();
  for (auto [index, query] : llvm::enumerate(queries)) {
    Value fragment = lanes.pack([&](int64_t slot, int64_t word) {
      int64_t pair = 2 * static_cast<int64_t>(index) + word;
      return decoder.decode(codes[slot * keyWords / lanes.slots + pair / pairs],
                            pair % pairs, {});
    });
    scores = lanes.multiply(query, fragment, scores);
  }
  b.step("Online softmax");
  for (auto [word, score] : llvm::enumerate(scores)) {
    Scalar key = first + lanes.getColumn(b, static_cast<int64_t>(word));
    score = select((begin - 1 < key) & (key < end), softmax.getScore(score),
                   -HUGE_VAL);
  }
  return scores;
}

Value StreamedKernel::weigh(Scalars scores, MutableArrayRef<Running> heads,
                            MutableArrayRef<Scalar> sums) {
  SmallVector<Scalars> pairs;
  for (auto [slot, head] : llvm::enumerate(heads)) {
    Scalars own;
    for (int64_t word = 0; word < lanes.words; ++word)
      if (std::cmp_equal(lanes.getSlot(word), slot))
        own.push_back(scores[word]);
    Scalar largest = max(max(own[0], own[1]), max(own[2], own[3]));
    Scalar top =
        max(head.top, lanes.reduce(b, Reduction::Max, largest) * softmax.scale);
    Scalar kept = softmax.exp2(head.top - top);
    head = {top, head.total * kept};
    for (Scalar &score : own) {
      score = softmax.weigh(score, top);
      head.total = head.total + score;
    }
    pairs.push_back(encode(b, own, half));
    for (int64_t fragment = 0; fragment < run; ++fragment)
      for (Scalar &sum : sums.slice(fragment * words + 4 * slot, 4))
        sum = sum * kept;
  }
  return lanes.pack([&](int64_t slot, int64_t word) {
    return slot < slots ? pairs[slot][word] : b.integer(0);
  });
}

/// A lane has a run of the columns of four keys, and needs pairs along the
/// keys.
void StreamedKernel::addValues(Value weights, ArrayRef<Scalar> codes,
                               MutableArrayRef<Scalar> sums) {
  b.step("O += P V");
  int64_t runWords = run * bits / 32;
  for (int64_t fragment = 0; fragment < run; ++fragment) {
    Value operand = lanes.pack([&](int64_t slot, int64_t word) {
      auto get = [&](int64_t key) {
        return codes[(key * lanes.slots + slot) * runWords +
                     fragment * bits / 32];
      };
      unsigned selector = bits == 16 ? 0x5410 + fragment % 2 * 0x2222
                                     : 0x4400 + fragment % 4 * 0x1111;
      return decoder.decode(
          permuteBytes(b, get(2 * word), get(2 * word + 1), selector), 1, {});
    });
    // The state has the four sums of each slot together.
    auto getOwn = [&](int64_t word) -> Scalar * {
      int64_t slot = lanes.getSlot(word),
              place = lanes.slots == 1 ? word : word / 4 * 2 + word % 2;
      return slot < slots ? &sums[fragment * words + 4 * slot + place]
                          : nullptr;
    };
    Scalars all = lanes.getZeros();
    for (int64_t word = 0; word < lanes.words; ++word)
      if (Scalar *own = getOwn(word))
        all[word] = *own;
    all = lanes.multiply(weights, operand, all);
    for (int64_t word = 0; word < lanes.words; ++word)
      if (Scalar *own = getOwn(word))
        *own = all[word];
  }
}

/// The state is the tile's keys and values, each head's softmax, and the sums.
/// The next keys are fetched as soon as these are used, and so are the values.
Values StreamedKernel::takeTile(Scalar first, ValueRange queries,
                                ValueRange state) {
  Scalar next = first + warps * tileKeys, hasNext = next < end;
  Scalars tokens = findTokens(select(hasNext, next, first));
  ValueRange keyCodes = state.take_front(keyWords),
             valueCodes = state.slice(keyWords, valueWords);
  Scalars rest = b.wrapAll(state.drop_front(keyWords + valueWords));
  SmallVector<Running> heads;
  for (int64_t slot = 0; slot < slots; ++slot)
    heads.push_back({rest[2 * slot], rest[2 * slot + 1]});
  MutableArrayRef<Scalar> sums = MutableArrayRef(rest).drop_front(2 * slots);

  Scalars scores = findScores(queries, b.wrapAll(keyCodes), first);
  Values result = b.when(hasNext, keyCodes, [&] { return fetchKeys(tokens); });
  b.step("Online softmax");
  addValues(weigh(scores, heads, sums), b.wrapAll(valueCodes), sums);
  result.append(
      b.when(hasNext, valueCodes, [&] { return fetchValues(tokens); }));
  for (Running head : heads)
    llvm::append_values(result, head.top, head.total);
  llvm::append_range(result, sums);
  return result;
}

PartialSoftmax StreamedKernel::share(ArrayRef<Scalar> state) {
  b.enterEpilogue();
  b.step("Share partial sums");
  PartialSoftmax shared =
      PartialSoftmax::reserve(b, warps, sharers, a.valueDim);
  ArrayRef<Scalar> sums = state.drop_front(2 * slots);
  for (int64_t slot = 0; slot < slots; ++slot) {
    Scalar head = lanes.getRow(b, slot);
    Scalar total = lanes.reduce(b, Reduction::Sum, state[2 * slot + 1]);
    b.when(head < sharers, [&] {
      for (int64_t place = 0; place < 4; ++place) {
        Scalars own;
        for (int64_t fragment = 0; fragment < run; ++fragment)
          own.push_back(sums[fragment * words + 4 * slot + place]);
        Scalar column = lanes.getColumn(
            b, lanes.slots == 1 ? place : place / 2 * 4 + place % 2);
        shared.sums.write(b.warp(), head * a.valueDim + column * run, own);
      }
      b.when(lanes.getShare() == 0, [&] {
        shared.statistics.write(
            b.warp(), 2 * head,
            {BinarySoftmax::getNaturalTop(state[2 * slot]), total});
      });
    });
  }
  b.barrier();
  return shared;
}

PartialSoftmax StreamedKernel::emit() {
  // Tiles start at multiples of their size, and so lie within a page.
  Scalar first = (begin / tileKeys + b.warp()) * tileKeys;
  auto fetch = [&] {
    Scalars tokens = findTokens(first);
    Values codes = fetchKeys(tokens);
    codes.append(fetchValues(tokens));
    return codes;
  };
  // Keys of earlier steps can be fetched while the kernel before still runs.
  Values state(keyWords + valueWords, b.integer(0));
  Scalar isDue = first < end;
  if (b.target.hasDependentLaunch) {
    Scalar isOld = min(first + tileKeys, end) - 1 < a.batch.countCached(row);
    state = b.when(isDue & isOld, state, fetch);
    isDue = isDue & (isOld == 0);
    b.waitForEarlierKernels();
  }
  state = b.when(isDue, state, fetch);
  Values queries = loadQueries();
  for (int64_t slot = 0; slot < slots; ++slot)
    llvm::append_values(state, b.real(lowestScore), b.real(0));
  state.append(run * words, b.real(0));

  b.enterMainloop("tiles of keys");
  state = b.loop(first, end, warps * tileKeys, state,
                 [&](Scalar at, ValueRange carried) {
                   return takeTile(at, queries, carried);
                 });
  return share(b.wrapAll(ArrayRef(state).drop_front(keyWords + valueWords)));
}

static Scalar countKeys(const Attention &a, Scalar row) {
  Scalar position = a.batch.getPosition(row);
  return position + 1 - a.getFirstKey(position);
}

/// Into how many parts the row's keys go, so that all blocks of the step have
/// about as many, and two blocks fill each multiprocessor. Every warp of every
/// block finds the same total.
static Scalar countParts(const Attention &a, Scalar row, int64_t tiles,
                         int64_t splits) {
  KernelBuilder &b = a.b;
  b.step("Balance the splits");
  Values own =
      b.loop(b.lane(), a.frame.countRows(a.result).value_or(b.integer(a.rows)),
             b.target.warpSize, Value(b.real(0)),
             [&](Scalar other, ValueRange sum) -> Values {
               return {b.wrap(sum[0]) + countKeys(a, other).toFloat()};
             });
  Scalar total =
      b.reduceLanes(Reduction::Sum, b.wrap(own[0]), b.target.warpSize);
  double blocks = 2 * static_cast<double>(b.target.multiprocessors) /
                  static_cast<double>(tiles);
  // Rounding down leaves no block to wait for a second wave.
  Scalar parts =
      countKeys(a, row).toFloat() / max(total * (1 / blocks), fewestKeys);
  return min(max(parts.apply<math::FloorOp>().toInteger(), 1), splits);
}

AttentionLaunch
rlx::emitStreamedDecode(const Attention &a, int64_t sharers, int64_t splits,
                        const std::optional<PartialSoftmax> &partials) {
  KernelBuilder &b = a.b;
  int64_t tiles = a.heads / sharers;
  Scalar row = b.block(0) / tiles;
  a.frame.ifUsed(a.result, row, [&] {
    Scalar parts = partials ? countParts(a, row, tiles, splits) : b.integer(1);
    b.when(b.block(1) < parts, [&] {
      b.step("Find the keys");
      Scalar end = a.batch.getPosition(row) + 1, begin = a.getFirstKey(end - 1);
      Scalar firstTile = begin / tileKeys,
             count = (end - 1) / tileKeys + 1 - firstTile;
      auto getStart = [&](Scalar part) {
        return (firstTile + part * count / parts) * tileKeys;
      };
      PartialSoftmax shared =
          StreamedKernel(a, sharers, max(getStart(b.block(1)), begin),
                         min(getStart(b.block(1) + 1), end))
              .emit();
      finishDecode(a, shared, splits, partials);
      if (partials)
        b.when((b.block(0) % tiles | b.block(1) | b.thread()) == 0,
               [&] { partials->counts->write(row, b.integer(0), parts); });
    });
  });
  return {{a.rows * tiles, splits, 1}, warps * b.target.warpSize};
}
