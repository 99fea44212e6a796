//===- ReadQuark.cpp - The configs of AMD's Quark -------------------------===//
// SPDX-License-Identifier: Apache-2.0

// Follows config.py and setup_config_per_layer of amd-quark 0.13, and quark.py
// of vLLM 0.36.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

static bool is(const Field &field, StringRef text) {
  return field.isText() && field.text() == text;
}

/// NVFP4 has two stages, of which the second quantizes the first one's scales.
static NumberFormat readStages(const Field &list, Reading &result) {
  std::vector<Field> stages = list.items();
  for (const Field &stage : stages)
    result.expectKeys(stage, "quark_tensor");
  if (stages.size() != 2 || !is(stages[0]["dtype"], "fp4") ||
      !is(stages[0]["qscheme"], "per_group") ||
      !is(stages[1]["dtype"], "fp8_e4m3") ||
      !is(stages[1]["qscheme"], "per_tensor") ||
      !stages[1]["is_scale_quant"].booleanOr(true)) {
    result.reject(list, "has stages that are not those of NVFP4");
    return spelled("fp8/tensor");
  }
  return readGrouped(Element::NVFP4, stages[0]["group_size"]);
}

static Element readElement(const Field &spec, Reading &result) {
  using enum Element;
  struct Type {
    StringRef name;
    /// With scales that are floats, and with powers of two.
    std::optional<Element> plain, microscaled;
  };
  static constexpr Type types[] = {
      {"fp8_e4m3", FP8, MXFP8},    {"fp8_e5m2", FP8E5M2, {}},
      {"fp6_e2m3", {}, MXFP6E2M3}, {"fp6_e3m2", {}, MXFP6E3M2},
      {"fp4", {}, MXFP4},          {"int8", Int8, {}},
      {"uint8", Int8, {}},         {"int4", Int4, {}},
      {"uint4", Int4, {}},         {"int3", Int3, {}},
      {"int2", Int2, {}},          {"uint2", Int2, {}}};
  auto names = llvm::map_to_vector(types, [](auto &type) { return type.name; });
  const Type &type = types[result.choose(spec["dtype"], names)];
  Field scales = spec["scale_format"];
  bool isMicroscaled =
      scales && result.choose(scales, {"float32", "e8m0"}) == 1;
  if (isMicroscaled && type.plain == FP8 && !is(spec["qscheme"], "per_group"))
    return FP8;
  std::optional<Element> element =
      isMicroscaled ? type.microscaled : type.plain;
  if (!element)
    result.reject(spec["dtype"], "is unknown with such scales");
  return element.value_or(FP8);
}

/// Unset if the tensor is not quantized.
static std::optional<NumberFormat> readFormat(const Field &spec,
                                              Reading &result) {
  if (spec.isList() && spec.items().size() == 1)
    return readFormat(spec.items().front(), result);
  if (spec.isList())
    return readStages(spec, result);
  if (!spec || is(spec["dtype"], "bfloat16") || is(spec["dtype"], "float16"))
    return std::nullopt;
  result.expectKeys(spec, "quark_tensor");
  Element element = readElement(spec, result);

  enum : uint8_t { Tensor, Channel, Group, Block };
  size_t scheme = result.choose(
      spec["qscheme"], {"per_tensor", "per_channel", "per_group", "per_block"});
  NumberFormat format{element, Scaling::Tensor};
  if (scheme == Block)
    format = readBlock(element, spec["block_size"]);
  else if (scheme != Tensor)
    format =
        readGrouped(element, scheme == Group ? spec["group_size"]
                                             : spec["group_size"].ignored());
  if (is(spec["scale_type"], "float8_e8m0fnu") ||
      is(spec["scale_format"], "e8m0"))
    format = withScale(format, Element::E8M0);
  if (stringify(element).starts_with("int") &&
      (!spec["symmetric"].booleanOr(true) ||
       spec["dtype"].text().starts_with("u")))
    format.zeroPoint = ZeroPoint::Packed;
  return format;
}

/// A weight's channels must be its outputs, and its groups lie along a row.
static void checkAxis(const Field &spec, Reading &result) {
  Field axis = spec.isTable() ? spec["ch_axis"] : spec.ignored();
  if (!axis)
    return;
  bool isOutputs = llvm::is_contained({"0", "-2"}, axis.spelling());
  if (is(spec["qscheme"], isOutputs ? "per_group" : "per_channel"))
    result.reject(axis, "scales a weight along its other dimension");
}

