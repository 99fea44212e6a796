//===- GemmAnchor.cpp - Contractions as the anchor of a kernel ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GemmAnchor.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using llvm::divideCeilSigned;

Matmul GemmAnchor::getMatmul(Operation *op) {
  if (auto experts = dyn_cast<ExpertLinearOp>(op))
    return {experts.getInput(), experts.getWeight(), experts.getBias()};
  return findMatmul(op).value_or(Matmul());
}

GemmAnchor::GemmAnchor(Ops ops, const Choice &choice,
                       const KernelSetting &setting)
    : ops(ops), setting(setting), choice(choice), settings(expandSgemm(choice)),
      family(*findFamily(settings)), matmul(getMatmul(ops[0])),
      workload(
          isa<ExpertLinearOp>(ops[0])
              ? getExpertWorkload(ops[0], setting.extents)
              : Workload{Workload::Kind::Matmul,
                         {setting.extents.getRows(matmul.input),
                          getWidth(matmul.input), getOffset(ops.size(), 1)},
                         getFormat(matmul.input),
                         getFormat(matmul.weight)}),
      m(workload.shape[0]), k(workload.shape[1]), n(getOffset(ops.size(), 1)),
      block(family.getBlock(settings,
                            {m, getLayout(matmul.weight, setting.extents),
                             matmul.isWeightByColumns, setting.target})) {
  if (auto op = dyn_cast<ExpertLinearOp>(ops[0])) {
    experts.emplace(op, block.rows, setting.extents);
    return;
  }
  splits = countSplits();
  bool hasEpilogue = (matmul.addend && findUniformValue(matmul.addend) != 0) ||
                     getFormat(ops[0]->getResult(0)).element != Element::F32;
  hasPartials = splits > 1 || (hasEpilogue && choice.is("metal_sgemm:mps"));
}

int64_t GemmAnchor::getOffset(size_t sibling, int64_t tiles) const {
  int64_t offset = 0;
  for (Operation *op : Ops(ops).take_front(sibling))
    offset += getWidth(op->getResult(0)) / tiles;
  return offset;
}

/// Enough to give each multiprocessor a block, while each has much left to do.
int64_t GemmAnchor::countSplits() const {
  if (choice.is("metal_sgemm:simd64_splitk"))
    return std::max<int64_t>(countMetalSplits(workload), 1);
  if (block.splitGrain == 0)
    return 1;
  constexpr int64_t shortestSplit = 512;
  int64_t blocks =
      divideCeilSigned(m, block.rows) * divideCeilSigned(n, block.columns);
  int64_t count = 1;
  while (2 * count * blocks <= setting.target.multiprocessors &&
         k % (2 * count * block.splitGrain) == 0 &&
         k >= 2 * count * shortestSplit)
    count *= 2;
  return count;
}

/// A block of a GEMV widens to hold a tile, and one of the matrix unit must
/// have room for it. Gives nothing where padding or idle multiprocessors would
/// cost more than another launch.
std::optional<Columns> GemmAnchor::cutColumns(const Tiling &tiling,
                                              int64_t passes) const {
  bool isGemv = hasAllRows();
  if (matmul.isWeightByColumns || block.exit == GemmBlock::Exit::Sums)
    return std::nullopt;
  int64_t height = block.rows, step = block.columns;
  int64_t blocksDown =
      experts ? experts->countTiles() : divideCeilSigned(m, height);
  bool isSmall = n * k <= 1 << 16;
  for (int64_t tiles = std::clamp<int64_t>(n / (isGemv ? step * passes : 1), 1,
                                           tiling.tiles);
       tiles >= 1; --tiles) {
    int64_t width = divideCeilSigned(n / tiles, step) * step;
    if (tiling.tiles % tiles != 0 || (!isGemv && width > step))
      continue;
    // At most an eighth is padding, and a GEMV that widens still fills half of
    // the GPU.
    bool paysOff = 8 * n >= 7 * tiles * width &&
                   (!isGemv || width <= 2 * step * passes ||
                    2 * tiles * blocksDown >= setting.target.multiprocessors);
    // Tiles that are larger still might not fit.
    if (paysOff || (isSmall && (isGemv || 2 * n / tiles > step || tiles == 1)))
      return Columns{tiles, width, tiling.folds};
  }
  return std::nullopt;
}

