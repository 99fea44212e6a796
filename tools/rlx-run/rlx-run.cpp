//===- rlx-run.cpp - Runs a checkpoint ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Execution/Emulator/CompiledModel.h"
#include "Execution/Emulator/Emulator.h"
#include "Execution/Reference/Reference.h"
#include "Execution/Setup.h"
#include "Generation.h"
#include "OpValues.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Runtime/Cuda.h"
#include "Rlx/Support/Files.h"
#include "Rlx/Support/Tool.h"
#include "Rlx/Target/Emit.h"
#include "Rlx/Transforms/DispatchSetup.h"
#include "Runtime/Bundle/BundleJson.h"
#include "Transforms/Options/Options.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace rlx;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"rlx-run options"};
  cl::opt<std::string> checkpoint{cl::Positional, cl::Required,
                                  cl::desc("<checkpoint>"), cl::cat(category)};
  cl::list<std::string> tokens{
      "tokens", cl::OneOrMore, cl::value_desc("1,2,3"),
      cl::desc("The token ids of a prompt; repeat the flag to run a batch"),
      cl::cat(category)};
  cl::opt<std::string> generate{
      "generate", cl::init("1"), cl::value_desc("N"),
      cl::desc(
          "How many tokens to generate greedily for each prompt (default: 1)"),
      cl::cat(category)};
  cl::opt<std::string> logits{
      "logits", cl::value_desc("out.npy"),
      cl::desc("Write the float32 logits of every prompt token to this file"),
      cl::cat(category)};
  cl::opt<std::string> values{
      "values", cl::value_desc("out.safetensors"),
      cl::desc("Write the results of every op in the first step to this file"),
      cl::cat(category)};
  cl::opt<std::string> stop{
      "stop", cl::value_desc("2,128009"),
      cl::desc("Token ids after which a prompt is not continued"),
      cl::cat(category)};
  cl::opt<std::string> steps{
      "steps", cl::value_desc("8,1"),
      cl::desc("The chunk sizes for prefill; the last size repeats (default: "
               "the whole prompt)"),
      cl::cat(category)};
  cl::opt<unsigned> ragged{
      "ragged", cl::value_desc("seed"),
      cl::desc("Give each prompt its own random chunks, of up to those sizes"),
      cl::cat(category)};
  cl::opt<std::string> ir{
      "ir", cl::value_desc("model.mlir"),
      cl::desc(
          "Run the graph in this MLIR file, with the checkpoint's weights"),
      cl::cat(category)};
  cl::opt<std::string> activations{
      "activations", cl::value_desc("f32|model"),
      cl::desc("Keep activations in f32, or round them to the model's type "
               "(default: f32 only on the CPU)"),
      cl::cat(category)};
  cl::opt<std::string> on{
      "on", cl::init("cpu"), cl::value_desc("cpu|emulator|gpu"),
      cl::desc("Where to run (default: cpu)"), cl::cat(category)};
  cl::opt<std::string> device{
      "device",
      cl::desc("The device to compile kernels for (default: the installed GPU, "
               "else h100-sxm)"),
      cl::cat(category)};
  cl::opt<std::string> pageTokens{
      "page-tokens", cl::init("16"), cl::value_desc("N"),
      cl::desc("The tokens in a page of the kernels' KV cache (default: 16)"),
      cl::cat(category)};
  cl::list<std::string> variants{
      "variant", cl::CommaSeparated,
      cl::desc("Kernel variants to use wherever they can run"),
      cl::cat(category)};
  cl::opt<std::string> cache{"cache", cl::desc("The tuning cache file"),
                             cl::cat(category)};
};
} // namespace

static Expected<Tokens> parseNumbers(StringRef option, StringRef text,
                                     int64_t min, int64_t max) {
  // As Python prints a list, too.
  Tokens numbers;
  for (StringRef word : llvm::split(text.trim("[] \t\r\n"), ',')) {
    int64_t number = 0;
    if (word.trim().getAsInteger(10, number) || number < min || number > max)
      return llvm::createStringError(
          llvm::formatv("--{0}: '{1}' is out of range or not a number; "
                        "expected an integer from {2} to {3}",
                        option, abbreviate(word), min, max));
    numbers.push_back(static_cast<int32_t>(number));
  }
  return numbers;
}

