//===- LoweringPass.h - What the passes that make kernels share -----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_LOWERING_LOWERINGPASS_H
#define RLX_LIB_TRANSFORMS_LOWERING_LOWERINGPASS_H

#include "Conversion/RlxToGpu/ToGpu.h"
#include "Transforms/DispatchingPass.h"
#include "mlir/Pass/PassManager.h"

namespace rlx {

/// Those of every stage.
void insertLoweringDialects(mlir::DialectRegistry &registry);
/// The stages that lower each kernel from `rlx_gpu` to the `llvm` dialect.
void addKernelStages(mlir::OpPassManager &manager);

/// The function that the options name, if it is launches of kernels already.
mlir::FunctionOpInterface findLowered(mlir::ModuleOp module, StringRef target,
                                      Mode mode);

/// The options `max-rows` and `page-tokens`.
struct BatchOptions {
  static Expected<BatchOptions> parse(StringRef maxRows, StringRef pageTokens,
                                      const StepOptions &steps);
  /// The step for which variants are chosen, and buffers are sized.
  Step adjust(Step step) const;

  BatchForm form;
  int64_t mostRows = 0, context = 0;
  bool hasMode = false;
};

/// `GeneratedBase` is that of a pass with the `KernelOptions` of Passes.td.
template <typename GeneratedBase>
class LoweringPass : public DispatchingPass<GeneratedBase> {
public:
  using DispatchingPass<GeneratedBase>::DispatchingPass;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    DispatchingPass<GeneratedBase>::getDependentDialects(registry);
    insertLoweringDialects(registry);
  }

protected:
  /// `function` is null if the target is launches of kernels already.
  struct Prepared {
    mlir::FunctionOpInterface function;
    Step step;
    BatchForm batch;
  };

  /// Shards and fuses the module.
  Expected<Prepared> prepareTarget(mlir::ModuleOp module, const Device &gpu,
                                   Routes &routes, Step step) {
    Expected<BatchOptions> batch = BatchOptions::parse(
        this->maxRows, this->pageTokens, this->getStepOptions());
    if (!batch)
      return batch.takeError();
    Prepared prepared{{}, batch->adjust(step), batch->form};
    if (findLowered(module, this->target, step.mode)) {
      if (!this->sites.empty())
        return optionError("sites",
                           "they need the model's ops, and not launches");
      return prepared;
    }
    if (Error error =
            prepareToCompile(module,
                             parsePreparation(this->kvDtype, *this->precision,
                                              this->tp, this->ep, this->target,
                                              *this->dims),
                             {gpu, prepared.step}, *this->sites)
                .moveInto(prepared.function))
      return error;
    routes.add(prepared.function, prepared.step);
    return prepared;
  }
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_LOWERING_LOWERINGPASS_H
