//===- InferOrder.cpp - Handoffs, from waits and barriers -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "InferOrder.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace rlx;
using Spec = KernelSpec;
using Kind = Spec::Operation::Kind;

using Phase = Spec::Phase;

static void add(Spec &spec, Spec::Handoff handoff) {
  handoff.id = handoff.from + "-to-" + handoff.to;
  if (spec.getOperation(handoff.from).role !=
          spec.getOperation(handoff.to).role &&
      Spec::find(spec.handoffs, handoff.id) == spec.handoffs.size())
    spec.handoffs.push_back(std::move(handoff));
}

/// A handoff between two turns of one program.
static Spec::Handoff connect(const Spec &spec, Spec::Turn from, Spec::Turn to) {
  const Spec::Operation &source = spec.operations[from.operation],
                        &sink = spec.operations[to.operation];
  bool isInNextRound = source.phase == sink.phase &&
                       from.iteration == to.iteration &&
                       from.operation > to.operation;
  return {.isRelease = false,
          .from = source.id,
          .to = sink.id,
          .lag = sink.phase == Phase::Mainloop ? to.iteration - from.iteration
                                               : isInNextRound};
}

/// For each turn of an asynchronous role, the turn that first waits for it.
static std::vector<std::optional<size_t>>
addWaits(Spec &spec, ArrayRef<Signals> signals, ArrayRef<Spec::Turn> turns) {
  std::vector<std::optional<size_t>> waits(turns.size());
  for (auto [index, work] : llvm::enumerate(turns)) {
    const std::string &role = spec.operations[work.operation].role;
    int64_t committed = 0;
    for (size_t later : llvm::seq(index, turns.size())) {
      const Signals &own = signals[turns[later].operation];
      auto wait = llvm::find_if(own.waits, [&](const Signals::GroupWait &wait) {
        return wait.role == role && committed > wait.pending;
      });
      committed += llvm::count(own.commits, role);
      if (wait == own.waits.end())
        continue;
      waits[index] = later;
      Spec::Handoff handoff = connect(spec, work, turns[later]);
      handoff.mechanism = wait->instruction;
      // A wait that has no box of its own frees a buffer for the whole role.
      handoff.isPerThread = spec.getOperation(handoff.to).kind == Kind::Wait;
      handoff.isRelease = !handoff.isPerThread;
      add(spec, handoff);
      break;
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
      Spec::Handoff handoff = connect(spec, turns[source], turns[turn]);
      // Arrows between the rounds of a repeat would only crowd the picture.
      if (turns[source].operation > turns[turn].operation &&
          turns[source].iteration == turns[turn].iteration &&
          get(source).phase == get(turn).phase)
        return;
      for (size_t between = source + 1; between < turn; ++between) {
        if (get(between).kind != Kind::Barrier)
          continue;
        handoff.isRelease = isWrite;
        handoff.mechanism = "barrier";
        handoff.via = get(between).id;
        return add(spec, handoff);
      }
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

/// From an arrival at an mbarrier to the wait that it ends, if there is one.
static void addRingHandoff(Spec &spec, const Spec::Operation &source,
                           const Signals::RingTurn &arrival,
                           const Spec::Operation &sink,
                           const Signals::RingTurn &await) {
  // A producer waits for the last use of its stage, which is one round back.
  bool isRelease = !sink.writes.empty();
  int64_t lag = arrival.turn - await.turn + (isRelease ? await.stages : 0);
  if (arrival.ring != await.ring || source.phase > sink.phase)
    return;
  if (sink.phase == Phase::Epilogue   ? source.phase == Phase::Mainloop
      : sink.phase == Phase::Prologue ? lag == 0
                                      : lag >= 0)
    add(spec, {.isRelease = isRelease,
               .from = source.id,
               .to = sink.id,
               .lag = sink.phase == Phase::Mainloop ? lag : 0,
               .mechanism = await.ring});
}

void rlx::addHandoffs(Spec &spec, ArrayRef<Signals> signals) {
  for (const Spec::Role &role : spec.roles) {
    auto turns = llvm::filter_to_vector(spec.unroll(), [&](Spec::Turn turn) {
      return spec.getRole(spec.operations[turn.operation]).getProgram() ==
             role.id;
    });
    addBarrierHandoffs(spec, turns, addWaits(spec, signals, turns));
  }
  for (auto [source, after] : llvm::zip_equal(spec.operations, signals))
    for (const Signals::RingTurn &arrival : after.arrivals)
      for (auto [sink, before] : llvm::zip_equal(spec.operations, signals))
        for (const Signals::RingTurn &await : before.awaits)
          addRingHandoff(spec, source, arrival, sink, await);
}
