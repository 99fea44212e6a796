//===- Json.cpp - JSON as Python writes it, with positions ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"

using namespace rlx;

/// The offset just past the string that opens at `start`.
static size_t skipString(StringRef text, size_t start) {
  size_t at = start + 1;
  while (at < text.size() && text[at] != '"')
    at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

/// Copies `text` into a form that llvm::json takes, with non-finite numbers
/// spelled as overflowing ones. Returns the offset at which nesting passes the
/// limit, if it does: the parser recurses without one.
static std::optional<size_t> prepare(StringRef text, std::string &prepared) {
  int64_t depth = 0;
  for (size_t at = 0; at < text.size();) {
    StringRef rest = text.drop_front(at);
    if (rest.starts_with("Infinity") || rest.starts_with("NaN")) {
      prepared += rest[0] == 'I' ? "1e999999" : "1e999";
      at += rest[0] == 'I' ? 8 : 3;
      continue;
    }
    if ((rest[0] == '{' || rest[0] == '[') && ++depth > limits::nesting)
      return at;
    if (rest[0] == '}' || rest[0] == ']')
      --depth;
    size_t end = rest[0] == '"' ? skipString(text, at) : at + 1;
    prepared += text.slice(at, end);
    at = end;
  }
  return std::nullopt;
}

/// Finds the key or list item at `wanted` in valid JSON. Of repeated keys it
/// finds the last, which is the one that counts.
static std::optional<Position> locateInJson(const TextFile &file,
                                            StringRef wanted) {
  struct Container {
    size_t pathSize;
    bool isList;
    size_t nextIndex = 0;
  };
  SmallVector<Container> open;
  std::string path;
  std::optional<size_t> found;
  bool atMember = false;

  StringRef text = file.text;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    char c = text[at];
    end = c == '"' ? skipString(text, at) : at + 1;
    if (llvm::isSpace(c))
      continue;
    if (c == '}' || c == ']') {
      open.pop_back();
    } else if (atMember) {
      Container &parent = open.back();
      path.resize(parent.pathSize);
      if (parent.isList)
        path += "[" + std::to_string(parent.nextIndex++) + "]";
      else
        path += (path.empty() ? "" : ".") + text.slice(at + 1, end - 1).str();
      if (path == wanted)
        found = at;
    }
    if (c == '{' || c == '[')
      open.push_back({path.size(), c == '['});
    atMember = c == '{' || c == '[' || c == ',';
  }
  return found ? std::optional(file.positionOf(*found)) : std::nullopt;
}

Expected<std::unique_ptr<Document>> Document::parseJson(TextFile file) {
  std::string prepared;
  if (std::optional<size_t> tooDeep = prepare(file.text, prepared))
    return errorAt(file, file.positionOf(*tooDeep),
                   "nested deeper than the limit of " + Twine(limits::nesting));

  Expected<llvm::json::Value> value = llvm::json::parse(prepared);
  if (!value) {
    // ParseError shows its place only as "[line:column, byte=N]: cause".
    std::string message = toString(value.takeError());
    auto [place, cause] = StringRef(message).split("]: ");
    size_t offset = 0;
    place.split("byte=").second.getAsInteger(10, offset);
    TextFile parsed{file.path, std::move(prepared)};
    return errorAt(file, parsed.positionOf(offset ? offset - 1 : 0),
                   "invalid JSON: " + cause);
  }
  return std::unique_ptr<Document>(
      new Document(std::move(file), std::move(*value), locateInJson));
}

Expected<std::unique_ptr<Document>> Document::readJson(StringRef path,
                                                       int64_t limit) {
  Expected<TextFile> file = readTextFile(path, limit);
  return file ? parseJson(std::move(*file)) : file.takeError();
}
