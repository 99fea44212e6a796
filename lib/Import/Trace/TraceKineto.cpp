//===- TraceKineto.cpp - PyTorch profiler JSON ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

// simdjson wants a whole document in memory, beside an index of about its size.
// So the outer object is walked here, and simdjson gets one event at a time.

#include "TraceReaders.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/Regex.h"

#include <simdjson.h>

using namespace rlx;
namespace od = simdjson::ondemand;
using simdjson::error_code;

static_assert(TraceStream::padding >= simdjson::SIMDJSON_PADDING);

namespace {
/// What matters of one event. Numbers are as written.
struct RawEvent {
  StringRef phase, category, name, start, duration, device, stream;
  std::optional<int64_t> correlation, externalId;
  /// The matrices among an op's inputs.
  SmallVector<std::array<int64_t, 2>> matrices;
};

class KinetoReader {
public:
  explicit KinetoReader(TraceStream &stream) : stream(stream) {}
  Expected<Trace> read();

private:
  bool take(char punctuation);
  Error expected(const Twine &what);
  Expected<StringRef> peekValue();
  /// Calls `readItem` for each item up to the closing bracket.
  Error readItems(char close, llvm::function_ref<Error()> readItem);
  Error readMember();
  Error readEvents();
  Error readEvent();
  bool skipBrokenEvent();
  error_code parseEvent(StringRef text, RawEvent &event);
  Error addEvent(const RawEvent &event);
  void addAnnotation(StringRef name, TimeRange range);
  auto parse(StringRef text) {
    return parser.iterate(text.data(), text.size(),
                          text.size() + TraceStream::padding);
  }

  TraceStream &stream;
  od::parser parser;
  TraceBuilder builder{TraceFormat::Kineto};
  bool hasEvents = false;
  int64_t brokenEvents = 0;
  /// The correlation and the external id of each kernel.
  std::vector<std::pair<int64_t, int64_t>> links;
  llvm::DenseMap<int64_t, int64_t> launchTimes;
  llvm::DenseMap<int64_t, uint32_t> shapesById;
  std::map<std::array<int64_t, 3>, uint32_t> shapes;
  llvm::Regex decodeNote{
      R"(_context_0\(.*_generation_([0-9]+)\(sq([0-9]+)sk([0-9]+))"};
};
} // namespace

//===----------------------------------------------------------------------===//
// The outer structure
//===----------------------------------------------------------------------===//

bool KinetoReader::take(char punctuation) {
  if (!stream.skipBlanks() || stream.peek().front() != punctuation)
    return false;
  stream.consume(1);
  return true;
}

Error KinetoReader::expected(const Twine &what) {
  return stream.skipBlanks()
             ? stream.fail("expected " + what)
             : stream.fail("the trace is truncated: the JSON ends after " +
                           Twine(links.size()) + " kernels");
}

/// The size of the value that `text` starts with, if it ends there. With a
/// `depth`, the size of what closes so many brackets.
static std::optional<size_t> measureValue(StringRef text, int64_t depth = 0) {
  if (!StringRef("\"{[").contains(text.front())) {
    size_t size = text.find_first_of(",]} \t\r\n");
    return size == StringRef::npos ? std::nullopt : std::optional(size);
  }
  static constexpr auto matters = [] {
    std::array<bool, 256> table{};
    for (unsigned char c : {'"', '{', '}', '[', ']'})
      table[c] = true;
    return table;
  }();
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (!matters[static_cast<unsigned char>(c)])
      continue;
    if (c != '"')
      depth += c == '{' || c == '[' ? 1 : -1;
    for (bool isOpen = c == '"'; isOpen;) {
      at = text.find('"', at + 1);
      if (at == StringRef::npos)
        return std::nullopt;
      size_t backslashes = 0;
      while (text[at - 1 - backslashes] == '\\')
        ++backslashes;
      isOpen = backslashes % 2;
    }
    if (depth == 0 || depth > limits::nesting)
      return depth ? 0 : at + 1;
  }
  return std::nullopt;
}

