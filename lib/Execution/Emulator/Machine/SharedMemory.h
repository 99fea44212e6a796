//===- SharedMemory.h - Shared memory that finds races --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_SHAREDMEMORY_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_SHAREDMEMORY_H

#include "Ordering.h"

#include <optional>

namespace rlx {

/// Why an access to shared memory is wrong.
struct Hazard {
  enum Kind : uint8_t {
    WriteInFlight,
    ReadInFlight,
    UnorderedWrite,
    UnorderedRead,
    UnfencedWrite
  };
  Kind kind;
  uint32_t offset;
  /// The earlier access.
  Stamp other;
};

/// The shared memory of one block. Each byte remembers its last write and the
/// reads since, so a race shows whichever of its accesses runs first.
class SharedMemory {
public:
  /// Copies and matrix instructions move whole chunks.
  static constexpr uint32_t chunkBytes = 16;
  struct Range {
    uint32_t offset, bytes;
  };

  /// Forgets all accesses, and fills the memory with NaNs.
  void reset(size_t size);
  size_t size() const { return bytes.size(); }
  char *at(uint32_t offset) { return bytes.data() + offset; }

  /// Checks a read, and does not record it.
  std::optional<Hazard> peek(Range range, const Observer &reader);
  std::optional<Hazard> read(Range range, const Observer &reader, Stamp stamp);
  /// Nobody may touch a write that is in flight until `finishWrite`.
  std::optional<Hazard> write(Range range, const Observer &writer, Stamp stamp,
                              bool isInFlight = false);
  void finishWrite(Range range, std::optional<Stamp> stamp = std::nullopt);
  /// Nobody may overwrite what the async proxy reads until `finishAsyncRead`.
  std::optional<Hazard> startAsyncRead(Range range,
                                       ArrayRef<const Observer *> readers);
  void finishAsyncRead(Range range, Stamp stamp);

private:
  struct Cell {
    Stamp write;
    /// An index of `reads`, or zero.
    uint32_t lastRead = 0;
    uint16_t readsInFlight = 0;
    bool isWriteInFlight = false;

    bool operator==(const Cell &) const = default;
  };
  /// Lists of reads share their tails, and never change.
  struct Read {
    Stamp stamp;
    uint32_t previous = 0;

    bool operator==(const Read &) const = default;
  };
  /// One cell stands for a whole chunk, until only a part of it is accessed.
  struct Chunk {
    Cell whole;
    bool isSplit = false;
  };

  template <typename Visit>
  std::optional<Hazard> forEachCell(Range range, Visit visit);
  void addRead(Cell &cell, Stamp stamp);

  std::vector<char> bytes;
  std::vector<Chunk> chunks;
  /// For each byte of the chunks that are split.
  std::vector<Cell> cells;
  std::vector<Read> reads;
};

/// The address with the 16-byte chunks of its row permuted, as TMA and wgmma
/// do for rows of `swizzleBytes`.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  return address ^ (address >> 3 & (std::max(swizzleBytes, 16U) - 16));
}

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_SHAREDMEMORY_H
