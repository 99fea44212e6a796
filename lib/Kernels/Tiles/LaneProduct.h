//===- LaneProduct.h - Products of operands in lanes' words ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_TILES_LANEPRODUCT_H
#define RLX_LIB_KERNELS_TILES_LANEPRODUCT_H

#include "LaneLayout.h"
#include "Rlx/Support/NumberFormat.h"

namespace rlx {

/// Multiplies fragments that a kernel fills straight from global memory. A sum
/// does not depend on the order of k, so a lane may fill its share with any
/// values of its rows, as long as both operands agree.
///
/// A lane has the rows `getRow` of either operand. Its sums are at those rows
/// of the first, and at the rows `getColumn` of the second.
class LaneProduct : public LaneLayout {
public:
  LaneProduct(KernelBuilder &b, Element element)
      : LaneLayout(b.target), b(b), element(element) {}

  /// How many lanes share the k of a row, and which of them this one is.
  static int64_t countSharers(const TargetInfo &target) {
    return target.matrixUnit == MatrixUnit::Wmma ? 1 : 4;
  }
  Scalar getShare() const {
    return isInterleaved  ? b.integer(0)
           : isTransposed ? b.lane() / 16
                          : b.lane() % 4;
  }
  /// The words that a lane has of one row of an operand.
  static int64_t countOperandWords(const TargetInfo &target) {
    return 8 / countSharers(target);
  }
  /// Whether a word of the sums lies within the second operand's first rows.
  bool isWithin(int64_t word, int64_t rows) const {
    return isTransposed || word / 4 * 8 < rows;
  }

  /// The operand whose words `getWord` gives, by slot and place.
  mlir::Value
  pack(llvm::function_ref<Scalar(int64_t slot, int64_t word)> getWord) const;
  KernelBuilder::Scalars getZeros() const {
    return KernelBuilder::Scalars(words, b.real(0));
  }
  KernelBuilder::Scalars multiply(mlir::Value first, mlir::Value second,
                                  ArrayRef<Scalar> sums) const;

private:
  KernelBuilder &b;
  Element element;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_TILES_LANEPRODUCT_H
