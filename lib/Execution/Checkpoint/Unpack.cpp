//===- Unpack.cpp - How quantizers lay out a matrix -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Unpack.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;

namespace {
enum class Layout : uint8_t {
  /// Each row is a little-endian stream of codes.
  Rows,
  /// So too in compressed-tensors, whose signed codes count up from the least.
  BiasedRows,
  /// Each column of the transpose is such a stream, in 32-bit words.
  Gptq,
  /// Each row of the transpose is, with the even codes of a word first.
  Awq,
  /// The first code of a byte is in its high half.
  BitsAndBytes,
};
} // namespace

static Layout getLayout(const StoredMatrix &matrix) {
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  Element element = matrix.format.element;
  if (element == Element::NF4 || element == Element::FP4)
    return Layout::BitsAndBytes;
  if (StringRef(values.name).ends_with("qweight"))
    return !values.shape.empty() && values.shape[0] == matrix.columns
               ? Layout::Awq
               : Layout::Gptq;
  return values.dtype == "I32" ? Layout::BiasedRows : Layout::Rows;
}

/// Dimensions of 1 do not count.
static Error expectShape(const MappedTensor &tensor, ArrayRef<int64_t> shape) {
  auto squeeze = [](ArrayRef<int64_t> sizes) {
    return llvm::filter_to_vector(sizes,
                                  [](int64_t size) { return size != 1; });
  };
  // A vector may be stored head by head.
  if (squeeze(shape).size() < 2
          ? llvm::product_of(tensor.shape) == llvm::product_of(shape)
          : squeeze(tensor.shape) == squeeze(shape))
    return Error::success();
  return tensor.fail(
      llvm::formatv("has shape [{0}], but the config implies [{1}]",
                    llvm::make_range(tensor.shape.begin(), tensor.shape.end()),
                    llvm::make_range(shape.begin(), shape.end())));
}

static Error expectType(const MappedTensor &tensor, ArrayRef<StringRef> types) {
  if (llvm::is_contained(types, tensor.dtype))
    return Error::success();
  return tensor.fail("has type " + tensor.dtype + ", but the config implies " +
                     llvm::join(types, " or "));
}

static Error expectFloats(const MappedTensor &tensor, ArrayRef<int64_t> shape) {
  Error error = expectType(tensor, {"BF16", "F16", "F32"});
  return error ? std::move(error) : expectShape(tensor, shape);
}

static Error expectWords(const MappedTensor &tensor, ArrayRef<int64_t> shape) {
  Error error = expectType(tensor, {"I32", "U32"});
  return error ? std::move(error) : expectShape(tensor, shape);
}

static int64_t countWords(int64_t codes, unsigned bits) {
  return llvm::divideCeilSigned(codes * bits, 32);
}

static Error checkCodes(const StoredMatrix &matrix) {
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  unsigned bits = matrix.format.getBits();
  Layout layout = getLayout(matrix);
  if (layout == Layout::Gptq)
    return expectWords(values, {countWords(matrix.columns, bits), matrix.rows});
  if (layout == Layout::Awq && bits != 4)
    return values.fail("is packed as by AWQ, which is read only at 4 bits");
  if (layout == Layout::Awq)
    return expectWords(values, {matrix.columns, countWords(matrix.rows, bits)});

  Element element = matrix.format.element;
  SmallVector<StringRef> types{"U8", "I8", "I32", "U32"};
  if (element == Element::FP8 || element == Element::MXFP8)
    types = {"F8_E4M3", "U8", "U32"};
  if (element == Element::FP8E5M2)
    types = {"F8_E5M2"};
  if (Error error = expectType(values, types))
    return error;
  if (matrix.columns * bits % 8 != 0 ||
      8 * values.bytes != matrix.rows * matrix.columns * bits ||
      (layout != Layout::BitsAndBytes && matrix.rows > 1 &&
       (values.shape.empty() || values.shape[0] != matrix.rows)))
    return values.fail(llvm::formatv("is not {0} rows of {1} values of {2}",
                                     matrix.rows, matrix.columns,
                                     matrix.format.str()));
  return Error::success();
}

