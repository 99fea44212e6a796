//===- Machine.cpp - The memory of an emulated cluster --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

Machine::Machine(const KernelCode &code, const EmulatedLaunch &launch)
    : code(code), launch(launch), threads(code.clusterBlocks * launch.threads),
      blocks(code.clusterBlocks),
      traffic(launch.arguments.size(),
              launch.counts
                  ? blocks.size() * countWarps() * 2 * code.sites.size()
                  : 0) {
  for (auto [rank, block] : llvm::enumerate(blocks)) {
    block.threads =
        MutableArrayRef(threads).slice(rank * launch.threads, launch.threads);
    for (auto [index, thread] : llvm::enumerate(block.threads)) {
      thread.machine = this;
      thread.block = &block;
      thread.index = index;
    }
  }
}

/// ptxas gives a kernel with `setmaxnreg` all that its launch bounds allow.
static uint32_t countInitialRegisters(const KernelCode &code,
                                      uint32_t threads) {
  constexpr uint32_t perMultiprocessor = 65536, perThread = 256;
  uint32_t resident =
      std::max(code.maxThreads, threads) * std::max(code.minBlocks, 1U);
  return std::min<uint32_t>(
      llvm::alignDown(perMultiprocessor / resident, 8),
      code.maxRegisters ? llvm::alignTo(code.maxRegisters, 8) : perThread);
}

void Machine::startBlock(Block &block, int64_t index) {
  auto [width, height, depth] = launch.grid;
  block.index = {static_cast<uint32_t>(index % width),
                 static_cast<uint32_t>(index / width % height),
                 static_cast<uint32_t>(index / width / height)};
  block.liveThreads = launch.threads;
  block.shared.reset(code.sharedBytes);
  block.mbarriers.clear();
  block.barriers = {};
  block.warpgroups.assign(
      llvm::divideCeil(block.liveThreads, warpgroupThreads),
      {.registers = countInitialRegisters(code, launch.threads)});
  block.freeRegisters = 0;
  block.visitors.clear();
}

void Machine::startCluster(int64_t firstBlock) {
  for (auto [rank, block] : llvm::enumerate(blocks))
    startBlock(block, firstBlock + static_cast<int64_t>(rank));
  now = 0;
  agents = 2 * threads.size();
  clusterBarrier = {.pending = static_cast<uint32_t>(threads.size())};
  HistoryRef nothing = std::make_shared<History>();
  for (auto [index, thread] : llvm::enumerate(threads)) {
    thread.coroutine = nullptr;
    thread.state = Thread::State::Ready;
    if (launch.counts)
      thread.visits.assign(2 * code.sites.size(), 0);
    thread.observer = {.self = static_cast<Agent>(index),
                       .copier = static_cast<Agent>(threads.size() + index),
                       .history = nothing};
    thread.copies = {};
    thread.clusterPhase.reset();
    thread.isEarly = code.isDependent && launch.followsKernel;
  }
}

static std::string getName(const Thread &thread) {
  auto [x, y, z] = thread.block->index;
  return formatv("thread {0} of block ({1}, {2}, {3})", thread.index, x, y, z);
}

void Machine::trap(const Thread &thread, const Twine &cause) {
  if (fault.empty())
    fault = (getName(thread) + ": " + cause).str();
}

void rlx::reportDivergence(const Thread &thread, const Thread &other) {
  thread.trap(formatv("diverges: it {0}, while thread {1} is at {2}",
                      thread.state == Thread::State::Ended
                          ? "has ended"
                          : "is at " + thread.getSite().name,
                      other.index, other.getSite().name));
}

std::string Machine::describe(const Thread &thread, Action action,
                              const Hazard &hazard) const {
  Stamp other = hazard.other;
  std::string who = "TMA";
  if (other.agent < 2 * threads.size()) {
    const Thread &owner = threads[other.agent % threads.size()];
    who = owner.block == thread.block ? "thread " + std::to_string(owner.index)
                                      : getName(owner);
    if (other.agent >= threads.size())
      who = "a cp.async of " + who;
    else if (other.isAsync)
      who = (other.agents > 1 ? "a wgmma of " : "a TMA store of ") + who;
  }
  bool isReuse =
      action == Action::CopyIn || (action == Action::Write && other.isAsync);
  StringRef reuse = isReuse ? "a stage is reused too early: it " : "";
  switch (hazard.kind) {
  case Hazard::WriteInFlight:
    return formatv("{0}touches shared byte {1} before its asynchronous copy is "
                   "waited for",
                   reuse, hazard.offset);
  case Hazard::ReadInFlight:
    return formatv("a stage is reused too early: it overwrites shared byte "
                   "{0}, which a wgmma or a TMA store is still reading",
                   hazard.offset);
  case Hazard::UnorderedWrite:
  case Hazard::UnorderedRead:
    return formatv("{0}races for shared byte {1}, with no barrier since {2} "
                   "{3} it",
                   reuse, hazard.offset, who,
                   hazard.kind == Hazard::UnorderedRead ? "read" : "wrote");
  case Hazard::UnfencedWrite:
    return formatv("missing proxy fence: {0} reads shared byte {1}, with no "
                   "fence.proxy.async since {2} wrote it",
                   thread.getSite().name, hazard.offset, who);
  }
  llvm_unreachable("unknown hazard");
}

