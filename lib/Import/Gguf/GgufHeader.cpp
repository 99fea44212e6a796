//===- GgufHeader.cpp - The header of one GGUF file -----------------------===//
// SPDX-License-Identifier: Apache-2.0

// The layout is that of docs/gguf.md in ggml 0.21.

#include "GgufHeader.h"

#include "Rlx/Catalog/Builtin.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>
#include <cmath>

using namespace rlx;
namespace json = llvm::json;

namespace {
enum ValueType : uint8_t {
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  Float32,
  Bool,
  String,
  Array,
  UInt64,
  Int64,
  Float64
};
} // namespace

/// In the order of `ValueType`; 0 where the size varies.
static constexpr unsigned valueBytes[] = {1, 1, 2, 2, 4, 4, 4,
                                          1, 0, 0, 8, 8, 8};
static constexpr uint64_t longestKey = 65535;
static constexpr uint64_t longestTensorName = 64;
static constexpr uint64_t mostDimensions = 4;
static constexpr int64_t usualAlignment = 32;

GgufReader::GgufReader() {
  auto document = parseBuiltinFile("gguf", "types", "rlx.ggml/1");
  for (const Field &entry : document->root()["types"].items()) {
    auto readSize = [&](StringRef key) {
      return entry[key].integer(0, limits::dimension);
    };
    Type &type = types[readSize("id")];
    type.name = entry["name"].text();
    if (!entry["format"]) {
      type.blockValues = 1;
      type.blockBytes = readSize("bytes");
      continue;
    }
    type.format = llvm::cantFail(NumberFormat::parse(entry["format"].text()));
    type.blockValues =
        entry["block"] ? readSize("block") : type.format->getRowMultiple();
    // A scale for a whole matrix is a tensor of its own.
    type.blockBytes = std::llround(type.format->getBytes(1, type.blockValues) -
                                   type.format->getBytes(0, type.blockValues));
  }
}

static std::string toText(StringRef bytes) {
  return json::isUTF8(bytes) ? bytes.str() : json::fixUTF8(bytes);
}

/// The shortest decimal that rounds to `value`, which is what its author wrote.
static double widen(float value) {
  std::array<char, 32> text;
  char *end = std::to_chars(text.data(), text.data() + text.size(), value).ptr;
  double wide = value;
  StringRef(text.data(), end - text.data()).getAsDouble(wide);
  return wide;
}

/// A failed read records an error and returns 0, as does each read after it.
class GgufReader::Parser {
public:
  Parser(GgufReader &reader, StringRef path, StringRef bytes)
      : reader(reader), path(path), fileSize(bytes.size()),
        data(bytes.take_front(reader.bytesLeft), /*IsLittleEndian=*/true,
             /*AddressSize=*/8) {}

  Expected<GgufHeader> run();

private:
  /// Puts the fault at the field that was read last.
  void fail(const Twine &cause);
  /// Moves past `count` items of `size` bytes.
  StringRef take(uint64_t count, uint64_t size = 1);
  uint64_t readUnsigned(unsigned size);
  StringRef readString() { return take(readUnsigned(8)); }
  std::string readName(uint64_t longest);
  uint64_t readCount(StringRef what, uint64_t &left, int64_t limit);

  void readVersion();
  ValueType readValueType();
  json::Value readValue(ValueType type, int64_t depth);
  json::Value readArray(int64_t depth);
  void skip(ValueType type, uint64_t count, int64_t depth);
  json::Object readMetadata(uint64_t count);
  GgufTensor readTensor(int64_t alignment);
  void checkOffsets(llvm::MutableArrayRef<GgufTensor> tensors);

  GgufReader &reader;
  StringRef path;
  uint64_t fileSize;
  llvm::DataExtractor data;
  uint64_t offset = 0, fieldOffset = 0;
  /// What is being read, such as "the key general.name".
  std::string subject;
  std::optional<std::string> fault;
};

void GgufReader::Parser::fail(const Twine &cause) {
  if (!fault)
    fault = ("at byte " + Twine(fieldOffset) +
             (subject.empty() ? "" : ", in ") + subject + ": " + cause)
                .str();
}

