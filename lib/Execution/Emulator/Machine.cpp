//===- Machine.cpp - The memory of an emulated block ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

/// As any float, it is a NaN.
static constexpr char poison = -1;
static constexpr uint16_t severalThreads = UINT16_MAX;

Machine::Machine(ArrayRef<EmulatedSite> sites, const EmulatedLaunch &launch,
                 int64_t warpSize, int64_t sharedBytes)
    : sites(sites), warpSize(warpSize), traffic(launch.arguments.size()),
      launch(launch), shared(sharedBytes), shadows(sharedBytes) {}

void Machine::trap(const Thread &thread, const Twine &cause) {
  if (fault.empty())
    fault = formatv("thread {0} of block ({1}, {2}, {3}): {4}", thread.index,
                    block[0], block[1], block[2], cause.str());
}

void Machine::startBlock(std::array<uint32_t, 3> index) {
  block = index;
  llvm::fill(shared, poison);
  llvm::fill(shadows, Shadow());
  ++epoch;
}

void Machine::checkRace(const Thread &thread, uint64_t offset, Access access) {
  for (Shadow &byte : MutableArrayRef(shadows).slice(offset, access.bytes)) {
    if (byte.isInFlight)
      return trap(
          thread,
          formatv("touches shared byte {0} before its asynchronous copy is "
                  "waited for",
                  offset));
    if ((byte.writtenIn == epoch && byte.writer != thread.index) ||
        (access.isStore && byte.readIn == epoch && byte.reader != thread.index))
      return trap(
          thread,
          formatv("races for shared byte {0}, with no barrier since another "
                  "thread's access",
                  offset));
    if (access.isStore) {
      byte.writtenIn = epoch;
      byte.writer = thread.index;
    } else {
      byte.reader = byte.readIn == epoch && byte.reader != thread.index
                        ? severalThreads
                        : thread.index;
      byte.readIn = epoch;
    }
  }
}

char *Machine::access(Thread &thread, uint64_t address, Access access) {
  // A pointer to shared memory has 32 bits on a GPU.
  if (access.isShared)
    address = static_cast<uint32_t>(address);
  uint64_t argument = findArgument(address);
  uint64_t offset =
      address - (access.isShared ? sharedBase : getBufferBase(argument));
  MutableArrayRef<char> memory = access.isShared ? MutableArrayRef(shared)
                                 : argument < launch.arguments.size()
                                     ? launch.arguments[argument]
                                     : MutableArrayRef<char>();
  bool isInBounds =
      offset <= memory.size() && access.bytes <= memory.size() - offset;
  if (!isInBounds || offset % access.alignment != 0) {
    trap(thread,
         formatv("{0} {1} of {2} bytes at byte {3} of {4}",
                 isInBounds ? "misaligned" : "out-of-bounds",
                 access.isStore ? "store" : "load", access.bytes,
                 static_cast<int64_t>(offset),
                 access.isShared
                     ? "shared memory"
                     : "argument " +
                           std::to_string(static_cast<int64_t>(argument))));
    return nowhere.data();
  }
  if (access.isShared)
    checkRace(thread, offset, access);

  if (launch.counts) {
    uint32_t slot = 2 * thread.site.value_or(0) + access.isShared;
    traffic.add({slot, thread.index / warpSize, thread.visits[slot]++}, access,
                address, thread.index % warpSize);
  }
  return memory.data() + offset;
}

void Machine::startCopy(Thread &thread, uint64_t target, const char *source) {
  Thread::Copy copy{static_cast<uint32_t>(target) - sharedBase, {}};
  if (source)
    std::memcpy(copy.bytes.data(), source, copy.bytes.size());
  access(thread, target, {16, 16, /*isShared=*/true, /*isStore=*/true});
  if (!fault.empty())
    return;
  for (Shadow &byte : MutableArrayRef(shadows).slice(copy.target, 16))
    byte.isInFlight = true;
  thread.copies.back().push_back(copy);
}

void Machine::landCopy(Thread &thread, const Thread::Copy &copy) {
  for (Shadow &byte : MutableArrayRef(shadows).slice(copy.target, 16))
    byte.isInFlight = false;
  checkRace(thread, copy.target, {16, 16, /*isShared=*/true, /*isStore=*/true});
  llvm::copy(copy.bytes, shared.data() + copy.target);
}
