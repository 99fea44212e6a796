//===- KernelPasses.cpp - The stages that follow convert-rlx-to-gpu -------===//
// SPDX-License-Identifier: Apache-2.0

#include "Conversion/GpuToLlvm/Hopper.h"
#include "Conversion/GpuToLlvm/Intrinsics.h"
#include "Kernels/KernelStages.h"
#include "LoweringPass.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Dispatch/VariantRules.h"
#include "Rlx/Transforms/Passes.h"
#include "Target/Serialize.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Threading.h"

namespace rlx {
#define GEN_PASS_DEF_ALLOCATESHAREDPASS
#define GEN_PASS_DEF_KERNELSTOLLVMPASS
#define GEN_PASS_DEF_LOWERBUFFERSPASS
#define GEN_PASS_DEF_LOWERTILESPASS
#define GEN_PASS_DEF_TOBINARYPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
namespace upstream = mlir::gpu;

/// Also checks that the module holds a kernel.
static Expected<TargetInfo> findTargetOf(upstream::GPUModuleOp module) {
  auto arch = module->getAttrOfType<StringAttr>(archMark);
  Expected<TargetInfo> target = getTargetInfo({.arch = arch ? arch.str() : ""});
  if (!target)
    return inputError(module.getLoc(), toString(target.takeError()));
  auto functions = llvm::make_filter_range(
      module.getOps<FunctionOpInterface>(), [](FunctionOpInterface function) {
        return !function.getName().starts_with(wgmmaPrefix);
      });
  if (!llvm::hasSingleElement(functions) || (*functions.begin()).isExternal())
    return inputError(module.getLoc(),
                      "expected one kernel, and no other function");
  FunctionOpInterface kernel = *functions.begin();
  if (int64_t threads = getMark(kernel, threadsMark);
      threads < 1 || threads > 1024)
    return inputError(kernel.getLoc(),
                      "a kernel needs " + threadsMark + ", from 1 to 1024");
  SmallVector<Type> expected(
      kernel.getNumArguments(),
      LLVM::LLVMPointerType::get(module.getContext(), globalSpace));
  for (const TensorMap &map : getTensorMaps(kernel->getAttr(tensorMapsMark))) {
    if (map.argument >= std::ssize(expected))
      return inputError(kernel.getLoc(), "a tensor map names argument " +
                                             Twine(map.argument) +
                                             ", which the kernel lacks");
    expected[map.argument] = LLVM::LLVMPointerType::get(module.getContext());
  }
  if (kernel.getNumResults() != 0 ||
      !llvm::equal(kernel.getArgumentTypes(), expected))
    return inputError(kernel.getLoc(),
                      "a kernel takes only pointers to global memory and the "
                      "tensor maps that it lists, and returns nothing");
  return target;
}

namespace {
template <typename GeneratedBase>
struct Stage : GeneratedBase {
  using GeneratedBase::GeneratedBase;
  void getDependentDialects(DialectRegistry &registry) const override {
    insertLoweringDialects(registry);
  }
};

/// Leaves the host's own modules alone, and kernels that are lowered already.
template <typename GeneratedBase>
struct KernelStage : Stage<GeneratedBase> {
  virtual LogicalResult run(func::FuncOp kernel, const TargetInfo &target) = 0;

  void runOnOperation() final {
    upstream::GPUModuleOp module = this->getOperation();
    if (!module->hasAttr(archMark))
      return;
    Expected<TargetInfo> target = findTargetOf(module);
    if (failed(report(target.takeError(), module.getLoc())))
      return this->signalPassFailure();
    if (auto kernels = module.getOps<func::FuncOp>();
        !kernels.empty() && failed(run(*kernels.begin(), *target)))
      this->signalPassFailure();
  }
};

struct LowerTilesPass
    : KernelStage<rlx::impl::LowerTilesPassBase<LowerTilesPass>> {
  LogicalResult run(func::FuncOp kernel, const TargetInfo &target) override {
    return lowerTiles(kernel, target);
  }
};

struct AllocateSharedPass
    : KernelStage<rlx::impl::AllocateSharedPassBase<AllocateSharedPass>> {
  LogicalResult run(func::FuncOp kernel, const TargetInfo &target) override {
    if (hasTiles(kernel))
      return emitError(kernel.getLoc(), "run --rlx-gpu-lower-tiles first");
    std::string obstacle =
        findSharedObstacle(allocateShared(kernel), target.getSharedLimit());
    if (obstacle.empty())
      return success();
    return emitError(kernel.getLoc())
           << "@" << kernel.getName() << " " << obstacle;
  }
};

struct KernelsToLlvmPass
    : KernelStage<rlx::impl::KernelsToLlvmPassBase<KernelsToLlvmPass>> {
  LogicalResult run(func::FuncOp kernel, const TargetInfo &target) override {
    if (!kernel->hasAttr(sharedBytesMark))
      return emitError(kernel.getLoc(), "run --rlx-gpu-allocate-shared first");
    if (target.takesSource())
      return success();
    return convertToLlvm(getOperation(), getMark(kernel, sharedBytesMark),
                         target);
  }
};

struct ToBinaryPass : Stage<rlx::impl::ToBinaryPassBase<ToBinaryPass>> {
  using Stage::Stage;

  struct Job {
    upstream::GPUModuleOp module;
    Attribute object;
    int64_t dynamicBytes = 0;
  };

  Error compile(Job &job) {
    Expected<TargetInfo> target = findTargetOf(job.module);
    if (!target)
      return target.takeError();
    // Metal's launch gives all of it.
    int64_t bytes = getMark(*job.module.getOps<FunctionOpInterface>().begin(),
                            sharedBytesMark);
    job.dynamicBytes =
        target->takesSource() ? bytes : target->getDynamicShare(bytes);
    return serializeKernel(job.module, *target, keepIr).moveInto(job.object);
  }

  void runOnOperation() override {
    std::vector<Job> jobs;
    for (auto module : getOperation().getOps<upstream::GPUModuleOp>())
      if (module->hasAttr(archMark))
        jobs.push_back({module});
    if (failed(failableParallelForEach(&getContext(), jobs, [&](Job &job) {
          return report(compile(job), job.module.getLoc());
        })))
      return signalPassFailure();

    llvm::DenseMap<StringAttr, int64_t> dynamicBytes;
    for (Job &job : jobs) {
      OpBuilder b(job.module);
      upstream::BinaryOp::create(b, job.module.getLoc(), job.module.getName(),
                                 /*offloadingHandler=*/nullptr,
                                 ArrayRef(job.object));
      dynamicBytes[job.module.getNameAttr()] = job.dynamicBytes;
      job.module.erase();
    }
    getOperation().walk([&](upstream::LaunchFuncOp launch) {
      OpBuilder b(launch);
      if (int64_t bytes = dynamicBytes.lookup(launch.getKernelModuleName()))
        launch.getDynamicSharedMemorySizeMutable().assign(
            arith::ConstantIntOp::create(b, launch.getLoc(), bytes, 32));
    });
  }
};

struct LowerBuffersPass
    : Stage<rlx::impl::LowerBuffersPassBase<LowerBuffersPass>> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      if (failed(lowerBuffers(function)))
        return signalPassFailure();
  }
};
} // namespace
