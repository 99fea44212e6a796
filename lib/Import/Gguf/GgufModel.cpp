//===- GgufModel.cpp - What a GGUF header says of a model -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GgufModel.h"

#include "Import/Config/Config.h"
#include "Rlx/Catalog/Builtin.h"

using namespace rlx;

std::pair<std::optional<int64_t>, StringRef> rlx::splitAtBlock(StringRef name) {
  StringRef rest = name;
  if (uint32_t layer = 0; rest.consume_front("blk.") &&
                          !rest.consumeInteger(10, layer) &&
                          rest.consume_front("."))
    return {layer, rest};
  return {std::nullopt, name};
}

GgufModel::GgufModel(GgufHeader read)
    : header(std::move(read)),
      architecture(getDocument().root()["general.architecture"].text()),
      common(parseBuiltinFile("gguf", "common", "rlx.gguf/1")),
      architectures(parseBuiltinFile("gguf", "architectures", "rlx.gguf/1")) {
  for (const GgufTensor &tensor : header.tensors) {
    auto [layer, name] = splitAtBlock(tensor.name);
    firstTensors.try_emplace(name, &tensor);
    layers[layer].insert(name);
  }
  Field own = architectures->root()["architecture"][architecture];
  known = static_cast<bool>(own);
  addEntry(common->root());
  addEntry(own.orElse(architectures->root()["unknown"]));
}

void GgufModel::addEntry(const Field &entry) {
  if (Field other = entry["like"])
    addEntry(architectures->root()["architecture"][other.text()]);
  entries.push_back(entry);
  for (const Field &variant : entry["variant"].items())
    if (applies(variant))
      entries.push_back(variant);
}

bool GgufModel::applies(const Field &variant) const {
  for (StringRef key : variant["when"].keys()) {
    Field wanted = variant["when"][key], found = (*this)[key];
    if (wanted.isBoolean() ? wanted.boolean() == isOff(found)
        : wanted.isText()  ? wanted.text() != found.spelling()
                           : wanted.spelling() != found.spelling())
      return false;
  }
  if (variant["absent"] && findTensor(variant["absent"].text()))
    return false;

  std::vector<std::string> with = readTexts(variant["with"].oneOrMany());
  StringRef without = variant["without"].textOr("");
  return with.empty() ||
         llvm::any_of(llvm::make_second_range(layers), [&](const auto &names) {
           auto has = [&](StringRef name) { return names.contains(name); };
           return llvm::all_of(with, has) && (without.empty() || !has(without));
         });
}

Field GgufModel::operator[](StringRef key) const {
  return getDocument().root()[(architecture + "." + key).str()];
}

bool GgufModel::hasTensor(int64_t layer, StringRef name) const {
  auto found = layers.find(layer);
  return found != layers.end() && found->second.contains(name);
}

Field GgufModel::lookUp(StringRef key) const {
  for (const Field &entry : llvm::reverse(entries))
    if (Field field = entry[key])
      return field;
  return entries.front()[key];
}

std::map<StringRef, Field> GgufModel::mergeTables(StringRef table) const {
  std::map<StringRef, Field> members;
  for (const Field &entry : entries)
    for (StringRef key : entry[table].keys())
      members.insert_or_assign(key, entry[table][key]);
  return members;
}

llvm::StringSet<> GgufModel::mergeLists(StringRef key) const {
  llvm::StringSet<> items;
  for (const Field &entry : entries)
    items.insert_range(readTexts(entry[key].items()));
  return items;
}
