//===- Safetensors.cpp - The mapped tensors of a checkpoint ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Safetensors.h"

#include "Rlx/Support/Error.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

using namespace rlx;
namespace endian = llvm::support::endian;

/// 0 for a type that safetensors does not have.
static unsigned getWidth(StringRef dtype) {
  return llvm::StringSwitch<unsigned>(dtype)
      .Case("F4", 4)
      .Cases({"F6_E2M3", "F6_E3M2"}, 6)
      .Cases({"BOOL", "U8", "I8"}, 8)
      .StartsWith("F8_", 8)
      .Cases({"U16", "I16", "F16", "BF16"}, 16)
      .Cases({"U32", "I32", "F32"}, 32)
      .Cases({"U64", "I64", "F64", "C64"}, 64)
      .Default(0);
}

Error MappedTensor::fail(const Twine &cause) const {
  return inputError(path, "the tensor " + abbreviate(name) + " " + cause);
}

bool MappedTensor::isFloat() const {
  return dtype == "F32" || dtype == "BF16" || dtype == "F16";
}

float MappedTensor::getFloat(int64_t index) const {
  if (dtype == "F32")
    return llvm::bit_cast<float>(endian::read32le(data.get() + 4 * index));
  uint32_t half = endian::read16le(data.get() + 2 * index);
  if (dtype == "BF16")
    return llvm::bit_cast<float>(half << 16);
  return llvm::APFloat(llvm::APFloat::IEEEhalf(), llvm::APInt(16, half))
      .convertToFloat();
}

unsigned MappedTensor::getBits(int64_t first, unsigned count) const {
  const auto *stream = reinterpret_cast<const uint8_t *>(data.get());
  unsigned word = stream[first / 8] | stream[(first + count - 1) / 8] << 8;
  return (word >> first % 8) % (1U << count);
}

MappedTensor MappedTensor::slice(int64_t index) const {
  MappedTensor part = *this;
  part.bytes /= shape.front();
  part.shape.erase(part.shape.begin());
  part.data = {data, data.get() + index * part.bytes};
  return part;
}

static Error checkExtent(const MappedTensor &tensor, int64_t start,
                         int64_t fileSize) {
  if (tensor.offsets.size() != 2 || tensor.offsets[0] > tensor.offsets[1])
    return tensor.fail("needs data_offsets: a start, and an end after it");
  if (tensor.offsets[1] > fileSize)
    return tensor.fail(llvm::formatv(
        "ends at byte {0}, but the file has only {1}; it is cut off",
        tensor.offsets[1], fileSize));
  if (tensor.offsets[0] < start)
    return tensor.fail("overlaps another");
  uint64_t bits = getWidth(tensor.dtype);
  if (bits == 0)
    return tensor.fail("has the unknown type " + abbreviate(tensor.dtype));
  for (int64_t size : tensor.shape)
    bits = llvm::SaturatingMultiply<uint64_t>(bits, size);
  int64_t bytes = tensor.offsets[1] - tensor.offsets[0];
  if (bits != 8 * static_cast<uint64_t>(bytes))
    return tensor.fail(llvm::formatv(
        "has {0} bytes, but its shape and type need {1}", bytes, bits / 8));
  return Error::success();
}

static Error mapFile(StringRef path, MutableArrayRef<MappedTensor *> tensors) {
  auto opened = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!opened)
    return inputError(path, "cannot read: " + opened.getError().message());
  std::shared_ptr<llvm::MemoryBuffer> file = std::move(*opened);
  llvm::sort(tensors, [](MappedTensor *a, MappedTensor *b) {
    return std::tie(a->offsets, a->name) < std::tie(b->offsets, b->name);
  });
  int64_t start = 0;
  for (MappedTensor *tensor : tensors) {
    if (Error error =
            checkExtent(*tensor, start, std::ssize(file->getBuffer())))
      return error;
    start = tensor->offsets[1];
    tensor->bytes = start - tensor->offsets[0];
    // Compiled code takes every array as writable, and writes to no weight.
    tensor->data = {file, const_cast<char *>(file->getBufferStart()) +
                              tensor->offsets[0]};
  }
  return Error::success();
}

Expected<Safetensors> Safetensors::open(StringRef folder) {
  Expected<TensorList> list = readTensorList(folder);
  if (!list)
    return list.takeError();
  if (list->empty())
    return inputError(folder,
                      "there are no weights here: no model*.safetensors, "
                      "or only Git LFS pointers to them");
  Safetensors result;
  result.folder = folder;
  result.conventions = Conventions::read(folder);
  std::map<std::string, std::vector<MappedTensor *>> files;
  for (auto &[name, stored] : *list) {
    MappedTensor &tensor = result.tensors[name] = {std::move(stored)};
    if (!tensor.dtype.empty())
      files[tensor.path].push_back(&tensor);
  }
  for (auto &[path, tensors] : files)
    if (Error error = mapFile(path, tensors))
      return error;
  return result;
}

std::string rlx::nameExpert(StringRef pattern, int64_t expert) {
  auto [before, after] = pattern.split("{expert}");
  return before == pattern ? pattern.str()
                           : (before + Twine(expert) + after).str();
}

std::vector<StringRef> Safetensors::getNames() const {
  std::vector<StringRef> names;
  llvm::append_range(names, tensors.keys());
  llvm::sort(names);
  return names;
}

Expected<MappedTensor> Safetensors::get(StringRef name) const {
  auto found = tensors.find(name);
  if (found == tensors.end())
    return inputError(folder, "the tensor " + name + " is missing");
  if (!found->second.data)
    return found->second.fail(
        "is missing: the index puts it in this file, which lacks it, is absent "
        "or is a Git LFS pointer");
  return found->second;
}
