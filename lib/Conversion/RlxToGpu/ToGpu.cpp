//===- ToGpu.cpp - A function as launches of kernels ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ToGpu.h"

#include "ExtractSites.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Analysis/Profile.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
namespace upstream = mlir::gpu;

namespace {
/// Writes a plan into its function.
class HostWriter {
public:
  HostWriter(FunctionOpInterface function, KernelPlan &plan,
             const PlanExtents &sizes, bool hasHost)
      : function(function), plan(plan), bundle(plan.program.bundle),
        sizes(sizes), hasHost(hasHost), b(function.getLoc(), function) {}

  void addKernels();
  void addBuffers();
  Error addLaunches();
  Error removeOps();

private:
  Value getIndex(int64_t number);
  DictionaryAttr describe(const Bundle::Kernel &kernel);
  void addLaunch(size_t index);
  void upload(size_t buffer);
  Error findUsedRows();
  void download(Value value);

  FunctionOpInterface function;
  KernelPlan &plan;
  const Bundle &bundle;
  const PlanExtents &sizes;
  bool hasHost;
  ImplicitLocOpBuilder b;
  SmallVector<SymbolRefAttr> symbols;
  SmallVector<Value> buffers;
  llvm::DenseMap<int64_t, Value> indices;
  llvm::DenseSet<size_t> uploaded;
  /// For each tensor of the kernels that the host needs, its copy.
  llvm::MapVector<Value, Value> downloads;
  /// In a ragged batch, as an index.
  Value usedRows;
};
} // namespace

Value HostWriter::getIndex(int64_t number) {
  Value &index = indices[number];
  if (!index)
    index = arith::ConstantIndexOp::create(b, number);
  return index;
}

DictionaryAttr HostWriter::describe(const Bundle::Kernel &kernel) {
  return b.getDictionaryAttr(
      {b.getNamedAttr("family", b.getStringAttr(kernel.family)),
       b.getNamedAttr("variant", b.getStringAttr(kernel.variant))});
}

void HostWriter::addKernels() {
  SymbolTable table(function->getParentOp());
  function->getParentOp()->setAttr(
      upstream::GPUDialect::getContainerModuleAttrName(), b.getUnitAttr());
  b.clearInsertionPoint();
  for (auto [own, module] :
       llvm::zip_equal(bundle.kernels, plan.program.modules)) {
    symbols.emplace_back();
    if (!module)
      continue;
    auto holder = upstream::GPUModuleOp::create(b, own.name);
    holder->setAttr(kernel::archMark, b.getStringAttr(bundle.arch));
    Operation *code = &module->front();
    code->moveBefore(holder.getBody(), holder.getBody()->end());
    code->setAttr(upstream::GPUDialect::getKernelFuncAttrName(),
                  b.getUnitAttr());
    code->setAttr(kernelMark, describe(own));
    symbols.back() =
        SymbolRefAttr::get(table.insert(holder, function->getIterator()),
                           SymbolRefAttr::get(code));
  }
}

void HostWriter::addBuffers() {
  b.setInsertionPointToStart(&function.front());
  Type pointer =
      LLVM::LLVMPointerType::get(b.getContext(), kernel::globalSpace);
  for (const Bundle::Buffer &buffer : bundle.buffers)
    buffers.push_back(kernel::BufferOp::create(
        b, pointer, static_cast<kernel::BufferKind>(buffer.kind), buffer.name,
        buffer.type, buffer.shape, buffer.bytes,
        buffer.kind == Bundle::Kind::Scratch
            ? b.getI64IntegerAttr(buffer.offset)
            : nullptr,
        buffer.kind == Bundle::Kind::Constant
            ? b.getDenseF32ArrayAttr(buffer.values)
            : nullptr));
}

void HostWriter::upload(size_t buffer) {
  Value tensor = plan.taken.lookup(buffer);
  if (!tensor || !uploaded.insert(buffer).second)
    return;
  // Kernels take it on trust that it is as large as they were told.
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.hasStaticShape()) {
    Value count = getIndex(1);
    for (OpFoldResult size : tensor::getMixedSizes(b, b.getLoc(), tensor))
      count = b.createOrFold<arith::MulIOp>(
          count, isa<Value>(size) ? cast<Value>(size)
                                  : getIndex(*getConstantIntValue(size)));
    int64_t whole =
        bundle.buffers[buffer].bytes * 8 / type.getElementTypeBitWidth();
    Value wanted = usedRows ? b.createOrFold<arith::MulIOp>(
                                  usedRows, getIndex(whole / bundle.step.rows))
                            : getIndex(whole);
    cf::AssertOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, count, wanted),
        bundle.buffers[buffer].name +
            " does not have the rows that the kernels expect");
  }
  kernel::UploadOp::create(b, tensor, buffers[buffer]);
}

