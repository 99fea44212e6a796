//===- TensorCoreGemm.cpp - Products on a GPU's matrix unit ---------------===//
// SPDX-License-Identifier: Apache-2.0

// Tiles of both operands pass through a ring of stages in shared memory. Each
// step starts to fill the stage that the last one used, multiplies another, and
// only then waits for its loads.

#include "BuiltinFamilies.h"
#include "Kernels/Builder/NumberCodecs.h"
#include "Kernels/Tiles/LaneLayout.h"
#include "Kernels/Tiles/TileBuilder.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Values = KernelBuilder::Values;
using Scalars = KernelBuilder::Scalars;
using llvm::divideCeilSigned;

namespace {
/// Moves windows of one operand into tiles whose rows run along k.
struct Stager {
  KernelBuilder &b;
  const Matrix &matrix;
  /// Whether k runs down the matrix, so that a window must be transposed.
  bool isByColumns;
  Element element;
  /// The window's first index on the side that is not k, and its two sides.
  Scalar first;
  int64_t side, depth;
  int64_t threads;

  /// What a thread has loaded, and has yet to store.
  struct Pending {
    Scalar index, row, column, isWithinK;
    int64_t limit;
    Matrix::Piece piece;
  };
  std::vector<Pending> start(Value tile, Scalar at) const;
  void finish(Value tile, ArrayRef<Pending> pending) const;

  int64_t getElementBytes() const {
    return NumberFormat{element}.getBits() / 8;
  }
  int64_t getRowBytes() const { return depth * getElementBytes(); }
  int64_t getLength() const {
    return matrix.getPieceLength(isByColumns ? side : depth);
  }
  int64_t countPieces() const { return side * depth / getLength(); }
  int64_t getK() const { return isByColumns ? matrix.rows : matrix.columns; }
  /// The scales of FP8 are applied to the sums.
  bool isAsStaged() const { return matrix.format.element == element; }
  Value locate(Value tile, Scalar row, Scalar column) const {
    return b.locateInTile(tile, row, column * getElementBytes(), getRowBytes());
  }
};
} // namespace

std::vector<Stager::Pending> Stager::start(Value tile, Scalar at) const {
  int64_t length = getLength();
  int64_t across = (isByColumns ? side : depth) / length;
  bool isAsync = b.target.hasAsyncCopy() && isAsStaged() && !isByColumns &&
                 length * getElementBytes() == 16;
  std::vector<Pending> pending;
  for (int64_t done = 0; done < countPieces(); done += threads) {
    Scalar index = b.thread() + done;
    int64_t limit = done + threads;
    Scalar own = limit > countPieces() ? min(index, countPieces() - 1) : index;
    Scalar row = own / across;
    Scalar column = own % across * length;
    Scalar wantedRow = (isByColumns ? at : first) + row;
    Scalar wantedColumn = (isByColumns ? first : at) + column;
    // Rows beyond the result repeat its last, and their sums are never stored.
    Scalar sourceRow = min(wantedRow, matrix.rows - 1);
    Scalar sourceColumn = min(wantedColumn, matrix.columns - length);
    Scalar isWithinK = (isByColumns ? wantedRow : wantedColumn) < getK();
    if (isAsync)
      b.ifBelow(index, countPieces(), limit, [&] {
        kernel::CopyOp::create(b, locate(tile, row, column),
                               matrix.locate(sourceRow, sourceColumn),
                               isWithinK);
      });
    else
      pending.push_back({index, row, column, isWithinK, limit,
                         matrix.load(sourceRow, sourceColumn, length)});
  }
  return pending;
}

