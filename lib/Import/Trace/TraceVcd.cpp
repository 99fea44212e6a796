//===- TraceVcd.cpp - The waveforms of a circuit --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TraceReaders.h"

using namespace rlx;

namespace {
/// Unset while any bit is x or z.
using Level = std::optional<uint64_t>;

struct Wire {
  /// As a flip-flop sees it: before all changes at the present time.
  Level settled;
  Level latest;
};

struct Declaration {
  std::string code;
  uint64_t width = 0;
};

struct WatchedProbe {
  const Wire *signal, *done;
  uint32_t track;
  /// The cycle at which it became active, while it is.
  std::optional<int64_t> since;
};

class VcdReader {
public:
  VcdReader(TraceStream &stream, const Circuit &circuit)
      : stream(stream), circuit(circuit) {}
  Expected<Trace> read();

private:
  /// Empty at the end. Valid until the next call.
  StringRef takeWord();
  /// The words up to `$end`.
  Expected<std::vector<std::string>> takeSection();
  /// `words` are those of a `$var`.
  Error declare(ArrayRef<std::string> words, StringRef scope);
  Error readDeclarations();
  Error watch(StringRef name, const Wire *&wire);
  Error watchAll();
  Error readChange(StringRef word);
  Error endTime();
  Error sample();

  TraceStream &stream;
  const Circuit &circuit;
  TraceBuilder builder{TraceFormat::Vcd};
  /// By full name.
  llvm::StringMap<Declaration> declared;
  /// Those that are watched, by code.
  llvm::StringMap<Wire> wires;
  std::vector<Wire *> changed;
  const Wire *clock = nullptr, *start = nullptr, *done = nullptr;
  std::vector<WatchedProbe> probes;
  uint64_t time = 0;
  int64_t cycle = 0;
  bool isRunning = false;
};
} // namespace

StringRef VcdReader::takeWord() {
  stream.skipBlanks();
  size_t size = 0;
  do
    size = std::min(stream.peek().find_if(llvm::isSpace, size),
                    stream.peek().size());
  while (size == stream.peek().size() && stream.fill());
  StringRef word = stream.peek().take_front(size);
  stream.consume(size);
  return word;
}

Expected<std::vector<std::string>> VcdReader::takeSection() {
  constexpr size_t mostWords = 8;
  std::vector<std::string> words;
  for (StringRef word = takeWord(); word != "$end"; word = takeWord()) {
    if (word.empty())
      return stream.fail("the trace is truncated: expected $end");
    if (words.size() < mostWords)
      words.push_back(word.str());
  }
  return words;
}

Error VcdReader::declare(ArrayRef<std::string> words, StringRef scope) {
  uint64_t width = 0;
  if (words.size() < 4 || !llvm::to_integer(words[1], width, 10))
    return stream.fail("expected a type, a width, a code and a name");
  StringRef name = words[3];
  if (name.rsplit('[').second.contains(':'))
    name = name.rsplit('[').first;
  // A single bit keeps its index.
  std::string bit =
      words.size() > 4 && !StringRef(words[4]).contains(':') ? words[4] : "";
  // Each signal has a copy of its scopes' names.
  constexpr size_t longestName = 4096;
  std::string fullName = (scope + name + bit).str();
  if (fullName.size() > longestName)
    return stream.fail("a signal's name is longer than the limit of " +
                       Twine(longestName) + " characters");
  declared[fullName] = {words[2], width};
  return Error::success();
}

Error VcdReader::readDeclarations() {
  std::vector<std::string> scopes;
  for (std::string keyword; keyword != "$enddefinitions";) {
    keyword = takeWord();
    if (!keyword.empty() && keyword[0] != '$')
      return stream.fail("expected a declaration, not '" + abbreviate(keyword) +
                         "'");
    Expected<std::vector<std::string>> words = takeSection();
    if (!words)
      return words.takeError();
    if (keyword == "$scope") {
      if (std::ssize(scopes) == limits::nesting)
        return stream.fail("scopes nest deeper than " + Twine(limits::nesting));
      scopes.push_back(words->empty() ? "" : words->back() + ".");
    } else if (keyword == "$upscope" && !scopes.empty()) {
      scopes.pop_back();
    } else if (keyword == "$var") {
      if (Error error = declare(*words, llvm::join(scopes, "")))
        return error;
    }
  }
  return Error::success();
}

Error VcdReader::watch(StringRef name, const Wire *&wire) {
  if (name.empty())
    return Error::success();
  auto found = declared.find(name);
  if (found == declared.end()) {
    auto getDistance = [&](const auto &entry) {
      return std::pair(entry.first().edit_distance(name), entry.first());
    };
    auto nearest =
        llvm::min_element(declared, [&](const auto &a, const auto &b) {
          return getDistance(a) < getDistance(b);
        });
    return stream.fail(
        "the metadata names the signal '" + abbreviate(name) +
        "', which is not declared" +
        (declared.empty()
             ? ""
             : "; the nearest is '" + abbreviate(nearest->first()) + "'"));
  }
  if (found->second.width > 64)
    return stream.fail("'" + abbreviate(name) + "' is wider than 64 bits");
  wire = &wires[found->second.code];
  return Error::success();
}

