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
  /// For when every read so far happens before every access to come.
  void forgetReads();
  size_t size() const { return bytes.size(); }
  char *at(uint32_t offset) { return bytes.data() + offset; }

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
    /// Reads are numbered from one.
    uint32_t lastRead = 0;
    uint16_t readsInFlight = 0;
    bool isWriteInFlight = false;
  };
  /// Lists of reads share their tails, and never change.
  struct Read {
    Stamp stamp;
    uint32_t previous = 0;

    bool operator==(const Read &) const = default;
  };

  Cell &getCell(uint32_t chunk, uint32_t index) {
    return cells[index * stride + chunk];
  }
  template <typename Visit>
  std::optional<Hazard> forEachCell(Range range, Visit visit);
  void splitChunk(uint32_t chunk, uint8_t shift);
  const Read &getRead(uint32_t number) const {
    return reads[std::max(number, forgotten) - forgotten];
  }
  void addRead(Cell &cell, Stamp stamp);

  std::vector<char> bytes;
  /// A cell stands for `1 << shift` bytes of its chunk: as many as every access
  /// to that chunk has covered.
  std::vector<uint8_t> shifts;
  /// The first cell of every chunk, then the second of every chunk, and so on.
  std::vector<Cell> cells;
  size_t stride = 0;
  /// Those from number `forgotten` on, which itself stands for no read.
  std::vector<Read> reads;
  uint32_t forgotten = 0;
};

/// The address with the 16-byte chunks of its row permuted, as TMA and wgmma
/// do for rows of `swizzleBytes`.
inline uint32_t swizzle(uint32_t address, uint32_t swizzleBytes) {
  return address ^ (address >> 3 & (std::max(swizzleBytes, 16U) - 16));
}

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_SHAREDMEMORY_H
