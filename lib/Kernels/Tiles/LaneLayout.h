//===- LaneLayout.h - Which lane holds which sum --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_TILES_LANELAYOUT_H
#define RLX_LIB_KERNELS_TILES_LANELAYOUT_H

#include "Rlx/Kernels/KernelBuilder.h"

namespace rlx {

/// Of one fragment of a tile of sums. A lane holds `words` values, which lie in
/// `slots` rows.
///
/// On AMD the fragment holds the transpose. A lane then has one row, and nearly
/// the columns that it needs of an input. Metal does not say who holds what, so
/// its layout is one that we choose for values that pass through shared memory.
class LaneLayout {
public:
  explicit LaneLayout(const TargetInfo &target)
      : side(target.getFragmentSize()), words(side * side / target.warpSize),
        slots(target.matrixUnit == MatrixUnit::Mma ? 2 : 1),
        isTransposed(target.matrixUnit == MatrixUnit::Mfma ||
                     target.matrixUnit == MatrixUnit::Wmma),
        isInterleaved(target.matrixUnit == MatrixUnit::Wmma) {}

  int64_t getSlot(int64_t word) const { return word / 2 % slots; }
  Scalar getRow(KernelBuilder &b, int64_t slot) const {
    return isTransposed ? b.lane() % 16 : b.lane() / 4 + 8 * slot;
  }
  Scalar getColumn(KernelBuilder &b, int64_t word) const {
    return isInterleaved  ? b.lane() / 16 + 2 * word
           : isTransposed ? b.lane() / 16 * 4 + word
                          : b.lane() % 4 * 2 + (word % 2 + word / 4 * 8);
  }
  /// How many words in turn are neighbours in a row.
  int64_t getRunLength() const {
    return isInterleaved ? 1 : isTransposed ? 4 : 2;
  }
  /// Over the lanes that share a row.
  Scalar reduce(KernelBuilder &b, Reduction reduction, Scalar value) const {
    return isTransposed ? b.reduceLanes(reduction, value, b.target.warpSize, 16)
                        : b.reduceLanes(reduction, value, 4);
  }

  int64_t side, words, slots;
  bool isTransposed;
  /// Whether the halves of a warp hold the even and the odd columns.
  bool isInterleaved;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_TILES_LANELAYOUT_H
