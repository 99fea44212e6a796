//===- MistralParams.cpp - Mistral's params.json --------------------------===//
// SPDX-License-Identifier: Apache-2.0

// This follows vLLM, from which data/mistral/params.toml has the names.

#include "MistralParams.h"

#include "Rlx/Catalog/Builtin.h"
#include "Translation.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;
namespace json = llvm::json;

bool rlx::isMistralParams(const Field &root) {
  if (!root.isTable() || !root["dim"] || !root["n_layers"] ||
      root["hidden_size"])
    return false;
  Field type = root["model_type"];
  return !type || (type.isText() &&
                   llvm::is_contained({"transformer", "mamba"}, type.text()));
}

namespace {
class Translator {
public:
  Translator(const Field &root, const Field &rules)
      : root(root), rules(rules) {}

  Translation run();

private:
  /// The value at a path such as `moe.num_experts`, which is taken as read.
  Field take(StringRef path);
  Field chooseKind();
  void addWindows();
  void addRope(bool isLatent);
  void addQuantization();
  void addOtherKeys();

  Field root, rules;
  llvm::StringSet<> readKeys, readTables;
  Translation result;
};
} // namespace

Field Translator::take(StringRef path) {
  readKeys.insert(path);
  auto [name, member] = path.split('.');
  if (member.empty())
    return root[name];
  readTables.insert(name);
  return root[name][member];
}

Field Translator::chooseKind() {
  if (take("model_type").textOr("") == "mamba")
    return rules["mamba"];
  if (!isOff(root["qk_nope_head_dim"]))
    return rules["latent"];
  return rules[isOff(root["moe"]) ? "dense" : "mixture"];
}

/// A list of windows repeats over the layers, with null for a full layer.
void Translator::addWindows() {
  if (!root["sliding_window"].isList())
    return;
  Field list = take("sliding_window");
  std::vector<Field> windows = list.items();
  if (windows.empty())
    return;
  int64_t layers = root["n_layers"].integer(1, limits::layers);
  if (layers % std::ssize(windows) != 0)
    return list.expected("a list whose length divides the " + Twine(layers) +
                         " layers");
  json::Array types;
  for (int64_t layer = 0; layer < layers; ++layer)
    types.push_back(windows[layer % windows.size()] ? "sliding_attention"
                                                    : "full_attention");
  result.set("layer_types", std::move(types), list.getPath());

  llvm::erase_if(windows, [](const Field &window) { return !window; });
  for (const Field &window : windows)
    if (window.spelling() != windows.front().spelling())
      window.expected("null or " + windows.front().spelling() +
                      ", since all sliding layers have one window");
  if (!windows.empty())
    result.copy("sliding_window", windows.front());
}

void Translator::addRope(bool isLatent) {
  if (!isOff(root["llama_4_scaling"]))
    result.queryScaleKey = "llama_4_scaling";
  if (isOff(root["yarn"]))
    return;
  json::Object rope{{"rope_type", "yarn"}};
  for (StringRef key : rules["rope"].keys()) {
    Field value = take(rules["rope"][key].text());
    if (value)
      rope[key.str()] = value.copy();
    result.origins[("rope_parameters." + key).str()] = value.getPath();
  }
  // MLA corrects the scale of its scores instead of that of its rotations.
  if (!take("yarn.apply_scale").booleanOr(true))
    rope["attention_factor"] = 1;
  else if (isLatent)
    rope["mscale"] = rope["mscale_all_dim"] = 1;
  // A config has one length for both, so another stays unread.
  constexpr StringRef length = "original_max_position_embeddings";
  if (root["llama_4_scaling"][length].spelling() ==
      root["yarn"][length].spelling())
    take(("llama_4_scaling." + length).str());
  result.set("rope_parameters", std::move(rope), "yarn");
}

