//===- ModelInput.cpp - Whatever the user names as a model ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Import/ModelInput.h"

#include "GraphDump.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Support/Files.h"
#include "Support/Paths.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace rlx;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

/// As Python's `expandvars(expanduser(text))`, which leaves unset variables.
static std::string expandAsPython(StringRef text) {
  llvm::Regex variable(R"(\$([A-Za-z0-9_]+)|\$\{([^}]*)\})");
  std::string home = expandHome(text), expanded;
  StringRef rest = home;
  for (SmallVector<StringRef, 3> parts; variable.match(rest, &parts);) {
    expanded.append(rest.begin(), parts[0].begin());
    expanded += llvm::sys::Process::GetEnv((parts[1] + parts[2]).str())
                    .value_or(parts[0].str());
    rest = rest.drop_front(parts[0].end() - rest.begin());
  }
  return expanded + rest.str();
}

/// Follows huggingface_hub's order of precedence.
static std::string getHubCache() {
  using llvm::sys::Process;
  for (StringRef name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"})
    if (std::optional<std::string> cache = Process::GetEnv(name))
      return expandAsPython(*cache);
  std::string usual =
      Process::GetEnv("XDG_CACHE_HOME").value_or("~/.cache") + "/huggingface";
  return expandAsPython(Process::GetEnv("HF_HOME").value_or(usual)) + "/hub";
}

static std::optional<std::string> findHubSnapshot(StringRef id) {
  auto [owner, name] = id.split('/');
  std::string repository =
      (getHubCache() + "/models--" + owner + (name.empty() ? "" : "--") + name)
          .str();
  auto revision = llvm::MemoryBuffer::getFile(repository + "/refs/main");
  if (!revision)
    return std::nullopt;
  return (repository + "/snapshots/" + (*revision)->getBuffer().trim()).str();
}

static std::string nameCheckpoint(StringRef file) {
  if (path::filename(file) != "config.json")
    return file == "-" ? "stdin" : path::stem(file).str();
  llvm::SmallString<256> absolute(file);
  (void)fs::make_absolute(absolute);
  path::remove_dots(absolute, /*remove_dot_dot=*/true);
  StringRef folder = path::parent_path(absolute);

  // A snapshot in the Hub cache is named by a hash; its repository is not.
  StringRef snapshots = path::parent_path(folder);
  StringRef repository = path::filename(path::parent_path(snapshots));
  if (path::filename(snapshots) == "snapshots" &&
      repository.consume_front("models--"))
    return llvm::join(llvm::split(repository, "--"), "/");
  return path::filename(folder).str();
}

static bool isConfig(StringRef file, StringRef bytes) {
  if (llvm::hasUTF16ByteOrderMark(ArrayRef(bytes.data(), bytes.size())))
    return true;
  bytes.consume_front(utf8ByteOrderMark);
  bytes = bytes.ltrim();
  if (bytes.starts_with("{"))
    return !bytes.starts_with("{-#");
  // What no MLIR starts with gets the config reader's diagnosis, as does a
  // file that is empty but was meant as JSON.
  return bytes.starts_with("<") || bytes.starts_with("[") ||
         bytes.starts_with("version https://") ||
         (bytes.empty() && file.ends_with(".json")) ||
         path::filename(file) == "config.json";
}

static ModelInput::Kind recognize(StringRef file, StringRef bytes) {
  if (path::filename(file) != "config.json" && isGraphDump(bytes))
    return ModelInput::Kind::GraphDump;
  return isConfig(file, bytes) ? ModelInput::Kind::Config
                               : ModelInput::Kind::Mlir;
}

/// Before LLVM reads it, which may be into memory. MLIR has no limit, since it
/// may hold weights.
static Error checkSize(StringRef file) {
  uint64_t size = 0;
  if (fs::file_size(file, size) || size <= limits::dumpBytes)
    return Error::success();
  Expected<std::string> start = readBytes(file, recognizedBytes);
  if (!start)
    return start.takeError();
  ModelInput::Kind kind = recognize(file, *start);
  if (kind == ModelInput::Kind::Mlir)
    return Error::success();
  return tooLarge(file, kind == ModelInput::Kind::Config ? limits::fileBytes
                                                         : limits::dumpBytes);
}

static Expected<std::unique_ptr<llvm::MemoryBuffer>> readModel(StringRef file) {
  if (file != "-" && fs::is_regular_file(file)) {
    if (Error error = checkSize(file))
      return error;
    auto buffer = llvm::MemoryBuffer::getFile(file);
    if (!buffer)
      return cannotRead(file, buffer.getError());
    return std::move(*buffer);
  }
  StringRef name = file == "-" ? "<stdin>" : file;
  Expected<std::string> bytes = readBytes(file, limits::pipedBytes);
  if (!bytes)
    return bytes.takeError();
  if (std::ssize(*bytes) > limits::pipedBytes)
    return inputError(name, "a model from a pipe is larger than the limit of " +
                                Twine(limits::pipedBytes >> 20) +
                                " MiB; give it as a file");
  return llvm::MemoryBuffer::getMemBufferCopy(*bytes, name);
}

Expected<ModelInput> rlx::openModel(StringRef name) {
  llvm::SmallString<256> file(name);
  if (name != "-" && !fs::exists(name)) {
    std::optional<std::string> snapshot = findHubSnapshot(name);
    if (!snapshot)
      return inputError(name, "no such file or directory, and no model with "
                              "this id in the Hugging Face cache");
    file = *snapshot;
  }
  if (fs::is_directory(file)) {
    // The reader of an adapter's config says what it is.
    bool isAdapter = !fs::exists(file + "/config.json") &&
                     fs::exists(file + "/adapter_config.json");
    path::append(file, isAdapter ? "adapter_config.json" : "config.json");
  }

  Expected<std::unique_ptr<llvm::MemoryBuffer>> buffer = readModel(file);
  if (!buffer)
    return buffer.takeError();
  return ModelInput{recognize(file, (*buffer)->getBuffer()),
                    nameCheckpoint(file), std::move(*buffer)};
}

static Expected<OwningOpRef<ModuleOp>> load(const ModelInput &input,
                                            MLIRContext *context) {
  if (input.kind == ModelInput::Kind::Config)
    return importCheckpoint(input, context);
  if (input.kind == ModelInput::Kind::GraphDump)
    return importGraphDump(input, context);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(*input.buffer),
                             {});
  StringRef path = input.buffer->getBufferIdentifier();
  OwningOpRef<ModuleOp> module;
  if (Error error = captureError(context, path, [&] {
        module = parseSourceFile<ModuleOp>(sources, context);
      }))
    return error;
  if (!module)
    return inputError(path, "not valid MLIR");
  return module;
}

