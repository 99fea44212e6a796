//===- ReadFp8.cpp - The FP8 and MXFP8 of model vendors -------------------===//
// SPDX-License-Identifier: Apache-2.0

// No library writes these checkpoints. The keys are those that transformers
// 5.17 reads in finegrained_fp8.py, and vLLM 0.36 in fp8.py, modelopt.py and
// deepseek_v4/quant_config.py.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

/// transformers takes an entry as a regular expression and vLLM as a whole
/// name. They disagree on `mlp.gate`, which to transformers is `mlp.gate_proj`
/// too, but which vendors list for the router.
static constexpr Matching vendorsRule = Matching::PartsOrExpression;

/// DeepSeek-V4 keeps its routed experts in MXFP4, and says so outside the
/// quantizer's table.
static void readExpertType(const Field &table, Reading &result) {
  Field type = table["store_dtype"]
                   .orElse(table["expert_dtype"])
                   .orElse(result.config["expert_dtype"]);
  if (!type || result.choose(type, {"fp8", "fp4", "mxfp4"}) == 0)
    return;
  Scheme &others = *result.defaultScheme;
  Scheme &experts = result.kindSchemes[ModuleKind::Experts] = others;
  experts.weight = spelled("mxfp4/g32");
  // Checkpoints with FP8 experts, such as DeepSeek-V3.2, store these in f32.
  if (table["scale_fmt"].spelling() == "\"ue8m0\"" &&
      others.weight.scaling == Scaling::Block)
    others.weight.scale = Element::E8M0;
}

/// ModelOpt may have quantized some modules again. Its ignore list then names
/// those that are still in FP8.
static void readRequantized(const Field &table, Reading &result) {
  result.require(table["quant_algo"], {"MIXED_PRECISION"});
  result.require(table["moe_quant_algo"], {"NVFP4"});
  result.ignoreKeys = {"modules_to_not_convert", "ignored_layers"};
  readModelOptCache(table, result);
  if (table["quantized_layers"])
    readModelOptLayers(table, result);
  else
    result.reject(table["quantized_layers"]);
}

void rlx::readFp8(const Field &table, Reading &result) {
  result.ignored = ModuleMap(vendorsRule);
  result.require(table["fmt"], {"e4m3", "float8_e4m3fn"});
  result.require(table["scale_fmt"], {"float", "ue8m0"});
  Field activations = table["activation_scheme"];
  Scheme scheme{spelled("fp8/tensor"), spelled("fp8/tensor"),
                activations &&
                    result.choose(activations, {"dynamic", "static"}) == 1};
  Field block = table["weight_block_size"];
  if (block)
    scheme.weight = readBlock(Element::FP8, block);
  if (block && !scheme.isCalibrated)
    scheme.activation = asActivation(scheme.weight);
  scheme.tensors = {{Values, "weight"},
                    {Scales, block ? "weight_scale_inv" : "weight_scale"}};
  result.defaultScheme = scheme;
  readExpertType(table, result);

  if (table["quant_algo"] || table["moe_quant_algo"])
    return readRequantized(table, result);
  if (Field cache = table["kv_cache_scheme"]) {
    result.require(cache, {"FP8", "fp8"});
    result.cache = spelled("fp8");
  }
}

void rlx::readMxfp8(const Field &table, Reading &result) {
  result.ignored = ModuleMap(vendorsRule);
  result.require(table["fmt"], {"e4m3", "float8_e4m3fn"});
  result.require(table["scale_fmt"], {"ue8m0"});
  result.require(table["activation_scheme"], {"dynamic"});
  if (Field block = table["weight_block_size"];
      block && readBlock(Element::FP8, block) != spelled("fp8/block1x32"))
    result.reject(block);
  result.defaultScheme = {spelled("mxfp8/g32"),
                          spelled("mxfp8/g32"),
                          false,
                          {{Values, "weight"}, {Scales, "weight_scale_inv"}}};
  readModelOptCache(table, result);

  if (!table["moe_quant_algo"])
    return;
  result.choose(table["moe_quant_algo"], {"NVFP4"});
  result.choose(table["moe_quant_format"], {"nvfp4-pack-quantized"});
  if (Field group = table["group_size"]; group && group.spelling() != "16")
    result.reject(group);
  result.kindSchemes[ModuleKind::Experts] = getPackedNvfp4();
}
