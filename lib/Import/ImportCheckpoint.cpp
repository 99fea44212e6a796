//===- ImportCheckpoint.cpp - From a checkpoint's files to a module -------===//
// SPDX-License-Identifier: Apache-2.0

#include "Import/Config/Readers.h"
#include "Import/Gguf/GgufFiles.h"
#include "Import/Gguf/ImportGguf.h"
#include "Import/Graph/GraphBuilder.h"
#include "Import/Quantization/UnmatchedEntries.h"
#include "Import/Tensors/CheckTensors.h"
#include "Import/Tensors/TensorSizes.h"
#include "Import/Tensors/Towers.h"
#include "MistralParams.h"
#include "Rlx/Import/ModelInput.h"
#include "Translation.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;

/// The modules of every prediction head that is not imported.
static ModuleMap findLeftOut(const ModelSpec &model,
                             const Architecture &architecture,
                             const Field &place) {
  ModuleMap leftOut;
  StringRef pattern = architecture.lookUp("modules", "draft_layer").text();
  int64_t perHead = std::max<int64_t>(std::ssize(model.draftLayers), 1);
  for (int64_t layer = std::ssize(model.draftLayers);
       layer < std::min(perHead * model.draftHeads, limits::layers); ++layer) {
    auto [before, after] = pattern.split('{');
    int64_t number =
        after.starts_with("i") ? std::ssize(model.layers) + layer : layer;
    leftOut.add((before + Twine(number)).str(), place);
  }
  return leftOut;
}

static Attribute toAttr(const Question &question, Builder &b) {
  return b.getAttr<QuestionAttr>(
      question.kind, b.getStringAttr(question.name),
      b.getStringAttr(question.detail), b.getStringAttr(question.mechanism),
      question.sites.empty()
          ? nullptr
          : b.getStrArrayAttr(llvm::to_vector_of<StringRef>(question.sites)),
      question.layers.empty() ? nullptr
                              : b.getDenseI64ArrayAttr(question.layers));
}

static void describe(ModuleOp module, StringRef name, StringRef type,
                     const Config &config, ArrayRef<Attribute> towers) {
  Builder b(module.getContext());
  NamedAttrList dims;
  for (const auto &[key, size] : config.getDims())
    dims.append(key, b.getI64IntegerAttr(size));
  auto texts = [&](ArrayRef<std::string> list) {
    return list.empty()
               ? nullptr
               : b.getStrArrayAttr(llvm::to_vector_of<StringRef>(list));
  };
  const Findings &findings = config.findings;
  for (const std::string &warning : findings.getWarnings())
    emitWarning(module.getLoc(), warning);

  auto *dialect = module.getContext()->getLoadedDialect<RlxDialect>();
  Operation *main = module.lookupSymbol("main");
  dialect->getModelAttrHelper().setAttr(
      main, b.getAttr<ModelAttr>(b.getStringAttr(name), b.getStringAttr(type),
                                 dims.getDictionary(b.getContext()),
                                 texts(findings.getAssumptions()),
                                 texts(findings.getWarnings())));
  // Even an empty list, since warnings without one are taken as questions.
  if (!findings.getWarnings().empty())
    dialect->getOpenQuestionsAttrHelper().setAttr(
        main, b.getArrayAttr(llvm::map_to_vector(
                  findings.getQuestions(),
                  [&](const Question &asked) { return toAttr(asked, b); })));
  if (!towers.empty())
    dialect->getTowersAttrHelper().setAttr(main, b.getArrayAttr(towers));
  dialect->getVersionAttrHelper().setAttr(
      module, b.getI64IntegerAttr(RlxDialect::currentVersion));
}

/// How hf_quant_config.json stands to the config's own `table`. Engines differ
/// in which they read.
static StringRef describeSidecar(const Field &sidecar, const Field &table) {
  if (!table.isTable())
    return sidecar.isTable() && sidecar["producer"] ? "alone" : "unsigned";
  return table["kv_cache_scheme"] || table["kv_cache_quant_algo"]
             ? "beside"
             : "beside_cacheless";
}

