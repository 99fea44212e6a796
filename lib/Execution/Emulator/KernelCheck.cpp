//===- KernelCheck.cpp - Kernels against the reference --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "KernelCheck.h"

#include "Execution/Reference/Jit.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxOps.h"
#include "TestOperands.h"
#include "WrittenBytes.h"

#include <cmath>

using namespace mlir;
using namespace rlx;

/// The tensors of these values, one after the other.
static Expected<Arrays> convertAll(const TestOperands &trial,
                                   ValueRange values) {
  Arrays all;
  for (Value value : values) {
    Expected<Arrays> arrays = trial.convert(value);
    if (!arrays)
      return arrays;
    all.append(*arrays);
  }
  return all;
}

static Expected<Arrays> runReference(func::FuncOp function, ValueRange inputs,
                                     const TestOperands &trial) {
  Expected<Arrays> arguments = convertAll(trial, inputs);
  if (!arguments)
    return arguments;
  // Of the right sizes, to be overwritten.
  Expected<Arrays> results =
      convertAll(trial, function.front().getTerminator()->getOperands());
  if (!results)
    return results;
  arguments->append(*results);
  Jit jit(function.getLoc());
  jit.addFunction(function);
  if (Error error = jit.compile())
    return error;
  if (Error error = jit.call(function.getName(), *arguments))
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

static double compare(const Array &actual, const Array &expected,
                      Element element) {
  if (element == Element::I32)
    return actual.as<int32_t>() == expected.as<int32_t>() ? 0 : HUGE_VAL;
  int64_t count = llvm::product_of(expected.shape);
  auto read = [&](const char *buffer, int64_t index) -> double {
    return readFloat(buffer, element, index);
  };
  double squares = 0;
  for (int64_t index = 0; index < count; ++index)
    squares += std::pow(read(expected.data.get(), index), 2);
  double typical = std::sqrt(squares / static_cast<double>(count)) + 1e-30;
  double worst = 0;
  for (int64_t index = 0; index < count; ++index) {
    double wanted = read(expected.data.get(), index);
    worst = maximum(APFloat(worst),
                    APFloat(std::abs(read(actual.data.get(), index) - wanted) /
                            (std::abs(wanted) + typical)))
                .convertToDouble();
  }
  return worst;
}

/// For each kernel of a bundle; null for a library call.
using EmulatedKernels = std::vector<std::unique_ptr<EmulatedKernel>>;

static Expected<EmulatedKernels> loadAll(const Program &program) {
  EmulatedKernels kernels(program.modules.size());
  for (auto [index, kernel] : llvm::enumerate(kernels)) {
    if (!program.modules[index])
      continue;
    Expected<std::string> code = emitForEmulator(program, index);
    if (!code)
      return code.takeError();
    if (Error error =
            EmulatedKernel::create(*code, program.target.warpSize,
                                   program.bundle.kernels[index].sharedBytes)
                .moveInto(kernel))
      return error;
  }
  return kernels;
}

static Expected<std::vector<Counters>> emulate(const Bundle &bundle,
                                               const EmulatedKernels &kernels,
                                               TestOperands &trial,
                                               bool isReversed) {
  // Scratch overlaps as the bundle plans it.
  Bytes scratch(bundle.scratchBytes, -1);
  std::vector<Counters> all(bundle.launches.size());
  WrittenBytes written;
  bool hasDependents = llvm::any_of(kernels, [](const auto &kernel) {
    return kernel && kernel->isDependent();
  });
  bool followsKernel = false;
  for (auto [launch, counters] : llvm::zip_equal(bundle.launches, all)) {
    const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
    // Both orders would give the same counts.
    EmulatedLaunch emulated{.grid = launch.grid,
                            .threads = kernel.threads,
                            .isReversed = isReversed,
                            .counts = isReversed,
                            .followsKernel =
                                std::exchange(followsKernel, !launch.call),
                            .written = hasDependents ? &written : nullptr};
    for (size_t index : launch.arguments) {
      const Bundle::Buffer &buffer = bundle.buffers[index];
      emulated.arguments.push_back(
          buffer.kind == Bundle::Kind::Scratch
              ? MutableArrayRef(scratch).slice(buffer.offset, buffer.bytes)
              : MutableArrayRef(trial.buffers[index]));
    }
    if (launch.call) {
      callLibrary(*launch.call, emulated.arguments);
      written.insert(emulated.arguments[2]);
      continue;
    }
    if (launch.ranks)
      return llvm::createStringError("cannot emulate " + kernel.name +
                                     ", which needs other ranks");
    if (Error error =
            kernels[launch.kernel]->launch(emulated).moveInto(counters))
      return llvm::createStringError(kernel.name + ": " +
                                     toString(std::move(error)));
  }
  return all;
}

Expected<KernelCheck> rlx::checkKernels(func::FuncOp function,
                                        const Program &program, uint64_t seed,
                                        int64_t usedRows) {
  SmallVector<Value> inputs(function.getArguments());
  llvm::append_range(inputs, function.getOps<ParamOp>());
  TestOperands drawn(function, program, seed, usedRows);
  for (Value input : inputs)
    drawn.draw(input);
  Expected<Arrays> expected = runReference(function, inputs, drawn);
  if (!expected)
    return expected.takeError();
  OperandRange results = function.front().getTerminator()->getOperands();
  SmallVector<Element> elements;
  for (Value result : results)
    for (Type type : getLoweredTypes(result.getType()))
      elements.push_back(findFormat(type).value_or(NumberFormat()).element);

  Expected<EmulatedKernels> kernels = loadAll(program);
  if (!kernels)
    return kernels.takeError();

  KernelCheck check;
  for (bool isReversed : {false, true}) {
    TestOperands trial = drawn;
    if (Error error = emulate(program.bundle, *kernels, trial, isReversed)
                          .moveInto(check.counters))
      return error;
    Expected<Arrays> actual = convertAll(trial, results);
    if (!actual)
      return actual.takeError();
    for (auto [own, wanted, element] :
         llvm::zip_equal(*actual, *expected, elements)) {
      double error = compare(own, wanted, element);
      check.error = std::isnan(error) ? error : std::max(check.error, error);
    }
  }
  return check;
}