static Error checkChoice(const cl::opt<std::string> &option,
                         ArrayRef<StringRef> choices) {
  if (llvm::is_contained(choices, option.getValue()))
    return Error::success();
  return llvm::createStringError("--" + option.ArgStr + ": " +
                                 unknownName("value", option, choices));
}

static Expected<Request> parseRequest(const Options &options) {
  Request request{.keepsLogits = !options.logits.empty()};
  for (const std::string &text : options.tokens)
    if (Error error = parseNumbers("tokens", text, 0, INT32_MAX)
                          .moveInto(request.prompts.emplace_back()))
      return error;
  if (!options.steps.empty())
    if (Error error = parseNumbers("steps", options.steps, 1, limits::rows)
                          .moveInto(request.stepSizes))
      return error;
  if (options.ragged.getNumOccurrences())
    request.raggedSeed = options.ragged;
  if (!options.stop.empty())
    if (Error error = parseNumbers("stop", options.stop, 0, INT32_MAX)
                          .moveInto(request.stopTokens))
      return error;
  Expected<Tokens> counts =
      parseNumbers("generate", options.generate, 0, limits::rows);
  if (!counts)
    return counts.takeError();
  if (counts->size() != 1)
    return llvm::createStringError("--generate: expected one number");
  request.newTokens = counts->front();
  if (Error error = checkChoice(options.on, {"cpu", "emulator", "gpu"}))
    return error;
  if (!options.activations.empty())
    if (Error error = checkChoice(options.activations, {"f32", "model"}))
      return error;
  if (!options.values.empty() && options.on != "cpu")
    return llvm::createStringError(
        "--values: needs --on=cpu, since kernels fuse ops");
  for (StringRef path : {StringRef(options.logits), StringRef(options.values)})
    if (Error error = path.empty() ? Error::success() : checkWritable(path))
      return error;
  return request;
}

/// Version 1.0 of NumPy's format.
static std::string encodeNpy(ArrayRef<float> values, int64_t width) {
  std::string header = llvm::formatv(
      "{{'descr': '<f4', 'fortran_order': False, 'shape': ({0}, {1}), }",
      std::ssize(values) / width, width);
  // The magic, the version, and the length of the header as 16 bits.
  constexpr StringRef start("\x93NUMPY\1\0v\0", 10);
  header.resize(start[8] - 1, ' ');
  return (start + header + "\n" +
          StringRef(reinterpret_cast<const char *>(values.data()),
                    values.size() * sizeof(float)))
      .str();
}

static void showProgress(const Twine &text) {
  if (llvm::errs().is_displayed())
    llvm::errs() << "\r\033[K" << text;
}

/// The one that is named, or else one like the GPU.
static Expected<Device> chooseDevice(StringRef name, const Accelerator *gpu) {
  if (!name.empty() || !gpu)
    return loadDevice(name.empty() ? "h100-sxm" : name);
  Expected<Device> device = loadDevice(gpu->getArch());
  if (std::optional<Accelerator::Hardware> hardware = gpu->getHardware();
      device && hardware)
    device->multiprocessors = hardware->multiprocessors;
  return device;
}

/// `gpu` is null for the CPU and the emulator.
static Expected<std::unique_ptr<Runner>>
createRunner(const Options &options, func::FuncOp main,
             const Safetensors &files, std::unique_ptr<Accelerator> gpu,
             OpValues &values) {
  if (options.activations == "f32" ||
      (options.activations.empty() && options.on == "cpu"))
    widenActivations(main);
  if (options.on == "cpu") {
    auto reference = Reference::create(main, files);
    if (reference && !options.values.empty())
      (*reference)->observe = std::bind_front(&OpValues::add, &values);
    return reference;
  }

  int64_t page = 0;
  if (Error error = parseCount("page-tokens", options.pageTokens, pageTokens,
                               mostPageTokens)
                        .moveInto(page))
    return error;
  Expected<Device> device = chooseDevice(options.device, gpu.get());
  if (!device)
    return device.takeError();
  main.getContext()->getDiagEngine().registerHandler(
      [](Diagnostic &diagnostic) {
        llvm::WithColor::warning(llvm::errs(), "rlx-run") << diagnostic << '\n';
      });
  Expected<DispatchTable> table = setUpDispatch(
      *device, {options.cache, *&options.variants}, main.getLoc());
  if (!table)
    return table.takeError();
  if (!gpu)
    return CompiledModel::create(main, files, *device, *table,
                                 createEmulatedGpu(table->target),
                                 emitForEmulator, page);
  if (table->target.backend != Backend::Cuda)
    return llvm::createStringError("--device: the GPU is an " + gpu->getArch() +
                                   ", and cannot run kernels for " +
                                   device->arch);
  return CompiledModel::create(main, files, *device, *table, std::move(gpu),
                               emitKernel, page);
}

