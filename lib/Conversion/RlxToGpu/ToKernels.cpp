//===- ToKernels.cpp - From a function to launches ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Conversion/ToKernels.h"

#include "Buffers.h"
#include "Kernels/SharedMemory.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dialect/Rope.h"
#include "Signature.h"
#include "Variants.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using Ops = ArrayRef<Operation *>;

static std::string describe(Operation *op, const Twine &cause) {
  return ((getSite(op) ? nameSite(op) + ": " : "") + cause).str();
}

static Error failAt(Operation *op, const Twine &cause) {
  return inputError(op->getLoc(), describe(op, cause));
}

static StringRef getExtension(Backend backend) {
  switch (backend) {
  case Backend::Cuda:
    return ".ptx";
  case Backend::Rocm:
    return ".hsaco";
  case Backend::Metal:
    return ".metal";
  }
  llvm_unreachable("unknown backend");
}

namespace {
class Planner {
public:
  Planner(const DispatchTable &table, const Extents &extents, Program &program)
      : table(table), extents(extents), program(program),
        buffers(program, extents) {}

  /// Names the first site of each kind that has no kernel.
  Error check(Block &body) const;
  Error plan(Operation *op);
  Error addResult(Value result, Location user);

private:
  /// Kernels, with the region that they were built for.
  struct Built {
    Signature signature;
    std::vector<Kernel> kernels;
    /// Of each, in the bundle.
    std::vector<size_t> indices;
  };

  Error planRegion(Ops ops);
  size_t addKernel(Kernel &kernel);
  Error addLaunch(const Built &built, size_t index, const Signature &own);
  double countBytes(const Kernel &kernel) const;

  const DispatchTable &table;
  const Extents &extents;
  Program &program;
  Buffers buffers;
  llvm::StringMap<Built> builtByKey;
  llvm::StringMap<size_t> kernelsByText;
  llvm::StringMap<unsigned> namesakes;
};
} // namespace

static bool computesNothing(Operation *op) {
  return isa<ParamOp, UnexplainedOp, tensor::DimOp>(op) ||
         op->hasTrait<OpTrait::ConstantLike>() ||
         (op->getNumResults() == 1 && findUniformValue(op->getResult(0)));
}

/// Those that are aliases in this run are included: they have no kernel, but
/// their readers rely on their rows.
static SmallVector<Operation *> getComputingOps(Operation *op) {
  SmallVector<Operation *> ops{op};
  if (auto fused = dyn_cast<FusedOp>(op))
    ops = llvm::to_vector(
        llvm::make_pointer_range(fused.getBody()->without_terminator()));
  llvm::erase_if(ops, computesNothing);
  return ops;
}

Error Planner::check(Block &body) const {
  constexpr size_t mostFaults = 8;
  Operation *first = nullptr;
  llvm::StringSet<> said;
  SmallVector<std::string> faults;
  for (Operation &outer : body.without_terminator()) {
    for (Operation *op : getComputingOps(&outer)) {
      if (auto rope = dyn_cast<RopeOp>(op))
        if (Error error = captureError(op->getContext(), "",
                                       [&] { (void)getRopeTable(rope); }))
          return error;
      std::string obstacle = findObstacle(op, extents);
      if (obstacle.empty() || faults.size() == mostFaults ||
          !said.insert(obstacle).second)
        continue;
      first = first ? first : op;
      faults.push_back(describe(op, obstacle));
    }
  }
  return first ? inputError(first->getLoc(), llvm::join(faults, "; and "))
               : Error::success();
}

size_t Planner::addKernel(Kernel &kernel) {
  std::string name = kernel.name;
  std::string text = name + kernel.variant;
  if (kernel.module) {
    PassManager manager(program.context.get());
    manager.addPass(createCSEPass());
    if (failed(manager.run(*kernel.module)))
      llvm::reportFatalInternalError("a kernel does not verify");
    llvm::raw_string_ostream(text) << *kernel.module;
  }
  auto [entry, isNew] = kernelsByText.try_emplace(text, program.modules.size());
  if (!isNew)
    return entry->second;

  if (unsigned count = ++namesakes[name]; count > 1)
    name += "_" + std::to_string(count);
  std::string file;
  if (kernel.module) {
    SymbolTable::setSymbolName(&kernel.module->front(), name);
    file = name + getExtension(table.target.backend).str();
  }
  program.bundle.kernels.push_back({name, file, kernel.family, kernel.variant,
                                    kernel.threads, kernel.sharedBytes});
  program.modules.push_back(std::move(kernel.module));
  return entry->second;
}

/// Of a table, of experts and of a cache, only what the ops need.
double Planner::countBytes(const Kernel &kernel) const {
  double bytes = 0;
  llvm::SmallDenseSet<Value> counted;
  for (const Operand &operand : kernel.operands) {
    double whole = 0;
    for (const MatrixLayout::Part &part : operand.layout.getParts())
      whole += static_cast<double>(part.getBytes());
    bool isCache = operand.value && isa<KVCacheType>(operand.value.getType());
    if (!isCache && !operand.role.empty()) {
      bytes += whole;
      continue;
    }
    if (!counted.insert(operand.value).second)
      continue;
    std::optional<double> needed;
    for (OpOperand &use : operand.value.getUses())
      if (llvm::is_contained(kernel.ops, use.getOwner()) &&
          !llvm::is_contained(kernel.ops, operand.value.getDefiningOp()))
        needed = std::max(
            needed.value_or(0),
            isUpdatedInPlace(use)
                ? getBytesWritten(use.getOwner()->getResult(0), extents)
                : getBytesRead(use, extents));
    bytes += needed.value_or(whole);
  }
  return bytes;
}

