//===- ModuleSet.cpp - The modules that an ignore list names --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ModuleSet.h"

using namespace rlx;

void ModuleSet::add(const Field &list) {
  for (const Field &item : list.items()) {
    StringRef entry = item.text();
    if (entry.split("experts").second.find_first_of("0123456789") !=
        StringRef::npos)
      namesSingleExperts = true;

    if (entry.consume_front("re:")) {
      std::string fault;
      if (expressions.emplace_back(("^(" + entry + ")").str()).isValid(fault))
        continue;
      expressions.pop_back();
      item.fail("invalid regular expression: " + fault);
    } else if (entry.find_first_of("*?[") == StringRef::npos) {
      names.insert(entry);
    } else if (auto glob = llvm::GlobPattern::create(entry)) {
      globs.push_back(std::move(*glob));
    } else {
      item.fail(toString(glob.takeError()));
    }
  }
}

bool ModuleSet::contains(StringRef module) const {
  for (StringRef run = module; !run.empty();
       run = run.contains('.') ? run.rsplit('.').first : "") {
    for (StringRef tail = run; !tail.empty(); tail = tail.split('.').second)
      if (names.contains(tail))
        return true;
    if (llvm::any_of(globs, [&](const auto &glob) { return glob.match(run); }))
      return true;
  }
  return llvm::any_of(expressions, [&](const llvm::Regex &expression) {
    return expression.match(module);
  });
}
