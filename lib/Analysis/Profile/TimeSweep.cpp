//===- TimeSweep.cpp - Stacks, gaps and overlap of a trace ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Attribution.h"

#include <queue>

using namespace rlx;

namespace {
/// The events of one stack. Its weights are brought up to date only when they
/// start or stop, so the sweep takes n log n however many overlap.
struct Tally {
  std::vector<std::string> frames;
  StackWeights weights;
  std::optional<size_t> parent;
  int64_t running = 0, runningChildren = 0;
  int64_t settledAt = 0;
  double settledShare = 0;

  int64_t countLeaves() const { return runningChildren ? 0 : running; }
};

class Sweep {
public:
  Sweep(Profile &profile, std::vector<Tally> &tallies)
      : profile(profile), tallies(tallies) {}

  void open(int64_t time) {
    now = time;
    latest = nullptr;
  }
  /// Ends what ends by `time`, at which `next` starts, if anything does.
  void advance(int64_t time, const PlacedEvent *next);
  void start(const PlacedEvent &event, size_t tally);

private:
  void passTo(int64_t time);
  void change(size_t index, int64_t running, int64_t runningChildren);
  void addGap(TimeRange range, const PlacedEvent *next);

  Profile &profile;
  std::vector<Tally> &tallies;
  using Ending = std::tuple<int64_t, size_t, const PlacedEvent *>;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings;
  const PlacedEvent *latest = nullptr;
  int64_t now = 0, leaves = 0;
  /// What a leaf that had always run would have been given so far.
  double share = 0;
};
} // namespace

void Sweep::passTo(int64_t time) {
  int64_t passed = time - std::exchange(now, time);
  if (leaves > 0)
    share += static_cast<double>(passed) / static_cast<double>(leaves);
  if (leaves > 1)
    profile.overlap += passed;
}

void Sweep::change(size_t index, int64_t running, int64_t runningChildren) {
  Tally &tally = tallies[index];
  auto count = static_cast<double>(tally.countLeaves());
  tally.weights.flat +=
      count * static_cast<double>(now - std::exchange(tally.settledAt, now));
  tally.weights.scaled +=
      count * (share - std::exchange(tally.settledShare, share));
  leaves -= tally.countLeaves();
  tally.running += running;
  tally.runningChildren += runningChildren;
  leaves += tally.countLeaves();
  if (running && tally.parent)
    change(*tally.parent, 0, running);
}

void Sweep::addGap(TimeRange range, const PlacedEvent *next) {
  constexpr size_t mostGaps = 10;
  ++profile.gapCount;
  profile.idle += range.duration;
  std::vector<IdleGap> &gaps = profile.gaps;
  auto place = llvm::partition_point(
      gaps, [&](const IdleGap &gap) { return gap.duration >= range.duration; });
  if (place - gaps.begin() == mostGaps)
    return;
  auto name = [&](const PlacedEvent *placed) {
    const Trace &trace = profile.trace;
    return !placed        ? ""
           : placed->site ? profile.sites[*placed->site].name
                          : shortenKernelName(
                                trace.names[trace.events[placed->event].name]);
  };
  gaps.insert(place, {range, name(latest), name(next)});
  gaps.resize(std::min(gaps.size(), mostGaps));
}

void Sweep::advance(int64_t time, const PlacedEvent *next) {
  for (; !endings.empty() && std::get<0>(endings.top()) <= time;
       endings.pop()) {
    auto [end, tally, event] = endings.top();
    passTo(end);
    change(tally, -1, 0);
    latest = event;
  }
  if (endings.empty() && time > now)
    addGap({now, time - now}, next);
  passTo(time);
}

void Sweep::start(const PlacedEvent &event, size_t tally) {
  change(tally, 1, 0);
  endings.emplace(profile.trace.events[event.event].end(), tally, &event);
}

void rlx::sweepTime(
    Profile &profile, ArrayRef<TimeRange> windows,
    ArrayRef<std::optional<size_t>> parents,
    llvm::function_ref<std::vector<std::string>(const PlacedEvent &)>
        getFrames) {
  // Nested events have one tally for each name, at the name's index.
  std::vector<Tally> tallies(parents.size());
  for (auto [tally, parent] : llvm::zip_equal(tallies, parents))
    tally.parent = parent;
  llvm::DenseMap<std::pair<uint32_t, int64_t>, size_t> indices;
  auto findTally = [&](const PlacedEvent &placed) {
    size_t index = profile.trace.events[placed.event].name;
    if (parents.empty())
      index =
          indices
              .try_emplace({index, placed.site ? int64_t{*placed.site} : -1},
                           tallies.size())
              .first->second;
    Tally &tally =
        index == tallies.size() ? tallies.emplace_back() : tallies[index];
    if (tally.frames.empty()) {
      tally.frames = getFrames(placed);
      if (!placed.site)
        tally.weights.kind = StackWeights::Kind::Unattributed;
    }
    return index;
  };

  Sweep sweep(profile, tallies);
  ArrayRef<PlacedEvent> rest = profile.placed;
  for (const TimeRange &window : windows) {
    profile.elapsed += window.duration;
    sweep.open(window.start);
    for (; !rest.empty(); rest = rest.drop_front()) {
      int64_t start = profile.trace.events[rest.front().event].start;
      if (start > window.end())
        break;
      sweep.advance(start, &rest.front());
      sweep.start(rest.front(), findTally(rest.front()));
    }
    sweep.advance(window.end(), nullptr);
  }

  for (const Tally &tally : tallies) {
    if (tally.frames.empty())
      continue;
    StackWeights &weights = profile.stacks[tally.frames];
    weights.kind = tally.weights.kind;
    weights.flat += tally.weights.flat;
    weights.scaled += tally.weights.scaled;
  }
  // No probe may stand for a cycle in which a circuit does work.
  auto idle = static_cast<double>(profile.idle);
  if (idle > 0 && profile.countsCycles())
    profile.stacks[{unattributedFrame}] = {StackWeights::Kind::Unattributed,
                                           idle, idle};
  else if (idle > 0)
    profile.stacks[{"(idle)"}] = {StackWeights::Kind::Idle, 0, idle};
}