Expected<bool> rlx::checkValues(const StoredMatrix &matrix) {
  if (matrix.format.isQuantized()) {
    if (Error error = checkCodes(matrix))
      return error;
    return getLayout(matrix) == Layout::Rows;
  }
  SmallVector<int64_t> shape{matrix.rows, matrix.columns};
  if (matrix.isTransposed)
    std::swap(shape[0], shape[1]);
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  if (Error error = expectFloats(values, shape))
    return error;
  if (Error error = expectType(
          values, StringRef(stringify(matrix.format.element).upper())))
    return error;
  return !matrix.isTransposed;
}

/// Code `index` of the stream that runs down one column of 32-bit words.
static unsigned readDown(const MappedTensor &tensor, int64_t index,
                         int64_t column, int64_t columns, unsigned bits) {
  auto getByte = [&](int64_t bit) {
    return tensor.getBits(32 * (bit / 32 * columns + column) + bit % 32 / 8 * 8,
                          8);
  };
  int64_t first = index * bits;
  return ((getByte(first) | getByte(first + bits - 1) << 8) >> first % 8) %
         (1U << bits);
}

/// Code `index` of the stream that runs along one row of 32-bit words.
static unsigned readAlong(const MappedTensor &tensor, int64_t row,
                          int64_t index, const StoredMatrix &matrix,
                          Layout layout) {
  unsigned bits = matrix.format.getBits();
  if (layout == Layout::Awq)
    index = index / 8 * 8 + index % 2 * 4 + index % 8 / 2;
  return tensor.getBits(row * countWords(matrix.rows, bits) * 32 + index * bits,
                        bits);
}

void rlx::unpackValues(const StoredMatrix &matrix, char *out) {
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  auto [rows, columns] = std::pair(matrix.rows, matrix.columns);
  unsigned bits = matrix.format.getBits();
  Layout layout = getLayout(matrix);
  if (matrix.isTransposed && !matrix.format.isQuantized()) {
    for (int64_t index = 0; index < rows * columns; ++index)
      std::memcpy(out + index * bits / 8,
                  values.data.get() +
                      (index % columns * rows + index / columns) * bits / 8,
                  bits / 8);
    return;
  }
  if (layout == Layout::Rows) {
    std::memcpy(out, values.data.get(), values.bytes);
    return;
  }

  bool isBiased = layout != Layout::BitsAndBytes &&
                  matrix.format.zeroPoint == ZeroPoint::None;
  int64_t rowBytes = llvm::divideCeilSigned(columns * bits, 8);
  for (int64_t row = 0; row < rows; ++row, out += rowBytes) {
    for (int64_t column = 0; column < columns; ++column) {
      int64_t index = row * columns + column;
      unsigned code =
          layout == Layout::Gptq ? readDown(values, column, row, rows, bits)
          : layout == Layout::Awq
              ? readAlong(values, column, row, matrix, layout)
              : values.getBits(
                    (index ^ (layout == Layout::BitsAndBytes)) * bits, bits);
      code = (code ^ (isBiased ? 1U << (bits - 1) : 0)) << column * bits % 8;
      out[column * bits / 8] |= static_cast<char>(code);
      out[(column * bits + bits - 1) / 8] |= static_cast<char>(code >> 8);
    }
  }
}

namespace {
/// Writes one entry for each row and group of columns.
class GroupUnpacker {
public:
  explicit GroupUnpacker(const StoredMatrix &matrix)
      : matrix(matrix), layout(getLayout(matrix)),
        groups(llvm::divideCeilSigned(
            matrix.columns, matrix.format.getGroupWidth(matrix.columns))) {}

  Error unpackScales(const MappedTensor &tensor, char *out) const;
  Error unpackZeros(const MappedTensor &tensor, char *out) const;

private:
  template <typename Get>
  void write(char *out, Get get) const {
    for (int64_t row = 0; row < matrix.rows; ++row)
      for (int64_t group = 0; group < groups; ++group) {
        auto entry = get(row, group);
        std::memcpy(std::exchange(out, out + sizeof(entry)), &entry,
                    sizeof(entry));
      }
  }

  const StoredMatrix &matrix;
  Layout layout;
  int64_t groups;
};
} // namespace

