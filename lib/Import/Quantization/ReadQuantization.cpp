//===- ReadQuantization.cpp - The configs of each quantizer ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Quantization.h"

using namespace rlx;
using enum TensorRole;

static NumberFormat spelled(StringRef format) {
  return llvm::cantFail(NumberFormat::parse(format));
}

namespace {
/// A quantization that is being read, and the values in its table that name
/// nothing that we know.
struct Reading : Quantization {
  /// The index of the text in `names`, or else 0.
  size_t choose(const Field &field, ArrayRef<StringRef> names) {
    size_t index = field.isText()
                       ? llvm::find(names, field.text()) - names.begin()
                       : names.size();
    if (index == names.size())
      unknownValues.push_back(field);
    return index % names.size();
  }
  /// For a key that changes no size as long as it is one of `names`.
  void require(const Field &field, ArrayRef<StringRef> names) {
    if (field)
      choose(field, names);
  }
  /// Notes which list of `[quantizer_keys]` holds the keys of this table.
  void expectKeys(const Field &own, StringRef list) {
    tables.emplace_back(own, list);
  }

  std::vector<Field> unknownValues;
  std::vector<std::pair<Field, StringRef>> tables;
};
} // namespace

static Element readIntegerElement(const Field &bits, Reading &result) {
  bits.positiveNumber();
  std::optional<Element> element = parseElement("int" + bits.spelling());
  if (!element)
    result.unknownValues.push_back(bits);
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

static void readFp8(const Field &table, Reading &result) {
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
    scheme.activation = {Element::FP8, Scaling::Group, 1,
                         scheme.weight.tileColumns};
  scheme.tensors = {{Values, "weight"},
                    {Scales, block ? "weight_scale_inv" : "weight_scale"}};
  result.defaultScheme = scheme;
  if (Field cache = table["kv_cache_scheme"]) {
    result.require(cache, {"FP8", "fp8"});
    result.cache = spelled("fp8");
  }
}

static void readAwq(const Field &table, Reading &result) {
  result.require(table["version"], {"gemm", "GEMM", "gemv", "GEMV", "gemv_fast",
                                    "marlin", "exllama", "ipex"});
  Scheme scheme{readGrouped(
      readIntegerElement(table["bits"].orElse(table["w_bit"]), result),
      table["group_size"].orElse(table["q_group_size"]))};
  scheme.tensors = {{Values, "qweight"}, {Scales, "scales"}};
  if (table["zero_point"].booleanOr(true)) {
    scheme.weight.zeroPoint = ZeroPoint::Packed;
    scheme.tensors.emplace_back(Zeros, "qzeros");
  }
  result.defaultScheme = scheme;
}

static Scheme readGptqScheme(const Field &own, const Field &table,
                             Reading &result) {
  auto setting = [&](StringRef key) { return own[key].orElse(table[key]); };
  Scheme scheme{readGrouped(readIntegerElement(setting("bits"), result),
                            setting("group_size"))};
  scheme.tensors = {{Values, "qweight"}, {Scales, "scales"}};
  // A symmetric checkpoint stores zero points too, but no kernel reads them.
  if (!setting("sym").booleanOr(true)) {
    scheme.weight.zeroPoint = ZeroPoint::Packed;
    scheme.tensors.emplace_back(Zeros, "qzeros");
  }
  return scheme;
}

static void addTarget(Reading &result, StringRef entry, const Field &place,
                      std::optional<Scheme> scheme) {
  result.targets.add(entry, place, result.schemes.size());
  result.schemes.push_back(std::move(scheme));
}

static void readGptq(const Field &table, Reading &result) {
  result.require(table["checkpoint_format"], {"gptq", "gptq_v2", "marlin"});
  result.defaultScheme = readGptqScheme(table, table, result);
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
    result.expectKeys(own, "gptq");
    bool isSkipped = expression.consume_front("-:");
    expression.consume_front("+:");
    addTarget(result, "re:" + expression.str(), own,
              isSkipped ? std::nullopt
                        : std::optional(readGptqScheme(own, table, result)));
  }
}

static void readMxfp4(const Field &, Reading &result) {
  result.defaultScheme = {
      spelled("mxfp4/g32"),
      {},
      false,
      {{Values, "weight_blocks"}, {Scales, "weight_scales"}}};
  result.defaultKinds = {ModuleKind::Experts};
}

