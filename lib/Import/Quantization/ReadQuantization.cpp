//===- ReadQuantization.cpp - Choosing a quantizer's reader ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Reading.h"

#include "llvm/ADT/StringSwitch.h"

using namespace rlx;

/// An entry may use the name that engines give to projections that they fuse.
static void ignore(Reading &result, const Field &item) {
  result.ignored.add(item.text(), item);
  static constexpr std::pair<StringRef, StringRef> parts[] = {
      {"qkv_proj", "q_proj"},
      {"qkv_proj", "k_proj"},
      {"qkv_proj", "v_proj"},
      {"gate_up_proj", "gate_proj"},
      {"gate_up_proj", "up_proj"}};
  for (auto [fused, part] : parts)
    if (StringRef start = item.text(); start.consume_back(fused))
      result.ignored.add((start + part).str(), item, 0, /*isAlias=*/true);
}

/// Returns the list of `[quantizer_keys]` that the method's table is held to.
static StringRef readByMethod(const Field &method, Reading &result) {
  static constexpr std::pair<StringRef, void (*)(const Field &, Reading &)>
      readers[] = {{"auto-round", readAutoRound},
                   {"awq", readAwq},
                   {"bitnet", readBitNet},
                   {"bitsandbytes", readBitsAndBytes},
                   {"compressed-tensors", readCompressedTensors},
                   {"fbgemm_fp8", readFbgemm},
                   {"fp8", readFp8},
                   {"gptq", readGptq},
                   {"mxfp4", readMxfp4},
                   {"mxfp8", readMxfp8},
                   {"quark", readQuark},
                   {"torchao", readTorchao}};
  StringRef stated = llvm::StringSwitch<StringRef>(method.textOr(""))
                         .Case("compressed_tensors", "compressed-tensors")
                         .Case("intel/auto-round", "auto-round")
                         .Default(method.textOr(""));
  for (auto [name, read] : readers) {
    if (stated == name) {
      read(result.table, result);
      return name;
    }
  }
  result.reject(method);
  return {};
}

static void readIgnored(Reading &result) {
  // An unknown quantizer may give these keys another form.
  bool isStrict = result.rejected.empty();
  for (StringRef key : result.ignoreKeys)
    if (Field list = result.table[key]; isStrict || list.isList())
      for (const Field &item : list.items())
        if (isStrict || item.isText())
          ignore(result, item);
}

static void askOfRejected(Reading &result) {
  Config &config = result.config;
  for (const auto &[value, cause] : result.rejected) {
    std::string what = !value           ? "quantizer"
                       : value.isText() ? abbreviate(value.text())
                                        : value.spelling();
    StringRef path = value.getPath();
    std::string key = path.substr(path.rfind('.') + 1).str();
    Question question{
        QuestionKind::Quantization,
        value ? (Twine(key) + "=" + what).str() : key,
        (value ? (Twine("The quantizer's ") + key + " '" + what + "' " + cause)
                     .str()
               : "The quantizer has no " + key) +
            ", so nothing is known of the formats and kernels of the weights "
            "that it touches. They are priced as if they were not quantized.",
        "quantization"};
    if (!result.unknown)
      result.unknown = {what, question.name};
    config.findings.ask(std::move(question));
  }
  bool namesWeights = result.defaultScheme || !result.schemes.empty() ||
                      !result.kindSchemes.empty();
  if (!result.unknown && !namesWeights && !result.cache &&
      result.layerCaches.empty()) {
    result.unknown = {"quantizer", "quantization_config"};
    config.findings.ask(
        {QuestionKind::Quantization, result.unknown->question,
         "The config declares a quantizer, but gives no format for any weight "
         "or for the KV cache. A file such as hf_quant_config.json may be "
         "missing. The weights are priced as if they were not quantized.",
         "quantization"});
  }
  if (!result.unknown)
    return;
  result.cache.reset();
  result.layerCaches.clear();
  if (!namesWeights)
    result.defaultScheme.emplace();
}

static void askOfOtherKeys(const Reading &result) {
  Config &config = result.config;
  auto isOwnKey = [&](StringRef key) {
    Field value = result.table[key];
    // MLX lists modules beside its settings.
    if (result.isMlx)
      return value.isTable() || value.isBoolean();
    // These leave their own settings in the tables of other methods.
    return (result.table["autoround_version"] &&
            config.isListed("quantizer_keys.auto-round", key)) ||
           (result.table["quant_algo"] &&
            config.isListed("quantizer_keys.modelopt", key));
  };
  for (const auto &[table, list] : result.tables) {
    bool isOutermost = table.getPath() == result.table.getPath();
    config.askOfOtherKeys(table, ("quantizer_keys." + list).str(),
                          [&](StringRef key) {
                            return !(isOutermost && isOwnKey(key)) &&
                                   !config.isListed("quantization_keys", key);
                          });
  }
}

