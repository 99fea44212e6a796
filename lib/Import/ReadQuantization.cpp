//===- ReadQuantization.cpp - The configs of each quantizer ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Quantization.h"

using namespace rlx;
using enum TensorRole;

static NumberFormat spelled(StringRef format) {
  return llvm::cantFail(NumberFormat::parse(format));
}

static Element readIntegerElement(const Field &bits) {
  std::optional<Element> element =
      parseElement("int" + std::to_string(bits.integer(2, 8)));
  if (!element)
    bits.expected("2, 3, 4, 5, 6 or 8");
  return element.value_or(Element::Int8);
}

/// A size of -1, or none, is a scale for each output.
static NumberFormat readGrouped(Element element, const Field &size) {
  int64_t group = size ? size.integer(-1, limits::dimension) : -1;
  return group < 1 ? NumberFormat{element, Scaling::Channel}
                   : NumberFormat{element, Scaling::Group, 1, group};
}

static NumberFormat readBlock(Element element, const Field &block) {
  std::vector<Field> sizes = block.items();
  if (sizes.size() == 2)
    return {element, Scaling::Block, sizes[0].integer(1, limits::dimension),
            sizes[1].integer(1, limits::dimension)};
  block.expected("two sizes, such as [128, 128]");
  return {element, Scaling::Tensor};
}

static void readFp8(const Field &table, Quantization &result) {
  if (Field encoding = table["fmt"])
    encoding.choice({"e4m3", "float8_e4m3fn"});
  Field activations = table["activation_scheme"];
  Scheme scheme{spelled("fp8/tensor"), spelled("fp8/tensor"),
                activations && activations.choice({"dynamic", "static"}) == 1};
  Field block = table["weight_block_size"];
  if (block)
    scheme.weight = readBlock(Element::FP8, block);
  if (block && !scheme.isCalibrated)
    scheme.activation = {Element::FP8, Scaling::Group, 1,
                         scheme.weight.tileColumns};
  scheme.tensors = {{Values, "weight"},
                    {Scales, block ? "weight_scale_inv" : "weight_scale"}};
  result.defaultScheme = scheme;
  if (table["kv_cache_scheme"].isText())
    result.cache = spelled("fp8");
}

static void readAwq(const Field &table, Quantization &result) {
  Scheme scheme{
      readGrouped(readIntegerElement(table["bits"].orElse(table["w_bit"])),
                  table["group_size"].orElse(table["q_group_size"]))};
  scheme.tensors = {{Values, "qweight"}, {Scales, "scales"}};
  if (table["zero_point"].booleanOr(true)) {
    scheme.weight.zeroPoint = ZeroPoint::Packed;
    scheme.tensors.emplace_back(Zeros, "qzeros");
  }
  result.defaultScheme = scheme;
}

static Scheme readGptqScheme(const Field &own, const Field &table) {
  auto setting = [&](StringRef key) { return own[key].orElse(table[key]); };
  Scheme scheme{
      readGrouped(readIntegerElement(setting("bits")), setting("group_size"))};
  scheme.tensors = {{Values, "qweight"}, {Scales, "scales"}};
  // A symmetric checkpoint stores zero points too, but no kernel reads them.
  if (!setting("sym").booleanOr(true)) {
    scheme.weight.zeroPoint = ZeroPoint::Packed;
    scheme.tensors.emplace_back(Zeros, "qzeros");
  }
  return scheme;
}

static void addTarget(Quantization &result, StringRef entry, const Field &place,
                      std::optional<Scheme> scheme) {
  result.targets.add(entry, place, result.schemes.size());
  result.schemes.push_back(std::move(scheme));
}

