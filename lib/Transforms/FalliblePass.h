//===- FalliblePass.h - A pass whose work returns an error ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_FALLIBLEPASS_H
#define RLX_LIB_TRANSFORMS_FALLIBLEPASS_H

#include "PassStatistics.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Transforms/Options/Options.h"
#include "Transforms/Options/PathOptions.h"
#include "Transforms/Options/StepOptions.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Pass/Pass.h"

namespace rlx {

/// Reports the error of `run` at its own place, or else at the pass's options.
template <typename GeneratedBase>
class FalliblePass : public GeneratedBase {
public:
  using GeneratedBase::GeneratedBase;

protected:
  virtual Error run() = 0;

  void runOnOperation() override {
    resolvePathOptions();
    if (failed(report(run(), getOptionsLoc())))
      this->signalPassFailure();
  }

  mlir::Location getOptionsLoc() {
    return mlir::FileLineColLoc::get(&this->getContext(),
                                     ("--" + this->getArgument()).str(), 0, 0);
  }

  void addStatistic(StringRef name, StringRef description, int64_t count = 1) {
    statistics.add(this->getName(), name, description, count);
  }

  /// Names a finding for MLIR's remark engine, where `rlx` selects all of ours.
  mlir::remark::RemarkOpts nameRemark(StringRef name) {
    return mlir::remark::RemarkOpts::name(name).category("rlx").subCategory(
        this->getArgument());
  }

  /// For a report pass whose gates have all passed.
  void warnOfOpenGate(bool isProvisional, bool hasOtherGate = false) {
    if (isProvisional && (this->check || hasOtherGate))
      mlir::emitWarning(getOptionsLoc())
          << "the gate passed, but the report is provisional because it has "
             "open questions; give --venn-report fail-on=unknown to fail on "
             "them";
  }

  /// For a pass that has the workload and mode options.
  StepOptions getStepOptions() {
    StepOptions options{*this->modes, *this->rows, *this->verifyRows,
                        *this->prefillRows, this->context};
    if constexpr (requires { this->prefillSequences; }) {
      options.prefillSequences = this->prefillSequences;
      options.prefillCached = this->prefillCached;
      options.prefillDecodes = this->prefillDecodes;
    }
    return options;
  }

private:
  /// Each pass has some of these options.
  void resolvePathOptions() {
#define RLX_RESOLVE(option)                                                    \
  if constexpr (requires { resolvePaths(this->option); })                      \
    resolvePaths(this->option);
    RLX_RESOLVE(against)
    RLX_RESOLVE(baseline)
    RLX_RESOLVE(cache)
    RLX_RESOLVE(calibration)
    RLX_RESOLVE(device)
    RLX_RESOLVE(devices)
    RLX_RESOLVE(evidence)
    RLX_RESOLVE(flame)
    RLX_RESOLVE(folded)
    RLX_RESOLVE(libraries)
    RLX_RESOLVE(library)
    RLX_RESOLVE(metadata)
    RLX_RESOLVE(models)
    RLX_RESOLVE(output)
    RLX_RESOLVE(path)
    RLX_RESOLVE(perfetto)
    RLX_RESOLVE(scaledFlame)
    RLX_RESOLVE(scaledFolded)
    RLX_RESOLVE(sourceRoot)
    RLX_RESOLVE(spec)
    RLX_RESOLVE(starter)
    RLX_RESOLVE(trace)
#undef RLX_RESOLVE
  }

  PassStatistics statistics;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_FALLIBLEPASS_H