Expected<StandaloneModel> rlx::loadStandalone(const ModelInput &input,
                                              MLIRContext *host) {
  StandaloneModel model;
  model.context =
      std::make_unique<MLIRContext>(MLIRContext::Threading::DISABLED);
  model.context->loadDialect<RlxDialect, func::FuncDialect>();
  if (input.kind == ModelInput::Kind::Mlir) {
    model.context->appendDialectRegistry(host->getDialectRegistry());
    model.context->allowUnregisteredDialects(
        host->allowsUnregisteredDialects());
  }
  if (Error error = load(input, model.context.get()).moveInto(model.module))
    return error;
  return model;
}

/// A trial run finds the dialects of MLIR input, which a running pass may not
/// load.
static Error requireDialects(const ModelInput &input, MLIRContext *context) {
  Expected<StandaloneModel> trial = loadStandalone(input, context);
  if (!trial)
    return trial.takeError();
  for (Dialect *dialect : trial->context->getLoadedDialects())
    if (!context->getLoadedDialect(dialect->getNamespace()))
      return inputError(input.buffer->getBufferIdentifier(),
                        "needs the " + dialect->getNamespace() +
                            " dialect, which is not loaded; give the file to "
                            "the tool as its input");
  return Error::success();
}

Error rlx::importInto(const ModelInput &input, ModuleOp module) {
  if (input.kind == ModelInput::Kind::Mlir)
    if (Error error = requireDialects(input, module.getContext()))
      return error;
  OwningOpRef<ModuleOp> model;
  if (Error error = load(input, module.getContext()).moveInto(model))
    return error;
  for (auto symbol : model->getOps<SymbolOpInterface>())
    if (module.lookupSymbol(symbol.getName()))
      return inputError(input.buffer->getBufferIdentifier(),
                        "cannot be imported: the module has a @" +
                            symbol.getName());

  for (NamedAttribute attribute : (*model)->getDialectAttrs())
    module->setAttr(attribute.getName(), attribute.getValue());
  module->setLoc(model->getLoc());
  module.getBody()->getOperations().splice(module.end(),
                                           model->getBody()->getOperations());
  return Error::success();
}
