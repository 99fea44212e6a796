//===- KernelBuilder.cpp - Writing the code of one thread -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Kernels/KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Values = KernelBuilder::Values;
using Scalars = KernelBuilder::Scalars;

Scalar KernelBuilder::integer(int64_t number) {
  return Scalar::constant(*this, getI32Type(), static_cast<double>(number));
}

Scalar KernelBuilder::real(double number) {
  return Scalar::constant(*this, getF32Type(), number);
}

Scalars KernelBuilder::getElements(Value vector) {
  Scalars elements;
  for (int64_t index :
       llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
    elements.push_back(wrap(vector::ExtractOp::create(*this, vector, index)));
  return elements;
}

Value KernelBuilder::makeVector(ArrayRef<Scalar> elements) {
  auto values = llvm::to_vector_of<Value>(elements);
  return vector::FromElementsOp::create(
      *this, VectorType::get(std::ssize(values), values[0].getType()), values);
}

Scalar KernelBuilder::thread() { return wrap(kernel::ThreadOp::create(*this)); }

Scalar KernelBuilder::block(unsigned axis) {
  return wrap(tileIndices.empty() ? kernel::BlockOp::create(*this, axis)
                                  : tileIndices[axis]);
}

static Location locate(MLIRContext *context, std::source_location here) {
  // Diagrams cite the file by its path from the root of the repository.
  StringRef path = here.file_name();
  if (size_t start = path.rfind("lib/Kernels/"); start != StringRef::npos)
    path = path.drop_front(start);
  else
    path = llvm::sys::path::filename(path);
  return FileLineColLoc::get(context, path, here.line(), 0);
}

Value KernelBuilder::reserve(StringRef name, int64_t bytes, int64_t stages,
                             Here here) {
  Value start = kernel::SharedOp::create(
      *this, locate(getContext(), here),
      LLVM::LLVMPointerType::get(getContext(), kernel::sharedSpace), name,
      reservedBytes, bytes, stages);
  reservedBytes += llvm::divideCeilSigned(bytes, 16) * 16;
  sharedBytes = std::max(sharedBytes, reservedBytes);
  return start;
}

void KernelBuilder::step(const Twine &label, Here here) {
  kernel::StepOp::create(*this, locate(getContext(), here), label.str());
}

void KernelBuilder::enterMainloop(StringRef over, Here here) {
  kernel::PhaseOp::create(*this, locate(getContext(), here), "mainloop", over);
  awaitsMainloop = true;
}

void KernelBuilder::enterEpilogue() {
  kernel::PhaseOp::create(*this, "epilogue", "");
}

void KernelBuilder::barrier() {
  if (barrierThreads == 0)
    kernel::BarrierOp::create(*this);
  else
    kernel::NamedBarrierOp::create(*this, integer(1), barrierThreads);
}

void KernelBuilder::waitForEarlierKernels() {
  if (target.hasDependentLaunch)
    kernel::GridWaitOp::create(*this);
}

Scalar KernelBuilder::reduceLanes(Reduction reduction, Scalar value,
                                  int64_t lanes, int64_t stride) {
  for (int64_t mask = lanes / 2; mask >= stride; mask /= 2)
    value = combine(reduction, value,
                    wrap(kernel::ShuffleOp::create(*this, value, mask)));
  return value;
}

Value KernelBuilder::advance(Value base, Scalar index, int64_t stride) {
  if (isZeroInteger(Value(index)))
    return base;
  return kernel::AdvanceOp::create(*this, base, index, stride);
}

static Type getAccessType(Builder b, int64_t bytes) {
  return bytes <= 4 ? Type(b.getIntegerType(8 * bytes))
                    : VectorType::get(bytes / 4, b.getI32Type());
}

Scalars KernelBuilder::load(Value address, int64_t bytes) {
  Scalars words;
  int64_t step = std::min<int64_t>(bytes, 16);
  for (int64_t at = 0; at < bytes; at += step) {
    Value bits = kernel::LoadOp::create(*this, getAccessType(*this, step),
                                        advance(address, integer(at)));
    if (step < 4)
      bits = arith::ExtUIOp::create(*this, getI32Type(), bits);
    if (step <= 4)
      return {wrap(bits)};
    for (int64_t word = 0; word < step / 4; ++word)
      words.push_back(wrap(vector::ExtractOp::create(*this, bits, word)));
  }
  return words;
}

void KernelBuilder::store(Value address, ArrayRef<Scalar> words,
                          int64_t bytes) {
  assert(bytes <= 16 && "one store at a time");
  Type type = getAccessType(*this, bytes);
  Value bits = words.front();
  if (bytes < 4)
    bits = arith::TruncIOp::create(*this, type, bits);
  if (bytes > 4)
    bits = vector::FromElementsOp::create(*this, type,
                                          llvm::to_vector_of<Value>(words));
  kernel::StoreOp::create(*this, address, bits);
}

Scalars KernelBuilder::loadFloats(Value address, int64_t count) {
  return llvm::to_vector_of<Scalar>(llvm::map_range(
      load(address, 4 * count), [](Scalar word) { return word.fromBits(); }));
}

void KernelBuilder::storeFloat(Value address, Scalar value) {
  store(address, value.toBits(), 4);
}

Value KernelBuilder::locateInTile(Value tile, Scalar row, Scalar byte,
                                  int64_t rowBytes) {
  // Metal's matrix loads take only plain rows.
  if (!target.hasOpaqueFragments())
    byte = byte ^ (row / std::max<int64_t>(128 / rowBytes, 1) %
                   std::min<int64_t>(rowBytes / 16, 8) * 16);
  return advance(advance(tile, row, rowBytes), byte);
}

Values KernelBuilder::repeat(int64_t count, ValueRange carried,
                             function_ref<Values(Scalar, ValueRange)> body) {
  awaitsMainloop &= count > 1;
  if (count <= 1)
    return count == 1 ? body(integer(0), carried) : Values(carried);
  Scalar begin = integer(0);
  return loop(begin, integer(count), 1, carried, body);
}

Values KernelBuilder::loop(Scalar begin, Scalar end, int64_t step,
                           ValueRange carried,
                           function_ref<Values(Scalar, ValueRange)> body) {
  auto loop =
      scf::ForOp::create(*this, begin, end, integer(step), carried,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  if (std::exchange(awaitsMainloop, false))
    loop->setAttr(kernel::mainloopMark, getUnitAttr());
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      *this, body(wrap(loop.getInductionVar()), loop.getRegionIterArgs()));
  return loop.getResults();
}

Values KernelBuilder::unroll(int64_t count, int64_t factor, ValueRange carried,
                             function_ref<Values(Scalar, ValueRange)> body) {
  auto take = [&](Scalar first, int64_t indices, Values current) {
    for (int64_t index = 0; index < indices; ++index)
      current = body(first + index, current);
    return current;
  };
  Values whole =
      repeat(count / factor, carried, [&](Scalar turn, ValueRange current) {
        return take(turn * factor, factor, current);
      });
  return take(integer(count - count % factor), count % factor, whole);
}

Values KernelBuilder::ifBelow(Scalar index, int64_t bound, int64_t limit,
                              ValueRange carried, function_ref<Values()> body) {
  return limit <= bound ? body() : when(index < bound, carried, body);
}

void KernelBuilder::when(Scalar condition, function_ref<void()> body) {
  when(condition, {}, [&] {
    body();
    return Values();
  });
}

Values KernelBuilder::when(Scalar condition, ValueRange carried,
                           function_ref<Values()> body) {
  auto branch = scf::IfOp::create(*this, carried.getTypes(), condition,
                                  /*addThenBlock=*/true,
                                  /*addElseBlock=*/!carried.empty());
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, body());
  if (!carried.empty()) {
    setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(*this, carried);
  }
  return branch.getResults();
}

void KernelBuilder::ifBelow(Scalar index, int64_t bound, int64_t limit,
                            function_ref<void()> body) {
  limit <= bound ? body() : when(index < bound, body);
}

void KernelBuilder::distribute(int64_t count, int64_t threads,
                               function_ref<void(Scalar)> body) {
  int64_t rounds = llvm::divideCeilSigned(count, threads);
  repeat(rounds, {}, [&](Scalar round, ValueRange) {
    Scalar index = round * threads + thread();
    ifBelow(index, count, rounds * threads, [&] { body(index); });
    return Values();
  });
}
