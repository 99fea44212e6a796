//===- Intrinsics.h - rlx_gpu ops on NVIDIA and AMD -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_GPUTOLLVM_INTRINSICS_H
#define RLX_LIB_CONVERSION_GPUTOLLVM_INTRINSICS_H

#include "Rlx/Kernels/KernelBuilder.h"

namespace rlx {

/// What one vendor's GPUs call the ops of `rlx_gpu`. Fragments are vectors of
/// i32 or f32 here.
class Intrinsics {
public:
  virtual ~Intrinsics() = default;
  static const Intrinsics &get(const TargetInfo &target);
  static const Intrinsics &getNvvm();
  static const Intrinsics &getRocdl();

  /// With its translation to LLVM IR.
  virtual void insertDialect(mlir::DialectRegistry &registry) const = 0;
  /// For a `gpu.binary`.
  virtual mlir::Attribute getTargetAttr(mlir::MLIRContext *context,
                                        const TargetInfo &target) const = 0;
  virtual StringRef getTriple() const = 0;

  virtual mlir::Value getThread(KernelBuilder &b) const = 0;
  virtual mlir::Value getBlock(KernelBuilder &b, unsigned axis) const = 0;
  virtual void barrier(KernelBuilder &b) const = 0;
  virtual mlir::Value shuffle(KernelBuilder &b, Scalar bits,
                              int64_t mask) const = 0;

  // Only for a target that has asynchronous copies.
  virtual void copy(KernelBuilder &b, mlir::Value target, mlir::Value source,
                    Scalar bytes) const {}
  virtual void commit(KernelBuilder &b) const {}
  virtual void wait(KernelBuilder &b, unsigned pending) const {}

  /// The words that a lane holds of a fragment.
  virtual int64_t countWords(const TargetInfo &target, bool isSum) const = 0;
  virtual KernelBuilder::Scalars loadFragment(KernelBuilder &b,
                                              mlir::Value tile, Scalar row,
                                              Scalar byte,
                                              int64_t rowBytes) const = 0;
  /// The same of a weight whose rows are the dimension that is summed.
  virtual KernelBuilder::Scalars loadTransposed(KernelBuilder &b,
                                                mlir::Value tile, Scalar row,
                                                Scalar byte,
                                                int64_t rowBytes) const = 0;
  /// Of a word of a fragment of sums.
  virtual Scalar getRow(KernelBuilder &b, int64_t word) const = 0;
  virtual mlir::Value multiply(KernelBuilder &b, mlir::Value input,
                               mlir::Value weight, mlir::Value sums,
                               mlir::Type element) const = 0;
  virtual void storeFragment(KernelBuilder &b, mlir::Value address,
                             ArrayRef<Scalar> words,
                             int64_t rowBytes) const = 0;
};

/// As `lowerKernel`, for any op that holds one kernel. The vendor's dialect
/// must be loaded.
mlir::LogicalResult convertToLlvm(mlir::Operation *module, int64_t sharedBytes,
                                  const TargetInfo &target);

/// Calls `llvm.nvvm.NAME`. Returns null if it has no result.
mlir::Value callNvvm(KernelBuilder &b, StringRef name,
                     mlir::ValueRange operands = {}, mlir::Type result = {});

} // namespace rlx

#endif // RLX_LIB_CONVERSION_GPUTOLLVM_INTRINSICS_H