Expected<StringRef> KinetoReader::peekValue() {
  for (bool hasMore = stream.skipBlanks(); hasMore;) {
    if (std::optional<size_t> size = measureValue(stream.peek())) {
      if (*size == 0)
        return expected("a value, nested at most " + Twine(limits::nesting) +
                        " deep");
      return stream.peek().take_front(*size);
    }
    // Doubling keeps the scans of a long value linear.
    size_t wanted = 2 * stream.peek().size();
    hasMore = stream.fill();
    while (stream.peek().size() < wanted && stream.fill()) {
    }
  }
  stream.consume(stream.peek().size());
  return expected("a value");
}

Error KinetoReader::readItems(char close,
                              llvm::function_ref<Error()> readItem) {
  // Chrome's format allows a comma after the last item.
  while (!take(close)) {
    if (Error error = readItem())
      return error;
    if (!take(','))
      return take(close) ? Error::success()
                         : expected("',' or '" + Twine(close) + "'");
  }
  return Error::success();
}

Error KinetoReader::readEvents() {
  if (std::exchange(hasEvents, true) || !take('['))
    return expected("one list of events");
  return readItems(']', [&] { return readEvent(); });
}

/// Kineto does not escape the names of the host's events, which may therefore
/// hold any bytes. It writes the keys in one order, so the name ends at "pid".
static std::optional<size_t> measureHostEvent(StringRef text) {
  StringRef rest = text;
  auto take = [&](StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  };
  auto takeKey = [&](StringRef key) { return take(key) && take(":"); };
  static constexpr StringRef categories[] = {
      R"("python_function")", R"("user_annotation")",
      R"("gpu_user_annotation")", R"("cpu_op")"};
  if (!take("{") || !takeKey(R"("ph")") || !take(R"("X")") || !take(",") ||
      !takeKey(R"("cat")") || llvm::none_of(categories, take) || !take(",") ||
      !takeKey(R"("name")"))
    return std::nullopt;
  // What is skipped must never reach into the next event.
  rest = rest.take_front(rest.find(R"("ph":)"));
  for (size_t at = rest.find(R"("pid":)"); at != StringRef::npos;
       at = rest.find(R"("pid":)", at + 1)) {
    if (!rest.take_front(at).rtrim(", \t\r\n").ends_with("\""))
      continue;
    size_t size = measureValue(rest.substr(at), 1).value_or(0);
    // A key of the next event may come before its "ph".
    if (size == 0 || rest.take_front(at + size).contains(R"("cat":)"))
      break;
    return rest.begin() - text.begin() + at + size;
  }
  return std::nullopt;
}

bool KinetoReader::skipBrokenEvent() {
  constexpr size_t longest = 128 << 10;
  while (stream.peek().size() < longest && stream.fill()) {
  }
  std::optional<size_t> size =
      measureHostEvent(stream.peek().take_front(longest));
  RawEvent event;
  if (!size || !parseEvent(stream.peek().take_front(*size), event))
    return false;
  stream.consume(*size);
  ++brokenEvents;
  return true;
}

static bool endsItem(StringRef rest) {
  rest = rest.drop_while(llvm::isSpace);
  return rest.starts_with(',') || rest.starts_with(']');
}

Error KinetoReader::readEvent() {
  // Nearly every event is short and whole. A stray quote must not send the
  // search for its end through the rest of the file.
  constexpr size_t usualSize = 4096;
  StringRef text = stream.skipBlanks() ? stream.peek() : "";
  size_t size =
      text.empty() ? 0 : measureValue(text.take_front(usualSize)).value_or(0);
  RawEvent event;
  if (size == 0 || !endsItem(text.substr(size)) ||
      parseEvent(text.take_front(size), event)) {
    if (skipBrokenEvent())
      return Error::success();
    if (Error error = peekValue().moveInto(text))
      return error;
    size = text.size();
    event = {};
    if (error_code code = parseEvent(text, event))
      return stream.fail(Twine("cannot read this event: ") +
                         simdjson::error_message(code));
  }
  Error error = event.phase == "X" ? addEvent(event) : Error::success();
  stream.consume(size);
  return error;
}