static void readGptq(const Field &table, Quantization &result) {
  result.defaultScheme = readGptqScheme(table, table);
  if (table["lm_head"].booleanOr(false))
    result.defaultKinds.push_back(ModuleKind::Head);
  if (Field blocks = table["modules_in_block_to_quantize"]) {
    for (const Field &group : blocks.items())
      result.targets.addList(group, result.schemes.size());
    result.schemes.push_back(std::exchange(result.defaultScheme, std::nullopt));
  }
  for (StringRef key : table["dynamic"].keys()) {
    Field own = table["dynamic"][key];
    StringRef expression = key;
    bool isSkipped = expression.consume_front("-:");
    expression.consume_front("+:");
    addTarget(result, "re:" + expression.str(), own,
              isSkipped ? std::nullopt
                        : std::optional(readGptqScheme(own, table)));
  }
}

static void readMxfp4(const Field &, Quantization &result) {
  result.defaultScheme = {
      spelled("mxfp4/g32"),
      {},
      false,
      {{Values, "weight_blocks"}, {Scales, "weight_scales"}}};
  result.defaultKinds = {ModuleKind::Experts};
}

static void readBitsAndBytes(const Field &table, Quantization &result) {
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
  Scheme scheme{spelled(type && type.choice({"fp4", "nf4"}) == 1 ? "nf4/g64"
                                                                 : "fp4/g64")};
  scheme.tensors = {{Values, "weight"}, {Scales, "weight.absmax"}};
  // Its own scales, one in 256, are left out.
  if (table["bnb_4bit_use_double_quant"].booleanOr(false))
    scheme.weight.scale = Element::Int8;
  result.defaultScheme = scheme;
}

static NumberFormat readTensorFormat(const Field &table, bool isWeight) {
  Field groupSize = table["group_size"];
  int64_t group = groupSize ? groupSize.integer(-1, limits::dimension) : -1;
  Element element = Element::FP8;
  if (!table["type"] || table["type"].choice({"int", "float"}) == 0)
    element = readIntegerElement(table["num_bits"]);
  else if (table["num_bits"].integer(4, 8) == 4)
    element = group == 32 ? Element::MXFP4 : Element::NVFP4;
  else if (group == 32)
    element = Element::MXFP8;

  enum Strategy : uint8_t { Tensor, Channel, Token, Group, TensorGroup, Block };
  size_t strategy = group > 0 ? Group : Tensor;
  if (Field stated = table["strategy"])
    strategy = stated.choice(
        {"tensor", "channel", "token", "group", "tensor_group", "block"});
  NumberFormat format{element, Scaling::Tensor};
  if (strategy == Block)
    format = readBlock(element, table["block_structure"]);
  else if (strategy != Tensor)
    format = readGrouped(element,
                         strategy >= Group ? groupSize : groupSize.ignored());

  if (!isWeight && format.scaling == Scaling::Block)
    format = {element, Scaling::Group, 1, format.tileColumns};
  if (!isWeight && format.scaling == Scaling::Channel)
    format.scaling = Scaling::Token;
  if (isWeight && stringify(element).starts_with("int") &&
      !table["symmetric"].booleanOr(true))
    format.zeroPoint = ZeroPoint::Packed;
  return format;
}

static Scheme readGroupScheme(const Field &group) {
  Scheme scheme{readTensorFormat(group["weights"], /*isWeight=*/true)};
  if (Field input = group["input_activations"]) {
    scheme.activation = readTensorFormat(input, /*isWeight=*/false);
    Field dynamic = input["dynamic"];
    scheme.isCalibrated = scheme.activation->scaling == Scaling::Tensor &&
                          !dynamic.isText() && !dynamic.booleanOr(false);
  }
  bool isPacked =
      scheme.weight.getBits() < 8 ||
      (scheme.weight.element == Element::Int8 && !scheme.activation);
  scheme.tensors = {{Values, isPacked ? "weight_packed" : "weight"},
                    {Scales, "weight_scale"}};
  if (scheme.weight.element == Element::NVFP4)
    scheme.tensors.emplace_back(GlobalScale, "weight_global_scale");
  if (scheme.weight.zeroPoint != ZeroPoint::None)
    scheme.tensors.emplace_back(Zeros, "weight_zero_point");
  return scheme;
}

