//===- InferStorage.cpp - Lifetimes and allocations, from accesses --------===//
// SPDX-License-Identifier: Apache-2.0

#include "InferStorage.h"

#include <set>

using namespace rlx;
using Spec = KernelSpec;

void rlx::addLifetimes(Spec &spec) {
  std::set<size_t> loop;
  for (auto [index, part] : llvm::enumerate(spec.operations))
    if (part.phase == Spec::Phase::Mainloop)
      loop.insert(index);
  for (Spec::Resource &resource : spec.resources) {
    std::set<size_t> uses;
    bool isUsedInLoop = false, isWrittenInLoop = false;
    auto isOwn = [&](const Spec::Access &access) {
      return access.resource == resource.id;
    };
    for (auto [index, part] : llvm::enumerate(spec.operations)) {
      bool writes = llvm::any_of(part.writes, isOwn);
      if (!writes && llvm::none_of(part.reads, isOwn))
        continue;
      uses.insert(index);
      isUsedInLoop |= loop.contains(index);
      isWrittenInLoop |= writes && loop.contains(index);
      // A copy may land as late as it is waited for.
      for (const Spec::Handoff &handoff : spec.handoffs)
        if (handoff.from == part.id && handoff.isPerThread)
          uses.insert(Spec::find(spec.operations, handoff.to));
    }
    if (isUsedInLoop &&
        !(loop.contains(*uses.begin()) && loop.contains(*uses.rbegin()))) {
      uses.insert({*loop.begin(), *loop.rbegin()});
      resource.residency = isWrittenInLoop
                               ? Spec::Resource::Residency::Carried
                               : Spec::Resource::Residency::Resident;
    }
    resource.from = spec.operations[*uses.begin()].id;
    resource.until = spec.operations[*uses.rbegin()].id;
  }
}

void rlx::addAllocations(Spec &spec, int64_t bytes) {
  llvm::stable_sort(spec.resources,
                    [](const Spec::Resource &a, const Spec::Resource &b) {
                      return a.offset < b.offset;
                    });
  int64_t start = 0, end = 0;
  for (Spec::Resource &resource : spec.resources) {
    if (resource.offset >= end) {
      if (!spec.allocations.empty())
        spec.allocations.back().bytes =
            resource.offset - std::exchange(start, resource.offset);
      spec.allocations.push_back({"at-" + std::to_string(start),
                                  /*isTensorMemory=*/false, bytes - start});
    } else {
      spec.allocations.back().isReused = true;
      spec.allocations.back().evidence = resource.evidence;
    }
    end = std::max(end, resource.offset + resource.bytes);
    resource.allocation = spec.allocations.back().id;
    resource.offset -= start;
  }
}
