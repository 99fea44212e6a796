//===- ReadTransformers.cpp - What transformers quantizes itself ----------===//
// SPDX-License-Identifier: Apache-2.0

// Follows quantizers/ and integrations/ of transformers 5.17 and 4.57.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

void rlx::followTransformers(Reading &result, const Field &list,
                             Matching rule) {
  // A list replaces the default one, which holds the head.
  if (list)
    result.defaultKinds.push_back(ModuleKind::Head);
  Field version = result.config.getOuter()["transformers_version"];
  // Before version 5, a name also exempted the modules within it.
  if (version.isText() && version.text().starts_with("4."))
    return;
  result.ignored = ModuleMap(rule);
  if (!version.isText() || !result.config.getDims().contains("num_experts"))
    return;
  llvm::erase(result.defaultKinds, ModuleKind::Experts);
  result.config.assume(
      "This method quantizes linear layers, which routed experts are not in "
      "transformers " +
      abbreviate(version.text()) + ". They are taken to be unquantized.");
}

void rlx::readMxfp4(const Field &, Reading &result) {
  result.defaultScheme = {
      spelled("mxfp4/g32"),
      {},
      false,
      {{Values, "weight_blocks"}, {Scales, "weight_scales"}}};
  result.defaultKinds = {ModuleKind::Experts};
  // The entries of gpt-oss are both globs and regular expressions.
  result.ignored = ModuleMap(Matching::EitherEnd);
}

void rlx::readBitsAndBytes(const Field &table, Reading &result) {
  followTransformers(result, table["llm_int8_skip_modules"]);
  if (table["load_in_8bit"].booleanOr(
          table["_load_in_8bit"].booleanOr(false))) {
    result.defaultScheme = {spelled("int8/channel"),
                            spelled("int8/token"),
                            false,
                            {{Values, "weight"}, {Scales, "SCB"}}};
    result.defaultScheme->weight.scale = Element::F32;
    return;
  }
  Field type = table["bnb_4bit_quant_type"];
  Scheme scheme{spelled(type && result.choose(type, {"fp4", "nf4"}) == 1
                            ? "nf4/g64"
                            : "fp4/g64")};
  scheme.tensors = {{Values, "weight"}, {Scales, "weight.absmax"}};
  // Its own scales, one in 256, are left out.
  if (table["bnb_4bit_use_double_quant"].booleanOr(false))
    scheme.weight.scale = Element::Int8;
  result.defaultScheme = scheme;
}

void rlx::readFbgemm(const Field &table, Reading &result) {
  // Llama 4's experts are the only ones that it has a module for.
  Field type = result.config.getOuter()["model_type"];
  if (!type.isText() || !type.text().starts_with("llama4"))
    followTransformers(result, table["modules_to_not_convert"]);
  result.defaultScheme = {spelled("fp8/channel"),
                          spelled("fp8/token"),
                          false,
                          {{Values, "weight"}, {Scales, "weight_scale"}}};
}

void rlx::readBitNet(const Field &table, Reading &result) {
  followTransformers(result, table["modules_to_not_convert"]);
  Field layer = table["linear_class"], mode = table["quantization_mode"];
  bool readsMode =
      layer && result.choose(layer, {"bitlinear", "autobitlinear"}) == 1;
  if (mode && result.choose(mode, {"offline", "online"}) == 1 && readsMode)
    result.reject(mode, "rounds weights that are stored unquantized");
  if (table["use_rms_norm"].booleanOr(false))
    result.reject(table["use_rms_norm"], "adds a norm to each projection");
  result.defaultScheme = {withScale(spelled("ternary/tensor"), result.element),
                          spelled("int8/token"),
                          false,
                          {{Values, "weight"}, {Scales, "weight_scale"}}};
}
