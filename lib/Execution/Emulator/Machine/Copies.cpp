//===- Copies.cpp - Asynchronous copies -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

// From the PTX ISA, and the CUDA driver's reference on cuTensorMapEncodeTiled.
// Copies land as late as they may, so that a missing wait shows.

#include "Machine.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

static constexpr uint32_t chunkBytes = SharedMemory::chunkBytes;

//===----------------------------------------------------------------------===//
// cp.async
//===----------------------------------------------------------------------===//

template <bool HasSize>
static void startCopy(Thread &thread) {
  Machine &machine = *thread.machine;
  uint32_t size = HasSize ? thread.get<uint32_t>(2) : chunkBytes;
  if (size != 0 && size != chunkBytes)
    return thread.trap("a partial asynchronous copy is not emulated");
  CopyQueues::Copy copy{};
  if (size != 0)
    std::memcpy(copy.bytes.data(),
                machine.access(thread, thread.get<uint64_t>(1), {size, size}),
                chunkBytes);
  Access access{chunkBytes, chunkBytes, /*isShared=*/true, /*isStore=*/true};
  auto [block, offset] =
      machine.findShared(thread, thread.get<uint64_t>(0), access);
  if (!block)
    return;
  machine.count(thread, offset, access);
  Stamp stamp{thread.copies.countStarted(), thread.observer.copier, 1};
  machine.report(thread, Machine::Action::CopyIn,
                 block->shared.write({offset, chunkBytes}, thread.observer,
                                     stamp, /*isInFlight=*/true));
  copy.target = offset;
  thread.copies.inFlight.push_back(copy);
}

/// Sees to it that the thread's first `count` copies have landed.
static void landCopies(Thread &thread, uint32_t count) {
  CopyQueues &copies = thread.copies;
  if (count <= copies.landed)
    return;
  auto landing = ArrayRef(copies.inFlight).take_front(count - copies.landed);
  for (const CopyQueues::Copy &copy : landing) {
    thread.block->shared.finishWrite({copy.target, chunkBytes});
    llvm::copy(copy.bytes, thread.block->shared.at(copy.target));
  }
  copies.inFlight.erase(landing.begin(), landing.end());
  copies.landed = count;
}

static void commitCopies(Thread &thread) {
  thread.copies.groupEnds.push_back(thread.copies.countStarted());
}

static void waitForCopies(Thread &thread) {
  auto &ends = thread.copies.groupEnds;
  for (; ends.size() > thread.get<uint32_t>(0); ends.erase(ends.begin()))
    thread.observer.copiesWaitedFor = ends.front();
  landCopies(thread, thread.observer.copiesWaitedFor);
}

/// The arrival orders the copies, and none of the thread's other accesses.
static void arriveAfterCopies(Thread &thread) {
  Mbarrier *barrier = findMbarrier(thread, thread.get<uint64_t>(0));
  if (!barrier)
    return;
  barrier->inFlight.emplace_back(
      [&thread, barrier, count = thread.copies.countStarted()] {
        landCopies(thread, count);
        barrier->rendezvous.release(thread.observer.copier, count);
        barrier->arrive(thread, 1);
      });
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

Expected<EmulatedMap> EmulatedMap::parse(StringRef attribute) {
  auto refuse = [&](const Twine &cause) {
    return llvm::createStringError("tensor map \"" + attribute +
                                   "\": " + cause);
  };
  auto fields = llvm::to_vector(llvm::split(attribute, ','));
  EmulatedMap map;
  if (fields.size() != 5 || !llvm::to_integer(fields[0], map.elementBytes) ||
      !llvm::to_integer(fields[1], map.columns) ||
      !llvm::to_integer(fields[2], map.boxRows) ||
      !llvm::to_integer(fields[3], map.boxColumns) ||
      !llvm::to_integer(fields[4], map.swizzleBytes))
    return refuse("expected five integers");
  if (!llvm::is_contained({1U, 2U, 4U, 8U}, map.elementBytes))
    return refuse("an element must have 1, 2, 4 or 8 bytes");
  if (map.columns == 0 || map.columns > uint64_t{1} << 32)
    return refuse("a matrix must have from 1 to 2^32 columns");
  if (std::min(map.boxRows, map.boxColumns) == 0 ||
      std::max(map.boxRows, map.boxColumns) > 256)
    return refuse("a box must have from 1 to 256 rows and columns");
  if (map.getRowBytes() % 16 != 0 || map.getBoxRowBytes() % 16 != 0)
    return refuse("rows must be multiples of 16 bytes");
  if (!llvm::is_contained({0U, 32U, 64U, 128U}, map.swizzleBytes))
    return refuse("a swizzle must have 0, 32, 64 or 128 bytes");
  if (map.swizzleBytes != 0 && map.getBoxRowBytes() > map.swizzleBytes)
    return refuse("a row of the box must fit in the swizzle");
  if (map.getBoxRowBytes() < map.swizzleBytes)
    return refuse("a box that is narrower than its swizzle is not emulated");
  return map;
}

static const EmulatedMap &getMap(const Machine &machine, const TmaBox &box) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `startBox` checks it.
  return *machine.code.tensorMaps[box.argument];
}

