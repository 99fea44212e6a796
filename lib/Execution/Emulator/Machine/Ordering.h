//===- Ordering.h - The happens-before order of a cluster -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_ORDERING_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_ORDERING_H

#include "Rlx/Support/LLVM.h"
#include "llvm/ADT/DenseMap.h"

#include <memory>
#include <vector>

namespace rlx {

/// Whatever accesses shared memory: a thread, the `cp.async` copies of a
/// thread, or the TMA copies that one mbarrier tracks.
using Agent = uint16_t;

/// Says who made an access, and when by that agent's count.
struct Stamp {
  uint32_t time = 0;
  Agent agent = 0;
  /// A warp or a warpgroup reads as one, so any of its threads can vouch that
  /// the read is over. Zero stands for no access.
  uint8_t agents = 0;
  /// Whether TMA or wgmma made it, which use the async proxy.
  bool isAsync = false;

  bool operator==(const Stamp &) const = default;
};

/// For each agent, the time before which all of its accesses are included.
class VectorClock {
public:
  bool includes(Stamp stamp) const {
    for (size_t agent = stamp.agent,
                end = std::min<size_t>(agent + stamp.agents, times.size());
         agent < end; ++agent)
      if (times[agent] > stamp.time)
        return true;
    return stamp.agents == 0;
  }
  void advance(Agent agent, uint32_t time);
  void join(const VectorClock &other);

  bool operator==(const VectorClock &) const = default;

private:
  std::vector<uint32_t> times;
};

/// The accesses that happen before some point. Threads that have met share one,
/// so a barrier takes time in proportion to its threads.
struct History {
  VectorClock ordered;
  /// Those that a proxy fence has followed.
  VectorClock fenced;
};
using HistoryRef = std::shared_ptr<const History>;

/// What happens before a thread's next instruction.
struct Observer {
  bool follows(Stamp stamp) const {
    if (stamp.agent <= self && self < stamp.agent + stamp.agents)
      return true;
    return (stamp.agent == copier && stamp.time < copiesWaitedFor) ||
           history->ordered.includes(stamp);
  }
  /// Whether a proxy fence lies between the access and now.
  bool followsFenced(Stamp stamp) const;
  void fenceProxy(uint32_t time) { fence = {history, time, copiesWaitedFor}; }

  Agent self = 0;
  /// The time of a `cp.async` is the number of the thread's earlier ones.
  Agent copier = 0;
  uint32_t copiesWaitedFor = 0;
  HistoryRef history;
  /// The thread as it was at its last proxy fence.
  struct {
    HistoryRef history;
    uint32_t time = 0, copiesWaitedFor = 0;
  } fence;
};

/// Passes on the history of those who arrive at a barrier to those who wait.
class Rendezvous {
public:
  void release(const Observer &observer, uint32_t time);
  void release(Agent agent, uint32_t time) {
    gathered.ordered.advance(agent, time);
  }
  /// Makes what has been released so far available to `acquire`.
  const HistoryRef &complete();
  void acquire(Observer &observer);

private:
  History gathered;
  HistoryRef completed;
  // The lanes of a warp mostly have one history, which is joined only once.
  HistoryRef lastReleased, lastFenced;
  /// The first of each pair keeps its key alive.
  llvm::SmallDenseMap<const History *, std::pair<HistoryRef, HistoryRef>, 4>
      acquired;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_ORDERING_H
