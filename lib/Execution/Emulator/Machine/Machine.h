//===- Machine.h - The state of an emulated cluster -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_MACHINE_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_MACHINE_H

#include "Execution/Emulator/WrittenBytes.h"
#include "Kernel.h"
#include "SharedMemory.h"
#include "llvm/ADT/FunctionExtras.h"
#include "llvm/ADT/MapVector.h"

#include <cstring>
#include <deque>
#include <list>
#include <map>

namespace rlx {

class Machine;
struct Block;

/// Where the box of a TMA copy lies.
struct TmaBox {
  size_t argument;
  int64_t column, row;
  uint32_t sharedOffset;
};

/// The asynchronous copies that a thread has started.
struct CopyQueues {
  struct Copy {
    uint32_t target;
    std::array<char, SharedMemory::chunkBytes> bytes;
  };
  /// Those of `cp.async` that follow the first `landed`.
  SmallVector<Copy, 0> inFlight;
  uint32_t landed = 0;
  /// For each group, how many had been started when it was committed.
  SmallVector<uint32_t, 8> groupEnds;
  uint32_t countStarted() const { return landed + inFlight.size(); }

  struct BulkStore {
    TmaBox box;
    uint32_t group;
    /// Empty until shared memory has been read.
    std::vector<char> bytes;
  };
  std::vector<BulkStore> bulkStores;
  uint32_t bulkGroups = 0;
};

struct Mbarrier {
  void arrive(const Thread &thread, uint32_t count);
  /// Adds to the bytes that the phase waits for, or takes from them.
  void expect(int64_t bytes);

  Block *block = nullptr;
  uint32_t offset = 0;
  Stamp initialized;
  Agent agent = 0;
  uint32_t phase = 0;
  uint32_t arrivals = 0, pendingArrivals = 0;
  int64_t pendingBytes = 0;
  Rendezvous rendezvous;
  /// Lands the copies that it tracks, in order.
  std::deque<llvm::unique_function<void()>> inFlight;
};

struct NamedBarrier {
  uint32_t threads = 0, arrived = 0;
  /// A bit for each that has arrived.
  uint32_t warps = 0;
  /// Set if the whole block must reach one instruction.
  std::optional<uint32_t> site;
  SmallVector<Warp, 8> waiting;
  Rendezvous rendezvous;
};

struct ClusterBarrier {
  uint32_t phase = 0;
  /// Threads that have neither arrived nor ended.
  uint32_t pending = 0;
  Rendezvous rendezvous;
};

struct Warpgroup {
  /// The accumulators of a chain of wgmma, which registers only name.
  struct Accumulators {
    /// 64 rows.
    std::vector<float> values;
    /// What the last wgmma of the chain left in the registers.
    uint32_t token = 0;
    uint32_t productsInFlight = 0;
    bool isSettled = false;
  };
  /// A wgmma that has not been waited for.
  struct Product {
    WgmmaForm form;
    Accumulators *accumulators;
    uint64_t descriptorA, descriptorB;
    /// With A in registers, its 64 rows.
    std::vector<char> registerA;
    uint32_t group;
  };
  std::list<Accumulators> accumulators;
  std::list<Product> products;
  uint32_t groups = 0, tokens = 0;
  bool hasFenced = false;
  /// For each thread: how many it has, and how many it waits to have.
  uint32_t registers = 0, wantedRegisters = 0;
};

/// The part of a thread that compiled code knows.
struct Mailbox {
  /// Compiled code leaves an intrinsic's operands in the slots after the first,
  /// and takes its result from there.
  static constexpr size_t slotBytes = 32, slots = 16;
  alignas(slotBytes) char mailbox[slots][slotBytes];
  /// The accumulators of wgmma pass through here instead, both ways.
  alignas(slotBytes) float accumulators[128];

  template <typename T>
  T get(size_t operand, size_t element = 0) const {
    T value;
    std::memcpy(&value, mailbox[operand + 1] + element * sizeof(T), sizeof(T));
    return value;
  }
  bool getFlag(size_t operand) const { return get<uint8_t>(operand) & 1; }
  template <typename T>
  void put(T value, size_t element = 0) {
    std::memcpy(mailbox[0] + element * sizeof(T), &value, sizeof(T));
  }
};

struct Thread : Mailbox {
  enum class State : uint8_t {
    Ready,
    /// For the rest of its warp or warpgroup.
    Gathering,
    /// For its site's condition.
    Waiting,
    /// At a named barrier, which will wake it.
    Parked,
    Ended
  };

  const EmulatedSite &getSite() const;
  Warpgroup &getWarpgroup() const;
  void trap(const Twine &cause) const;

