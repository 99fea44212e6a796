//===- Config.cpp - A config.json, read as its model type reads it --------===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"

#include "Rlx/Support/Limits.h"

using namespace rlx;

Field Config::written(StringRef key) {
  readKeys.insert(key);
  Field found = root[key];
  for (const Field &alias : architecture.lookUp("aliases", key).oneOrMany()) {
    Field field = root[alias.text()];
    if (!found && field)
      found = field;
    // An alias that disagrees stays unread, and so is reported.
    if (field.spelling() == found.spelling())
      readKeys.insert(alias.text());
  }
  return found;
}

Field Config::operator[](StringRef key) {
  if (Field fixed = architecture.lookUp("fixed", key)) {
    if (root[key].spelling() == fixed.spelling())
      readKeys.insert(key);
    return fixed;
  }
  Field field = written(key);
  Field fallback = architecture.lookUp("defaults", key);
  if (field || !fallback)
    return field;
  defaultsTaken[key.str()] = fallback.spelling();
  return fallback;
}

Field Config::nullable(StringRef key) {
  return root[key].isNull() && !architecture.lookUp("fixed", key)
             ? written(key)
             : (*this)[key];
}

int64_t Config::dimension(StringRef key, int64_t max) {
  return record(key, (*this)[key].integer(1, max));
}

int64_t Config::dimension(StringRef key) {
  return dimension(key, limits::dimension);
}

void Config::assume(const Twine &assumption) {
  if (!llvm::is_contained(assumptions, assumption.str()))
    assumptions.push_back(assumption.str());
}

std::vector<std::string> Config::getAssumptions() const {
  std::vector<std::string> all = assumptions;
  std::vector<std::string> taken;
  taken.reserve(defaultsTaken.size());
  for (const auto &[key, value] : defaultsTaken)
    taken.push_back((Twine(key) + " = " + value).str());
  if (!taken.empty())
    all.push_back("Absent keys take the model type's defaults: " +
                  llvm::join(taken, ", ") + ".");

  std::vector<std::string> unread;
  for (StringRef key : root.keys())
    if (root[key] && !readKeys.contains(key) && !architecture.isInert(key))
      unread.push_back(abbreviate(key) + " = " + root[key].spelling());
  if (!unread.empty())
    all.push_back("These keys were not read, and may change the structure: " +
                  llvm::join(unread, ", ") + ".");
  return all;
}
