//===- Planner.cpp - Which kernels a function becomes ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Planner.h"

#include "Buffers.h"
#include "Kernels/KernelStages.h"
#include "Kernels/RowOps/Elementwise.h"
#include "Kernels/SharedMemory.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dialect/Rope.h"
#include "Signature.h"
#include "Variants.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/CSE.h"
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

namespace {
class Planner {
public:
  Planner(const DispatchTable &table, const PlanExtents &sizes,
          MLIRContext *context, const LeftOps *left, KernelPlan &result)
      : table(table), sizes(sizes), extents(sizes.extents),
        setting{table.target, extents, context, sizes.batch,
                sizes.probe ? &*sizes.probe : nullptr},
        result(result), program(result.program),
        buffers(result, setting, left) {}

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
  const PlanExtents &sizes;
  const Extents &extents;
  KernelSetting setting;
  KernelPlan &result;
  Program &program;
  Buffers buffers;
  llvm::StringMap<Built> builtByKey;
  llvm::StringMap<size_t> kernelsByText;
  llvm::StringMap<unsigned> namesakes;
};
} // namespace

static bool computesNothing(Operation *op) {
  return isa<ParamOp, UnexplainedOp, tensor::DimOp>(op) || isReshape(op) ||
         op->hasTrait<OpTrait::ConstantLike>() ||
         (op->getNumResults() == 1 && findUniformValue(op->getResult(0)));
}

// Those that are aliases in this run are included: they have no kernel, but
// their readers rely on their rows.
SmallVector<Operation *> rlx::getComputingOps(Operation *op) {
  SmallVector<Operation *> ops{op};
  if (auto fused = dyn_cast<FusedOp>(op))
    ops = llvm::to_vector(
        llvm::make_pointer_range(fused.getBody()->without_terminator()));
  llvm::erase_if(ops, computesNothing);
  return ops;
}

PlanExtents::PlanExtents(FunctionOpInterface function, Step step,
                         BatchForm batch)
    : batch(batch), extents(analyzeExtents(function, step)) {
  if (batch.isRagged)
    probe = analyzeExtents(
        function, Step::get(Mode::Prefill, KernelSetting::probeRows, 0));
}

std::string PlanExtents::findObstacle(Operation *op) const {
  std::string obstacle = rlx::findObstacle(op, extents);
  if (!probe || !obstacle.empty())
    return obstacle;
  if (auto last = dyn_cast<LastTokenOp>(op);
      last && probe->getRows(last.getInput()) != KernelSetting::probeRows)
    return "with max-rows, rlx.last_token needs a row for each token";
  if (!rlx::findObstacle(op, *probe).empty())
    return "with max-rows, an op needs dynamic rows in all of its values, or "
           "in none";
  return {};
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
      std::string obstacle = sizes.findObstacle(op);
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
    IRRewriter rewriter(setting.context);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, *kernel.module);
    if (failed(verify(*kernel.module)))
      llvm::reportFatalInternalError("a kernel does not verify");
    llvm::raw_string_ostream(text) << *kernel.module;
  }
  auto [entry, isNew] = kernelsByText.try_emplace(text, program.modules.size());
  if (!isNew)
    return entry->second;

  if (unsigned count = ++namesakes[name]; count > 1)
    name += "_" + std::to_string(count);
  std::string file;
  std::vector<TensorMap> maps;
  if (kernel.module) {
    SymbolTable::setSymbolName(&kernel.module->front(), name);
    file = name + table.target.getExtension().str();
    maps =
        getTensorMaps(kernel.module->front().getAttr(rlx::gpu::tensorMapsMark));
  }
  program.bundle.kernels.push_back(
      {name, file, kernel.family, kernel.variant, kernel.threads,
       kernel.sharedBytes, table.target.getDynamicShare(kernel.sharedBytes),
       maps});
  program.modules.push_back(std::move(kernel.module));
  return entry->second;
}

/// A cache is only appended to, but a state is read and written.
static double countMoved(OpOperand &use, const Extents &extents) {
  bool isAppended =
      isUpdatedInPlace(use) && !isa<StateType>(use.get().getType());
  double bytes = isAppended ? 0 : getBytesRead(use, extents);
  for (OpResult result : use.getOwner()->getResults())
    if (getUpdatedOperand(result) == &use)
      bytes += getBytesWritten(result, extents);
  return bytes;
}

