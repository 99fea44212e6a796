//===- Builtin.cpp - The files of data/, embedded -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Builtin.h"

#include "DataFile.h"

using namespace rlx;

namespace {
struct EmbeddedFile {
  StringLiteral path;
  StringLiteral text;
  StringLiteral json;
};
} // namespace

static constexpr EmbeddedFile embeddedFiles[] = {
#include "BuiltinFiles.inc"
};

/// The file's name if it lies in `folder`.
static std::optional<StringRef> nameIn(StringRef folder,
                                       const EmbeddedFile &file) {
  StringRef name = file.path;
  if (!name.consume_front(folder) || !name.consume_front("/") ||
      name.contains('/'))
    return std::nullopt;
  name.consume_back(".toml");
  return name;
}

std::vector<StringRef> rlx::getBuiltinNames(StringRef folder) {
  std::vector<StringRef> names;
  for (const EmbeddedFile &file : embeddedFiles)
    if (std::optional<StringRef> name = nameIn(folder, file))
      names.push_back(*name);
  return names;
}

std::optional<TextFile> rlx::getBuiltinFile(StringRef folder, StringRef name) {
  for (const EmbeddedFile &file : embeddedFiles)
    if (nameIn(folder, file) == name)
      return TextFile{("<built-in>/" + file.path).str(), file.text.str(),
                      /*isWholeFile=*/true, file.json};
  return std::nullopt;
}

std::unique_ptr<Document>
rlx::parseBuiltinFile(StringRef folder, StringRef name, StringRef schema) {
  return llvm::cantFail(
      parseDataFile(getBuiltinFile(folder, name).value_or(TextFile{}), schema));
}

bool rlx::namesFile(StringRef value) {
  return value.contains('/') || value.ends_with_insensitive(".toml");
}

Expected<TextFile> rlx::readFileOrBuiltin(StringRef nameOrPath,
                                          StringRef folder, StringRef what) {
  if (namesFile(nameOrPath))
    return readTextFile(nameOrPath);
  if (std::optional<TextFile> file = getBuiltinFile(folder, nameOrPath))
    return std::move(*file);
  return llvm::createStringError(
      unknownName(what, nameOrPath, getBuiltinNames(folder)) +
      "; or the path of a TOML file");
}