void Translator::addQuantization() {
  Field table = root["quantization"];
  if (isOff(table))
    return;
  if (table["qformat_weight"].textOr("") != "fp8_e4m3") {
    json::Value settings = take("quantization").copy();
    if (table["quant_method"].textOr("").equals_insensitive(
            "compressed_tensors"))
      (*settings.getAsObject())["quant_method"] = "compressed-tensors";
    return result.set("quantization_config", std::move(settings),
                      table.getPath());
  }

  take("quantization.qformat_weight");
  Field inputs = take("quantization.qscheme_act");
  Field weights = take("quantization.qscheme_weight");
  enum Scales : uint8_t { Tensor, Block, None };
  size_t scales =
      inputs ? inputs.choice({"TENSOR", "BLOCK", "NO_SCALES"}) : size_t{Tensor};
  if ((weights && weights.choice({"TENSOR", "BLOCK"}) == Block) !=
      (scales == Block))
    table.fail("BLOCK must be the scheme of both weights and activations, or "
               "of neither");
  if (table["qdynamic_act"].booleanOr(false) == (scales != Tensor))
    take("quantization.qdynamic_act");

  json::Object settings{
      {"quant_method", "fp8"},
      {"activation_scheme", scales == Tensor ? "static" : "dynamic"}};
  bool hasPowers = take("quantization.use_ue8m0_for_qscales").booleanOr(false);
  if (scales == Block) {
    settings["weight_block_size"] = json::Array{
        take("quantization.block_size_out").integer(1, limits::dimension),
        take("quantization.block_size_in").integer(1, limits::dimension)};
    if (hasPowers)
      settings["scale_fmt"] = "ue8m0";
  }
  result.set("quantization_config", std::move(settings), table.getPath());
}

/// These keep their names, under which the importer reads them or asks.
void Translator::addOtherKeys() {
  auto add = [&](const Field &field) {
    if (!readKeys.contains(field.getPath()))
      result.config.try_emplace(field.getPath().str(), field.copy());
  };
  for (StringRef key : root.keys()) {
    if (!readTables.contains(key))
      add(root[key]);
    else
      for (StringRef member : root[key].keys())
        add(root[key][member]);
  }
}

Translation Translator::run() {
  Field kind = chooseKind();
  result.set("model_type", kind["model_type"].copy(), "model_type");
  for (const Field &entry : {rules, kind}) {
    result.refine(entry);
    for (StringRef key : entry["config"].keys())
      result.copy(key, take(entry["config"][key].text()));
  }
  if (!root["n_kv_heads"] && root["n_heads"])
    result.copy("num_key_value_heads", root["n_heads"]);
  if (Field question = kind["question"])
    result.findings.ask({QuestionKind::ModelType,
                         kind.getPath().str(),
                         question.text().str(),
                         "model type",
                         {"*"}});
  addWindows();
  addRope(kind.getPath() == "latent");
  addQuantization();
  addOtherKeys();
  return std::move(result);
}

/// The name that transformers has for a tensor of the decoder.
static std::string renameTensor(StringRef name, const Field &rules) {
  for (const Field &wrapper : rules["wrappers"].items())
    name.consume_front(wrapper.text());
  auto [first, rest] = name.split('.');
  Field root = rules["roots"][first];
  if (!root)
    return name.str();
  std::string renamed = root.text().str();
  for (StringRef part : llvm::split(rest, '.')) {
    StringRef own = rules["tensors"][part].textOr(part);
    // Experts are within the MLP in some checkpoints, and beside it in others.
    if (StringRef(renamed).ends_with(".mlp"))
      own.consume_front("mlp.");
    renamed += "." + own.str();
  }
  return renamed;
}

static Error addTensors(StringRef path, const Field &root, const Field &rules,
                        Translation &translation) {
  // Under another name it is a loose file, not part of a checkpoint.
  if (llvm::sys::path::filename(path) != "params.json")
    return Error::success();
  Expected<TensorList> tensors = readTensorList(
      path.contains('/') ? llvm::sys::path::parent_path(path) : ".",
      "consolidated");
  if (!tensors)
    return tensors.takeError();
  bool hasBlocks = root["quantization"]["qscheme_weight"].textOr("") == "BLOCK";
  for (auto &[name, tensor] : *tensors) {
    std::string renamed = renameTensor(name, rules);
    if (hasBlocks && renamed.ends_with(".weight_scale"))
      renamed += "_inv";
    translation.tensors[renamed] = std::move(tensor);
  }
  return Error::success();
}

Expected<OwningOpRef<ModuleOp>>
rlx::importMistralParams(const ModelInput &input, Document &document,
                         MLIRContext *context) {
  auto rules = parseBuiltinFile("mistral", "params", "rlx.mistral/1");
  Translation translation = Translator(document.root(), rules->root()).run();
  if (Error error = addTensors(input.buffer->getBufferIdentifier(),
                               document.root(), rules->root(), translation))
    return error;
  if (Error error = document.takeError())
    return error;
  return importTranslation(input, std::move(translation), document, context);
}
