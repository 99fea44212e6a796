//===- ProfileReportPass.cpp - rlx-profile-report -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ReportPass.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/ProfileReport.h"
#include "Rlx/Support/Files.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/Options/CostOptions.h"
#include "Transforms/Options/LibraryOption.h"
#include "llvm/Support/Path.h"

namespace rlx {
#define GEN_PASS_DEF_PROFILEREPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct ProfileReportPass
    : ReportPass<rlx::impl::ProfileReportPassBase<ProfileReportPass>> {
  using ReportPass::ReportPass;

  Expected<Step> chooseStep(const Model &model, const TraceMetadata *recorded);
  Expected<Profile> profileModel(ReportSetup &setup, const CostModels &costs,
                                 std::optional<Trace> traced,
                                 const TraceMetadata *recorded);
  Expected<Profile> analyze(ReportSetup &setup, const CostModels &costs);
  Error emitExtras(const Profile &profile, const ReportOutput &out);
  Error run() override;
};
} // namespace

Expected<Step> ProfileReportPass::chooseStep(const Model &model,
                                             const TraceMetadata *recorded) {
  StepOptions options = getStepOptions();
  Location loc = getOptionsLoc();
  if (model.staticRows) {
    Expected<std::vector<Step>> steps = planSteps(options, model, loc);
    return steps ? Expected<Step>(steps->front()) : steps.takeError();
  }
  Expected<Step> step = planOneStep(options, loc);
  if (step && step->mode == Mode::Draft && !model.draft)
    return lacksDraft(model.info.name);
  if (!step || !recorded || !recorded->step)
    return step;

  // A bundle has fixed rows, but runs at any context up to its own.
  Step compiled = *recorded->step;
  bool isNamed = !modes.empty() || !rows.empty() || !verifyRows.empty() ||
                 options.describesPrefill();
  if (isNamed && (step->mode != compiled.mode || step->rows != compiled.rows))
    return optionError("rows", "the bundle was compiled for " +
                                   stringify(compiled.mode) + " at " +
                                   Twine(compiled.rows) + " tokens");
  if (isNamed && compiled.mode == Mode::Prefill)
    return step;
  if (!context.empty() && compiled.mode != Mode::Prefill)
    compiled.context = step->context;
  return compiled;
}

Expected<Profile>
ProfileReportPass::profileModel(ReportSetup &setup, const CostModels &costs,
                                std::optional<Trace> traced,
                                const TraceMetadata *recorded) {
  Expected<Model> model = analyzeTarget(setup.module, target);
  if (!model)
    return model.takeError();
  Expected<Step> step = chooseStep(*model, recorded);
  if (!step)
    return step.takeError();
  // A bundle holds our own kernels.
  StringRef name = library.empty() && recorded ? "rlx" : StringRef(library);
  SharedLibrary kernels;
  if (Error error =
          loadChosenLibrary(name, setup.device, &getContext(), setup.output)
              .moveInto(kernels))
    return error;
  if (Error error = checkChoices("enable", *enable, kernels->getSwitches()))
    return error;

  Matcher matcher{*kernels, setup.device, {enable.begin(), enable.end()}};
  Profile profile = traced ? profileTrace(std::move(*traced), recorded, *model,
                                          *step, matcher)
                           : profileEstimate(*model, *step, matcher,
                                             costs.getPricing(0, *kernels));
  costs.warnOfBounds(0, *kernels, getOptionsLoc());
  profile.open = model->info.open;
  llvm::append_range(profile.warnings, model->info.warnings);
  return profile;
}

Expected<Profile> ProfileReportPass::analyze(ReportSetup &setup,
                                             const CostModels &costs) {
  std::optional<TraceMetadata> recorded;
  if (!metadata.empty())
    if (Error error = readMetadata(metadata).moveInto(recorded))
      return error;
  if (trace.empty() && recorded)
    return optionError("metadata", "needs a trace");
  if (trace.empty())
    return profileModel(setup, costs, std::nullopt, nullptr);

  const Circuit *circuit =
      recorded && recorded->circuit ? &*recorded->circuit : nullptr;
  Expected<Trace> traced = readTrace(trace, circuit);
  if (!traced)
    return traced.takeError();
  if (traced->format == TraceFormat::Vcd)
    return profileCircuit(std::move(*traced), *circuit);
  if (traced->totals.empty())
    return inputError(trace, "the trace has no kernels; record the GPU's "
                             "activity too");
  return profileModel(setup, costs, std::move(*traced),
                      recorded ? &*recorded : nullptr);
}

Error ProfileReportPass::emitExtras(const Profile &profile,
                                    const ReportOutput &out) {
  using enum Weighting;
  using Stream = llvm::raw_ostream;
  std::pair<StringRef, std::function<void(Stream &)>> extras[] = {
      {flame, [&](Stream &os) { drawFlameGraph(profile, Flat).write(os); }},
      {scaledFlame,
       [&](Stream &os) { drawFlameGraph(profile, Scaled).write(os); }},
      {folded, [&](Stream &os) { writeFolded(profile, Flat, os); }},
      {scaledFolded, [&](Stream &os) { writeFolded(profile, Scaled, os); }},
      {perfetto, [&](Stream &os) { writeTimeline(profile, os); }},
      {evidence,
       [&](Stream &os) { os << printMeasurements(profile.measurements); }}};
  for (const auto &[path, write] : extras) {
    if (path.empty())
      continue;
    std::string text;
    llvm::raw_string_ostream os(text);
    write(os);
    if (Error error = out.emitBeside(path, text))
      return error;
  }
  return Error::success();
}

Error ProfileReportPass::run() {
  Expected<ReportSetup> setup = setUpModule(
      spellOptions(trace, metadata, library, enable, flame, folded, scaledFlame,
                   scaledFolded, perfetto, evidence, modes, verifyRows,
                   prefillRows, cost, calibration));
  if (!setup)
    return setup.takeError();
  if (!trace.empty() && !(cost.empty() && calibration.empty()))
    return optionError(cost.empty() ? "calibration" : "cost",
                       "it has no effect with a trace, which is always "
                       "compared with roofline bounds");
  Expected<CostModels> costs =
      CostModels::load(cost, *calibration, setup->device, setup->output);
  if (!costs)
    return costs.takeError();
  setup->output.protect(trace);
  setup->output.protect(metadata);
  Expected<Profile> profile = analyze(*setup, *costs);
  if (!profile)
    return profile.takeError();
  for (const std::string &warning : profile->warnings)
    emitWarning(getOptionsLoc()) << warning;

  if (profile->trace.isSummary())
    for (const auto *option : {&scaledFlame, &scaledFolded, &perfetto})
      if (!option->empty())
        return optionError(
            option->getArgStr(),
            "needs the start time of each launch, which a summary lacks");
  if (!evidence.empty() && !profile->objection.empty())
    return optionError("evidence", "not written. " + profile->objection);
  for (Measurement &measurement : profile->measurements)
    measurement.source = llvm::sys::path::filename(trace.getValue());
  if (Error error = emit(*setup, *profile, profile->open))
    return error;
  return emitExtras(*profile, setup->output);
}
