//===- TestOperands.cpp - Random operands for a program and the reference -===//
// SPDX-License-Identifier: Apache-2.0

#include "TestOperands.h"

#include "RandomMatrix.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"

#include "llvm/Support/Endian.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

void TestOperands::drawBatch(int64_t usedRows) {
  const Step &step = program.bundle.step;
  bool isRagged = program.bundle.batch.isRagged;
  for (int64_t left = isRagged ? usedRows : step.rows; left > 0;) {
    // Half of the sequences decode.
    int64_t queries =
        !isRagged ? step.rows / step.sequences
        : random() % 2
            ? 1
            : 1 + static_cast<int64_t>(random() % std::min(left, step.context));
    uint64_t cached = step.context - queries;
    if (countSequences() != 0)
      cached = random() % (cached + 1);
    tables.addSequence(static_cast<int64_t>(cached), queries, {});
    left -= queries;
  }
  for (int32_t row = 0; row < std::ssize(tables.positions); ++row)
    if (isRagged ? llvm::is_contained(tables.starts, row + 1)
                 : (row + 1) % (step.rows / step.getOutputRows()) == 0)
      tables.wanted.push_back(row);
  tables.pages.resize(countSequences() *
                      program.bundle.batch.countPages(step.context));
  std::iota(tables.pages.begin(), tables.pages.end(), 0);
  llvm::shuffle(tables.pages.begin(), tables.pages.end(), random);
  tables.slots.resize(countSequences());
  std::iota(tables.slots.rbegin(), tables.slots.rend(), 0);
}

TestOperands::TestOperands(FunctionOpInterface function, const Program &program,
                           uint64_t seed, int64_t usedRows)
    : buffers(program.bundle.buffers.size()), program(program),
      sizes(function, program.bundle.step, program.bundle.batch), random(seed) {
  drawBatch(usedRows);
  for (auto [buffer, bytes] :
       llvm::zip_equal(program.bundle.buffers, buffers)) {
    // All ones, which as any float is a NaN.
    bytes.assign(buffer.bytes, -1);
    llvm::copy(ArrayRef(reinterpret_cast<const char *>(buffer.values.data()),
                        4 * buffer.values.size()),
               bytes.begin());
    if (std::optional<std::vector<int32_t>> numbers = tables.find(buffer))
      std::memcpy(bytes.data(), numbers->data(), 4 * numbers->size());
  }
}

void TestOperands::put(const Program::Placement *placement,
                       ArrayRef<int32_t> numbers) {
  if (placement)
    std::memcpy(buffers[placement->buffer].data(), numbers.data(),
                4 * numbers.size());
}

/// The rows of the table, or the experts, that these integers choose among.
static int64_t countAlternatives(Value ids) {
  for (OpOperand &use : ids.getUses()) {
    if (auto fused = dyn_cast<FusedOp>(use.getOwner()))
      return countAlternatives(
          fused.getBody()->getArgument(use.getOperandNumber()));
    if (auto projection = dyn_cast<ProjectionOpInterface>(use.getOwner()))
      return getShape(projection.getMatrix().get().getType()).front();
  }
  return 1;
}

/// Whether these integers choose the tokens, entries or blocks of a cache.
static bool listsKeys(Value ids) {
  return llvm::any_of(ids.getUses(), [](OpOperand &use) {
    if (auto fused = dyn_cast<FusedOp>(use.getOwner()))
      return listsKeys(fused.getBody()->getArgument(use.getOperandNumber()));
    return llvm::any_of(use.getOwner()->getOperandTypes(),
                        llvm::IsaPred<KVCacheType, LatentCacheType>);
  });
}

/// A row's keys differ. Some may be padding, or lie beyond its position, but
/// every query sees the first key.
void TestOperands::drawKeys(MutableArrayRef<int32_t> ids, int64_t width) {
  for (auto [index, id] : llvm::enumerate(ids))
    id = index % width == 0 ? 0
         : random() % 4 == 0
             ? -1
             : static_cast<int32_t>(index % width * 2 - random() % 2);
}

MatrixLayout
TestOperands::getLayout(Value value,
                        const Program::Placement &placement) const {
  MatrixLayout layout = placement.layout;
  // The bundle gives the size of one sequence's pages, or of its slot.
  if (isa<SequenceStateType>(value.getType()) && program.bundle.batch.isRagged)
    layout.rows *= countSequences();
  return layout;
}

void TestOperands::draw(Value input) {
  for (StringRef role : {"", ".keys", ".values", ".latents"}) {
    const Program::Placement *placement = program.find(input, role);
    if (!placement)
      continue;
    MatrixLayout layout = getLayout(input, *placement);
    if (layout.format.element != Element::I32) {
      llvm::move(drawMatrix(layout, random), &buffers[placement->buffer]);
      // That is what writing a cache sets its global scale to.
      if (!role.empty() && layout.format.element == Element::NVFP4)
        llvm::support::endian::write32le(buffers[placement->buffer + 2].data(),
                                         encodeFloat(1, Element::F32));
      continue;
    }
    std::vector<int32_t> ids(layout.rows * layout.columns);
    for (int32_t &id : ids)
      id = static_cast<int32_t>(random() % countAlternatives(input));
    if (listsKeys(input))
      drawKeys(ids, layout.columns);
    put(placement, ids);
  }
}

