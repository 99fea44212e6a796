//===- Barriers.cpp - How threads wait for each other ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// From the PTX ISA: bar, barrier.cluster, mbarrier, membar, griddepcontrol and
// setmaxnreg.

#include "Machine.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;
using State = Thread::State;

//===----------------------------------------------------------------------===//
// Warps and named barriers
//===----------------------------------------------------------------------===//

static void synchronizeWarp(Warp warp) {
  Rendezvous rendezvous;
  uint32_t time = warp[0].machine->tick();
  auto lanes = llvm::make_filter_range(
      warp, [](Thread &lane) { return lane.state != State::Ended; });
  for (Thread &lane : lanes) {
    if (lane.get<uint32_t>(0) != UINT32_MAX)
      return lane.trap("a barrier for part of a warp is not emulated");
    rendezvous.release(lane.observer, time);
  }
  HistoryRef history = rendezvous.complete();
  for (Thread &lane : lanes)
    lane.observer.history = history;
}

/// Without a count, all of the block must reach this very instruction.
static void arriveAtBarrier(Warp warp, uint32_t id,
                            std::optional<uint32_t> count, bool waits) {
  Thread &first = warp[0];
  Block &block = *first.block;
  uint32_t warpSize = first.machine->code.warpSize;
  uint32_t all = llvm::alignTo(block.threads.size(), warpSize);
  uint32_t threads = count.value_or(all);
  if (id >= block.barriers.size() || threads == 0 || threads % warpSize != 0 ||
      threads > all)
    return first.trap(formatv("barrier {0} for {1} threads: expected a barrier "
                              "below 16, and whole warps of the block",
                              id, threads));
  NamedBarrier &barrier = block.barriers[id];
  if (barrier.arrived != 0 && barrier.threads != threads)
    return first.trap(formatv("expects {0} threads at barrier {1}, where "
                              "others expect {2}",
                              threads, id, barrier.threads));
  uint32_t bit = 1U << first.index / warpSize;
  if (barrier.warps & bit)
    return first.trap(
        formatv("arrives twice at barrier {0} before it completes", id));
  if (!count && barrier.site && barrier.site != first.site)
    return reportDivergence(first, barrier.waiting.front().front());
  if (!count)
    barrier.site = first.site;
  barrier.threads = threads;
  barrier.arrived += warpSize;
  barrier.warps |= bit;

  uint32_t time = first.machine->tick();
  for (Thread &lane : warp) {
    barrier.rendezvous.release(lane.observer, time);
    lane.barrier = id;
    lane.state = waits ? State::Parked : State::Ready;
  }
  if (waits)
    barrier.waiting.push_back(warp);
  if (barrier.arrived < threads)
    return;
  HistoryRef history = barrier.rendezvous.complete();
  for (Warp waiting : barrier.waiting) {
    for (Thread &lane : waiting) {
      lane.observer.history = history;
      lane.state = State::Ready;
    }
  }
  if (barrier.waiting.size() * warpSize == all &&
      first.machine->blocks.size() == 1)
    block.shared.forgetReads();
  barrier = {};
}

template <bool HasId>
static void synchronizeBlock(Warp warp) {
  arriveAtBarrier(warp, HasId ? warp[0].get<uint32_t>(0) : 0, std::nullopt,
                  /*waits=*/true);
}

template <bool Waits>
static void arriveAtCountedBarrier(Warp warp) {
  auto id = warp[0].get<uint32_t>(0), count = warp[0].get<uint32_t>(1);
  for (Thread &lane : warp)
    if (lane.get<uint32_t>(0) != id || lane.get<uint32_t>(1) != count)
      return lane.trap("the lanes of a warp name different barriers");
  arriveAtBarrier(warp, id, count, Waits);
}

//===----------------------------------------------------------------------===//
// Clusters
//===----------------------------------------------------------------------===//

static void countClusterArrival(Machine &machine) {
  ClusterBarrier &barrier = machine.clusterBarrier;
  if (--barrier.pending != 0)
    return;
  barrier.rendezvous.complete();
  ++barrier.phase;
  barrier.pending = llvm::count_if(machine.threads, [](const Thread &other) {
    return other.state != State::Ended;
  });
}

static void arriveAtCluster(Thread &thread) {
  if (thread.clusterPhase)
    return thread.trap("arrives twice at the cluster barrier, with no wait");
  Machine &machine = *thread.machine;
  thread.clusterPhase = machine.clusterBarrier.phase;
  machine.clusterBarrier.rendezvous.release(thread.observer, machine.tick());
  countClusterArrival(machine);
}

void rlx::leaveClusterBarrier(Thread &thread) {
  if (thread.clusterPhase != thread.machine->clusterBarrier.phase)
    countClusterArrival(*thread.machine);
}

