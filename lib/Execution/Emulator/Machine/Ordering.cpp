//===- Ordering.cpp - The happens-before order of a cluster ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Ordering.h"

using namespace rlx;

void VectorClock::advance(Agent agent, uint32_t time) {
  if (time == 0)
    return;
  if (agent >= times.size())
    times.resize(agent + 1);
  times[agent] = std::max(times[agent], time);
}

void VectorClock::join(const VectorClock &other) {
  if (other.times.size() > times.size())
    times.resize(other.times.size());
  for (auto [own, theirs] : llvm::zip(times, other.times))
    own = std::max(own, theirs);
}

bool Observer::followsFenced(Stamp stamp) const {
  return (stamp.agent == self && stamp.time < fence.time) ||
         (stamp.agent == copier && stamp.time < fence.copiesWaitedFor) ||
         history->fenced.includes(stamp) ||
         (fence.history && fence.history->ordered.includes(stamp));
}

static void join(History &history, const History &other) {
  history.ordered.join(other.ordered);
  history.fenced.join(other.fenced);
}

void Rendezvous::release(const Observer &observer, uint32_t time) {
  if (observer.history != lastReleased) {
    lastReleased = observer.history;
    join(gathered, *lastReleased);
  }
  gathered.ordered.advance(observer.self, time);
  gathered.ordered.advance(observer.copier, observer.copiesWaitedFor);
  if (!observer.fence.history)
    return;
  if (observer.fence.history != lastFenced) {
    lastFenced = observer.fence.history;
    gathered.fenced.join(lastFenced->ordered);
  }
  gathered.fenced.advance(observer.self, observer.fence.time);
  gathered.fenced.advance(observer.copier, observer.fence.copiesWaitedFor);
}

const HistoryRef &Rendezvous::complete() {
  acquired.clear();
  completed = std::make_shared<History>(gathered);
  return completed;
}

void Rendezvous::acquire(Observer &observer) {
  if (!completed)
    return;
  auto &[before, after] = acquired[observer.history.get()];
  if (!before) {
    before = observer.history;
    auto both = std::make_shared<History>(*completed);
    join(*both, *before);
    bool addsNothing = both->ordered == completed->ordered &&
                       both->fenced == completed->fenced;
    after = addsNothing ? completed : HistoryRef(both);
  }
  observer.history = after;
}
