//===- rlx-emulate.cpp - Checks and profiles kernels ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "EditedKernels.h"
#include "Execution/Emulator/KernelCheck.h"
#include "Execution/Setup.h"
#include "Kernels/RowOps/Elementwise.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Import/ModelInput.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Support/Tool.h"
#include "Rlx/Transforms/DispatchSetup.h"
#include "Rlx/Transforms/Fuse.h"
#include "Runtime/Bundle/BundleJson.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/WithColor.h"

#include <cmath>

using namespace mlir;
using namespace rlx;
namespace cl = llvm::cl;
namespace json = llvm::json;

namespace {
struct Options {
  cl::OptionCategory category{"rlx-emulate options"};
  cl::opt<std::string> input{cl::Positional, cl::init("-"), cl::desc("<MLIR>"),
                             cl::cat(category)};
  cl::opt<std::string> device{
      "device", cl::init("h100-sxm"),
      cl::desc(
          "The GPU: a built-in name, an arch such as sm_90, or a TOML file"),
      cl::cat(category)};
  cl::opt<unsigned> rows{"rows", cl::init(1),
                         cl::desc("The tokens in the step, which is the size "
                                  "of the dynamic dimension (default: 1)"),
                         cl::cat(category)};
  cl::opt<unsigned> queries{
      "queries", cl::init(1),
      cl::desc("The tokens of each sequence in the step (default: 1)"),
      cl::cat(category)};
  cl::opt<unsigned> context{
      "context",
      cl::desc("The context length of the longest sequence (default: its "
               "tokens in the step)"),
      cl::cat(category)};
  cl::opt<unsigned> maxRows{
      "max-rows",
      cl::desc("Compile for any step of up to so many tokens, and run --rows "
               "of them, in sequences of random lengths"),
      cl::cat(category)};
  cl::opt<unsigned> pageTokens{
      "page-tokens", cl::init(rlx::pageTokens),
      cl::desc("The tokens in a page of the KV cache (default: 16)"),
      cl::cat(category)};
  cl::opt<std::string> kernels{"kernels", cl::value_desc("edited.mlir"),
                               cl::desc("Run the kernels in this file in the "
                                        "place of those with the same names"),
                               cl::cat(category)};
  cl::list<std::string> plugins{
      "load-pass-plugin", cl::value_desc("plugin.so"),
      cl::desc("Load a plugin that registers a family of kernels"),
      cl::cat(category)};
  cl::opt<bool> fuse{"fuse", cl::desc("Fuse ops first, as --rlx-compile does"),
                     cl::cat(category)};
  cl::opt<bool> keepGoing{
      "keep-going", cl::desc("After an error in one function, check the rest"),
      cl::cat(category)};
  cl::list<std::string> variants{
      "variant", cl::CommaSeparated,
      cl::desc("Kernel variants to use wherever they can run"),
      cl::cat(category)};
  cl::opt<std::string> cache{"cache", cl::desc("The tuning cache file"),
                             cl::cat(category)};
  cl::opt<bool> libraryCalls{
      "library-calls", cl::desc("Allow variants that call a vendor's library"),
      cl::cat(category)};
  cl::opt<unsigned> seed{"seed", cl::desc("The seed for the random inputs"),
                         cl::cat(category)};
  cl::opt<double> tolerance{"tolerance", cl::init(2e-2),
                            cl::desc("The largest error against the CPU "
                                     "reference that passes (default: 0.02)"),
                            cl::cat(category)};
};
} // namespace

static json::Object describe(const Bundle &bundle, const Bundle::Launch &launch,
                             const Counters &counters) {
  json::Array buffers;
  for (auto [index, traffic] : llvm::zip(launch.arguments, counters.global))
    buffers.push_back(
        json::Object{{"name", json::fixUTF8(bundle.buffers[index].name)},
                     {"bytes", bundle.buffers[index].bytes},
                     {"loaded_bytes", traffic.loadedBytes},
                     {"stored_bytes", traffic.storedBytes},
                     {"sectors", traffic.sectors},
                     {"bytes_by_width", json::Array(traffic.bytesByWidth)},
                     {"coalesced_bytes", traffic.coalescedBytes}});
  return json::Object{{"kernel", bundle.kernels[launch.kernel].name},
                      {"variant", bundle.kernels[launch.kernel].variant},
                      {"buffers", std::move(buffers)},
                      {"shared_requests", counters.sharedRequests},
                      {"bank_conflicts", counters.bankConflicts}};
}

static json::Object describe(StringRef function, const Bundle &bundle,
                             const KernelCheck &check) {
  json::Array launches;
  for (auto [launch, counters] : llvm::zip(bundle.launches, check.counters))
    launches.push_back(describe(bundle, launch, counters));
  return json::Object{{"name", json::fixUTF8(function)},
                      {"error", std::isfinite(check.error)
                                    ? json::Value(check.error)
                                    : nullptr},
                      {"launches", std::move(launches)}};
}