Scalars GemmAnchor::adjustSums(KernelFrame &frame, Operation *op,
                               RowSlice place, Scalars sums) const {
  KernelBuilder &b = frame.b;
  auto routed = dyn_cast<ExpertLinearOp>(op);
  if (routed && routed.getScales()) {
    Scalar factor = frame.get(routed.getScales())
                        .readOne(place.row / routed.getTopK(),
                                 place.row % routed.getTopK());
    for (Scalar &sum : sums)
      sum = sum * factor;
  }
  if (Value addend = getMatmul(op).addend) {
    std::optional<double> constant = findUniformValue(addend);
    Scalar row = experts ? experts->getExpert(frame, place.row)
                 : getShape(addend.getType()).size() == 1 ? b.integer(0)
                                                          : place.row;
    Scalars terms =
        constant ? Scalars(place.length, b.real(*constant))
                 : frame.get(addend).read(row, place.column, place.length);
    for (auto [sum, term] : llvm::zip_equal(sums, terms))
      sum = sum + term;
  }
  if (experts) {
    Scalar isHere = experts->getId(frame, place.row) ==
                    experts->getExpert(frame, place.row);
    for (Scalar &sum : sums)
      sum = select(isHere, sum, 0);
  }
  return sums;
}

void GemmAnchor::finish(RegionComposer &composer) {
  Matrix partials = composer.frame.get(getPartials());
  for (auto [index, op] : llvm::enumerate(ops)) {
    composer.provide(op, [=, this, &frame = composer.frame,
                          offset = getOffset(index, 1)](RowSlice whole) {
      return readInPieces(whole, std::gcd(offset, n), [&](RowSlice place) {
        Scalars sums =
            partials.read(place.row, place.column + offset, place.length);
        for (int64_t split = 1; split < splits; ++split)
          for (auto [sum, term] : llvm::zip_equal(
                   sums, partials.read(place.row + split * m,
                                       place.column + offset, place.length)))
            sum = sum + term;
        return adjustSums(frame, op, place, sums);
      });
    });
  }
}

Matrix GemmAnchor::getInput(KernelFrame &frame) const {
  Matrix input = frame.get(matmul.input);
  if (!experts)
    return input;
  int64_t sharers =
      countChoices(ops[0]->getResult(0)) / countChoices(matmul.input);
  return input.gather(experts->countTiles() * block.rows,
                      [=, &rows = *experts, &frame](Scalar slot) {
                        return input.find(max(rows.getRow(frame, slot), 0) /
                                          sharers);
                      });
}

Matrix GemmAnchor::getWeight(KernelFrame &frame, const Columns &columns) const {
  std::vector<Matrix> weights;
  for (Operation *op : ops) {
    weights.push_back(frame.get(getMatmul(op).weight));
    if (experts)
      weights.back() = weights.back().getExpert(getExpert(frame));
  }
  return stack(weights, columns);
}

int64_t GemmAnchor::getWeightRun(const Columns &columns) const {
  int64_t run = block.columns;
  // The last run may overshoot, into rows that are only padding.
  for (Operation *op : Ops(ops).drop_back(columns.tiles == 1 ? 1 : 0))
    run = std::gcd(run, getWidth(op->getResult(0)) / columns.tiles);
  return run;
}