static bool passClusterBarrier(Thread &thread) {
  ClusterBarrier &barrier = thread.machine->clusterBarrier;
  if (thread.clusterPhase.value_or(barrier.phase) == barrier.phase)
    return false;
  thread.clusterPhase.reset();
  barrier.rendezvous.acquire(thread.observer);
  return true;
}

/// LLVM may compute an address that is never used, so only an access to a block
/// beyond the cluster is a fault.
static void mapToRank(Thread &thread) {
  uint64_t rank = std::min<uint64_t>(thread.get<uint32_t>(1),
                                     thread.machine->blocks.size());
  thread.put(moveToRank(thread.get<uint64_t>(0), rank));
}

//===----------------------------------------------------------------------===//
// mbarrier
//===----------------------------------------------------------------------===//

/// The most arrivals, and the most bytes, of one phase.
static constexpr int64_t mbarrierLimit = (1 << 20) - 1;
/// What an mbarrier holds in shared memory, so that overwriting it shows.
static constexpr uint64_t mbarrierMark = 0xFFFFFFFE'FFFFFFFE;
static constexpr Access mbarrierAccess{8, 8, /*isShared=*/true,
                                       /*isStore=*/true};

void Mbarrier::expect(int64_t bytes) {
  pendingBytes += bytes;
  if (pendingArrivals != 0 || pendingBytes != 0)
    return;
  rendezvous.release(agent, ++phase);
  rendezvous.complete();
  pendingArrivals = arrivals;
}

void Mbarrier::arrive(const Thread &thread, uint32_t count) {
  if (count == 0 || count > pendingArrivals)
    return thread.trap(formatv(
        "{0}arrives {1} times at the mbarrier at shared byte {2}, whose phase "
        "{3} lacks {4} arrivals and {5} bytes",
        pendingArrivals == 0 ? "a stage is reused too early: it " : "", count,
        offset, phase, pendingArrivals, pendingBytes));
  pendingArrivals -= count;
  expect(0);
}

Mbarrier *rlx::findMbarrier(const Thread &thread, uint64_t address) {
  Machine &machine = *thread.machine;
  auto [block, offset] = machine.findShared(thread, address, mbarrierAccess);
  if (!block)
    return nullptr;
  auto found = block->mbarriers.find(offset);
  if (found == block->mbarriers.end() ||
      !thread.observer.follows(found->second.initialized))
    thread.trap(formatv("uses the mbarrier at shared byte {0}, with no barrier "
                        "since an mbarrier.init of it",
                        offset));
  else if (std::memcmp(block->shared.at(offset), &mbarrierMark, 8) != 0)
    thread.trap(formatv("the mbarrier at shared byte {0} has been overwritten",
                        offset));
  return machine.hasFailed() ? nullptr : &found->second;
}

static void initializeMbarrier(Thread &thread) {
  Machine &machine = *thread.machine;
  auto address = thread.get<uint64_t>(0);
  auto arrivals = thread.get<uint32_t>(1);
  if (arrivals == 0 || arrivals > mbarrierLimit)
    return thread.trap(
        formatv("an mbarrier cannot count {0} arrivals", arrivals));
  auto [block, offset] = machine.findShared(thread, address, mbarrierAccess);
  if (!block)
    return;
  std::memcpy(machine.access(thread, address, mbarrierAccess), &mbarrierMark,
              8);
  if (!block->mbarriers
           .try_emplace(offset, Mbarrier{.block = block,
                                         .offset = offset,
                                         .initialized = machine.stamp(thread),
                                         .agent = machine.createAgent(),
                                         .arrivals = arrivals,
                                         .pendingArrivals = arrivals})
           .second)
    thread.trap(
        formatv("initializes the mbarrier at shared byte {0} twice", offset));
}

template <bool ExpectsBytes>
static void arriveAtMbarrier(Thread &thread) {
  Mbarrier *barrier = findMbarrier(thread, thread.get<uint64_t>(0));
  if (!barrier)
    return;
  auto operand = thread.get<uint32_t>(1);
  if (ExpectsBytes && barrier->pendingBytes + operand > mbarrierLimit)
    return thread.trap(formatv("an mbarrier cannot expect {0} bytes", operand));
  if (ExpectsBytes)
    barrier->pendingBytes += operand;
  thread.put<uint64_t>(barrier->phase);
  thread.machine->noteVisit(thread, *barrier->block);
  barrier->rendezvous.release(thread.observer, thread.machine->tick());
  barrier->arrive(thread, ExpectsBytes ? 1 : operand);
}

