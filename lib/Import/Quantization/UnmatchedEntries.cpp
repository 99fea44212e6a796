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
  if (quantization.targets.empty() && quantization.ignored.empty())
    return;
  std::vector<std::string> towers = listTowerModules(architecture);
  auto isLeftOut = [&](StringRef entry) {
    return leftOut.contains(getCanonicalName(entry.rtrim("*."))) ||
           llvm::any_of(towers,
                        [&](StringRef tower) { return entry.contains(tower); });
  };
  GlobList inert(architecture.getLists("inert_modules"));
  quantization.targets.exempt(isLeftOut);
  quantization.ignored.exempt([&](StringRef entry) {
    return inert.matches(entry) || isLeftOut(entry);
  });
}

/// Building the graph has tried the projections. An entry may also name another
/// weight, or a tensor that the graph lacks.
static void tryOtherNames(ModuleMap &entries, ModuleOp module,
                          const TensorList &tensors) {
  if (entries.listUnmatched().empty())
    return;
  auto tryTensor = [&](StringRef name) {
    entries.markMatches(name);
    entries.markMatches(name.rsplit('.').first);
  };
  module.walk([&](ParamOp param) {
    if (ArrayAttr stored = param.getStoredAttr())
      for (auto tensor : stored.getAsRange<TensorAttr>())
        tryTensor(tensor.getName());
  });
  for (StringRef name : tensors.keys())
    tryTensor(name);
}

void rlx::askOfUnmatchedEntries(ModuleOp module, const Checkpoint &checkpoint,
                                Findings &findings) {
  Quantization &quantization = checkpoint.quantization;
  for (ModuleMap *entries : {&quantization.targets, &quantization.ignored}) {
    tryOtherNames(*entries, module, checkpoint.tensors);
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
              (entries == &quantization.targets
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
