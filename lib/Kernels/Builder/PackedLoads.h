//===- PackedLoads.h - Loading codes that no one load can take ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_PACKEDLOADS_H
#define RLX_LIB_KERNELS_BUILDER_PACKEDLOADS_H

#include "Rlx/Kernels/Matrix.h"
#include "Support/Gguf/BlockLayout.h"

// In both, `row` is the address of a row, and `length` is a power of two that
// divides `column` and the row's width.
namespace rlx {

/// The words of `length` codes of 3, 5 or 6 bits, from their lowest bit on.
KernelBuilder::Scalars loadOddCodes(KernelBuilder &b, mlir::Value row,
                                    Scalar column, int64_t length,
                                    unsigned bits);

/// Each byte of the piece's words is a whole code, and its `zeros` are offsets.
Matrix::Piece loadBlocks(KernelBuilder &b, const BlockLayout &layout,
                         mlir::Value row, Scalar column, int64_t length);
/// Code `index` of such a piece, as a float.
Scalar decodeBlockCode(const BlockLayout &layout, const Matrix::Piece &piece,
                       int64_t index);

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_PACKEDLOADS_H