/// Without a batch, a ragged function has as many rows as its first dynamic
/// argument.
Error HostWriter::findUsedRows() {
  auto counts = llvm::find_if(bundle.buffers, [](const Bundle::Buffer &buffer) {
    return buffer.name == "counts";
  });
  if (!hasHost || counts == bundle.buffers.end())
    return Error::success();
  auto *first = llvm::find_if(function.getArguments(), [](Value argument) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    return type && type.getRank() > 0 && type.isDynamicDim(0);
  });
  if (first == function.getArguments().end() ||
      llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<BatchType>))
    return inputError(
        function.getLoc(),
        "with max-rows, the host can share in the work only of a function that "
        "takes no batch, and has an argument with dynamic rows");
  usedRows = tensor::DimOp::create(b, *first, 0);
  cf::AssertOp::create(b,
                       arith::CmpIOp::create(b, arith::CmpIPredicate::ule,
                                             usedRows,
                                             getIndex(bundle.step.rows)),
                       "the batch has more rows than max-rows");
  Value count = arith::IndexCastOp::create(b, b.getI32Type(), usedRows);
  kernel::UploadOp::create(
      b, tensor::FromElementsOp::create(b, ValueRange{count, count}),
      buffers[counts - bundle.buffers.begin()]);
  return Error::success();
}

void HostWriter::download(Value value) {
  auto found = plan.made.find(value);
  if (found == plan.made.end() ||
      llvm::all_of(value.getUsers(), [&](Operation *user) {
        return plan.launchEnds.contains(user);
      }))
    return;
  // As for an op that gives its operand unchanged.
  upload(found->second);
  SmallVector<Value> rows;
  if (!cast<RankedTensorType>(value.getType()).hasStaticShape()) {
    int64_t most = sizes.extents.getRows(value);
    rows.push_back(usedRows ? b.createOrFold<arith::MulIOp>(
                                  usedRows, getIndex(most / bundle.step.rows))
                            : getIndex(most));
  }
  downloads[value] = kernel::DownloadOp::create(b, value.getType(),
                                                buffers[found->second], rows);
}

void HostWriter::addLaunch(size_t index) {
  const Bundle::Launch &launch = bundle.launches[index];
  const Bundle::Kernel &own = bundle.kernels[launch.kernel];
  Operation *origin = plan.program.origins[index];
  b.setLoc(origin->getLoc());
  SmallVector<Value> arguments;
  for (size_t buffer : launch.arguments) {
    upload(buffer);
    arguments.push_back(buffers[buffer]);
  }

  Operation *op = nullptr;
  if (SymbolRefAttr symbol = symbols[launch.kernel]) {
    upstream::KernelDim3 grid{getIndex(launch.grid[0]),
                              getIndex(launch.grid[1]),
                              getIndex(launch.grid[2])};
    upstream::KernelDim3 block{getIndex(own.threads), getIndex(1), getIndex(1)};
    op = upstream::LaunchFuncOp::create(b, symbol, grid, block,
                                        /*dynamicSharedMemorySize=*/Value(),
                                        arguments, /*asyncTokenType=*/Type());
  } else {
    SmallVector<int64_t> numbers{launch.ranks.value_or(0)};
    if (launch.call)
      numbers = {launch.call->shape[0], launch.call->shape[1],
                 launch.call->shape[2], launch.call->transposesWeight};
    op = kernel::CallOp::create(b, own.family, own.name, arguments, numbers);
    op->setAttr(kernelMark, describe(own));
  }

  NamedAttrList facts;
  facts.append("sites",
               b.getStrArrayAttr(llvm::to_vector_of<StringRef>(launch.sites)));
  facts.append("origin", b.getStringAttr(nameSite(origin)));
  if (launch.layer)
    facts.append("layer", b.getI64IntegerAttr(*launch.layer));
  if (Attribute entry = origin->getAttr(entryMark))
    facts.append("entry", entry);
  facts.append("bytes", b.getF64FloatAttr(launch.bytes));
  facts.append("flops", b.getF64FloatAttr(launch.flops));
  op->setAttr(launchMark, facts.getDictionary(b.getContext()));
}

