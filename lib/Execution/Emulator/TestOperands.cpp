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

TestOperands::TestOperands(const Program &program, uint64_t seed)
    : buffers(program.bundle.buffers.size()), program(program), random(seed) {
  const Step &step = program.bundle.step;
  int64_t queries = step.rows / step.sequences;
  for (int64_t sequence = 0; sequence < step.sequences; ++sequence) {
    uint64_t cached = step.context - queries;
    if (sequence != 0)
      cached = random() % (cached + 1);
    for (int64_t query = 0; query < queries; ++query)
      positions.push_back(static_cast<int32_t>(cached + query));
  }
  pages.resize(step.sequences *
               llvm::divideCeilSigned(step.context, pageTokens));
  std::iota(pages.begin(), pages.end(), 0);
  llvm::shuffle(pages.begin(), pages.end(), random);

  for (auto [buffer, bytes] :
       llvm::zip_equal(program.bundle.buffers, buffers)) {
    // All ones, which as any float is a NaN.
    bytes.assign(buffer.bytes, -1);
    llvm::copy(ArrayRef(reinterpret_cast<const char *>(buffer.values.data()),
                        4 * buffer.values.size()),
               bytes.begin());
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

void TestOperands::draw(Value input) {
  put(program.find(input, ".positions"), positions);
  put(program.find(input, ".pages"), pages);
  for (StringRef role : {StringRef(), poolRoles[0], poolRoles[1]}) {
    const Program::Placement *placement = program.find(input, role);
    if (!placement)
      continue;
    const MatrixLayout &layout = placement->layout;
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
  const Step &step = program.bundle.step;
  std::vector<int32_t> sequences, wanted;
  for (int32_t row = 0; row < step.rows; ++row) {
    sequences.push_back(static_cast<int32_t>(row * step.sequences / step.rows));
    if ((row + 1) % (step.rows / step.getOutputRows()) == 0)
      wanted.push_back(row);
  }
  Arrays arrays;
  for (const std::vector<int32_t> &numbers : {sequences, positions, wanted})
    if (Error error = Array::get(batch.getContext(), numbers)
                          .moveInto(arrays.emplace_back()))
      return error;
  return arrays;
}

Expected<Arrays> TestOperands::convertCache(Value cache) const {
  int64_t sequences = program.bundle.step.sequences;
  Arrays arrays;
  for (auto [type, role] :
       llvm::zip_equal(getLoweredTypes(cache.getType()), poolRoles)) {
    if (Error error =
            Array::getZeros(
                type, {sequences, std::ssize(pages) / sequences * pageTokens})
                .moveInto(arrays.emplace_back()))
      return error;
    const Program::Placement *pool = program.find(cache, role);
    if (!pool)
      continue;
    const NumberFormat &format = pool->layout.format;
    int64_t values = pageTokens * pool->layout.columns;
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
  if (isa<BatchType>(value.getType()))
    return convertBatch(value);
  if (isa<KVCacheType>(value.getType()))
    return convertCache(value);
  if (auto quantized = dyn_cast<QuantizedType>(value.getType());
      quantized && quantized.getFormat().zeroPoint != ZeroPoint::None &&
      program.find(value))
    return inputError(value.getLoc(),
                      "cannot generate random activations with zero points");
  if (const Program::Placement *placement = program.find(value))
    return convertForReference(value.getType(), placement->layout,
                               ArrayRef(buffers).drop_front(placement->buffer));

  // No kernel reads it, so any values will do.
  for (Type type : getLoweredTypes(value.getType()))
    if (!isa<RankedTensorType>(type) || !hasStaticWidths(getShape(type)))
      return inputError(value.getLoc(),
                        "cannot generate a random value of this type");
  return getLoweredZeros(value.getType(), program.bundle.step.rows);
}
