//===- Toml.cpp - TOML, with positions ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"
#include "llvm/ADT/StringMap.h"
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

static json::Value convert(const toml::node &node, const std::string &path,
                           llvm::StringMap<Position> &positions) {
  positions.try_emplace(path, toPosition(node.source()));
  if (const toml::table *table = node.as_table()) {
    json::Object object;
    for (const auto &[key, member] : *table) {
      std::string name(key.str());
      std::string memberPath =
          path.empty() ? name : (Twine(path) + "." + name).str();
      positions[memberPath] = toPosition(key.source());
      object[name] = convert(member, memberPath, positions);
    }
    return object;
  }
  if (const toml::array *array = node.as_array()) {
    json::Array items;
    for (const toml::node &item : *array)
      items.push_back(convert(
          item, path + "[" + std::to_string(items.size()) + "]", positions));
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

  llvm::StringMap<Position> positions;
  json::Value value = convert(parsed.table(), "", positions);
  auto locate = [positions = std::move(positions)](const TextFile &,
                                                   StringRef path) {
    auto found = positions.find(path);
    return found == positions.end() ? std::nullopt
                                    : std::optional(found->second);
  };
  std::unique_ptr<Document> document(
      new Document(std::move(file), std::move(value), std::move(locate)));

  if (Field field = document->root()["schema"];
      !field.isText() || field.text() != schema)
    field.expected("\"" + schema + "\"");
  if (Error error = document->takeError())
    return error;
  return document;
}