Error GroupUnpacker::unpackScales(const MappedTensor &tensor, char *out) const {
  const NumberFormat &format = matrix.format;
  int64_t tileRows =
      format.scaling == Scaling::Tensor ? matrix.rows : format.tileRows;
  SmallVector<int64_t> shape{llvm::divideCeilSigned(matrix.rows, tileRows),
                             groups};
  bool isTransposed = layout == Layout::Gptq || layout == Layout::Awq;
  if (isTransposed)
    std::swap(shape[0], shape[1]);
  if (layout == Layout::BitsAndBytes)
    shape = {matrix.rows * groups};
  auto locate = [&](int64_t row, int64_t group) {
    return isTransposed ? group * shape[1] + row / tileRows
                        : row / tileRows * groups + group;
  };

  if (format.hasCodedScales()) {
    if (Error error = expectType(tensor, {"U8", "F8_E4M3", "F8_E8M0"}))
      return error;
    if (Error error = expectShape(tensor, shape))
      return error;
    write(out, [&](int64_t row, int64_t group) {
      return tensor.data.get()[locate(row, group)];
    });
    return Error::success();
  }
  if (format.getScaleElement() == Element::Int8)
    return tensor.fail(
        "holds scales that are quantized in turn, which cannot be run");
  if (Error error = expectFloats(tensor, shape))
    return error;
  // In 8 bits, bitsandbytes stores each row's largest magnitude.
  float unit = StringRef(tensor.name).ends_with("SCB") ? 127 : 1;
  write(out, [&](int64_t row, int64_t group) {
    return tensor.getFloat(locate(row, group)) / unit;
  });
  return Error::success();
}

Error GroupUnpacker::unpackZeros(const MappedTensor &tensor, char *out) const {
  if (matrix.format.zeroPoint == ZeroPoint::Offset)
    return unpackScales(tensor, out);
  unsigned bits = matrix.format.getBits();
  int64_t words = countWords(matrix.rows, bits);
  if (layout != Layout::BiasedRows && layout != Layout::Gptq &&
      layout != Layout::Awq)
    return tensor.fail("holds zero points of values that are not packed, which "
                       "cannot be run");
  bool isDown = layout == Layout::BiasedRows;
  if (Error error = expectWords(
          tensor, {isDown ? words : groups, isDown ? groups : words}))
    return error;
  unsigned lowered = layout == Layout::Gptq && matrix.hasLoweredZeros;
  write(out, [&](int64_t row, int64_t group) {
    unsigned code = isDown ? readDown(tensor, row, group, groups, bits)
                           : readAlong(tensor, group, row, matrix, layout);
    return static_cast<uint8_t>((code + lowered) % (1U << bits));
  });
  return Error::success();
}

Error rlx::unpackScales(const StoredMatrix &matrix, ArrayRef<char *> outs) {
  auto find = [&](TensorRole role) {
    auto found = matrix.tensors.find(role);
    return found == matrix.tensors.end() ? nullptr : &found->second;
  };
  bool hasZeros = matrix.format.zeroPoint != ZeroPoint::None;
  const MappedTensor *scales = find(TensorRole::Scales);
  const MappedTensor *zeros = find(TensorRole::Zeros);
  if (!scales || (hasZeros && !zeros))
    return find(TensorRole::Values)->fail("lacks its scales or zero points");
  GroupUnpacker unpacker(matrix);
  if (Error error = unpacker.unpackScales(*scales, outs[0]))
    return error;
  if (hasZeros)
    return unpacker.unpackZeros(*zeros, outs[1]);
  if (matrix.format.element != Element::NVFP4)
    return Error::success();

  float factor = 1;
  if (const MappedTensor *global = find(TensorRole::GlobalScale)) {
    if (Error error = expectFloats(*global, {1}))
      return error;
    // That of compressed-tensors divides, and that of ModelOpt multiplies.
    factor = StringRef(global->name).ends_with("global_scale")
                 ? 1 / global->getFloat(0)
                 : global->getFloat(0);
  }
  std::fill_n(reinterpret_cast<float *>(outs[1]), matrix.rows, factor);
  return Error::success();
}
