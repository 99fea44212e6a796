//===- ReadCompressedTensors.cpp - The configs of llm-compressor ----------===//
// SPDX-License-Identifier: Apache-2.0

// Follows quant_args.py, match.py and compressors/ of compressed-tensors 0.21.

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

Scheme rlx::getPackedNvfp4() {
  return {spelled("nvfp4/g16"),
          spelled("nvfp4/g16"),
          false,
          {{Values, "weight_packed"},
           {Scales, "weight_scale"},
           {GlobalScale, "weight_global_scale"}}};
}

/// `storage` is the group's `format`.
static Element readElement(const Field &table, StringRef storage,
                           Reading &result) {
  Field bits = table["num_bits"];
  if (!table["type"] || result.choose(table["type"], {"int", "float"}) == 0)
    return bits ? result.readInteger(bits) : Element::Int8;

  bool hasGroupsOf32 = table["group_size"].spelling() == "32";
  double width = bits ? bits.positiveNumber() : 8;
  if (width == 4)
    return hasGroupsOf32 && table["strategy"].spelling() != "\"tensor_group\""
               ? Element::MXFP4
               : Element::NVFP4;
  if (width == 6 && hasGroupsOf32)
    return Element::MXFP6E2M3;
  if (width != 8)
    result.reject(bits);
  // FP8 may also have float scales for such groups.
  bool hasExponents = storage.starts_with("mx") ||
                      table["scale_dtype"].spelling() == "\"torch.uint8\"";
  return hasGroupsOf32 && hasExponents ? Element::MXFP8 : Element::FP8;
}

static NumberFormat readFormat(const Field &table, StringRef storage,
                               Reading &result) {
  result.expectKeys(table, "tensor_format");
  if (table["dynamic"].isText())
    result.require(table["dynamic"], {"local"});
  Element element = readElement(table, storage, result);

  Field group = table["group_size"], strategy = table["strategy"];
  if (!strategy)
    return group ? readGrouped(element, group)
                 : NumberFormat{element, Scaling::Tensor};
  enum : uint8_t { Tensor, Head, Channel, Token, Group, TensorGroup, Block };
  size_t chosen =
      result.choose(strategy, {"tensor", "attn_head", "channel", "token",
                               "group", "tensor_group", "block"});
  if (chosen == Head && !table.getPath().ends_with("kv_cache_scheme"))
    result.reject(strategy, "is only for attention");
  if (chosen <= Head)
    return {element, Scaling::Tensor};
  if (chosen == Block)
    return readBlock(element, table["block_structure"]);
  return readGrouped(element, chosen >= Group ? group : group.ignored());
}

static bool isStatic(const Field &format) {
  return !format["dynamic"].isText() && !format["dynamic"].booleanOr(false);
}

static Scheme readScheme(const Field &group, StringRef storage,
                         Reading &result) {
  Scheme scheme{readFormat(group["weights"], storage, result)};
  NumberFormat &weight = scheme.weight;
  if (stringify(weight.element).starts_with("int") &&
      !group["weights"]["symmetric"].booleanOr(true))
    weight.zeroPoint = ZeroPoint::Packed;
  if (Field input = group["input_activations"]) {
    scheme.activation = asActivation(readFormat(input, storage, result));
    scheme.isCalibrated =
        scheme.activation->scaling == Scaling::Tensor && isStatic(input);
  }

  bool isPacked =
      storage.ends_with("-quantized")
          ? storage.contains("pack")
          : weight.getBits() < 8 ||
                (weight.element == Element::Int8 && !scheme.activation);
  scheme.tensors = {{Values, isPacked ? "weight_packed" : "weight"},
                    {Scales, "weight_scale"}};
  if (weight.element == Element::NVFP4)
    scheme.tensors.emplace_back(GlobalScale, "weight_global_scale");
  if (weight.zeroPoint != ZeroPoint::None)
    scheme.tensors.emplace_back(Zeros, "weight_zero_point");
  return scheme;
}

static StringRef readStorage(const Field &format, Reading &result) {
  static constexpr StringRef names[] = {
      "dense",           "float-quantized",      "int-quantized",
      "mixed-precision", "mxfp4-pack-quantized", "mxfp6-pack-quantized",
      "mxfp8-quantized", "naive-quantized",      "nvfp4-pack-quantized",
      "pack-quantized"};
  return names[format ? result.choose(format, names) : 0];
}

/// A name wins over an expression, those over a class, and one expression over
/// another by alphabetical order. A later group replaces an earlier's entry.
static void readGroups(const Field &table, Reading &result) {
  std::map<StringRef, std::pair<Field, Scheme>> targets;
  StringRef usual = readStorage(table["format"], result);
  for (StringRef name : table["config_groups"].keys()) {
    Field group = table["config_groups"][name];
    if (group.isList()) {
      result.reject(group, "relies on a preset");
      continue;
    }
    result.expectKeys(group, "config_group");
    StringRef storage =
        group["format"] ? readStorage(group["format"], result) : usual;
    if (!group["weights"]) {
      if (group["input_activations"])
        result.doubt(group, "The quantizer's group '" + abbreviate(name) +
                                "' quantizes only activations, such as those "
                                "of attention. They are priced unquantized.");
      continue;
    }
    Scheme scheme = readScheme(group, storage, result);
    for (const Field &item : group["targets"].items())
      targets.insert_or_assign(item.text(), std::pair(item, scheme));
  }

  for (const auto &[entry, target] : targets) {
    const auto &[place, scheme] = target;
    if (entry == "Linear")
      result.defaultScheme = scheme;
    else if (entry == "Embedding")
      result.kindSchemes[ModuleKind::Embedding] = scheme;
    else
      result.addTarget(entry, place, scheme);
  }
}

void rlx::readCompressedTensors(const Field &table, Reading &result) {
  result.targets = ModuleMap(Matching::WholeName);
  result.ignored = ModuleMap(Matching::WholeName);
  result.areTargetsOrdered = true;
  result.defaultKinds.push_back(ModuleKind::Head);
  if (Field sparsity = table["sparsity_config"]; sparsity.isTable()) {
    result.require(sparsity["format"], {"dense"});
    result.require(sparsity["sparsity_structure"], {"unstructured", "0:0"});
  }
  readGroups(table, result);

  if (Field cache = table["kv_cache_scheme"]) {
    NumberFormat format = asActivation(readFormat(cache, "", result));
    // A scale for each layer or head takes no room in the cache.
    result.cache = isStatic(cache) && format.scaling != Scaling::Group
                       ? NumberFormat{format.element}
                       : format;
  }
}
