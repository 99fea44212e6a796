//===- RegionComposer.cpp - The code of several ops in one block ----------===//
// SPDX-License-Identifier: Apache-2.0

#include "RegionComposer.h"

#include "NumberCodecs.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

/// Sixteen bytes of 16-bit values.
static constexpr int64_t longestPlace = 8;

static int64_t countColumns(Value value) {
  return getShape(value.getType()).size() == 1 ? 1 : getWidth(value);
}

/// A folded value must come straight from an anchor, or go straight to memory.
static bool canFold(Value value, Operation *op, Ops ops, Ops anchors) {
  if (value.getDefiningOp() != op)
    return value.hasOneUse() &&
           llvm::is_contained(anchors, value.getDefiningOp());
  return llvm::all_of(value.getUsers(), [&](Operation *user) {
    return (isa<CacheWriteOp>(user) && !hasScaledCache(user)) ||
           !llvm::is_contained(ops, user);
  });
}

Tiling Tiling::find(Ops ops, Ops anchors, bool mayFold) {
  Tiling tiling;
  llvm::SmallDenseSet<int64_t> widths;
  for (Operation *anchor : anchors)
    widths.insert(countColumns(anchor->getResult(0)));
  for (Operation *op : ops) {
    std::unique_ptr<RowOp> code = RowOp::create(op);
    Folds folds = code->getFolds();
    bool isFolded =
        mayFold && !folds.empty() && llvm::all_of(folds, [&](const auto &fold) {
          return canFold(fold.first, op, ops, anchors);
        });
    for (const auto &fold : isFolded ? folds : Folds())
      tiling.folds.insert(fold);
    tiling.tiles = std::gcd(tiling.tiles, code->countTiles(isFolded));
    for (Value value : code->getStored())
      widths.insert(countColumns(value));
  }
  tiling.isColumnwise =
      ops.empty() ||
      (tiling.tiles == 0 && widths.size() == 1 && anchors.size() == 1);
  for (int64_t width : widths)
    tiling.tiles = std::gcd(tiling.tiles, width);
  return tiling;
}

namespace {
struct Provided : RowOp {
  Provided(Operation *op, Reader reader)
      : RowOp(op), reader(std::move(reader)) {}
  Scalars compute(RegionComposer &, OpResult, RowSlice place) override {
    return reader(place);
  }
  Reader reader;
};
} // namespace

void RegionComposer::provide(Operation *op, Reader reader) {
  codes.push_back(std::make_unique<Provided>(op, std::move(reader)));
}

void RegionComposer::add(Ops ops) {
  for (Operation *op : ops)
    codes.emplace_back(RowOp::create(op))->prepare(*this);
}

RowOp *RegionComposer::findCode(Value value) const {
  for (const std::unique_ptr<RowOp> &code : codes)
    if (code->op == value.getDefiningOp())
      return code.get();
  return nullptr;
}

std::string RegionComposer::listOps() const {
  llvm::SetVector<StringRef> names;
  for (const std::unique_ptr<RowOp> &code : codes)
    if (!isAnchor(getFusionKind(code->op)))
      names.insert(code->op->getName().stripDialect());
  return llvm::join(names, ", ");
}

void RegionComposer::storeResults() {
  std::string names = listOps();
  b.step(names.empty() ? "Store the result" : "Store after " + names);
  for (const std::unique_ptr<RowOp> &code : codes)
    for (OpResult result : code->op->getResults())
      if (frame.leaves(result))
        code->store(*this, result, nullptr);
}

Matrix RegionComposer::keep(Value result) {
  b.step("Compute " + listOps());
  Matrix shared = Matrix::reserve(b, "input",
                                  {frame.getLayout(result).format,
                                   countSlots(result), countColumns(result)});
  findCode(result)->store(*this, cast<OpResult>(result), &shared);
  return shared;
}

Scalars RegionComposer::read(Value value, RowSlice place) {
  if (auto shared = adopted.find(value); shared != adopted.end())
    return shared->second.read(place.slot, place.column, place.length);
  RowOp *code = findCode(value);
  if (!code)
    return frame.get(value).read(place.row, place.column, place.length);

  if (depth == 0)
    known.clear();
  std::tuple<Value, Value, Value, int64_t> key{value, place.row, place.column,
                                               place.length};
  if (auto found = known.find(key); found != known.end())
    return found->second;
  ++depth;
  Scalars values = code->compute(*this, cast<OpResult>(value), place);
  --depth;
  for (Scalar &own : values)
    own = roundTo(b, own, getFormat(value).element);
  return known[key] = values;
}

Scalars RegionComposer::readSideBySide(Value first, Value second,
                                       RowSlice whole) {
  int64_t left = getWidth(first);
  return readInPieces(
      whole, std::gcd(left, getWidth(second)), [&](RowSlice place) {
        Scalars values =
            read(first, place.at(min(place.column, left - place.length)));
        for (auto [value, right] : llvm::zip_equal(
                 values, read(second, place.at(max(place.column - left, 0)))))
          value = select(place.column < left, value, right);
        return values;
      });
}

int64_t RegionComposer::countSlots(Value value) const {
  return patch.slots * (patch.choices == 1 ? countChoices(value) : 1);
}

Scalar RegionComposer::findRow(Value value, Scalar slot) {
  int64_t choices = countChoices(value);
  if (patch.choices == 1)
    return patch.getRow(slot / choices) * choices + slot % choices;
  Scalar row = patch.getRow(slot);
  return choices == 1 ? select(row < 0, row, row / patch.choices) : row;
}

RowSlice RegionComposer::getPlace(Value value, Scalar slot, Scalar column,
                                  int64_t length) {
  Scalar row = findRow(value, slot);
  return {slot,
          patch.isRagged ? min(max(row, 0), frame.getLayout(value).rows - 1)
                         : row,
          column, length};
}