/// What an engine's rules may ask, and the graph does not show.
static void recordFacts(ModuleOp module, const Field &root, const Field &text,
                        const Quantization &quantization, Document *sidecar,
                        bool isGguf) {
  Builder b(module.getContext());
  NamedAttrList facts;
  auto addText = [&](StringRef name, StringRef value) {
    facts.append(name, b.getStringAttr(abbreviate(value)));
  };
  auto getText = [](const Field &field) {
    return field.isText() ? field.text() : "";
  };
  Field classes = root["architectures"];
  addText("class", classes.isList() && !classes.items().empty()
                       ? getText(classes.items().front())
                       : "");
  addText("wrapper_type", getText(root["model_type"]));
  addText("bidirectional", getText(text["use_bidirectional_attention"]));
  addText("quantizer", isGguf ? "gguf" : quantization.method);
  if (quantization.table.isTable())
    addText("packing", getText(quantization.table["format"]));
  if (sidecar)
    addText("sidecar",
            describeSidecar(sidecar->root(), root["quantization_config"].orElse(
                                                 text["quantization_config"])));
  for (auto [name, holds] : {std::pair("vision", !!root["vision_config"]),
                             {"remote_code", !!root["auto_map"]},
                             {"reordered", quantization.isReordered},
                             {"symmetric", quantization.isSymmetric}})
    facts.append(name, b.getBoolAttr(holds));
  b.getContext()
      ->getLoadedDialect<RlxDialect>()
      ->getCheckpointAttrHelper()
      .setAttr(module.lookupSymbol("main"),
               facts.getDictionary(b.getContext()));
}

namespace {
/// The files beside a config.json.
struct Companions {
  std::unique_ptr<Document> quantization;
  TensorList tensors;
  Findings findings;
  /// Null for a config.json.
  const Translation *translation = nullptr;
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
  if (companions.tensors.empty() && !listGgufModels(folder).empty())
    companions.findings.warn("The GGUF files beside config.json were not read; "
                             "give the path of one to import it.");
  return companions;
}

namespace {
/// The files from which one model is imported.
struct Importer {
  /// Null if the config has a fault, which its document then holds.
  Expected<OwningOpRef<ModuleOp>> attempt(Config &config);
  /// The key of the config within which the fault at this path lies.
  Field findKey(StringRef path) const;
  Error explainFault(Config &config);
  Expected<OwningOpRef<ModuleOp>> run();

