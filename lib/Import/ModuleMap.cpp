//===- ModuleMap.cpp - The modules that a config's lists name -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ModuleMap.h"

using namespace rlx;

/// What checkpoints call the trunk that we call `model.`.
static constexpr StringRef trunks[] = {
    "model.language_model.", "language_model.model.", "backbone.",
    "thinker.model.",        "transformer.",          "gpt_neox."};

std::string rlx::getCanonicalName(StringRef name) {
  for (StringRef trunk : trunks)
    if (name.consume_front(trunk))
      return ("model." + name).str();
  if (!name.consume_front("language_model."))
    name.consume_front("thinker.");
  return name.str();
}

/// Python's syntax, as far as POSIX can say it.
static std::string translateRegex(StringRef python) {
  static constexpr std::pair<StringRef, StringRef> spellings[] = {
      {"\\\\", "\\\\"}, {"[\\d", "[0-9"},
      {"\\d", "[0-9]"}, {"\\w", "[A-Za-z0-9_]"},
      {"(?:", "("},     {"*?", "*"},
      {"+?", "+"}};
  std::string posix;
  while (!python.empty()) {
    const auto *known = llvm::find_if(
        spellings, [&](auto &pair) { return python.starts_with(pair.first); });
    bool isKnown = known != std::end(spellings);
    posix += isKnown ? known->second : python.take_front();
    python = python.drop_front(isKnown ? known->first.size() : 1);
  }
  return "^(" + posix + ")";
}

/// Why LLVM's engine would run out of memory, stack or time on an expression;
/// empty if it would not.
static std::string findHazard(StringRef python) {
  uint64_t size = python.size();
  int64_t depth = 0;
  while (!python.empty()) {
    char c = python.front();
    python = python.drop_front();
    if (c == '\\' && !python.empty() && llvm::isDigit(python.front()))
      return "back-references are not supported";
    if (c == '\\')
      python = python.substr(1);
    depth = std::max<int64_t>(depth + (c == '(') - (c == ')'), 0);
    if (depth > limits::nesting)
      return "nested deeper than the limit of " +
             std::to_string(limits::nesting);
    // The engine writes out each repetition.
    uint64_t least = 0, most = 0;
    if (c == '{' && !python.consumeInteger(10, least) &&
        python.consume_front(","))
      python.consumeInteger(10, most);
    size = llvm::SaturatingMultiply(size, std::max<uint64_t>({least, most, 1}));
  }
  if (size > limits::expressionSize)
    return "its length times its counts is above the limit of " +
           std::to_string(limits::expressionSize);
  return "";
}

/// Removes a leading negative lookahead, and returns its expression.
static StringRef consumeLookahead(StringRef &python) {
  python.consume_front("^");
  if (!python.starts_with("(?!"))
    return {};
  int depth = 0;
  for (size_t at = 0; at < python.size(); at += python[at] == '\\' ? 2 : 1) {
    depth += (python[at] == '(') - (python[at] == ')');
    if (depth == 0)
      return std::exchange(python, python.drop_front(at + 1)).slice(3, at);
  }
  return {};
}

/// The digits that follow `layers.`, if every match must have them.
static StringRef findLayerDigits(StringRef text) {
  auto [before, rest] = text.split("layers");
  rest.consume_front("\\");
  if (!rest.consume_front(".") ||
      before.find_first_of("([{") != StringRef::npos)
    return {};
  int depth = 0;
  for (char c : text)
    if (depth += (c == '(') - (c == ')'); c == '|' && depth == 0)
      return {};
  return rest.take_while(llvm::isDigit);
}

void ModuleMap::add(StringRef entry, const Field &place, unsigned value) {
  if (entry.split("experts").second.find_first_of("0123456789") !=
      StringRef::npos)
    namesSingleExperts = true;
  bool isRegex = entry.consume_front("re:");
  if (!isRegex && entry.find_first_of("*?[") == StringRef::npos) {
    names.try_emplace(getCanonicalName(entry), value);
    return;
  }

  Pattern pattern{.text = std::make_unique<std::string>(entry), .value = value};
  StringRef digits = findLayerDigits(entry);
  if (isRegex) {
    if (std::string hazard = findHazard(entry); !hazard.empty())
      return place.fail("cannot read this regular expression: " + hazard);
    StringRef wanted = entry;
    if (StringRef unwanted = consumeLookahead(wanted); !unwanted.empty())
      pattern.exception.emplace(translateRegex(unwanted));
    pattern.expression.emplace(translateRegex(wanted.empty() ? ".*" : wanted));
    std::string fault;
    if (!pattern.expression->isValid(fault) ||
        (pattern.exception && !pattern.exception->isValid(fault)))
      return place.fail("cannot read this regular expression: " + fault);
    // A quantifier makes the last digit optional.
    if (!digits.empty() && StringRef(digits.end(), entry.end() - digits.end())
                                   .find_first_of("*?{") == 0)
      digits = digits.drop_back();
  } else if (Error error = llvm::GlobPattern::create(*pattern.text)
                               .moveInto(pattern.glob)) {
    return place.fail(toString(std::move(error)));
  }
  hasWrappedPatterns |= llvm::any_of(trunks, [&](StringRef trunk) {
    trunk.consume_front("model.");
    return entry.contains(trunk.split('.').first);
  });
  patterns[digits].push_back(std::move(pattern));
}

void ModuleMap::addList(const Field &list, unsigned value) {
  for (const Field &item : list.items())
    add(item.text(), item, value);
}

static StringRef getParent(StringRef module) {
  return module.contains('.') ? module.rsplit('.').first : "";
}

bool ModuleMap::Pattern::matches(StringRef module) const {
  if (expression)
    return expression->match(module) &&
           !(exception && exception->match(module));
  for (; !module.empty(); module = getParent(module))
    if (glob->match(module))
      return true;
  return false;
}

std::optional<unsigned> ModuleMap::findSpelling(StringRef module) const {
  StringRef layer = module.split("layers.").second.take_while(llvm::isDigit);
  for (size_t length :
       llvm::reverse(llvm::seq_inclusive<size_t>(0, layer.size())))
    if (auto bucket = patterns.find(layer.take_front(length));
        bucket != patterns.end())
      for (const Pattern &pattern : bucket->second)
        if (pattern.matches(module))
          return pattern.value;
  return std::nullopt;
}

std::optional<unsigned> ModuleMap::find(StringRef module) const {
  for (StringRef run = module; !run.empty() && !names.empty();
       run = getParent(run))
    for (StringRef tail = run; !tail.empty(); tail = tail.split('.').second)
      if (auto found = names.find(tail); found != names.end())
        return found->second;

  std::optional<unsigned> found = findSpelling(module);
  if (found || !hasWrappedPatterns)
    return found;
  if (!module.consume_front("model."))
    return findSpelling(("language_model." + module).str());
  for (StringRef trunk : trunks)
    if (std::optional<unsigned> wrapped = findSpelling((trunk + module).str()))
      return wrapped;
  return std::nullopt;
}