StringRef GgufReader::Parser::take(uint64_t count, uint64_t size) {
  if (fault)
    return {};
  fieldOffset = offset;
  if (count <= (data.size() - offset) / size)
    return data.getBytes(&offset, count * size);
  if (fileSize > data.size())
    fail("the header is larger than the limit of " +
         Twine(limits::ggufHeaderBytes >> 20) + " MiB");
  else
    fail("the file ends within its header, after " + Twine(fileSize) +
         " bytes; it is cut off or corrupt");
  return {};
}

uint64_t GgufReader::Parser::readUnsigned(unsigned size) {
  uint64_t start = offset;
  return take(size).empty() ? 0 : data.getUnsigned(&start, size);
}

std::string GgufReader::Parser::readName(uint64_t longest) {
  uint64_t size = readUnsigned(8);
  if (size == 0 || size > longest)
    fail("expected a name of 1 to " + Twine(longest) + " bytes, found " +
         Twine(size));
  return toText(take(size));
}

uint64_t GgufReader::Parser::readCount(StringRef what, uint64_t &left,
                                       int64_t limit) {
  uint64_t count = readUnsigned(8);
  if (count > left) {
    fail(Twine(count) + " " + what + " take the model past the limit of " +
         Twine(limit));
    return 0;
  }
  left -= count;
  return count;
}

void GgufReader::Parser::readVersion() {
  take(ggufMagic.size());
  auto version = static_cast<uint32_t>(readUnsigned(4));
  // Nothing else marks a file as big-endian.
  if (version != 0 && version % 0x10000 == 0) {
    version = llvm::byteswap(version);
    data = {data.getData(), /*IsLittleEndian=*/false, data.getAddressSize()};
  }
  if (version != 2 && version != 3)
    fail("GGUF version " + Twine(version) +
         " is not supported; RLX reads versions 2 and 3");
}

ValueType GgufReader::Parser::readValueType() {
  uint64_t type = readUnsigned(4);
  if (type < std::size(valueBytes))
    return static_cast<ValueType>(type);
  fail("unknown value type " + Twine(type));
  return UInt8;
}

json::Value GgufReader::Parser::readValue(ValueType type, int64_t depth) {
  constexpr size_t longestKept = 256;
  if (type == String)
    return toText(readString().take_front(longestKept));
  if (type == Array)
    return readArray(depth + 1);
  uint64_t bits = readUnsigned(valueBytes[type]);
  switch (type) {
  case Bool:
    return bits != 0;
  case Float32:
    return widen(llvm::bit_cast<float>(static_cast<uint32_t>(bits)));
  case Float64:
    return llvm::bit_cast<double>(bits);
  case Int8:
  case Int16:
  case Int32:
  case Int64:
    return llvm::SignExtend64(bits, 8 * valueBytes[type]);
  default:
    return bits;
  }
}

json::Value GgufReader::Parser::readArray(int64_t depth) {
  if (depth > limits::nesting)
    fail("arrays are nested deeper than the limit of " +
         Twine(limits::nesting));
  ValueType type = readValueType();
  uint64_t count = readUnsigned(8);
  if (count > limits::layers || count > reader.itemsLeft || type == Array ||
      type == String) {
    skip(type, count, depth);
    // Cheaply, since there may be millions within another array.
    if (depth > 1)
      return nullptr;
    return "an array of " + std::to_string(count) + " items";
  }
  reader.itemsLeft -= count;
  json::Array items;
  while (items.size() < count && !fault)
    items.push_back(readValue(type, depth));
  return items;
}

void GgufReader::Parser::skip(ValueType type, uint64_t count, int64_t depth) {
  if (valueBytes[type]) {
    take(count, valueBytes[type]);
    return;
  }
  for (; count > 0 && !fault; --count) {
    if (type == String)
      readString();
    else
      readArray(depth + 1);
  }
}

json::Object GgufReader::Parser::readMetadata(uint64_t count) {
  json::Object metadata;
  for (uint64_t index = 0; index < count && !fault; ++index) {
    subject = llvm::formatv("key {0} of {1}", index + 1, count);
    std::string key = readName(longestKey);
    subject = "the key " + abbreviate(key);
    if (metadata.get(key))
      fail("the file has this key twice");
    json::Value value = readValue(readValueType(), /*depth=*/0);
    metadata[std::move(key)] = std::move(value);
  }
  return metadata;
}

