//===- ReadTorchao.cpp - The configs of torchao ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

// Follows quant_api.py and core/config.py of torchao 0.18, and
// quantizer_torchao.py of transformers 5.17. An object is saved as a table
// with its class in `_type` and its members in `_data`.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

/// An enumerator or a dtype, which may also be saved as plain text.
static Field unwrap(const Field &object) {
  return object.isTable() ? object["_data"] : object;
}

static NumberFormat readGranularity(Element element, const Field &granularity,
                                    Scaling absent, Reading &result) {
  if (!granularity)
    return {element, absent};
  Field data = granularity["_data"];
  enum : uint8_t { Tensor, Row, Token, Axis, Group, Block };
  switch (result.choose(
      granularity["_type"],
      {"PerTensor", "PerRow", "PerToken", "PerAxis", "PerGroup", "PerBlock"})) {
  case Tensor:
    return {element, Scaling::Tensor};
  case Group:
    return readGrouped(element, data["group_size"]);
  case Block:
    return readBlock(element, data["block_size"]);
  default:
    if (data["axis"] && data["axis"].spelling() != "0")
      result.reject(data["axis"]);
    if (data["dim"] && data["dim"].spelling() != "-1")
      result.reject(data["dim"]);
    return {element, Scaling::Channel};
  }
}

static Scheme getScheme(NumberFormat weight,
                        std::optional<NumberFormat> activation = {}) {
  Scheme scheme{weight,
                activation,
                false,
                {{Values, "_weight_qdata"}, {Scales, "_weight_scale"}}};
  if (weight.zeroPoint != ZeroPoint::None)
    scheme.tensors.emplace_back(Zeros, "_weight_zero_point");
  return scheme;
}

/// One granularity is for both; a list has that of the activations first.
static Scheme readBoth(Element input, Element weight, const Field &granularity,
                       Scaling absent, Reading &result) {
  std::vector<Field> both = granularity.oneOrMany();
  if (both.empty())
    both.push_back(granularity);
  return getScheme(
      withScale(readGranularity(weight, both.back(), absent, result),
                Element::F32),
      asActivation(readGranularity(input, both.front(), absent, result)));
}

static Element readFloat8(const Field &dtype, Reading &result) {
  return dtype && result.choose(unwrap(dtype),
                                {"float8_e4m3fn", "float8_e5m2"}) == 1
             ? Element::FP8E5M2
             : Element::FP8;
}

static Scheme readFloat8Weights(const Field &data, Reading &result) {
  return getScheme(readGranularity(readFloat8(data["weight_dtype"], result),
                                   data["granularity"], Scaling::Channel,
                                   result));
}

static Scheme readFloat8Both(const Field &data, Reading &result) {
  result.require(unwrap(data["packing_format"]), {"PLAIN", "plain"});
  return readBoth(readFloat8(data["activation_dtype"], result),
                  readFloat8(data["weight_dtype"], result), data["granularity"],
                  Scaling::Tensor, result);
}

static Scheme readInt8Weights(const Field &data, Reading &result) {
  NumberFormat format =
      data["group_size"] ? readGrouped(Element::Int8, data["group_size"])
                         : readGranularity(Element::Int8, data["granularity"],
                                           Scaling::Channel, result);
  return getScheme(withScale(format, Element::F32));
}

static Scheme readInt8Both(const Field &data, Reading &result) {
  return readBoth(Element::Int8, Element::Int8, data["granularity"],
                  Scaling::Channel, result);
}

static Scheme readInt4Weights(const Field &data, Reading &result) {
  NumberFormat format = data["group_size"]
                            ? readGrouped(Element::Int4, data["group_size"])
                            : spelled("int4/g128");
  format = withScale(format, result.element);
  format.zeroPoint = ZeroPoint::Offset;
  Scheme scheme = getScheme(format);
  if (Field packing = unwrap(data["int4_packing_format"]);
      packing &&
      result.choose(packing, {"TILE_PACKED_TO_4D", "tile_packed_to_4d", "PLAIN",
                              "plain", "PRESHUFFLED", "preshuffled"}) < 2)
    scheme.tensors = {{Values, "_weight_qdata"},
                      {Zeros, "_weight_scale_and_zero"}};
  return scheme;
}

static Scheme readFloat8Int4(const Field &, Reading &result) {
  return getScheme(withScale(spelled("int4/g128"), result.element),
                   spelled("fp8/token"));
}

/// Integers of any width are stored, and read by kernels, as whole bytes.
static NumberFormat readAnyIntegers(const Field &data, StringRef prefix,
                                    Reading &result) {
  result.require(unwrap(data["intx_packing_format"]),
                 {"UNPACKED_TO_INT8", "unpacked_to_int8"});
  NumberFormat format = withScale(
      readGranularity(Element::Int8, data[(prefix + "granularity").str()],
                      Scaling::Channel, result),
      result.element);
  if (unwrap(data[(prefix + "mapping_type").str()]).textOr("") == "ASYMMETRIC")
    format.zeroPoint = ZeroPoint::Packed;
  return format;
}

