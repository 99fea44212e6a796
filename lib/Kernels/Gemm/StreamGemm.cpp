//===- StreamGemm.cpp - Weights straight into the matrix unit -------------===//
// SPDX-License-Identifier: Apache-2.0
//
// Each lane loads 16 bytes of a row of the weight, decodes them in registers,
// and uses them as they lie as its share of a fragment. The few tokens are the
// other operand, and are read in the same order. The warps take turns along k.
//
//===----------------------------------------------------------------------===//

#include "BuiltinFamilies.h"
#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Builder/PairDecoder.h"
#include "Kernels/Tiles/LaneProduct.h"

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;
using Scalars = KernelBuilder::Scalars;
using llvm::divideCeilSigned;

namespace {
/// A variant, cut down to what divides the rows of a weight.
struct StreamShape {
  StreamShape(const Choice &choice, const MatrixLayout &weight,
              const TargetInfo &target)
      : piece(getStreamPiece(weight.format, target)),
        span(getStreamSpan(weight.format, target)) {
    SmallVector<int64_t> numbers = choice.getParameters();
    tiles = numbers[0];
    depth = numbers[1];
    while (depth > 1 &&
           (weight.columns % getStep() != 0 || !fitsGroups(weight, getStep())))
      depth /= 2;
    warps = std::min(numbers[2], weight.columns / getStep());
  }

  /// Whether each run of `length` lies in one group, or fills several.
  static bool fitsGroups(const MatrixLayout &matrix, int64_t length) {
    int64_t width = matrix.format.getGroupWidth(matrix.columns);
    return !matrix.hasGroups() || width % length == 0 || length % width == 0;
  }
  int64_t getStep() const { return depth * span; }
  int64_t getColumns() const { return 16 * tiles; }

  /// The values of a row in one load of a lane, and of a warp.
  int64_t piece, span;
  /// Of 16 rows of the weight; the loads of each row in a step; and the warps.
  int64_t tiles, depth, warps;
};

class StreamKernel {
public:
  StreamKernel(KernelBuilder &b, const Gemm &product, StreamShape shape);
  Geometry emit();

private:
  Scalar getFirstRow(Scalar pass) {
    return (b.block(0) * product.passes + pass) * shape.getColumns();
  }
  /// One of the lane's rows of the weight.
  Scalar getRow(Scalar pass, int64_t index);
  Scalar getColumn(Scalar step) {
    return (b.block(2) * steps + step) * shape.getStep();
  }
  /// The token of a row of the input's fragment, or else the last one.
  Scalar getToken(Scalar row) { return min(row, product.m - 1); }
  Values fetch(Scalar pass, Scalar step);
  Values loadInputs(const Matrix &input, Scalar column);
  Scalars multiplyTile(ArrayRef<Scalars> rows, int64_t load, ValueRange inputs,
                       Scalars sums);
  Values multiply(const Matrix &input, Scalar step, ValueRange fetched,
                  ValueRange carried);
  void finish(Scalar pass, ValueRange sums);

  KernelBuilder &b;
  const Gemm &product;
  const Matrix &weight;
  StreamShape shape;
  int64_t steps, pieceWords;
  /// Whether both operands go to the matrix unit as FP8.
  bool isFp8;
  /// Whether scales multiply the sums of each load, and not the values.
  bool scalesSums;
  LaneProduct lanes;
  PairDecoder decoder;
};
} // namespace

StreamKernel::StreamKernel(KernelBuilder &b, const Gemm &product,
                           StreamShape shape)
    : b(b), product(product), weight(product.weight), shape(shape),
      steps(product.k / product.splits / shape.getStep()),
      pieceWords(shape.piece * weight.format.getBits() / 32),
      isFp8(hasFp8Product(getWorkload(product), b.target, shape.span)),
      scalesSums(weight.hasScales() &&
                 weight.format.zeroPoint != ZeroPoint::Offset &&
                 (!weight.hasGroups() ||
                  weight.format.getGroupWidth(product.k) % shape.span == 0)),
      lanes(b, isFp8 ? Element::FP8 : product.unitElement),
      decoder(b, weight, product.unitElement, weight.hasScales() && !scalesSums,
              /*usesTable=*/true) {}

Scalar StreamKernel::getRow(Scalar pass, int64_t index) {
  Scalar row = getFirstRow(pass) + index / lanes.slots * 16 +
               lanes.getRow(b, index % lanes.slots);
  return product.n % (product.passes * shape.getColumns()) == 0
             ? row
             : min(row, product.n - 1);
}