bool Machine::checkBounds(const Thread &thread, uint64_t offset, size_t size,
                          Access access, uint64_t argument) {
  bool isInBounds = offset <= size && access.bytes <= size - offset;
  if (isInBounds && (offset & (access.alignment - 1)) == 0)
    return true;
  trap(thread, formatv("{0} {1} of {2} bytes at byte {3} of {4}",
                       isInBounds ? "misaligned" : "out-of-bounds",
                       access.isStore ? "store" : "load", access.bytes,
                       static_cast<int64_t>(offset),
                       access.isShared
                           ? "shared memory"
                           : "argument " + std::to_string(static_cast<int64_t>(
                                               argument))));
  return false;
}

SharedPlace Machine::findShared(const Thread &thread, uint64_t address,
                                Access access) {
  // A pointer to shared memory has 32 bits on a GPU.
  address = static_cast<uint32_t>(address);
  Block *block = thread.block;
  if (uint64_t rank = findRank(address); rank < blocks.size()) {
    block = &blocks[rank];
    address -= getRankBase(rank);
  }
  uint64_t offset = address - sharedBase;
  if (!checkBounds(thread, offset, block->shared.size(), access))
    return {};
  if (block->liveThreads == 0) {
    trap(thread,
         formatv("touches the shared memory of block {0}, which has ended",
                 block->index[0]));
    return {};
  }
  return {block, static_cast<uint32_t>(offset)};
}

void Machine::touchGlobal(const Thread &thread, size_t argument,
                          ArrayRef<char> bytes, bool isStore) {
  if (isStore && launch.written)
    written.insert(bytes);
  if (!thread.isEarly)
    return;
  ptrdiff_t offset = bytes.data() - launch.arguments[argument].data();
  if (isStore)
    trap(thread, formatv("stores to byte {0} of argument {1} before "
                         "griddepcontrol.wait",
                         offset, argument));
  else if (launch.written && launch.written->overlaps(bytes))
    trap(thread, formatv("a read of the previous kernel's output before "
                         "griddepcontrol.wait, at byte {0} of argument {1}",
                         offset, argument));
}

void Machine::count(Thread &thread, uint64_t address, Access access) {
  if (!launch.counts)
    return;
  uint32_t slot = 2 * thread.site + access.isShared;
  size_t warp = (thread.block - blocks.data()) * countWarps() +
                thread.index / code.warpSize;
  traffic.add(warp * thread.visits.size() + slot, thread.visits[slot]++, access,
              address, thread.index % code.warpSize);
}

char *Machine::access(Thread &thread, uint64_t address, Access access,
                      uint8_t lanes) {
  if (access.isShared) {
    auto [block, offset] = findShared(thread, address, access);
    if (!block)
      return nowhere.data();
    noteVisit(thread, *block);
    SharedMemory::Range range{offset, access.bytes};
    Stamp own = stamp(*(&thread - (thread.index & (lanes - 1))), lanes);
    if (access.isStore)
      report(thread, Action::Write,
             block->shared.write(range, thread.observer, own));
    else
      report(thread, Action::Read,
             block->shared.read(range, thread.observer, own));
    count(thread, offset, access);
    return block->shared.at(offset);
  }
  uint64_t argument = findArgument(address);
  uint64_t offset = address - getBufferBase(argument);
  MutableArrayRef<char> buffer = argument < launch.arguments.size()
                                     ? launch.arguments[argument]
                                     : MutableArrayRef<char>();
  if (!checkBounds(thread, offset, buffer.size(), access, argument))
    return nowhere.data();
  touchGlobal(thread, argument, buffer.slice(offset, access.bytes),
              access.isStore);
  count(thread, address, access);
  return buffer.data() + offset;
}