static Expected<Step> parseStep(const Options &options) {
  if (options.rows < 1 || options.rows > limits::rows)
    return llvm::createStringError("--rows: expected an integer from 1 to " +
                                   Twine(limits::rows));
  if (options.queries < 1 || options.rows % options.queries != 0)
    return llvm::createStringError("--queries: expected a divisor of --rows");
  if (options.context > limits::context)
    return llvm::createStringError("--context: expected at most " +
                                   Twine(limits::context));
  if (options.pageTokens < 1 || options.pageTokens > mostPageTokens)
    return llvm::createStringError(
        "--page-tokens: expected an integer from 1 to " +
        Twine(mostPageTokens));
  if (options.maxRows.getNumOccurrences()) {
    if (options.maxRows < options.rows || options.maxRows > limits::rows)
      return llvm::createStringError(
          "--max-rows: expected an integer from --rows to " +
          Twine(limits::rows));
    return Step::get(Mode::Verify, options.maxRows, options.context);
  }
  return Step{options.queries > 1 ? Mode::Prefill
              : options.rows > 1  ? Mode::MultiSeq
                                  : Mode::Decode,
              options.rows, options.rows / options.queries,
              std::max<unsigned>(options.context, options.queries)};
}

static Error run(const Options &options) {
  Step step;
  if (Error error = parseStep(options).moveInto(step))
    return error;
  for (const std::string &path : options.plugins) {
    Expected<PassPlugin> plugin = PassPlugin::load(path);
    if (!plugin)
      return plugin.takeError();
    plugin->registerPassRegistryCallbacks();
  }
  Expected<Device> device = loadDevice(options.device);
  if (!device)
    return device.takeError();
  Expected<ModelInput> input = openModel(options.input);
  if (!input)
    return input.takeError();
  Expected<StandaloneModel> model = loadForExecution(*input);
  if (!model)
    return model.takeError();
  model->context->getDiagEngine().registerHandler([](Diagnostic &warning) {
    llvm::WithColor::warning(llvm::errs(), "rlx-emulate") << warning << '\n';
  });
  Location loc = model->module->getLoc();
  Expected<DispatchTable> table = setUpDispatch(
      *device, {options.cache, *&options.variants, options.libraryCalls}, loc);
  if (!table)
    return table.takeError();
  for (auto function : model->module->getOps<func::FuncOp>())
    flattenElementwise(function);
  if (options.fuse)
    fuseAll(*model->module, {*device, step});
  Routes routes{&*table};
  routes.add(*model->module, step);
  warnOfRefusedPins(routes, loc);

  // Edited kernels need the context in which they were parsed.
  std::optional<EditedKernels> edited;
  if (!options.kernels.empty()) {
    DialectRegistry registry;
    insertKernelDialects(registry);
    for (StringRef name : registry.getDialectNames())
      model->context->getOrLoadDialect(name);
    if (Error error = EditedKernels::read(options.kernels, model->context.get())
                          .moveInto(edited))
      return error;
  }

  json::Array functions;
  SmallVector<std::string> wrong;
  auto emulate = [&](func::FuncOp function) -> Error {
    Expected<Program> program = convertToKernels(
        function, step, *table, {options.pageTokens, options.maxRows != 0},
        edited ? model->context.get() : nullptr);
    if (!program)
      return program.takeError();
    if (edited)
      if (Error error = edited->substitute(*program))
        return error;
    Expected<KernelCheck> check =
        checkKernels(function, *program, options.seed, options.rows);
    if (!check)
      return check.takeError();
    if (!(check->error <= options.tolerance))
      wrong.push_back("@" + function.getName().str());
    functions.push_back(describe(function.getName(), program->bundle, *check));
    return Error::success();
  };
  size_t failures = 0;
  for (auto function : model->module->getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    if (Error error = emulate(function)) {
      if (!options.keepGoing)
        return error;
      ++failures;
      llvm::WithColor::error(llvm::errs(), "rlx-emulate")
          << toString(std::move(error)) << '\n';
    }
  }
  if (edited)
    if (Error error = edited->checkAllUsed())
      return error;
  size_t total = failures + functions.size();
  json::OStream(llvm::outs(), 2)
      .value(json::Object{{"schema", "rlx.emulation/1"},
                          {"arch", table->target.arch},
                          {"functions", std::move(functions)}});
  llvm::outs() << '\n';
  if (!wrong.empty())
    return llvm::createStringError("these differ from the reference: " +
                                   llvm::join(wrong, ", "));
  if (failures != 0)
    return llvm::createStringError(Twine(failures) + " of the " + Twine(total) +
                                   " functions could not be checked");
  return Error::success();
}

extern "C" int rlxEmulateMain(int argc, char **argv) {
  startTool();
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Emulates kernels, and checks them against the CPU\n");
  return finishTool("rlx-emulate", run(options));
}