static void readCompressedTensors(const Field &table, Quantization &result) {
  result.defaultKinds.push_back(ModuleKind::Head);
  for (StringRef name : table["config_groups"].keys()) {
    Field group = table["config_groups"][name];
    if (!group["weights"])
      continue;
    Scheme scheme = readGroupScheme(group);
    for (const Field &item : group["targets"].items())
      if (item.text() == "Linear")
        result.defaultScheme = scheme;
      else
        addTarget(result,
                  item.text() == "Embedding" ? "embed_tokens" : item.text(),
                  item, scheme);
  }
  if (Field cache = table["kv_cache_scheme"])
    result.cache = {readTensorFormat(cache, /*isWeight=*/false).element};
}

static std::optional<Scheme> readModelOptScheme(const Field &table) {
  struct Algorithm {
    StringRef name, weight, activation;
  };
  static constexpr Algorithm algorithms[] = {
      {"FP8", "fp8/tensor", "fp8/tensor"},
      {"FP8_PER_CHANNEL_PER_TOKEN", "fp8/channel", "fp8/token"},
      {"FP8_PB_WO", "fp8/block128x128", ""},
      {"MXFP8", "mxfp8/g32", "mxfp8/g32"},
      {"NVFP4", "nvfp4/g16", "nvfp4/g16"},
      {"NVFP4_AWQ", "nvfp4/g16", "nvfp4/g16"},
      {"W4A16_NVFP4", "nvfp4/g16", ""},
      {"W4A8_NVFP4_FP8", "nvfp4/g32", "fp8/tensor"},
      {"W4A8_MXFP4_FP8", "mxfp4/g32", "fp8/tensor"},
      {"W4A16_AWQ", "int4/g128", ""},
      {"W4A8_AWQ", "int4/g128", "fp8/tensor"},
      {"W8A8_SQ_PER_CHANNEL", "int8/channel", "int8/tensor"}};
  if (!table["quant_algo"] || table["quant_algo"].text() == "MIXED_PRECISION")
    return std::nullopt;
  auto names = llvm::map_range(algorithms, [](auto &row) { return row.name; });
  auto [name, weight, activation] =
      algorithms[table["quant_algo"].choice(llvm::to_vector(names))];

  Scheme scheme{spelled(weight),
                {},
                activation.ends_with("tensor"),
                {{Values, "weight"}, {Scales, "weight_scale"}}};
  if (scheme.weight.scaling == Scaling::Group && table["group_size"])
    scheme.weight = readGrouped(scheme.weight.element, table["group_size"]);
  if (!activation.empty())
    scheme.activation =
        activation == weight && scheme.weight.scaling == Scaling::Group
            ? scheme.weight
            : spelled(activation);
  if (scheme.weight.element == Element::NVFP4)
    scheme.tensors.emplace_back(GlobalScale, "weight_scale_2");
  return scheme;
}

static void readModelOpt(const Field &table, Quantization &result) {
  if (!table["quant_algo"] && table["config_groups"])
    return readCompressedTensors(table, result);
  result.defaultScheme = readModelOptScheme(table);
  for (StringRef module : table["quantized_layers"].keys()) {
    Field own = table["quantized_layers"][module];
    addTarget(result, module, own, readModelOptScheme(own));
  }
  if (Field cache = table["kv_cache_quant_algo"])
    result.cache = spelled(std::array{
        "fp8", "nvfp4/g16", "int8"}[cache.choice({"FP8", "NVFP4", "INT8"})]);
  else if (Field scheme = table["kv_cache_scheme"])
    result.cache = spelled(
        scheme.isTable() && scheme["num_bits"].integer(4, 8) == 4 ? "nvfp4/g16"
                                                                  : "fp8");
}

