//===- Registration.cpp - One entry point for every host ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dialect/UpstreamModels.h"
#include "Rlx/Transforms/Passes.h"
#include "Target/Serialize.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {
#define GEN_PASS_REGISTRATION
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

void rlx::registerRlx(mlir::DialectRegistry &registry) {
  registry.insert<RlxDialect, gpu::RlxGpuDialect, mlir::func::FuncDialect>();
  registerUpstreamModels(registry);
  registerMetalTarget(registry);
  registerRlxPasses();
}
