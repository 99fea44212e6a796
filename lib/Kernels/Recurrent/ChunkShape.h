//===- ChunkShape.h - The sizes of a variant of scan_chunked --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_RECURRENT_CHUNKSHAPE_H
#define RLX_LIB_KERNELS_RECURRENT_CHUNKSHAPE_H

#include "Rlx/Dispatch/Choice.h"

namespace rlx {

inline bool isChunked(const Choice &choice) {
  return StringRef(choice.str()).starts_with("scan_chunked");
}

/// What both the rules and the kernels derive from a variant.
struct ChunkShape {
  ChunkShape(const Choice &choice, const Workload &workload,
             const TargetInfo &target);

  /// Of a chunk.
  int64_t tokens;
  /// Of a block of the pass, each of which takes a fragment's rows of values.
  int64_t warps;
  /// The chunks that the pass has in shared memory.
  int64_t stages = 1;
  /// The keys of the state that lie in one tile of registers.
  int64_t keyRun;
  /// At most what either launch needs.
  int64_t sharedBytes;
};

} // namespace rlx

#endif // RLX_LIB_KERNELS_RECURRENT_CHUNKSHAPE_H