void RegionComposer::forEachPlace(Value value,
                                  function_ref<void(RowSlice)> body,
                                  int64_t grain, unsigned bits) {
  if (only)
    return body(*only);
  int64_t width = countColumns(value) / patch.tiles;
  int64_t slots = countSlots(value);
  const auto *fold = patch.folds.find(value);
  int64_t length = fold != patch.folds.end()
                       ? 1
                       : std::gcd(std::gcd(width, grain), longestPlace);
  // Shorter places, until each thread has one.
  while (length > 1 && slots * width < patch.threads * length &&
         length * std::min(getFormat(value).getBits(), bits) > 8)
    length /= 2;

  int64_t places = width / length;
  b.distribute(slots * places, patch.threads, [&](Scalar index) {
    Scalar column = patch.tile * width + index % places * length;
    if (fold != patch.folds.end())
      column = fold->second.getColumn(column);
    RowSlice place = getPlace(value, index / places, column, length);
    if (patch.isRagged)
      b.when(place.row == findRow(value, place.slot), [&] { body(place); });
    else
      body(place);
  });
}

// A team of lanes takes each group, or one of its parts if there are warps to
// spare.
RegionComposer::Statistic
RegionComposer::reduce(StringRef name, Value value, int64_t group,
                       Reduction reduction,
                       function_ref<Scalars(RowSlice)> terms, int64_t columns) {
  int64_t width = columns ? columns : countColumns(value) / patch.tiles;
  int64_t groups = width / group;
  int64_t length = std::gcd(group, longestPlace);
  int64_t places = group / length;
  int64_t lanes =
      std::min(b.target.warpSize,
               static_cast<int64_t>(llvm::bit_ceil<uint64_t>(places)));
  int64_t teams = patch.threads / lanes;
  int64_t parts = std::max<int64_t>(
      std::min(teams / (countSlots(value) * groups), places / lanes), 1);
  int64_t tasks = countSlots(value) * groups * parts;
  b.step("Find the " + name);
  Matrix table = Matrix::reserve(b, name, {{Element::F32}, tasks, 1});

  b.repeat(divideCeilSigned(tasks, teams), {}, [&](Scalar round, ValueRange) {
    Scalar wanted = round * teams + b.thread() / lanes;
    Scalar task = min(wanted, tasks - 1);
    Scalar start = task / parts % groups * group;
    if (!columns)
      start = start + patch.tile * width;
    Scalar own = task % parts * lanes + b.thread() % lanes;
    int64_t stride = parts * lanes;
    auto take = [&](Scalar step, ValueRange carried) -> Values {
      Scalar total = b.wrap(carried[0]);
      for (Scalar term :
           terms(getPlace(value, task / parts / groups,
                          start + (step * stride + own) * length, length)))
        total = combine(reduction, total, term);
      return {total};
    };
    Values total = b.unroll(
        places / stride, 2,
        Value(b.real(reduction == Reduction::Sum ? 0 : -HUGE_VAL)), take);
    if (places % stride != 0)
      total = b.when(own < places % stride, total,
                     [&] { return take(b.integer(places / stride), total); });
    Scalar figure = b.reduceLanes(reduction, b.wrap(total[0]), lanes);
    b.when((b.thread() % lanes == 0) & (wanted < tasks),
           [&] { table.write(task, b.integer(0), figure); });
    return Values();
  });
  b.barrier();

  return [=, this](RowSlice place) {
    Scalar first =
        (place.slot * groups + place.column / group % groups) * parts;
    Scalar figure = table.readOne(first, b.integer(0));
    for (int64_t part = 1; part < parts; ++part)
      figure =
          combine(reduction, figure, table.readOne(first + part, b.integer(0)));
    return figure;
  };
}

Kernel rlx::buildRowKernel(const KernelSetting &setting, Ops ops,
                           StringRef family, Ops anchors,
                           function_ref<void(RegionComposer &)> provide) {
  auto all = llvm::to_vector(llvm::concat<Operation *const>(anchors, ops));
  Value first = anchors.empty() ? RowOp::create(ops[0])->getStored()[0]
                                : anchors[0]->getResult(0);
  int64_t rows = getLayout(first, setting.extents).rows / countChoices(first);
  int64_t widest = 1;
  for (Operation *op : all) {
    for (Value result : op->getResults())
      if (!getShape(result.getType()).empty())
        widest = std::max(widest, countChoices(result) * countColumns(result));
    if (RowOp::create(op) && getShape(op->getOperand(0).getType()).size() > 1)
      widest = std::max(widest, getWidth(op->getOperand(0)));
  }
  widest = std::max(widest, countColumns(first));

  // Whole rows, unless they would leave multiprocessors idle.
  int64_t most = Tiling::find(ops, anchors).tiles;
  int64_t tiles = std::clamp<int64_t>(
      std::min(widest / 128, 2 * setting.target.multiprocessors / rows), 1,
      most);
  while (most % tiles != 0)
    --tiles;
  int64_t threads = widest / tiles > 16384  ? 1024
                    : widest / tiles > 1024 ? 256
                                            : 128;

  KernelFrame frame(setting, all);
  Scalar block = frame.b.block(0);
  frame.ifUsed(first, block / tiles * countChoices(first), [&] {
    RegionComposer composer(frame,
                            {threads, 1, [&](Scalar) { return block / tiles; },
                             block % tiles, tiles});
    if (provide)
      provide(composer);
    composer.add(ops);
    frame.b.enterMainloop("chunks of the vector");
    composer.storeResults();
  });
  return frame.finish(
      family,
      llvm::formatv("{0}_{1}x{2}", getFormat(first).str(), rows, widest),
      {rows * tiles, 1, 1}, threads);
}