/// Visits the part of each row that is in bounds, with its offset in the box.
template <typename Visit>
static void forEachRow(const Machine &machine, const TmaBox &box, Visit visit) {
  const EmulatedMap &map = getMap(machine, box);
  MutableArrayRef<char> matrix = machine.launch.arguments[box.argument];
  auto pitch = static_cast<int64_t>(map.getRowBytes());
  int64_t left = box.column * map.elementBytes;
  int64_t first = std::max<int64_t>(left, 0);
  int64_t end = std::min(left + map.getBoxRowBytes(), pitch);
  int64_t endRow = std::min(box.row + map.boxRows, std::ssize(matrix) / pitch);
  for (int64_t row = std::max<int64_t>(box.row, 0); first < end && row < endRow;
       ++row)
    visit(matrix.slice(row * pitch + first, end - first),
          (row - box.row) * map.getBoxRowBytes() + first - left);
}

/// Checks and counts the global side of a copy. The map is operand `operand`,
/// and the coordinates follow it.
static std::optional<TmaBox> startBox(Thread &thread, size_t operand,
                                      bool isStore) {
  Machine &machine = *thread.machine;
  auto address = thread.get<uint64_t>(operand);
  TmaBox box{findArgument(address), thread.get<int32_t>(operand + 1),
             thread.get<int32_t>(operand + 2), 0};
  if (box.argument >= machine.code.tensorMaps.size() ||
      address != getBufferBase(box.argument) ||
      !machine.code.tensorMaps[box.argument])
    thread.trap("gives TMA a pointer that is not a tensor map");
  else if (box.column * getMap(machine, box).elementBytes % 16 != 0)
    thread.trap(formatv("a TMA box at column {0} is not aligned to 16 bytes",
                        box.column));
  else if (isStore && std::min(box.column, box.row) < 0)
    thread.trap("a TMA store cannot start at a negative coordinate");
  if (machine.hasFailed())
    return std::nullopt;
  const char *matrix = machine.launch.arguments[box.argument].data();
  forEachRow(machine, box, [&](ArrayRef<char> row, int64_t) {
    machine.touchGlobal(thread, box.argument, row, isStore);
    if (machine.launch.counts)
      machine.traffic.addBulk(address + (row.data() - matrix), row.size(),
                              isStore);
  });
  return box;
}

static SharedPlace findBox(Thread &thread, uint64_t address, const TmaBox &box,
                           bool isWritten) {
  return thread.machine->findShared(thread, address,
                                    {getMap(*thread.machine, box).getBoxBytes(),
                                     /*alignment=*/128,
                                     /*isShared=*/true, isWritten});
}

static void landLoad(const Machine &machine, const TmaBox &box,
                     SharedMemory &shared, Mbarrier &barrier) {
  const EmulatedMap &map = getMap(machine, box);
  std::memset(shared.at(box.sharedOffset), 0, map.getBoxBytes());
  forEachRow(machine, box, [&](ArrayRef<char> row, int64_t offset) {
    for (size_t at = 0; at < row.size(); at += chunkBytes)
      std::memcpy(
          shared.at(swizzle(box.sharedOffset + offset + at, map.swizzleBytes)),
          &row[at], chunkBytes);
  });
  shared.finishWrite({box.sharedOffset, map.getBoxBytes()},
                     Stamp{barrier.phase, barrier.agent, 1, /*isAsync=*/true});
  barrier.expect(-int64_t{map.getBoxBytes()});
}

static void loadInto(Thread &thread, TmaBox box, uint64_t target,
                     uint64_t barrierAddress) {
  Machine &machine = *thread.machine;
  auto [block, offset] = findBox(thread, target, box, /*isWritten=*/true);
  Mbarrier *barrier = findMbarrier(thread, barrierAddress);
  if (!block || !barrier)
    return;
  if (barrier->block != block)
    return thread.trap("a TMA load and its mbarrier are in different blocks");
  box.sharedOffset = offset;
  machine.report(
      thread, Machine::Action::CopyIn,
      block->shared.write({offset, getMap(machine, box).getBoxBytes()},
                          thread.observer, {}, /*isInFlight=*/true));
  ++block->loadsInFlight;
  barrier->inFlight.emplace_back([&machine, box, barrier] {
    --barrier->block->loadsInFlight;
    landLoad(machine, box, barrier->block->shared, *barrier);
  });
}

