//===- KernelsToLlvm.cpp - Kernels in the LLVM dialect --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Conversion/KernelsToLlvm.h"

#include "Hopper.h"
#include "Intrinsics.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;

static const Intrinsics &vendor(KernelBuilder &b) {
  return Intrinsics::get(b.target);
}

static unsigned getBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? 4 * vector.getNumElements()
                : type.getIntOrFloatBitWidth() / 8;
}

// Each returns the op's results, or null if it has none.

static Value lower(ThreadOp, ValueRange, KernelBuilder &b) {
  return vendor(b).getThread(b);
}

static Value lower(BlockOp op, ValueRange, KernelBuilder &b) {
  return vendor(b).getBlock(b, op.getAxis());
}

static Value lower(SharedOp op, ValueRange, KernelBuilder &b) {
  return b.advance(
      LLVM::AddressOfOp::create(b, op.getType(), sharedMemorySymbol),
      b.integer(static_cast<int64_t>(op.getOffset())));
}

static Value lower(AdvanceOp op, AdvanceOp::Adaptor in, KernelBuilder &b) {
  Scalar index = b.wrap(isShared(op) ? in.getIndex()
                                     : LLVM::ZExtOp::create(b, b.getI64Type(),
                                                            in.getIndex(),
                                                            /*nonNeg=*/true));
  return LLVM::GEPOp::create(b, op.getType(), b.getI8Type(), in.getBase(),
                             ValueRange{index * op.getStride()});
}

static Value lower(LoadOp op, LoadOp::Adaptor in, KernelBuilder &b) {
  Value bits = LLVM::LoadOp::create(b, op.getType(), in.getAddress(),
                                    getBytes(op.getType()));
  // Or else LLVM splits a vector whose words are all extracted into small
  // loads.
  return isa<VectorType>(op.getType()) ? LLVM::FreezeOp::create(b, bits) : bits;
}

static Value lower(StoreOp, StoreOp::Adaptor in, KernelBuilder &b) {
  LLVM::StoreOp::create(b, in.getValue(), in.getAddress(),
                        getBytes(in.getValue().getType()));
  return {};
}

static Value lower(BarrierOp, ValueRange, KernelBuilder &b) {
  vendor(b).barrier(b);
  return {};
}

static Value lower(ShuffleOp op, ShuffleOp::Adaptor in, KernelBuilder &b) {
  Scalar bits = b.wrap(in.getValue()).toBits();
  return b.wrap(vendor(b).shuffle(b, bits, op.getMask())).fromBits();
}

static Value lower(PermuteOp op, ValueRange operands, KernelBuilder &b) {
  return callNvvm(b, "prmt", operands, op.getType());
}

static Value lower(FastExp2Op op, ValueRange operands, KernelBuilder &b) {
  if (b.target.backend == Backend::Cuda)
    return callNvvm(b, "ex2.approx.ftz", operands, op.getType());
  return LLVM::Exp2Op::create(b, operands[0]);
}

static Value lower(CopyOp, CopyOp::Adaptor in, KernelBuilder &b) {
  vendor(b).copy(b, in.getTarget(), in.getSource(),
                 select(b.wrap(in.getValid()), b.integer(16), 0));
  return {};
}

static Value lower(CommitOp, ValueRange, KernelBuilder &b) {
  vendor(b).commit(b);
  return {};
}

static Value lower(WaitOp op, ValueRange, KernelBuilder &b) {
  vendor(b).wait(b, op.getPending());
  return {};
}

static Value lower(PackOp, ValueRange words, KernelBuilder &b) {
  return b.makeVector(
      llvm::map_to_vector(words, [&](Value word) { return b.wrap(word); }));
}

static KernelBuilder::Values lower(UnpackOp, UnpackOp::Adaptor in,
                                   KernelBuilder &b) {
  return llvm::to_vector_of<Value>(b.getElements(in.getSums()));
}

static Value lower(ZerosOp, ValueRange, KernelBuilder &b) {
  return b.makeVector(KernelBuilder::Scalars(
      vendor(b).countWords(b.target, /*isSum=*/true), b.real(0)));
}

static Value lower(LoadFragmentOp op, LoadFragmentOp::Adaptor in,
                   KernelBuilder &b) {
  auto load = op.getIsByColumns() ? &Intrinsics::loadTransposed
                                  : &Intrinsics::loadFragment;
  return b.makeVector((vendor(b).*load)(b, in.getTile(), b.wrap(in.getRow()),
                                        b.wrap(in.getColumn()) *
                                            getBytes(op.getType().getElement()),
                                        op.getRowBytes()));
}

static Value lower(MultiplyOp op, MultiplyOp::Adaptor in, KernelBuilder &b) {
  return vendor(b).multiply(b, in.getInput(), in.getWeight(), in.getSums(),
                            op.getInput().getType().getElement());
}

static Value lower(ScaleRowsOp, ScaleRowsOp::Adaptor in, KernelBuilder &b) {
  KernelBuilder::Scalars sums = b.getElements(in.getSums());
  int64_t stride = 4 * (b.target.getFragmentSize() + 1);
  for (int64_t word = 0; word < std::ssize(sums); ++word) {
    Value address =
        b.advance(in.getDiagonal(), vendor(b).getRow(b, word), stride);
    sums[word] = sums[word] * b.loadFloats(address, 1)[0];
  }
  return b.makeVector(sums);
}

static Value lower(StoreFragmentOp op, StoreFragmentOp::Adaptor in,
                   KernelBuilder &b) {
  KernelBuilder::Scalars words = b.getElements(in.getSums());
  for (Scalar &word : words)
    word = word.toBits();
  vendor(b).storeFragment(b, in.getAddress(), words, op.getRowBytes());
  return {};
}

