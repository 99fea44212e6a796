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
  /// One step along k, in one of the block's passes over rows of the weight.
  struct Turn {
    Scalar pass, step;
  };
  /// For each load of a step, the codes and then the scales of each of the
  /// lane's rows. The scales of a whole step are a last entry of their own.
  using Fetched = SmallVector<Values>;

  /// Those that a lane needs for one load, if the lanes of a row can share wide
  /// loads of them; else 0.
  int64_t countScaleBytes() const;
  void pickScales(Fetched &fetched);
  int64_t countRows() const { return shape.tiles * lanes.slots; }
  Scalars getRowOf(const Values &words, int64_t index) const {
    size_t count = words.size() / countRows();
    return b.wrapAll(ArrayRef(words).slice(index * count, count));
  }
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
  std::vector<Matrix> locate(Turn turn);
  Values fetch(ArrayRef<Matrix> rests, int64_t load);
  Values loadInputs(const Matrix &input, Scalar column);
  Scalars multiplyTile(const Fetched &fetched, int64_t tile, int64_t load,
                       ValueRange inputs, Scalars sums);
  void multiply(const Matrix &input, Scalar step, int64_t load,
                const Fetched &fetched, MutableArrayRef<Scalar> all);
  void takeStep(const Matrix &input, Turn turn, Fetched &fetched,
                MutableArrayRef<Scalar> sums);
  void finish(Scalar pass, ArrayRef<Scalar> sums);

  KernelBuilder &b;
  const Gemm &product;
  const Matrix &weight;
  StreamShape shape;
  int64_t steps, pieceWords;
  /// Whether both operands go to the matrix unit as FP8.
  bool isFp8;
  /// Whether scales multiply the sums of each load, and not the values.
  bool scalesSums;
  /// Whether the scales of a step are loaded at once, and not with each load.
  bool hasStepScales;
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
      hasStepScales(scalesSums || countScaleBytes() != 0),
      lanes(b, isFp8 ? Element::FP8 : product.unitElement),
      decoder(b, weight, product.unitElement, weight.hasScales() && !scalesSums,
              /*usesTable=*/true) {}

int64_t StreamKernel::countScaleBytes() const {
  if (!weight.hasGroups() || weight.format.zeroPoint != ZeroPoint::None)
    return 0;
  int64_t width = weight.format.getGroupWidth(product.k);
  int64_t bytes = shape.piece / width * weight.getParts()[1].getEntryBytes();
  return shape.piece % width == 0 && bytes <= 2 &&
                 shape.span == 4 * shape.piece && shape.depth * bytes % 4 == 0
             ? bytes
             : 0;
}

/// Appends to the codes of each load the lane's own scales from those of the
/// step.
void StreamKernel::pickScales(Fetched &fetched) {
  int64_t bytes = countScaleBytes();
  Scalar share = lanes.getShare();
  for (int64_t load = 0; load < shape.depth; ++load) {
    Values words;
    for (int64_t index = 0; index < countRows(); ++index) {
      llvm::append_range(words, getRowOf(fetched[load], index));
      Scalars all = getRowOf(fetched.back(), index);
      Scalar low = all[load * bytes], high = all[load * bytes + bytes - 1];
      words.push_back(
          b.target.backend == Backend::Cuda
              ? b.wrap(gpu::PermuteOp::create(
                    b, low, high, share * (0x11 * bytes) + (bytes - 1) * 0x10))
              : select(share < 2, low, high) >> share * (8 * bytes) % 32);
    }
    fetched[load] = words;
  }
}

Scalar StreamKernel::getRow(Scalar pass, int64_t index) {
  Scalar row = getFirstRow(pass) + index / lanes.slots * 16 +
               lanes.getRow(b, index % lanes.slots);
  return product.n % (product.passes * shape.getColumns()) == 0
             ? row
             : min(row, product.n - 1);
}

/// For each of the lane's rows, where its codes of the step start. The scales
/// of a whole step start with the step itself, and follow as further entries.
std::vector<Matrix> StreamKernel::locate(Turn turn) {
  b.step("Fetch weights");
  std::vector<Matrix> rests;
  Scalar start = getColumn(turn.step);
  for (int64_t index = 0; index < countRows() * (1 + hasStepScales); ++index)
    rests.push_back(weight.getRest(
        getRow(turn.pass, index % countRows()),
        index < countRows() ? start + lanes.getShare() * shape.piece : start));
  return rests;
}