Error KinetoReader::readMember() {
  Expected<StringRef> text = peekValue();
  if (!text)
    return text.takeError();
  std::string key = text->str();
  stream.consume(key.size());
  if (!take(':'))
    return expected("':'");
  if (key == R"("traceEvents")")
    return readEvents();
  StringRef value;
  if (Error error = peekValue().moveInto(value))
    return error;
  if (std::string_view name; key == R"("deviceProperties")" &&
                             !parse(value).at_pointer("/0/name").get(name))
    builder.trace.deviceName = name;
  stream.consume(value.size());
  return Error::success();
}

Expected<Trace> KinetoReader::read() {
  if (Error error = take('{') ? readItems('}', [&] { return readMember(); })
                              : readEvents())
    return error;
  if (stream.skipBlanks())
    return stream.fail("expected the end of the file; give one trace");
  if (Error error = stream.getFault())
    return error;
  if (!hasEvents)
    return stream.fail("this JSON has no traceEvents, so it is not a trace");
  for (auto [event, link] : llvm::zip_equal(builder.trace.events, links)) {
    if (auto found = launchTimes.find(link.first); found != launchTimes.end())
      event.launched = found->second;
    if (auto found = shapesById.find(link.second); found != shapesById.end())
      event.shape = found->second;
  }
  if (brokenEvents)
    builder.trace.warnings.push_back(
        "The trace is not valid JSON in " + std::to_string(brokenEvents) +
        " of the host's events, such as Python frames. Those are skipped, and "
        "every kernel is kept.");
  return builder.finish();
}

//===----------------------------------------------------------------------===//
// Events
//===----------------------------------------------------------------------===//

template <typename Visit>
static error_code forEachField(simdjson::simdjson_result<od::object> object,
                               Visit visit) {
  for (auto result : object) {
    od::field field;
    if (error_code code = std::move(result).get(field))
      return code;
    if (error_code code = visit(field.key(), field.value()))
      return code;
  }
  return simdjson::SUCCESS;
}

/// Without quotes. `StringRef::trim` here would take a sixth of the reading.
static StringRef getToken(od::value &value) {
  StringRef token = value.raw_json_token();
  while (!token.empty() && (llvm::isSpace(token.back()) || token.back() == '"'))
    token = token.drop_back();
  return token.starts_with('"') ? token.drop_front() : token;
}

static error_code readText(od::value &value, StringRef &text) {
  std::string_view view;
  error_code code = value.get_string().get(view);
  text = view;
  return code == simdjson::INCORRECT_TYPE ? simdjson::SUCCESS : code;
}

static void readMatrices(od::value &value, RawEvent &event) {
  for (auto input : value.get_array()) {
    SmallVector<int64_t> sizes;
    for (auto size : input.get_array())
      if (size.get(sizes.emplace_back()) || sizes.back() < 0 ||
          sizes.back() > limits::weightElements)
        return event.matrices.clear();
    if (sizes.size() == 2)
      event.matrices.push_back({sizes[0], sizes[1]});
  }
}

static bool isMatmul(StringRef op) {
  return op == "aten::mm" || op == "aten::addmm";
}