Error VcdReader::watchAll() {
  if (circuit.clock.empty() || circuit.start.empty())
    return stream.fail("the metadata must name a clock and a start signal");
  for (auto [name, wire] :
       {std::pair(&circuit.clock, &clock), std::pair(&circuit.start, &start),
        std::pair(&circuit.done, &done)})
    if (Error error = watch(*name, *wire))
      return error;
  for (const CircuitProbe &probe : circuit.probes) {
    WatchedProbe &watched = probes.emplace_back(
        WatchedProbe{nullptr, nullptr, builder.addTrack("", probe.signal)});
    if (Error error = watch(probe.signal, watched.signal))
      return error;
    if (Error error = watch(probe.done, watched.done))
      return error;
    builder.trace.names.push_back(probe.name);
    builder.trace.totals.emplace_back();
  }
  return Error::success();
}

static bool isHigh(const Wire *wire) { return wire && wire->settled == 1U; }

Error VcdReader::sample() {
  bool wasRunning = isRunning;
  isRunning = (isRunning || isHigh(start)) && !isHigh(done);
  std::vector<TimeRange> &runs = builder.trace.marks;
  if (isRunning && !wasRunning)
    runs.push_back({cycle, 0});
  if (isRunning)
    ++runs.back().duration;

  for (auto [index, probe, watched] : llvm::enumerate(circuit.probes, probes)) {
    bool isActive =
        probe.values.empty()
            ? (watched.since || isHigh(watched.signal)) && !isHigh(watched.done)
            : watched.signal &&
                  llvm::is_contained(probe.values, watched.signal->settled);
    isActive &=
        isRunning && (!probe.parentIndex || probes[*probe.parentIndex].since);
    if (isActive && !watched.since)
      watched.since = cycle;
    if (isActive || !watched.since)
      continue;
    if (!builder.addEvent({{*watched.since, cycle - *watched.since},
                           static_cast<uint32_t>(index),
                           watched.track}))
      return stream.fail(TraceBuilder::describeLimits());
    watched.since.reset();
  }
  cycle += !runs.empty();
  return Error::success();
}

/// Changes at one time come in any order, so they are applied together.
Error VcdReader::endTime() {
  uint64_t after = circuit.samplesOnRise;
  if (clock->settled == 1 - after && clock->latest == after)
    if (Error error = sample())
      return error;
  for (Wire *wire : changed)
    wire->settled = wire->latest;
  changed.clear();
  return Error::success();
}

Error VcdReader::readChange(StringRef word) {
  if (word == "$comment")
    return takeSection().takeError();
  if (word == "$dumpoff" && isRunning)
    return stream.fail("the dump is turned off during a run, so its cycles "
                       "cannot be counted");
  if (word.starts_with("$"))
    return Error::success();
  if (word.consume_front("#")) {
    uint64_t next = 0;
    if (!llvm::to_integer(word, next, 10) || next < time)
      return stream.fail(stream.skipBlanks()
                             ? "expected a time from " + Twine(time) + " on"
                             : Twine("the trace is truncated within a time"));
    return std::exchange(time, next) == next ? Error::success() : endTime();
  }

  char kind = llvm::toLower(word.front());
  bool isScalar = StringRef("01xzuwlh-").contains(kind);
  if (!isScalar && !StringRef("brs").contains(kind))
    return stream.fail("expected a change of value, not '" + abbreviate(word) +
                       "'");
  Level level;
  if (uint64_t bits = 0;
      (isScalar || kind == 'b') &&
      llvm::to_integer(isScalar ? word.take_front() : word.drop_front(), bits,
                       2))
    level = bits;
  StringRef code = isScalar ? word.drop_front() : takeWord();
  if (code.empty())
    return stream.fail("the trace is truncated: a value has no signal");
  if (auto found = wires.find(code); found != wires.end()) {
    found->second.latest = level;
    changed.push_back(&found->second);
  }
  return Error::success();
}

Expected<Trace> VcdReader::read() {
  if (Error error = readDeclarations())
    return error;
  if (Error error = watchAll())
    return error;
  for (StringRef word = takeWord(); !word.empty(); word = takeWord())
    if (Error error = readChange(word))
      return error;
  if (Error error = stream.getFault())
    return error;
  if (Error error = endTime())
    return error;
  if (builder.trace.marks.empty())
    return stream.fail("'" + abbreviate(circuit.start) +
                       "' is never 1 at an edge of '" +
                       abbreviate(circuit.clock) + "'");

  // A test bench may finish as soon as `done` rises, before the next edge.
  if (isRunning && done && !isHigh(done))
    builder.trace.warnings.push_back(
        "The trace is truncated: it ends before " + circuit.done +
        " is 1, so the counts of the last run are too low.");
  // One more cycle, with `done` raised, ends whatever is still active.
  Wire raised{1};
  done = &raised;
  if (Error error = sample())
    return error;
  return builder.finish();
}

Expected<Trace> rlx::readVcd(TraceStream &stream, const Circuit &circuit) {
  return VcdReader(stream, circuit).read();
}
