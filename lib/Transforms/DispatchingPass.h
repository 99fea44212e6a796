//===- DispatchingPass.h - What passes that dispatch a run do first -------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_DISPATCHINGPASS_H
#define RLX_LIB_TRANSFORMS_DISPATCHINGPASS_H

#include "FalliblePass.h"
#include "Rlx/Conversion/ToKernels.h"
#include "Rlx/Transforms/DispatchSetup.h"
#include "Transforms/Options/PreparedModel.h"

namespace rlx {

/// `GeneratedBase` is that of a pass with the dispatch and workload options.
template <typename GeneratedBase>
class DispatchingPass : public FalliblePass<GeneratedBase> {
public:
  using FalliblePass<GeneratedBase>::FalliblePass;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    GeneratedBase::getDependentDialects(registry);
    if constexpr (requires { this->dims; })
      if (!this->dims.empty())
        addDialectsOfDims(registry);
  }

protected:
  /// Adds to `routes` what it dispatches.
  virtual Error dispatch(const Device &gpu, Routes &routes, Step step) = 0;

  struct Compiled {
    mlir::OwningOpRef<mlir::ModuleOp> module;
    mlir::FunctionOpInterface function;
    Program program;
  };
  /// Works on a clone. For passes that also have the options of a preparation.
  Expected<Compiled> compileTarget(const Device &gpu, Routes &routes,
                                   Step step) {
    mlir::OwningOpRef<mlir::ModuleOp> module = this->getOperation().clone();
    Expected<mlir::FunctionOpInterface> function = prepareToCompile(
        *module,
        parsePreparation(this->kvDtype, *this->precision, this->tp, this->ep,
                         this->target, *this->dims),
        {gpu, step});
    if (!function)
      return function.takeError();
    routes.add(*function, step);
    Expected<Program> program =
        convertToKernels(*function, step, *routes.table);
    if (!program)
      return program.takeError();
    return Compiled{std::move(module), *function, std::move(*program)};
  }

private:
  Error run() final {
    mlir::Location loc = this->getOptionsLoc();
    Expected<Device> gpu = parseDevice(this->device, /*memoryGb=*/"");
    if (!gpu)
      return gpu.takeError();
    Expected<Step> step = planOneStep(this->getStepOptions(), loc);
    if (!step)
      return step.takeError();
    Expected<DispatchTable> table = setUpDispatch(
        *gpu, {this->cache, *this->variant, this->libraryCalls}, loc);
    if (!table)
      return table.takeError();
    Routes routes{&*table};
    Error error = dispatch(*gpu, routes, *step);
    warnOfRefusedPins(routes, loc);
    return error;
  }
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_DISPATCHINGPASS_H
