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

static const Scheme *findScheme(Quantization &quantization, StringRef module,
                                ModuleKind kind) {
  quantization.ignored.markMatches(module);
  quantization.targets.markMatches(module);
  if (quantization.ignored.contains(module))
    return nullptr;
  const std::optional<Scheme> *scheme = &quantization.defaultScheme;
  if (std::optional<unsigned> index = quantization.targets.find(module))
    scheme = &quantization.schemes[*index];
  else if (!llvm::is_contained(quantization.defaultKinds, kind))
    return nullptr;
  // A name that takes in a whole block does not mean its router.
  if (kind == ModuleKind::Router && !quantization.isMlx)
    return nullptr;
  return *scheme ? &**scheme : nullptr;
}

static bool areAlike(const Scheme *a, const Scheme *b) {
  return a == b ||
         (a && b && a->weight == b->weight && a->activation == b->activation);
}

const Scheme *Quantization::lookUp(ArrayRef<std::string> modules,
                                   ModuleKind kind, int64_t inputWidth,
                                   int64_t experts) {
  if (!defaultScheme && schemes.empty())
    return nullptr;
  if (isMlx ||
      !(ignored.mayTellExpertsApart() || targets.mayTellExpertsApart()))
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
    if (format.scaling != Scaling::Group ||
        inputWidth % format.tileColumns == 0)
      continue;
    if (!isMlx)
      table.fail(modules.front() + " has " + Twine(inputWidth) +
                 " inputs, which is not a multiple of " +
                 Twine(format.tileColumns) + " as " + format.str() + " needs");
    return nullptr;
  }
  return scheme;
}