  const ModelInput &input;
  MLIRContext *context;
  Document &document;
  Field root, text;
  const ArchitectureFiles &files;
  const ModelIdentity &identity;
  Architecture &architecture;
  const Companions &companions;
};
} // namespace

Expected<OwningOpRef<ModuleOp>> Importer::attempt(Config &config) {
  Document *sidecar = companions.quantization.get();
  auto takeOtherError = [&] {
    return sidecar && sidecar->hasError() ? sidecar->takeError()
                                          : architecture.takeError();
  };
  askOfIdentity(config, text, identity, architecture, files);
  for (const Field &list : architecture.getLists("assumptions"))
    for (const Field &sentence : list.items())
      config.assume(sentence.text());
  ModelSpec model = readModel(config, findUsualElement(companions.tensors));
  if (Error error =
          readTying(config, text, files).moveInto(model.tiedEmbeddings))
    return error;
  Quantization quantization = readQuantization(
      config, sidecar ? std::optional(sidecar->root()) : std::nullopt,
      model.element);
  if (document.hasError())
    return nullptr;
  if (Error error = takeOtherError())
    return error;

  OwningOpRef<ModuleOp> module = ModuleOp::create(
      FileLineColLoc::get(context, input.buffer->getBufferIdentifier(), 0, 0));
  Checkpoint checkpoint{model, architecture, quantization, companions.tensors,
                        root};
  ModuleMap leftOut = findLeftOut(model, architecture, root);
  exemptInertEntries(quantization, architecture, leftOut);
  buildModel(*module, checkpoint);
  askOfUnmatchedEntries(*module, checkpoint, config.findings);
  Towers towers = findTowers(checkpoint, config.findings, context);
  auto isLeftOut = [&](StringRef name) {
    return towers.tensors.contains(name) || leftOut.contains(name);
  };
  const Translation *translation = companions.translation;
  if (translation)
    translation->checkQueryScale(*module, config.findings);
  if (translation && translation->bindTensors)
    translation->bindTensors(*module, checkpoint, isLeftOut, config.findings);
  else if (!checkpoint.tensors.empty())
    checkTensors(*module, checkpoint, isLeftOut, config.findings);
  config.finish();
  if (document.hasError())
    return nullptr;
  if (Error error = takeOtherError())
    return error;

  describe(*module, input.name,
           identity.file == genericName ? text["model_type"].textOr("")
                                        : identity.file,
           config, towers.attributes);
  recordFacts(*module, root, text, quantization, sidecar,
              /*isGguf=*/translation && translation->bindTensors);
  return module;
}

Field Importer::findKey(StringRef path) const {
  bool isInText =
      text.getPath().empty() ||
      (path.consume_front(text.getPath()) && path.consume_front("."));
  return (isInText ? text : root)[path.take_front(path.find_first_of(".["))];
}

/// Where a needed key is absent, names those that it may go by.
Error Importer::explainFault(Config &config) {
  constexpr size_t mostNamed = 8;
  auto [path, cause] = *document.peekError();
  Field key = findKey(path);
  if (key || !(key.isNull() || cause.starts_with("missing")))
    return document.takeError();

  std::vector<Field> others = config.findLookalikes(config.nameKey(key));
  StringRef opening = "; these keys look like it: ";
  if (others.empty()) {
    opening = "; no key looks like it, and these numbers were not read: ";
    llvm::copy_if(config.findUnread(), std::back_inserter(others),
                  [](const Field &field) { return field.isNumber(); });
  }
  if (others.empty())
    return document.takeError();
  return document.errorAt(
      path,
      cause + opening +
          spellFields(ArrayRef(others).take_front(mostNamed), text.getPath()) +
          "; an architecture file can give the key's [spellings]");
}

/// An unknown model type may mean anything by a key. One that cannot be read is
/// set aside, unless there is no model without it.
Expected<OwningOpRef<ModuleOp>> Importer::run() {
  struct Fault {
    Field key;
    std::string path, cause;
  };
  std::vector<Fault> faults;
  while (true) {
    Config config(root, text, architecture, identity.isGuessed);
    config.findings = companions.findings;
    for (const Fault &fault : faults)
      config.setAside(fault.key, fault.cause);
    Expected<OwningOpRef<ModuleOp>> module = attempt(config);
    if (!module || *module)
      return module;

    auto [path, cause] = *document.peekError();
    Field key = findKey(path);
    for (const Fault &fault : faults)
      if (fault.key.getPath() == key.getPath())
        return document.errorAt(fault.path, fault.cause);
    if (!identity.isGuessed || !key)
      return explainFault(config);
    faults.push_back({key, path, cause});
    llvm::consumeError(document.takeError());
  }
}

static Expected<OwningOpRef<ModuleOp>>
importConfig(const ModelInput &input, Document &document, MLIRContext *context,
             Translation *translation = nullptr) {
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
  if (translation)
    architecture->refine(translation->takeArchitecture());
  Expected<Companions> companions =
      translation ? Companions{nullptr, std::move(translation->tensors),
                               translation->findings, translation}
                  : readCompanions(path);
  if (!companions)
    return companions.takeError();
  requireDecoder(root, text, *architecture);
  if (Error error = document.takeError())
    return error;
  return Importer{input, context,   document,      root,       text,
                  files, *identity, *architecture, *companions}
      .run();
}

Expected<OwningOpRef<ModuleOp>> rlx::importTranslation(const ModelInput &input,
                                                       Translation translation,
                                                       const Document &source,
                                                       MLIRContext *context) {
  return importConfig(input, *translation.takeConfig(source), context,
                      &translation);
}

Expected<OwningOpRef<ModuleOp>> rlx::importCheckpoint(const ModelInput &input,
                                                      MLIRContext *context) {
  if (input.kind == ModelInput::Kind::Gguf)
    return importGguf(input, context);
  Expected<TextFile> file = decodeText(input.buffer->getBufferIdentifier(),
                                       input.buffer->getBuffer());
  if (!file)
    return file.takeError();
  auto document = Document::parseJson(std::move(*file));
  if (!document)
    return document.takeError();
  return isMistralParams((*document)->root())
             ? importMistralParams(input, **document, context)
             : importConfig(input, **document, context);
}
