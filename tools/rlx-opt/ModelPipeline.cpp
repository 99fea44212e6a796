//===- ModelPipeline.cpp - Import, then the user's passes -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ModelPipeline.h"

#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace rlx;

namespace {
/// Wraps the user's pipeline, since no pass can be put in front of one, and
/// rebuilding it from its text would lose which options were set.
class ModelPipeline
    : public PassWrapper<ModelPipeline, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ModelPipeline)

  ModelPipeline(const ModelInput &input, OpPassManager passes,
                bool discardResult)
      : input(input), passes(std::move(passes)), discardResult(discardResult) {}

  StringRef getName() const override { return "ModelPipeline"; }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<RlxDialect, func::FuncDialect>();
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(report(importInto(input, module), module.getLoc())) ||
        failed(runPipeline(passes, module)))
      return signalPassFailure();
    if (discardResult)
      module.getBody()->clear();
  }

private:
  const ModelInput &input;
  OpPassManager passes;
  bool discardResult;
};
} // namespace

void rlx::importFirst(PassManager &manager, const ModelInput &input,
                      bool discardResult) {
  OpPassManager passes(ModuleOp::getOperationName());
  std::swap<OpPassManager>(passes, manager);
  manager.addPass(
      std::make_unique<ModelPipeline>(input, std::move(passes), discardResult));
}