error_code KinetoReader::parseEvent(StringRef text, RawEvent &event) {
  StringRef process, thread;
  auto readArgument = [&](od::raw_json_string key, od::value &value) {
    if (key == "device")
      event.device = getToken(value);
    else if (key == "stream")
      event.stream = getToken(value);
    else if (key == "correlation")
      event.correlation = parseScaled(getToken(value), 0);
    else if (key == "External id")
      event.externalId = parseScaled(getToken(value), 0);
    else if (key == "Input Dims" &&
             (event.name.empty() || isMatmul(event.name)))
      readMatrices(value, event);
    return simdjson::SUCCESS;
  };
  auto readField = [&](od::raw_json_string key, od::value &value) {
    if (key == "ph")
      event.phase = getToken(value);
    else if (key == "cat")
      event.category = getToken(value);
    else if (key == "name")
      return readText(value, event.name);
    else if (key == "ts")
      event.start = getToken(value);
    else if (key == "dur")
      event.duration = getToken(value);
    else if (key == "pid")
      process = getToken(value);
    else if (key == "tid")
      thread = getToken(value);
    else if (key == "args" && event.category != "python_function" &&
             getToken(value) == "{")
      return forEachField(value.get_object(), readArgument);
    return simdjson::SUCCESS;
  };
  auto document = parse(text);
  if (error_code code = forEachField(document.get_object(), readField))
    return code;
  event.device = event.device.empty() ? process : event.device;
  event.stream = event.stream.empty() ? thread : event.stream;
  return simdjson::SUCCESS;
}

void KinetoReader::addAnnotation(StringRef name, TimeRange range) {
  if (name.starts_with("ProfilerStep#"))
    builder.trace.marks.push_back(range);
  SmallVector<StringRef, 4> parts;
  int32_t sequences = 0, rows = 0;
  int64_t tokens = 0;
  if (name.contains("_generation_") && decodeNote.match(name, &parts) &&
      llvm::to_integer(parts[1], sequences, 10) &&
      llvm::to_integer(parts[2], rows, 10) &&
      llvm::to_integer(parts[3], tokens, 10) && sequences > 0)
    builder.trace.annotatedSteps.push_back(
        {rows == 1 ? Mode::Decode : Mode::MultiSeq, rows, sequences,
         llvm::divideCeilSigned(tokens, sequences)});
}

Error KinetoReader::addEvent(const RawEvent &event) {
  StringRef category = event.category;
  if (category == "cpu_op" && isMatmul(event.name) && event.externalId &&
      event.matrices.size() >= 2) {
    auto operands = ArrayRef(event.matrices).take_back(2);
    std::array shape{operands[0][0], operands[0][1], operands[1][1]};
    auto [entry, isNew] = shapes.try_emplace(shape, shapes.size());
    if (isNew)
      builder.trace.shapes.push_back(shape);
    shapesById[*event.externalId] = entry->second;
  }
  bool isKernel = category.equals_insensitive("kernel");
  bool isLaunch = category == "cuda_runtime" || category == "cuda_driver" ||
                  category == "Runtime";
  if (!isKernel && !isLaunch && category != "user_annotation")
    return Error::success();

  // Microseconds, whatever displayTimeUnit says.
  std::optional<int64_t> start = parseScaled(event.start, 3),
                         duration = parseScaled(event.duration, 3);
  if (!isKernel) {
    if (isLaunch && start && event.correlation)
      launchTimes.try_emplace(*event.correlation, *start);
    else if (!isLaunch && start && duration)
      addAnnotation(event.name, {*start, *duration});
    return Error::success();
  }
  if (!start || !duration)
    return stream.fail(Twine("a kernel's ") + (start ? "dur" : "ts") +
                       " must be microseconds from 0 to 2.3e15, not '" +
                       abbreviate(start ? event.duration : event.start) + "'");
  if (event.name.empty())
    return stream.fail("this kernel has no name");
  links.emplace_back(event.correlation.value_or(-1),
                     event.externalId.value_or(-1));
  if (!builder.addEvent({{*start, *duration},
                         builder.addName(event.name),
                         builder.addTrack(event.device, event.stream)}))
    return stream.fail(TraceBuilder::describeLimits());
  return Error::success();
}

Expected<Trace> rlx::readKineto(TraceStream &stream) {
  return KinetoReader(stream).read();
}
