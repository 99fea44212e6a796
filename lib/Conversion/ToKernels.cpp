//===- ToKernels.cpp - From a function to launches ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Conversion/ToKernels.h"

#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Kernels/Matmul.h"
#include "Rlx/Support/Limits.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using Operand = Kernel::Operand;

/// The one number that a value holds everywhere, if it is known to.
static std::optional<double> findUniformValue(Value value) {
  if (value.getDefiningOp<tensor::EmptyOp>())
    return 0;
  if (auto fill = value.getDefiningOp<linalg::FillOpInterface>())
    value = fill.value();
  APFloat number(0.0);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

static bool needsNoKernel(Operation *op) {
  return isa<ParamOp, tensor::DimOp>(op) ||
         op->hasTrait<OpTrait::ConstantLike>() ||
         (op->getNumResults() == 1 && findUniformValue(op->getResult(0)));
}

static std::string nameKernel(const Kernel &kernel, const MatmulSpec &spec) {
  auto [m, k, n] = spec.workload.shape;
  std::string name = llvm::formatv("{0}_{1}_{2}_{3}x{4}x{5}", kernel.family,
                                   spec.workload.activation.str(),
                                   spec.workload.weight.str(), m, k, n);
  llvm::replace(name, '/', '_');
  return name;
}

namespace {
class Planner {
public:
  Planner(const DispatchTable &table, Extents extents, Program &program)
      : table(table), extents(std::move(extents)), program(program) {}

  Error plan(Operation *op);
  Expected<size_t> place(Value value, Location user);

private:
  size_t addBuffers(const Twine &name, Bundle::Kind kind,
                    const MatrixLayout &layout);
  Choice choose(Operation *op, const Workload &workload) const;
  size_t addKernel(Kernel kernel, const MatmulSpec &spec, const Choice &choice);

  const DispatchTable &table;
  Extents extents;
  Program &program;
  llvm::StringMap<size_t> kernelsByText;
  llvm::StringMap<unsigned> namesakes;
};
} // namespace

size_t Planner::addBuffers(const Twine &name, Bundle::Kind kind,
                           const MatrixLayout &layout) {
  std::vector<Bundle::Buffer> &buffers = program.bundle.buffers;
  size_t first = buffers.size();
  for (const MatrixLayout::Part &part : layout.getParts()) {
    bool isValues = part.suffix.empty();
    buffers.push_back(
        {(name + part.suffix).str(),
         kind,
         isValues ? layout.format.str() : stringify(part.element).str(),
         {part.rows, isValues ? layout.columns : part.columns},
         part.getBytes()});
  }
  return first;
}

Expected<size_t> Planner::place(Value value, Location user) {
  if (auto known = program.placements.find(value);
      known != program.placements.end())
    return known->second.buffer;
  ArrayRef<int64_t> shape = getShape(value.getType());
  std::optional<NumberFormat> format = findFormat(value.getType());
  if (!format || shape.empty() || shape.size() > 2 || !hasStaticWidths(shape))
    return inputError(user,
                      llvm::formatv("no kernel takes {0}", value.getType()));
  MatrixLayout layout{*format, shape.size() == 1 ? 1 : extents.getRows(value),
                      shape.back()};
  if (std::string obstacle = layout.findObstacle(); !obstacle.empty())
    return inputError(user, obstacle);
  if (std::max(layout.rows, layout.columns) > limits::dimension)
    return inputError(user, "a matrix is larger than the limit of " +
                                Twine(limits::dimension) + " rows or columns");

  size_t buffer = 0;
  Operation *source = value.getDefiningOp();
  if (!source)
    buffer =
        addBuffers("arg" + Twine(cast<BlockArgument>(value).getArgNumber()),
                   Bundle::Kind::Input, layout);
  else if (auto param = dyn_cast<ParamOp>(source))
    buffer = addBuffers(param.getName(), Bundle::Kind::Weight, layout);
  else if (isa<MatmulOpInterface>(source) && !needsNoKernel(source))
    buffer = addBuffers(nameSite(source), Bundle::Kind::Scratch, layout);
  else
    return inputError(source->getLoc(),
                      "a bundle holds no constants; make this an "
                      "argument or an rlx.param");
  program.placements.try_emplace(value, Program::Placement{layout, buffer});
  return buffer;
}

Choice Planner::choose(Operation *op, const Workload &workload) const {
  Decision decision = table.decide(workload);
  auto route = op->getContext()
                   ->getLoadedDialect<RlxDialect>()
                   ->getRouteAttrHelper()
                   .getAttr(op);
  if (!route || decision.origin == Origin::Pin ||
      route.getArch() != table.target.arch ||
      route.getBucket() != stringify(workload.getBucket()))
    return decision.choice;
  std::optional<Choice> recorded =
      llvm::expectedToOptional(Choice::parse(route.getChoice()));
  bool isLegal = recorded && findObstacle(*recorded, workload, table.target,
                                          table.options.allowsLibraryCalls)
                                 .empty();
  return isLegal ? *recorded : decision.choice;
}

size_t Planner::addKernel(Kernel kernel, const MatmulSpec &spec,
                          const Choice &choice) {
  std::string name = nameKernel(kernel, spec);
  std::string text = name + choice.str();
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
  static constexpr StringRef extensions[] = {".ptx", ".hsaco", ".metal"};
  std::string file;
  if (kernel.module) {
    SymbolTable::setSymbolName(&kernel.module->front(), name);
    file = name + extensions[static_cast<size_t>(table.target.backend)].str();
  }
  program.bundle.kernels.push_back({name, file, kernel.family, choice.str(),
                                    kernel.threads, kernel.sharedBytes});
  program.modules.push_back(std::move(kernel.module));
  return entry->second;
}

Error Planner::plan(Operation *op) {
  if (needsNoKernel(op))
    return Error::success();
  std::optional<Workload> workload = getWorkload(op, extents);
  if (!workload || workload->kind != Workload::Kind::Matmul)
    return inputError(op->getLoc(),
                      (getSite(op) ? nameSite(op) + ": " : "") +
                          "there is no kernel for this " +
                          op->getName().getStringRef() +
                          (getFusionKind(op) == FusionKind::Contraction &&
                                   isa<linalg::LinalgOp>(op)
                               ? "; one must be on matrices of f32, f16 or "
                                 "bf16, with an input "
                                 "of m x k, and only m dynamic"
                               : ""));
  Matmul matmul = *cast<MatmulOpInterface>(op).getMatmul();
  MatmulSpec spec{*workload, matmul.isWeightByColumns,
                  getFormat(op->getResult(0)).element};
  std::map<Operand, Value> values{{Operand::Input, matmul.input},
                                  {Operand::Weight, matmul.weight},
                                  {Operand::Result, op->getResult(0)}};
  std::optional<double> constant =
      matmul.addend ? findUniformValue(matmul.addend) : 0;
  spec.constant = constant.value_or(0);
  if (!constant)
    values[Operand::Addend] = matmul.addend;
  std::map<Operand, Program::Placement> placed;
  for (auto [operand, value] : values) {
    if (Error error = place(value, op->getLoc()).takeError())
      return error;
    placed.emplace(operand, program.placements.at(value));
  }
  if (!constant)
    spec.addend = placed.at(Operand::Addend).layout;
  for (Value value :
       {Value(op->getResult(0)), constant ? Value() : matmul.addend})
    if (value && getShape(value.getType()).size() == 2 &&
        extents.getRows(value) != workload->shape[0])
      return inputError(op->getLoc(),
                        llvm::formatv("the input has {0} rows in this run, but "
                                      "the output {1}; set rows to match",
                                      workload->shape[0],
                                      extents.getRows(value)));

  Choice choice = choose(op, *workload);
  MatmulKernels built =
      buildMatmul(spec, choice, table.target, program.context.get());
  if (built.partials)
    placed.emplace(
        Operand::Partials,
        Program::Placement{*built.partials,
                           addBuffers(nameSite(op) + ".partials",
                                      Bundle::Kind::Scratch, *built.partials)});
  auto [m, k, n] = workload->shape;
  for (Kernel &kernel : built.kernels) {
    if (kernel.grid[0] > INT32_MAX || kernel.grid[1] > UINT16_MAX)
      return inputError(op->getLoc(),
                        nameSite(op) + ": " + choice.str() +
                            " would need more blocks than a grid has");
    Bundle::Launch launch{.sites = {nameSite(op)}, .grid = kernel.grid};
    for (Operand operand : kernel.operands) {
      for (auto [index, part] :
           llvm::enumerate(placed.at(operand).layout.getParts())) {
        launch.arguments.push_back(placed.at(operand).buffer + index);
        launch.bytes += static_cast<double>(part.getBytes());
      }
    }
    if (kernel.operands.front() == Operand::Input)
      launch.flops = 2 * static_cast<double>(m * k) * static_cast<double>(n);
    if (!kernel.module)
      launch.call = {workload->shape, !matmul.isWeightByColumns};
    launch.kernel = addKernel(std::move(kernel), spec, choice);
    program.bundle.launches.push_back(std::move(launch));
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
  function.walk([](FusedOp fused) { unfuse(fused); });
  Planner planner(table, analyzeExtents(function, step), program);
  for (Operation &op : function.front().without_terminator())
    if (Error error = planner.plan(&op))
      return error;

  Operation *exit = &function.front().back();
  for (Value result : exit->getOperands()) {
    Expected<size_t> buffer = planner.place(result, exit->getLoc());
    if (!buffer)
      return buffer.takeError();
    program.bundle.results.push_back(*buffer);
    if (Bundle::Kind &kind = program.bundle.buffers[*buffer].kind;
        kind == Bundle::Kind::Scratch)
      kind = Bundle::Kind::Output;
  }
  program.bundle.planScratch();
  return program;
}
