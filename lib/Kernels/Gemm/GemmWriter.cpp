//===- GemmWriter.cpp - The main kernel of a product ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GemmAnchor.h"
#include "GemmTiles.h"
#include "Rlx/Dialect/RlxTypes.h"
#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

class GemmAnchor::Writer : GemmTiles {
public:
  Writer(const GemmAnchor &p, Ops before, Ops after, Columns columns,
         int64_t passes, bool isColumnwise)
      : p(p), before(before), after(after), columns(std::move(columns)),
        passes(passes), isColumnwise(isColumnwise),
        frame(p.setting, llvm::to_vector(llvm::concat<Operation *const>(
                             before, p.ops, after))),
        b(frame.b), usedRows(frame.countRows(p.ops[0]->getResult(0))) {}
  Kernel build();

private:
  /// -1 for one that is not in use.
  Scalar getRow(Scalar row) {
    if (p.experts)
      return p.experts->getRow(frame, row);
    return usedRows ? select(row < *usedRows, row, -1) : row;
  }
  int64_t countTilesDown() const override {
    return p.experts ? p.experts->countTiles()
                     : llvm::divideCeilSigned(p.m, p.block.rows);
  }
  Scalar isUsed() override { return -1 < getRow(b.block(1) * p.block.rows); }
  Matrix getWeight() override { return p.getWeight(frame, columns); }
  int64_t getWeightRun() const override { return p.getWeightRun(columns); }
  Matrix mapWeight(int64_t rows, int64_t bytes) override;
  bool isGathered() const override { return p.experts.has_value(); }
  Value mapInput(int64_t rows, int64_t bytes) override {
    return frame.getTensorMap(p.matmul.input, rows, bytes);
  }
  std::optional<Element> findPlainResult() const override;
  Value mapResult(int64_t rows, int64_t bytes) override {
    return frame.getTensorMap(p.ops[0]->getResult(0), rows, bytes);
  }

  OutputPatch getPatch(int64_t threads, int64_t slots,
                       std::function<Scalar(Scalar)> getOwnRow);
  void runBefore(int64_t threads);
  void runAfter(RegionComposer &composer);
  void finishSums(Scalar slot, Scalar column, ArrayRef<Scalar> sums);
  /// The most columns, up to eight, that never span two siblings.
  int64_t getRunLength() const;
  Matrix awaitInput();
  void finishWindow(const AccumulatorRows &window, int64_t threads);
  Geometry emit();

  const GemmAnchor &p;
  Ops before, after;
  Columns columns;
  int64_t passes;
  bool isColumnwise;
  KernelFrame frame;
  KernelBuilder &b;
  std::optional<Scalar> usedRows;
  /// What the ops before the anchor leave in shared memory.
  llvm::MapVector<Value, Matrix> kept;
};

Matrix GemmAnchor::Writer::mapWeight(int64_t rows, int64_t bytes) {
  std::vector<Matrix> maps;
  for (Operation *op : p.ops) {
    Value weight = getMatmul(op).weight;
    Matrix map(b, frame.getLayout(weight),
               frame.getTensorMap(weight, rows, bytes));
    maps.push_back(
        !p.experts ? map
                   : map.gather(map.rows,
                                [map, expert = p.getExpert(frame)](Scalar row) {
                                  return map.find(expert * map.rows + row);
                                }));
  }
  return p.stack(maps, columns);
}

std::optional<Element> GemmAnchor::Writer::findPlainResult() const {
  NumberFormat format = getFormat(p.ops[0]->getResult(0));
  bool isPlain = after.empty() && p.ops.size() == 1 && !p.experts &&
                 !p.hasPartials && !p.matmul.addend && format.getBits() == 16 &&
                 p.n % 8 == 0;
  return isPlain ? std::optional(format.element) : std::nullopt;
}

int64_t GemmAnchor::Writer::getRunLength() const {
  int64_t length = 8;
  for (Operation *op : p.ops)
    length = std::gcd(length, getWidth(op->getResult(0)) / columns.tiles);
  return length;
}

OutputPatch
GemmAnchor::Writer::getPatch(int64_t threads, int64_t slots,
                             std::function<Scalar(Scalar)> getOwnRow) {
  return {.threads = threads,
          .slots = slots,
          .getRow = [this, getOwnRow = std::move(getOwnRow)](
                        Scalar slot) { return getRow(getOwnRow(slot)); },
          .tile = b.integer(0),
          .isRagged = p.experts ? p.experts->isSorted()
                                : usedRows || p.m % p.block.rows != 0,
          .choices = countChoices(p.ops[0]->getResult(0))};
}

void GemmAnchor::Writer::runBefore(int64_t threads) {
  RegionComposer composer(
      frame, getPatch(threads, p.m, [](Scalar slot) { return slot; }));
  composer.add(before);
  for (Operation *op : llvm::concat<Operation *const>(p.ops, after))
    for (Value operand : op->getOperands())
      if (llvm::is_contained(before, operand.getDefiningOp()) &&
          !kept.contains(operand))
        kept.try_emplace(operand, composer.keep(operand));
  b.when((b.block(0) | b.block(2)) == 0, [&] { composer.storeResults(); });
  b.barrier();
}

void GemmAnchor::Writer::runAfter(RegionComposer &composer) {
  for (const auto &[value, shared] : kept)
    composer.adopt(value, shared);
  composer.add(after);
  composer.storeResults();
}

