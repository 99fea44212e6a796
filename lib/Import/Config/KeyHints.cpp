//===- KeyHints.cpp - What the name of a key suggests ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "KeyHints.h"

#include "Rlx/Catalog/Builtin.h"

using namespace rlx;

GlobList::GlobList(ArrayRef<Field> lists) {
  for (const Field &list : lists)
    for (const Field &item : list.items())
      if (auto glob =
              llvm::expectedToOptional(llvm::GlobPattern::create(item.text())))
        globs.push_back(std::move(*glob));
}

bool GlobList::matches(StringRef text) const {
  return llvm::any_of(globs,
                      [&](const auto &glob) { return glob.match(text); });
}

KeyHints::KeyHints()
    : document(parseBuiltinFile("hints", "keys", "rlx.hints/1")) {
  for (const Field &entry : document->root()["mechanism"].items())
    mechanisms.emplace_back(GlobList(entry["keys"]), entry);
}

bool KeyHints::classify(StringRef key, Question &question) const {
  for (const auto &[keys, entry] : mechanisms) {
    if (!keys.matches(key.lower()))
      continue;
    question.mechanism = entry["name"].text();
    question.sites = readTexts(entry["sites"].items());
    return true;
  }
  return false;
}

/// Of a list, the first item stands for all.
static void collectNumbers(const Field &field, std::vector<Field> &numbers) {
  if (field.isNumber())
    numbers.push_back(field);
  if (field.isTable())
    for (StringRef key : field.keys())
      collectNumbers(field[key], numbers);
  if (field.isList())
    if (std::vector<Field> items = field.items(); !items.empty())
      collectNumbers(items.front(), numbers);
}

std::vector<Field> KeyHints::findLookalikes(StringRef key,
                                            ArrayRef<Field> fields) const {
  constexpr unsigned mostTypos = 2;
  constexpr size_t shortestWord = 4;
  Field patterns = document->root()["lookalikes"][key];
  GlobList hinted(patterns);
  std::vector<Field> numbers;
  for (const Field &field : fields)
    collectNumbers(field, numbers);

  llvm::erase_if(numbers, [&](const Field &number) {
    StringRef path = number.getPath();
    std::string name =
        path.substr(path.rfind('.') + 1).split('[').first.lower();
    bool sharesWord =
        !patterns && llvm::any_of(llvm::split(key, '_'), [&](StringRef word) {
          return word.size() >= shortestWord && StringRef(name).contains(word);
        });
    return !sharesWord && !hinted.matches(name) &&
           key.edit_distance(name, /*AllowReplacements=*/true, mostTypos) >
               mostTypos;
  });
  return numbers;
}

std::string rlx::spellFields(ArrayRef<Field> fields, StringRef prefix) {
  std::vector<std::string> pairs;
  for (const Field &field : fields) {
    StringRef path = field.getPath();
    if (!prefix.empty() && path.consume_front(prefix))
      path.consume_front(".");
    pairs.push_back(abbreviate(path) + " = " + field.spelling());
  }
  return llvm::join(pairs, ", ");
}