static Scheme readIntxWeights(const Field &data, Reading &result) {
  return getScheme(readAnyIntegers(data, "", result));
}

static Scheme readInt8Intx(const Field &data, Reading &result) {
  if (!data["weight_granularity"])
    result.reject(data["weight_granularity"]);
  return getScheme(readAnyIntegers(data, "weight_", result),
                   spelled("int8/token"));
}

static Scheme readMicroscaled(const Field &data, Reading &result) {
  Field dtype = unwrap(data["weight_dtype"]);
  bool isFp4 =
      dtype && result.choose(dtype, {"float8_e4m3fn", "float4_e2m1fn_x2"}) == 1;
  NumberFormat format = spelled(isFp4 ? "mxfp4/g32" : "mxfp8/g32");
  if (Field size = data["block_size"])
    format = readGrouped(format.element, size);
  return getScheme(format, format);
}

static Scheme readNvfp4Weights(const Field &data, Reading &) {
  Scheme scheme = getScheme(spelled("nvfp4/g16"));
  if (data["use_dynamic_per_tensor_scale"].booleanOr(true))
    scheme.tensors.emplace_back(GlobalScale, "_weight_per_tensor_scale");
  return scheme;
}

static Scheme readNvfp4Both(const Field &data, Reading &result) {
  Scheme scheme = readNvfp4Weights(data, result);
  scheme.activation = scheme.weight;
  return scheme;
}

static std::optional<Scheme> readScheme(const Field &object, Reading &result) {
  static constexpr std::pair<StringRef, Scheme (*)(const Field &, Reading &)>
      readers[] = {
          {"Float8WeightOnlyConfig", readFloat8Weights},
          {"Float8DynamicActivationFloat8WeightConfig", readFloat8Both},
          {"Float8DynamicActivationInt4WeightConfig", readFloat8Int4},
          {"Int4WeightOnlyConfig", readInt4Weights},
          {"Int8WeightOnlyConfig", readInt8Weights},
          {"Int8DynamicActivationInt8WeightConfig", readInt8Both},
          {"Int8DynamicActivationIntxWeightConfig", readInt8Intx},
          {"IntxWeightOnlyConfig", readIntxWeights},
          {"MXDynamicActivationMXWeightConfig", readMicroscaled},
          {"NVFP4WeightOnlyConfig", readNvfp4Weights},
          {"NVFP4DynamicActivationNVFP4WeightConfig", readNvfp4Both}};
  if (!object)
    return std::nullopt;
  result.expectKeys(object["_data"], "torchao_config");
  auto names = llvm::to_vector(llvm::make_first_range(readers));
  return readers[result.choose(object["_type"], names)].second(object["_data"],
                                                               result);
}

/// A key is the name of a module or of its weight, or an expression that must
/// match all of either.
static void readByName(const Field &data, bool hasEmbeddings, Reading &result) {
  Field configs = isOff(data["fqn_to_config"]) ? data["module_fqn_to_config"]
                                               : data["fqn_to_config"];
  result.targets = ModuleMap(Matching::WholeName);
  for (StringRef key : configs.keys()) {
    std::optional<Scheme> scheme = readScheme(configs[key], result);
    if (key == "_default") {
      result.defaultScheme = scheme;
      if (hasEmbeddings)
        result.defaultKinds.push_back(ModuleKind::Embedding);
      continue;
    }
    StringRef module = key;
    if (!module.consume_back("\\.weight"))
      module.consume_back(".weight");
    result.addTarget(module.consume_front("re:") ? "re:(" + module.str() + ")$"
                                                 : module.str(),
                     configs[key], scheme);
  }
}

void rlx::readTorchao(const Field &table, Reading &result) {
  Field list = table["modules_to_not_convert"];
  followTransformers(result, list, Matching::EitherEndOfWeight);
  result.skipsIndivisible = true;
  bool hasEmbeddings =
      table["include_input_output_embeddings"].booleanOr(false);
  if (hasEmbeddings)
    result.defaultKinds.push_back(ModuleKind::Head);
  else if (!list)
    result.ignored.add("lm_head", table);

  // Neither transformers nor vLLM has a default for it.
  Field type = table["quant_type"];
  if (!type.isTable())
    return result.reject(type);
  Field object = type["default"];
  if (llvm::is_contained({"FqnToConfig", "ModuleFqnToConfig"},
                         object["_type"].textOr("")))
    readByName(object["_data"], hasEmbeddings, result);
  else
    result.defaultScheme = readScheme(object, result);
}