static Scheme readMlxScheme(const Field &own, const Field &table,
                            Element element) {
  auto setting = [&](StringRef key) { return own[key].orElse(table[key]); };
  // A module's own entry is affine unless it says otherwise.
  size_t mode = own["mode"]
                    ? own["mode"].choice({"affine", "mxfp4", "mxfp8", "nvfp4"})
                    : 0;
  static constexpr Element floats[] = {Element::MXFP4, Element::MXFP8,
                                       Element::NVFP4};
  Scheme scheme{
      readGrouped(mode ? floats[mode - 1] : readIntegerElement(setting("bits")),
                  setting("group_size"))};
  scheme.tensors = {{Values, "weight"}, {Scales, "scales"}};
  if (mode == 0) {
    scheme.weight.scale = element;
    scheme.weight.zeroPoint = ZeroPoint::Offset;
    scheme.tensors.emplace_back(Zeros, "biases");
  }
  return scheme;
}

static void readMlx(Config &config, Element element, Quantization &result) {
  const Field &table = result.table;
  result.isMlx = true;
  result.defaultScheme = readMlxScheme(table, table, element);
  result.defaultKinds.append({ModuleKind::Head, ModuleKind::Embedding});
  // A router that takes a bias for its choice is no linear layer there.
  if (!config["topk_method"])
    result.defaultKinds.push_back(ModuleKind::Router);
  for (StringRef module : table.keys())
    if (Field own = table[module]; own.isTable())
      addTarget(result, module, own, readMlxScheme(own, table, element));
    else if (own.isBoolean())
      addTarget(result, module, own,
                own.boolean() ? result.defaultScheme : std::nullopt);
}

/// An entry may use the name that engines give to projections that they fuse.
static void ignore(Quantization &result, const Field &item) {
  result.ignored.add(item.text(), item);
  static constexpr std::pair<StringRef, StringRef> parts[] = {
      {"qkv_proj", "q_proj"},
      {"qkv_proj", "k_proj"},
      {"qkv_proj", "v_proj"},
      {"gate_up_proj", "gate_proj"},
      {"gate_up_proj", "up_proj"}};
  for (auto [fused, part] : parts)
    if (StringRef start = item.text(); start.consume_back(fused))
      result.ignored.add((start + part).str(), item);
}

static void readByMethod(const Field &method, Quantization &result) {
  static constexpr std::pair<StringRef, void (*)(const Field &, Quantization &)>
      readers[] = {{"fp8", readFp8},
                   {"modelopt", readModelOpt},
                   {"compressed-tensors", readCompressedTensors},
                   {"awq", readAwq},
                   {"gptq", readGptq},
                   {"mxfp4", readMxfp4},
                   {"bitsandbytes", readBitsAndBytes}};
  size_t index =
      method.choice(llvm::to_vector(llvm::make_first_range(readers)));
  readers[index].second(result.table, result);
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

Quantization rlx::readQuantization(Config &config, std::optional<Field> sidecar,
                                   Element element) {
  Field declared = config.inherited("quantization_config");
  Field method = declared["quant_method"];
  bool usesSidecar =
      sidecar && (!method || method.text().starts_with("modelopt"));
  Quantization result{usesSidecar ? (*sidecar)["quantization"].orElse(*sidecar)
                                  : declared};
  const Field &table = result.table;
  if (table.keys().empty())
    return result;

  bool isModelOpt = usesSidecar || table["quant_algo"] ||
                    method.textOr("").starts_with("modelopt");
  if (isModelOpt)
    readModelOpt(table, result);
  else if (!method && table["bits"])
    readMlx(config, element, result);
  else
    readByMethod(method, result);

  for (StringRef key : {"modules_to_not_convert", "ignored_layers", "ignore",
                        "exclude_modules", "llm_int8_skip_modules"})
    for (const Field &item : table[key].items())
      ignore(result, item);
  // ModelOpt lists lm_head whenever it lists anything and leaves it alone.
  if (isModelOpt && !result.ignored.empty())
    result.defaultKinds.push_back(ModuleKind::Head);
  if (result.isMlx)
    return result;
  stateAssumptions(config, result);
  config.warnOfOtherKeys(table, "quantization_keys");
  return result;
}