void Stager::finish(Value tile, ArrayRef<Pending> pending) const {
  int64_t bytes = getElementBytes();
  for (const Pending &own : pending) {
    b.ifBelow(own.index, countPieces(), own.limit, [&] {
      int64_t length = own.piece.length;
      Scalars words = isAsStaged()
                          ? own.piece.words
                          : encode(b, matrix.decode(own.piece), element);
      if (getK() % depth != 0)
        for (Scalar &word : words)
          word = select(own.isWithinK, word, 0);
      int64_t step = isByColumns ? 1 : std::min(length, 16 / bytes);
      for (int64_t at = 0; at < length; at += step) {
        if (isByColumns)
          b.store(locate(tile, own.column + at, own.row),
                  extractCode(words, at, 8 * bytes), bytes);
        else
          b.store(locate(tile, own.row, own.column + at),
                  ArrayRef(words).slice(at * bytes / 4,
                                        divideCeilSigned(step * bytes, 4)),
                  step * bytes);
      }
    });
  }
}

namespace {
class MatrixUnitKernel {
public:
  MatrixUnitKernel(KernelBuilder &b, const Gemm &product, MmaChoice choice,
                   Element element);
  Geometry emit();

private:
  int64_t getStageBytes() const {
    return countStageBytes(choice.block, inputs.getElementBytes());
  }
  bool isFp8() const { return inputs.element == Element::FP8; }
  Value getInputTile(Scalar step);
  Value getWeightTile(Scalar step);
  Values fillDuring(Scalar step, function_ref<Values()> work);
  Values multiply(Scalar step, ValueRange carried);
  Values addScaled(Scalar step, ValueRange partial, ValueRange sums);
  void finishStrip(Value strip, int64_t rowBytes, Scalar firstRow);
  void finish(ValueRange sums);

  KernelBuilder &b;
  const Gemm &product;
  MmaChoice choice;
  Geometry geometry;
  Stager inputs, weights;
  /// The side of a fragment, the results of a warp, and the steps of a block.
  int64_t side, warpM, warpN, steps;
  Scalar warpRow, warpColumn;
  Value ring;
};
} // namespace

MatrixUnitKernel::MatrixUnitKernel(KernelBuilder &b, const Gemm &product,
                                   MmaChoice choice, Element element)
    : b(b), product(product), choice(choice),
      geometry{divideCeilSigned(product.n, choice.block.n),
               divideCeilSigned(product.m, choice.block.m),
               choice.warpsM * choice.warpsN * b.target.warpSize},
      inputs{b,
             product.input,
             false,
             element,
             b.block(1) * choice.block.m,
             choice.block.m,
             choice.block.k,
             geometry.threads},
      weights{b,
              product.weight,
              product.isWeightByColumns,
              element,
              b.block(0) * choice.block.n,
              choice.block.n,
              choice.block.k,
              geometry.threads},
      side(b.target.getFragmentSize()), warpM(choice.block.m / choice.warpsM),
      warpN(choice.block.n / choice.warpsN),
      steps(divideCeilSigned(product.k / product.splits, choice.block.k)),
      warpRow(b.warp() / choice.warpsN * warpM),
      warpColumn(b.warp() % choice.warpsN * warpN) {}

Value MatrixUnitKernel::getInputTile(Scalar step) {
  return b.advance(ring, step % choice.stages, getStageBytes());
}

Value MatrixUnitKernel::getWeightTile(Scalar step) {
  return b.advance(getInputTile(step), b.integer(choice.block.m),
                   inputs.getRowBytes());
}

Values MatrixUnitKernel::fillDuring(Scalar step, function_ref<Values()> work) {
  Scalar at = (b.block(2) * steps + step) * choice.block.k;
  b.step("Fetch tiles");
  auto pendingInputs = inputs.start(getInputTile(step), at);
  auto pendingWeights = weights.start(getWeightTile(step), at);
  if (b.target.hasAsyncCopy())
    kernel::CommitOp::create(b);
  Values result = work();
  b.step("Stage tiles");
  inputs.finish(getInputTile(step), pendingInputs);
  weights.finish(getWeightTile(step), pendingWeights);
  return result;
}

