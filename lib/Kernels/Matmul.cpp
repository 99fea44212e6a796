//===- Matmul.cpp - The kernels of a matrix product -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Kernels/Matmul.h"

#include "Elements.h"
#include "Families.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace rlx;
using Operand = Kernel::Operand;
using llvm::divideCeilSigned;

MatrixLayout MatmulSpec::getInput() const {
  return {workload.activation, workload.shape[0], workload.shape[1]};
}

MatrixLayout MatmulSpec::getWeight() const {
  auto [m, k, n] = workload.shape;
  return {workload.weight, isWeightByColumns ? k : n,
          isWeightByColumns ? n : k};
}

MatrixLayout MatmulSpec::getResult() const {
  return {{result}, workload.shape[0], workload.shape[2]};
}

/// The variants that have only a name are settings of the same few families.
static Choice expand(const Choice &choice) {
  const auto *named = std::get_if<NamedChoice>(&choice);
  if (!named)
    return choice;
  return llvm::StringSwitch<Choice>(named->token)
      .Case("matmul_wmma", MmaChoice{{64, 64, 32}, 2, 2, 2})
      .Case("metal_sgemm:simd4x4", MmaChoice{{32, 32, 32}, 4, 4, 2})
      .StartsWith("metal_sgemm:simd64", MmaChoice{{64, 64, 8}, 8, 1, 2})
      .StartsWith("metal_sgemm:simd", MmaChoice{{8, 8, 8}, 1, 1, 2})
      .Case("metal_sgemm:tiled", TiledChoice{{16, 16, 16}, 1, 1, 16, 16})
      .Default(choice);
}

/// Enough to give each multiprocessor a block, while each has much left to do.
static int64_t countSplits(const MatmulSpec &spec, const Choice &choice,
                           const TargetInfo &target) {
  if (choice.is("metal_sgemm:simd64_splitk"))
    return countMetalSplits(spec.workload);
  auto [m, k, n] = spec.workload.shape;
  int64_t blocks = target.multiprocessors;
  int64_t grain = 1;
  if (const auto *gemv = std::get_if<GemvChoice>(&choice)) {
    blocks = divideCeilSigned(
        n, getGemvWidth(spec.getWeight(), spec.isWeightByColumns, *gemv));
    grain = getGemvGrain(spec.getWeight(), spec.isWeightByColumns, target);
  } else if (const auto *mma = std::get_if<MmaChoice>(&choice)) {
    blocks =
        divideCeilSigned(m, mma->block.m) * divideCeilSigned(n, mma->block.n);
    grain = mma->block.k;
  }
  constexpr int64_t shortestSplit = 512;
  int64_t splits = 1;
  while (2 * splits * blocks <= target.multiprocessors &&
         k % (2 * splits * grain) == 0 && k >= 2 * splits * shortestSplit)
    splits *= 2;
  return splits;
}

namespace {
class MatmulBuilder {
public:
  MatmulBuilder(const MatmulSpec &spec, const TargetInfo &target,
                MLIRContext *context)
      : spec(spec), b(UnknownLoc::get(context), target) {}

  MatmulKernels build(const Choice &choice);

private:
  /// Makes a kernel, whose body `emit` writes.
  Kernel define(StringRef family, SmallVector<Operand> operands,
                function_ref<Geometry()> emit);
  Matrix get(Operand operand) { return matrices.at(operand); }
  MatrixLayout getLayout(Operand operand) const;
  void finish(Scalar row, Scalar column, Scalar sum);
  Kernel defineProduct(const Choice &choice);
  Kernel defineFinish();

  const MatmulSpec &spec;
  KernelBuilder b;
  std::optional<MatrixLayout> partials;
  int64_t splits = 1;
  std::map<Operand, Matrix> matrices;
};
} // namespace

MatrixLayout MatmulBuilder::getLayout(Operand operand) const {
  switch (operand) {
  case Operand::Input:
    return spec.getInput();
  case Operand::Weight:
    return spec.getWeight();
  case Operand::Addend:
    return *spec.addend;
  case Operand::Partials:
    return *partials;
  case Operand::Result:
    return spec.getResult();
  }
  llvm_unreachable("unknown operand");
}

