//===- WrittenBytes.cpp - What the launches of a graph have written -------===//
// SPDX-License-Identifier: Apache-2.0

#include "WrittenBytes.h"

using namespace rlx;

template <typename Visit>
static void forEachLine(ArrayRef<char> bytes, Visit visit) {
  auto address = reinterpret_cast<uintptr_t>(bytes.data());
  for (uintptr_t end = address + bytes.size(); address < end;) {
    uintptr_t count = std::min(64 - address % 64, end - address);
    visit(address / 64, llvm::maskTrailingOnes<uint64_t>(count)
                            << address % 64);
    address += count;
  }
}

void WrittenBytes::insert(ArrayRef<char> bytes) {
  forEachLine(bytes,
              [&](uintptr_t line, uint64_t mask) { lines[line] |= mask; });
}

void WrittenBytes::insert(const WrittenBytes &other) {
  for (auto [line, mask] : other.lines)
    lines[line] |= mask;
}

bool WrittenBytes::overlaps(ArrayRef<char> bytes) const {
  uint64_t common = 0;
  forEachLine(bytes, [&](uintptr_t line, uint64_t mask) {
    common |= lines.lookup(line) & mask;
  });
  return common != 0;
}
