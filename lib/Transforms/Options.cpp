//===- Options.cpp - Parsing the options of report passes -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Options.h"

#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Device.h"
#include "Rlx/Support/Error.h"
#include "Rlx/Support/Limits.h"

using namespace mlir;
using namespace rlx;

Location rlx::getOptionsLoc(const Pass &pass, MLIRContext *context) {
  return FileLineColLoc::get(context, ("--" + pass.getArgument()).str(), 0, 0);
}

Error rlx::optionError(StringRef option, const Twine &cause) {
  return llvm::createStringError("option '" + option + "': " + cause);
}

Error rlx::inOption(StringRef option, Error error) {
  if (!error || error.isA<InputError>())
    return error;
  return optionError(option, toString(std::move(error)));
}

Expected<int64_t> rlx::parseCount(StringRef option, StringRef text,
                                  int64_t absent, int64_t max, int64_t min) {
  int64_t count = absent;
  if (!text.empty() &&
      (text.getAsInteger(10, count) || count < min || count > max))
    return optionError(option, "expected an integer from " + Twine(min) +
                                   " to " + Twine(max) + ", found '" +
                                   abbreviate(text) + "'");
  return count;
}

Error rlx::checkChoices(StringRef option, ArrayRef<std::string> values,
                        ArrayRef<StringRef> choices) {
  for (const std::string &value : values)
    if (!llvm::is_contained(choices, value))
      return optionError(option, unknownName("value", value, choices));
  return Error::success();
}

Expected<std::optional<NumberFormat>> rlx::parseCacheFormat(StringRef text) {
  if (text.empty())
    return std::nullopt;
  Expected<NumberFormat> format = NumberFormat::parse(text);
  if (!format)
    return inOption("kv-dtype", format.takeError());
  if (format->getBits() < 8 && format->scaling == Scaling::None)
    return optionError("kv-dtype",
                       text + " needs a scaling, such as " + text + "/g16");
  // One scale for a whole cache adds nothing, and manifests do not spell it.
  if (format->scaling == Scaling::Tensor)
    format->scaling = Scaling::None;
  return *format;
}

Expected<Device> rlx::parseDevice(StringRef name, StringRef memoryGb) {
  Expected<Device> device = loadDevice(name.empty() ? "h100-sxm" : name);
  if (!device)
    return inOption("device", device.takeError());
  if (memoryGb.empty())
    return device;
  double &capacity = device->memoryGB.emplace();
  if (memoryGb.getAsDouble(capacity) || !(capacity > 0 && capacity <= 1e9))
    return optionError("memory-gb",
                       "expected a number above 0 and up to 1e9, found '" +
                           abbreviate(memoryGb) + "'");
  return device;
}

Expected<int64_t> rlx::parseContext(StringRef text) {
  return parseCount("context", text, 4096, limits::context);
}

Expected<Parallelism> rlx::parseParallelism(StringRef tp, StringRef ep) {
  Parallelism sizes;
  if (Error error = parseCount("tp", tp, 1, limits::ranks).moveInto(sizes.tp))
    return error;
  if (Error error = parseCount("ep", ep, 1, limits::ranks).moveInto(sizes.ep))
    return error;
  return sizes;
}

Expected<SmallVector<int64_t>> rlx::parseRows(StringRef option,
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

Expected<std::vector<Step>> rlx::planSteps(const StepOptions &options,
                                           const Model &model, Location loc) {
  int64_t context = 0;
  SmallVector<int64_t> batches;
  std::map<Mode, SmallVector<int64_t>> rows;
  if (Error error = checkChoices("modes", options.modes, getModeNames()))
    return error;
  if (Error error = parseContext(options.context).moveInto(context))
    return error;
  if (Error error =
          parseRows("rows", options.rows, defaultRows).moveInto(batches))
    return error;
  if (Error error = parseRows("verify-rows", options.verifyRows, 2)
                        .moveInto(rows[Mode::Verify]))
    return error;
  if (Error error = parseRows("prefill-rows", options.prefillRows, 4096)
                        .moveInto(rows[Mode::Prefill]))
    return error;
  for (int64_t count : batches)
    rows[count == 1 ? Mode::Decode : Mode::MultiSeq].push_back(count);
  if (model.draft)
    rows[Mode::Draft] = {1};

  SmallVector<Mode> modes;
  for (const std::string &name : options.modes)
    modes.push_back(static_cast<Mode>(llvm::find(getModeNames(), name) -
                                      getModeNames().begin()));
  if (llvm::is_contained(modes, Mode::Draft) && !model.draft)
    return optionError("modes", model.info.name + " has no draft section");

  if (std::optional<int64_t> fixed = model.staticRows) {
    Mode mode = *fixed == 1 ? Mode::Decode : Mode::MultiSeq;
    if (model.isPrompt)
      mode = Mode::Prefill;
    if (modes.size() == 1 && modes.front() != Mode::Decode &&
        modes.front() != Mode::MultiSeq)
      mode = modes.front();
    if (!options.rows.empty() ||
        (!modes.empty() && modes != SmallVector<Mode>{mode}))
      emitWarning(loc) << "the shapes are static, so the one run is "
                       << stringify(mode) << " at " << *fixed << " rows";
    return std::vector{Step::get(mode, *fixed, context)};
  }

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
    StringRef cause = mode == Mode::Decode ? "decode needs 1 among the rows"
                                           : "multi_seq needs rows above 1";
    if (steps.empty())
      return optionError("rows", cause);
    emitWarning(loc) << cause << ", and is left out";
  }
  return steps;
}

Expected<Step> rlx::planOneStep(const StepOptions &options, Location loc) {
  Model model;
  if (llvm::is_contained(options.modes, stringify(Mode::Draft)))
    model.draft.emplace();
  Expected<std::vector<Step>> steps = planSteps(options, model, loc);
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
  if (options.modes.size() > 1 || options.rows.size() +
                                          options.verifyRows.size() +
                                          options.prefillRows.size() >
                                      1)
    emitWarning(loc) << "only one run is priced: " << stringify(step.mode)
                     << " at " << step.rows << " rows";
  return step;
}

std::string rlx::spellOption(StringRef name, ArrayRef<std::string> values) {
  std::vector<std::string> quoted;
  for (const std::string &value : values)
    quoted.push_back(value.find_first_of(" \t,'") == std::string::npos
                         ? value
                         : "\"" + value + "\"");
  std::string joined = llvm::join(quoted, ",");
  return joined.empty() ? "" : (name + "=" + joined).str();
}
