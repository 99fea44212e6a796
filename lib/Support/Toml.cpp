//===- Toml.cpp - TOML, with positions ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"
#include "llvm/Support/LineIterator.h"

// toml++ asserts, or under NDEBUG assumes, things that bad input makes false.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES rlx::limits::nesting
#include <toml++/toml.h>

using namespace rlx;
namespace json = llvm::json;

static Position toPosition(const toml::source_region &region) {
  return {region.begin.line, region.begin.column};
}

static json::Value convert(const toml::node &node) {
  if (const toml::table *table = node.as_table()) {
    json::Object object;
    for (const auto &[key, member] : *table)
      object.try_emplace(std::string(key.str()), convert(member));
    return object;
  }
  if (const toml::array *array = node.as_array()) {
    json::Array items;
    items.reserve(array->size());
    for (const toml::node &item : *array)
      items.push_back(convert(item));
    return items;
  }
  if (const auto *text = node.as_string())
    return text->get();
  if (const auto *integer = node.as_integer())
    return integer->get();
  if (const auto *number = node.as_floating_point())
    return number->get();
  if (const auto *flag = node.as_boolean())
    return flag->get();
  // Dates and times, which no format of ours has.
  return nullptr;
}

/// Finds the key or list item at `path`, which is what is left below `node`.
static std::optional<Position> locate(const toml::node &node, StringRef path) {
  if (const toml::array *array = node.as_array()) {
    size_t index = 0;
    if (!path.consume_front("[") || path.consumeInteger(10, index) ||
        !path.consume_front("]") || index >= array->size())
      return std::nullopt;
    return path.empty() ? toPosition((*array)[index].source())
                        : locate((*array)[index], path);
  }
  path.consume_front(".");
  if (const toml::table *table = node.as_table()) {
    for (const auto &[key, member] : *table) {
      StringRef rest = path;
      if (!rest.consume_front(key.str()))
        continue;
      if (rest.empty())
        return toPosition(key.source());
      if (std::optional<Position> found = rest.find_first_of(".[") == 0
                                              ? locate(member, rest)
                                              : std::nullopt)
        return found;
    }
  }
  return std::nullopt;
}

/// Parses again, so that only a file with a fault pays for its positions.
static std::optional<Position> locateInToml(const TextFile &file,
                                            StringRef path) {
  return locate(toml::parse(file.text).table(), path);
}

/// The line of a key with too many dotted parts, or 0. toml++ limits only the
/// nesting of values, and overflows the stack on such a key.
static unsigned findOverlongKey(StringRef text) {
  for (llvm::line_iterator line(llvm::MemoryBufferRef(text, ""));
       !line.is_at_end(); ++line) {
    int64_t dots = 0;
    for (char c : line->ltrim().starts_with("#") ? "" : *line) {
      dots = c == ',' || c == '=' ? 0 : dots + (c == '.');
      if (dots > limits::nesting)
        return line.line_number();
    }
  }
  return 0;
}

Expected<std::unique_ptr<Document>> Document::parseToml(TextFile file,
                                                        StringRef schema) {
  if (unsigned line = findOverlongKey(file.text))
    return errorAt(file, {line, 1},
                   "nested deeper than the limit of " + Twine(limits::nesting));
  toml::parse_result parsed = toml::parse(file.text);
  if (!parsed)
    return errorAt(file, toPosition(parsed.error().source()),
                   "invalid TOML: " + StringRef(parsed.error().description()));

  std::unique_ptr<Document> document(
      new Document(std::move(file), convert(parsed.table()), locateInToml));

  if (Field field = document->root()["schema"];
      !field.isText() || field.text() != schema)
    field.expected("\"" + schema + "\"");
  if (Error error = document->takeError())
    return error;
  return document;
}
