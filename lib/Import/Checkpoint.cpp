//===- Checkpoint.cpp - From a checkpoint's files to a module -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CheckTensors.h"
#include "GraphBuilder.h"
#include "Readers.h"
#include "Rlx/Import/ModelInput.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;

static void compareWithTensors(ModuleOp module, const Checkpoint &checkpoint,
                               Config &config) {
  ModuleMap inert;
  for (const Field &list : checkpoint.architecture.getLists("inert_tensors"))
    inert.addList(list);
  if (checkpoint.model.tiedEmbeddings)
    inert.add("lm_head", checkpoint.root);
  std::vector<std::string> faults =
      checkTensors(module, checkpoint.tensors, inert);
  for (const std::string &fault : faults)
    config.warn(fault);
  if (faults.empty())
    config.assume("The graph agrees with the checkpoint's list of tensors.");
}

static void describe(ModuleOp module, StringRef name, StringRef type,
                     const Config &config) {
  Builder b(module.getContext());
  NamedAttrList dims;
  for (const auto &[key, size] : config.getDims())
    dims.append(key, b.getI64IntegerAttr(size));
  auto texts = [&](const std::vector<std::string> &list) {
    return list.empty()
               ? nullptr
               : b.getStrArrayAttr(llvm::to_vector_of<StringRef>(list));
  };
  std::vector<std::string> warnings = config.getWarnings();
  for (const std::string &warning : warnings)
    emitWarning(module.getLoc(), warning);

  auto *dialect = module.getContext()->getLoadedDialect<RlxDialect>();
  dialect->getModelAttrHelper().setAttr(
      module.lookupSymbol("main"),
      b.getAttr<ModelAttr>(b.getStringAttr(name), b.getStringAttr(type),
                           dims.getDictionary(b.getContext()),
                           texts(config.getAssumptions()), texts(warnings)));
  dialect->getVersionAttrHelper().setAttr(
      module, b.getI64IntegerAttr(RlxDialect::currentVersion));
}

namespace {
/// The files beside a config.json.
struct Companions {
  std::unique_ptr<Document> quantization;
  TensorList tensors;
};
} // namespace

static Expected<Companions> readCompanions(StringRef configPath) {
  Companions companions;
  // A config under another name is a loose file, not part of a checkpoint.
  if (llvm::sys::path::filename(configPath) != "config.json")
    return companions;
  StringRef folder =
      configPath.contains('/') ? llvm::sys::path::parent_path(configPath) : ".";
  if (std::string path = (folder + "/hf_quant_config.json").str();
      llvm::sys::fs::exists(path))
    if (Error error =
            Document::readJson(path).moveInto(companions.quantization))
      return error;
  if (Error error = readTensorList(folder).moveInto(companions.tensors))
    return error;
  return companions;
}

static Expected<OwningOpRef<ModuleOp>> importConfig(const ModelInput &input,
                                                    Document &document,
                                                    MLIRContext *context) {
  StringRef path = input.buffer->getBufferIdentifier();
  Field root = document.root();
  Field text = findTextConfig(root);
  ArchitectureFiles files(llvm::sys::path::parent_path(path));
  Expected<ModelIdentity> identity = identify(root, text, files);
  if (!identity)
    return identity.takeError();
  Expected<Architecture> architecture =
      Architecture::load(identity->file, files);
  if (!architecture)
    return architecture.takeError();
  Expected<Companions> companions = readCompanions(path);
  if (!companions)
    return companions.takeError();
  Document *sidecar = companions->quantization.get();
  auto takeFirstError = [&]() -> Error {
    if (document.hasError())
      return document.takeError();
    return sidecar && sidecar->hasError() ? sidecar->takeError()
                                          : architecture->takeError();
  };

  requireDecoder(root, text, *architecture);
  Config config(root, text, *architecture);
  if (!identity->warning.empty())
    config.warn(identity->warning);
  if (StringRef name = getClassName(root); name.ends_with("Classification"))
    config.warn("The head of " + abbreviate(name) +
                " is taken to be an lm_head.");
  ModelSpec model = readModel(config);
  if (Error error =
          readTying(config, text, files).moveInto(model.tiedEmbeddings))
    return error;
  Quantization quantization = readQuantization(
      config, sidecar ? std::optional(sidecar->root()) : std::nullopt,
      model.element);
  if (Error error = takeFirstError())
    return error;

  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(context, path, 0, 0));
  Checkpoint checkpoint{model, *architecture, quantization, companions->tensors,
                        root};
  buildModel(*module, checkpoint);
  if (!checkpoint.tensors.empty())
    compareWithTensors(*module, checkpoint, config);
  if (Error error = takeFirstError())
    return error;
  describe(*module, input.name,
           identity->file == "generic" ? text["model_type"].textOr("")
                                       : identity->file,
           config);
  return module;
}

Expected<OwningOpRef<ModuleOp>> rlx::importCheckpoint(const ModelInput &input,
                                                      MLIRContext *context) {
  Expected<TextFile> file = decodeText(input.buffer->getBufferIdentifier(),
                                       input.buffer->getBuffer());
  if (!file)
    return file.takeError();
  auto document = Document::parseJson(std::move(*file));
  return document ? importConfig(input, **document, context)
                  : document.takeError();
}
