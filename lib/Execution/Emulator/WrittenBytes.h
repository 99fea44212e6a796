//===- WrittenBytes.h - What the launches of a graph have written ---------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_WRITTENBYTES_H
#define RLX_LIB_EXECUTION_EMULATOR_WRITTENBYTES_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/DenseMap.h"

namespace rlx {

/// A set of bytes of the host. Buffers that share memory share entries.
class WrittenBytes {
public:
  void insert(ArrayRef<char> bytes);
  void insert(const WrittenBytes &other);
  bool overlaps(ArrayRef<char> bytes) const;

private:
  /// A bit for each of 64 bytes, by their address over 64.
  llvm::DenseMap<uintptr_t, uint64_t> lines;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_WRITTENBYTES_H
