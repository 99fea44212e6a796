//===- Quantization.cpp - Each module's declared precision ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Quantization.h"

#include "llvm/ADT/StringSwitch.h"

using namespace rlx;

std::string rlx::getMlxName(StringRef module) {
  auto [parent, name] = module.split("experts.{expert}.");
  if (name.empty())
    return module.str();
  return (parent + "switch_mlp." +
          llvm::StringSwitch<StringRef>(name)
              .Case("w1", "gate_proj")
              .Case("w2", "down_proj")
              .Case("w3", "up_proj")
              .Default(name))
      .str();
}

StringRef rlx::findScaleName(const TensorList &tensors, StringRef module,
                             StringRef usual) {
  // Despite the first name, each is a factor. The last is DeepSeek-V4's.
  static constexpr StringRef names[] = {"weight_scale_inv", "weight_scale",
                                        "scale"};
  if (tensors.empty() || !llvm::is_contained(names, usual))
    return usual;
  auto [before, after] = module.split("{expert}");
  std::string first =
      before == module ? module.str() : (before + "0" + after).str();
  for (StringRef name : llvm::concat<const StringRef>(ArrayRef(usual), names)) {
    // Stacked experts `x` have `x_scale_inv` for `x.weight_scale_inv`.
    StringRef suffix = name;
    if (tensors.contains(first + "." + name.str()) ||
        (suffix.consume_front("weight") &&
         tensors.contains(first + suffix.str())))
      return name;
  }
  return usual;
}

std::optional<NumberFormat> Quantization::getCache(int64_t layer) const {
  auto own = layerCaches.find(layer);
  return own == layerCaches.end() ? cache : own->second;
}

static bool areAlike(const Scheme *a, const Scheme *b) {
  return a == b ||
         (a && b && a->weight == b->weight && a->activation == b->activation);
}

static const Scheme *orNull(const std::optional<Scheme> &scheme) {
  return scheme ? &*scheme : nullptr;
}

static const Scheme *findDefault(const Quantization &quantization,
                                 StringRef module, ModuleKind kind) {
  if (kind != ModuleKind::Head && !quantization.scope.empty() &&
      !quantization.scope.contains(module))
    return nullptr;
  if (auto own = quantization.kindSchemes.find(kind);
      own != quantization.kindSchemes.end())
    return &own->second;
  return llvm::is_contained(quantization.defaultKinds, kind)
             ? orNull(quantization.defaultScheme)
             : nullptr;
}

static const Scheme *findScheme(Quantization &quantization, StringRef module,
                                ModuleKind kind) {
  for (ModuleMap *entries :
       {&quantization.ignored, &quantization.targets, &quantization.scope})
    entries->markMatches(module);
  if (quantization.ignored.contains(module))
    return nullptr;
  SmallVector<unsigned> indices = quantization.targets.findAll(module);
  if (indices.empty())
    return findDefault(quantization, module, kind);
  // An entry that takes in a whole block does not mean its router.
  if (kind == ModuleKind::Router && !quantization.targets.hasName(module))
    return nullptr;

  const Scheme *first = orNull(quantization.schemes[indices.front()]);
  if (!quantization.areTargetsOrdered && quantization.ambiguousModule.empty())
    for (unsigned index : indices)
      if (!areAlike(first, orNull(quantization.schemes[index])))
        quantization.ambiguousModule = module;
  return first;
}

const Scheme *Quantization::lookUp(ArrayRef<std::string> modules,
                                   ModuleKind kind, int64_t inputWidth,
                                   int64_t experts) {
  if (!defaultScheme && schemes.empty() && kindSchemes.empty())
    return nullptr;
  if (isMlx || !(ignored.mayTellExpertsApart() ||
                 targets.mayTellExpertsApart() || scope.mayTellExpertsApart()))
    experts = 1;
  std::optional<const Scheme *> agreed;
  for (StringRef pattern : modules) {
    auto [before, after] = pattern.split("{expert}");
    for (int64_t expert = 0; expert < experts; ++expert) {
      std::string module = isMlx || before == pattern
                               ? getMlxName(pattern)
                               : (before + Twine(expert) + after).str();
      const Scheme *scheme = findScheme(*this, module, kind);
      if (!unknown && !areAlike(scheme, agreed.value_or(scheme)))
        table.fail(
            module +
            " is quantized differently from the other experts of its layer, "
            "with which it runs as one");
      agreed = scheme;
    }
  }

  const Scheme *scheme = agreed.value_or(nullptr);
  if (!scheme || unknown)
    return scheme;
  for (NumberFormat format :
       {scheme->weight, scheme->activation.value_or(NumberFormat())}) {
    if (inputWidth % format.getRowMultiple() == 0)
      continue;
    if (!skipsIndivisible)
      table.fail(modules.front() + " has " + Twine(inputWidth) +
                 " inputs, which is not a multiple of " +
                 Twine(format.getRowMultiple()) + " as " + format.str() +
                 " needs");
    return nullptr;
  }
  return scheme;
}
