//===- GgufFiles.cpp - The files of a GGUF model --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GgufFiles.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <map>

using namespace rlx;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

/// Such as `-00002-of-00003.gguf`; `index` counts from 0.
static std::string getSplitSuffix(int64_t index, int64_t count) {
  std::string suffix;
  llvm::raw_string_ostream(suffix)
      << llvm::format("-%05d-of-%05d.gguf", static_cast<int>(index + 1),
                      static_cast<int>(count));
  return suffix;
}

StringRef rlx::nameGgufModel(StringRef file) {
  SmallVector<StringRef, 2> parts;
  return llvm::Regex("^(.+)-[0-9]{5}-of-[0-9]{5}$")
                 .match(path::stem(file), &parts)
             ? parts[1]
             : path::stem(file);
}

std::vector<std::string> rlx::listGgufModels(StringRef folder) {
  std::map<std::string, std::string> models, others;
  std::error_code code;
  for (fs::directory_iterator entry(folder, code), end; entry != end && !code;
       entry.increment(code)) {
    StringRef name = path::filename(entry->path());
    // macOS leaves a hidden file beside each one that it copies.
    if (!name.ends_with_insensitive(".gguf") || name.starts_with("."))
      continue;
    bool isOther = name.contains_insensitive("mmproj") ||
                   name.ends_with_insensitive("imatrix.gguf") ||
                   name.starts_with_insensitive("imatrix");
    std::string &first = (isOther ? others : models)[nameGgufModel(name).str()];
    first = first.empty() ? entry->path() : std::min(first, entry->path());
  }
  std::vector<std::string> files;
  llvm::append_range(files,
                     llvm::make_second_range(models.empty() ? others : models));
  return files;
}

Expected<std::unique_ptr<llvm::MemoryBuffer>>
rlx::mapGgufHeader(StringRef file) {
  uint64_t size = 0;
  if (std::error_code code = fs::file_size(file, size))
    return cannotRead(file, code);
  // One more byte tells a header that is too large from one that is cut off.
  auto buffer = llvm::MemoryBuffer::getFileSlice(
      file, std::min<uint64_t>(size, limits::ggufHeaderBytes + 1), 0);
  if (!buffer)
    return cannotRead(file, buffer.getError());
  return std::move(*buffer);
}

static Expected<GgufHeader> readPart(GgufReader &reader, StringRef prefix,
                                     int64_t index, int64_t count) {
  std::string file = (prefix + getSplitSuffix(index, count)).str();
  if (!fs::is_regular_file(file))
    return inputError(file, "file " + Twine(index + 1) + " of the " +
                                Twine(count) +
                                " of this split model is missing; RLX needs "
                                "the header of each");
  auto buffer = mapGgufHeader(file);
  if (!buffer)
    return buffer.takeError();
  Expected<GgufHeader> part = reader.read(file, (*buffer)->getBuffer());
  if (!part)
    return part;
  Field metadata = part->metadata->root();
  for (auto [key, wanted] :
       {std::pair("split.no", index), {"split.count", count}})
    if (metadata[key].spelling() != std::to_string(wanted))
      metadata[key].expected(Twine(wanted) + ", as the file's name says");
  if (Error error = part->metadata->takeError())
    return error;
  return part;
}

/// Only the first file has the model's metadata.
static Expected<GgufHeader> readParts(StringRef prefix, int64_t count) {
  GgufReader reader;
  Expected<GgufHeader> model = readPart(reader, prefix, 0, count);
  if (!model)
    return model;
  for (int64_t index = 1; index < count; ++index) {
    Expected<GgufHeader> part = readPart(reader, prefix, index, count);
    if (!part)
      return part;
    llvm::move(part->tensors, std::back_inserter(model->tensors));
  }
  if (Field total = model->metadata->root()["split.tensors.count"];
      total && total.spelling() != std::to_string(model->tensors.size()))
    total.expected("the " + Twine(model->tensors.size()) +
                   " tensors that the files have");
  if (Error error = model->metadata->takeError())
    return error;
  return model;
}

static Expected<GgufHeader> readFiles(llvm::MemoryBufferRef file) {
  StringRef name = file.getBufferIdentifier();
  Expected<GgufHeader> header = GgufReader().read(name, file.getBuffer());
  if (!header)
    return header;
  Field metadata = header->metadata->root();
  // Merging the files leaves a count of 0.
  int64_t count = metadata["split.count"]
                      ? metadata["split.count"].integer(0, limits::ggufFiles)
                      : 0;
  int64_t index = count > 1 ? metadata["split.no"].integer(0, count - 1) : 0;
  if (Error error = header->metadata->takeError())
    return error;
  if (count <= 1)
    return header;

  std::string suffix = getSplitSuffix(index, count);
  if (StringRef prefix = name; prefix.consume_back(suffix))
    return readParts(prefix, count);
  return inputError(name, "this is file " + Twine(index + 1) + " of the " +
                              Twine(count) +
                              " of a split model; to find the others, RLX "
                              "needs it to have a name that ends in " +
                              suffix);
}

Expected<GgufHeader> rlx::readGgufModel(llvm::MemoryBufferRef file) {
  Expected<GgufHeader> model = readFiles(file);
  if (!model)
    return model;
  llvm::StringSet<> names;
  for (const GgufTensor &tensor : model->tensors)
    if (!names.insert(tensor.name).second)
      return inputError(tensor.path,
                        "the model has the tensor " + tensor.name + " twice");
  return model;
}
