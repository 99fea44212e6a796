//===- Hopper.cpp - Lowers the ops of sm_90 and later ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Hopper.h"
#include "Intrinsics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;

static Value getBits(KernelBuilder &b, int64_t number, unsigned width) {
  return arith::ConstantIntOp::create(b, number, width);
}

/// Of the shared memory of any block of the cluster.
static Type getClusterPointer(KernelBuilder &b) {
  return LLVM::LLVMPointerType::get(b.getContext(), 7);
}

// Each returns the op's result, or null if it has none.

static Value lower(LaunchDependentsOp, KernelBuilder &b) {
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::launch_dependents);
  return nullptr;
}

static Value lower(GridWaitOp, KernelBuilder &b) {
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
  return nullptr;
}

static Value lower(SetRegistersOp op, KernelBuilder &b) {
  return callNvvm(b,
                  op.getIsIncrease() ? "setmaxnreg.inc.sync.aligned.u32"
                                     : "setmaxnreg.dec.sync.aligned.u32",
                  {b.integer(op.getCount())});
}

static Value lower(NamedBarrierOp op, KernelBuilder &b) {
  return callNvvm(b,
                  op.getOnlyArrives() ? "barrier.cta.arrive.aligned.count"
                                      : "barrier.cta.sync.aligned.count",
                  {op.getId(), b.integer(op.getThreads())});
}

static Value lower(WarpBarrierOp, KernelBuilder &b) {
  return callNvvm(b, "bar.warp.sync", {b.integer(-1)});
}

static Value lower(ClusterBarrierOp, KernelBuilder &b) {
  callNvvm(b, "barrier.cluster.arrive");
  return callNvvm(b, "barrier.cluster.wait");
}

static Value lower(MbarrierInitOp op, KernelBuilder &b) {
  return callNvvm(b, "mbarrier.init.shared",
                  {op.getBarrier(), b.integer(op.getArrivals())});
}

static Value lower(MbarrierFenceOp, KernelBuilder &b) {
  return callNvvm(b, "fence.mbarrier_init.release.cluster");
}

static Value lower(MbarrierArriveOp op, KernelBuilder &b) {
  Value barrier = op.getBarrier();
  if (op.getAfterCopies())
    return callNvvm(b, "cp.async.mbarrier.arrive.noinc.shared", barrier);
  // It only gives a stage back, so it need not publish stores to the cluster.
  if (op.getRank())
    return callNvvm(b, "mbarrier.arrive.scope.cta.space.cluster",
                    {callNvvm(b, "mapa.shared.cluster", {barrier, op.getRank()},
                              getClusterPointer(b)),
                     b.integer(1)});
  if (op.getBytes() != 0)
    return callNvvm(b, "mbarrier.arrive.expect.tx.scope.cta.space.cta",
                    {barrier, b.integer(op.getBytes())}, b.getI64Type());
  return callNvvm(b, "mbarrier.arrive.scope.cta.space.cta",
                  {barrier, b.integer(1)}, b.getI64Type());
}

static Value lower(MbarrierWaitOp op, KernelBuilder &b) {
  auto loop = scf::WhileOp::create(b, TypeRange(), ValueRange());
  b.createBlock(&loop.getBefore());
  Value isComplete = callNvvm(b, "mbarrier.try.wait.parity.scope.cta.space.cta",
                              op->getOperands(), b.getI1Type());
  scf::ConditionOp::create(b, b.wrap(isComplete) == 0, ValueRange());
  b.createBlock(&loop.getAfter());
  scf::YieldOp::create(b);
  return {};
}

static Value lower(TmaLoadOp op, KernelBuilder &b) {
  return callNvvm(
      b, "cp.async.bulk.tensor.g2s.tile.2d",
      {LLVM::AddrSpaceCastOp::create(b, getClusterPointer(b), op.getTarget()),
       op.getBarrier(), op.getMap(), op.getColumn(), op.getRow(),
       /*mask=*/getBits(b, (1 << op.getBlocks()) - 1, 16),
       /*hint=*/getBits(b, 0, 64),
       /*hasMask=*/getBits(b, op.getBlocks() > 1, 1),
       /*hasHint=*/getBits(b, 0, 1), /*group=*/b.integer(0)});
}

static Value lower(TmaStoreOp op, KernelBuilder &b) {
  callNvvm(b, "cp.async.bulk.tensor.s2g.tile.2d",
           {op.getSource(), op.getMap(), op.getColumn(), op.getRow(),
            /*hint=*/getBits(b, 0, 64), /*hasHint=*/getBits(b, 0, 1)});
  return callNvvm(b, "cp.async.bulk.commit.group");
}

static Value lower(TmaStoreWaitOp op, KernelBuilder &b) {
  return callNvvm(b, "cp.async.bulk.wait.group.read",
                  {b.integer(op.getPending())});
}

static Value lower(ProxyFenceOp, KernelBuilder &b) {
  return callNvvm(b, "fence.proxy.async.shared_cta");
}

static Value lower(StoreTransposedOp op, KernelBuilder &b) {
  SmallVector<Value> operands{op.getAddress()};
  llvm::append_range(operands, b.getElements(op.getWords()));
  return callNvvm(b, "stmatrix.sync.aligned.m8n8.x4.trans.b16", operands);
}

