//===- Mixer.h - Ops that have launches of their own ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_MIXER_H
#define RLX_LIB_KERNELS_BUILDER_MIXER_H

#include "KernelFrame.h"

namespace rlx {

/// The code of an op that is neither row-wise nor the anchor of fused kernels,
/// such as a recurrence. It becomes a few launches that it shares with no
/// other.
struct Mixer {
  /// Null for any other op.
  static const Mixer *find(mlir::Operation *op);
  static const Mixer *findByName(StringRef opName);
  static std::vector<StringRef> getOpNames();

  StringRef name;
  /// `choice` is a legal variant, if the op has any.
  std::vector<Kernel> (*build)(mlir::Operation *op,
                               const std::optional<Choice> &choice,
                               const KernelSetting &setting);
  /// The most that one of the op's kernel parameters may be.
  struct Limit {
    StringRef param;
    int64_t most = 0;
  } limit = {};
  /// Why else this very op has no kernel; empty if it has.
  std::string (*findObstacle)(mlir::Operation *op) = nullptr;
};
// The code of a new op goes in one of these lists.
ArrayRef<Mixer> getRecurrences();
ArrayRef<Mixer> getConvolutions();
ArrayRef<Mixer> getCompressors();
ArrayRef<Mixer> getNgramHashes();
ArrayRef<Mixer> getLatentAttentions();
ArrayRef<Mixer> getSparseAttentions();
ArrayRef<Mixer> getIndexers();
ArrayRef<Mixer> getGroupedProducts();

/// Scratch that the launches of `op` pass on to each other.
inline Operand getScratch(mlir::Operation *op, StringRef role,
                          MatrixLayout layout) {
  return {op->getResult(0), role, layout};
}

/// Ends a launch in which a thread takes each of `places` in each of `rows`. If
/// `like` is set, the step uses only as many rows as that value has.
Kernel finishByPlaces(KernelFrame &frame, StringRef family, int64_t rows,
                      int64_t places, mlir::Value like,
                      llvm::function_ref<void(Scalar row, Scalar place)> body);

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_MIXER_H
