//===- GraphWeights.cpp - The names and formats of weights ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/IR/Annotations.h"
#include "GraphBuilder.h"

using namespace mlir;
using namespace rlx;

//===----------------------------------------------------------------------===//
// Names in the checkpoint
//===----------------------------------------------------------------------===//

/// Fills in a leading `{name}` from the architecture's other modules.
std::string GraphBuilder::expand(StringRef pattern, int depth) {
  constexpr int deepest = 8;
  if (!pattern.consume_front("{"))
    return pattern.str();
  auto [name, rest] = pattern.split('}');
  bool isDraft = name == "layer" && getLayer() >= std::ssize(getModel().layers);
  Field entry =
      checkpoint.architecture.lookUp("modules", isDraft ? "draft_layer" : name);
  if (depth < deepest)
    return expand(entry.text(), depth + 1) + rest.str();
  entry.fail("the modules name each other");
  return {};
}

static std::string replaceFirst(std::string text, StringRef part,
                                StringRef by) {
  if (size_t at = text.find(part); at != std::string::npos)
    text.replace(at, part.size(), by);
  return text;
}

/// Transformers saves some models under other names than it loaded them by.
std::string GraphBuilder::findRenamed(const std::string &module) {
  std::vector<StringRef> parts = checkpoint.architecture.getKeys("renames");
  if (parts.empty())
    return module;
  if (storedNames.empty())
    for (StringRef name : checkpoint.tensors.keys())
      storedNames.insert_range(std::array{name, name.rsplit('.').first});
  auto isStored = [&](const std::string &name) {
    return storedNames.contains(replaceFirst(name, "{expert}", "0"));
  };
  auto rename = [&](const std::string &name, StringRef part) {
    return replaceFirst(name, part,
                        checkpoint.architecture.lookUp("renames", part).text());
  };
  // One rename may add a prefix, and a second change the rest.
  SmallVector<std::string> names{module};
  for (StringRef part : parts)
    names.push_back(rename(module, part));
  for (size_t once = 1; once <= parts.size() && llvm::none_of(names, isStored);
       ++once)
    for (StringRef part : parts)
      names.push_back(rename(names[once], part));
  const std::string *found = llvm::find_if(names, isStored);
  return found == names.end() ? module : *found;
}

SmallVector<std::string> GraphBuilder::getModules(StringRef role,
                                                  bool isRequired) {
  auto [cached, isNew] = modulePatterns.try_emplace((block + "." + role).str());
  if (isNew) {
    Field entry = checkpoint.architecture.lookUp("modules", cached->first());
    for (const Field &pattern : entry.oneOrMany())
      cached->second.push_back(expand(pattern.text(), 0));
    if (auto own = getModel().declaredModules.find(cached->first().str());
        !entry && own != getModel().declaredModules.end())
      cached->second.push_back(expand(own->second, 0));
    if (cached->second.empty() && isRequired) {
      entry.expected("the name of a checkpoint module");
      cached->second.emplace_back(role);
    }
  }
  SmallVector<std::string> modules = cached->second;
  for (std::string &module : modules) {
    for (const auto &[name, part] : moduleParts)
      module = replaceFirst(std::move(module), (Twine("{") + name + "}").str(),
                            part);
    module = replaceFirst(std::move(module), "{i}", std::to_string(getLayer()));
    module = replaceFirst(
        std::move(module), "{d}",
        std::to_string(getLayer() - std::ssize(getModel().layers)));
    if (!checkpoint.tensors.empty())
      module = findRenamed(module);
  }
  return modules;
}

/// None if each expert has tensors of its own. Checkpoints of one model type
/// differ in this.
SmallVector<std::string>
GraphBuilder::findStackedModules(StringRef role, const Scheme *scheme) {
  SmallVector<std::string> stacked =
      getModules((role + "_stacked").str(), /*isRequired=*/false);
  bool isUsual = checkpoint.architecture.lookUp("fixed", "stacked_experts")
                     .booleanOr(false) &&
                 (!scheme || scheme->weight.element == Element::MXFP4);
  if (stacked.empty())
    return {};
  StringRef suffix =
      scheme ? scheme->tensors.front().second.split("weight").second : "";
  bool isStacked =
      checkpoint.tensors.empty()
          ? isUsual
          : checkpoint.tensors.contains(stacked.front() + suffix.str());
  if (!isStacked)
    return {};
  return stacked;
}

