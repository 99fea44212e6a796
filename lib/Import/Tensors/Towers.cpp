//===- Towers.cpp - The encoders that a decoder leaves out ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Towers.h"

#include "Import/Quantization/ModuleMap.h"
#include "TensorSizes.h"

using namespace mlir;
using namespace rlx;

static constexpr StringRef towerNames[] = {"vision", "audio"};

static std::vector<Field> listEntries(const Architecture &architecture,
                                      StringRef tower, StringRef key) {
  std::vector<Field> entries;
  for (const Field &towers : architecture.getLists("towers")) {
    towers.allowKeys(towerNames);
    llvm::append_range(entries, towers[tower][key].items());
  }
  return entries;
}

std::vector<std::string>
rlx::listTowerModules(const Architecture &architecture) {
  std::vector<std::string> modules;
  for (StringRef tower : towerNames)
    llvm::append_range(modules,
                       readTexts(listEntries(architecture, tower, "modules")));
  return modules;
}

/// What precedes the first number. No tower starts inside a numbered layer.
static StringRef getStack(StringRef name) {
  for (StringRef part : llvm::split(name, '.'))
    if (!part.empty() && llvm::all_of(part, llvm::isDigit))
      return name.take_front(part.begin() - name.begin()).rtrim('.');
  return name;
}

static StringRef getOutermostModule(StringRef name) {
  return name.take_front(
      name.find('.', name.starts_with("model.") ? strlen("model.") : 0));
}

/// The modules beside the decoder that have numbered layers of their own.
static std::set<StringRef> findOtherStacks(const Checkpoint &checkpoint,
                                           const llvm::StringSet<> &claimed) {
  auto getModule = [&](StringRef entry) {
    return getOutermostModule(
        checkpoint.architecture.lookUp("modules", entry).text());
  };
  std::set<StringRef> stacks;
  for (StringRef name : checkpoint.tensors.keys())
    if (splitAtLayer(name).layer && !claimed.contains(name))
      stacks.insert(getOutermostModule(name));
  // Otherwise one of them is the decoder, under another name.
  if (!stacks.erase(getModule("layer")))
    return {};
  stacks.erase(getModule("draft_layer"));
  std::erase_if(stacks, [](StringRef name) { return name.contains("mtp"); });
  return stacks;
}

Towers rlx::findTowers(const Checkpoint &checkpoint, Findings &findings,
                       MLIRContext *context) {
  const Architecture &architecture = checkpoint.architecture;
  Towers towers;
  llvm::StringMap<double> bytes;
  auto claim = [&](StringRef tower, function_ref<bool(StringRef)> isOwn) {
    for (const auto &[name, tensor] : checkpoint.tensors)
      if (isOwn(name) && towers.tensors.insert(name).second)
        bytes[tower] += countBytes(tensor);
  };

  SmallVector<StringRef> unseen;
  for (StringRef tower : towerNames) {
    ModuleMap modules;
    for (const Field &module : listEntries(architecture, tower, "modules"))
      modules.add(module.text(), module);
    claim(tower,
          [&](StringRef name) { return modules.contains(getStack(name)); });
    bool isDeclared = llvm::any_of(
        listEntries(architecture, tower, "keys"), [&](const Field &key) {
          return checkpoint.root[key.text()] ||
                 checkpoint.root["thinker_config"][key.text()];
        });
    if (isDeclared && !bytes.contains(tower))
      unseen.push_back(tower);
  }

  if (!unseen.empty()) {
    std::set<StringRef> stacks = findOtherStacks(checkpoint, towers.tensors);
    auto guessTower = [&](StringRef stack) {
      return stack.contains("audio") ? unseen.back() : unseen.front();
    };
    for (StringRef tower : unseen)
      claim(tower, [&](StringRef name) {
        StringRef stack = getOutermostModule(name);
        return stacks.contains(stack) && guessTower(stack) == tower;
      });
    for (StringRef stack : stacks)
      findings.ask({QuestionKind::Tensor, abbreviate(stack),
                    "The tensors under " + abbreviate(stack) +
                        " are taken to be the " + guessTower(stack).str() +
                        " tower.",
                    "towers"});
  }

  for (StringRef tower : towerNames) {
    bool isStored = bytes.contains(tower);
    if (isStored || llvm::is_contained(unseen, tower))
      towers.attributes.push_back(
          TowerAttr::get(context, StringAttr::get(context, tower),
                         isStored && hasEveryHeader(checkpoint.tensors)
                             ? std::optional(toSize(bytes[tower]))
                             : std::nullopt));
  }
  return towers;
}