namespace {
template <typename Op>
struct Lower : OpConversionPattern<Op> {
  Lower(const TypeConverter &types, MLIRContext *context,
        const TargetInfo &target)
      : OpConversionPattern<Op>(types, context), target(target) {}

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const final {
    KernelBuilder b(op.getLoc(), target);
    b.setListener(rewriter.getListener());
    b.setInsertionPoint(op);
    auto results = lower(op, adaptor.getOperands(), b);
    if (op->getNumResults() != 0)
      rewriter.replaceOp(op, results);
    else
      rewriter.eraseOp(op);
    return success();
  }

  const TargetInfo &target;
};
} // namespace

template <typename... Ops>
static void addLowerings(RewritePatternSet &patterns,
                         const TypeConverter &types, const TargetInfo &target) {
  patterns.add<Lower<Ops>...>(types, patterns.getContext(), target);
}

/// The verifiers know nothing of the target.
static LogicalResult checkFitsTarget(Operation *op, const TargetInfo &target) {
  auto countWords = [&](FragmentType type) {
    return static_cast<size_t>(
        Intrinsics::get(target).countWords(target, type.getIsSum()));
  };
  StringRef fault =
      llvm::TypeSwitch<Operation *, StringRef>(op)
          .Case<CopyOp, CommitOp, WaitOp>([&](auto) {
            return target.hasAsyncCopy() ? "" : "needs asynchronous copies";
          })
          .Case([&](PermuteOp) {
            return target.backend == Backend::Cuda ? "" : "needs NVIDIA's prmt";
          })
          .Case([&](MultiplyOp own) {
            return own.getInput().getType().getElement().isFloat(8) &&
                           target.fp8Unit == Fp8Unit::None
                       ? "needs a matrix unit for FP8"
                       : "";
          })
          .Case([&](ShuffleOp own) {
            return own.getMask() < target.warpSize ? "" : "needs a wider warp";
          })
          .Case([&](LoadFragmentOp own) {
            return own.getType().getElement().isF32()
                       ? "needs fragments that can be loaded as f32"
                       : "";
          })
          .Case([&](PackOp own) {
            return own.getWords().size() == countWords(own.getType())
                       ? ""
                       : "needs fragments of another size";
          })
          .Case([&](UnpackOp own) {
            return own.getValues().size() == countWords(own.getSums().getType())
                       ? ""
                       : "needs fragments of another size";
          })
          .Default(StringRef());
  if (fault.empty())
    return success();
  return op->emitOpError(fault) << ", which " << target.arch << " lacks";
}

LogicalResult rlx::convertToLlvm(Operation *module, int64_t sharedBytes,
                                 const TargetInfo &target) {
  MLIRContext *context = module->getContext();
  WalkResult checked = module->walk([&](Operation *op) -> WalkResult {
    if (!isa<PhaseOp, RoleOp, StepOp>(op)) {
      op->removeAttr(mainloopMark);
      return checkFitsTarget(op, target);
    }
    op->erase();
    return success();
  });
  RewritePatternSet flattening(context);
  populateSCFToControlFlowConversionPatterns(flattening);
  ConversionTarget flat(*context);
  flat.addIllegalDialect<scf::SCFDialect>();
  flat.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  if (checked.wasInterrupted() || failed(lowerHopperOps(module, target)) ||
      failed(applyPartialConversion(module, flat, std::move(flattening))))
    return failure();

  // Dynamic shared memory is an external array of no size.
  auto b = OpBuilder::atBlockEnd(&module->getRegion(0).front());
  bool isDynamic = target.getDynamicShare(sharedBytes) != 0;
  uint64_t alignment = 128;
  module->walk([&](SharedOp buffer) {
    alignment = std::max(alignment, buffer.getAlignment());
  });
  if (sharedBytes != 0)
    LLVM::GlobalOp::create(
        b, module->getLoc(),
        LLVM::LLVMArrayType::get(b.getI8Type(), isDynamic ? 0 : sharedBytes),
        /*isConstant=*/false,
        isDynamic ? LLVM::Linkage::External : LLVM::Linkage::Internal,
        sharedMemorySymbol, Attribute(), alignment, sharedSpace);

  LLVMTypeConverter types(context);
  types.addConversion([&](FragmentType type) {
    return VectorType::get(
        Intrinsics::get(target).countWords(target, type.getIsSum()),
        type.getIsSum() ? Type(b.getF32Type()) : b.getI32Type());
  });
  RewritePatternSet patterns(context);
  addLowerings<AdvanceOp, BarrierOp, BlockOp, CommitOp, CopyOp, FastExp2Op,
               PermuteOp, LoadFragmentOp, LoadOp, MultiplyOp, PackOp,
               ScaleRowsOp, SharedOp, ShuffleOp, StoreFragmentOp, StoreOp,
               ThreadOp, UnpackOp, WaitOp, ZerosOp>(patterns, types, target);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  populateFuncToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget legal(*context);
  legal.addLegalDialect("nvvm", "rocdl");
  legal.setOpAction(module->getName(),
                    ConversionTarget::LegalizationAction::Legal);
  if (failed(applyFullConversion(module, legal, std::move(patterns))))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module->walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

LogicalResult rlx::lowerKernel(ModuleOp module, int64_t sharedBytes,
                               const TargetInfo &target) {
  DialectRegistry registry;
  registry.insert<cf::ControlFlowDialect>();
  Intrinsics::get(target).insertDialect(registry);
  module.getContext()->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    module.getContext()->getOrLoadDialect(name);
  return convertToLlvm(module, sharedBytes, target);
}