static Expected<Safetensors> openWeights(const ModelInput &checkpoint) {
  StringRef config = checkpoint.buffer->getBufferIdentifier();
  if (checkpoint.kind == ModelInput::Kind::Gguf)
    return inputError(config, "cannot run a GGUF file, of which RLX reads only "
                              "the header; give a directory with a config.json "
                              "and safetensors files");
  if (llvm::sys::path::filename(config) != "config.json")
    return inputError(config, "expected a checkpoint: a directory with a "
                              "config.json and safetensors files");
  return Safetensors::open(
      config.contains('/') ? llvm::sys::path::parent_path(config) : ".");
}

static void showImportWarnings(func::FuncOp main) {
  if (auto info = main->getAttrOfType<ModelAttr>("rlx.model");
      info && info.getWarnings())
    for (StringRef warning : info.getWarnings().getAsValueRange<StringAttr>())
      llvm::WithColor::warning(llvm::errs(), "rlx-run") << warning << '\n';
}

/// Prints the tokens, unless the logits go to standard output.
static Error writeResults(const Generation &result, StringRef logitsPath) {
  if (!logitsPath.empty())
    if (Error error = writeAtomically(
            logitsPath, encodeNpy(result.logits, result.vocabulary)))
      return error;
  std::string text;
  for (const Tokens &tokens : result.tokens)
    if (!tokens.empty())
      text += llvm::formatv("{0:$[,]}\n",
                            llvm::make_range(tokens.begin(), tokens.end()));
  return logitsPath == "-" ? Error::success() : writeAtomically("-", text);
}

static Error run(const Options &options) {
  Expected<Request> request = parseRequest(options);
  if (!request)
    return request.takeError();
  std::unique_ptr<Accelerator> gpu;
  if (options.on == "gpu")
    if (Error error = openCuda().moveInto(gpu))
      return error;
  Expected<ModelInput> input = openModel(options.checkpoint);
  if (!input)
    return input.takeError();
  Expected<Safetensors> files = openWeights(*input);
  if (!files)
    return files.takeError();
  if (!options.ir.empty())
    if (Error error = openModel(options.ir).moveInto(*input))
      return error;

  Expected<StandaloneModel> model = loadForExecution(*input);
  if (!model)
    return model.takeError();
  auto main = model->module->lookupSymbol<func::FuncOp>("main");
  if (!main)
    return inputError(model->module->getLoc(), "there is no @main to run");
  showImportWarnings(main);

  showProgress("compiling");
  OpValues values;
  Expected<std::unique_ptr<Runner>> runner =
      createRunner(options, main, *files, std::move(gpu), values);
  if (!runner)
    return runner.takeError();
  Expected<Generation> result = generate(**runner, *request, showProgress);
  // Even after a failure, which they may explain.
  if (!values.empty())
    if (Error error = writeAtomically(options.values, values.encode()))
      return joinErrors(result.takeError(), std::move(error));
  if (!result)
    return result.takeError();
  showProgress("");
  return writeResults(*result, options.logits);
}

extern "C" int rlxRunMain(int argc, char **argv) {
  startTool();
  llvm::InitLLVM init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Runs a checkpoint as RLX understands it\n");
  Error error = run(options);
  showProgress("");
  return finishTool("rlx-run", std::move(error));
}
