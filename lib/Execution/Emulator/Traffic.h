//===- Traffic.h - What warps ask of memory -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_TRAFFIC_H
#define RLX_LIB_EXECUTION_EMULATOR_TRAFFIC_H

#include "Emulator.h"
#include "llvm/ADT/DenseMap.h"

namespace rlx {

/// The addresses that a kernel sees.
inline constexpr uint64_t sharedBase = 1 << 20;
inline constexpr unsigned bufferShift = 40;
inline constexpr uint64_t getBufferBase(uint64_t argument) {
  return (argument + 1) << bufferShift;
}
inline constexpr uint64_t findArgument(uint64_t address) {
  return (address >> bufferShift) - 1;
}

struct Access {
  uint32_t bytes = 0;
  uint32_t alignment = 1;
  bool isShared = false;
  bool isStore = false;
};

/// Gathers the accesses of lanes into the requests of warps, and counts those.
class TrafficCounter {
public:
  explicit TrafficCounter(size_t arguments) {
    counters.global.resize(arguments);
  }

  /// The site and space, the warp, and how often its lanes were there before.
  using RequestKey = std::tuple<uint32_t, uint32_t, uint32_t>;
  void add(RequestKey key, Access access, uint64_t address, uint32_t lane);
  /// Adds the block's requests to the counters.
  void endBlock();

  Counters counters;

private:
  struct Request {
    Access access;
    /// With the lane that asked.
    SmallVector<std::pair<uint64_t, uint32_t>, 32> addresses;
  };
  void countGlobal(Request &request);
  void countShared(const Request &request);

  llvm::DenseMap<RequestKey, size_t> requestIndices;
  std::vector<Request> requests;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_TRAFFIC_H
