//===- Machine.h - The state of an emulated block -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_H

#include "Traffic.h"

#include <cstring>
#include <deque>
#include <optional>

namespace rlx {

class Machine;

struct Thread {
  /// Compiled code leaves an intrinsic's operands in the slots after the first,
  /// and takes its result from there.
  static constexpr size_t slotBytes = 32, slots = 16;
  alignas(slotBytes) char mailbox[slots][slotBytes];

  template <typename T>
  T get(size_t operand, size_t element = 0) const {
    T value;
    std::memcpy(&value, mailbox[operand + 1] + element * sizeof(T), sizeof(T));
    return value;
  }
  template <typename T>
  void put(T value, size_t element = 0) {
    std::memcpy(mailbox[0] + element * sizeof(T), &value, sizeof(T));
  }

  Machine *machine;
  uint32_t index;
  void *coroutine = nullptr;
  struct alignas(64) CacheLine {};
  std::vector<CacheLine> frame;
  /// The collective op that it waits at; unset once it has ended.
  std::optional<uint32_t> site;
  /// For each site, how often it has accessed global and shared memory there.
  std::vector<uint32_t> visits;

  struct Copy {
    uint64_t target;
    std::array<char, 16> bytes;
  };
  /// The last group is not yet committed.
  std::deque<SmallVector<Copy, 4>> copies;
};

using Warp = MutableArrayRef<Thread>;

/// What an intrinsic does, for one thread or once for a warp. One with neither
/// is a barrier.
struct Semantics {
  void (*own)(Thread &) = nullptr;
  void (*together)(Warp) = nullptr;
};
std::optional<Semantics> findSemantics(StringRef intrinsic);

/// A load, a store or an intrinsic of a kernel.
struct EmulatedSite {
  std::string name;
  Access access;
  Semantics semantics;
};

class Machine {
public:
  Machine(ArrayRef<EmulatedSite> sites, const EmulatedLaunch &launch,
          int64_t warpSize, int64_t sharedBytes);

  void startBlock(std::array<uint32_t, 3> index);
  void passBarrier() { ++epoch; }

  /// Where the bytes really are; after a fault, somewhere harmless.
  char *access(Thread &thread, uint64_t address, Access access);
  /// Until it lands, nobody may touch the target of an asynchronous copy.
  void startCopy(Thread &thread, uint64_t target, const char *source);
  void landCopy(Thread &thread, const Thread::Copy &copy);
  void trap(const Thread &thread, const Twine &cause);

  ArrayRef<EmulatedSite> sites;
  int64_t warpSize;
  std::array<uint32_t, 3> block{};
  TrafficCounter traffic;
  std::string fault;

private:
  /// What is known of one byte of shared memory.
  struct Shadow {
    uint32_t writtenIn = 0, readIn = 0;
    uint16_t writer = 0, reader = 0;
    bool isInFlight = false;
  };
  void checkRace(const Thread &thread, uint64_t offset, Access access);

  const EmulatedLaunch &launch;
  std::vector<char> shared;
  std::vector<Shadow> shadows;
  /// How many barriers have been passed, in any block.
  uint32_t epoch = 0;
  alignas(64) std::array<char, 256> nowhere{};
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_H