Values StreamKernel::fetch(ArrayRef<Matrix> rests, int64_t load) {
  b.step("Fetch weights");
  Values words;
  Scalar zero = b.integer(0), column = b.integer(load * shape.span);
  for (int64_t index = 0; index < countRows(); ++index) {
    if (load == shape.depth) {
      llvm::append_range(words, rests[countRows() + index].loadScales(
                                    zero, zero, shape.getStep()));
      continue;
    }
    llvm::append_range(
        words, b.load(rests[index].locate(zero, column), 4 * pieceWords));
    if (!hasStepScales)
      llvm::append_range(words,
                         rests[index].loadScales(zero, column, shape.piece));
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

/// Adds the products of one load of a tile.
Scalars StreamKernel::multiplyTile(const Fetched &fetched, int64_t tile,
                                   int64_t load, ValueRange inputs,
                                   Scalars sums) {
  int64_t count = LaneProduct::countOperandWords(b.target),
          pairs = decoder.countPairs();
  SmallVector<Scalars> decoded;
  for (int64_t slot = 0; slot < lanes.slots; ++slot) {
    Scalars row = getRowOf(fetched[load], tile * lanes.slots + slot);
    ArrayRef<Scalar> codes = ArrayRef(row).take_front(pieceWords);
    Scalars scales = scalesSums
                         ? getRowOf(fetched.back(), tile * lanes.slots + slot)
                         : Scalars(ArrayRef(row).drop_front(pieceWords));
    Scalars &words = decoded.emplace_back();
    for (auto [index, word] : llvm::enumerate(codes)) {
      if (isFp8) {
        words.push_back(word);
        continue;
      }
      PairDecoder::Group group =
          scalesSums
              ? decoder.getGroup(scales, shape.getStep(), load * shape.span)
              : decoder.getGroup(scales, shape.piece,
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

void StreamKernel::multiply(const Matrix &input, Scalar step, int64_t load,
                            const Fetched &fetched,
                            MutableArrayRef<Scalar> all) {
  Scalar column = getColumn(step) + load * shape.span;
  b.step("Read the input");
  Values inputs = loadInputs(input, column + lanes.getShare() * shape.piece);
  b.step("Decode and multiply");
  for (int64_t tile = 0; tile < shape.tiles; ++tile) {
    MutableArrayRef<Scalar> sums = all.slice(tile * lanes.words, lanes.words);
    Scalars next = multiplyTile(fetched, tile, load, inputs,
                                scalesSums ? lanes.getZeros() : Scalars(sums));
    for (int64_t word = 0; word < lanes.words; ++word) {
      if (!lanes.isWithin(word, product.m))
        continue;
      if (isFp8)
        next[word] =
            next[word] *
            input.readScale(getToken(lanes.getColumn(b, word)), column);
      if (scalesSums) {
        Scalars scales =
            getRowOf(fetched.back(), tile * lanes.slots + lanes.getSlot(word));
        next[word] =
            fma(next[word],
                weight.decodeScale(scales, shape.getStep(), load * shape.span),
                sums[word]);
      }
      sums[word] = next[word];
    }
  }
}

/// The registers of each load are filled again as soon as they are used, so
/// that nearly a whole step is always in flight.
void StreamKernel::takeStep(const Matrix &input, Turn turn, Fetched &fetched,
                            MutableArrayRef<Scalar> sums) {
  Turn next{turn.pass, turn.step + shape.warps};
  Scalar hasNext = next.step < steps;
  if (product.passes > 1) {
    next = {select(hasNext, turn.pass, turn.pass + 1),
            select(hasNext, next.step, b.warp())};
    hasNext = next.pass < product.passes;
  }
  std::vector<Matrix> rests = locate(next);
  auto refill = [&](int64_t load) {
    if (steps > shape.warps || product.passes > 1)
      fetched[load] =
          b.when(hasNext, fetched[load], [&] { return fetch(rests, load); });
  };
  Fetched present = fetched;
  if (hasStepScales && !scalesSums)
    pickScales(present);
  // The next step needs its scales first.
  if (hasStepScales)
    refill(shape.depth);
  for (int64_t load = 0; load < shape.depth; ++load) {
    multiply(input, turn.step, load, present, sums);
    refill(load);
  }
}

void StreamKernel::finish(Scalar pass, ArrayRef<Scalar> sums) {
  b.step("Share partial sums");
  int64_t columns = shape.getColumns();
  // Four more, so that the lanes of a store fall in different banks.
  Matrix table =
      Matrix::reserve(b, "partial sums",
                      {{Element::F32}, shape.warps * product.m, columns + 4});
  for (auto [index, sum] : llvm::enumerate(sums)) {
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
  Fetched fetched;
  std::vector<Matrix> rests = locate({b.integer(0), b.warp()});
  for (int64_t load = 0; load < shape.depth + hasStepScales; ++load)
    fetched.push_back(fetch(rests, load));
  Matrix input = product.awaitInput();
  // Loops carry what is fetched, and then any sums.
  auto join = [&](ArrayRef<Scalar> sums) {
    Values state;
    for (const Values &words : fetched)
      state.append(words);
    llvm::append_range(state, sums);
    return state;
  };
  auto split = [&](ValueRange state) {
    for (Values &words : fetched) {
      words = state.take_front(words.size());
      state = state.drop_front(words.size());
    }
    return b.wrapAll(state);
  };

  b.repeat(product.passes, join({}), [&](Scalar pass, ValueRange first) {
    auto take = [&](Scalar step, ValueRange carried) {
      Scalars sums = split(carried);
      takeStep(input, {pass, step}, fetched, sums);
      return join(sums);
    };
    Values state(first);
    state.append(shape.tiles * lanes.words, b.real(0));
    b.enterMainloop("chunks of k");
    // For RDNA, LLVM would unroll a counted loop, hoist every load, and spill.
    Scalars sums = split(
        steps % shape.warps != 0 || b.target.matrixUnit == MatrixUnit::Wmma
            ? b.loop(b.warp(), b.integer(steps), shape.warps, state, take)
            : b.repeat(steps / shape.warps, state,
                       [&](Scalar round, ValueRange carried) {
                         return take(round * shape.warps + b.warp(), carried);
                       }));
    b.enterEpilogue();
    finish(pass, sums);
    return join({});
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