static void startLoad(Thread &thread) {
  std::optional<TmaBox> box = startBox(thread, 2, /*isStore=*/false);
  if (!box)
    return;
  auto target = thread.get<uint64_t>(0), barrier = thread.get<uint64_t>(1);
  if (bool isMulticast = thread.getFlag(7); !isMulticast)
    return loadInto(thread, *box, target, barrier);
  uint32_t mask = thread.get<uint16_t>(5);
  size_t ranks = thread.machine->blocks.size();
  if (mask == 0 || mask >> ranks != 0)
    return thread.trap(
        formatv("multicasts with mask {0:x} in a cluster of {1}", mask, ranks));
  for (size_t rank = 0; rank < ranks; ++rank)
    if (mask >> rank & 1)
      loadInto(thread, *box, moveToRank(target, rank),
               moveToRank(barrier, rank));
}

static void startStore(Thread &thread) {
  Machine &machine = *thread.machine;
  std::optional<TmaBox> box = startBox(thread, 1, /*isStore=*/true);
  if (!box)
    return;
  auto [block, offset] =
      findBox(thread, thread.get<uint64_t>(0), *box, /*isWritten=*/false);
  if (!block)
    return;
  box->sharedOffset = offset;
  machine.report(
      thread, Machine::Action::Read,
      block->shared.startAsyncRead(
          {offset, getMap(machine, *box).getBoxBytes()}, &thread.observer));
  thread.copies.bulkStores.push_back({*box, thread.copies.bulkGroups, {}});
}

static void readStore(const Thread &thread, CopyQueues::BulkStore &store) {
  const EmulatedMap &map = getMap(*thread.machine, store.box);
  SharedMemory &shared = thread.block->shared;
  uint32_t offset = store.box.sharedOffset;
  store.bytes.resize(map.getBoxBytes());
  for (uint32_t at = 0; at < map.getBoxBytes(); at += chunkBytes)
    std::memcpy(&store.bytes[at],
                shared.at(swizzle(offset + at, map.swizzleBytes)), chunkBytes);
  shared.finishAsyncRead({offset, map.getBoxBytes()},
                         thread.machine->stamp(thread, 1, /*isAsync=*/true));
}

static void landStore(const Machine &machine,
                      const CopyQueues::BulkStore &store) {
  forEachRow(machine, store.box,
             [&](MutableArrayRef<char> row, int64_t offset) {
               std::memcpy(row.data(), &store.bytes[offset], row.size());
             });
}

template <bool OnlyReads>
static void waitForStores(Thread &thread) {
  auto isDue = [&](const CopyQueues::BulkStore &store) {
    return store.group + thread.get<uint32_t>(0) < thread.copies.bulkGroups;
  };
  for (auto &store : llvm::make_filter_range(thread.copies.bulkStores, isDue)) {
    if (store.bytes.empty())
      readStore(thread, store);
    if (!OnlyReads)
      landStore(*thread.machine, store);
  }
  if (!OnlyReads)
    llvm::erase_if(thread.copies.bulkStores, isDue);
}

void rlx::finishCopies(const Thread &last) {
  if (last.block->loadsInFlight != 0)
    last.trap("the block ends with a TMA load in flight");
  for (const Thread &thread : last.block->threads) {
    if (!thread.copies.inFlight.empty())
      thread.trap("the block ends with a cp.async in flight");
    for (const CopyQueues::BulkStore &store : thread.copies.bulkStores) {
      if (store.bytes.empty())
        return thread.trap("the block ends with a TMA store in flight");
      landStore(*thread.machine, store);
    }
  }
}

std::optional<Semantics> rlx::findCopySemantics(StringRef name) {
  if (!name.consume_front("nvvm."))
    return std::nullopt;
  return llvm::StringSwitch<std::optional<Semantics>>(name)
      .Case("cp.async.cg.shared.global.16", Semantics{startCopy<false>})
      .Case("cp.async.cg.shared.global.16.s", Semantics{startCopy<true>})
      .Case("cp.async.commit.group", Semantics{commitCopies})
      .Case("cp.async.wait.group", Semantics{waitForCopies})
      .Case("cp.async.mbarrier.arrive.noinc.shared",
            Semantics{arriveAfterCopies})
      .Case("cp.async.bulk.tensor.g2s.tile.2d", Semantics{startLoad})
      .Case("cp.async.bulk.tensor.s2g.tile.2d", Semantics{startStore})
      .Case("cp.async.bulk.commit.group",
            Semantics{[](Thread &thread) { ++thread.copies.bulkGroups; }})
      .Case("cp.async.bulk.wait.group", Semantics{waitForStores<false>})
      .Case("cp.async.bulk.wait.group.read", Semantics{waitForStores<true>})
      .Case("prefetch.tensormap.p0", Semantics())
      .Default(std::nullopt);
}