static std::string describeSharedExcess(ArrayRef<Operation *> ops,
                                        const std::optional<Choice> &choice,
                                        const KernelSetting &setting) {
  std::optional<int64_t> bytes = findRefusedSharedBytes(ops, choice, setting);
  int64_t limit = setting.target.sharedBytes;
  if (!bytes)
    return llvm::formatv(
        "its kernel needs more shared memory than the limit of {0} KiB",
        limit / 1024);
  return llvm::formatv(
      "its kernel needs {0} KiB of shared memory; the limit is {1}",
      llvm::divideCeilSigned(*bytes, 1024), limit / 1024);
}

Error Planner::addLaunch(const Built &built, size_t index,
                         const Signature &own) {
  const Kernel &kernel = built.kernels[index];
  Bundle::Launch launch{.kernel = built.indices[index],
                        .grid = kernel.grid,
                        .bytes = countBytes(kernel),
                        .call = kernel.call,
                        .ranks = kernel.ranks};
  if (kernel.grid[0] > INT32_MAX || kernel.grid[1] > UINT16_MAX)
    return failAt(
        own.ops[0],
        llvm::formatv(
            "{0} needs a grid of {1}x{2} blocks; the limit is {3}x{4}",
            kernel.name, kernel.grid[0], kernel.grid[1], INT32_MAX, UINT16_MAX)
            .str());

  Operation *origin = nullptr;
  for (auto [model, op] : llvm::zip_equal(built.signature.ops, own.ops)) {
    if (!llvm::is_contained(kernel.ops, model))
      continue;
    bool isAnchorOp = isAnchor(getFusionKind(op));
    if (auto costed = dyn_cast<CostOpInterface>(op); costed && kernel.isAnchor)
      launch.flops += costed.getFlops(extents);
    if (isAnchorOp || !origin)
      origin = op;
    if (isAnchorOp || !launch.layer)
      launch.layer = getLayer(op);
    if (getFusionKind(op) != FusionKind::View || kernel.ops.size() == 1)
      launch.sites.push_back(nameSite(op));
  }
  for (Operand operand : kernel.operands) {
    if (operand.value)
      operand.value =
          own.values[llvm::find(built.signature.values, operand.value) -
                     built.signature.values.begin()];
    Expected<Program::Placement> placement = buffers.place(operand);
    if (!placement)
      return placement.takeError();
    for (size_t part : llvm::seq(operand.layout.getParts().size()))
      launch.arguments.push_back(placement->buffer + part);
  }
  program.bundle.launches.push_back(std::move(launch));
  program.origins.push_back(origin ? origin : own.ops[0]);
  return Error::success();
}

Error Planner::planRegion(Ops ops) {
  std::optional<Choice> choice = chooseVariant(ops, table, extents);
  Signature signature(ops, choice, extents);
  auto [entry, isNew] = builtByKey.try_emplace(signature.key, Built{signature});
  Built &built = entry->second;
  if (isNew) {
    built.kernels = buildKernels(
        ops, choice, {table.target, extents, program.context.get()});
    for (Kernel &kernel : built.kernels)
      built.indices.push_back(addKernel(kernel));
  }

  if (built.kernels.empty() && ops.size() == 1)
    return failAt(ops[0], describeSharedExcess(
                              ops, choice,
                              {table.target, extents, program.context.get()}));
  if (built.kernels.empty())
    for (Operation *op : ops)
      if (Error error = planRegion(op))
        return error;
  for (size_t index : llvm::seq(built.kernels.size()))
    if (Error error = addLaunch(built, index, signature))
      return error;
  return Error::success();
}

Error Planner::plan(Operation *op) {
  SmallVector<Operation *> ops = getComputingOps(op);
  llvm::erase_if(ops, [&](Operation *own) { return buffers.isAlias(own); });
  return ops.empty() ? Error::success() : planRegion(ops);
}

Error Planner::addResult(Value result, Location user) {
  if (std::string obstacle = findObstacle(result, extents); !obstacle.empty())
    return inputError(user, obstacle);
  for (const Operand &operand : getOperands(result, extents)) {
    Expected<Program::Placement> placement = buffers.place(operand);
    if (!placement)
      return placement.takeError();
    program.placements.try_emplace({result, operand.role}, *placement);
    for (size_t part : llvm::seq(operand.layout.getParts().size())) {
      program.bundle.results.push_back(placement->buffer + part);
      if (Bundle::Kind &kind =
              program.bundle.buffers[placement->buffer + part].kind;
          kind == Bundle::Kind::Scratch)
        kind = Bundle::Kind::Output;
    }
  }
  return Error::success();
}

Expected<Program> rlx::convertToKernels(FunctionOpInterface function, Step step,
                                        const DispatchTable &table) {
  if (!function.getFunctionBody().hasOneBlock())
    return inputError(function.getLoc(),
                      "cannot compile a function that has several blocks");
  Program program{
      std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED),
      table.target,
      {table.target.arch, step}};
  program.context->loadDialect<func::FuncDialect, rlx::gpu::RlxGpuDialect,
                               math::MathDialect, scf::SCFDialect,
                               vector::VectorDialect>();
  Extents extents = analyzeExtents(function, step);
  Planner planner(table, extents, program);
  if (Error error = planner.check(function.front()))
    return error;
  for (Operation &op : function.front().without_terminator())
    if (Error error = planner.plan(&op))
      return error;

  Operation *exit = &function.front().back();
  for (Value result : exit->getOperands())
    if (Error error = planner.addResult(result, exit->getLoc()))
      return error;
  program.bundle.planScratch();
  return program;
}
