//===- Unpack.cpp - How quantizers lay out a matrix -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Unpack.h"

#include "Rlx/Support/Codes.h"
#include "Support/Gguf/BlockLayout.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;

namespace {
enum class Order : uint8_t {
  /// Each row is a little-endian stream of codes.
  Rows,
  /// As in bitsandbytes: the first code of a byte is in its high half.
  SwappedHalves,
  /// As in GPTQ: each column of the transpose is a stream, in 32-bit words.
  WordColumns,
  /// As in AWQ and Quark: each row of the transpose is a stream.
  Transposed,
  /// As in ModelOpt: a byte holds one column of two adjacent rows.
  RowPairs,
  /// As in BitNet: a byte holds one column of a row from each quarter.
  RowQuarters,
};

struct Layout {
  bool hasTransposedScales() const {
    return order == Order::WordColumns || order == Order::Transposed;
  }
  bool isAsLowered() const {
    return order == Order::Rows && !isInterleaved && !flipsSign;
  }

  Order order = Order::Rows;
  /// Whether the even codes of a word come first.
  bool isInterleaved = false;
  /// Lowered integers count up from the least if they have zero points, and
  /// are otherwise in two's complement. True if the stored ones are not so.
  bool flipsSign = false;
};
} // namespace

static bool isInteger(const NumberFormat &format) {
  return stringify(format.element).starts_with("int");
}

