//===- StepOptions.cpp - The runs that options describe -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "StepOptions.h"
#include "Options.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Support/Limits.h"

using namespace mlir;
using namespace rlx;

static constexpr int64_t defaultBatches[] = {1, 16, 128};
static constexpr int64_t defaultContext = 4096, defaultVerifyRows = 2,
                         defaultPrefillRows = 4096;

/// `absent` if there are no texts.
static Expected<SmallVector<int64_t>> parseRows(StringRef option,
                                                ArrayRef<std::string> texts,
                                                ArrayRef<int64_t> absent) {
  SmallVector<int64_t> counts;
  for (const std::string &text : texts)
    if (Error error =
            parseCount(option, text.empty() ? " " : text, 0, limits::rows)
                .moveInto(counts.emplace_back()))
      return error;
  return counts.empty() ? llvm::to_vector(absent) : counts;
}

Expected<SmallVector<int64_t>> rlx::parseBatches(ArrayRef<std::string> texts) {
  return parseRows("rows", texts, defaultBatches);
}

Expected<int64_t> rlx::parseContext(StringRef text) {
  return parseCount("context", text, defaultContext, limits::context);
}

Error rlx::lacksDraft(StringRef model) {
  return optionError("modes", model + " has no draft section");
}

namespace {

struct ParsedSteps {
  /// Empty unless some were named.
  SmallVector<Mode> modes;
  std::map<Mode, SmallVector<int64_t>> rows;
  int64_t context = 0;
};

} // namespace

static Mode getBatchMode(int64_t sequences) {
  return sequences == 1 ? Mode::Decode : Mode::MultiSeq;
}

static Expected<ParsedSteps> parseSteps(const StepOptions &options,
                                        StringRef model, bool hasDraft) {
  ParsedSteps parsed;
  SmallVector<int64_t> batches;
  if (Error error = checkChoices("modes", options.modes, getModeNames()))
    return error;
  if (Error error = parseContext(options.context).moveInto(parsed.context))
    return error;
  if (Error error = parseBatches(options.rows).moveInto(batches))
    return error;
  if (Error error =
          parseRows("verify-rows", options.verifyRows, defaultVerifyRows)
              .moveInto(parsed.rows[Mode::Verify]))
    return error;
  if (Error error =
          parseRows("prefill-rows", options.prefillRows, defaultPrefillRows)
              .moveInto(parsed.rows[Mode::Prefill]))
    return error;
  for (int64_t count : batches)
    parsed.rows[getBatchMode(count)].push_back(count);
  if (hasDraft)
    parsed.rows[Mode::Draft] = {1};

  for (const std::string &name : options.modes)
    parsed.modes.push_back(static_cast<Mode>(llvm::find(getModeNames(), name) -
                                             getModeNames().begin()));
  if (llvm::is_contained(parsed.modes, Mode::Draft) && !hasDraft)
    return lacksDraft(model);
  return parsed;
}

static void warnOfUnusedRows(const StepOptions &options, Location loc) {
  for (auto [mode, rows] : {std::pair(Mode::Verify, options.verifyRows),
                            std::pair(Mode::Prefill, options.prefillRows)})
    if (!rows.empty() && !options.modes.empty() &&
        !llvm::is_contained(options.modes, stringify(mode)))
      emitWarning(loc) << "option '" << stringify(mode)
                       << "-rows' has no effect, because 'modes' leaves out "
                       << stringify(mode);
}

static Expected<std::vector<Step>> listSteps(ParsedSteps parsed, Location loc) {
  auto &[modes, rows, context] = parsed;
  if (modes.empty())
    llvm::append_range(modes, llvm::make_first_range(rows));
  std::vector<Step> steps;
  for (Mode mode : modes)
    for (int64_t count : rows[mode])
      if (Step step = Step::get(mode, count, context);
          !llvm::is_contained(steps, step))
        steps.push_back(step);

  for (Mode mode : modes) {
    if (!rows[mode].empty())
      continue;
    StringRef cause =
        mode == Mode::Decode
            ? "decode needs a batch size of 1 in the option rows"
            : "multi_seq needs a batch size above 1 in the option rows";
    if (steps.empty())
      return optionError("rows", cause);
    emitWarning(loc) << cause << ", and is left out";
  }
  return steps;
}

Expected<std::vector<Step>> rlx::planSteps(const StepOptions &options,
                                           const Model &model, Location loc) {
  Expected<ParsedSteps> parsed =
      parseSteps(options, model.info.name, model.draft.has_value());
  if (!parsed)
    return parsed.takeError();
  warnOfUnusedRows(options, loc);
  if (!model.staticRows)
    return listSteps(std::move(*parsed), loc);

  int64_t rows = *model.staticRows;
  const SmallVector<Mode> &modes = parsed->modes;
  Mode mode = model.isPrompt ? Mode::Prefill : getBatchMode(rows);
  if (modes.size() == 1 && modes.front() != Mode::Decode &&
      modes.front() != Mode::MultiSeq)
    mode = modes.front();
  if (!options.rows.empty() ||
      (!modes.empty() && modes != SmallVector<Mode>{mode}))
    emitWarning(loc) << "the shapes are static, so the one run is "
                     << stringify(mode) << " at " << rows << " tokens";
  return std::vector{Step::get(mode, rows, parsed->context)};
}

Expected<std::vector<Step>> rlx::planDynamicSteps(const StepOptions &options,
                                                  bool hasDraft, Location loc) {
  Expected<ParsedSteps> parsed = parseSteps(options, "the model", hasDraft);
  warnOfUnusedRows(options, loc);
  return parsed ? listSteps(std::move(*parsed), loc) : parsed.takeError();
}

Expected<Step> rlx::planOneStep(const StepOptions &options, Location loc) {
  bool wantsDraft = llvm::is_contained(options.modes, stringify(Mode::Draft));
  Expected<std::vector<Step>> steps =
      planDynamicSteps(options, wantsDraft, loc);
  if (!steps)
    return steps.takeError();

  // The rows of a mode say that it is wanted.
  Step step = steps->front();
  if (options.modes.empty() && options.rows.empty())
    for (auto [mode, rows] : {std::pair(Mode::Verify, options.verifyRows),
                              std::pair(Mode::Prefill, options.prefillRows)})
      if (!rows.empty())
        step = *llvm::find_if(*steps,
                              [&](Step other) { return other.mode == mode; });
  size_t rowCounts = options.rows.size() + options.verifyRows.size() +
                     options.prefillRows.size();
  if (options.modes.size() > 1 || rowCounts > 1)
    emitWarning(loc) << "only one run is priced: " << stringify(step.mode)
                     << " at " << step.rows << " tokens";
  return step;
}
