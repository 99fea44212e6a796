//===- rlx-calibrate.cpp - Fits and applies calibrations ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Fitting.h"
#include "Rlx/Support/Tool.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

#include <cmath>
#include <set>

using namespace rlx;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"rlx-calibrate options"};
  cl::SubCommand fit{"fit", "Fit a calibration to timing tables"};
  cl::SubCommand predict{"predict",
                         "Add a predicted_us column to a table of shapes"};
  cl::SubCommandGroup both{&fit, &predict};

  cl::list<std::string> tables{cl::Positional, cl::OneOrMore,
                               cl::desc("<table.csv>..."), cl::sub(fit),
                               cl::cat(category)};
  cl::opt<std::string> shapes{cl::Positional, cl::Required,
                              cl::desc("<shapes.csv>"), cl::sub(predict),
                              cl::cat(category)};
  cl::opt<std::string> device{
      "device", cl::Required,
      cl::desc(
          "The GPU: a built-in name, an arch such as sm_90, or a TOML file"),
      cl::sub(both), cl::cat(category)};
  cl::opt<std::string> output{
      "o",           cl::value_desc("file"),
      cl::init("-"), cl::desc("The file to write (default: standard output)"),
      cl::sub(both), cl::cat(category)};
  cl::opt<unsigned> folds{
      "folds", cl::init(5),
      cl::desc("The number of cross-validation folds for measuring the error "
               "(default: 5; 0 skips it)"),
      cl::sub(fit), cl::cat(category)};
  cl::opt<std::string> source{
      "source", cl::value_desc("text"),
      cl::desc("The source that reports cite for this calibration (default: "
               "the tables' names)"),
      cl::sub(fit), cl::cat(category)};
  cl::opt<std::string> calibration{
      "calibration",
      cl::desc("The calibration: a built-in name or a TOML file (default: the "
               "device's)"),
      cl::sub(predict), cl::cat(category)};
};
} // namespace

static Expected<std::string> runFit(const Options &options,
                                    const Device &device) {
  std::vector<Timing> timings;
  std::vector<StringRef> names;
  for (const std::string &path : options.tables) {
    Expected<TimingTable> table = readTimings(path, device);
    if (!table)
      return table.takeError();
    llvm::append_range(timings, table->timings);
    names.push_back(llvm::sys::path::filename(path));
  }
  Expected<Calibration> calibration =
      calibrate(timings, device, options.folds, llvm::errs());
  if (!calibration)
    return calibration.takeError();
  calibration->source = options.source.empty() ? llvm::join(names, ", ")
                                               : options.source.getValue();
  return printCalibration(*calibration);
}

static void printCell(llvm::raw_ostream &os, StringRef text) {
  if (text.find_first_of(",\"\r\n") == StringRef::npos)
    os << text << ',';
  else
    os << '"' << llvm::join(llvm::split(text, '"'), "\"\"") << "\",";
}

static Expected<std::string> runPredict(const Options &options,
                                        const Device &device) {
  StringRef name = options.calibration.empty() ? device.calibration
                                               : options.calibration.getValue();
  Expected<Calibration> calibration =
      loadCalibration(name.empty() ? genericCalibration : name);
  if (!calibration)
    return calibration.takeError();
  if (!options.calibration.empty() && calibration->device != device.name)
    return inputError(name, "it calibrates " + calibration->device + ", not " +
                                device.name);
  Expected<TimingTable> table = readShapes(options.shapes);
  if (!table)
    return table.takeError();
  if (llvm::is_contained(table->header, "predicted_us"))
    return inputError(options.shapes, "it has a column predicted_us already");
  if (Error error = checkLinks(options.shapes, *table, device))
    return error;

  std::string text;
  llvm::raw_string_ostream os(text);
  for (StringRef column : table->header)
    printCell(os, column);
  os << "predicted_us\n";
  std::set<std::string> unfitted;
  for (auto [cells, timing] : llvm::zip_equal(table->cells, table->timings)) {
    const Problem &problem = timing.problem;
    const KernelFit *fit = calibration->findFit(problem, device);
    if (!fit || fit->kernel != problem.kernel ||
        fit->operands.name != problem.operands.name)
      unfitted.insert(nameFit(problem.operands.name, problem.kernel));
    for (const CsvCell &cell : cells)
      printCell(os, cell.text);
    // Upwards, so that it stays above the bound.
    os << llvm::formatv(
        "{0:F3}\n",
        std::ceil(1000 * calibration->predictUs(problem, device)) / 1000);
  }
  if (!unfitted.empty())
    llvm::WithColor::warning(llvm::errs(), "rlx-calibrate")
        << device.name << " has no fit of this op in "
        << llvm::join(unfitted, ", ") << ", so those times are coarse\n";
  return text;
}

static Error run(const Options &options) {
  if (!options.fit && !options.predict)
    return llvm::createStringError("expected 'fit' or 'predict'; see --help");
  std::vector<std::string> inputs(options.tables.begin(), options.tables.end());
  llvm::append_values(inputs, options.shapes.getValue(),
                      options.device.getValue(),
                      options.calibration.getValue());
  for (const std::string &input : inputs)
    if (llvm::sys::fs::equivalent(input, options.output.getValue()))
      return inputError(input, "the output would overwrite this input");
  if (Error error = checkWritable(options.output))
    return error;
  Expected<Device> device = loadDevice(options.device);
  if (!device)
    return device.takeError();
  Expected<std::string> text =
      options.fit ? runFit(options, *device) : runPredict(options, *device);
  return text ? writeAtomically(options.output, *text) : text.takeError();
}

extern "C" int rlxCalibrateMain(int argc, char **argv) {
  startTool();
  Options options;
  for (cl::SubCommand *command :
       {&cl::SubCommand::getTopLevel(), &options.fit, &options.predict})
    cl::HideUnrelatedOptions(options.category, *command);
  cl::ParseCommandLineOptions(
      argc, argv, "Fits kernel times to measurements, and predicts them\n");
  return finishTool("rlx-calibrate", run(options));
}
