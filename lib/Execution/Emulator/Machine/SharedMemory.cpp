//===- SharedMemory.cpp - Shared memory that finds races ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SharedMemory.h"

using namespace rlx;

using Outcome = std::optional<Hazard>;

void SharedMemory::reset(size_t size) {
  // As any float, it is a NaN.
  bytes.assign(size, -1);
  chunks.assign(llvm::divideCeil(size, chunkBytes), Chunk());
  cells.resize(chunks.size() * chunkBytes);
  reads.assign(1, Read());
}

template <typename Visit>
Outcome SharedMemory::forEachCell(Range range, Visit visit) {
  for (uint32_t at = range.offset, end = at + range.bytes; at < end;) {
    Chunk &chunk = chunks[at / chunkBytes];
    uint32_t first = at / chunkBytes * chunkBytes;
    uint32_t last = std::min(end, first + chunkBytes);
    if (!chunk.isSplit && last - at == chunkBytes) {
      if (Outcome hazard = visit(chunk.whole, at))
        return hazard;
      at = last;
      continue;
    }
    if (!std::exchange(chunk.isSplit, true))
      std::fill_n(&cells[first], chunkBytes, chunk.whole);
    // Neighbours that were alike stay alike.
    while (at < last) {
      uint32_t next = at + 1;
      while (next < last && cells[next] == cells[at])
        ++next;
      if (Outcome hazard = visit(cells[at], at))
        return hazard;
      if (next - at == chunkBytes)
        chunk = {cells[at], /*isSplit=*/false};
      else
        std::fill(cells.begin() + at + 1, cells.begin() + next, cells[at]);
      at = next;
    }
  }
  return std::nullopt;
}

void SharedMemory::addRead(Cell &cell, Stamp stamp) {
  const Read &last = reads[cell.lastRead];
  if (last.stamp == stamp)
    return;
  bool supersedes =
      last.stamp.agent == stamp.agent && last.stamp.agents == stamp.agents;
  Read read{stamp, supersedes ? last.previous : cell.lastRead};
  if (reads.back() != read)
    reads.push_back(read);
  cell.lastRead = reads.size() - 1;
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

Outcome SharedMemory::peek(Range range, const Observer &reader) {
  return forEachCell(range, [&](Cell &cell, uint32_t at) {
    return checkLastWrite(cell, at, reader);
  });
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
      for (uint32_t read = cell.lastRead; read; read = reads[read].previous)
        if (!writer.follows(reads[read].stamp))
          return Hazard{Hazard::UnorderedRead, at, reads[read].stamp};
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
