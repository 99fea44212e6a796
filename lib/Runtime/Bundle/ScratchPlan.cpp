//===- ScratchPlan.cpp - Reusing memory by liveness -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/Bundle.h"

#include "llvm/Support/MathExtras.h"

#include <map>

using namespace rlx;

void Bundle::planScratch() {
  // That of a GPU's own allocations.
  constexpr int64_t alignment = 256;
  std::vector<size_t> lastUses(buffers.size());
  for (auto [index, launch] : llvm::enumerate(launches))
    for (size_t buffer : launch.arguments)
      lastUses[buffer] = index;

  // By offset. Each buffer takes the first gap that is large enough.
  std::map<int64_t, size_t> live;
  std::vector<bool> isPlaced(buffers.size());
  scratchBytes = 0;
  for (auto [index, launch] : llvm::enumerate(launches)) {
    for (size_t own : launch.arguments) {
      Buffer &buffer = buffers[own];
      if (buffer.kind != Kind::Scratch || isPlaced[own])
        continue;
      isPlaced[own] = true;
      buffer.offset = 0;
      for (auto [start, other] : live) {
        if (buffer.offset + buffer.bytes <= start)
          break;
        buffer.offset =
            llvm::divideCeilSigned(start + buffers[other].bytes, alignment) *
            alignment;
      }
      live[buffer.offset] = own;
      scratchBytes = std::max(scratchBytes, buffer.offset + buffer.bytes);
    }
    std::erase_if(live,
                  [&](auto entry) { return lastUses[entry.second] == index; });
  }
}
