//===- TraceReaders.h - What the readers of traces share ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TRACE_TRACEREADERS_H
#define RLX_LIB_IMPORT_TRACE_TRACEREADERS_H

#include "Rlx/Import/Trace.h"
#include "TraceStream.h"
#include "llvm/ADT/StringMap.h"

#include <map>

namespace rlx {

/// Keeps a trace's tables, and holds it to the limits.
class TraceBuilder {
public:
  explicit TraceBuilder(TraceFormat format) : trace{format} {}

  uint32_t addName(StringRef name);
  uint32_t addTrack(StringRef device, StringRef stream);
  // These return false past a limit.
  [[nodiscard]] bool addTotal(uint32_t name, const Durations &durations);
  [[nodiscard]] bool addEvent(const TraceEvent &event);
  static std::string describeLimits();
  /// Sorts the events and the marks.
  Trace finish();

  Trace trace;

private:
  llvm::StringMap<uint32_t> names;
  std::map<std::pair<std::string, std::string>, uint32_t> tracks;
  int64_t calls = 0, total = 0;
};

/// A decimal number times 10^`exponent`, to the nearest integer. Time stamps
/// have more digits than a double. Unset if it is no number, is negative or is
/// past `limits::traceTime`.
std::optional<int64_t> parseScaled(StringRef text, int exponent);

Expected<Trace> readKineto(TraceStream &stream);
Expected<Trace> readKernelTable(const TextFile &file);
Expected<Trace> readVcd(TraceStream &stream, const Circuit &circuit);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TRACE_TRACEREADERS_H
