//===- ProfileExports.cpp - Folded stacks and timelines -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ProfileWording.h"
#include "Support/Characters.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace rlx;

/// The format has no escapes, so what it would misread gets a stand-in.
static std::string escapeFrame(StringRef name) {
  std::string text;
  for (char c : toUtf8(name)) {
    if (c == ';')
      text += "\uFF1B";
    else if (static_cast<unsigned char>(c) < ' ')
      text += getControlPicture(c);
    else
      text += c;
  }
  // A number at the end would be read as a weight, and '#' as a comment.
  size_t last = text.find_last_not_of("0123456789.");
  if (last != std::string::npos && text[last] == ' ')
    text[last] = '_';
  return text.empty() || text[0] == '#' ? "_" + text : text;
}

void rlx::writeFolded(const Profile &profile, Weighting weighting,
                      llvm::raw_ostream &os) {
  bool isFlat = weighting == Weighting::Flat;
  double scale = !isFlat && profile.countsCycles() ? 1000 : 1;
  std::map<std::string, double> lines;
  for (const auto &[frames, weights] : profile.stacks)
    lines[llvm::join(llvm::map_range(frames, escapeFrame), ";")] +=
        scale * (isFlat ? weights.flat : weights.scaled);
  // Rounding the running sum keeps the total exact.
  double sum = 0;
  for (const auto &[stack, weight] : lines) {
    double before = std::round(sum);
    sum += weight;
    if (std::round(sum) > before)
      os << stack << ' ' << withDecimals(std::round(sum) - before, 0) << '\n';
  }
}

namespace {
class TimelineWriter {
public:
  TimelineWriter(const Profile &profile, llvm::raw_ostream &os)
      : profile(profile), os(os), lanes(profile.trace.tracks.size() + 1) {}
  void write();

private:
  /// A thread, of which a track has several if its slices overlap.
  struct Lane {
    int64_t id, freeAt;
  };

  void writeEvent(llvm::function_ref<void(llvm::json::OStream &)> fill);
  void writeName(StringRef kind, int64_t lane, StringRef name);
  int64_t findLane(size_t track, TimeRange range);
  void writeSlice(size_t track, TimeRange range, StringRef name,
                  llvm::json::Object arguments);

  const Profile &profile;
  llvm::raw_ostream &os;
  /// For each track of the trace, and then for the steps.
  std::vector<SmallVector<Lane>> lanes;
  int64_t laneCount = 0;
  llvm::ListSeparator separator{",\n"};
};
} // namespace

void TimelineWriter::writeEvent(
    llvm::function_ref<void(llvm::json::OStream &)> fill) {
  os << separator;
  llvm::json::OStream json(os);
  json.object([&] {
    fill(json);
    json.attribute("pid", 1);
  });
}

void TimelineWriter::writeName(StringRef kind, int64_t lane, StringRef name) {
  writeEvent([&](llvm::json::OStream &json) {
    json.attribute("ph", "M");
    json.attribute("name", kind);
    json.attribute("tid", lane);
    json.attribute("args", llvm::json::Object{{"name", toUtf8(name)}});
  });
}

/// Perfetto drops a slice that overlaps another without lying inside it.
int64_t TimelineWriter::findLane(size_t track, TimeRange range) {
  constexpr size_t mostLanes = 64;
  SmallVector<Lane> &own = lanes[track];
  Lane *lane = llvm::find_if(
      own, [&](const Lane &other) { return other.freeAt <= range.start; });
  if (lane == own.end() && own.size() == mostLanes) {
    --lane;
  } else if (lane == own.end()) {
    lane = &own.emplace_back(Lane{++laneCount});
    ArrayRef<TraceTrack> tracks = profile.trace.tracks;
    writeName("thread_name", lane->id,
              track == tracks.size()   ? "steps"
              : profile.countsCycles() ? tracks[track].stream
              : tracks[track].stream.empty()
                  ? "kernels"
                  : "stream " + tracks[track].stream);
  }
  lane->freeAt = std::max(lane->freeAt, range.end());
  return lane->id;
}

void TimelineWriter::writeSlice(size_t track, TimeRange range, StringRef name,
                                llvm::json::Object arguments) {
  int64_t lane = findLane(track, range);
  writeEvent([&](llvm::json::OStream &json) {
    json.attribute("ph", "X");
    json.attribute("name", toUtf8(name));
    json.attribute("tid", lane);
    for (auto [key, time] :
         {std::pair("ts", range.start - profile.stepRanges.front().start),
          std::pair("dur", range.duration)}) {
      json.attributeBegin(key);
      json.rawValue(
          profile.countsCycles()
              ? std::to_string(time)
              : llvm::formatv("{0}.{1,0+3}", time / 1000, time % 1000).str());
      json.attributeEnd();
    }
    json.attribute("args", std::move(arguments));
  });
}

void TimelineWriter::write() {
  const Trace &trace = profile.trace;
  os << R"({"displayTimeUnit":"ns","traceEvents":[)" << '\n';
  writeName("process_name", 0,
            profile.countsCycles() ? "circuit (1 µs is a cycle)"
            : profile.isEstimate() ? profile.model + " (estimate)"
                                   : profile.model);
  for (auto [index, range] : llvm::enumerate(profile.stepRanges))
    writeSlice(trace.tracks.size(), range,
               profile.attributedBy == AttributedBy::Nothing
                   ? "trace"
                   : "step " + std::to_string(index + 1),
               {});
  std::vector<std::string> names;
  llvm::transform(trace.names, std::back_inserter(names), shortenKernelName);
  for (const PlacedEvent &placed : profile.placed) {
    const TraceEvent &event = trace.events[placed.event];
    const ProfiledSite *site =
        placed.site ? &profile.sites[*placed.site] : nullptr;
    llvm::json::Object arguments;
    if (!profile.isEstimate())
      arguments[profile.countsCycles() ? "probe" : "kernel"] =
          toUtf8(names[event.name]);
    if (placed.layer)
      arguments["layer"] = *placed.layer;
    if (site && !site->location.empty())
      arguments["location"] = toUtf8(site->location);
    writeSlice(event.track, event, site ? site->name : names[event.name],
               std::move(arguments));
  }
  os << "\n]}\n";
}

void rlx::writeTimeline(const Profile &profile, llvm::raw_ostream &os) {
  TimelineWriter(profile, os).write();
}