Matrix GemmAnchor::stack(ArrayRef<Matrix> weights,
                         const Columns &columns) const {
  if (ops.size() == 1 && columns.folds.empty() &&
      columns.tiles * columns.width == n)
    return weights[0];
  return weights[0].gather(columns.tiles * columns.width, [this, columns,
                                                           weights =
                                                               weights.vec()](
                                                              Scalar row) {
    Scalar within = min(row % columns.width, n / columns.tiles - 1);
    auto find = [&](size_t sibling) {
      Value result = ops[sibling]->getResult(0);
      Scalar index = row / columns.width * (getWidth(result) / columns.tiles) +
                     within - getOffset(sibling, columns.tiles);
      const auto *fold = columns.folds.find(result);
      return weights[sibling].find(
          fold == columns.folds.end() ? index : fold->second.getColumn(index));
    };
    Matrix::Source source = find(0);
    for (size_t sibling = 1; sibling < ops.size(); ++sibling) {
      Scalar isEarlier = within < getOffset(sibling, columns.tiles);
      Matrix::Source own = find(sibling);
      source.row = select(isEarlier, source.row, own.row);
      for (auto [buffer, other] : llvm::zip_equal(source.buffers, own.buffers))
        buffer = isEarlier.apply<arith::SelectOp>(buffer, other);
    }
    return source;
  });
}

std::string GemmAnchor::describe() const {
  return llvm::formatv("{0}_{1}_{2}x{3}x{4}", workload.activation.str(),
                       workload.weight.str(), m, k, n);
}

Kernel GemmAnchor::describeLibraryCall() const {
  auto getOwn = [&](Value value) {
    return getOperands(value, setting.extents)[0];
  };
  return {
      .name = "mps_" + describe(),
      .family = "mps",
      .ops = ops,
      .operands = {getOwn(matmul.input), getOwn(matmul.weight),
                   hasPartials ? getPartials() : getOwn(ops[0]->getResult(0))},
      .call = Bundle::LibraryCall{workload.shape, !matmul.isWeightByColumns}};
}

std::optional<Kernel> GemmAnchor::build(Ops before, Ops after) {
  if (choice.is("metal_sgemm:mps"))
    return before.empty() && after.empty()
               ? std::optional(describeLibraryCall())
               : std::nullopt;

  // Each block repeats the ops before the anchor, which only pays for the few
  // rows of a GEMV, and the better the more columns a block has.
  int64_t passes = 1;
  if (!before.empty()) {
    if (!hasAllRows() || matmul.isWeightByColumns)
      return std::nullopt;
    int64_t blocks =
        n / block.columns * splits * (experts ? experts->countTiles() : 1);
    passes = std::clamp<int64_t>(blocks / (4 * setting.target.multiprocessors),
                                 1, 8);
  }

  Tiling tiling = Tiling::find(after, ops, /*mayFold=*/!block.isPersistent);
  std::optional<Columns> columns =
      tiling.isColumnwise ? Columns{1, n} : cutColumns(tiling, passes);
  // TMA moves rows in boxes, whose swizzle repeats every eight rows.
  if (!columns || (block.isPersistent && getWeightRun(*columns) < 8))
    return std::nullopt;
  if (!tiling.isColumnwise)
    passes = columns->width / block.columns;
  return write(before, after, *columns, passes, tiling.isColumnwise);
}

std::unique_ptr<Anchor> rlx::createProducts(Ops ops, const Choice &choice,
                                            const KernelSetting &setting) {
  auto getRouting = [](Operation *op) {
    auto routed = dyn_cast<ExpertLinearOp>(op);
    return routed ? std::tuple(Value(routed.getIds()), routed.getExperts(),
                               routed.getRanks().has_value())
                  : std::tuple(Value(), int64_t{0}, false);
  };
  auto getMatmul = &GemmAnchor::getMatmul;
  if (!findFamily(choice))
    return nullptr;
  for (Operation *op : ops.drop_front())
    if (choice.is("metal_sgemm:mps") || getMatmul(op).isWeightByColumns ||
        getMatmul(ops[0]).isWeightByColumns ||
        getRouting(op) != getRouting(ops[0]) ||
        getFormat(getMatmul(op).weight) != getFormat(getMatmul(ops[0]).weight))
      return nullptr;
  return std::make_unique<GemmAnchor>(ops, choice, setting);
}
