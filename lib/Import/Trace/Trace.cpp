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
  if (!trace.events.empty()) {
    uint32_t last = trace.events.back().track;
    if (trace.tracks[last].device == device &&
        trace.tracks[last].stream == stream)
      return last;
  }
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
  // First, or one event too many would double the memory.
  if (std::ssize(trace.events) == limits::traceEvents)
    return false;
  trace.events.push_back(event);
  return addTotal(event.name, Durations::of(event.duration));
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

static StringRef takeDigits(StringRef &text) {
  StringRef digits = text.take_front(
      llvm::find_if_not(text, [](char c) { return llvm::isDigit(c); }) -
      text.begin());
  text = text.drop_front(digits.size());
  return digits;
}

std::optional<int64_t> rlx::parseScaled(StringRef text, int exponent) {
  StringRef whole = takeDigits(text);
  StringRef fraction = text.consume_front(".") ? takeDigits(text) : "";
  int8_t power = 0;
  if (!text.empty() && text.consume_front_insensitive("e")) {
    text.consume_front("+");
    if (text.consumeInteger(10, power))
      return std::nullopt;
  }
  if (!text.empty() || (whole.empty() && fraction.empty()))
    return std::nullopt;

  // `left` digits are still to come before the scaled number's point.
  int64_t value = 0, left = std::ssize(whole) + exponent + power;
  auto ifInRange = [](int64_t time) {
    return time <= limits::traceTime ? std::optional(time) : std::nullopt;
  };
  for (StringRef digits : {whole, fraction}) {
    for (char digit : digits) {
      if (left-- <= 0)
        return ifInRange(value + (left == -1 && digit >= '5'));
      if (value > limits::traceTime / 10)
        return std::nullopt;
      value = 10 * value + (digit - '0');
    }
  }
  for (; left > 0; --left, value *= 10)
    if (value > limits::traceTime / 10)
      return std::nullopt;
  return ifInRange(value);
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
