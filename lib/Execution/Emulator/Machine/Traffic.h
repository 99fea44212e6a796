//===- Traffic.h - What warps ask of memory -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_TRAFFIC_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_TRAFFIC_H

#include "Execution/Emulator/Emulator.h"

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
/// An address of shared memory may name a block of the cluster in its top byte.
inline constexpr unsigned rankShift = 24;
inline constexpr uint64_t getRankBase(uint64_t rank) {
  return (rank + 1) << rankShift;
}
inline constexpr uint64_t findRank(uint64_t address) {
  return (address >> rankShift) - 1;
}
inline constexpr uint64_t moveToRank(uint64_t address, uint64_t rank) {
  return getRankBase(rank) + address % (1 << rankShift);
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
  /// A source is one warp at one site, in one space.
  TrafficCounter(size_t arguments, size_t sources) : requestIndices(sources) {
    counters.global.resize(arguments);
  }

  /// `visit` says how often the lane has been at the source before.
  void add(size_t source, uint32_t visit, Access access, uint64_t address,
           uint32_t lane);
  /// Counts a row of a TMA copy.
  void addBulk(uint64_t address, uint64_t bytes, bool isStore);
  /// Adds the cluster's requests to the counters.
  void endCluster();

  Counters counters;

private:
  struct Request {
    Access access;
    /// With the lane that asked.
    SmallVector<std::pair<uint64_t, uint32_t>, 32> addresses;
  };
  void countGlobal(Request &request);
  void countShared(const Request &request);

  /// By source and visit.
  std::vector<std::vector<uint32_t>> requestIndices;
  std::vector<Request> requests;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_TRAFFIC_H
