//===- StepOptions.h - The runs that options describe ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_STEPOPTIONS_H
#define RLX_LIB_TRANSFORMS_OPTIONS_STEPOPTIONS_H

#include "Rlx/Support/Step.h"
#include "mlir/IR/Location.h"

#include <vector>

namespace rlx {

struct Model;

/// A list of counts of tokens or sequences, or `absent` if there are no texts.
Expected<SmallVector<int64_t>> parseRows(StringRef option,
                                         ArrayRef<std::string> texts,
                                         ArrayRef<int64_t> absent);
/// The option `rows`.
Expected<SmallVector<int64_t>> parseBatches(ArrayRef<std::string> texts);
Expected<int64_t> parseContext(StringRef text);

/// As typed; empty where the default is wanted.
struct StepOptions {
  ArrayRef<std::string> modes, rows, verifyRows, prefillRows;
  StringRef context;
  StringRef prefillSequences, prefillCached, prefillDecodes;

  /// Whether any option describes a prefill.
  bool describesPrefill() const {
    return !prefillRows.empty() || !prefillSequences.empty() ||
           !prefillCached.empty() || !prefillDecodes.empty();
  }
};

/// The runs, by mode and then by rows, each in the order given. A model with
/// static shapes has one.
Expected<std::vector<Step>> planSteps(const StepOptions &options,
                                      const Model &model, mlir::Location loc);

/// The same for IR that is not analysed as a model, and is taken to have
/// dynamic rows.
Expected<std::vector<Step>> planDynamicSteps(const StepOptions &options,
                                             bool hasDraft, mlir::Location loc);

/// The first run that the options describe, by default decode.
Expected<Step> planOneStep(const StepOptions &options, mlir::Location loc);

Error lacksDraft(StringRef model);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_STEPOPTIONS_H