Values MatrixUnitKernel::multiply(Scalar step, ValueRange carried) {
  kernel::FragmentType type = getOperandType(b, inputs.element);
  b.step("Multiply");
  Values sums(carried);
  for (int64_t at = 0; at < choice.block.k; at += isFp8() ? 2 * side : side) {
    auto load = [&](Value tile, Scalar row, bool isWeight) -> Value {
      return kernel::LoadFragmentOp::create(b, type, tile, row, b.integer(at),
                                            inputs.getRowBytes(), isWeight);
    };
    Values right;
    for (int64_t across = 0; across < warpN; across += side)
      right.push_back(load(getWeightTile(step), warpColumn + across, true));
    Value *sum = sums.begin();
    for (int64_t down = 0; down < warpM; down += side) {
      Value left = load(getInputTile(step), warpRow + down, false);
      for (Value weight : right) {
        *sum = kernel::MultiplyOp::create(b, left, weight, *sum);
        ++sum;
      }
    }
  }
  return sums;
}

/// Adds products of FP8 to `sums`, times the scales that they have in `step`.
Values MatrixUnitKernel::addScaled(Scalar step, ValueRange partial,
                                   ValueRange sums) {
  b.step("Apply the scales");
  LaneLayout layout(b.target);
  Scalar at = (b.block(2) * steps + step) * choice.block.k;
  auto getScale = [&](const Stager &operand, Scalar row) {
    return operand.matrix.readScale(
        min(operand.first + row, operand.matrix.rows - 1), at);
  };
  Values next;
  for (auto [index, fragment] : llvm::enumerate(partial)) {
    auto [down, across] = std::div(static_cast<int64_t>(index), warpN / side);
    Scalars values = unpackSums(b, sums[index]);
    for (auto [word, term] : llvm::enumerate(unpackSums(b, fragment))) {
      Scalar row = layout.getRow(b, layout.getSlot(word)),
             column = layout.getColumn(b, word);
      if (layout.isTransposed)
        std::swap(row, column);
      Scalar scale = getScale(inputs, warpRow + down * side + row) *
                     b.target.getFp8Factor();
      values[word] = fma(
          term, scale * getScale(weights, warpColumn + across * side + column),
          values[word]);
    }
    next.push_back(packSums(b, values));
  }
  return next;
}

/// Eight floats take two loads. Half of the lanes start with the second, so
/// that eight lanes together cover all banks.
static Scalars loadRun(KernelBuilder &b, Value address, int64_t length) {
  if (length < 8)
    return b.loadFloats(address, length);
  Scalar start = b.lane() / 4 % 2;
  Scalars run = b.loadFloats(b.advance(address, start, 16), 4);
  run.append(b.loadFloats(b.advance(address, start ^ 1, 16), 4));
  return llvm::map_to_vector(llvm::seq(8), [&](int index) {
    return select(start == 0, run[index], run[index ^ 4]);
  });
}

/// Has a warp finish its own strip, in runs that make wide stores.
void MatrixUnitKernel::finishStrip(Value strip, int64_t rowBytes,
                                   Scalar firstRow) {
  // Metal's strips are too small for longer runs.
  int64_t length =
      std::min(product.runLength, side * warpN / b.target.warpSize);
  b.repeat(
      side * warpN / length / b.target.warpSize, {},
      [&](Scalar round, ValueRange) {
        Scalar index = (round * b.target.warpSize + b.lane()) * length;
        Scalar row = firstRow + index / warpN;
        Scalar column = weights.first + warpColumn + index % warpN;
        Value address = b.advance(b.advance(strip, index / warpN, rowBytes),
                                  index % warpN, 4);
        b.ifBelow(row, product.m, geometry.blocksY * choice.block.m, [&] {
          b.ifBelow(column, product.n, geometry.blocksX * choice.block.n, [&] {
            product.finishRun(row, column, loadRun(b, address, length));
          });
        });
        return Values();
      });
}

