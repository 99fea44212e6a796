//===- Options.h - Parsing the options of report passes -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_H
#define RLX_LIB_TRANSFORMS_OPTIONS_H

#include "Rlx/Dialect/Rewrites.h"
#include "Rlx/Support/Step.h"
#include "mlir/Pass/Pass.h"

namespace rlx {

struct Device;
struct Model;

inline constexpr int64_t defaultRows[] = {1, 16, 128};

/// Where faults in a pass's options are reported.
mlir::Location getOptionsLoc(const mlir::Pass &pass,
                             mlir::MLIRContext *context);

Error optionError(StringRef option, const Twine &cause);
/// Names the option, unless the error already names a file.
Error inOption(StringRef option, Error error);

/// A decimal number from `min` to `max`, or `absent` if the text is empty.
Expected<int64_t> parseCount(StringRef option, StringRef text, int64_t absent,
                             int64_t max, int64_t min = 1);
/// Fails unless each of `values` is one of `choices`.
Error checkChoices(StringRef option, ArrayRef<std::string> values,
                   ArrayRef<StringRef> choices);
/// `absent` if there are no texts.
Expected<SmallVector<int64_t>> parseRows(StringRef option,
                                         ArrayRef<std::string> texts,
                                         ArrayRef<int64_t> absent);
/// With `memoryGb`, if given, in place of its own memory.
Expected<Device> parseDevice(StringRef name, StringRef memoryGb);
Expected<int64_t> parseContext(StringRef text);
Expected<Parallelism> parseParallelism(StringRef tp, StringRef ep);
/// Unset for the checkpoint's own.
Expected<std::optional<NumberFormat>> parseCacheFormat(StringRef text);

/// As typed; empty where the default is wanted.
struct StepOptions {
  ArrayRef<std::string> modes, rows, verifyRows, prefillRows;
  StringRef context;
};

/// The runs, by mode and then by rows, each in the order given.
Expected<std::vector<Step>> planSteps(const StepOptions &options,
                                      const Model &model, mlir::Location loc);

/// The first run that the options describe, by default decode.
Expected<Step> planOneStep(const StepOptions &options, mlir::Location loc);

/// "name=value", or nothing if the option has no value.
std::string spellOption(StringRef name, ArrayRef<std::string> values);

/// The options, as the user would type them.
template <typename... Options>
std::vector<std::string> spellOptions(Options &...options) {
  auto values = [](auto &option) -> ArrayRef<std::string> {
    if constexpr (requires { option.getValue(); })
      return option.getValue();
    else
      return *option;
  };
  std::vector<std::string> words{
      spellOption(options.getArgStr(), values(options))...};
  llvm::erase(words, "");
  return words;
}

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_H
