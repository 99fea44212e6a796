//===- Pipeline.h - Stages that warp roles hand over ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_HOPPER_PIPELINE_H
#define RLX_LIB_KERNELS_HOPPER_PIPELINE_H

#include "Rlx/Kernels/KernelBuilder.h"

namespace rlx {

/// The threads that issue one `wgmma` together, and the rows of its result.
inline constexpr int64_t warpgroupThreads = 128, warpgroupRows = 64;
/// The bytes of a row of the tiles that `wgmma` reads.
inline constexpr int64_t panelRowBytes = 128;

/// Stages of one size in shared memory, aligned for the widest swizzle.
struct StageRing {
  static StageRing
  reserve(KernelBuilder &b, StringRef name, int64_t stageBytes, int64_t stages,
          KernelBuilder::Here here = KernelBuilder::Here::current());
  mlir::Value get(KernelBuilder &b, Scalar turn) const {
    return b.advance(address, turn % stages, stageBytes);
  }

  mlir::Value address;
  int64_t stageBytes, stages;
};

/// The barriers by which producers tell consumers that a stage is full, and
/// consumers tell producers that it is empty. Both count their turns from 0.
class Pipeline {
public:
  /// `arrivals` of producers fill a stage, and each of `warps` consumers in
  /// `cluster` blocks gives it back. All threads must call this.
  Pipeline(KernelBuilder &b, StringRef name, int64_t stages, int64_t arrivals,
           int64_t warps, int64_t cluster = 1,
           KernelBuilder::Here here = KernelBuilder::Here::current());
  /// Comes between the last pipeline's creation and the first one's use.
  static void start(KernelBuilder &b, int64_t cluster = 1);

  // For a producer.
  void acquire(Scalar turn) const;
  /// Arrives for what the thread has stored.
  void commitStores(Scalar turn) const;
  /// Arrives once the thread's `rlx_gpu.copy` ops have landed.
  void commitCopies(Scalar turn) const;
  /// Arrives for a TMA load of so many bytes, and returns its barrier.
  mlir::Value expect(Scalar turn, int64_t bytes) const;

  // For all lanes of a consumer.
  void await(Scalar turn) const;
  void release(Scalar turn) const;

private:
  mlir::Value locate(mlir::Value barriers, Scalar turn) const {
    return b.advance(barriers, turn % stages, 8);
  }

  KernelBuilder &b;
  int64_t stages, cluster;
  mlir::Value full, empty;
};

/// The registers of each thread of a role, where they are not shared evenly.
struct RoleRegisters {
  int64_t producer, consumer;
};

/// Has the first `groups` warpgroups of the block consume, and one more
/// produce. In `consume`, `KernelBuilder::barrier` is for the consumers.
void splitRoles(KernelBuilder &b, int64_t groups,
                std::optional<RoleRegisters> registers,
                llvm::function_ref<void()> produce,
                llvm::function_ref<void()> consume);

} // namespace rlx

#endif // RLX_LIB_KERNELS_HOPPER_PIPELINE_H