/// Of a table, of experts and of a cache, only what the ops need.
double Planner::countBytes(const Kernel &kernel) const {
  double bytes = 0;
  llvm::SmallDenseSet<Value> counted;
  for (const Operand &operand : kernel.operands) {
    double whole = 0;
    for (const MatrixLayout::Part &part : operand.layout.getParts())
      whole += static_cast<double>(part.getBytes());
    bool isCache =
        operand.value && isa<SequenceStateType>(operand.value.getType());
    // A ragged batch has room for more sequences than the step has.
    if (operand.role == ".pages" || operand.role == ".slots")
      whole *= static_cast<double>(extents.getStep().sequences) /
               static_cast<double>(operand.layout.rows);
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
        needed = std::max(needed.value_or(0), countMoved(use, extents));
    bytes += needed.value_or(whole);
  }
  return bytes;
}

static std::string describeSharedExcess(ArrayRef<Operation *> ops,
                                        const std::optional<Choice> &choice,
                                        const KernelSetting &setting) {
  std::optional<int64_t> bytes = findRefusedSharedBytes(ops, choice, setting);
  int64_t limit = setting.target.getSharedLimit();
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
                        .ranks = kernel.ranks,
                        .isDependent = table.target.hasDependentLaunch &&
                                       kernel.threads != 0 &&
                                       program.bundle.endsWithKernel()};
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
    bool isAnchorOp = isDispatched(op);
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
    for (size_t part : llvm::seq(operand.countArguments()))
      launch.arguments.push_back(placement->buffer + part);
  }
  program.bundle.launches.push_back(std::move(launch));
  program.origins.push_back(origin ? origin : own.ops[0]);
  return Error::success();
}

Error Planner::planRegion(Ops ops) {
  std::optional<Choice> choice =
      chooseVariant(ops, table, extents, sizes.batch);
  Signature signature(ops, choice, setting);
  auto [entry, isNew] = builtByKey.try_emplace(signature.key, Built{signature});
  Built &built = entry->second;
  if (isNew) {
    built.kernels = buildKernels(ops, choice, setting);
    for (Kernel &kernel : built.kernels)
      built.indices.push_back(addKernel(kernel));
  }

  if (built.kernels.empty() && ops.size() == 1)
    return failAt(ops[0], describeSharedExcess(ops, choice, setting));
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
  if (!ops.empty())
    if (Error error = planRegion(ops))
      return error;
  if (computesNothing(op))
    return Error::success();
  result.launchEnds[op] = program.bundle.launches.size();
  for (Value value : op->getResults()) {
    if (!buffers.hasHost() || !isa<RankedTensorType>(value.getType()) ||
        value.use_empty())
      continue;
    Expected<Program::Placement> placement =
        buffers.place(getOperands(buffers.findMatrix(value), setting)[0]);
    if (!placement)
      return placement.takeError();
    result.made[value] = placement->buffer;
  }
  return Error::success();
}

Error Planner::addResult(Value value, Location user) {
  Value matrix = buffers.findMatrix(value);
  if (std::string obstacle = findObstacle(matrix, extents); !obstacle.empty())
    return inputError(user, obstacle);
  for (const Operand &operand : getOperands(matrix, setting)) {
    Expected<Program::Placement> placement = buffers.place(operand);
    if (!placement)
      return placement.takeError();
    program.placements.try_emplace({value, operand.role}, *placement);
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

Expected<KernelPlan> rlx::planKernels(FunctionOpInterface function,
                                      const PlanExtents &sizes,
                                      const DispatchTable &table,
                                      MLIRContext *context,
                                      const LeftOps *left) {
  if (!function.getFunctionBody().hasOneBlock())
    return inputError(function.getLoc(),
                      "cannot compile a function that has several blocks");
  KernelPlan result;
  result.program.target = table.target;
  result.program.bundle = {.arch = table.target.arch,
                           .step = sizes.extents.getStep(),
                           .batch = sizes.batch};
  // A library's call has its shape in the bundle.
  DispatchTable own = table;
  own.options.allowsLibraryCalls &= !sizes.batch.isRagged;
  Planner planner(own, sizes, context, left, result);
  if (!left)
    if (Error error = planner.check(function.front()))
      return error;
  for (Operation &op : function.front().without_terminator())
    if (!left || !left->contains(&op))
      if (Error error = planner.plan(&op))
        return error;

  Operation *exit = &function.front().back();
  for (Value value : exit->getOperands())
    if (!left ||
        result.launchEnds.contains(skipReshapes(value).getDefiningOp()))
      if (Error error = planner.addResult(value, exit->getLoc()))
        return error;
  result.program.bundle.planScratch();
  return result;
}