/// A strip at a time, through shared memory: no layout of a fragment need be
/// known, and the stores of a warp are adjacent.
void MatrixUnitKernel::finish(ValueRange sums) {
  // Eight more, so that the rows of a fragment fall in different banks.
  int64_t rowBytes = 4 * (warpN + 8);
  int64_t warps = choice.warpsM * choice.warpsN;
  Value strips = b.reserve("output tile", warps * side * rowBytes);
  Value strip = b.advance(strips, b.warp(), side * rowBytes);
  for (int64_t down = 0; down < warpM; down += side) {
    b.barrier();
    b.step("Stage accumulators");
    for (int64_t across = 0; across < warpN; across += side) {
      kernel::StoreFragmentOp::create(b, b.advance(strip, b.integer(across), 4),
                                      sums.front(), rowBytes);
      sums = sums.drop_front();
    }
    b.barrier();
    b.step("Store the result");
    if (product.finishWindow) {
      auto getRow = [&](Scalar slot) {
        return inputs.first + slot / side * warpM + down + slot % side;
      };
      auto read = [&](Scalar slot, Scalar column) {
        Scalar warp = slot / side * choice.warpsN + column / warpN;
        return b.loadFloats(
            b.advance(b.advance(strips, warp * side + slot % side, rowBytes),
                      column % warpN, 4),
            1)[0];
      };
      product.finishWindow({choice.warpsM * side, getRow, read});
    } else {
      finishStrip(strip, rowBytes, inputs.first + warpRow + down);
    }
  }
}

Geometry MatrixUnitKernel::emit() {
  int64_t ahead = choice.stages - 1;
  ring = b.reserve("operand tiles", choice.stages * getStageBytes(),
                   choice.stages);
  auto waitForAllBut = [&](int64_t groups) {
    if (b.target.hasAsyncCopy())
      kernel::WaitOp::create(b, groups);
  };
  for (int64_t step = 0; step < ahead; ++step)
    fillDuring(b.integer(step), [] { return Values(); });
  Value zeros = kernel::ZerosOp::create(
      b, b.getType<kernel::FragmentType>(b.getF32Type(), /*isSum=*/true));
  Values start(warpM / side * (warpN / side), zeros);
  bool scalesSteps = isFp8() && hasGroups(getWorkload(product));
  b.enterMainloop("tiles of k");
  Values sums = b.repeat(steps, start, [&](Scalar step, ValueRange carried) {
    waitForAllBut(ahead - 1);
    b.barrier();
    return fillDuring(step + ahead, [&] {
      return scalesSteps ? addScaled(step, multiply(step, start), carried)
                         : multiply(step, carried);
    });
  });
  b.enterEpilogue();
  waitForAllBut(0);
  if (isFp8() && !scalesSteps)
    sums = addScaled(b.integer(0), sums, start);
  finish(sums);
  return geometry;
}

namespace {
struct TensorCoreGemmFamily : GemmFamily {
  explicit TensorCoreGemmFamily(bool isFp8) : isFp8(isFp8) {}

  StringRef getName() const override { return isFp8 ? "mma8" : "mma"; }

  GemmBlock getBlock(const Choice &choice,
                     const GemmOperands &shape) const override {
    MmaChoice mma = getTiles(choice);
    return {mma.block.m, mma.block.n, GemmBlock::Exit::Windows,
            mma.warpsM * mma.warpsN * shape.target.warpSize, mma.block.k};
  }

  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &choice) const override {
    return MatrixUnitKernel(b, product, getTiles(choice),
                            isFp8 ? Element::FP8 : product.unitElement)
        .emit();
  }

  MmaChoice getTiles(const Choice &choice) const {
    return isFp8 ? getFp8Tiles(choice) : std::get<MmaChoice>(choice);
  }

  bool isFp8;
};
} // namespace

const GemmFamily &rlx::getTensorCoreGemmFamily() {
  static const TensorCoreGemmFamily family(/*isFp8=*/false);
  return family;
}

const GemmFamily &rlx::getFp8GemmFamily() {
  static const TensorCoreGemmFamily family(/*isFp8=*/true);
  return family;
}
