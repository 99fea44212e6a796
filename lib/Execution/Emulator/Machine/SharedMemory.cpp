//===- SharedMemory.cpp - Shared memory that finds races ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SharedMemory.h"

using namespace rlx;

using Outcome = std::optional<Hazard>;

void SharedMemory::reset(size_t size) {
  // As any float, it is a NaN.
  bytes.assign(size, -1);
  shifts.assign(llvm::divideCeil(size, chunkBytes), llvm::Log2_32(chunkBytes));
  // If it is odd, the cells of a chunk are in different sets of the host's
  // cache.
  stride = shifts.size() | 1;
  cells.resize(stride * chunkBytes);
  std::fill_n(cells.begin(), stride, Cell());
  reads.assign(1, Read());
  forgotten = 0;
}

void SharedMemory::forgetReads() {
  forgotten += reads.size() - 1;
  reads.resize(1);
}

void SharedMemory::splitChunk(uint32_t chunk, uint8_t shift) {
  unsigned finer = std::exchange(shifts[chunk], shift) - shift;
  for (uint32_t index = (chunkBytes >> shift) - 1; index > 0; --index)
    getCell(chunk, index) = getCell(chunk, index >> finer);
}

template <typename Visit>
Outcome SharedMemory::forEachCell(Range range, Visit visit) {
  uint8_t widest = llvm::countr_zero(range.offset | range.bytes);
  for (uint32_t at = range.offset; at < range.offset + range.bytes;) {
    uint32_t chunk = at / chunkBytes;
    if (shifts[chunk] > widest)
      splitChunk(chunk, widest);
    uint8_t shift = shifts[chunk];
    if (Outcome hazard = visit(getCell(chunk, at % chunkBytes >> shift), at))
      return hazard;
    at += 1 << shift;
  }
  return std::nullopt;
}

void SharedMemory::addRead(Cell &cell, Stamp stamp) {
  const Read &last = getRead(cell.lastRead);
  if (last.stamp == stamp)
    return;
  bool supersedes =
      last.stamp.agent == stamp.agent && last.stamp.agents == stamp.agents;
  Read read{stamp, supersedes ? last.previous : cell.lastRead};
  if (reads.back() != read)
    reads.push_back(read);
  cell.lastRead = forgotten + reads.size() - 1;
}

template <typename Cell>
static Outcome checkLastWrite(const Cell &cell, uint32_t at,
                              const Observer &observer) {
  if (cell.isWriteInFlight)
    return Hazard{Hazard::WriteInFlight, at, cell.write};
  if (!observer.follows(cell.write))
    return Hazard{Hazard::UnorderedWrite, at, cell.write};
  return std::nullopt;
}

Outcome SharedMemory::read(Range range, const Observer &reader, Stamp stamp) {
  return forEachCell(range, [&](Cell &cell, uint32_t at) {
    addRead(cell, stamp);
    return checkLastWrite(cell, at, reader);
  });
}

Outcome SharedMemory::write(Range range, const Observer &writer, Stamp stamp,
                            bool isInFlight) {
  uint32_t checked = 0;
  return forEachCell(range, [&](Cell &cell, uint32_t at) -> Outcome {
    if (cell.readsInFlight != 0)
      return Hazard{Hazard::ReadInFlight, at, {}};
    if (cell.lastRead != checked)
      for (uint32_t read = cell.lastRead; read > forgotten;
           read = getRead(read).previous)
        if (!writer.follows(getRead(read).stamp))
          return Hazard{Hazard::UnorderedRead, at, getRead(read).stamp};
    checked = cell.lastRead;
    if (Outcome hazard = checkLastWrite(cell, at, writer))
      return hazard;
    cell = {.write = stamp, .isWriteInFlight = isInFlight};
    return std::nullopt;
  });
}

void SharedMemory::finishWrite(Range range, std::optional<Stamp> stamp) {
  forEachCell(range, [&](Cell &cell, uint32_t) {
    cell = {.write = stamp.value_or(cell.write)};
    return Outcome();
  });
}

Outcome SharedMemory::startAsyncRead(Range range,
                                     ArrayRef<const Observer *> readers) {
  return forEachCell(range, [&](Cell &cell, uint32_t at) -> Outcome {
    for (const Observer *reader : readers) {
      if (Outcome hazard = checkLastWrite(cell, at, *reader))
        return hazard;
      if (!cell.write.isAsync && !reader->followsFenced(cell.write))
        return Hazard{Hazard::UnfencedWrite, at, cell.write};
    }
    ++cell.readsInFlight;
    return std::nullopt;
  });
}

void SharedMemory::finishAsyncRead(Range range, Stamp stamp) {
  forEachCell(range, [&](Cell &cell, uint32_t) {
    --cell.readsInFlight;
    addRead(cell, stamp);
    return Outcome();
  });
}
