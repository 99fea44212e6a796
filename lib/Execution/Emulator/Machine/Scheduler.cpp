//===- Scheduler.cpp - Which thread runs next -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Scheduler.h"

#include "Machine.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;
using Group = Semantics::Group;
using State = Thread::State;

namespace {
/// Each warp in turn runs as far as it can. Copies that an mbarrier tracks land
/// only when no thread can go on without them.
class Scheduler {
public:
  explicit Scheduler(Machine &machine);
  void runGrid();

private:
  template <typename Act>
  void inTurn(size_t count, Act act) {
    for (size_t turn = 0; turn < count && !machine.hasFailed(); ++turn)
      act(machine.launch.isReversed ? count - 1 - turn : turn);
  }
  void runCluster();
  // These return whether anything has happened.
  bool runWarp(Warp warp);
  bool runThread(Thread &thread);
  bool gather(Warp warp);
  bool landCopies();
  void endBlock(const Thread &last);

  Machine &machine;
  std::vector<Warp> warps;
};
} // namespace

/// The threads of the block that are in one aligned group with `thread`.
static Warp getPeers(const Thread &thread, size_t size) {
  return thread.block->threads.drop_front(thread.index / size * size)
      .take_front(size);
}

static size_t getGroupSize(const Thread &thread) {
  return thread.getSite().semantics.group == Group::Warpgroup
             ? warpgroupThreads
             : thread.machine->code.warpSize;
}

/// Whether `peer` is where `thread`, which is gathering, needs it.
static bool hasJoined(const Thread &peer, const Thread &thread) {
  if (peer.state == State::Gathering && peer.site == thread.site)
    return true;
  return thread.getSite().semantics.group == Group::LiveLanes &&
         (peer.state == State::Ended ||
          (peer.state == State::Gathering &&
           peer.getSite().semantics.group == Group::LiveLanes));
}

//===----------------------------------------------------------------------===//
// When no thread can go on
//===----------------------------------------------------------------------===//

/// Traps if a thread waits for another that has taken a different path.
static void checkDivergence(const Thread &thread) {
  auto hasEnded = [](const Thread &peer) { return peer.state == State::Ended; };
  if (thread.state == State::Parked &&
      thread.block->barriers[thread.barrier].site)
    for (const Thread &peer :
         llvm::make_filter_range(thread.block->threads, hasEnded))
      return reportDivergence(peer, thread);
  if (thread.state != State::Gathering)
    return;
  size_t size = getGroupSize(thread);
  for (const Thread &peer : getPeers(thread, size))
    if (!hasJoined(peer, thread) &&
        (hasEnded(peer) ||
         (peer.state == State::Gathering && getGroupSize(peer) >= size)))
      return reportDivergence(peer, thread);
}

static std::string describeWait(const Thread &thread) {
  const std::string &name = thread.getSite().name;
  if (thread.state == State::Gathering)
    return formatv(
        "the rest of the {0} at {1}",
        getGroupSize(thread) == warpgroupThreads ? "warpgroup" : "warp", name);
  if (thread.state == State::Parked) {
    const NamedBarrier &barrier = thread.block->barriers[thread.barrier];
    return formatv("barrier {0}, which {1} of {2} threads have reached",
                   thread.barrier, barrier.arrived, barrier.threads);
  }
  if (const Mbarrier *barrier = thread.awaited)
    return formatv("phase {0} of the mbarrier at shared byte {1}, which lacks "
                   "{2} of {3} arrivals and {4} bytes",
                   barrier->phase, barrier->offset, barrier->pendingArrivals,
                   barrier->arrivals, barrier->pendingBytes);
  if (thread.getSite().semantics.group == Group::Warpgroup)
    return formatv("{0} registers at setmaxnreg, with {1} held and {2} free",
                   thread.getWarpgroup().wantedRegisters,
                   thread.getWarpgroup().registers,
                   thread.block->freeRegisters);
  return formatv("the cluster barrier, which lacks {0} threads",
                 thread.machine->clusterBarrier.pending);
}

static std::string describeDeadlock(const Machine &machine) {
  std::string text = "deadlock:";
  for (const Block &block : machine.blocks) {
    auto waits = llvm::map_to_vector(block.threads, [](const Thread &thread) {
      return thread.state == State::Ended ? "" : describeWait(thread);
    });
    for (size_t first = 0, end = 0; first < waits.size(); first = end) {
      while (end < waits.size() && waits[end] == waits[first])
        ++end;
      if (waits[first].empty())
        continue;
      auto [x, y, z] = block.index;
      text += formatv("\n  in block ({0}, {1}, {2}), ", x, y, z);
      text += end - first == 1
                  ? formatv("thread {0} waits for ", first).str()
                  : formatv("threads {0} to {1} wait for ", first, end - 1);
      text += waits[first];
    }
  }
  return text;
}

//===----------------------------------------------------------------------===//
// Scheduler
//===----------------------------------------------------------------------===//

Scheduler::Scheduler(Machine &machine) : machine(machine) {
  for (const Thread &thread : machine.threads)
    if (thread.index % machine.code.warpSize == 0)
      warps.push_back(getPeers(thread, machine.code.warpSize));
}

