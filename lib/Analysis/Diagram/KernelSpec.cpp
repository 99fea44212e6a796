//===- KernelSpec.cpp - Who does what when in a kernel --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/KernelSpec.h"

#include "llvm/ADT/StringMap.h"

using namespace rlx;

std::vector<size_t> KernelSpec::assignColumns() const {
  std::vector<std::pair<size_t, size_t>> edges;
  llvm::StringMap<size_t> last;
  for (auto [index, operation] : llvm::enumerate(operations))
    if (auto [entry, isFirst] =
            last.try_emplace(getRole(operation).getProgram(), index);
        !isFirst)
      edges.emplace_back(std::exchange(entry->second, index), index);
  for (const Handoff &handoff : handoffs)
    if (handoff.lag == 0)
      edges.emplace_back(find(operations, handoff.from),
                         find(operations, handoff.to));

  std::vector<size_t> columns(operations.size());
  size_t next = 0;
  for (Phase phase : {Phase::Prologue, Phase::Mainloop, Phase::Epilogue}) {
    auto own =
        llvm::filter_to_vector(llvm::seq(operations.size()), [&](size_t index) {
          return operations[index].phase == phase;
        });
    for (size_t index : own)
      columns[index] = next;
    // No path is longer, unless there is a cycle.
    for (size_t round = 0; round < own.size(); ++round)
      for (auto [from, to] : edges)
        if (operations[from].phase == phase && operations[to].phase == phase)
          columns[to] = std::max(columns[to], columns[from] + 1);
    for (size_t index : own)
      next = std::max(next, columns[index] + 1);
  }
  return columns;
}

int64_t KernelSpec::countBytes(bool ofTensorMemory) const {
  int64_t bytes = 0;
  for (const Allocation &allocation : allocations)
    bytes += allocation.isTensorMemory == ofTensorMemory ? allocation.bytes : 0;
  return bytes;
}

std::vector<KernelSpec::Turn> KernelSpec::unroll() const {
  int64_t iterations = 3;
  for (const Resource &resource : resources)
    iterations = std::max(iterations, 2 * resource.stages + 1);
  if (loop && loop->trips)
    iterations = std::min(iterations, *loop->trips);

  std::vector<Turn> turns;
  for (Phase phase : {Phase::Prologue, Phase::Mainloop, Phase::Epilogue}) {
    for (int64_t iteration = 0;
         iteration < (phase == Phase::Mainloop ? iterations : 1); ++iteration) {
      for (size_t first = 0, end = 0; first < operations.size(); first = end) {
        const Operation &lead = operations[first];
        while (end < operations.size() && operations[end].phase == lead.phase &&
               operations[end].repeats == lead.repeats)
          ++end;
        for (int64_t round = 0;
             lead.phase == phase && round < std::min<int64_t>(lead.repeats, 2);
             ++round)
          for (size_t index : llvm::seq(first, end))
            turns.push_back({index, iteration});
      }
    }
  }
  return turns;
}

bool KernelSpec::collide(const Access &first, Turn firstTurn,
                         const Access &second, Turn secondTurn) const {
  const Resource &resource = getResource(first.resource);
  if (first.resource != second.resource)
    return resource.sharesBytes(getResource(second.resource));
  return !first.stage || !second.stage ||
         (*first.stage + firstTurn.iteration - *second.stage -
          secondTurn.iteration) %
                 resource.stages ==
             0;
}