void GemmAnchor::Writer::finishSums(Scalar slot, Scalar column,
                                    ArrayRef<Scalar> sums) {
  if (p.hasPartials) {
    b.step("Store partial sums");
    return frame.get(p.getPartials())
        .write(b.block(2) * p.m + slot, column, sums);
  }
  Scalar row = getRow(slot);
  for (auto [index, op] : llvm::enumerate(p.ops)) {
    int64_t offset = p.getOffset(index, 1);
    auto run = [&] {
      RegionComposer composer(
          frame, RowSlice{slot, row, column - offset, std::ssize(sums)});
      composer.provide(op, [&](RowSlice place) {
        return p.adjustSums(frame, op, place, Scalars(sums));
      });
      runAfter(composer);
    };
    if (p.ops.size() == 1 && !p.experts && !usedRows)
      run();
    else
      b.when((-1 < row) & (offset - 1 < column) &
                 (column < p.getOffset(index + 1, 1)),
             run);
  }
}

void GemmAnchor::Writer::finishWindow(const AccumulatorRows &window,
                                      int64_t threads) {
  OutputPatch patch = getPatch(threads, window.slots, window.getRow);
  patch.tile = b.block(0);
  patch.tiles = columns.tiles;
  patch.folds = columns.folds;
  RegionComposer composer(frame, patch);
  for (auto [index, op] : llvm::enumerate(p.ops)) {
    composer.provide(op, [&, op, offset = p.getOffset(index, columns.tiles)](
                             RowSlice place) {
      int64_t width = getWidth(op->getResult(0)) / columns.tiles;
      auto *fold = columns.folds.find(op->getResult(0));
      if (window.readRun && fold == columns.folds.end())
        return p.adjustSums(
            frame, op, place,
            readInPieces(place, getRunLength(), [&](RowSlice run) {
              return window.readRun(run.slot, run.column % width + offset,
                                    run.length);
            }));
      Scalars sums;
      for (int64_t at = 0; at < place.length; ++at) {
        Scalar column = fold == columns.folds.end()
                            ? place.column + at
                            : fold->second.getIndex(place.column + at);
        sums.push_back(window.read(place.slot, column % width + offset));
      }
      return p.adjustSums(frame, op, place, sums);
    });
  }
  runAfter(composer);
}

Matrix GemmAnchor::Writer::awaitInput() {
  if (p.block.startsEarly)
    b.waitForEarlierKernels();
  if (!before.empty())
    runBefore(p.block.threads);
  auto *shared = kept.find(p.matmul.input);
  return shared != kept.end() ? shared->second : p.getInput(frame);
}

Geometry GemmAnchor::Writer::emit() {
  bool gemv = p.hasAllRows();
  int64_t threads = p.block.threads;
  // Until it is awaited, an input that the kernel computes is only a layout.
  auto onInput = [&] { return awaitInput(); };
  Matrix input = !p.block.startsEarly ? awaitInput()
                 : before.empty()
                     ? p.getInput(frame)
                     : Matrix(b, frame.getLayout(p.matmul.input), {});

  std::optional<Matrix> tile;
  if (gemv && !isColumnwise)
    tile = Matrix::reserve(b, "accumulators",
                           {{Element::F32}, p.m, columns.width});
  auto onSum = [&](Scalar row, Scalar column, Scalar sum) {
    tile ? tile->write(row, column % columns.width, sum)
         : finishSums(row, column, sum);
  };
  auto onRun = [&](Scalar row, Scalar column, ArrayRef<Scalar> sums) {
    tile ? tile->write(row, column % columns.width, sums)
         : finishSums(row, column, sums);
  };
  auto onWindow = [&](const AccumulatorRows &window) {
    finishWindow(window, threads);
  };

  Gemm product{gemv ? p.m : input.rows,
               p.k,
               columns.tiles * columns.width,
               input,
               getWeight(),
               p.matmul.isWeightByColumns,
               p.splits,
               onSum,
               {},
               passes,
               p.workload.getHalfType().value_or(
                   p.choice.is("matmul_wmma") ? Element::F16 : Element::F32),
               onRun,
               getRunLength(),
               onInput,
               this};
  if (!isColumnwise)
    product.finishWindow = onWindow;
  Geometry geometry = p.family.emit(b, product, p.settings);
  if (tile) {
    b.barrier();
    onWindow({p.m, [](Scalar slot) { return slot; },
              [&](Scalar slot, Scalar column) {
                return tile->readOne(slot, column);
              }});
  }
  return geometry;
}

Kernel GemmAnchor::Writer::build() {
  Geometry geometry{};
  // Only a parameter is sure not to come from an earlier kernel, and which
  // expert's it is does.
  if (p.experts || !llvm::all_of(p.ops, [](Operation *op) {
        return isa<WeightType>(getMatmul(op).weight.getType());
      }))
    b.waitForEarlierKernels();
  b.step("Find the expert");
  auto emitAll = [&] { geometry = emit(); };
  // A block without rows ends before it reads any weight.
  if (p.block.isPersistent)
    emitAll();
  else if (p.experts && p.experts->isSorted())
    b.when(-1 < getRow(b.integer(0)), emitAll);
  else
    frame.ifUsed(p.ops[0]->getResult(0), b.block(1) * p.block.rows, emitAll);
  std::array<int64_t, 3> grid{geometry.blocksX,
                              p.experts ? countTilesDown() : geometry.blocksY,
                              p.splits};
  if (p.block.isPersistent)
    grid = {geometry.blocksX, 1, 1};
  return frame.finish(p.family.getName(),
                      (p.experts ? "experts_" : "") + p.describe(), grid,
                      geometry.threads);
}

Kernel GemmAnchor::write(Ops before, Ops after, Columns columns, int64_t passes,
                         bool isColumnwise) const {
  return Writer(*this, before, after, std::move(columns), passes, isColumnwise)
      .build();
}