Kernel MatmulBuilder::define(StringRef family, SmallVector<Operand> operands,
                             function_ref<Geometry()> emit) {
  if (!spec.addend)
    llvm::erase(operands, Operand::Addend);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b.getLoc());
  b.setInsertionPointToStart(module->getBody());
  auto function = func::FuncOp::create(b, "kernel", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  Type pointer =
      LLVM::LLVMPointerType::get(b.getContext(), rlx::gpu::globalSpace);
  matrices.clear();
  for (Operand operand : operands) {
    KernelBuilder::Values buffers(getLayout(operand).getParts().size());
    for (Value &buffer : buffers)
      buffer = body->addArgument(pointer, b.getLoc());
    matrices.emplace(operand, Matrix(b, getLayout(operand), buffers));
  }
  function.setType(b.getFunctionType(body->getArgumentTypes(), {}));

  b.setInsertionPointToStart(body);
  b.sharedBytes = 0;
  Geometry geometry = emit();
  func::ReturnOp::create(b);
  return {family.str(),     std::move(module),
          operands,         {geometry.blocksX, geometry.blocksY, 1},
          geometry.threads, b.sharedBytes};
}

void MatmulBuilder::finish(Scalar row, Scalar column, Scalar sum) {
  if (spec.addend)
    sum = sum +
          get(Operand::Addend)
              .read(spec.addend->rows == 1 ? b.integer(0) : row, column, 1)[0];
  if (spec.constant != 0)
    sum = sum + spec.constant;
  b.store(get(Operand::Result).locate(row, column), encode(b, sum, spec.result),
          NumberFormat{spec.result}.getBits() / 8);
}

Kernel MatmulBuilder::defineProduct(const Choice &choice) {
  auto [m, k, n] = spec.workload.shape;
  SmallVector<Operand> operands{Operand::Input, Operand::Weight,
                                Operand::Partials};
  if (!partials)
    operands = {Operand::Input, Operand::Weight, Operand::Addend,
                Operand::Result};
  if (choice.is("metal_sgemm:mps")) {
    llvm::erase(operands, Operand::Addend);
    return {"mps", nullptr, operands};
  }

  auto keep = [&](Scalar row, Scalar column, Scalar sum) {
    if (partials)
      b.storeFloat(get(Operand::Partials).locate(b.block(2) * m + row, column),
                   sum);
    else
      finish(row, column, sum);
  };
  Choice settings = expand(choice);
  static constexpr StringRef families[] = {"tiled", "gemv", "mma", "naive"};
  Kernel kernel = define(families[settings.index()], operands, [&] {
    Product product{m,
                    k,
                    n,
                    get(Operand::Input),
                    get(Operand::Weight),
                    spec.isWeightByColumns,
                    splits,
                    keep};
    if (const auto *tiled = std::get_if<TiledChoice>(&settings))
      return emitTiled(b, product, *tiled);
    if (const auto *gemv = std::get_if<GemvChoice>(&settings))
      return emitGemv(b, product, *gemv);
    if (const auto *mma = std::get_if<MmaChoice>(&settings))
      return emitMatrixUnit(
          b, product, *mma,
          spec.workload.getHalfType().value_or(
              choice.is("matmul_wmma") ? Element::F16 : Element::F32));
    return emitNaive(b, product);
  });
  kernel.grid[2] = splits;
  return kernel;
}

Kernel MatmulBuilder::defineFinish() {
  return define(
      "finish", {Operand::Partials, Operand::Addend, Operand::Result}, [&] {
        auto [m, k, n] = spec.workload.shape;
        constexpr int64_t threads = 128;
        int64_t blocksPerRow = divideCeilSigned(n, threads);
        Scalar row = b.block(0) / blocksPerRow;
        Scalar column = b.block(0) % blocksPerRow * threads + b.thread();
        b.ifBelow(column, n, blocksPerRow * threads, [&] {
          Scalar sum = b.real(0);
          for (int64_t split = 0; split < splits; ++split)
            sum = sum +
                  get(Operand::Partials).read(row + split * m, column, 1)[0];
          finish(row, column, sum);
        });
        return Geometry{m * blocksPerRow, 1, threads};
      });
}

MatmulKernels MatmulBuilder::build(const Choice &choice) {
  splits = countSplits(spec, choice, b.target);
  bool hasEpilogue =
      spec.addend || spec.constant != 0 || spec.result != Element::F32;
  if (splits > 1 || (hasEpilogue && choice.is("metal_sgemm:mps")))
    partials = {{Element::F32},
                splits * spec.workload.shape[0],
                spec.workload.shape[2]};
  MatmulKernels result{{}, partials};
  result.kernels.push_back(defineProduct(choice));
  if (partials)
    result.kernels.push_back(defineFinish());
  return result;
}

MatmulKernels rlx::buildMatmul(const MatmulSpec &spec, const Choice &choice,
                               const TargetInfo &target, MLIRContext *context) {
  return MatmulBuilder(spec, target, context).build(choice);
}
