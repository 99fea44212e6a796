//===- SourceTree.cpp - The files that a manifest cites -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SourceTree.h"

#include "llvm/Support/FileSystem.h"

using namespace rlx;

static std::string joinWords(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return llvm::join(words, " ");
}

Expected<const SourceTree::File *> SourceTree::open(StringRef name) {
  if (auto known = files.find(name); known != files.end())
    return &known->second;
  std::string path = (root + "/" + name).str();
  if (llvm::sys::fs::is_directory(path))
    return &files[name];
  if (!llvm::sys::fs::is_regular_file(path))
    return llvm::createStringError(abbreviate(name) +
                                   " is not in the source-root");
  Expected<TextFile> file = readTextFile(path);
  if (!file)
    return file.takeError();
  size_t lines = 0;
  for (StringRef rest = file->text; !rest.empty(); takeLine(rest))
    ++lines;
  return &(files[name] = {lines, joinWords(file->text)});
}

std::string SourceTree::readCitation(const Field &field) {
  if (field.isTable())
    field.allowKeys({"file", "text"});
  StringRef citation = field.isTable() ? field["file"].text() : field.text();
  StringRef text = field.isTable() ? field["text"].textOr("") : "";
  if (root.empty())
    return citation.str();

  auto [name, place] = citation.rsplit(':');
  size_t line = 0;
  if (place.consumeInteger(10, line))
    name = citation;
  Expected<const File *> file = open(name);
  if (!file)
    field.fail(toString(file.takeError()));
  else if (!StringRef((*file)->words).contains(joinWords(text)))
    field.fail(abbreviate(name) + " no longer holds '" + abbreviate(text) +
               "'");
  else if (text.empty() && line > (*file)->lines)
    field.fail(abbreviate(name) + " has only " + Twine((*file)->lines) +
               " lines");
  return citation.str();
}
