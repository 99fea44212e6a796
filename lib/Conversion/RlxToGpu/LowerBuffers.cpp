//===- LowerBuffers.cpp - Buffers as upstream's ops -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "HostTensorMaps.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "ToGpu.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
namespace upstream = mlir::gpu;

void rlx::insertHostDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, bufferization::BufferizationDialect,
                  cf::ControlFlowDialect, func::FuncDialect,
                  upstream::GPUDialect, LLVM::LLVMDialect,
                  memref::MemRefDialect, tensor::TensorDialect>();
}

/// Whether the function allocates it. Any other is the caller's.
static bool isOwn(BufferOp buffer) {
  return buffer.getKind() == BufferKind::Scratch ||
         buffer.getKind() == BufferKind::Constant ||
         llvm::any_of(buffer->getUsers(), llvm::IsaPred<UploadOp, DownloadOp>);
}

namespace {
/// One allocation holds all the buffers that the function owns, scratch first.
class Arena {
public:
  explicit Arena(FunctionOpInterface function);

  void lower(UploadOp op) { copyIn(op.getTensor(), op.getBuffer()); }
  void lower(DownloadOp op);
  void lower(BufferOp op);
  void release();

  ImplicitLocOpBuilder b;

private:
  Value view(Value buffer, MemRefType type, ValueRange sizes);
  void copyIn(Value tensor, Value buffer);

  llvm::DenseMap<Value, int64_t> offsets;
  Value memory, start;
};
} // namespace

Arena::Arena(FunctionOpInterface function)
    : b(ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                           &function.front())) {
  uint64_t bytes = 0;
  auto buffers = function.front().getOps<BufferOp>();
  for (BufferOp buffer : buffers)
    if (std::optional<uint64_t> offset = buffer.getOffset())
      bytes = std::max(bytes, *offset + buffer.getBytes());
  for (BufferOp buffer : llvm::make_filter_range(buffers, isOwn)) {
    uint64_t offset = buffer.getOffset().value_or(llvm::alignTo(bytes, 256));
    offsets[buffer] = static_cast<int64_t>(offset);
    bytes = std::max(bytes, offset + buffer.getBytes());
  }
  if (offsets.empty())
    return;
  memory = upstream::AllocOp::create(
               b, MemRefType::get(static_cast<int64_t>(bytes), b.getI8Type()),
               /*asyncToken=*/Type(), ValueRange(), ValueRange(), ValueRange())
               .getMemref();
  Value address = arith::IndexCastOp::create(
      b, b.getI64Type(),
      memref::ExtractAlignedPointerAsIndexOp::create(b, memory));
  start = LLVM::IntToPtrOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), globalSpace), address);
}

Value Arena::view(Value buffer, MemRefType type, ValueRange sizes) {
  return memref::ViewOp::create(
      b, type, memory, arith::ConstantIndexOp::create(b, offsets.at(buffer)),
      sizes);
}

static MemRefType getMemRef(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return MemRefType::get(tensor.getShape(), tensor.getElementType());
}

void Arena::copyIn(Value tensor, Value buffer) {
  MemRefType type = getMemRef(tensor.getType());
  Value source =
      bufferization::ToBufferOp::create(b, type, tensor, /*read_only=*/true);
  Value target =
      view(buffer, type, tensor::createDynamicDimValues(b, b.getLoc(), tensor));
  upstream::MemcpyOp::create(b, /*asyncToken=*/Type(), ValueRange(), target,
                             source);
}

void Arena::lower(DownloadOp op) {
  MemRefType type = getMemRef(op.getType());
  Value target = memref::AllocOp::create(b, type, op.getSizes());
  Value source = view(op.getBuffer(), type, op.getSizes());
  upstream::MemcpyOp::create(b, /*asyncToken=*/Type(), ValueRange(), target,
                             source);
  op.replaceAllUsesWith(Value(bufferization::ToTensorOp::create(
      b, op.getType(), target, /*restrict=*/true, /*writable=*/true)));
}

