//===- FastHash.h - A hash for inner loops --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_FASTHASH_H
#define RLX_LIB_ANALYSIS_MINING_FASTHASH_H

#include <cstdint>

namespace rlx {

/// One multiplication per word, where llvm::hash_combine takes several. It is
/// also the same in every process.
template <typename... Words>
constexpr uint64_t mix(uint64_t hash, Words... words) {
  auto scramble = [](uint64_t bits) {
    bits = (bits + 1) * 0x9E3779B97F4A7C15;
    return bits ^ (bits >> 32);
  };
  hash = scramble(hash);
  ((hash = scramble(hash ^ static_cast<uint64_t>(words))), ...);
  return hash;
}

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_FASTHASH_H