static Layout getLayout(const StoredMatrix &matrix) {
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  const Conventions &conventions = *matrix.conventions;
  const NumberFormat &format = matrix.format;
  if (format.element == Element::NF4 || format.element == Element::FP4)
    return {Order::SwappedHalves};
  if (format.element == Element::Ternary)
    return {Order::RowQuarters};
  if (!isInteger(format))
    return {};

  bool hasZeros = format.zeroPoint != ZeroPoint::None;
  int64_t storedRows = values.shape.empty() ? 1 : values.shape[0];
  if (StringRef(values.name).ends_with("qweight"))
    return storedRows == matrix.columns
               ? Layout{Order::Transposed, /*isInterleaved=*/true, !hasZeros}
               : Layout{Order::WordColumns, /*isInterleaved=*/false, !hasZeros};
  bool isWords = values.dtype == "I32";
  if (conventions.isQuark)
    return {format.scaling == Scaling::Group ? Order::Transposed : Order::Rows,
            isWords && conventions.isInterleaved,
            hasZeros &&
                (isWords ? conventions.hasSignedZeros : values.dtype == "I8")};
  if (format.element == Element::Int4 && values.dtype == "U8" &&
      2 * storedRows == matrix.rows)
    return {Order::RowPairs};
  // The words of compressed-tensors count up from the least.
  return {Order::Rows, /*isInterleaved=*/false,
          isWords ? !hasZeros : hasZeros && values.dtype == "I8"};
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

static Error expectBytes(const MappedTensor &tensor, ArrayRef<int64_t> shape) {
  Error error = expectType(tensor, {"I8", "U8"});
  return error ? std::move(error) : expectShape(tensor, shape);
}

/// Why no layout here is that of the matrix; empty if one may be.
static std::string findObstacle(const StoredMatrix &matrix) {
  const NumberFormat &format = matrix.format;
  Layout layout = getLayout(matrix);
  unsigned bits = format.getBits();
  if (format.isBlockFormat() && !BlockLayout::find(format.element))
    return "holds blocks of " + format.str();
  if (format.element == Element::Int4 && !matrix.conventions->obstacle.empty())
    return matrix.conventions->obstacle;
  if (matrix.conventions->isQuark && isInteger(format) && bits % 4 != 0)
    return "holds Quark's " + format.str();
  if (layout.order == Order::Rows && layout.isInterleaved &&
      matrix.columns % 8 != 0)
    return "has rows that end within a word";
  if (layout.order == Order::RowQuarters && matrix.rows % 4 != 0)
    return "packs a number of rows that is not a multiple of 4";
  return "";
}

static Error checkCodes(const StoredMatrix &matrix) {
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  if (std::string obstacle = findObstacle(matrix); !obstacle.empty())
    return values.fail(obstacle + ", which cannot be run");
  if (matrix.format.isBlockFormat())
    return expectBytes(
        values, {matrix.rows, static_cast<int64_t>(
                                  matrix.format.getBytes(1, matrix.columns))});
  unsigned bits = matrix.format.getBits();
  auto [order, isInterleaved, flipsSign] = getLayout(matrix);
  if (isInterleaved && bits != 4)
    return values.fail("is packed as by AWQ, which is read only at 4 bits");
  if (order == Order::WordColumns)
    return expectWords(values, {countWords(matrix.columns, bits), matrix.rows});
  if (order == Order::Transposed && bits == 8)
    return expectBytes(values, {matrix.columns, matrix.rows});
  if (order == Order::Transposed)
    return expectWords(values, {matrix.columns, countWords(matrix.rows, bits)});
  if (order == Order::RowPairs || order == Order::RowQuarters)
    return expectBytes(values, {matrix.rows * bits / 8, matrix.columns});

  Element element = matrix.format.element;
  SmallVector<StringRef> types{"U8", "I8", "I32", "U32"};
  if (element == Element::FP8 || element == Element::MXFP8)
    types = {"F8_E4M3", "U8", "U32"};
  if (element == Element::FP8E5M2)
    types = {"F8_E5M2"};
  if (element == Element::MXFP4 || element == Element::NVFP4)
    types.push_back("F4");
  if (Error error = expectType(values, types))
    return error;
  if (matrix.columns * bits % 8 != 0 ||
      8 * values.bytes != matrix.rows * matrix.columns * bits ||
      (order != Order::SwappedHalves && matrix.rows > 1 &&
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
    return getLayout(matrix).isAsLowered();
  }
  SmallVector<int64_t> shape{matrix.rows, matrix.columns};
  if (matrix.isTransposed)
    std::swap(shape[0], shape[1]);
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  if (matrix.format.element == Element::I32) {
    if (Error error = expectType(values, {"I32", "I64"}))
      return error;
    if (Error error = expectShape(values, shape))
      return error;
    return values.dtype == "I32";
  }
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

/// Code `index` of the stream along one row, which has `width` codes and is
/// padded to whole elements of the tensor.
static unsigned readAlong(const MappedTensor &tensor, int64_t row,
                          int64_t index, int64_t width, unsigned bits,
                          bool isInterleaved) {
  if (isInterleaved)
    index = index / 8 * 8 + index % 2 * 4 + index % 8 / 2;
  int64_t rowBits = StringRef(tensor.dtype).ends_with("32")
                        ? 32 * countWords(width, bits)
                        : width * bits;
  return tensor.getBits(row * rowBits + index * bits, bits);
}

static unsigned readCode(const StoredMatrix &matrix, const MappedTensor &values,
                         Layout layout, int64_t row, int64_t column) {
  auto [rows, columns] = std::pair(matrix.rows, matrix.columns);
  unsigned bits = matrix.format.getBits();
  switch (layout.order) {
  case Order::Rows:
    return layout.isInterleaved
               ? readAlong(values, row, column, columns, bits, true)
               : values.getBits((row * columns + column) * bits, bits);
  case Order::SwappedHalves:
    return values.getBits(((row * columns + column) ^ 1) * bits, bits);
  case Order::WordColumns:
    return readDown(values, column, row, rows, bits);
  case Order::Transposed:
    return readAlong(values, column, row, rows, bits, layout.isInterleaved);
  case Order::RowPairs:
    return values.getBits(8 * (row / 2 * columns + column) + row % 2 * 4, 4);
  case Order::RowQuarters: {
    auto [quarter, line] = std::div(row, rows / 4);
    // Each is stored plus one.
    return (values.getBits(8 * (line * columns + column) + 2 * quarter, 2) +
            3) %
           4;
  }
  }
  llvm_unreachable("unknown order");
}

void rlx::unpackValues(const StoredMatrix &matrix, char *out) {
  const MappedTensor &values = matrix.tensors.at(TensorRole::Values);
  auto [rows, columns] = std::pair(matrix.rows, matrix.columns);
  unsigned bits = matrix.format.getBits();
  Layout layout = getLayout(matrix);
  if (matrix.format.element == Element::I32) {
    // Indices are small, so the low word of each is all of it.
    int64_t stride = values.bytes / (rows * columns);
    for (int64_t index = 0; index < rows * columns; ++index)
      std::memcpy(out + 4 * index, values.data.get() + stride * index, 4);
    return;
  }
  if (matrix.isTransposed && !matrix.format.isQuantized()) {
    for (int64_t index = 0; index < rows * columns; ++index)
      std::memcpy(out + index * bits / 8,
                  values.data.get() +
                      (index % columns * rows + index / columns) * bits / 8,
                  bits / 8);
    return;
  }
  if (layout.isAsLowered()) {
    std::memcpy(out, values.data.get(), values.bytes);
    return;
  }

  unsigned sign = layout.flipsSign ? 1U << (bits - 1) : 0;
  int64_t rowBytes = llvm::divideCeilSigned(columns * bits, 8);
  for (int64_t row = 0; row < rows; ++row, out += rowBytes) {
    for (int64_t column = 0; column < columns; ++column) {
      unsigned code = (readCode(matrix, values, layout, row, column) ^ sign)
                      << column * bits % 8;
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

  int64_t countEntries() const { return matrix.rows * groups; }

private:
  int64_t getTileRows() const {
    return matrix.format.scaling == Scaling::Tensor ? matrix.rows
                                                    : matrix.format.tileRows;
  }
  /// That of a tensor with one element for each scale.
  SmallVector<int64_t> getShape() const;
  /// The index in such a tensor.
  int64_t locate(int64_t row, int64_t group) const {
    int64_t tileRows = getTileRows();
    return layout.hasTransposedScales()
               ? group * llvm::divideCeilSigned(matrix.rows, tileRows) +
                     row / tileRows
               : row / tileRows * groups + group;
  }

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

SmallVector<int64_t> GroupUnpacker::getShape() const {
  if (layout.order == Order::SwappedHalves)
    return {matrix.rows * groups};
  int64_t tiles = llvm::divideCeilSigned(matrix.rows, getTileRows());
  if (layout.hasTransposedScales())
    return {groups, tiles};
  return {tiles, groups};
}

Error GroupUnpacker::unpackScales(const MappedTensor &tensor, char *out) const {
  const NumberFormat &format = matrix.format;
  if (format.hasCodedScales()) {
    bool isExponent = format.getScaleElement() == Element::E8M0;
    if (Error error =
            expectType(tensor, {"U8", isExponent ? "F8_E8M0" : "F8_E4M3"}))
      return error;
    if (Error error = expectShape(tensor, getShape()))
      return error;
    write(out, [&](int64_t row, int64_t group) {
      return tensor.data.get()[locate(row, group)];
    });
    return Error::success();
  }
  if (format.getScaleElement() == Element::Int8)
    return tensor.fail(
        "holds scales that are quantized in turn, which cannot be run");

  // Under `scale_fmt = ue8m0`, a checkpoint may store either.
  bool isExponent = tensor.dtype == "F8_E8M0";
  if (Error error = isExponent ? expectShape(tensor, getShape())
                               : expectFloats(tensor, getShape()))
    return error;
  std::vector<float> powers = listCodeValues(Element::E8M0);
  // In 8 bits, bitsandbytes stores each row's largest magnitude.
  float unit = StringRef(tensor.name).ends_with("SCB") ? 127 : 1;
  write(out, [&](int64_t row, int64_t group) {
    int64_t index = locate(row, group);
    float scale = isExponent ? powers[tensor.getBits(8 * index, 8)]
                             : tensor.getFloat(index);
    return matrix.conventions->dividesByScale ? 1 / scale : scale / unit;
  });
  return Error::success();
}

Error GroupUnpacker::unpackZeros(const MappedTensor &tensor, char *out) const {
  if (matrix.format.zeroPoint == ZeroPoint::Offset)
    return unpackScales(tensor, out);
  unsigned bits = matrix.format.getBits();
  StringRef valueType = matrix.tensors.at(TensorRole::Values).dtype;
  if (bits == 8 && valueType.ends_with("8")) {
    if (Error error = expectBytes(tensor, getShape()))
      return error;
    write(out, [&](int64_t row, int64_t group) -> uint8_t {
      return tensor.getBits(8 * locate(row, group), 8) ^
             (tensor.dtype == "I8" ? 128 : 0);
    });
    return Error::success();
  }

  int64_t words = countWords(matrix.rows, bits);
  bool isDown = !layout.hasTransposedScales() && !matrix.conventions->isQuark;
  if (Error error = expectWords(
          tensor, {isDown ? words : groups, isDown ? groups : words}))
    return error;
  unsigned lowered =
      layout.order == Order::WordColumns && matrix.conventions->hasLoweredZeros;
  unsigned sign =
      layout.flipsSign && matrix.conventions->isQuark ? 1U << (bits - 1) : 0;
  write(out, [&](int64_t row, int64_t group) -> uint8_t {
    unsigned code = isDown ? readDown(tensor, row, group, groups, bits)
                           : readAlong(tensor, group, row, matrix.rows, bits,
                                       layout.isInterleaved);
    return ((code ^ sign) + lowered) % (1U << bits);
  });
  return Error::success();
}

Error rlx::checkIdleZeros(const StoredMatrix &matrix,
                          const MappedTensor &zeros) {
  // GPTQ and AWQ store the middle code, and the others a signed 0.
  ArrayRef<char> codes(zeros.data.get(), zeros.bytes);
  std::vector<char> unpacked;
  unsigned middle = 0;
  if (StringRef(zeros.name).ends_with("qzeros")) {
    GroupUnpacker unpacker(matrix);
    unpacked.resize(unpacker.countEntries());
    if (Error error = unpacker.unpackZeros(zeros, unpacked.data()))
      return error;
    codes = unpacked;
    middle = 1U << (matrix.format.getBits() - 1);
  }
  if (llvm::all_of(codes, [&](uint8_t code) { return code == middle; }))
    return Error::success();
  return zeros.fail("shifts the values, which the config says are symmetric");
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
  const MappedTensor *global = find(TensorRole::GlobalScale);
  if (global && matrix.format.element != Element::NVFP4)
    return global->fail("rounds the weight a second time, which cannot be run");
  if (hasZeros)
    return unpacker.unpackZeros(*zeros, outs[1]);
  if (matrix.format.element != Element::NVFP4)
    return Error::success();

  float factor = 1;
  if (global) {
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