Error HostWriter::addLaunches() {
  if (Error error = findUsedRows())
    return error;
  size_t next = 0;
  for (auto [op, end] : plan.launchEnds) {
    b.setInsertionPoint(op);
    for (; next < end; ++next)
      addLaunch(next);
    // At once, since its scratch may be reused.
    for (Value result : op->getResults())
      download(result);
  }
  b.setInsertionPoint(&function.front().back());
  b.setLoc(function.getLoc());
  kernel::ResultsOp::create(
      b, llvm::map_to_vector(bundle.results,
                             [&](size_t index) { return buffers[index]; }));
  return Error::success();
}

/// What lies only in buffers leaves the signature.
/// A draft head names its model in an attribute, which is no call.
static bool isCalled(FunctionOpInterface function) {
  auto uses = SymbolTable::getSymbolUses(function, function->getParentOp());
  return !uses || llvm::any_of(*uses, [](const SymbolTable::SymbolUse &use) {
    return !isa<FunctionOpInterface>(use.getUser());
  });
}

Error HostWriter::removeOps() {
  for (auto [value, copy] : downloads)
    value.replaceAllUsesWith(copy);
  Operation *exit = &function.front().back();
  llvm::BitVector results, arguments;
  for (Value result : exit->getOperands())
    results.push_back(!hasHost ||
                      plan.launchEnds.contains(result.getDefiningOp()));
  exit->eraseOperands(results);

  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front()))) {
    bool isOurs = isa<kernel::BufferOp>(op);
    if (op.use_empty() && !isOurs &&
        (plan.launchEnds.contains(&op) || isa<ParamOp, UnexplainedOp>(op) ||
         isOpTriviallyDead(&op)))
      op.erase();
  }
  for (Value argument : function.getArguments())
    arguments.push_back(
        argument.use_empty() &&
        (!hasHost || isa<RlxDialect>(argument.getType().getDialect())));
  if ((results.any() || arguments.any()) && isCalled(function))
    return inputError(function.getLoc(),
                      "cannot change the signature of a function that is "
                      "called; inline it first");
  if (failed(function.eraseResults(results)) ||
      failed(function.eraseArguments(arguments)))
    return inputError(function.getLoc(), "cannot change this signature");
  return Error::success();
}

static DictionaryAttr describeStep(FunctionOpInterface function, Step step,
                                   BatchForm batch, const DispatchTable &table,
                                   bool isWhole) {
  Builder b(function);
  NamedAttrList facts;
  facts.append("arch", b.getStringAttr(table.target.arch));
  facts.append("mode", b.getStringAttr(stringify(step.mode)));
  for (auto [name, number] : {std::pair("rows", step.rows),
                              {"sequences", step.sequences},
                              {"context", step.context},
                              {"page_tokens", batch.tokensPerPage}})
    facts.append(name, b.getI64IntegerAttr(number));
  if (batch.isRagged)
    facts.append("ragged", b.getUnitAttr());
  if (!isWhole)
    facts.append("partial", b.getUnitAttr());
  if (auto model = llvm::expectedToOptional(analyzeModel(function)))
    facts.append("fingerprint", b.getStringAttr(getFingerprint(model->main)));
  return facts.getDictionary(b.getContext());
}

Error rlx::convertToGpu(FunctionOpInterface function, Step step,
                        const DispatchTable &table, BatchForm batch,
                        const LeftOps *left) {
  bool isWhole = !left || left->empty();
  if (isWhole &&
      llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<BatchType>))
    left = nullptr;
  PlanExtents sizes(function, step, batch);
  Expected<KernelPlan> plan =
      planKernels(function, sizes, table, function.getContext(), left);
  if (!plan)
    return plan.takeError();
  function->setAttr(stepMark,
                    describeStep(function, step, batch, table, isWhole));

  HostWriter writer(function, *plan, sizes, /*hasHost=*/left != nullptr);
  writer.addKernels();
  writer.addBuffers();
  if (Error error = writer.addLaunches())
    return error;
  return writer.removeOps();
}
