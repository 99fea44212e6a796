//===- Anchor.h - The op that shapes a kernel -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_ANCHOR_H
#define RLX_LIB_KERNELS_BUILDER_ANCHOR_H

#include "RegionComposer.h"

namespace rlx {

/// An attention, or contractions of one input, in one variant.
class Anchor {
public:
  virtual ~Anchor() = default;

  /// A launch that must come first.
  virtual std::optional<Kernel> buildSetUp() { return std::nullopt; }
  /// Runs the anchor with these ops before and after it, if a block can.
  virtual std::optional<Kernel> build(Ops before, Ops after) = 0;

  /// Whether `build` leaves only partial results, and so takes no ops after it.
  virtual bool isSplit() const = 0;
  /// Gives the results from those.
  virtual void finish(RegionComposer &composer) = 0;
};

/// Null if the contractions cannot be one.
std::unique_ptr<Anchor> createProducts(Ops ops, const Choice &choice,
                                       const KernelSetting &setting);
std::unique_ptr<Anchor> createAttention(mlir::Operation *op,
                                        const Choice &choice,
                                        const KernelSetting &setting);

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_ANCHOR_H
