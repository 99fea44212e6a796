//===- TensorList.cpp - The tensors that a checkpoint has -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Import/TensorList.h"

#include "Import/Quantization/ModuleMap.h"
#include "Rlx/Support/Limits.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <set>

using namespace rlx;
namespace fs = llvm::sys::fs;

/// The first checkpoints of GPT-2, BLOOM and OPT have no trunk at all.
static std::string canonicalize(StringRef name) {
  auto [first, rest] = name.split('.');
  // ModernBERT's `decoder` is its head, which has no modules within.
  bool isBare =
      llvm::is_contained({"h", "wte", "wpe", "ln_f", "word_embeddings",
                          "word_embeddings_layernorm"},
                         first) ||
      (first == "decoder" && rest.contains('.'));
  return isBare ? ("model." + name).str() : getCanonicalName(name);
}

/// Of the number at the start of a file, which is the size of its header.
static constexpr uint64_t sizeBytes = 8;

/// 0 for a Git LFS pointer.
static Expected<uint64_t> readHeaderSize(StringRef path) {
  uint64_t fileSize = 0;
  if (std::error_code code = fs::file_size(path, fileSize))
    return cannotRead(path, code);
  auto start =
      llvm::MemoryBuffer::getFileSlice(path, std::min(fileSize, sizeBytes), 0);
  if (!start)
    return cannotRead(path, start.getError());
  // A clone without Git LFS has pointers here, and still has the index.
  if ((*start)->getBuffer() == "version ")
    return 0;
  uint64_t size =
      fileSize < sizeBytes
          ? 0
          : llvm::support::endian::read64le((*start)->getBufferStart());
  if (size == 0 || size > fileSize - sizeBytes)
    return inputError(path,
                      "not a safetensors file, or cut off within its header");
  if (size > limits::tensorListBytes)
    return inputError(path, "the header is larger than the limit of " +
                                Twine(limits::tensorListBytes >> 20) + " MiB");
  return size;
}

static Error readHeader(StringRef path, TensorList &tensors) {
  uint64_t size = 0;
  if (Error error = readHeaderSize(path).moveInto(size))
    return error;
  if (size == 0)
    return Error::success();
  auto header = llvm::MemoryBuffer::getFileSlice(path, size, sizeBytes);
  if (!header)
    return cannotRead(path, header.getError());
  auto document = Document::parseJson(
      {path.str(), (*header)->getBuffer().str(), /*isWholeFile=*/false});
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  for (StringRef name : root.keys()) {
    if (name == "__metadata__")
      continue;
    Field entry = root[name];
    StoredTensor tensor{name.str(), path.str(), entry["dtype"].text().str()};
    for (const Field &extent : entry["shape"].items())
      tensor.shape.push_back(extent.integer(0, limits::weightElements));
    for (const Field &offset : entry["data_offsets"].items())
      tensor.offsets.push_back(offset.integer(0, INT64_MAX / 16) +
                               static_cast<int64_t>(sizeBytes + size));
    tensors[canonicalize(name)] = std::move(tensor);
  }
  return (*document)->takeError();
}

/// Adds the names, and replaces `shards` with the files that hold them.
static Error readIndex(StringRef path, TensorList &tensors,
                       std::set<std::string> &shards) {
  auto document = Document::readJson(path, limits::tensorListBytes);
  if (!document)
    return document.takeError();
  Field map = (*document)->root()["weight_map"];
  if (!map)
    map.expected("a table of tensors and their files");
  std::set<std::string> listed;
  for (StringRef name : map.keys()) {
    tensors[canonicalize(name)] = {
        name.str(),
        (llvm::sys::path::parent_path(path) + "/" + map[name].text()).str()};
    if (auto shard = shards.find(map[name].text().str()); shard != shards.end())
      listed.insert(*shard);
  }
  shards = std::move(listed);
  return (*document)->takeError();
}

Expected<TensorList> rlx::readTensorList(StringRef folder) {
  return readTensorList(folder, "model");
}

Expected<TensorList> rlx::readTensorList(StringRef folder, StringRef stem) {
  std::set<std::string> shards;
  std::error_code code;
  for (fs::directory_iterator entry(folder, code), end; entry != end && !code;
       entry.increment(code))
    if (StringRef name = llvm::sys::path::filename(entry->path());
        name.starts_with(stem) && name.ends_with(".safetensors"))
      shards.insert(name.str());

  TensorList tensors;
  if (std::string index =
          (folder + "/" + stem + ".safetensors.index.json").str();
      fs::exists(index))
    if (Error error = readIndex(index, tensors, shards))
      return error;
  for (const std::string &shard : shards)
    if (Error error = readHeader((folder + "/" + shard).str(), tensors))
      return error;
  return tensors;
}