void Scheduler::endBlock(const Thread &last) {
  const Block &block = *last.block;
  finishCopies(last);
  if (llvm::all_of(block.threads,
                   [](const Thread &thread) { return thread.isEarly; }))
    last.trap("the block ends, and none of its threads has executed "
              "griddepcontrol.wait");
  for (auto [agent, stamp] : block.visitors)
    if (llvm::none_of(block.threads, [&](const Thread &thread) {
          return thread.observer.follows(stamp);
        }))
      machine.threads[agent].trap(
          formatv("touches the shared memory of block {0}, which may have "
                  "ended: no barrier lies between",
                  block.index[0]));
}

bool Scheduler::runThread(Thread &thread) {
  if (thread.state == State::Waiting &&
      thread.getSite().semantics.until(thread))
    thread.state = State::Ready;
  if (thread.state != State::Ready)
    return false;
  if (thread.coroutine)
    machine.code.resume(thread.coroutine);
  else
    thread.coroutine = machine.code.start(&thread);

  if (thread.state != State::Ended) {
    thread.state =
        thread.getSite().semantics.together ? State::Gathering : State::Waiting;
    return true;
  }
  if (machine.code.hasClusterBarrier)
    leaveClusterBarrier(thread);
  if (--thread.block->liveThreads == 0)
    endBlock(thread);
  return true;
}

bool Scheduler::gather(Warp warp) {
  const Thread *first = llvm::find_if(warp, [](const Thread &thread) {
    return thread.state == State::Gathering;
  });
  if (first == warp.end() || machine.hasFailed())
    return false;
  size_t size = getGroupSize(*first);
  Warp group = getPeers(*first, size);
  if (!llvm::all_of(
          group, [&](const Thread &peer) { return hasJoined(peer, *first); }))
    return false;
  const Semantics &semantics = first->getSite().semantics;
  if (group.size() != size &&
      llvm::is_contained({Group::Warp, Group::Warpgroup}, semantics.group)) {
    first->trap(formatv("is in a partial {0} at {1}",
                        semantics.group == Group::Warp ? "warp" : "warpgroup",
                        first->getSite().name));
    return false;
  }
  for (Thread &thread : group)
    if (thread.state != State::Ended)
      thread.state = semantics.until ? State::Waiting : State::Ready;
  semantics.together(group);
  return true;
}

bool Scheduler::runWarp(Warp warp) {
  for (bool hasRun = false;; hasRun = true) {
    bool runs = false;
    inTurn(warp.size(), [&](size_t lane) { runs |= runThread(warp[lane]); });
    if (!gather(warp) && !runs)
      return hasRun;
  }
}

bool Scheduler::landCopies() {
  bool hasLanded = false;
  inTurn(machine.threads.size(), [&](size_t index) {
    Mbarrier *barrier = machine.threads[index].awaited;
    if (hasLanded || !barrier)
      return;
    for (uint32_t phase = barrier->phase;
         barrier->phase == phase && !barrier->inFlight.empty();
         barrier->inFlight.pop_front()) {
      barrier->inFlight.front()();
      hasLanded = true;
    }
  });
  return hasLanded;
}

void Scheduler::runCluster() {
  for (bool goesOn = true; goesOn;) {
    goesOn = false;
    inTurn(warps.size(), [&](size_t warp) { goesOn |= runWarp(warps[warp]); });
    goesOn = goesOn || landCopies();
  }
  if (llvm::all_of(machine.blocks,
                   [](const Block &block) { return block.liveThreads == 0; }))
    return;
  for (const Thread &thread : machine.threads)
    if (!machine.hasFailed())
      checkDivergence(thread);
  if (!machine.hasFailed())
    machine.fault = describeDeadlock(machine);
}

void Scheduler::runGrid() {
  size_t size = machine.blocks.size();
  inTurn(llvm::product_of(machine.launch.grid) / size, [&](size_t cluster) {
    machine.startCluster(static_cast<int64_t>(cluster * size));
    runCluster();
    machine.traffic.endCluster();
  });
}

static Error checkLaunch(const KernelCode &code, const EmulatedLaunch &launch) {
  if (launch.grid[0] % code.clusterBlocks != 0)
    return llvm::createStringError(
        formatv("a grid of {0} blocks cannot be divided into clusters of {1}",
                launch.grid[0], code.clusterBlocks));
  for (auto [index, map] : llvm::enumerate(code.tensorMaps)) {
    if (!map)
      continue;
    ArrayRef<char> buffer;
    if (index < launch.arguments.size())
      buffer = launch.arguments[index];
    if (buffer.size() < map->getRowBytes() ||
        !llvm::isAddrAligned(llvm::Align(16), buffer.data()))
      return llvm::createStringError(
          formatv("the tensor map of argument {0} needs a buffer that is "
                  "aligned to 16 bytes and has at least one row",
                  index));
  }
  return Error::success();
}

Expected<Counters> rlx::runGrid(const KernelCode &code,
                                const EmulatedLaunch &launch) {
  if (Error error = checkLaunch(code, launch))
    return error;
  Machine machine(code, launch);
  Scheduler(machine).runGrid();
  if (machine.hasFailed())
    return llvm::createStringError(machine.fault);
  if (launch.written)
    launch.written->insert(machine.written);
  return std::move(machine.traffic.counters);
}