/// For each of the lane's rows, the codes of a step and then their scales.
Values StreamKernel::fetch(Scalar pass, Scalar step) {
  b.step("Fetch weights");
  Values words;
  Scalar start = getColumn(step), own = start + lanes.getShare() * shape.piece;
  for (int64_t index = 0; index < shape.tiles * lanes.slots; ++index) {
    Scalar row = getRow(pass, index);
    Value codes = weight.locate(row, own);
    for (int64_t load = 0; load < shape.depth; ++load)
      llvm::append_range(
          words,
          b.load(b.advance(codes, b.integer(load * shape.span *
                                            weight.format.getBits() / 8)),
                 4 * pieceWords));
    for (int64_t load = 0; load < (scalesSums ? 1 : shape.depth); ++load)
      llvm::append_range(
          words, scalesSums ? weight.loadScales(row, start, shape.getStep())
                            : weight.loadScales(row, own + load * shape.span,
                                                shape.piece));
  }
  return words;
}

/// The fragments that match one load of the weight.
Values StreamKernel::loadInputs(const Matrix &input, Scalar column) {
  SmallVector<Scalars> rows;
  for (int64_t slot = 0; slot < lanes.slots && 8 * slot < product.m; ++slot) {
    Scalar token = getToken(lanes.getRow(b, slot));
    Scalars &words = rows.emplace_back();
    if (isFp8 || !input.format.isQuantized())
      words = b.load(input.locate(token, column),
                     shape.piece * input.format.getBits() / 8);
    else
      words = encode(b, input.read(token, column, shape.piece),
                     product.unitElement);
  }
  Values fragments;
  int64_t count = LaneProduct::countOperandWords(b.target);
  for (int64_t first = 0; first < std::ssize(rows[0]); first += count)
    fragments.push_back(lanes.pack([&](int64_t slot, int64_t word) {
      const Scalars &words = rows[slot % rows.size()];
      return isFp8 ? words[first + word] : decoder.match(words, first + word);
    }));
  return fragments;
}

/// Adds the products of one load of a tile, whose `rows` are as fetched.
Scalars StreamKernel::multiplyTile(ArrayRef<Scalars> rows, int64_t load,
                                   ValueRange inputs, Scalars sums) {
  int64_t count = LaneProduct::countOperandWords(b.target),
          pairs = decoder.countPairs();
  SmallVector<Scalars> decoded;
  for (ArrayRef<Scalar> row : rows) {
    ArrayRef<Scalar> codes = row.slice(load * pieceWords, pieceWords);
    ArrayRef<Scalar> scales = row.drop_front(shape.depth * pieceWords);
    Scalars &words = decoded.emplace_back();
    for (auto [index, word] : llvm::enumerate(codes)) {
      if (isFp8) {
        words.push_back(word);
        continue;
      }
      size_t share = scales.size() / shape.depth;
      PairDecoder::Group group =
          scalesSums
              ? decoder.getGroup(scales, shape.getStep(), load * shape.span)
              : decoder.getGroup(scales.slice(load * share, share), shape.piece,
                                 static_cast<int64_t>(index) * 2 * pairs);
      for (int64_t pair = 0; pair < pairs; ++pair)
        words.push_back(decoder.decode(word, pair, group));
    }
  }
  for (auto [index, input] : llvm::enumerate(inputs)) {
    Value weights = lanes.pack([&](int64_t slot, int64_t word) {
      return decoded[slot][index * count + word];
    });
    sums = lanes.multiply(weights, input, sums);
  }
  return sums;
}

Values StreamKernel::multiply(const Matrix &input, Scalar step,
                              ValueRange fetched, ValueRange carried) {
  SmallVector<Scalars> rows;
  size_t rowWords = fetched.size() / (shape.tiles * lanes.slots);
  for (; !fetched.empty(); fetched = fetched.drop_front(rowWords))
    rows.push_back(b.wrapAll(fetched.take_front(rowWords)));

  Scalars all = b.wrapAll(carried);
  for (int64_t load = 0; load < shape.depth; ++load) {
    Scalar column = getColumn(step) + load * shape.span;
    b.step("Read the input");
    Values inputs = loadInputs(input, column + lanes.getShare() * shape.piece);
    b.step("Decode and multiply");
    for (int64_t tile = 0; tile < shape.tiles; ++tile) {
      ArrayRef<Scalars> own =
          ArrayRef(rows).slice(tile * lanes.slots, lanes.slots);
      MutableArrayRef<Scalar> sums =
          MutableArrayRef(all).slice(tile * lanes.words, lanes.words);
      Scalars next = multiplyTile(
          own, load, inputs, scalesSums ? lanes.getZeros() : Scalars(sums));
      for (int64_t word = 0; word < lanes.words; ++word) {
        if (!lanes.isWithin(word, product.m))
          continue;
        if (isFp8)
          next[word] =
              next[word] *
              input.readScale(getToken(lanes.getColumn(b, word)), column);
        ArrayRef<Scalar> scales = ArrayRef(own[lanes.getSlot(word)])
                                      .drop_front(shape.depth * pieceWords);
        sums[word] = scalesSums
                         ? fma(next[word],
                               weight.decodeScale(scales, shape.getStep(),
                                                  load * shape.span),
                               sums[word])
                         : next[word];
      }
    }
  }
  return llvm::to_vector_of<Value>(all);
}

