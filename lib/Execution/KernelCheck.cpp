//===- KernelCheck.cpp - Kernels against the reference --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Execution/KernelCheck.h"

#include "Jit.h"
#include "RandomMatrix.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"

#include <cmath>

using namespace mlir;
using namespace rlx;

/// Fills the buffers of the inputs and weights, and returns the reference's
/// results.
static Expected<Arrays> runReference(func::FuncOp function,
                                     const Program &program,
                                     std::vector<Bytes> &buffers,
                                     uint64_t seed) {
  std::mt19937_64 random(seed);
  SmallVector<Value> inputs(function.getArguments());
  llvm::append_range(inputs, function.getOps<ParamOp>());
  Arrays arguments;
  for (Value input : inputs) {
    auto placed = program.placements.find(input);
    if (placed == program.placements.end()) {
      // No kernel reads it, so any values will do.
      for (Type type : getLoweredTypes(input.getType())) {
        if (!isa<RankedTensorType>(type) || !hasStaticWidths(getShape(type)))
          return inputError(input.getLoc(), "cannot draw a value of this type");
        if (Error error = Array::getZeros(type, program.bundle.step.rows)
                              .moveInto(arguments.emplace_back()))
          return error;
      }
      continue;
    }
    auto [layout, first] = placed->second;
    std::vector<Bytes> drawn = drawMatrix(layout, random);
    Expected<Arrays> arrays =
        convertForReference(input.getType(), layout, drawn);
    if (!arrays)
      return arrays;
    arguments.append(*arrays);
    llvm::move(drawn, buffers.begin() + static_cast<ptrdiff_t>(first));
  }

  Arrays results;
  for (Value result : function.front().getTerminator()->getOperands())
    if (Error error = Array::getZeros(getLoweredTypes(result.getType())[0],
                                      program.placements.at(result).layout.rows)
                          .moveInto(results.emplace_back()))
      return error;
  arguments.append(results);
  Jit jit(function.getLoc());
  jit.addFunction(function);
  if (Error error = jit.compile())
    return error;
  if (Error error = jit.call(function.getName(), arguments))
    return error;
  return results;
}

/// What the library is documented to do, since there is no code to emulate.
static void callLibrary(const Bundle::LibraryCall &call,
                        ArrayRef<MutableArrayRef<char>> buffers) {
  auto [m, k, n] = call.shape;
  auto at = [&](size_t buffer) {
    return reinterpret_cast<float *>(buffers[buffer].data());
  };
  for (int64_t index = 0; index < m * n; ++index) {
    at(2)[index] = 0;
    for (int64_t i = 0; i < k; ++i)
      at(2)[index] +=
          at(0)[index / n * k + i] *
          at(1)[call.transposesWeight ? index % n * k + i : i * n + index % n];
  }
}

static double compare(const Bytes &actual, const Array &expected,
                      const MatrixLayout &layout) {
  int64_t count = layout.rows * layout.columns;
  auto read = [&](const char *buffer, int64_t index) -> double {
    return readFloat(buffer, layout.format.element, index);
  };
  double squares = 0;
  for (int64_t index = 0; index < count; ++index)
    squares += std::pow(read(expected.data.get(), index), 2);
  double typical = std::sqrt(squares / static_cast<double>(count)) + 1e-30;
  double worst = 0;
  for (int64_t index = 0; index < count; ++index) {
    double wanted = read(expected.data.get(), index);
    worst = maximum(APFloat(worst),
                    APFloat(std::abs(read(actual.data(), index) - wanted) /
                            (std::abs(wanted) + typical)))
                .convertToDouble();
  }
  return worst;
}

Expected<KernelCheck> rlx::checkKernels(func::FuncOp function,
                                        const Program &program, uint64_t seed) {
  const Bundle &bundle = program.bundle;
  std::vector<Bytes> buffers(bundle.buffers.size());
  Expected<Arrays> expected = runReference(function, program, buffers, seed);
  if (!expected)
    return expected.takeError();
  std::vector<std::unique_ptr<EmulatedKernel>> kernels(bundle.kernels.size());
  for (auto [index, kernel] : llvm::enumerate(kernels))
    if (program.modules[index])
      if (Error error = EmulatedKernel::create(program, index).moveInto(kernel))
        return error;

  KernelCheck check;
  for (bool isReversed : {false, true}) {
    // All ones, which as any float is a NaN.
    for (auto [buffer, bytes] : llvm::zip_equal(bundle.buffers, buffers))
      if (buffer.kind == Bundle::Kind::Output ||
          buffer.kind == Bundle::Kind::Scratch)
        bytes.assign(buffer.bytes, -1);
    check.counters.assign(bundle.launches.size(), {});
    for (auto [launch, counters] :
         llvm::zip_equal(bundle.launches, check.counters)) {
      const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
      EmulatedLaunch emulated{launch.grid, kernel.threads, {}, isReversed};
      for (size_t buffer : launch.arguments)
        emulated.arguments.emplace_back(buffers[buffer]);
      if (launch.call)
        callLibrary(*launch.call, emulated.arguments);
      else if (Error error =
                   kernels[launch.kernel]->launch(emulated).moveInto(counters))
        return llvm::createStringError(kernel.name + ": " +
                                       toString(std::move(error)));
    }
    for (auto [result, array] : llvm::zip_equal(
             function.front().getTerminator()->getOperands(), *expected)) {
      auto [layout, buffer] = program.placements.at(result);
      double error = compare(buffers[buffer], array, layout);
      check.error = std::isnan(error) ? error : std::max(check.error, error);
    }
  }
  return check;
}
