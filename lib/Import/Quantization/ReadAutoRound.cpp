//===- ReadAutoRound.cpp - The configs of Intel's AutoRound ---------------===//
// SPDX-License-Identifier: Apache-2.0

// Follows get_layer_config and export_to_autoround of auto-round 0.16.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

namespace {
/// A module's settings, which fall back on those of the whole model.
struct Settings {
  Field operator[](const Twine &key) const {
    return own[key.str()].orElse(table[key.str()]);
  }
  Field own, table;
};
} // namespace

/// Of the weights or, with the prefix `act_`, of the activations. Unset if they
/// are not quantized.
static std::optional<NumberFormat>
readFormat(const Settings &settings, StringRef prefix, Reading &result) {
  Field bits = settings[prefix + "bits"], type = settings[prefix + "data_type"];
  if (!bits || bits.positiveNumber() >= 16)
    return std::nullopt;

  struct Float {
    StringRef type, bits;
    Element element;
  };
  static constexpr Float floats[] = {
      {"fp", "8", Element::FP8},
      {"fp8", "8", Element::FP8},
      {"mx_fp", "4", Element::MXFP4},
      {"mx_fp4", "4", Element::MXFP4},
      {"mx_fp4e2m1", "4", Element::MXFP4},
      {"mx_fp", "8", Element::MXFP8},
      {"mx_fp8", "8", Element::MXFP8},
      {"mx_fp8e4m3", "8", Element::MXFP8},
      {"nv_fp", "4", Element::NVFP4},
      {"nv_fp4", "4", Element::NVFP4},
      {"nv_fp4_with_static_gs", "4", Element::NVFP4}};
  // This suffix says only how the scales were rounded.
  StringRef name = type.textOr("int");
  name.consume_back("_rceil");
  const Float *known = llvm::find_if(floats, [&](const Float &row) {
    return row.type == name && row.bits == bits.spelling();
  });
  Element element = Element::Int8;
  if (known != std::end(floats))
    element = known->element;
  else if (name == "int")
    element = result.readInteger(bits);
  else
    result.reject(type);

  Field group = settings[prefix + "group_size"];
  if (group.isList())
    return readBlock(element, group);
  if (group.spelling() == "0")
    return NumberFormat{element, Scaling::Tensor};
  return readGrouped(element, group);
}

static std::optional<Scheme> readScheme(const Settings &settings,
                                        Reading &result) {
  std::optional<NumberFormat> weight = readFormat(settings, "", result);
  if (!weight)
    return std::nullopt;
  Scheme scheme{*weight};
  if (stringify(weight->element).starts_with("int"))
    scheme = getPackedIntegers(*weight, !settings["sym"].booleanOr(true));
  else if (weight->element == Element::NVFP4)
    scheme.tensors = getPackedNvfp4().tensors;
  else
    scheme.tensors = {
        {Values, weight->getBits() < 8 ? "weight_packed" : "weight"},
        {Scales, "weight_scale"}};

  if (std::optional<NumberFormat> input =
          readFormat(settings, "act_", result)) {
    scheme.activation = asActivation(*input);
    scheme.isCalibrated = input->scaling == Scaling::Tensor &&
                          !settings["act_dynamic"].booleanOr(false);
  }
  return scheme;
}

/// The blocks are a list, or one text with commas.
static void readBlocks(const Field &blocks, Reading &result) {
  for (const Field &item : blocks.oneOrMany())
    for (const Field &names : item.oneOrMany())
      for (StringRef name : llvm::split(names.text(), ','))
        result.scope.add(name.trim(), names);
}

void rlx::readAutoRound(const Field &table, Reading &result) {
  result.require(table["packing_format"],
                 {"auto_round", "auto_round:auto_gptq", "auto_round:gptq",
                  "auto_round:gptqmodel", "auto_round:auto_awq",
                  "auto_round:awq", "auto_round:llm_compressor",
                  "auto_round:mx_fp", "auto_round:nv_fp", "auto_round:fp8",
                  "auto_round:fp8_static"});
  result.require(table["fmt"], {"e4m3"});
  if (!table["bits"])
    result.reject(table["bits"]);
  result.defaultScheme = readScheme({table, table}, result);
  readBlocks(
      table["block_name_to_quantize"].orElse(table["to_quant_block_names"]),
      result);

  for (StringRef key : table["extra_config"].keys()) {
    Field own = table["extra_config"][key];
    result.expectKeys(own, "auto-round");
    // An expression may match anywhere in a name.
    std::string entry = key.str();
    if (key.starts_with("^") || key.starts_with(".*"))
      entry = ("re:" + key).str();
    else if (key.find_first_of("*+?$([{|\\") != StringRef::npos)
      entry = ("re:.*(" + key + ")").str();
    std::optional<Scheme> scheme = readScheme({own, table}, result);
    result.addTarget(entry, own, scheme);
    // Norms and routers are listed whether or not they could be quantized.
    if (!scheme && result.config.isListed("inert_modules", key))
      result.targets.exempt([&](StringRef other) { return other == entry; });
  }

  if (Field cache = table["static_kv_dtype"]) {
    result.require(cache, {"fp8", "float8_e4m3fn", "torch.float8_e4m3fn"});
    result.cache = spelled("fp8");
  }
}
