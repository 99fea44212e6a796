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

/// The text decoder's table: in a multimodal config, not the top level.
static Field findTextConfig(const Field &root) {
  Field outer = root["thinker_config"].orElse(root);
  for (StringRef key : {"text_config", "llm_config", "language_config"})
    if (outer[key])
      return outer[key];
  return outer;
}

static StringRef getClassName(const Field &table) {
  std::vector<Field> classes = table["architectures"].oneOrMany();
  return classes.empty() ? "" : classes.front().text();
}

/// Fails for a config that is not that of a whole decoder.
static void requireDecoder(const Field &root, const Field &text,
                           const Architecture &architecture) {
  if (root["peft_type"] || root["base_model_name_or_path"])
    root.fail("this is the config of an adapter, not of a model; give its base "
              "model, " +
              root["base_model_name_or_path"].spelling());
  StringRef type = text["model_type"].textOr("");
  if (getClassName(root).ends_with("ForMaskedLM") || text["type_vocab_size"] ||
      llvm::any_of(architecture.lookUp("encoder_types").items(),
                   [&](const Field &item) { return item.text() == type; }))
    text["model_type"].fail(
        "this is an encoder-only model; RLX imports decoders");
  if (text["is_encoder_decoder"].booleanOr(false))
    text["is_encoder_decoder"].fail(
        "this is an encoder-decoder model; RLX imports decoders");
}

namespace {
struct Identity {
  /// The architecture file to read the config by.
  std::string file;
  /// Empty if the config named that file's type.
  std::string warning;
};
} // namespace

static Expected<Identity> identify(const Field &root, const Field &text,
                                   const ArchitectureFiles &files) {
  StringRef type = text["model_type"].textOr(root["model_type"].textOr(""));
  StringRef className =
      getClassName(text).empty() ? getClassName(root) : getClassName(text);
  std::optional<std::string> byType = files.findType(type);
  std::optional<std::string> byClass = ArchitectureFiles::findClass(className);
  // The reference implementation of Mamba names no type.
  if (!byType && text["ssm_cfg"].isTable())
    return Identity{text["ssm_cfg"]["layer"].textOr("") == "Mamba2"
                        ? "mamba_ssm2"
                        : "mamba_ssm"};

  if (byType && byClass && byClass != byType) {
    Expected<Architecture> other = Architecture::load(*byClass, files);
    if (!other)
      return other.takeError();
    if (other->lookUp("mislabelled_as").textOr("") == type)
      return Identity{*byClass,
                      ("The model_type is " + type + ", but the class is " +
                       className + ", so it is read as " + *byClass + ".")
                          .str()};
  }
  if (byType)
    return Identity{*byType};
  std::string unknown =
      type.empty() ? "The config has no model_type"
                   : "The model_type '" + abbreviate(type) + "' is unknown";
  if (byClass)
    return Identity{*byClass, unknown + "; it is read as " + *byClass +
                                  ", to which its class belongs."};
  return Identity{
      "generic",
      unknown + ", so it is imported from its fields. What "
                "they do not show is taken to be as in "
                "Llama: RMS norms before each block, RoPE, "
                "gated MLPs, untied embeddings, and no biases or QK norms."};
}

/// Most wrappers own lm_head, so that their key decides, or their default.
static Expected<bool> readTying(Config &config, const Field &text,
                                const ArchitectureFiles &files) {
  constexpr StringRef key = "tie_word_embeddings";
  if (text.getPath().empty())
    return config.flag(key);
  const Field &root = config.getOuter();
  Field own = config.written(key);
  Field outer = root[key];
  std::optional<std::string> name =
      files.findType(root["model_type"].textOr(""));
  if (!name)
    return outer && !own ? outer.boolean() : config.flag(key);

  Expected<Architecture> wrapper = Architecture::load(*name, files);
  if (!wrapper)
    return wrapper.takeError();
  Field usual = wrapper->lookUp("wrapper_ties");
  if (!usual)
    return config.flag(key);
  if (!outer)
    config.assume(
        "The wrapper has no tie_word_embeddings, so its default decides: " +
        usual.spelling() + ".");
  return outer.orElse(usual).boolean();
}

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
  Expected<Identity> identity = identify(root, text, files);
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
