//===- UnmatchedEntries.cpp - Quantizer entries that name no module -------===//
// SPDX-License-Identifier: Apache-2.0

#include "UnmatchedEntries.h"

#include "Import/Tensors/Towers.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace rlx;

void rlx::exemptInertEntries(Quantization &quantization,
                             const Architecture &architecture,
                             const ModuleMap &leftOut) {
  if (quantization.targets.empty() && quantization.scope.empty() &&
      quantization.ignored.empty())
    return;
  std::vector<std::string> towers = listTowerModules(architecture);
  auto isLeftOut = [&](StringRef entry) {
    return leftOut.contains(getCanonicalName(entry.rtrim("*."))) ||
           llvm::any_of(towers,
                        [&](StringRef tower) { return entry.contains(tower); });
  };
  GlobList inert(architecture.getLists("inert_modules"));
  quantization.targets.exempt(isLeftOut);
  quantization.scope.exempt(isLeftOut);
  quantization.ignored.exempt([&](StringRef entry) {
    return inert.matches(entry) || isLeftOut(entry);
  });
}

/// Building the graph has tried the projections. An entry may also name a
/// tensor that the graph lacks, or its module.
static void tryTensor(ModuleMap &entries, StringRef name) {
  entries.markMatches(name);
  // Any other parent may also hold projections, which the entry would miss.
  if (auto [module, leaf] = name.rsplit('.');
      leaf.starts_with("weight") || leaf == "bias" || leaf == "scales")
    entries.markMatches(module);
}

/// An ignore list may also name the weights that are never quantized.
static void tryOtherWeights(ModuleMap &ignored, ModuleOp module,
                            Findings &findings) {
  if (ignored.listUnmatched().empty())
    return;
  std::vector<StringRef> names;
  module.walk([&](ParamOp param) {
    if (ArrayAttr stored = param.getStoredAttr())
      for (auto tensor : stored.getAsRange<TensorAttr>())
        tryTensor(ignored, names.emplace_back(tensor.getName()));
  });

  // Where only whole names count, a parent's is understood, and does nothing.
  std::vector<StringRef> before = ignored.listUnmatched();
  if (before.empty() || (ignored.getRule() != Matching::WholeName &&
                         ignored.getRule() != Matching::WholeGlob))
    return;
  for (StringRef name : names)
    while (name.contains('.'))
      ignored.markMatches(name = name.rsplit('.').first);
  std::vector<StringRef> after = ignored.listUnmatched();
  if (auto parent = std::ranges::mismatch(before, after).in1;
      parent != before.end())
    findings.assume("This quantizer matches whole names, so the entry '" +
                    abbreviate(*parent) +
                    "' and any like it exempt none of the modules within.");
}

void rlx::askOfUnmatchedEntries(ModuleOp module, const Checkpoint &checkpoint,
                                Findings &findings) {
  Quantization &quantization = checkpoint.quantization;
  if (StringRef name = quantization.ambiguousModule; !name.empty())
    findings.ask({QuestionKind::Quantization, name.str(),
                  "Several of the quantizer's patterns match " + name.str() +
                      ", and give it different formats. Their order decides, "
                      "which a saved config does not keep; the first in "
                      "alphabetical order is taken.",
                  "quantization"});
  tryOtherWeights(quantization.ignored, module, findings);
  for (ModuleMap *entries :
       {&quantization.targets, &quantization.scope, &quantization.ignored}) {
    if (!entries->listUnmatched().empty())
      for (StringRef name : checkpoint.tensors.keys())
        tryTensor(*entries, name);
    // Entries that differ only in their numbers make one question.
    llvm::MapVector<std::string, std::vector<StringRef>,
                    std::map<std::string, unsigned>>
        groups;
    for (StringRef entry : entries->listUnmatched())
      groups[withoutDigits(entry)].push_back(entry);

    for (ArrayRef<StringRef> group : llvm::make_second_range(groups)) {
      std::string first = abbreviate(group.front());
      Question question{
          QuestionKind::Quantization, first,
          "The quantizer's entry '" + first + "' matches no module" +
              (group.size() > 1
                   ? ", nor do " + std::to_string(group.size() - 1) + " like it"
                   : "") +
              (entries != &quantization.ignored
                   ? ". Weights that it means may be counted unquantized."
                   : ". Weights that it exempts may be counted as quantized."),
          "quantization"};
      for (StringRef entry : group)
        if (std::optional<int64_t> layer = splitAtLayer(entry).layer)
          question.layers.push_back(*layer);
      findings.ask(std::move(question));
    }
  }
}