static bool areEqual(const Field &a, const Field &b) {
  if (a.isTable() && b.isTable())
    return a.keys() == b.keys() && llvm::all_of(a.keys(), [&](StringRef key) {
             return areEqual(a[key], b[key]);
           });
  if (a.isList() && b.isList())
    return std::ranges::equal(a.items(), b.items(), areEqual);
  return a.spelling() == b.spelling();
}

static void stateAssumptions(Config &config, const Quantization &result) {
  config.assume(
      llvm::is_contained(result.defaultKinds, ModuleKind::Head)
          ? "Routers are not quantized, nor embeddings unless the config names "
            "them; lm_head is, unless it is ignored or tied."
          : "Routers are not quantized, nor embeddings and lm_head unless the "
            "config names them.");
  if (result.table["desc_act"].booleanOr(false))
    config.assume("The order of groups (desc_act) is taken to cost nothing, "
                  "and to allow any sharding.");
}

static bool isModelOpt(const Field &table, const Field &method) {
  if (method.textOr("").starts_with("modelopt"))
    return true;
  // An FP8 checkpoint of which it has quantized a part again is still FP8.
  Field algorithm = table["quant_algo"];
  return algorithm &&
         !(method.textOr("") == "fp8" && table["weight_block_size"] &&
           algorithm.text() == "MIXED_PRECISION");
}

/// Engines follow the config's method, and pass over a file that says more.
static void askOfSidecar(const Field &sidecar, Reading &result) {
  Field algorithm = sidecar["quantization"].orElse(sidecar)["quant_algo"];
  StringRef name = algorithm.textOr("");
  if (name.empty() || name == result.table["quant_algo"].textOr("") ||
      (name.starts_with("FP8") && result.table["quant_method"].text() == "fp8"))
    return;
  result.doubt(algorithm, "hf_quant_config.json and config.json declare "
                          "different quantizers; that of config.json is read.");
}

static void noteMethod(StringRef keyList, const Field &method,
                       Reading &result) {
  result.method = keyList == "modelopt" || !method.isText()
                      ? keyList.str()
                      : method.text().lower();
  const Field &table = result.table;
  result.isSymmetric = table["sym"].spelling() != "false";
  // One group for each row leaves nothing to scatter.
  result.isReordered = table["desc_act"].spelling() == "true" &&
                       table["group_size"].spelling() != "-1";
  if (Field groups = table["config_groups"]; groups.isTable())
    for (StringRef name : groups.keys())
      if (groups[name].isTable() && groups[name]["weights"].isTable())
        result.isReordered |= llvm::is_contained(
            {"true", "\"group\"", "\"dynamic\""},
            StringRef(groups[name]["weights"]["actorder"].spelling()));
}

Quantization rlx::readQuantization(Config &config, std::optional<Field> sidecar,
                                   Element element) {
  Field declared = config.inherited("quantization_config");
  if (Field outer = config.getOuter()["quantization_config"];
      outer && outer.getPath() != declared.getPath() &&
      !areEqual(outer, declared))
    config.findings.ask({QuestionKind::Quantization, "quantization_config",
                         "The wrapper and its text config declare different "
                         "quantizers; that of the text config is read.",
                         "quantization"});
  if (declared.isText()) {
    Reading result(config, declared, element);
    result.reject(declared);
    askOfRejected(result);
    return std::move(result);
  }
  Field method = declared["quant_method"];
  bool usesSidecar =
      sidecar && (!method || method.text().starts_with("modelopt"));
  Reading result(config,
                 usesSidecar ? (*sidecar)["quantization"].orElse(*sidecar)
                             : declared,
                 element);
  const Field &table = result.table;
  if (table.keys().empty() && declared.keys().empty()) {
    // A dequantized DeepSeek-V4 keeps this key, which only its quantizer reads.
    config["expert_dtype"].textOr("");
    return std::move(result);
  }

  StringRef keyList;
  if (usesSidecar || isModelOpt(table, method)) {
    keyList = "modelopt";
    result.require(method,
                   {"modelopt", "modelopt_fp4", "modelopt_fp8", "modelopt_int8",
                    "modelopt_mixed", "modelopt_mxfp8", "fp8"});
    readModelOpt(table, result);
  } else if (!method && table["bits"]) {
    keyList = "mlx";
    readMlx(table, result);
  } else {
    keyList = readByMethod(method, result);
  }
  noteMethod(keyList, method, result);
  result.expectKeys(table, keyList);
  result.expectKeys(declared, keyList);

  readIgnored(result);
  askOfRejected(result);
  // The keys of an unknown quantizer would only repeat that question.
  if (result.unknown)
    return std::move(result);

  if (!result.isMlx)
    stateAssumptions(config, result);
  if (sidecar && !usesSidecar)
    askOfSidecar(*sidecar, result);
  askOfOtherKeys(result);
  return std::move(result);
}
