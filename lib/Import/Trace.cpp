//===- Trace.cpp - Recognising a trace, and keeping its records -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "TraceReaders.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;

StringRef rlx::stringify(TraceFormat format) {
  static constexpr StringRef names[] = {"kineto",          "nsys_trace",
                                        "nsys_summary",    "rocprof_trace",
                                        "rocprof_summary", "vcd"};
  return names[llvm::to_underlying(format)];
}

uint32_t TraceBuilder::addName(StringRef name) {
  auto [entry, isNew] = names.try_emplace(name, trace.names.size());
  if (isNew) {
    trace.names.push_back(name.str());
    trace.totals.emplace_back();
  }
  return entry->second;
}

uint32_t TraceBuilder::addTrack(StringRef device, StringRef stream) {
  auto [entry, isNew] =
      tracks.try_emplace({device.str(), stream.str()}, tracks.size());
  if (isNew)
    trace.tracks.push_back({device.str(), stream.str()});
  return entry->second;
}

bool TraceBuilder::addTotal(uint32_t name, const Durations &durations) {
  calls += durations.calls;
  total += durations.total;
  trace.totals[name] += durations;
  return std::max(calls, total) <= limits::traceTime;
}

bool TraceBuilder::addEvent(const TraceEvent &event) {
  trace.events.push_back(event);
  return addTotal(event.name, Durations::of(event.duration)) &&
         calls <= limits::traceEvents;
}

std::string TraceBuilder::describeLimits() {
  return llvm::formatv("the trace is past the limit of {0} events, or of 2^61 "
                       "for the sum of their times",
                       limits::traceEvents);
}

Trace TraceBuilder::finish() {
  auto isEarlier = [](const TimeRange &a, const TimeRange &b) {
    return a.start < b.start;
  };
  if (!llvm::is_sorted(trace.events, isEarlier))
    llvm::stable_sort(trace.events, isEarlier);
  llvm::stable_sort(trace.marks, isEarlier);
  return std::move(trace);
}

std::optional<int64_t> rlx::parseScaled(StringRef text, int exponent) {
  StringRef whole = text.take_while(llvm::isDigit), fraction;
  text = text.drop_front(whole.size());
  if (text.consume_front("."))
    fraction = text.take_while(llvm::isDigit);
  text = text.drop_front(fraction.size());
  int8_t power = 0;
  if (text.consume_front_insensitive("e")) {
    text.consume_front("+");
    if (text.consumeInteger(10, power))
      return std::nullopt;
  }
  if (!text.empty() || (whole.empty() && fraction.empty()))
    return std::nullopt;

  auto getDigit = [&](int64_t index) {
    if (index < 0 || index >= std::ssize(whole) + std::ssize(fraction))
      return 0;
    return (index < std::ssize(whole) ? whole[index]
                                      : fraction[index - whole.size()]) -
           '0';
  };
  int64_t value = 0, digits = std::ssize(whole) + exponent + power;
  for (int64_t index = 0; index < digits; ++index) {
    if (value > limits::traceTime / 10)
      return std::nullopt;
    value = 10 * value + getDigit(index);
  }
  return value + (getDigit(digits) >= 5);
}

Expected<Trace> rlx::readTrace(StringRef path, const Circuit *circuit) {
  Expected<TraceStream> stream = TraceStream::open(path);
  if (!stream)
    return stream.takeError();
  StringRef start = stream->peek().ltrim();
  // A log above a table may also start with a bracket or a prompt.
  if (start.starts_with("{") ||
      (start.starts_with("[") && start.drop_front().ltrim().starts_with("{")))
    return readKineto(*stream);
  if (start.starts_with("$") && start.contains("$end")) {
    if (!circuit)
      return inputError(path, "a VCD file needs metadata= with a 'circuit', "
                              "which says what its signals mean");
    return readVcd(*stream, *circuit);
  }
  if (start.starts_with("SQLite format") ||
      start.starts_with("NVIDIA Tegra Profiler"))
    return inputError(path, "this is a profiler's own database; export it with "
                            "'nsys stats --report cuda_gpu_trace --format csv' "
                            "or 'rocprofv3 --output-format csv'");
  Expected<TextFile> file = stream->readAll();
  return file ? readKernelTable(*file) : file.takeError();
}
