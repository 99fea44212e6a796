//===- KernelBuilder.h - Writing the code of one thread -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_KERNELS_KERNELBUILDER_H
#define RLX_KERNELS_KERNELBUILDER_H

#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dialect/Scalar.h"
#include "Rlx/Dispatch/TargetInfo.h"

#include <source_location>

namespace rlx {

enum class Reduction : uint8_t { Sum, Max };
inline Scalar combine(Reduction reduction, Scalar a, Scalar b) {
  return reduction == Reduction::Sum ? a + b : max(a, b);
}

/// Integers are i32 and floats f32.
class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  KernelBuilder(mlir::Location loc, const TargetInfo &target)
      : ImplicitLocOpBuilder(loc, loc.getContext()), target(target) {}

  using Values = SmallVector<mlir::Value>;
  using Scalars = SmallVector<Scalar>;

  Scalar integer(int64_t number);
  Scalar real(double number);
  Scalar wrap(mlir::Value value) { return {*this, value}; }

  Scalars wrapAll(mlir::ValueRange values) {
    return llvm::to_vector_of<Scalar>(
        llvm::map_range(values, [&](mlir::Value own) { return wrap(own); }));
  }
  Scalars getElements(mlir::Value vector);
  mlir::Value makeVector(ArrayRef<Scalar> elements);

  Scalar thread();
  Scalar lane() { return thread() % target.warpSize; }
  Scalar warp() { return thread() / target.warpSize; }
  Scalar block(unsigned axis);

  /// Diagrams cite the line of the generator that wrote each part.
  using Here = std::source_location;
  /// Shared memory, which later calls leave alone until `reservedBytes` is set
  /// back.
  mlir::Value reserve(StringRef name, int64_t bytes, int64_t stages = 1,
                      Here here = Here::current());

  // These only tell diagrams what the code that follows is.
  void step(const Twine &label, Here here = Here::current());
  /// The next loop runs `over` something.
  void enterMainloop(StringRef over, Here here = Here::current());
  void enterEpilogue();

  void barrier();
  /// Lets the kernel start early, where the target can: before this, it may
  /// read only what no kernel of the step writes. A kernel that never calls
  /// this waits at its start.
  void waitForEarlierKernels();
  /// Over every `stride`th lane of each run of `lanes`, in all of them.
  Scalar reduceLanes(Reduction reduction, Scalar value, int64_t lanes,
                     int64_t stride = 1);

  mlir::Value advance(mlir::Value base, Scalar index, int64_t stride = 1);
  /// The words of 1, 2, 4, 8 or any multiple of 16 bytes, at most 16 at a time.
  Scalars load(mlir::Value address, int64_t bytes);
  void store(mlir::Value address, ArrayRef<Scalar> words, int64_t bytes);
  Scalars loadFloats(mlir::Value address, int64_t count);
  void storeFloat(mlir::Value address, Scalar value);

  /// The address of a byte in a tile of shared memory. Pieces of 16 bytes are
  /// permuted within a row, so that those of eight rows lie in different banks.
  mlir::Value locateInTile(mlir::Value tile, Scalar row, Scalar byte,
                           int64_t rowBytes);

  /// Threads `carried` through `body`, for each index below `count`.
  Values repeat(int64_t count, mlir::ValueRange carried,
                llvm::function_ref<Values(Scalar, mlir::ValueRange)> body);
  /// The same for `begin`, `begin + step` and so on, while below `end`.
  Values loop(Scalar begin, Scalar end, int64_t step, mlir::ValueRange carried,
              llvm::function_ref<Values(Scalar, mlir::ValueRange)> body);
  /// As `repeat`, with up to `factor` indices in each turn of the loop. LLVM
  /// unrolls little for GPUs.
  Values unroll(int64_t count, int64_t factor, mlir::ValueRange carried,
                llvm::function_ref<Values(Scalar, mlir::ValueRange)> body);
  /// `carried`, or what `body` makes of it if the condition holds.
  Values when(Scalar condition, mlir::ValueRange carried,
              llvm::function_ref<Values()> body);
  void when(Scalar condition, llvm::function_ref<void()> body);
  /// `carried`, or what `body` makes of it if `index < bound`. No test is made
  /// if `limit`, which `index` is below, does not exceed `bound`.
  Values ifBelow(Scalar index, int64_t bound, int64_t limit,
                 mlir::ValueRange carried, llvm::function_ref<Values()> body);
  void ifBelow(Scalar index, int64_t bound, int64_t limit,
               llvm::function_ref<void()> body);
  /// Shares the indices below `count` among `threads` threads.
  void distribute(int64_t count, int64_t threads,
                  llvm::function_ref<void(Scalar)> body);

  const TargetInfo &target;
  /// The most shared memory that was ever reserved, and how much is now.
  int64_t sharedBytes = 0;
  int64_t reservedBytes = 0;
  /// If not 0, `barrier` is only for the block's first so many threads.
  int64_t barrierThreads = 0;
  /// If set, `block` gives these: the indices of the tile that a persistent
  /// block is at.
  Values tileIndices;

private:
  bool awaitsMainloop = false;
};

} // namespace rlx

#endif // RLX_KERNELS_KERNELBUILDER_H