void Arena::lower(BufferOp op) {
  auto offset = offsets.find(op);
  if (offset == offsets.end())
    return;
  if (std::optional<ArrayRef<float>> values = op.getValues())
    copyIn(
        arith::ConstantOp::create(
            b, DenseElementsAttr::get(
                   RankedTensorType::get(std::ssize(*values), b.getF32Type()),
                   *values)),
        op);
  Value bytes = LLVM::ConstantOp::create(b, b.getI64Type(), offset->second);
  op.replaceAllUsesWith(
      Value(LLVM::GEPOp::create(b, op.getType(), b.getI8Type(), start, bytes)));
}

void Arena::release() {
  if (memory)
    upstream::DeallocOp::create(b, /*asyncToken=*/Type(), ValueRange(), memory);
}

/// The engine defines `@rlx_gpu_all_reduce` and so on.
static void lower(CallOp op, ImplicitLocOpBuilder &b) {
  SmallVector<Value> arguments(op.getBuffers());
  for (int64_t size : op.getSizes())
    arguments.push_back(arith::ConstantIntOp::create(b, size, 64));
  // A collective is also told the bytes of its buffers.
  if (op.getSizes().size() == 1)
    for (Value buffer : op.getBuffers())
      arguments.push_back(arith::ConstantIntOp::create(
          b, static_cast<int64_t>(buffer.getDefiningOp<BufferOp>().getBytes()),
          64));
  std::string name = ("rlx_gpu_" + op.getFamily()).str();
  func::CallOp::create(b, name, TypeRange(), arguments)
      ->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  if (Operation *module = SymbolTable::getNearestSymbolTable(op);
      !SymbolTable::lookupSymbolIn(module, name)) {
    OpBuilder top(module->getRegion(0));
    func::FuncOp::create(
        top, op.getLoc(), name,
        b.getFunctionType(ValueRange(arguments).getTypes(), {}))
        .setPrivate();
  }
}

LogicalResult rlx::lowerBuffers(FunctionOpInterface function) {
  if (function.isExternal() || function.front().getOps<ResultsOp>().empty())
    return success();
  if (!function.getFunctionBody().hasOneBlock())
    return function.emitError(
        "cannot free the buffers of a function that has several blocks");
  if (failed(encodeTensorMaps(function)))
    return failure();
  Arena arena(function);
  ImplicitLocOpBuilder &b = arena.b;
  function.walk([&](Operation *op) {
    if (!isa<UploadOp, DownloadOp, CallOp, ResultsOp>(op))
      return;
    b.setInsertionPoint(op);
    if (auto upload = dyn_cast<UploadOp>(op))
      arena.lower(upload);
    if (auto download = dyn_cast<DownloadOp>(op))
      arena.lower(download);
    if (auto call = dyn_cast<CallOp>(op))
      lower(call, b);
    op->erase();
  });

  SmallVector<BufferOp> given;
  for (BufferOp buffer :
       llvm::make_early_inc_range(function.front().getOps<BufferOp>())) {
    b.setInsertionPoint(buffer);
    arena.lower(buffer);
    if (buffer->use_empty())
      buffer.erase();
    else
      given.push_back(buffer);
  }
  b.setInsertionPoint(&function.front().back());
  arena.release();
  if (given.empty())
    return success();

  if (!SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return function.emitError("cannot add buffers to the signature of a "
                              "function that is called; inline it first");
  unsigned first = function.getNumArguments();
  SmallVector<DictionaryAttr> names;
  for (BufferOp buffer : given)
    names.push_back(b.getDictionaryAttr(
        b.getNamedAttr(bufferMark, buffer->getAttrDictionary())));
  if (failed(function.insertArguments(
          SmallVector<unsigned>(given.size(), first),
          SmallVector<Type>(given.size(), given.front().getType()), names,
          SmallVector<Location>(given.size(), function.getLoc()))))
    return function.emitError("cannot add buffers to this signature");
  for (auto [buffer, argument] :
       llvm::zip_equal(given, function.getArguments().drop_front(first))) {
    buffer.replaceAllUsesWith(argument);
    buffer.erase();
  }
  return success();
}