static std::optional<Scheme> readScheme(const Field &layer, Reading &result) {
  result.expectKeys(layer, "quark_layer");
  std::optional<NumberFormat> weight = readFormat(layer["weight"], result);
  Field input = layer["input_tensors"];
  std::optional<NumberFormat> activation = readFormat(input, result);
  if (!weight) {
    if (activation)
      result.doubt(input, "The quantizer rounds the inputs of weights that are "
                          "not quantized. They are priced unquantized.");
    return std::nullopt;
  }
  checkAxis(layer["weight"], result);

  Scheme scheme{
      *weight, {}, false, {{Values, "weight"}, {Scales, "weight_scale"}}};
  if (weight->element == Element::NVFP4)
    scheme.tensors.emplace_back(GlobalScale, "weight_scale_2");
  if (weight->zeroPoint != ZeroPoint::None)
    scheme.tensors.emplace_back(Zeros, "weight_zero_point");
  if (!activation)
    return scheme;
  scheme.activation = asActivation(*activation);
  bool isStatic = !input.oneOrMany().front()["is_dynamic"].booleanOr(false);
  scheme.isCalibrated = isStatic && activation->scaling == Scaling::Tensor;
  if (isStatic && !scheme.isCalibrated)
    result.reject(input, "has more than one static scale");
  return scheme;
}

/// The outputs of the K and V projections stand for the KV cache.
static void readOutputs(const Field &table, Reading &result) {
  GlobList cached(std::vector{table["export"]["kv_cache_group"]});
  auto readCache = [&](const Field &spec) {
    std::optional<NumberFormat> format = readFormat(spec, result);
    if (!format)
      return;
    bool isStatic = format->scaling == Scaling::Tensor;
    NumberFormat cache =
        isStatic ? NumberFormat{format->element} : asActivation(*format);
    if (result.cache.value_or(cache) != cache)
      result.reject(spec, "differs from that of the rest of the KV cache");
    result.cache = cache;
  };
  auto askOfOutputs = [&](const Field &spec) {
    if (spec)
      result.doubt(spec, "The quantizer rounds the outputs of projections "
                         "outside the KV cache. They are priced unquantized.");
  };

  Field own = table["kv_cache_quant_config"];
  for (StringRef name : own.keys())
    readCache(own[name]["output_tensors"]);
  Field layers = table["layer_quant_config"];
  for (StringRef name : layers.keys())
    if (Field spec = layers[name]["output_tensors"];
        own[name] || cached.matches(name))
      readCache(spec);
    else
      askOfOutputs(spec);
  askOfOutputs(table["global_quant_config"]["output_tensors"]);
}

/// Most algorithms only choose better values, or fold scales into weights.
static void readAlgorithms(const Field &list, Reading &result) {
  for (const Field &algorithm : list.oneOrMany()) {
    Field name = algorithm["name"];
    if (!llvm::is_contained({"awq", "gptq", "gptaq", "qronos", "autoround",
                             "smooth", "autosmoothquant"},
                            name.textOr("")))
      result.doubt(name, "The quantizer's algorithm '" +
                             abbreviate(name.textOr("")) +
                             "' may add work at run time, which is left out.");
  }
}

void rlx::readQuark(const Field &table, Reading &result) {
  result.targets = ModuleMap(Matching::WholeGlob);
  result.ignored = ModuleMap(Matching::WholeGlob);
  result.ignoreKeys.push_back("exclude");
  result.defaultKinds.push_back(ModuleKind::Head);
  result.expectKeys(table["export"], "quark_export");
  result.require(table["export"]["weight_format"], {"real_quantized"});
  result.require(table["export"]["pack_method"], {"reorder", "order"});
  readAlgorithms(table["algo_config"], result);

  result.defaultScheme = readScheme(table["global_quant_config"], result);
  Field types = table["layer_type_quant_config"];
  for (StringRef type : types.keys()) {
    std::optional<Scheme> scheme = readScheme(types[type], result);
    if (type == "Linear")
      result.defaultScheme = scheme;
    else if (type == "Embedding" && scheme)
      result.kindSchemes[ModuleKind::Embedding] = *scheme;
    else if (scheme)
      result.doubt(types[type], "The quantizer's class of modules '" +
                                    abbreviate(type) + "' is unknown.");
  }
  Field layers = table["layer_quant_config"];
  for (StringRef name : layers.keys())
    result.addTarget(name, layers[name], readScheme(layers[name], result));
  readOutputs(table, result);
}
