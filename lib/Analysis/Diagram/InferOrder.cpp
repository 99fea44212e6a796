//===- InferOrder.cpp - Handoffs and lifetimes, from accesses -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "InferOrder.h"
#include "llvm/ADT/Sequence.h"

#include <set>

using namespace rlx;
using Spec = KernelSpec;
using Kind = Spec::Operation::Kind;

static void addHandoff(Spec &spec, bool isRelease, Spec::Turn from,
                       Spec::Turn to, std::string mechanism, std::string via) {
  const Spec::Operation &source = spec.operations[from.operation],
                        &sink = spec.operations[to.operation];
  bool isAcrossRounds = source.phase == sink.phase &&
                        from.iteration == to.iteration &&
                        from.operation > to.operation;
  if (source.role == sink.role || isAcrossRounds ||
      llvm::any_of(spec.handoffs, [&](const Spec::Handoff &known) {
        return known.from == source.id && known.to == sink.id;
      }))
    return;
  bool isPerThread = via.empty();
  spec.handoffs.push_back(
      {source.id + "-to-" + sink.id, isRelease, source.id, sink.id,
       sink.phase == Spec::Phase::Mainloop ? to.iteration - from.iteration : 0,
       std::move(mechanism), std::move(via), isPerThread});
}

/// For each turn of a copy, the turn that first waits for it.
static std::vector<std::optional<size_t>>
addWaits(Spec &spec, const CopyGroups &groups, ArrayRef<Spec::Turn> turns) {
  std::vector<std::optional<size_t>> waits(turns.size());
  for (auto [index, copy] : llvm::enumerate(turns)) {
    if (spec.operations[copy.operation].role != copyRole)
      continue;
    int64_t committed = 0;
    for (size_t later : llvm::seq(index, turns.size())) {
      size_t operation = turns[later].operation;
      if (auto wait = groups.pending.find(operation);
          wait != groups.pending.end() && committed > wait->second) {
        waits[index] = later;
        addHandoff(spec, /*isRelease=*/false, copy, turns[later],
                   spec.operations[operation].label, "");
        break;
      }
      if (auto commit = groups.commits.find(operation);
          commit != groups.commits.end())
        committed += commit->second;
    }
  }
  return waits;
}

/// From the last write to each read, and from the last read to each write,
/// where a barrier lies between.
static void addBarrierHandoffs(Spec &spec, ArrayRef<Spec::Turn> turns,
                               ArrayRef<std::optional<size_t>> waits) {
  auto get = [&](size_t turn) -> const Spec::Operation & {
    return spec.operations[turns[turn].operation];
  };
  auto link = [&](size_t turn, const Spec::Access &access, bool isWrite) {
    for (size_t earlier : llvm::reverse(llvm::seq(turn))) {
      if (llvm::none_of(isWrite ? get(earlier).reads : get(earlier).writes,
                        [&](const Spec::Access &own) {
                          return own.resource == access.resource &&
                                 spec.collide(own, turns[earlier], access,
                                              turns[turn]);
                        }))
        continue;
      size_t source = waits[earlier].value_or(earlier);
      for (size_t between = source + 1; between < turn; ++between)
        if (get(between).kind == Kind::Barrier)
          return addHandoff(spec, isWrite, turns[source], turns[turn],
                            "barrier", get(between).id);
      return;
    }
  };
  for (size_t turn : llvm::seq(turns.size())) {
    for (const Spec::Access &access : get(turn).reads)
      link(turn, access, /*isWrite=*/false);
    for (const Spec::Access &access : get(turn).writes)
      link(turn, access, /*isWrite=*/true);
  }
}

void rlx::addHandoffs(Spec &spec, const CopyGroups &groups) {
  std::vector<Spec::Turn> turns = spec.unroll();
  addBarrierHandoffs(spec, turns, addWaits(spec, groups, turns));
}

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
