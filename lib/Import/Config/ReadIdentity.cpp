//===- ReadIdentity.cpp - Which model a config describes ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

using namespace rlx;

Field rlx::findTextConfig(const Field &root) {
  Field outer = root["thinker_config"].orElse(root);
  for (StringRef key : {"text_config", "llm_config", "language_config"})
    if (outer[key])
      return outer[key];
  return outer;
}

StringRef rlx::getClassName(const Field &table) {
  std::vector<Field> classes = table["architectures"].oneOrMany();
  return classes.empty() ? "" : classes.front().text();
}

void rlx::requireDecoder(const Field &root, const Field &text,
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

static std::string findMambaFile(const Field &text) {
  return text["ssm_cfg"]["layer"].textOr("") == "Mamba2" ? "mamba_ssm2"
                                                         : "mamba_ssm";
}

Expected<ModelIdentity> rlx::identify(const Field &root, const Field &text,
                                      const ArchitectureFiles &files) {
  StringRef type = text["model_type"].textOr(root["model_type"].textOr(""));
  // A wrapper's class says nothing of a text config that has a type.
  StringRef className = getClassName(text).empty() && !text["model_type"]
                            ? getClassName(root)
                            : getClassName(text);
  // Within its own wrapper, a decoder has the wrapper's names for its modules.
  StringRef wrapper = root["model_type"].textOr("");
  std::optional<std::string> byType = files.findType(
      type == (wrapper + "_text").str() && !files.isUsers(type) ? wrapper
                                                                : type);
  std::optional<std::string> byClass = ArchitectureFiles::findClass(className);
  // The reference implementation of Mamba names no type.
  if (type.empty() && text["ssm_cfg"].isTable())
    return ModelIdentity{findMambaFile(text)};

  if (byType && byClass && byClass != byType) {
    Expected<Architecture> other = Architecture::load(*byClass, files);
    if (!other)
      return other.takeError();
    if (other->lookUp("mislabelled_as").textOr("") == type)
      return ModelIdentity{*byClass, ("The model_type is " + type +
                                      ", but the class is " + className +
                                      ", so it is read as " + *byClass + ".")
                                         .str()};
  }
  if (byType)
    return ModelIdentity{*byType};
  // Some checkpoints name only their class, which their file then lists.
  if (std::optional<std::string> owner =
          type.empty() ? ArchitectureFiles::findUntyped(className)
                       : std::nullopt)
    return ModelIdentity{*owner};
  std::string unknown =
      type.empty() ? "The config has no model_type"
                   : "The model_type '" + abbreviate(type) + "' is unknown";
  if (byClass)
    return ModelIdentity{*byClass,
                         unknown + "; it is read as " + *byClass +
                             ", to which its class belongs.",
                         /*isGuessed=*/true};
  if (text["ssm_cfg"].isTable())
    return ModelIdentity{findMambaFile(text),
                         unknown + "; it is read as Mamba, whose keys it has.",
                         /*isGuessed=*/true};
  return ModelIdentity{
      genericName.str(),
      unknown + ", so it is imported from its fields. What "
                "they do not show is taken to be as in "
                "Llama: RMS norms before each block, RoPE, "
                "gated MLPs, untied embeddings, and no biases or QK norms.",
      /*isGuessed=*/true};
}

static bool isListed(const Field &list, StringRef text) {
  return llvm::is_contained(readTexts(list.items()), text);
}

void rlx::askOfIdentity(Config &config, const Field &text,
                        const ModelIdentity &identity,
                        const Architecture &architecture,
                        const ArchitectureFiles &files) {
  auto ask = [&](StringRef name, const Twine &detail) {
    config.findings.ask({QuestionKind::ModelType,
                         abbreviate(name),
                         detail.str(),
                         "model type",
                         {"*"}});
  };
  const Field &root = config.getOuter();
  StringRef outerType = root["model_type"].textOr("");
  StringRef type = text["model_type"].textOr(outerType);
  if (identity.isGuessed)
    ask(type.empty() ? "(none)" : type, identity.warning);
  else if (!identity.warning.empty())
    config.findings.warn(identity.warning);

  bool isWrapperKnown =
      outerType.empty() || outerType == type || files.findType(outerType);
  if (!isWrapperKnown)
    ask(outerType, "The wrapper's model_type '" + abbreviate(outerType) +
                       "' is unknown, so it is taken to run its text config "
                       "unchanged.");

  // Engines choose the modelling code by the class, and transformers by the
  // type.
  for (const auto &[table, own] : {std::pair(root, outerType), {text, type}}) {
    StringRef name = getClassName(table);
    if (name.empty() || own.empty() || identity.isGuessed || !isWrapperKnown ||
        files.isUsers(identity.file) || files.isUsers(own))
      continue;
    if (!isClassOf(name, own) && !isClassOf(name, identity.file) &&
        !isListed(architecture.lookUp("classes"), name))
      ask(name, "The class " + abbreviate(name) + " is not one of the type " +
                    own + ", by which the config is read.");
    else if (!name.ends_with("CausalLM") && !name.ends_with("Generation") &&
             !name.ends_with("LMHeadModel"))
      ask(name,
          "The head of " + abbreviate(name) + " is taken to be an lm_head.");
  }
}

/// Most wrappers own lm_head, so that their key decides, or their default.
Expected<bool> rlx::readTying(Config &config, const Field &text,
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
  if (usual.isText() && usual.text() == "either")
    return config.flag(key) || outer.booleanOr(false);
  if (!outer)
    config.assume(
        "The wrapper has no tie_word_embeddings, so its default decides: " +
        usual.spelling() + ".");
  return outer.orElse(usual).boolean();
}
