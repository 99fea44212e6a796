//===- ReadModelOpt.cpp - The configs of NVIDIA's ModelOpt ----------------===//
// SPDX-License-Identifier: Apache-2.0

// Follows torch/export of nvidia-modelopt 0.49, and modelopt.py of vLLM 0.36.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

namespace {
struct Algorithm {
  StringRef name, weight, activation;
};
} // namespace

static constexpr Algorithm algorithms[] = {
    {"FP8", "fp8/tensor", "fp8/tensor"},
    {"FP8_PER_CHANNEL_PER_TOKEN", "fp8/channel", "fp8/token"},
    // Despite "weight only", vLLM quantizes the activations for DeepGEMM.
    {"FP8_PB_WO", "fp8/block128x128", "fp8/g128"},
    {"FP8_PB_REAL", "fp8/block128x128", "fp8/g128"},
    {"FP8_BLOCK_SCALES", "fp8/block128x128", "fp8/g128"},
    {"W8A16_FP8", "fp8/tensor", ""},
    {"MXFP8", "mxfp8/g32", "mxfp8/g32"},
    {"MXFP4", "mxfp4/g32", "mxfp4/g32"},
    {"W4A16_MXFP4", "mxfp4/g32", ""},
    {"W4A8_MXFP4_FP8", "mxfp4/g32", "fp8/tensor"},
    {"NVFP4", "nvfp4/g16", "nvfp4/g16"},
    {"NVFP4_AWQ", "nvfp4/g16", "nvfp4/g16"},
    {"NVFP4_SVD", "nvfp4/g16", "nvfp4/g16"},
    {"W4A16_NVFP4", "nvfp4/g16", ""},
    {"W4A8_NVFP4_FP8", "nvfp4/g32", "fp8/tensor"},
    {"W4A16_AWQ", "int4/g128", ""},
    {"W4A8_AWQ", "int4/g128", "fp8/tensor"},
    {"W8A16", "int8/channel", ""},
    {"INT8_PB_WO", "int8/g128", ""},
    {"W8A8_SQ_PER_CHANNEL", "int8/channel", "int8/tensor"},
    {"Q8_0", "q8_0", ""},
    {"IQ1_S", "iq1_s", ""},
    {"IQ1_M", "iq1_m", ""},
    {"IQ2_XXS", "iq2_xxs", ""},
    {"IQ2_XS", "iq2_xs", ""},
    {"IQ2_S", "iq2_s", ""}};

static const Algorithm &findAlgorithm(const Field &name, Reading &result) {
  for (const Algorithm &algorithm : algorithms)
    if (name.text().equals_insensitive(algorithm.name))
      return algorithm;
  result.reject(name);
  return algorithms[0];
}

static void resize(NumberFormat &format, const Field &size) {
  if (format.scaling == Scaling::Block)
    format.tileRows = format.tileColumns = size.integer(1, limits::dimension);
  if (format.scaling == Scaling::Group)
    format = readGrouped(format.element, size);
}

static std::optional<Scheme> readScheme(const Field &table, Reading &result) {
  Field stated = table["quant_algo"];
  if (!stated || stated.text().equals_insensitive("MIXED_PRECISION"))
    return std::nullopt;
  auto [name, weight, activation] = findAlgorithm(stated, result);
  Scheme scheme{spelled(weight),
                {},
                activation.ends_with("tensor"),
                {{Values, "weight"}}};
  if (scheme.weight.isBlockFormat())
    return scheme;

  if (!activation.empty())
    scheme.activation = spelled(activation);
  if (Field size = table["group_size"]) {
    resize(scheme.weight, size);
    if (scheme.activation)
      resize(*scheme.activation, size);
  }
  if (weight.starts_with("int"))
    scheme.weight.scale = Element::F32;
  scheme.tensors.emplace_back(Scales, "weight_scale");
  if (scheme.weight.element == Element::NVFP4 || name == "W4A8_AWQ")
    scheme.tensors.emplace_back(GlobalScale, "weight_scale_2");

  if (table["has_zero_point"].booleanOr(false))
    result.reject(table["has_zero_point"]);
  if (name.contains("_SQ_") || table["pre_quant_scale"].booleanOr(false))
    result.config.assume(
        "The scales that smooth inputs (pre_quant_scale) are counted only "
        "where the checkpoint's list of tensors has them, since ModelOpt "
        "folds some into other weights.");
  if (name == "NVFP4_SVD")
    result.doubt(stated, "NVFP4_SVD adds a low-rank branch to each projection. "
                         "Its weights and GEMMs are left out.");
  return scheme;
}

void rlx::readModelOptLayers(const Field &table, Reading &result) {
  for (StringRef module : table["quantized_layers"].keys()) {
    Field own = table["quantized_layers"][module];
    result.expectKeys(own, "modelopt_layer");
    result.addTarget(module, own, readScheme(own, result));
  }
}

static NumberFormat readCacheAlgorithm(const Field &name, Reading &result) {
  // The bias of the affine form is one vector for each layer.
  static constexpr std::pair<StringRef, StringRef> formats[] = {
      {"FP8", "fp8"},
      {"INT8", "int8"},
      {"NVFP4", "nvfp4/g16"},
      {"NVFP4_AFFINE", "nvfp4/g16"}};
  for (auto [known, format] : formats)
    if (name.text().equals_insensitive(known))
      return spelled(format);
  if (name.text() == "FP8_K_NVFP4_V")
    result.doubt(name, "The KV cache has FP8 keys and NVFP4 values, but RLX "
                       "gives both one format. It is counted as FP8, which is "
                       "28% too large.");
  else
    result.reject(name);
  return spelled("fp8");
}

void rlx::readModelOptCache(const Field &table, Reading &result) {
  Field layers = table["kv_cache_quantized_layers"];
  for (StringRef module : layers.keys()) {
    Field own = layers[module];
    result.expectKeys(own, "modelopt_layer");
    std::optional<int64_t> layer = splitAtLayer(module).layer;
    if (layer && getCanonicalName(module).starts_with("model."))
      result.layerCaches[*layer] =
          readCacheAlgorithm(own["quant_algo"], result);
    else
      result.doubt(own, "The quantizer's KV cache '" + abbreviate(module) +
                            "' is in no layer of the model, and is left out.");
  }
  if (!layers.keys().empty())
    return;

  Field cache = table["kv_cache_quant_algo"].orElse(table["kv_cache_scheme"]);
  if (!cache.isTable()) {
    if (cache)
      result.cache = readCacheAlgorithm(cache, result);
    return;
  }
  bool isInteger =
      cache["type"] && result.choose(cache["type"], {"float", "int"}) == 1;
  int64_t bits = cache["num_bits"].integer(1, 32);
  if (bits != 8 && (bits != 4 || isInteger))
    result.reject(cache["num_bits"]);
  result.cache = spelled(isInteger ? "int8" : bits == 4 ? "nvfp4/g16" : "fp8");
}

void rlx::readModelOpt(const Field &table, Reading &result) {
  if (!table["quant_algo"] && !table["config_groups"].keys().empty()) {
    readCompressedTensors(table, result);
    // The entries are still ModelOpt's, which end in wildcards.
    result.ignored = ModuleMap(Matching::Parts);
    return;
  }
  result.defaultScheme = readScheme(table, result);
  readModelOptLayers(table, result);
  readModelOptCache(table, result);
  // ModelOpt lists lm_head whenever it lists anything and leaves it alone.
  if (llvm::any_of(result.ignoreKeys,
                   [&](StringRef key) { return !isOff(table[key]); }))
    result.defaultKinds.push_back(ModuleKind::Head);
}