Expected<Arrays> TestOperands::convertBatch(Value batch) const {
  Arrays arrays;
  for (const std::vector<int32_t> &numbers :
       {tables.sequences, tables.positions, tables.wanted})
    if (Error error = Array::get(batch.getContext(), numbers)
                          .moveInto(arrays.emplace_back()))
      return error;
  return arrays;
}

/// The rows of a pool, as the reference holds their values.
static Expected<Array> decodePool(MLIRContext *context, MatrixLayout layout,
                                  ArrayRef<Bytes> buffers) {
  std::array shape{layout.rows, layout.columns};
  // The type only says that the values are decoded, and it needs some scaling.
  NumberFormat decoded{Element::FP8, Scaling::Tensor};
  Type type = layout.format.isQuantized()
                  ? Type(QuantizedType::get(context, shape, decoded))
                  : RankedTensorType::get(
                        shape, getElementType(context, layout.format.element));
  Expected<Arrays> arrays = convertForReference(type, layout, buffers);
  if (!arrays)
    return arrays.takeError();
  return arrays->front();
}

Expected<Arrays> TestOperands::convertPools(Value value) const {
  const BatchForm &form = program.bundle.batch;
  int64_t sequences = countSequences(),
          pages = form.countPages(program.bundle.step.context);
  auto latents = dyn_cast<LatentCacheType>(value.getType());
  bool isState = isa<StateType>(value.getType());
  int64_t ratio = latents ? latents.getRatio() : 1;
  int64_t entries =
      isState ? 1 : llvm::divideCeilSigned(pages * form.tokensPerPage, ratio);
  auto findRow = [&](int64_t sequence, int64_t entry) -> int64_t {
    if (isState)
      return tables.slots[sequence];
    auto [page, token] = std::div(entry * ratio, form.tokensPerPage);
    return (tables.pages[sequence * pages + page] * form.tokensPerPage +
            token) /
           std::gcd(ratio, form.tokensPerPage);
  };

  Arrays arrays;
  for (auto [type, operand] :
       llvm::zip_equal(getLoweredTypes(value.getType()),
                       getOperands(value, sizes.extents))) {
    SmallVector<int64_t> dynamic{sequences, entries};
    if (Error error =
            Array::getZeros(type, ArrayRef(dynamic).drop_back(isState))
                .moveInto(arrays.emplace_back()))
      return error;
    const Program::Placement *placement = program.find(value, operand.role);
    if (!placement)
      continue;
    MatrixLayout layout = getLayout(value, *placement);
    Expected<Array> pool =
        decodePool(value.getContext(), layout,
                   ArrayRef(buffers).drop_front(placement->buffer));
    if (!pool)
      return pool.takeError();
    int64_t bytes =
        layout.columns *
        (layout.format.isQuantized() ? 4 : layout.format.getBits() / 8);
    for (int64_t sequence = 0; sequence < sequences; ++sequence) {
      // A new sequence starts from zeros, whatever its slot holds.
      if (isState && isa<BlockArgument>(value) &&
          tables.positions[tables.starts[sequence]] == 0)
        continue;
      for (int64_t entry = 0; entry < entries; ++entry)
        std::memcpy(arrays.back().data.get() +
                        (sequence * entries + entry) * bytes,
                    pool->data.get() + findRow(sequence, entry) * bytes, bytes);
    }
  }
  return arrays;
}

Expected<Arrays> TestOperands::convert(Value value) const {
  Expected<Arrays> arrays = convertWhole(value);
  if (!arrays || !sizes.probe ||
      !ShapedType::isDynamicShape(getShape(value.getType())))
    return arrays;
  int64_t rows = sizes.probe->getRows(value);
  arrays->front().shape[0] =
      rows % KernelSetting::probeRows == 0
          ? rows / KernelSetting::probeRows * std::ssize(tables.positions)
          : rows * std::ssize(tables.wanted);
  return arrays;
}

Expected<Arrays> TestOperands::convertWhole(Value value) const {
  if (isa<BatchType>(value.getType()))
    return convertBatch(value);
  if (isa<SequenceStateType>(value.getType()))
    return convertPools(value);
  if (auto quantized = dyn_cast<QuantizedType>(value.getType());
      quantized && quantized.getFormat().zeroPoint != ZeroPoint::None &&
      program.find(value))
    return inputError(value.getLoc(),
                      "cannot generate random activations with zero points");
  if (const Program::Placement *placement = program.find(value)) {
    // A reshape shares the buffer of another shape.
    MatrixLayout layout = placement->layout;
    if (ArrayRef<int64_t> shape = getShape(value.getType());
        isa<RankedTensorType>(value.getType()) &&
        ShapedType::isDynamicShape(shape))
      layout.rows =
          sizes.extents.getRows(value) * (shape.size() == 3 ? shape[1] : 1);
    return convertForReference(value.getType(), layout,
                               ArrayRef(buffers).drop_front(placement->buffer));
  }

  // No kernel reads it, so any values will do.
  for (Type type : getLoweredTypes(value.getType()))
    if (!isa<RankedTensorType>(type) || !hasStaticWidths(getShape(type)))
      return inputError(value.getLoc(),
                        "cannot generate a random value of this type");
  return getLoweredZeros(value.getType(), program.bundle.step.rows);
}
