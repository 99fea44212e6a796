//===- TestOperands.cpp - Random operands for a program and the reference -===//
// SPDX-License-Identifier: Apache-2.0

#include "TestOperands.h"

#include "RandomMatrix.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

static constexpr StringRef poolRoles[] = {".keys", ".values"};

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
    if (auto route = dyn_cast<HashRouteOp>(use.getOwner()))
      return ids == route.getTable() ? getWidth(route.getLogits())
                                     : route.getTable().getType().getShape()[0];
  }
  return 1;
}

void TestOperands::draw(Value input) {
  for (StringRef role : {StringRef(), poolRoles[0], poolRoles[1]}) {
    const Program::Placement *placement = program.find(input, role);
    if (!placement)
      continue;
    MatrixLayout layout = placement->layout;
    if (!role.empty())
      layout.rows =
          std::ssize(tables.pages) * program.bundle.batch.tokensPerPage;
    if (layout.format.element != Element::I32) {
      llvm::move(drawMatrix(layout, random), &buffers[placement->buffer]);
      continue;
    }
    std::vector<int32_t> ids(layout.rows * layout.columns);
    for (int32_t &id : ids)
      id = static_cast<int32_t>(random() % countAlternatives(input));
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

Expected<Arrays> TestOperands::convertCache(Value cache) const {
  int64_t sequences = countSequences();
  int64_t tokens = program.bundle.batch.tokensPerPage;
  ArrayRef<int32_t> pages = tables.pages;
  Arrays arrays;
  for (auto [type, role] :
       llvm::zip_equal(getLoweredTypes(cache.getType()), poolRoles)) {
    if (Error error = Array::getZeros(type, {sequences, std::ssize(pages) /
                                                            sequences * tokens})
                          .moveInto(arrays.emplace_back()))
      return error;
    const Program::Placement *pool = program.find(cache, role);
    if (!pool)
      continue;
    const NumberFormat &format = pool->layout.format;
    int64_t values = tokens * pool->layout.columns;
    int64_t bytes = values * format.getBits() / 8;
    for (auto [index, page] : llvm::enumerate(pages)) {
      const char *source = &buffers[pool->buffer][page * bytes];
      if (!format.isQuantized())
        std::memcpy(arrays.back().data.get() + index * bytes, source, bytes);
      for (int64_t at = 0; format.isQuantized() && at < values; ++at)
        arrays.back().as<float>()[index * values + at] =
            readFloat(source, format.element, at);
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
  if (isa<KVCacheType>(value.getType()))
    return convertCache(value);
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
