//===- DispatchingPass.h - What passes that dispatch a run do first -------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_DISPATCHINGPASS_H
#define RLX_LIB_TRANSFORMS_DISPATCHINGPASS_H

#include "Options.h"
#include "PreparedModel.h"
#include "Rlx/Conversion/ToKernels.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Transforms/DispatchSetup.h"

namespace rlx {

/// `GeneratedBase` is that of a pass with the dispatch and workload options.
template <typename GeneratedBase>
class DispatchingPass : public GeneratedBase {
public:
  using GeneratedBase::GeneratedBase;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    GeneratedBase::getDependentDialects(registry);
    if constexpr (requires { this->dims; })
      if (!this->dims.empty())
        addDialectsOfDims(registry);
  }

protected:
  /// Adds to `routes` what it dispatches.
  virtual Error run(const Device &gpu, Routes &routes, Step step) = 0;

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

  void runOnOperation() final {
    mlir::Location loc = getOptionsLoc(*this, &this->getContext());
    if (failed(report(setUpAndRun(loc), loc)))
      this->signalPassFailure();
  }

private:
  Error setUpAndRun(mlir::Location loc) {
    Expected<Device> gpu = parseDevice(this->device, /*memoryGb=*/"");
    if (!gpu)
      return gpu.takeError();
    Expected<Step> step =
        planOneStep({*this->modes, *this->rows, *this->verifyRows,
                     *this->prefillRows, this->context},
                    loc);
    if (!step)
      return step.takeError();
    Expected<DispatchTable> table = setUpDispatch(
        *gpu, {this->cache, *this->variant, this->libraryCalls}, loc);
    if (!table)
      return table.takeError();
    Routes routes{&*table};
    Error error = run(*gpu, routes, *step);
    warnOfRefusedPins(routes, loc);
    return error;
  }
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_DISPATCHINGPASS_H