static void readBitsAndBytes(const Field &table, Reading &result) {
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

static NumberFormat readTensorFormat(const Field &table, bool isWeight,
                                     Reading &result) {
  result.expectKeys(table, "tensor_format");
  if (table["dynamic"].isText())
    result.require(table["dynamic"], {"local"});
  Field groupSize = table["group_size"];
  int64_t group = groupSize ? groupSize.integer(-1, limits::dimension) : -1;
  Element element = Element::FP8;
  if (!table["type"] || result.choose(table["type"], {"int", "float"}) == 0)
    element = readIntegerElement(table["num_bits"], result);
  else if (table["num_bits"].positiveNumber() == 4)
    element = group == 32 ? Element::MXFP4 : Element::NVFP4;
  else if (table["num_bits"].positiveNumber() != 8)
    result.unknownValues.push_back(table["num_bits"]);
  else if (group == 32)
    element = Element::MXFP8;

  enum Strategy : uint8_t { Tensor, Channel, Token, Group, TensorGroup, Block };
  size_t strategy = group > 0 ? Group : Tensor;
  if (Field stated = table["strategy"])
    strategy = result.choose(stated, {"tensor", "channel", "token", "group",
                                      "tensor_group", "block"});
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

static Scheme readGroupScheme(const Field &group, Reading &result) {
  Scheme scheme{readTensorFormat(group["weights"], /*isWeight=*/true, result)};
  if (Field input = group["input_activations"]) {
    scheme.activation = readTensorFormat(input, /*isWeight=*/false, result);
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

static void readCompressedTensors(const Field &table, Reading &result) {
  static constexpr StringRef formats[] = {
      "dense",           "float-quantized",      "int-quantized",
      "mixed-precision", "mxfp4-pack-quantized", "mxfp8-quantized",
      "naive-quantized", "nvfp4-pack-quantized", "pack-quantized"};
  result.require(table["format"], formats);
  if (Field sparsity = table["sparsity_config"]; sparsity.isTable()) {
    result.require(sparsity["format"], {"dense"});
    result.require(sparsity["sparsity_structure"], {"unstructured", "0:0"});
  }
  result.defaultKinds.push_back(ModuleKind::Head);
  for (StringRef name : table["config_groups"].keys()) {
    Field group = table["config_groups"][name];
    result.expectKeys(group, "config_group");
    result.require(group["format"], formats);
    if (!group["weights"])
      continue;
    Scheme scheme = readGroupScheme(group, result);
    for (const Field &item : group["targets"].items())
      if (item.text() == "Linear")
        result.defaultScheme = scheme;
      else
        addTarget(result,
                  item.text() == "Embedding" ? "embed_tokens" : item.text(),
                  item, scheme);
  }
  if (Field cache = table["kv_cache_scheme"])
    result.cache = {
        readTensorFormat(cache, /*isWeight=*/false, result).element};
}

static std::optional<Scheme> readModelOptScheme(const Field &table,
                                                Reading &result) {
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
      algorithms[result.choose(table["quant_algo"], llvm::to_vector(names))];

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

static void readModelOpt(const Field &table, Reading &result) {
  if (!table["quant_algo"] && table["config_groups"])
    return readCompressedTensors(table, result);
  result.defaultScheme = readModelOptScheme(table, result);
  for (StringRef module : table["quantized_layers"].keys()) {
    Field own = table["quantized_layers"][module];
    result.expectKeys(own, "modelopt_layer");
    addTarget(result, module, own, readModelOptScheme(own, result));
  }
  if (Field cache = table["kv_cache_quant_algo"])
    result.cache = spelled(
        std::array{"fp8", "nvfp4/g16",
                   "int8"}[result.choose(cache, {"FP8", "NVFP4", "INT8"})]);
  else if (Field scheme = table["kv_cache_scheme"]; scheme.isTable())
    result.cache =
        spelled(scheme["num_bits"].integer(4, 8) == 4 ? "nvfp4/g16" : "fp8");
  else if (scheme)
    result.cache = spelled(
        result.choose(scheme, {"FP8", "NVFP4"}) == 1 ? "nvfp4/g16" : "fp8");
}

static Scheme readMlxScheme(const Field &own, const Field &table,
                            Element element, Reading &result) {
  auto setting = [&](StringRef key) { return own[key].orElse(table[key]); };
  // A module's own entry is affine unless it says otherwise.
  size_t mode =
      own["mode"]
          ? result.choose(own["mode"], {"affine", "mxfp4", "mxfp8", "nvfp4"})
          : 0;
  static constexpr Element floats[] = {Element::MXFP4, Element::MXFP8,
                                       Element::NVFP4};
  Scheme scheme{readGrouped(mode ? floats[mode - 1]
                                 : readIntegerElement(setting("bits"), result),
                            setting("group_size"))};
  scheme.tensors = {{Values, "weight"}, {Scales, "scales"}};
  if (mode == 0) {
    scheme.weight.scale = element;
    scheme.weight.zeroPoint = ZeroPoint::Offset;
    scheme.tensors.emplace_back(Zeros, "biases");
  }
  return scheme;
}

static void readMlx(Config &config, Element element, Reading &result) {
  const Field &table = result.table;
  result.isMlx = true;
  result.defaultScheme = readMlxScheme(table, table, element, result);
  result.defaultKinds.append({ModuleKind::Head, ModuleKind::Embedding});
  // A router that takes a bias for its choice is no linear layer there.
  if (!config["topk_method"])
    result.defaultKinds.push_back(ModuleKind::Router);
  for (StringRef module : table.keys())
    if (Field own = table[module]; own.isTable()) {
      result.expectKeys(own, "mlx");
      addTarget(result, module, own,
                readMlxScheme(own, table, element, result));
    } else if (own.isBoolean()) {
      addTarget(result, module, own,
                own.boolean() ? result.defaultScheme : std::nullopt);
    }
}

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
      readers[] = {
          {"fp8", readFp8},     {"compressed-tensors", readCompressedTensors},
          {"awq", readAwq},     {"gptq", readGptq},
          {"mxfp4", readMxfp4}, {"bitsandbytes", readBitsAndBytes}};
  for (auto [name, read] : readers) {
    if (method.textOr("") == name) {
      read(result.table, result);
      return name;
    }
  }
  result.unknownValues.push_back(method);
  return {};
}

static void readIgnored(Reading &result) {
  // An unknown quantizer may give these keys another form.
  bool isStrict = result.unknownValues.empty();
  for (StringRef key : {"modules_to_not_convert", "ignored_layers", "ignore",
                        "exclude_modules", "llm_int8_skip_modules"})
    if (Field list = result.table[key]; isStrict || list.isList())
      for (const Field &item : list.items())
        if (isStrict || item.isText())
          ignore(result, item);
}

static void askOfUnknownValues(Config &config, Reading &result) {
  for (const Field &value : result.unknownValues) {
    std::string what = !value           ? "quantizer"
                       : value.isText() ? abbreviate(value.text())
                                        : value.spelling();
    StringRef path = value.getPath();
    std::string key = path.substr(path.rfind('.') + 1).str();
    Question question{
        QuestionKind::Quantization, value ? key + "=" + what : key,
        (value ? "The quantizer's " + key + " '" + what + "' is unknown"
               : "The quantizer has no " + key) +
            ", so nothing is known of the formats and kernels of the weights "
            "that it touches. They are priced as if they were not quantized.",
        "quantization"};
    if (!result.unknown)
      result.unknown = {what, question.name};
    config.findings.ask(std::move(question));
  }
  bool namesWeights = result.defaultScheme || !result.schemes.empty();
  if (!result.unknown && !namesWeights && !result.cache) {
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
  if (!namesWeights)
    result.defaultScheme.emplace();
}

static void askOfOtherKeys(Config &config, const Reading &result) {
  for (const auto &[table, list] : result.tables) {
    // MLX lists modules beside its settings.
    bool listsModules =
        result.isMlx && table.getPath() == result.table.getPath();
    config.askOfOtherKeys(
        table, ("quantizer_keys." + list).str(), [&](StringRef key) {
          Field value = table[key];
          return !(listsModules && (value.isTable() || value.isBoolean())) &&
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
    Reading result{{declared}, /*unknownValues=*/{declared}};
    askOfUnknownValues(config, result);
    return std::move(result);
  }
  Field method = declared["quant_method"];
  bool usesSidecar =
      sidecar && (!method || method.text().starts_with("modelopt"));
  Reading result{
      {usesSidecar ? (*sidecar)["quantization"].orElse(*sidecar) : declared}};
  const Field &table = result.table;
  if (table.keys().empty() && declared.keys().empty())
    return std::move(result);

  bool isModelOpt = usesSidecar || table["quant_algo"] ||
                    method.textOr("").starts_with("modelopt");
  StringRef keyList;
  if (isModelOpt) {
    keyList = "modelopt";
    result.require(method, {"modelopt", "modelopt_fp4", "modelopt_fp8",
                            "modelopt_mixed", "modelopt_mxfp8", "fp8"});
    readModelOpt(table, result);
  } else if (!method && table["bits"]) {
    keyList = "mlx";
    readMlx(config, element, result);
  } else {
    keyList = readByMethod(method, result);
  }
  result.expectKeys(table, keyList);
  result.expectKeys(declared, keyList);

  readIgnored(result);
  // ModelOpt lists lm_head whenever it lists anything and leaves it alone.
  if (isModelOpt && !result.ignored.empty())
    result.defaultKinds.push_back(ModuleKind::Head);
  askOfUnknownValues(config, result);
  // The keys of an unknown quantizer would only repeat that question.
  if (result.unknown)
    return std::move(result);

  if (!result.isMlx)
    stateAssumptions(config, result);
  askOfOtherKeys(config, result);
  return std::move(result);
}
