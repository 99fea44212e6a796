//===- Constraint.cpp - The values a kernel accepts -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Constraint.h"

#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Support/NumberFormat.h"

using namespace rlx;
using Type = ParamSpec::Type;

Constraint::Range Constraint::Range::read(const Field &field) {
  constexpr int64_t largest = limits::weightElements;
  if (!field.isTable()) {
    int64_t value = field.integer(0, largest);
    return {value, value};
  }
  field.allowKeys({"min", "max", "multiple_of"});
  Range range;
  if (Field min = field["min"])
    range.min = min.integer(0, largest);
  if (Field max = field["max"])
    range.max = max.integer(range.min.value_or(0), largest);
  if (Field multiple = field["multiple_of"])
    range.multipleOf = multiple.integer(1, largest);
  return range;
}

std::string Constraint::Range::str() const {
  if (min && min == max)
    return std::to_string(*min);
  std::string bounds;
  if (min && max)
    bounds = std::to_string(*min) + " to " + std::to_string(*max);
  else if (min)
    bounds = std::to_string(*min) + " or more";
  else if (max)
    bounds = "up to " + std::to_string(*max);
  if (multipleOf == 1)
    return bounds.empty() ? "any" : bounds;
  return "a multiple of " + std::to_string(multipleOf) +
         (bounds.empty() ? "" : " (" + bounds + ")");
}

/// Checks each format that a pattern spells out, up to its first wildcard.
static void checkFormats(StringRef pattern, const Field &field) {
  auto [before, rest] = pattern.split('{');
  if (auto [choices, after] = rest.split('}');
      before != pattern && !pattern.contains('\\')) {
    for (StringRef choice : llvm::split(choices, ','))
      checkFormats((before + choice + after).str(), field);
    return;
  }
  for (StringRef part : {pattern, pattern.split('/').first}) {
    if (part.find_first_of("*?[\\") != StringRef::npos)
      continue;
    if (Error error = NumberFormat::parse(part).takeError())
      field.fail(toString(std::move(error)));
    return;
  }
}

void Constraint::addPattern(const Field &field, const ParamSpec *spec) {
  auto text = std::make_shared<std::string>(field.text());
  auto glob = llvm::GlobPattern::create(*text, limits::globExpansions);
  if (!glob)
    return field.fail(toString(glob.takeError()));

  if (spec && spec->type == Type::Choice &&
      llvm::none_of(spec->choices,
                    [&](StringRef choice) { return glob->match(choice); }))
    field.fail(unknownName("value", *text, spec->choices));
  if (spec && spec->type == Type::Format)
    checkFormats(*text, field);
  patterns.push_back({std::move(text), std::move(*glob)});
}

Constraint Constraint::read(const Field &field, const ParamSpec *spec) {
  Constraint constraint;
  std::vector<Field> alternatives = field.oneOrMany();
  if (field && alternatives.empty())
    field.expected("at least one value");
  for (const Field &item : alternatives) {
    Type type = spec               ? spec->type
                : item.isBoolean() ? Type::Boolean
                : item.isText()    ? Type::Choice
                                   : Type::Integer;
    if (type == Type::Boolean)
      constraint.flags.push_back(item.boolean());
    else if (type == Type::Integer)
      constraint.ranges.push_back(Range::read(item));
    else
      constraint.addPattern(item, spec);
  }
  if (spec && spec->implied.size() == 1)
    constraint.unstated = spec->implied.front();
  return constraint;
}

Constraint Constraint::getImplied(const ParamSpec &spec) {
  Constraint constraint;
  for (const ParamValue &value : spec.implied) {
    if (const auto *flag = std::get_if<bool>(&value)) {
      constraint.flags.push_back(*flag);
    } else if (const auto *integer = std::get_if<int64_t>(&value)) {
      constraint.ranges.push_back({*integer, *integer});
    } else {
      auto text = std::make_shared<std::string>(std::get<std::string>(value));
      constraint.patterns.push_back(
          {text, llvm::cantFail(llvm::GlobPattern::create(*text))});
    }
  }
  if (spec.implied.size() == 1)
    constraint.unstated = spec.implied.front();
  return constraint;
}

std::optional<ParamValue> Constraint::findValue(const ParamValues &values,
                                                StringRef name) const {
  auto found = values.find(name);
  return found == values.end() ? unstated : found->second;
}

Constraint Constraint::readPatterns(const Field &field) {
  // Fails on anything but text.
  readTexts(field.oneOrMany());
  return read(field, nullptr);
}

Constraint Constraint::readIntegers(const Field &field) {
  ParamSpec spec{"", Type::Integer, {}};
  return read(field, &spec);
}

bool Constraint::accepts(const ParamValue &value) const {
  if (flags.empty() && ranges.empty() && patterns.empty())
    return true;
  if (const auto *flag = std::get_if<bool>(&value))
    return llvm::is_contained(flags, *flag);
  if (const auto *integer = std::get_if<int64_t>(&value))
    return llvm::any_of(ranges, [&](const Range &range) {
      return *integer >= range.min.value_or(*integer) &&
             *integer <= range.max.value_or(*integer) &&
             *integer % range.multipleOf == 0;
    });
  return llvm::any_of(patterns, [&](const Pattern &pattern) {
    return pattern.glob.match(std::get<std::string>(value));
  });
}

std::optional<int64_t> Constraint::findNext(int64_t size) const {
  std::optional<int64_t> least;
  for (const Range &range : ranges) {
    int64_t next =
        llvm::divideCeilSigned(std::max(size, range.min.value_or(size)),
                               range.multipleOf) *
        range.multipleOf;
    if (next <= range.max.value_or(next))
      least = std::min(next, least.value_or(next));
  }
  return least;
}

std::string Constraint::str() const {
  std::vector<std::string> parts;
  parts.reserve(flags.size() + ranges.size() + patterns.size());
  for (bool flag : flags)
    parts.push_back(stringify(ParamValue(flag)));
  for (const Range &range : ranges)
    parts.push_back(range.str());
  for (const Pattern &pattern : patterns)
    parts.push_back(*pattern.text);
  if (parts.size() < 2)
    return parts.empty() ? "any" : parts.front();
  return llvm::join(llvm::drop_end(parts), ", ") + " or " + parts.back();
}

bool rlx::satisfies(const ParamValues &values, const Constraints &constraints) {
  return llvm::all_of(constraints, [&](const auto &entry) {
    std::optional<ParamValue> value =
        entry.second.findValue(values, entry.first);
    return value && entry.second.accepts(*value);
  });
}
