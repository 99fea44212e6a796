//===- Pipeline.cpp - Stages that warp roles hand over --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Pipeline.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;

StageRing StageRing::reserve(KernelBuilder &b, StringRef name,
                             int64_t stageBytes, int64_t stages,
                             KernelBuilder::Here here) {
  Value address = b.reserve(name, stageBytes * stages, stages, here);
  address.getDefiningOp<kernel::SharedOp>().setAlignment(8 * panelRowBytes);
  return {address, stageBytes, stages};
}

Pipeline::Pipeline(KernelBuilder &b, StringRef name, int64_t stages,
                   int64_t arrivals, int64_t warps, int64_t cluster,
                   KernelBuilder::Here here)
    : b(b), stages(stages), cluster(cluster),
      full(b.reserve((name + " full").str(), 8 * stages, stages, here)),
      empty(b.reserve((name + " empty").str(), 8 * stages, stages, here)) {
  b.step("Set up the barriers", here);
  b.when(b.thread() < stages, [&] {
    kernel::MbarrierInitOp::create(b, locate(full, b.thread()), arrivals);
    kernel::MbarrierInitOp::create(b, locate(empty, b.thread()),
                                   warps * cluster);
    kernel::MbarrierFenceOp::create(b);
  });
}

void Pipeline::start(KernelBuilder &b, int64_t cluster) {
  if (cluster > 1)
    kernel::ClusterBarrierOp::create(b);
  else
    b.barrier();
}

void Pipeline::acquire(Scalar turn) const {
  kernel::MbarrierWaitOp::create(b, locate(empty, turn),
                                 (turn / stages & 1) ^ 1);
}

void Pipeline::commitStores(Scalar turn) const {
  kernel::MbarrierArriveOp::create(b, locate(full, turn), /*rank=*/Value());
}

void Pipeline::commitCopies(Scalar turn) const {
  kernel::MbarrierArriveOp::create(b, locate(full, turn), /*rank=*/Value(),
                                   /*bytes=*/0, /*afterCopies=*/true);
}

Value Pipeline::expect(Scalar turn, int64_t bytes) const {
  Value barrier = locate(full, turn);
  kernel::MbarrierArriveOp::create(b, barrier, /*rank=*/Value(), bytes);
  return barrier;
}

void Pipeline::await(Scalar turn) const {
  kernel::MbarrierWaitOp::create(b, locate(full, turn), turn / stages & 1);
}

void Pipeline::release(Scalar turn) const {
  // One lane speaks for all that have read the stage.
  kernel::WarpBarrierOp::create(b);
  b.when(b.lane() < cluster, [&] {
    kernel::MbarrierArriveOp::create(b, locate(empty, turn),
                                     cluster > 1 ? Value(b.lane()) : Value());
  });
}

void rlx::splitRoles(KernelBuilder &b, int64_t groups,
                     std::optional<RoleRegisters> registers,
                     function_ref<void()> produce,
                     function_ref<void()> consume) {
  int64_t consumers = groups * warpgroupThreads;
  auto branch =
      scf::IfOp::create(b, consumers - 1 < b.thread(), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  kernel::RoleOp::create(b, "Producer", warpgroupThreads);
  if (registers)
    kernel::SetRegistersOp::create(b, registers->producer);
  produce();

  b.setInsertionPointToStart(branch.elseBlock());
  kernel::RoleOp::create(b, "Consumers", consumers);
  if (registers)
    kernel::SetRegistersOp::create(b, registers->consumer, /*isIncrease=*/true);
  llvm::SaveAndRestore team(b.barrierThreads, consumers);
  consume();
}
