//===- Jit.cpp - Ops as functions of the host -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Jit.h"

#include "Execution/Host.h"
#include "HostPipeline.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/ExecutionEngine/OptUtils.h"

using namespace mlir;
using namespace rlx;

Jit::Jit(Location loc) : module(ModuleOp::create(loc)) {}
Jit::~Jit() = default;

static bool isArray(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getElementType().isIntOrFloat();
}

static SmallVector<std::optional<unsigned>> findUpdates(Operation *op) {
  SmallVector<unsigned> firsts{0};
  for (Type type : op->getOperandTypes())
    firsts.push_back(firsts.back() + getLoweredTypes(type).size());
  SmallVector<std::optional<unsigned>> updates;
  for (OpResult result : op->getResults()) {
    OpOperand *updated = getUpdatedOperand(result);
    for (unsigned part :
         llvm::seq<unsigned>(getLoweredTypes(result.getType()).size()))
      updates.push_back(
          updated ? std::optional(firsts[updated->getOperandNumber()] + part)
                  : std::nullopt);
  }
  return updates;
}

Expected<std::string> Jit::add(Operation *op) {
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
    if (!llvm::all_of(getLoweredTypes(type), isArray) ||
        (!getShape(type).empty() && !hasStaticWidths(getShape(type))))
      return inputError(op->getLoc(),
                        "cannot run " + op->getName().getStringRef() +
                            ", which is not on tensors of static widths");
  OpBuilder b(op->getContext());
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      op->getLoc(), "op",
      b.getFunctionType(op->getOperandTypes(), op->getResultTypes()));
  b.setInsertionPointToStart(function->addEntryBlock());
  Operation *copy = b.clone(*op);
  copy->setOperands(function->getArguments());
  copy->walk([](Operation *inner) { inner->removeAttr("site"); });
  func::ReturnOp::create(b, op->getLoc(), copy->getResults());

  std::string text;
  llvm::raw_string_ostream(text) << *function;
  auto [entry, isNew] = namesByText.try_emplace(
      text,
      (op->getName().stripDialect() + "_" + Twine(namesByText.size())).str());
  if (isNew) {
    function->setName(entry->second);
    module->push_back(function.release());
    updates[entry->second] = findUpdates(op);
  }
  return entry->second;
}

void Jit::addFunction(FunctionOpInterface function) {
  module->push_back(function->clone());
  auto &own = updates[function.getName()];
  for (Type type : function.getResultTypes())
    own.append(getLoweredTypes(type).size(), std::nullopt);
}

/// Has the function read and write memrefs in the place of tensors.
static void passBuffers(func::FuncOp function,
                        ArrayRef<std::optional<unsigned>> updates) {
  auto getBufferType = [](Value value) {
    auto tensor = cast<RankedTensorType>(value.getType());
    return MemRefType::get(tensor.getShape(), tensor.getElementType());
  };
  Block &body = function.front();
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body);
  for (BlockArgument argument : body.getArguments()) {
    auto tensor = bufferization::ToTensorOp::create(
        b, argument.getType(), argument, /*restrict=*/true,
        /*writable=*/llvm::is_contained(updates, argument.getArgNumber()));
    argument.replaceAllUsesExcept(tensor, tensor);
    argument.setType(getBufferType(argument));
  }
  Operation *exit = body.getTerminator();
  b.setInsertionPoint(exit);
  for (auto [result, updated] : llvm::zip_equal(exit->getOperands(), updates))
    bufferization::MaterializeInDestinationOp::create(
        b, TypeRange(), result,
        updated ? body.getArgument(*updated)
                : body.addArgument(getBufferType(result), b.getLoc()),
        /*restrict=*/!updated, /*writable=*/true);
  exit->setOperands({});
  function.removeArgAttrsAttr();
  function.setType(b.getFunctionType(body.getArgumentTypes(), {}));
}

Error Jit::compile() {
  DialectRegistry registry;
  insertLinalgDialects(registry);
  registry.insert<bufferization::BufferizationDialect>();
  for (StringRef name : registry.getDialectNames())
    module->getContext()->getOrLoadDialect(name);
  if (Error error = captureError(module->getContext(), "", [&] {
        if (failed(convertToLinalg(*module)))
          return;
        for (auto function : module->getOps<func::FuncOp>()) {
          if (function.isExternal())
            return (void)function.emitError(
                "cannot run one rank of a sharded model");
          passBuffers(function, updates[function.getName()]);
        }
        (void)lowerForHost(*module);
      }))
    return error;

  auto host = findHost();
  if (!host)
    return host.takeError();
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();
  auto optimize = [run = makeOptimizingTransformer(2, 0, machine->get())](
                      llvm::Module *code) {
    // What one argument writes no other reads, so sums can stay in registers.
    for (llvm::Function &function : *code)
      for (llvm::Argument &argument : function.args())
        if (!function.isDeclaration() && argument.getType()->isPointerTy())
          argument.addAttr(llvm::Attribute::NoAlias);
    Error error = run(code);
    addRuntimeFunctions(*code);
    return error;
  };
  ExecutionEngineOptions options;
  options.transformer = optimize;
  options.enableGDBNotificationListener = false;
  options.enablePerfNotificationListener = false;
  return ExecutionEngine::create(*module, options, std::move(*machine))
      .moveInto(engine);
}

Error Jit::call(StringRef function, ArrayRef<Array> arguments) {
  // A memref is passed as two pointers, an offset, its sizes and its strides.
  SmallVector<int64_t, 64> fields;
  for (const Array &array : arguments) {
    fields.append(2, reinterpret_cast<intptr_t>(array.data.get()));
    fields.push_back(0);
    fields.append(array.shape);
    for (size_t dim = 0; dim < array.shape.size(); ++dim)
      fields.push_back(
          llvm::product_of(ArrayRef(array.shape).drop_front(dim + 1)));
  }
  auto pointers = llvm::to_vector_of<void *>(llvm::make_pointer_range(fields));
  return engine->invokePacked(function, pointers);
}
