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

std::string rlx::withoutDigits(StringRef name) {
  std::string pattern = name.str();
  llvm::erase_if(pattern, llvm::isDigit);
  return pattern;
}

LayerAndModule rlx::splitAtLayer(StringRef name) {
  StringRef previous;
  for (StringRef rest = name; !rest.empty();) {
    auto [part, after] = rest.split('.');
    if (uint32_t layer = 0;
        llvm::is_contained({"layers", "layer", "blocks", "block", "h"},
                           previous) &&
        !part.getAsInteger(10, layer))
      return {layer, after};
    previous = part;
    rest = after;
  }
  name.consume_front("model.");
  return {std::nullopt, name};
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

namespace {
enum class Syntax : uint8_t { Name, Text, Glob, Expression };
} // namespace

static Syntax findSyntax(StringRef entry, Matching rule) {
  auto hasAny = [&](StringRef marks) {
    return entry.find_first_of(marks) != StringRef::npos;
  };
  switch (rule) {
  case Matching::PartsOrExpression:
    if (hasAny("\\(|^$+") || entry.starts_with(".*"))
      return Syntax::Expression;
    [[fallthrough]];
  case Matching::Parts:
  case Matching::WholeGlob:
    return hasAny("*?[") ? Syntax::Glob : Syntax::Name;
  case Matching::WholeName:
    return Syntax::Name;
  case Matching::Substring:
    return Syntax::Text;
  case Matching::EitherEnd:
  case Matching::EitherEndOfWeight:
    return hasAny("*?[\\(|^$+{") ? Syntax::Expression : Syntax::Text;
  }
  llvm_unreachable("unknown rule");
}

void ModuleMap::add(StringRef entry, const Field &place, unsigned value,
                    bool isAlias) {
  if (!isAlias) {
    spellings.push_back(entry.str());
    unmatched.push_back(true);
  }
  Entry added{value, unmatched.size() - 1};
  if (entry.split("experts").second.find_first_of("0123456789") !=
      StringRef::npos)
    namesSingleExperts = true;
  Syntax syntax =
      entry.consume_front("re:") ? Syntax::Expression : findSyntax(entry, rule);
  if (syntax == Syntax::Name) {
    // A repeat can match nothing that the first does not.
    if (!names.try_emplace(getCanonicalName(entry), added).second)
      unmatched.reset(added.index);
    return;
  }

  Pattern pattern{.text = std::make_unique<std::string>(entry), .entry = added};
  StringRef digits = findLayerDigits(entry);
  if (syntax == Syntax::Expression) {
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
  } else if (syntax == Syntax::Glob) {
    if (Error error =
            llvm::GlobPattern::create(*pattern.text).moveInto(pattern.glob))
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

static bool coversChildren(Matching rule) {
  return rule == Matching::Parts || rule == Matching::PartsOrExpression;
}

bool ModuleMap::Pattern::matches(StringRef module, Matching rule) const {
  if (expression)
    return expression->match(module) &&
           !(exception && exception->match(module));
  if (!glob)
    return rule == Matching::Substring
               ? module.contains(*text)
               : module.starts_with(*text) || module.ends_with(*text);
  for (; !module.empty(); module = getParent(module))
    if (bool isMatch = glob->match(module); isMatch || !coversChildren(rule))
      return isMatch;
  return false;
}

/// The names by which a library may know a module, its own first. One expert's
/// projection is also a slice of a stacked weight, in a module of all experts.
SmallVector<std::string> ModuleMap::listAliases(StringRef module) const {
  SmallVector<std::string> aliases{module.str()};
  auto [block, rest] = module.split(".experts.");
  auto [expert, projection] = rest.split('.');
  if (!projection.empty() && llvm::all_of(expert, llvm::isDigit)) {
    aliases.push_back((block + ".experts." + projection).str());
    if (rule != Matching::WholeName)
      aliases.push_back((block + ".experts").str());
  }
  if (rule == Matching::EitherEndOfWeight)
    aliases.front() += ".weight";
  return aliases;
}

SmallVector<ModuleMap::Entry> ModuleMap::matchNames(StringRef module) const {
  SmallVector<Entry> found;
  auto tryName = [&](StringRef name) {
    if (auto entry = names.find(name); entry != names.end())
      found.push_back(entry->second);
  };
  if (names.empty())
    return found;
  for (StringRef alias : listAliases(module)) {
    if (!coversChildren(rule)) {
      tryName(alias);
      continue;
    }
    for (StringRef run = alias; !run.empty(); run = getParent(run))
      for (StringRef tail = run; !tail.empty(); tail = tail.split('.').second)
        tryName(tail);
  }
  return found;
}

SmallVector<ModuleMap::Entry> ModuleMap::matchPatterns(StringRef module,
                                                       Filter counts) const {
  SmallVector<Entry> found;
  if (patterns.empty())
    return found;
  SmallVector<std::string> aliases = listAliases(module);
  for (size_t index : llvm::seq(hasWrappedPatterns ? aliases.size() : 0)) {
    std::string own = aliases[index];
    if (StringRef rest = own; rest.consume_front("model."))
      for (StringRef trunk : trunks)
        aliases.push_back((trunk + rest).str());
    else
      aliases.push_back("language_model." + own);
  }

  StringRef layer = module.split("layers.").second.take_while(llvm::isDigit);
  for (size_t length : llvm::seq_inclusive<size_t>(0, layer.size()))
    if (auto bucket = patterns.find(layer.take_front(length));
        bucket != patterns.end())
      for (const Pattern &pattern : bucket->second)
        if (counts(pattern.entry) &&
            llvm::any_of(aliases, [&](StringRef alias) {
              return pattern.matches(alias, rule);
            }))
          found.push_back(pattern.entry);
  llvm::sort(found, [](Entry a, Entry b) { return a.index < b.index; });
  return found;
}

SmallVector<unsigned> ModuleMap::findAll(StringRef module) const {
  if (SmallVector<Entry> named = matchNames(module); !named.empty())
    return {named.front().value};
  return llvm::map_to_vector(matchPatterns(module, [](Entry) { return true; }),
                             [](Entry entry) { return entry.value; });
}

std::optional<unsigned> ModuleMap::find(StringRef module) const {
  SmallVector<unsigned> values = findAll(module);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

void ModuleMap::markMatches(StringRef module) {
  if (unmatched.none())
    return;
  auto isUnmatched = [&](Entry entry) { return unmatched.test(entry.index); };
  for (Entry entry : matchNames(module))
    unmatched.reset(entry.index);
  for (Entry entry : matchPatterns(module, isUnmatched))
    unmatched.reset(entry.index);
}

void ModuleMap::exempt(llvm::function_ref<bool(StringRef)> isExempt) {
  for (auto [index, spelling] : llvm::enumerate(spellings))
    if (unmatched.test(index) && isExempt(spelling))
      unmatched.reset(index);
}

std::vector<StringRef> ModuleMap::listUnmatched() const {
  std::vector<StringRef> entries;
  for (unsigned index : unmatched.set_bits())
    entries.emplace_back(spellings[index]);
  return entries;
}