static void startMbarrierWait(Thread &thread) {
  thread.awaited = findMbarrier(thread, thread.get<uint64_t>(0));
  if (thread.get<uint32_t>(1) > 1)
    thread.trap(formatv("waits for parity {0}, which is neither 0 nor 1",
                        thread.get<uint32_t>(1)));
}

/// The phase before the first counts as complete.
static bool passMbarrier(Thread &thread) {
  if (thread.awaited->phase % 2 == thread.get<uint32_t>(1))
    return false;
  std::exchange(thread.awaited, nullptr)->rendezvous.acquire(thread.observer);
  thread.put(true);
  return true;
}

//===----------------------------------------------------------------------===//
// setmaxnreg
//===----------------------------------------------------------------------===//

template <bool Increases>
static void requestRegisters(Warp threads) {
  Thread &first = threads[0];
  Warpgroup &group = first.getWarpgroup();
  auto count = first.get<uint32_t>(0);
  if (const KernelCode &code = first.machine->code;
      code.maxRegisters == 0 && code.maxThreads == 0)
    return first.trap("setmaxnreg needs nvvm.maxntid or nvvm.maxnreg");
  if (count < 24 || count > 256 || count % 8 != 0)
    return first.trap(formatv("setmaxnreg takes a multiple of 8 from 24 to "
                              "256, not {0}",
                              count));
  if (Increases ? count < group.registers : count > group.registers)
    return first.trap(formatv("setmaxnreg cannot {0} {1} registers to {2}",
                              Increases ? "increase" : "decrease",
                              group.registers, count));
  group.wantedRegisters = count;
}

/// An increase waits until other warpgroups have given up enough.
static bool takeRegisters(Thread &thread) {
  Warpgroup &group = thread.getWarpgroup();
  uint32_t available = thread.block->freeRegisters + group.registers;
  if (group.wantedRegisters > available)
    return false;
  group.registers = group.wantedRegisters;
  thread.block->freeRegisters = available - group.registers;
  return true;
}

std::optional<Semantics> rlx::findBarrierSemantics(StringRef name) {
  using Group = Semantics::Group;
  auto barrier = [](void (*run)(Warp)) {
    return Semantics{.together = run, .group = Group::AnyWarp};
  };
  auto setRegisters = [](void (*run)(Warp)) {
    return Semantics{nullptr, run, Group::Warpgroup, takeRegisters};
  };
  return llvm::StringSwitch<std::optional<Semantics>>(name)
      .Cases({"amdgcn.s.barrier", "rlx_barrier"},
             barrier(synchronizeBlock<false>))
      .Case("nvvm.barrier.cta.sync.aligned.all",
            barrier(synchronizeBlock<true>))
      .Case("nvvm.barrier.cta.sync.aligned.count",
            barrier(arriveAtCountedBarrier<true>))
      .Case("nvvm.barrier.cta.arrive.aligned.count",
            barrier(arriveAtCountedBarrier<false>))
      .Case("nvvm.bar.warp.sync",
            Semantics{.together = synchronizeWarp, .group = Group::LiveLanes})
      .Case("nvvm.barrier.cluster.arrive", Semantics{arriveAtCluster})
      .Case("nvvm.barrier.cluster.wait", Semantics{.until = passClusterBarrier})
      .Case("nvvm.mapa.shared.cluster", Semantics{mapToRank})
      .Case("nvvm.mbarrier.init.shared", Semantics{initializeMbarrier})
      .Cases({"nvvm.mbarrier.arrive.scope.cta.space.cta",
              "nvvm.mbarrier.arrive.scope.cta.space.cluster",
              "nvvm.mbarrier.arrive.scope.cluster.space.cluster"},
             Semantics{arriveAtMbarrier<false>})
      .Case("nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta",
            Semantics{arriveAtMbarrier<true>})
      .Case("nvvm.mbarrier.try.wait.parity.scope.cta.space.cta",
            Semantics{.own = startMbarrierWait, .until = passMbarrier})
      .Cases({"nvvm.fence.proxy.async", "nvvm.fence.proxy.async.shared_cta"},
             Semantics{[](Thread &thread) {
               thread.observer.fenceProxy(thread.machine->tick());
             }})
      .Case("nvvm.griddepcontrol.wait",
            Semantics{[](Thread &thread) { thread.isEarly = false; }})
      // The next kernel is taken to start at once, and every cluster barrier
      // that is emulated releases.
      .Cases({"nvvm.griddepcontrol.launch.dependents",
              "nvvm.fence.mbarrier_init.release.cluster"},
             Semantics())
      .Case("nvvm.setmaxnreg.inc.sync.aligned.u32",
            setRegisters(requestRegisters<true>))
      .Case("nvvm.setmaxnreg.dec.sync.aligned.u32",
            setRegisters(requestRegisters<false>))
      .Default(std::nullopt);
}
