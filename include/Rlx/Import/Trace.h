//===- Trace.h - A trace, as plain records --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_IMPORT_TRACE_H
#define RLX_IMPORT_TRACE_H

#include "Rlx/Runtime/Metadata.h"
#include "Rlx/Support/Limits.h"

#include <array>

namespace rlx {

enum class TraceFormat : uint8_t {
  Kineto,
  NsysTrace,
  NsysSummary,
  RocprofTrace,
  RocprofSummary,
  Vcd,
};
StringRef stringify(TraceFormat format);

/// In nanoseconds; for a circuit, in cycles.
struct TimeRange {
  int64_t start = 0;
  int64_t duration = 0;

  int64_t end() const { return start + duration; }
};

/// One run of a kernel, or one activation of a circuit's probe.
struct TraceEvent : TimeRange {
  // Indices into the trace.
  uint32_t name = 0;
  uint32_t track = 0;
  std::optional<uint32_t> shape;
  /// When the host launched it.
  std::optional<int64_t> launched;
};

struct TraceTrack {
  std::string device;
  std::string stream;
};

struct Durations {
  int64_t calls = 0, total = 0, min = 0, max = 0;

  static Durations of(int64_t one) { return {1, one, one, one}; }
  Durations &operator+=(const Durations &more) {
    if (more.calls)
      min = calls ? std::min(min, more.min) : more.min;
    max = std::max(max, more.max);
    calls += more.calls;
    total += more.total;
    return *this;
  }
};

struct Trace {
  TraceFormat format;
  /// The names of kernels; for a circuit, one for each probe.
  std::vector<std::string> names;
  /// For each name, over the whole file. A summary has nothing else.
  std::vector<Durations> totals;
  std::vector<TraceTrack> tracks;
  /// The m, k and n of matmuls.
  std::vector<std::array<int64_t, 3>> shapes;
  /// By start.
  std::vector<TraceEvent> events;
  /// The steps that the host marked, or the runs of a circuit; by start.
  std::vector<TimeRange> marks;
  /// Empty if the trace does not say.
  std::string deviceName;
  /// The decode steps that the engine's annotations describe.
  std::vector<Step> annotatedSteps;
  std::vector<std::string> warnings;

  bool isSummary() const {
    return format == TraceFormat::NsysSummary ||
           format == TraceFormat::RocprofSummary;
  }
};

/// Recognises the format by content, gzipped or not. A VCD file needs a
/// `circuit`. A truncated file is an error.
Expected<Trace> readTrace(StringRef path, const Circuit *circuit);

} // namespace rlx

#endif // RLX_IMPORT_TRACE_H
