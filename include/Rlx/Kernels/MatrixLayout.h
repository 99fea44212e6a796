//===- MatrixLayout.h - A matrix in the memory of a GPU -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_KERNELS_MATRIXLAYOUT_H
#define RLX_KERNELS_MATRIXLAYOUT_H

#include "Rlx/Support/NumberFormat.h"

#include <vector>

namespace rlx {

/// Row-major, with nothing between rows.
struct MatrixLayout {
  NumberFormat format;
  int64_t rows;
  int64_t columns;
  /// If not 0, each buffer holds this many such matrices. An expert may be
  /// made of several tensors, and so has a global scale for each row.
  int64_t experts = 0;
  /// Whether the codes of a quantized format stand alone, as in a cache.
  bool isUnscaled = false;

  bool hasScales() const { return format.isQuantized() && !isUnscaled; }

  /// One of its buffers.
  struct Part {
    /// Empty for the values.
    StringRef suffix;
    /// The type of an entry; a byte of codes is an `Int8`.
    Element element;
    int64_t rows;
    int64_t columns;

    int64_t getEntryBytes() const {
      return NumberFormat{element}.getBits() / 8;
    }
    int64_t getBytes() const { return rows * columns * getEntryBytes(); }
  };
  /// The values, and then any scales, zero points and global scale.
  std::vector<Part> getParts() const;
  /// Whether a row has several scales.
  bool hasGroups() const {
    return hasScales() && format.getGroupWidth(columns) < columns;
  }
  /// The rows under one scale.
  int64_t getTileRows() const {
    return format.scaling == Scaling::Tensor ? rows : format.tileRows;
  }

  /// The most values, up to `limit`, that one aligned load can take anywhere.
  int64_t getPieceLength(int64_t limit = 128) const;

  /// Why no kernel can read it; empty if one can.
  std::string findObstacle() const;
};

} // namespace rlx

#endif // RLX_KERNELS_MATRIXLAYOUT_H