/// Its offsets count from the start of the data.
GgufTensor GgufReader::Parser::readTensor(int64_t alignment) {
  GgufTensor tensor;
  tensor.name = readName(longestTensorName);
  tensor.path = path;
  subject = "the tensor " + tensor.name;

  uint64_t rank = readUnsigned(4), elements = 1;
  if (rank > mostDimensions)
    fail("expected at most " + Twine(mostDimensions) + " dimensions, found " +
         Twine(rank));
  for (; rank > 0 && !fault; --rank) {
    uint64_t extent = readUnsigned(8);
    elements = llvm::SaturatingMultiply(elements, extent);
    if (std::max(elements, extent) > limits::weightElements)
      fail("more elements than the limit of " + Twine(limits::weightElements));
    tensor.shape.insert(tensor.shape.begin(), static_cast<int64_t>(extent));
  }

  uint64_t id = readUnsigned(4);
  tensor.dtype = "type " + std::to_string(id);
  if (auto found = reader.types.find(id);
      found != reader.types.end() && !fault) {
    const Type &type = found->second;
    int64_t width = tensor.shape.empty() ? 1 : tensor.shape.back();
    if (width % type.blockValues != 0)
      fail("rows of " + Twine(width) + " values are not a multiple of the " +
           Twine(type.blockValues) + " in a block of " + type.name);
    tensor.dtype = type.name;
    tensor.format = type.format;
    tensor.bytes =
        static_cast<int64_t>(elements) / type.blockValues * type.blockBytes;
  }

  uint64_t start = readUnsigned(8);
  if (start > limits::bufferBytes || start % alignment != 0)
    fail("expected an offset that is a multiple of " + Twine(alignment) +
         " and at most " + Twine(limits::bufferBytes) + ", found " +
         Twine(start));
  else
    tensor.offsets = {static_cast<int64_t>(start),
                      static_cast<int64_t>(start) + tensor.bytes.value_or(0)};
  return tensor;
}

/// An overlap means that a type or a shape is not what its writer meant.
void GgufReader::Parser::checkOffsets(
    llvm::MutableArrayRef<GgufTensor> tensors) {
  auto sorted = llvm::to_vector(llvm::make_pointer_range(tensors));
  llvm::stable_sort(sorted, [](const GgufTensor *a, const GgufTensor *b) {
    return a->offsets < b->offsets;
  });
  for (size_t index = 1; index < sorted.size() && !fault; ++index) {
    GgufTensor &tensor = *sorted[index - 1], &next = *sorted[index];
    int64_t room = next.offsets[0] - tensor.offsets[0];
    if (!tensor.bytes)
      tensor.bytes = room;
    if (*tensor.bytes > room)
      fault = llvm::formatv("the tensor {0} takes {1} bytes as {2}, but {3} "
                            "starts {4} bytes after it",
                            tensor.name, *tensor.bytes, tensor.dtype, next.name,
                            room);
  }
}

Expected<GgufHeader> GgufReader::Parser::run() {
  readVersion();
  uint64_t tensors =
      readCount("tensors", reader.tensorsLeft, limits::ggufTensors);
  uint64_t keys = readCount("keys", reader.keysLeft, limits::ggufKeys);
  GgufHeader header{Document::fromValue(
      readMetadata(keys), [file = path.str()](StringRef key, const Twine &why) {
        return inputError(file,
                          (key.empty() ? "" : abbreviate(key) + ": ") + why);
      })};

  Field stated = header.metadata->root()["general.alignment"];
  int64_t alignment =
      stated ? stated.integer(1, limits::dimension) : usualAlignment;
  while (header.tensors.size() < tensors && !fault) {
    subject =
        llvm::formatv("tensor {0} of {1}", header.tensors.size() + 1, tensors);
    header.tensors.push_back(readTensor(alignment));
  }
  if (!fault)
    checkOffsets(header.tensors);
  if (fault)
    return inputError(path, *fault);
  if (Error error = header.metadata->takeError())
    return error;

  reader.bytesLeft -= offset;
  for (GgufTensor &tensor : header.tensors)
    for (int64_t &place : tensor.offsets)
      place += static_cast<int64_t>(llvm::alignTo(offset, alignment));
  return header;
}

Expected<GgufHeader> GgufReader::read(StringRef path, StringRef bytes) {
  if (!bytes.starts_with(ggufMagic))
    return inputError(path, bytes.starts_with("version https://")
                                ? "this is a Git LFS pointer, not the file"
                                : "not a GGUF file, which starts with 'GGUF'");
  return Parser(*this, path, bytes).run();
}
