//===- ToKernels.cpp - From a function to launches ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Conversion/ToKernels.h"

#include "Kernels/KernelStages.h"
#include "Planner.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace rlx;

void rlx::insertKernelDialects(DialectRegistry &registry) {
  registry.insert<cf::ControlFlowDialect, func::FuncDialect,
                  rlx::gpu::RlxGpuDialect, math::MathDialect, scf::SCFDialect,
                  vector::VectorDialect>();
}

Expected<Program> rlx::convertToKernels(FunctionOpInterface function, Step step,
                                        const DispatchTable &table,
                                        BatchForm batch, MLIRContext *context) {
  std::unique_ptr<MLIRContext> own;
  if (!context) {
    DialectRegistry registry;
    insertKernelDialects(registry);
    own = std::make_unique<MLIRContext>(registry,
                                        MLIRContext::Threading::DISABLED);
    own->loadAllAvailableDialects();
  }
  Expected<KernelPlan> plan =
      planKernels(function, PlanExtents(function, step, batch), table,
                  context ? context : own.get(), /*left=*/nullptr);
  if (!plan)
    return plan.takeError();
  plan->program.context = std::move(own);
  for (OwningOpRef<ModuleOp> &module : plan->program.modules) {
    if (!module)
      continue;
    // It has succeeded on a copy, when the kernel was measured.
    (void)lowerTiles(&module->front(), table.target);
    allocateShared(&module->front());
  }
  return std::move(plan->program);
}

Expected<Program> rlx::convertToKernels(FunctionOpInterface function, Step step,
                                        const DispatchTable &table) {
  return convertToKernels(function, step, table, BatchForm());
}