static Value lower(WgmmaFenceOp, KernelBuilder &b) {
  return callNvvm(b, "wgmma.fence.sync.aligned");
}

static Value lower(WgmmaCommitOp, KernelBuilder &b) {
  return callNvvm(b, "wgmma.commit_group.sync.aligned");
}

static Value lower(WgmmaWaitOp op, KernelBuilder &b) {
  return callNvvm(b, "wgmma.wait_group.sync.aligned",
                  getBits(b, op.getPending(), 64));
}

/// Its result has the type of its first operand.
static Value callOpaque(KernelBuilder &b, const Twine &suffix,
                        ValueRange operands) {
  std::string name = (wgmmaPrefix + suffix).str();
  Operation *module =
      SymbolTable::getNearestSymbolTable(b.getBlock()->getParentOp());
  auto function = dyn_cast_if_present<LLVM::LLVMFuncOp>(
      SymbolTable::lookupSymbolIn(module, name));
  if (!function) {
    auto end = OpBuilder::atBlockEnd(&module->getRegion(0).front());
    function = LLVM::LLVMFuncOp::create(
        end, module->getLoc(), name,
        LLVM::LLVMFunctionType::get(operands[0].getType(),
                                    llvm::to_vector(operands.getTypes())));
    function.setConvergent(true);
    function.setNoUnwind(true);
    // The assembly needs each call's last operand as a constant.
    function.setPassthroughAttr(b.getStrArrayAttr({"nomerge"}));
  }
  return LLVM::CallOp::create(b, function, operands).getResult();
}

/// A matrix descriptor has the address and two strides, in units of 16 bytes.
static Value describe(KernelBuilder &b, Value tile, int64_t offset,
                      int64_t leadingBytes) {
  constexpr int64_t eightRows = 1024, swizzle128 = int64_t{1} << 62;
  Scalar address = b.wrap(LLVM::PtrToIntOp::create(b, b.getI32Type(), tile));
  Scalar low =
      ((address & 0x3FFFF) >> 4) + (offset / 16 + (leadingBytes / 16 << 16));
  return arith::OrIOp::create(
      b, arith::ExtUIOp::create(b, b.getI64Type(), low),
      getBits(b, eightRows / 16 << 32 | swizzle128, 64));
}

static Value lower(WgmmaOp op, KernelBuilder &b) {
  Type element = op.getElement();
  bool isInRegisters = isa<VectorType>(op.getA().getType());
  return callOpaque(
      b,
      llvm::formatv("m64n{0}{1}.{2}", 2 * op.getType().getNumElements(),
                    element.isBF16()  ? "k16.bf16"
                    : element.isF16() ? "k16.f16"
                                      : "k32.e4m3",
                    op.getPanelBytes() ? "rst"
                    : isInRegisters    ? "rs"
                                       : "ss"),
      {op.getSums() ? Value(op.getSums())
                    : LLVM::PoisonOp::create(b, op.getType()),
       isInRegisters ? op.getA() : describe(b, op.getA(), op.getAOffset(), 16),
       describe(b, op.getB(), op.getBOffset(),
                std::max(op.getPanelBytes(), 16U)),
       getBits(b, op.getSums() != nullptr, 1)});
}

static Value lower(PinOp op, KernelBuilder &b) {
  VectorType type = op.getType();
  Value floats = b.createOrFold<vector::BitCastOp>(type.clone(b.getF32Type()),
                                                   op.getValue());
  return b.createOrFold<vector::BitCastOp>(
      type, callOpaque(b, "settle." + Twine(type.getNumElements()), floats));
}

template <typename... Ops>
static LogicalResult lowerAny(Operation *op, const TargetInfo &target,
                              bool isSupported, StringRef feature) {
  if (!isa<Ops...>(op))
    return success();
  if (!isSupported)
    return op->emitOpError("needs ")
           << feature << ", which " << target.arch << " lacks";
  KernelBuilder b(op->getLoc(), target);
  b.setInsertionPoint(op);
  Value result = llvm::TypeSwitch<Operation *, Value>(op).Case<Ops...>(
      [&](auto own) { return lower(own, b); });
  if (op->getNumResults() != 0)
    op->getResult(0).replaceAllUsesWith(result);
  op->erase();
  return success();
}

LogicalResult rlx::lowerHopperOps(Operation *module, const TargetInfo &target) {
  WalkResult result = module->walk([&](Operation *op) -> WalkResult {
    if (isa<LaunchDependentsOp, GridWaitOp>(op))
      return lowerAny<LaunchDependentsOp, GridWaitOp>(
          op, target, target.hasDependentLaunch, "dependent launch");
    return lowerAny<ClusterBarrierOp, MbarrierArriveOp, MbarrierFenceOp,
                    MbarrierInitOp, MbarrierWaitOp, NamedBarrierOp, PinOp,
                    ProxyFenceOp, SetRegistersOp, StoreTransposedOp, TmaLoadOp,
                    TmaStoreOp, TmaStoreWaitOp, WarpBarrierOp, WgmmaCommitOp,
                    WgmmaFenceOp, WgmmaOp, WgmmaWaitOp>(
        op, target, target.hasWarpgroups, "warpgroups");
  });
  return failure(result.wasInterrupted());
}
