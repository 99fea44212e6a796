//===- GemmWriter.cpp - The main kernel of a product ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GemmAnchor.h"

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

class GemmAnchor::Writer {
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
  OutputPatch getPatch(int64_t threads, int64_t slots,
                       std::function<Scalar(Scalar)> getOwnRow);
  void runBefore(int64_t threads);
  void runAfter(RegionComposer &composer);
  void finishSum(Scalar slot, Scalar column, Scalar sum);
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

void GemmAnchor::Writer::finishSum(Scalar slot, Scalar column, Scalar sum) {
  if (p.hasPartials) {
    b.step("Store partial sums");
    return frame.get(p.getPartials())
        .write(b.block(2) * p.m + slot, column, sum);
  }
  Scalar row = getRow(slot);
  for (auto [index, op] : llvm::enumerate(p.ops)) {
    int64_t offset = p.getOffset(index, 1);
    auto run = [&] {
      RegionComposer composer(frame, RowSlice{slot, row, column - offset, 1});
      composer.provide(op, [&](RowSlice place) {
        return p.adjustSums(frame, op, place, {sum});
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
      auto *fold = columns.folds.find(op->getResult(0));
      Scalars sums;
      for (int64_t at = 0; at < place.length; ++at) {
        Scalar column = fold == columns.folds.end()
                            ? place.column + at
                            : fold->second.getIndex(place.column + at);
        sums.push_back(window.read(
            place.slot,
            column % (getWidth(op->getResult(0)) / columns.tiles) + offset));
      }
      return p.adjustSums(frame, op, place, sums);
    });
  }
  runAfter(composer);
}

Geometry GemmAnchor::Writer::emit() {
  bool gemv = p.hasAllRows();
  int64_t threads = p.block.threads;
  if (!before.empty())
    runBefore(threads);

  std::optional<Matrix> tile;
  if (gemv && !isColumnwise)
    tile = Matrix::reserve(b, "accumulators",
                           {{Element::F32}, p.m, columns.width});
  auto onSum = [&](Scalar row, Scalar column, Scalar sum) {
    tile ? tile->write(row, column % columns.width, sum)
         : finishSum(row, column, sum);
  };
  auto onWindow = [&](const AccumulatorRows &window) {
    finishWindow(window, threads);
  };

  auto *shared = kept.find(p.matmul.input);
  Matrix input = shared != kept.end() ? shared->second : p.getInput(frame);
  Gemm product{gemv ? p.m : input.rows,
               p.k,
               columns.tiles * columns.width,
               input,
               p.getWeight(frame, columns),
               p.matmul.isWeightByColumns,
               p.splits,
               onSum,
               {},
               passes,
               p.workload.getHalfType().value_or(
                   p.choice.is("matmul_wmma") ? Element::F16 : Element::F32)};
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
  b.step("Find the expert");
  auto emitAll = [&] { geometry = emit(); };
  // A block without rows ends before it reads any weight.
  if (p.experts && p.experts->isSorted())
    b.when(-1 < getRow(b.integer(0)), emitAll);
  else
    frame.ifUsed(p.ops[0]->getResult(0), b.block(1) * p.block.rows, emitAll);
  return frame.finish(
      p.family.getName(), (p.experts ? "experts_" : "") + p.describe(),
      {geometry.blocksX, p.experts ? p.experts->countTiles() : geometry.blocksY,
       p.splits},
      geometry.threads);
}

Kernel GemmAnchor::write(Ops before, Ops after, Columns columns, int64_t passes,
                         bool isColumnwise) const {
  return Writer(*this, before, after, std::move(columns), passes, isColumnwise)
      .build();
}
