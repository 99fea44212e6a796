//===- HostTensorMaps.cpp - Encodes a launch's tensor maps ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "HostTensorMaps.h"
#include "Kernels/KernelStages.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Runtime/Cuda/CudaDriver.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace rlx;
namespace upstream = mlir::gpu;

/// The kernel may or may not have been serialized.
static std::vector<TensorMap> findTensorMaps(upstream::LaunchFuncOp launch,
                                             SymbolTableCollection &symbols) {
  auto binary = symbols.lookupNearestSymbolFrom<upstream::BinaryOp>(
      launch, launch.getKernelModuleName());
  if (binary) {
    DictionaryAttr facts =
        cast<upstream::ObjectAttr>(binary.getObjects()[0]).getProperties();
    return getTensorMaps(facts ? facts.get("tensor_maps") : nullptr);
  }
  Operation *kernel =
      symbols.lookupNearestSymbolFrom(launch, launch.getKernel());
  return getTensorMaps(kernel ? kernel->getAttr(rlx::gpu::tensorMapsMark)
                              : nullptr);
}

/// Upstream's runtime has only a helper that leaves a map in the GPU's memory,
/// so this calls the driver, which that runtime links anyway.
static FailureOr<Value> encode(ImplicitLocOpBuilder &b, const TensorMap &map,
                               rlx::gpu::BufferOp buffer) {
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  auto getNumber = [&](auto number) -> Value {
    return arith::ConstantIntOp::create(b, static_cast<int64_t>(number),
                                        8 * sizeof(number));
  };
  auto allocate = [&](Type type, size_t alignment) -> Value {
    return LLVM::AllocaOp::create(b, pointer, type, getNumber(1), alignment);
  };
  auto getArray = [&]<typename T>(ArrayRef<T> numbers) {
    auto type =
        VectorType::get(std::ssize(numbers), b.getIntegerType(8 * sizeof(T)));
    Value array = allocate(type, 16);
    LLVM::StoreOp::create(b,
                          LLVM::ConstantOp::create(
                              b, type, DenseElementsAttr::get(type, numbers)),
                          array);
    return array;
  };

  cuda::MapArguments own(map, static_cast<int64_t>(buffer.getBytes()));
  Type encoded =
      LLVM::LLVMArrayType::get(b.getI64Type(), sizeof(cuda::EncodedMap) / 8);
  SmallVector<Value> arguments{allocate(encoded, alignof(cuda::EncodedMap)),
                               getNumber(own.type),
                               /*rank=*/getNumber(2),
                               buffer,
                               getArray(ArrayRef<uint64_t>(own.sizes)),
                               getArray(ArrayRef(own.rowBytes)),
                               getArray(ArrayRef<uint32_t>(own.box)),
                               getArray(ArrayRef<uint32_t>(own.steps)),
                               getNumber(cuda::MapInterleave::None),
                               getNumber(own.swizzle),
                               getNumber(cuda::MapPromotion::Bytes128),
                               getNumber(cuda::MapFill::Zeros)};
  FailureOr<LLVM::LLVMFuncOp> driver = LLVM::lookupOrCreateFn(
      b, SymbolTable::getNearestSymbolTable(buffer), "cuTensorMapEncodeTiled",
      llvm::to_vector(ValueRange(arguments).getTypes()), b.getI32Type());
  if (failed(driver))
    return failure();
  Value status = LLVM::CallOp::create(b, *driver, arguments).getResult();
  cf::AssertOp::create(
      b,
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, status, getNumber(0)),
      "the driver cannot encode a tensor map of " + buffer.getName().str());
  return Value(LLVM::LoadOp::create(b, encoded, arguments.front()));
}

LogicalResult rlx::encodeTensorMaps(FunctionOpInterface function) {
  SymbolTableCollection symbols;
  for (auto launch : function.front().getOps<upstream::LaunchFuncOp>()) {
    ImplicitLocOpBuilder b(launch.getLoc(), launch);
    for (const TensorMap &map : findTensorMaps(launch, symbols)) {
      auto buffer = map.argument < launch.getNumKernelOperands()
                        ? launch.getKernelOperand(map.argument)
                              .getDefiningOp<rlx::gpu::BufferOp>()
                        : nullptr;
      if (!buffer)
        return launch.emitOpError("needs a result of rlx_gpu.buffer for the "
                                  "tensor map in argument ")
               << map.argument;
      FailureOr<Value> encoded = encode(b, map, buffer);
      if (failed(encoded))
        return failure();
      launch.getKernelOperandsMutable()[map.argument].set(*encoded);
    }
  }
  return success();
}
