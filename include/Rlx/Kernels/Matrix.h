//===- Matrix.h - A matrix of any format in a kernel ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_KERNELS_MATRIX_H
#define RLX_KERNELS_MATRIX_H

#include "Rlx/Kernels/KernelBuilder.h"
#include "Rlx/Kernels/MatrixLayout.h"

namespace rlx {

class Matrix : public MatrixLayout {
public:
  using Scalars = KernelBuilder::Scalars;

  Matrix(KernelBuilder &b, MatrixLayout layout, mlir::ValueRange buffers)
      : MatrixLayout(layout), b(&b), buffers(buffers) {}

  /// A new one in shared memory.
  static Matrix
  reserve(KernelBuilder &b, StringRef name, MatrixLayout layout,
          KernelBuilder::Here here = KernelBuilder::Here::current());

  /// Where a row really is.
  struct Source {
    KernelBuilder::Values buffers;
    Scalar row;
  };
  Source find(Scalar row) const {
    return view ? view(row) : Source{buffers, row};
  }
  /// `count` rows of matrices like this one, wherever `findRow` says they are.
  Matrix gather(int64_t count, std::function<Source(Scalar)> findRow) const;
  Matrix getExpert(Scalar expert) const;
  /// The rest of a row as row 0, so that loads at constant columns share one
  /// address. Each of those must lie as many groups on as it would from 0.
  Matrix getRest(Scalar row, Scalar column) const;

  mlir::Value locate(Scalar row, Scalar column) const;

  /// Loaded, but not yet decoded.
  struct Piece {
    int64_t length;
    Scalars words;
    /// One for each run of values that share it.
    Scalars scales, zeros;
  };
  /// `length` is a power of two that divides `column` and the columns.
  Piece load(Scalar row, Scalar column, int64_t length) const;

  /// Value `index`, but for its scale.
  Scalar decodeUnscaled(const Piece &piece, int64_t index) const;
  /// Unset for a format that has none, or has applied it.
  std::optional<Scalar> getScale(const Piece &piece, int64_t index) const;
  Scalars decode(const Piece &piece) const;
  Scalars read(Scalar row, Scalar column, int64_t length) const {
    return decode(load(row, column, length));
  }

  Scalar readOne(Scalar row, Scalar column) const {
    return read(row, column, 1)[0];
  }

  /// The words that hold the scales, and then the zero points, of `length`
  /// values that lie in one group or fill several. Empty if there are none.
  Scalars loadScales(Scalar row, Scalar column, int64_t length) const;
  /// From those words, for value `index`. A global scale is left out.
  Scalar decodeScale(ArrayRef<Scalar> words, int64_t length,
                     int64_t index) const;
  Scalar decodeZero(ArrayRef<Scalar> words, int64_t length,
                    int64_t index) const;
  Scalar readScale(Scalar row, Scalar column) const {
    return decodeScale(loadScales(row, column, 1), 1, 0);
  }
  /// Only NVFP4 has one.
  Scalar readGlobalScale(Scalar row) const;

  /// Values of a quantized format must be rounded and divided by their scale
  /// already, and fill whole bytes.
  void write(Scalar row, Scalar column, ArrayRef<Scalar> values) const;
  /// Of the group that starts at `column`.
  void writeScale(Scalar row, Scalar column, Scalar scale) const;

  /// Has the block copy a window's scales to shared memory in loads of 16
  /// bytes, if they are small enough to need it. Loads must then stay in the
  /// window.
  void stageScales(Scalar firstRow, int64_t rowCount, Scalar firstColumn,
                   int64_t columnCount, int64_t threads);

private:
  mlir::Value locateEntry(size_t part, Scalar row, Scalar group) const;
  Scalar decodeEntry(size_t part, ArrayRef<Scalar> words, int64_t index) const;
  /// The groups that `length` values lie in.
  int64_t countGroups(int64_t length) const;
  Scalar loadEntry(size_t part, Scalar row, Scalar group) const;

  KernelBuilder *b;
  KernelBuilder::Values buffers;
  std::function<Source(Scalar)> view;
  struct StagedScales {
    mlir::Value address;
    Scalar firstRow, firstGroup;
    int64_t groups;
  };
  std::optional<StagedScales> stagedScales;
};

} // namespace rlx

#endif // RLX_KERNELS_MATRIX_H
