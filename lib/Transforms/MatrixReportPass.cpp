//===- MatrixReportPass.cpp - rlx-matrix-report ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CostOptions.h"
#include "FalliblePass.h"
#include "LibraryOption.h"
#include "PreparedModel.h"
#include "ReportOutput.h"
#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/MatrixReport.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/IR/Threading.h"
#include "llvm/Support/FileSystem.h"

#include <mutex>

namespace rlx {
#define GEN_PASS_DEF_MATRIXREPORTPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;
namespace fs = llvm::sys::fs;

/// A folder that is no checkpoint stands for the checkpoints in it.
static std::vector<std::string> expandFolder(const std::string &path) {
  auto isCheckpoint = [](const std::string &folder) {
    return fs::exists(folder + "/config.json");
  };
  std::vector<std::string> inner;
  std::error_code code;
  if (!isCheckpoint(path))
    for (fs::directory_iterator entry(path, code), end; !code && entry != end;
         entry.increment(code))
      if (isCheckpoint(entry->path()))
        inner.push_back(entry->path());
  llvm::sort(inner);
  return inner.empty() ? std::vector{path} : inner;
}

namespace {
/// The devices, each with its library.
struct Columns {
  std::vector<Device> devices;
  std::map<std::string, Library> libraries;
  std::vector<Matcher> matchers;
  CostModels costs;
};

struct MatrixReportPass
    : FalliblePass<rlx::impl::MatrixReportPassBase<MatrixReportPass>> {
  using FalliblePass::FalliblePass;

  Error loadColumns(Columns &columns, ReportOutput &out);
  Expected<std::vector<Cell>> analyzeRow(ModuleOp module,
                                         const Preparation &preparation,
                                         Step step,
                                         const Columns &columns) const;
  Error addModels(ModelMatrix &matrix, const Preparation &preparation,
                  const Columns &columns, ReportOutput &out);
  Error run() override;
};
} // namespace

Error MatrixReportPass::loadColumns(Columns &columns, ReportOutput &out) {
  std::vector<StringRef> names(devices.begin(), devices.end());
  for (StringRef name : names.empty() ? getBuiltinNames("devices") : names) {
    out.protect(name);
    if (Error error = parseDevice(name, memoryGb)
                          .moveInto(columns.devices.emplace_back()))
      return error;
  }
  if (Error error = CostModels::load(cost, *calibration, columns.devices, out)
                        .moveInto(columns.costs))
    return error;
  std::set<StringRef> switches;
  for (const Device &device : columns.devices) {
    auto [entry, isNew] = columns.libraries.try_emplace(
        library.empty() ? device.library : library.getValue());
    if (isNew)
      if (Error error = loadChosenLibrary(library, device, &getContext(), out)
                            .moveInto(entry->second))
        return error;
    for (StringRef own : entry->second.getSwitches())
      switches.insert(own);
    columns.matchers.push_back(
        {entry->second, device, {enable.begin(), enable.end()}});
  }
  return checkChoices("enable", *enable, llvm::to_vector(switches));
}

/// What the options ask of one model but it cannot do is no reason to give up
/// the rest.
Expected<std::vector<Cell>>
MatrixReportPass::analyzeRow(ModuleOp module, const Preparation &preparation,
                             Step step, const Columns &columns) const {
  Expected<Model> model = analyzeTarget(module, "");
  if (!model)
    return model.takeError();
  std::string name = model->info.name, refusal;
  if (!preparation.isEmpty()) {
    Error error = prepare(module, preparation);
    if (!error)
      error = analyzeTarget(module, "").moveInto(*model);
    llvm::handleAllErrors(
        std::move(error),
        [&](const InputError &fault) { refusal = fault.cause; },
        [&](const llvm::ErrorInfoBase &fault) { refusal = fault.message(); });
  }
  if (step.mode == Mode::Draft && !model->draft)
    refusal = "it has no draft section";
  if (std::optional<int64_t> fixed = model->staticRows;
      fixed && fixed != step.rows)
    refusal = "its shapes are static, at " + std::to_string(*fixed) + " rows";

  std::vector<Cell> cells;
  for (auto [index, matcher] : llvm::enumerate(columns.matchers)) {
    Pricing pricing = columns.costs.getPricing(index);
    std::string own = refusal;
    if (own.empty() && !model->info.parallelism.isSingleRank() &&
        !matcher.device.linkGBps)
      own = matcher.device.name +
            " has no link_gbps, by which to price collectives";
    cells.push_back(own.empty() ? analyzeCell(*model, step, matcher, pricing)
                                : Cell{name, &matcher.device, &matcher.library,
                                       own, step, pricing});
  }
  return cells;
}

Error MatrixReportPass::addModels(ModelMatrix &matrix,
                                  const Preparation &preparation,
                                  const Columns &columns, ReportOutput &out) {
  std::vector<ModelInput> inputs;
  for (const std::string &given : models) {
    for (const std::string &path : expandFolder(given)) {
      if (Error error = openModel(path).moveInto(inputs.emplace_back()))
        return error;
      out.protect(inputs.back().buffer->getBufferIdentifier());
    }
  }

  std::vector<std::optional<Expected<std::vector<Cell>>>> rows(inputs.size());
  std::mutex mutex;
  size_t done = 0;
  parallelFor(&getContext(), 0, inputs.size(), [&](size_t index) {
    Expected<StandaloneModel> model =
        loadStandalone(inputs[index], &getContext());
    rows[index].emplace(
        model ? analyzeRow(*model->module, preparation, matrix.step, columns)
              : model.takeError());
    std::scoped_lock lock(mutex);
    if (llvm::errs().is_displayed())
      llvm::errs() << "\r\033[K"
                   << (++done < inputs.size()
                           ? "model " + std::to_string(done) + "/" +
                                 std::to_string(inputs.size())
                           : "");
  });

  // In order, so that the message does not depend on the threads.
  Error errors = Error::success();
  for (auto &row : rows)
    if (row && *row)
      llvm::append_range(matrix.cells, **row);
    else if (row)
      errors = llvm::joinErrors(std::move(errors), row->takeError());
  return errors;
}

Error MatrixReportPass::run() {
  markAllAnalysesPreserved();
  Expected<ReportOutput> out = ReportOutput::get(output, format, check);
  if (!out)
    return out.takeError();
  out->setCommand(getOperation(), getArgument(),
                  spellOptions(models, devices, library, enable, modes, rows,
                               verifyRows, prefillRows, context, kvDtype,
                               precision, tp, ep, memoryGb, cost, calibration,
                               format, output));
  Expected<Preparation> preparation =
      parsePreparation(kvDtype, *precision, tp, ep);
  if (!preparation)
    return preparation.takeError();
  Expected<Step> step = planOneStep(getStepOptions(), getOptionsLoc());
  if (!step)
    return step.takeError();
  Columns columns;
  if (Error error = loadColumns(columns, *out))
    return error;

  ModelMatrix matrix{*step,
                     preparation->parallelism,
                     {enable.begin(), enable.end()},
                     columns.devices.size()};
  if (models.empty()) {
    OwningOpRef<ModuleOp> own = getOperation().clone();
    if (Error error = analyzeRow(*own, *preparation, *step, columns)
                          .moveInto(matrix.cells))
      return error;
  } else if (Error error = addModels(matrix, *preparation, columns, *out)) {
    return error;
  }
  matrix.jobs = rankJobs(matrix.cells);
  return out->emit(matrix);
}