void StreamKernel::finish(Scalar pass, ValueRange sums) {
  b.step("Share partial sums");
  int64_t columns = shape.getColumns();
  // Four more, so that the lanes of a store fall in different banks.
  Matrix table =
      Matrix::reserve(b, "partial sums",
                      {{Element::F32}, shape.warps * product.m, columns + 4});
  for (auto [index, sum] : llvm::enumerate(b.wrapAll(sums))) {
    auto [tile, word] = std::div(static_cast<int64_t>(index), lanes.words);
    if (!lanes.isWithin(word, product.m))
      continue;
    Scalar token = lanes.getColumn(b, word);
    b.when(token < product.m, [&] {
      table.write(b.warp() * product.m + token,
                  lanes.getRow(b, lanes.getSlot(word)) + 16 * tile, sum);
    });
  }
  b.barrier();

  b.step("Reduce partial sums");
  b.distribute(
      product.m * columns, shape.warps * b.target.warpSize, [&](Scalar index) {
        Scalar token = index / columns,
               column = getFirstRow(pass) + index % columns;
        Scalar sum = table.readOne(token, index % columns);
        for (int64_t warp = 1; warp < shape.warps; ++warp)
          sum = sum + table.readOne(token + warp * product.m, index % columns);
        sum = sum * (isFp8 ? b.target.getFp8Factor() : decoder.getFactor());
        b.when(column < product.n, [&] {
          product.finish(token, column,
                         weight.format.element == Element::NVFP4
                             ? sum * weight.readGlobalScale(column)
                             : sum);
        });
      });
  if (product.passes > 1)
    b.barrier();
}

Geometry StreamKernel::emit() {
  Values first = fetch(b.integer(0), b.warp());
  size_t count = first.size();
  Matrix input = product.awaitInput();

  b.repeat(product.passes, first, [&](Scalar pass, ValueRange fetched) {
    Values state(fetched);
    state.append(shape.tiles * lanes.words, b.real(0));
    b.enterMainloop("chunks of k");
    state = b.loop(b.warp(), b.integer(steps), shape.warps, state,
                   [&](Scalar step, ValueRange carried) {
                     Values sums =
                         multiply(input, step, carried.take_front(count),
                                  carried.drop_front(count));
                     Values next = b.when(
                         step + shape.warps < steps, carried.take_front(count),
                         [&] { return fetch(pass, step + shape.warps); });
                     next.append(sums);
                     return next;
                   });
    b.enterEpilogue();
    Values next(ArrayRef(state).take_front(count));
    if (product.passes > 1)
      next = b.when(pass + 1 < product.passes, next,
                    [&] { return fetch(pass + 1, b.warp()); });
    finish(pass, ArrayRef(state).drop_front(count));
    return next;
  });
  return {divideCeilSigned(product.n, product.passes * shape.getColumns()), 1,
          shape.warps * b.target.warpSize};
}

namespace {
struct StreamGemmFamily : GemmFamily {
  StringRef getName() const override { return "stream"; }

  GemmBlock getBlock(const Choice &choice,
                     const GemmOperands &operands) const override {
    StreamShape shape(choice, operands.weight, operands.target);
    return {operands.m,
            shape.getColumns(),
            GemmBlock::Exit::AllRows,
            shape.warps * operands.target.warpSize,
            shape.warps * shape.getStep(),
            /*startsEarly=*/true};
  }

  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &choice) const override {
    return StreamKernel(b, product, {choice, product.weight, b.target}).emit();
  }
};
} // namespace

const GemmFamily &rlx::getStreamGemmFamily() {
  static const StreamGemmFamily family;
  return family;
}