  Machine *machine;
  Block *block;
  uint32_t index;
  void *coroutine = nullptr;
  struct alignas(64) CacheLine {};
  std::vector<CacheLine> frame;
  State state = State::Ready;
  /// The last one that it has reached.
  uint32_t site = 0;
  /// For each site, how often it has accessed global and shared memory there.
  std::vector<uint32_t> visits;

  Observer observer;
  CopyQueues copies;
  // What it waits at, if it is parked or waits for an mbarrier.
  uint32_t barrier = 0;
  Mbarrier *awaited = nullptr;
  /// The phase of the cluster barrier that it has arrived at, until its wait.
  std::optional<uint32_t> clusterPhase;
  /// Whether the previous kernel may still be running.
  bool isEarly = false;
};

struct Block {
  std::array<uint32_t, 3> index{};
  MutableArrayRef<Thread> threads;
  uint32_t liveThreads = 0;
  SharedMemory shared;
  /// By their offsets.
  std::map<uint32_t, Mbarrier> mbarriers;
  uint32_t loadsInFlight = 0;
  std::array<NamedBarrier, 16> barriers;
  std::vector<Warpgroup> warpgroups;
  /// What warpgroups have given up, for each of their threads.
  uint32_t freeRegisters = 0;
  /// The last access by each thread of another block.
  llvm::MapVector<Agent, Stamp> visitors;
};

/// A place in the shared memory of a cluster. The block is null after a fault.
struct SharedPlace {
  Block *block = nullptr;
  uint32_t offset = 0;
};

/// The blocks that are resident together, and the memory that they access.
class Machine {
public:
  Machine(const KernelCode &code, const EmulatedLaunch &launch);
  void startCluster(int64_t firstBlock);

  /// Where the bytes really are; after a fault, somewhere harmless. `lanes`
  /// make the access as one.
  char *access(Thread &thread, uint64_t address, Access access,
               uint8_t lanes = 1);
  /// Checks the bounds and the alignment, and that the block has not ended.
  SharedPlace findShared(const Thread &thread, uint64_t address, Access access);
  /// The end of another block must follow the thread's access to it.
  void noteVisit(const Thread &thread, Block &block) const {
    if (&block != thread.block)
      block.visitors[thread.observer.self] = stamp(thread);
  }
  /// Checks an access to global memory against dependent launch, and logs it.
  void touchGlobal(const Thread &thread, size_t argument, ArrayRef<char> bytes,
                   bool isStore);
  void count(Thread &thread, uint64_t address, Access access);

  enum class Action : uint8_t { Read, Write, CopyIn };
  /// Traps if there is a hazard.
  void report(const Thread &thread, Action action,
              const std::optional<Hazard> &hazard) {
    if (hazard)
      trap(thread, describe(thread, action, *hazard));
  }
  void trap(const Thread &thread, const Twine &cause);
  bool hasFailed() const { return !fault.empty(); }

  /// A time that is later than that of every access so far.
  uint32_t tick() { return ++now; }
  Stamp stamp(const Thread &first, uint8_t count = 1,
              bool isAsync = false) const {
    return {now, first.observer.self, count, isAsync};
  }
  Agent createAgent() { return agents++; }

  const KernelCode &code;
  const EmulatedLaunch &launch;
  std::vector<Thread> threads;
  std::vector<Block> blocks;
  ClusterBarrier clusterBarrier;
  TrafficCounter traffic;
  WrittenBytes written;
  std::string fault;

private:
  /// Of one block.
  size_t countWarps() const {
    return llvm::divideCeilSigned(launch.threads, int64_t{code.warpSize});
  }
  void startBlock(Block &block, int64_t index);
  bool checkBounds(const Thread &thread, uint64_t offset, size_t size,
                   Access access, uint64_t argument = 0);
  std::string describe(const Thread &thread, Action action,
                       const Hazard &hazard) const;

  uint32_t now = 0;
  Agent agents = 0;
  alignas(64) std::array<char, 1024> nowhere{};
};

inline const EmulatedSite &Thread::getSite() const {
  return machine->code.sites[site];
}
inline Warpgroup &Thread::getWarpgroup() const {
  return block->warpgroups[index / warpgroupThreads];
}
inline void Thread::trap(const Twine &cause) const {
  machine->trap(*this, cause);
}

/// Traps because `thread` has not followed `other` to its site.
void reportDivergence(const Thread &thread, const Thread &other);
/// Null after a fault.
Mbarrier *findMbarrier(const Thread &thread, uint64_t address);
/// A thread that has ended counts as having arrived.
void leaveClusterBarrier(Thread &thread);
/// Completes the stores of a block that ends, and traps if a copy still needs
/// its shared memory.
void finishCopies(const Thread &last);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_MACHINE_H