GraphBuilder::Storage GraphBuilder::findStorage(StringRef role,
                                                const Scheme *scheme,
                                                bool isPerExpert) {
  Storage storage{getModules(role)};
  if (isPerExpert && scheme && checkpoint.quantization.isMlx) {
    for (std::string &module : storage.modules)
      module = getMlxName(module);
    return storage;
  }
  if (isPerExpert) {
    SmallVector<std::string> stacked = findStackedModules(role, scheme);
    if (stacked.empty())
      return storage;
    storage = {std::move(stacked), /*isBare=*/true};
  }
  std::vector<Field> transposed =
      checkpoint.architecture.lookUp("transposed").items();
  storage.isTransposed =
      !scheme && llvm::any_of(transposed, [&](const Field &item) {
        return item.text() == (block + "." + role).str();
      });
  return storage;
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

static Scheme getPlainScheme(Element element, StringRef tensor) {
  return {{element}, {}, false, {{TensorRole::Values, tensor}}};
}

SplitAttr GraphBuilder::getSplit(int64_t axis, const Parts &parts,
                                 bool isPerExpert) {
  SmallVector<PartAttr> attrs;
  for (const Part &part : parts)
    attrs.push_back(getAttr<PartAttr>(getStringAttr(part.name), part.count,
                                      part.size, part.remainder));
  return attrs.empty() && !isPerExpert
             ? nullptr
             : getAttr<SplitAttr>(axis + isPerExpert, attrs, isPerExpert);
}

Value GraphBuilder::param(const Storage &storage, StringRef suffix,
                          ArrayRef<int64_t> shape, const Scheme &scheme,
                          SplitAttr split, bool isBuffer) {
  SmallVector<Attribute> stored;
  for (auto [role, tensor] : scheme.tensors) {
    if (role == TensorRole::Scales)
      tensor = findScaleName(checkpoint.tensors, storage.modules[0], tensor);
    // Beside a bare `x`, the others are `x_bias` and `x_scale`.
    bool isOwn =
        storage.isBare && (tensor.consume_front("weight") || tensor.empty());
    StringRef joint = isOwn ? "" : storage.isBare ? "_" : ".";
    for (const std::string &module : storage.modules)
      stored.push_back(
          getAttr<TensorAttr>(role, getStringAttr(module + joint + tensor),
                              storage.isTransposed && suffix.empty()));
  }

  // "a.gate_proj+up_proj" for two modules that are one weight.
  std::string name = storage.modules.front();
  for (StringRef module : llvm::drop_begin(storage.modules))
    name += "+" + module.rsplit('.').second.str();
  if (!suffix.empty())
    name += "." + suffix.str();

  SmallVector<int64_t> sizes(shape);
  if (countElements(shape) > static_cast<double>(limits::weightElements)) {
    checkpoint.root.fail(name + " has more elements than the limit of " +
                         Twine(limits::weightElements));
    llvm::fill(MutableArrayRef(sizes).drop_back(), 1);
  }
  return ParamOp::create(*this, getType<WeightType>(sizes, scheme.weight), name,
                         isBuffer, getArrayAttr(stored), split);
}

Value GraphBuilder::vector(const Vector &spec) {
  Storage storage{getModules(spec.role), /*isBare=*/spec.suffix.empty()};
  // A few models have a module for each head.
  if (auto [before, after] = StringRef(storage.modules.front()).split("{head}");
      before != storage.modules.front() && !spec.parts.empty())
    storage.modules = llvm::map_to_vector(
        llvm::seq(spec.parts.front().count),
        [&](int64_t head) { return (before + Twine(head) + after).str(); });
  return param(
      storage, spec.suffix == "weight" ? "" : spec.suffix, spec.shape,
      getPlainScheme(spec.element.value_or(getModel().element), spec.suffix),
      getSplit(0, spec.parts, false), spec.isBuffer);
}

/// SmoothQuant and AWQ multiply each input channel by what they divided its
/// weights by, unless they could fold that into the op before.
Value GraphBuilder::smooth(const Projection &projection, const Storage &storage,
                           Value input) {
  constexpr StringLiteral tensor = "pre_quant_scale";
  if (!input || checkpoint.tensors.empty() || storage.modules.size() != 1 ||
      !checkpoint.tensors.contains((storage.modules[0] + "." + tensor).str()))
    return input;
  return scale(projection.role + "_smooth", input, 1,
               param(storage, tensor, getWidth(input),
                     getPlainScheme(getModel().element, tensor),
                     getSplit(0, projection.inputs, /*isPerExpert=*/false),
                     /*isBuffer=*/true));
}

/// A quantizer that serves all readers of a value is named after its producer.
static std::string nameQuantizer(Value input, StringRef role) {
  SiteAttr producer = getSite(input.getDefiningOp());
  return ((producer ? producer.getName().getValue().split('.').second : role) +
          "_quant")
      .str();
}

Value GraphBuilder::quantizeOpaquely(StringRef role, Value input) {
  if (!input)
    return input;
  Value &shared = quantized[{input, input.getType()}];
  if (!shared)
    shared = opaque(nameQuantizer(input, role),
                    *checkpoint.quantization.unknown, input.getType(), input)
                 .front();
  return shared;
}

Value GraphBuilder::quantize(StringRef role, const Storage &storage,
                             Value input, const Scheme &scheme) {
  if (!scheme.activation || !input)
    return input;
  auto type =
      getType<QuantizedType>(getShape(input.getType()), *scheme.activation);

  // A calibrated scale belongs to one projection; a computed one serves all
  // readers of the input.
  if (scheme.isCalibrated) {
    Value scale = param(storage, "input_scale", {1}, {{Element::F32}}, {},
                        /*isBuffer=*/true);
    return QuantizeOp::create(*this, type, input, scale, site(role + "_quant"));
  }
  Value &shared = quantized[{input, type}];
  if (!shared)
    shared = QuantizeOp::create(*this, type, input, /*scale=*/Value(),
                                site(nameQuantizer(input, role)));
  return shared;
}

/// `experts` is 0 for a plain projection.
GraphBuilder::Operands GraphBuilder::prepare(const Projection &projection,
                                             Value input, int64_t inputWidth,
                                             int64_t experts) {
  SmallVector<int64_t> shape{projection.width, inputWidth};
  for (const Part &part : projection.outputs)
    shape.front() += part.getWidth();
  if (experts)
    shape.insert(shape.begin(), experts);

  const Scheme *declared = checkpoint.quantization.lookUp(
      getModules(projection.role),
      experts ? ModuleKind::Experts : projection.kind, inputWidth,
      std::max<int64_t>(experts, 1));
  Operands operands{.isOpaque = declared && checkpoint.quantization.unknown};
  if (operands.isOpaque)
    declared = nullptr;
  Scheme plain = getPlainScheme(getModel().element, "weight");
  const Scheme &scheme = declared ? *declared : plain;
  Storage storage = findStorage(projection.role, declared, experts);
  SplitAttr outputSplit = getSplit(0, projection.outputs, experts);

  if (!experts && !operands.isOpaque)
    input = smooth(projection, storage, input);
  operands.input = operands.isOpaque
                       ? quantizeOpaquely(projection.role, input)
                       : quantize(projection.role, storage, input, scheme);
  operands.weight = param(storage, "", shape, scheme,
                          projection.inputs.empty()
                              ? outputSplit
                              : getSplit(1, projection.inputs, experts));
  if (operands.isOpaque)
    setDependsOn(operands.weight.getDefiningOp(),
                 checkpoint.quantization.unknown->question);
  if (std::string own = projection.role + "_bias";
      projection.bias && !getModules(own, /*isRequired=*/false).empty())
    operands.bias = vector({own, {shape.front()}, projection.outputs});
  else if (projection.bias)
    operands.bias =
        param(storage, "bias", ArrayRef(shape).drop_back(),
              getPlainScheme(getModel().element, "bias"), outputSplit);
  if (declared && input)
    operands.precision =
        getAttr<PrecisionAttr>(scheme.weight, getFormat(operands.input));
  return operands;
}

Value GraphBuilder::matrix(const Projection &projection, int64_t inputWidth) {
  return prepare(projection, Value(), inputWidth, 0).weight;
}
