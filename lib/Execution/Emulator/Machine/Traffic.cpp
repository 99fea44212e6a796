//===- Traffic.cpp - What warps ask of memory -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Traffic.h"

#include <utility>

using namespace rlx;

static constexpr uint64_t sectorBytes = 32;

void TrafficCounter::add(size_t source, uint32_t visit, Access access,
                         uint64_t address, uint32_t lane) {
  std::vector<uint32_t> &indices = requestIndices[source];
  if (visit == indices.size()) {
    indices.push_back(requests.size());
    requests.push_back({access, {}});
  }
  requests[indices[visit]].addresses.emplace_back(address, lane);
}

void TrafficCounter::addBulk(uint64_t address, uint64_t bytes, bool isStore) {
  Counters::Traffic &traffic = counters.global[findArgument(address)];
  traffic.sectors += static_cast<int64_t>(
      llvm::divideCeil(address + bytes, sectorBytes) - address / sectorBytes);
  auto count = static_cast<int64_t>(bytes);
  if (isStore) {
    traffic.storedBytes += count;
    return;
  }
  traffic.loadedBytes += count;
  traffic.bytesByWidth.back() += count;
  traffic.coalescedBytes += count;
}

void TrafficCounter::countGlobal(Request &request) {
  llvm::sort(request.addresses);
  int64_t bytes = 0, sectors = 0;
  uint64_t end = 0;
  for (uint64_t address : llvm::make_first_range(request.addresses)) {
    uint64_t first = std::max(address, end);
    uint64_t last = address + request.access.bytes;
    bytes += static_cast<int64_t>(last - first);
    sectors += static_cast<int64_t>(
        llvm::divideCeil(last, sectorBytes) -
        std::max(first / sectorBytes, llvm::divideCeil(end, sectorBytes)));
    end = last;
  }
  Counters::Traffic &traffic = counters.global[findArgument(end - 1)];
  traffic.sectors += sectors;
  if (request.access.isStore) {
    traffic.storedBytes += bytes;
    return;
  }
  unsigned width = std::min(request.access.bytes, request.access.alignment);
  traffic.loadedBytes += bytes;
  traffic.bytesByWidth[std::min(llvm::Log2_32(width), 4U)] += bytes;
  if (width >= 16 && std::cmp_equal(bytes, sectors * sectorBytes))
    traffic.coalescedBytes += bytes;
}

/// Lanes are served in groups that ask for 128 bytes, and a bank gives one word
/// in each pass.
void TrafficCounter::countShared(const Request &request) {
  constexpr uint32_t banks = 32, mostGroups = 8;
  uint32_t words = std::clamp(request.access.bytes / 4, 1U, 4U);
  // For each group and bank, the different words that are asked for.
  uint32_t asked[mostGroups][banks][banks];
  uint8_t counts[mostGroups][banks] = {}, passes[mostGroups] = {};
  for (auto [address, lane] : request.addresses) {
    uint32_t group = lane * words / banks;
    for (uint32_t word = address / 4; word < address / 4 + words; ++word) {
      uint32_t *bank = asked[group][word % banks];
      uint8_t &count = counts[group][word % banks];
      if (!llvm::is_contained(ArrayRef(bank, count), word))
        bank[count++] = word;
      passes[group] = std::max(passes[group], count);
    }
  }
  ++counters.sharedRequests;
  for (int count : passes)
    counters.bankConflicts += std::max(count - 1, 0);
}

void TrafficCounter::endCluster() {
  for (Request &request : requests)
    request.access.isShared ? countShared(request) : countGlobal(request);
  requests.clear();
  for (std::vector<uint32_t> &indices : requestIndices)
    indices.clear();
}
