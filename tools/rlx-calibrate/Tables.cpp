//===- Tables.cpp - Reading timing tables ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Tables.h"

#include "Support/Csv/CsvCells.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;

static SmallVector<StringRef> getColumns(TimedOp op) {
  switch (op) {
  case TimedOp::Gemm:
    return {"dtype", "m", "n", "k"};
  case TimedOp::Decode:
    return {"batch",  "q_heads",  "kv_heads", "head_dim",
            "window", "kv_dtype", "kv_len"};
  case TimedOp::Prefill:
    return {"batch",    "seq_len", "q_heads", "kv_heads",
            "head_dim", "window",  "kv_dtype"};
  case TimedOp::Experts:
    return {"dtype",   "tokens", "hidden", "inter",  "top_k",
            "experts", "tp",     "ep",     "routing"};
  case TimedOp::GatedDelta:
    return {"phase", "batch", "seq_len", "k_heads", "v_heads", "head_dim"};
  case TimedOp::Latent:
    return {"phase",   "batch",  "seq_len", "kv_len",
            "q_heads", "qk_dim", "v_dim",   "kv_dtype"};
  case TimedOp::Sparse:
    return {"kernel", "batch", "seq_len", "kv_len"};
  case TimedOp::AllReduce:
    return {"engine", "ranks", "bytes"};
  case TimedOp::Collective:
    return {"op", "ranks", "bytes"};
  case TimedOp::Exchange:
    return {"mode", "op", "tokens", "hidden", "top_k", "experts"};
  }
  llvm_unreachable("every op has columns");
}

/// A cache is in bf16 or fp8, which are listed first.
static constexpr size_t cacheFormats = 2;

namespace {
/// As with a `Field`, a read that fails records the first error and returns a
/// harmless value.
class RowReader {
public:
  RowReader(const TextFile &file, const TimingTable &table)
      : file(file), header(table.header), numbers(file, /*prefersPoint=*/true) {
    for (ArrayRef<CsvCell> row : table.cells)
      for (auto [name, cell] : llvm::zip_equal(header, row))
        if (StringRef(name).starts_with_insensitive("latency"))
          numbers.observe(cell);
  }

  bool has(StringRef column) const { return find(column) < header.size(); }
  void moveTo(ArrayRef<CsvCell> row) { cells = row; }
  Problem readProblem(TimedOp op);
  double readNumber(StringRef column);
  void expected(StringRef column, const Twine &what);
  Error takeError() const;

private:
  size_t find(StringRef column) const;
  double readSize(StringRef column, int64_t min = 1,
                  int64_t max = limits::dimension);
  size_t readChoice(StringRef column, ArrayRef<StringRef> names);
  /// One of the first `count` formats.
  Operands readFormat(StringRef column, size_t count = SIZE_MAX);
  AttentionShape readAttention(StringRef lengthColumn);
  ExpertsShape readExperts();
  TimedKernel readKernel(StringRef column, TimedOp op);
  /// The tables of the delta rule and of MLA name the same phases.
  TimedKernel readPhase() { return readKernel("phase", TimedOp::GatedDelta); }
  /// All but the heads and their sizes.
  LatentShape readLengths();
  LinkShape readLink();
  Problem readDelta();
  Problem readLatent();
  Problem readSparse();
  Problem readExchange();

  const TextFile &file;
  ArrayRef<std::string> header;
  CsvNumbers numbers;
  ArrayRef<CsvCell> cells;
  /// Offset and cause.
  std::optional<std::pair<size_t, std::string>> firstError;
};
} // namespace

size_t RowReader::find(StringRef column) const {
  return llvm::find_if(
             header,
             [&](StringRef name) { return name.equals_insensitive(column); }) -
         header.begin();
}

void RowReader::expected(StringRef column, const Twine &what) {
  const CsvCell &cell = cells[find(column)];
  if (!firstError)
    firstError = {cell.offset, (column + ": expected " + what + ", not '" +
                                abbreviate(cell.text) + "'")
                                   .str()};
}

Error RowReader::takeError() const {
  return firstError ? file.errorAt(firstError->first, firstError->second)
                    : Error::success();
}

double RowReader::readNumber(StringRef column) {
  const CsvCell &cell = cells[find(column)];
  bool isSize = !column.starts_with("latency");
  Expected<std::optional<double>> number = numbers.read(cell, isSize);
  if (!number) {
    llvm::consumeError(number.takeError());
    expected(column,
             "a number with a decimal point, since this comma could be one");
  } else if (!*number || !std::isfinite(**number)) {
    expected(column, "a number");
  } else if (isSize && **number < 1000 &&
             StringRef(cell.text).rsplit('.').second.size() == 3) {
    // Beside times with decimal points, 4.000 may still have meant 4000.
    expected(column, "a whole number without a point");
  }
  return firstError ? 1 : **number;
}

double RowReader::readSize(StringRef column, int64_t min, int64_t max) {
  double size = readNumber(column);
  if (size == std::floor(size) && size >= min && size <= max)
    return size;
  expected(column, "a whole number from " + Twine(min) + " to " + Twine(max));
  return 1;
}

size_t RowReader::readChoice(StringRef column, ArrayRef<StringRef> names) {
  for (auto [index, name] : llvm::enumerate(names))
    if (name.equals_insensitive(cells[find(column)].text))
      return index;
  expected(column, "one of " + llvm::join(names, ", "));
  return 0;
}

Operands RowReader::readFormat(StringRef column, size_t count) {
  ArrayRef<Operands> formats = getTableFormats().take_front(count);
  return formats[readChoice(
      column, llvm::map_to_vector<8>(formats, [](const Operands &format) {
        return format.name;
      }))];
}

AttentionShape RowReader::readAttention(StringRef lengthColumn) {
  AttentionShape shape{
      readSize("batch"),    readSize(lengthColumn, 1, limits::context),
      readSize("q_heads"),  readSize("kv_heads"),
      readSize("head_dim"), readSize("window", 0, limits::context)};
  if (shape.kvHeads > shape.heads)
    expected("kv_heads", "at most q_heads");
  return shape;
}

ExpertsShape RowReader::readExperts() {
  ExpertsShape shape{readSize("tokens"),
                     readSize("hidden"),
                     readSize("inter"),
                     readSize("top_k"),
                     readSize("experts", 1, limits::experts),
                     readSize("ep", 1, limits::ranks),
                     static_cast<Routing>(readChoice("routing", routingNames))};
  shape.inter /= readSize("tp", 1, limits::ranks);
  if (shape.topK > shape.experts)
    expected("top_k", "at most experts");
  if (shape.ranks > shape.experts)
    expected("ep", "at most experts");
  return shape;
}

TimedKernel RowReader::readKernel(StringRef column, TimedOp op) {
  return getTimedKernels(op)[readChoice(column, getTimedKernelNames(op))];
}

LatentShape RowReader::readLengths() {
  LatentShape shape{readSize("batch"), readSize("seq_len", 1, limits::context),
                    readSize("kv_len", 1, limits::context)};
  if (shape.queries > shape.keys)
    expected("kv_len", "at least seq_len, whose tokens it includes");
  return shape;
}

LinkShape RowReader::readLink() {
  constexpr int64_t mostBytes = int64_t{1} << 40;
  return {readSize("ranks", 2, limits::ranks), readSize("bytes", 1, mostBytes)};
}

Problem RowReader::readDelta() {
  TimedKernel phase = readPhase();
  DeltaShape shape{readSize("batch"), readSize("seq_len", 1, limits::context),
                   readSize("k_heads"), readSize("v_heads"),
                   readSize("head_dim")};
  shape.valueDim = shape.keyDim;
  if (shape.keyHeads > shape.heads)
    expected("k_heads", "at most v_heads");
  return {shape, getTableFormat("bf16"), phase};
}

Problem RowReader::readLatent() {
  // No model expands its keys to more, and every latent with its RoPE key is.
  constexpr double widestExpandedKey = 256;
  TimedKernel kernel = readPhase();
  LatentShape shape = readLengths();
  shape.heads = readSize("q_heads");
  shape.keyDim = readSize("qk_dim");
  shape.valueDim = readSize("v_dim");
  if (kernel == TimedKernel::Prefill && shape.keyDim > widestExpandedKey)
    kernel = TimedKernel::AbsorbedPrefill;
  return {shape, readFormat("kv_dtype", cacheFormats), kernel};
}

/// The table has no columns for its model's sizes, which are those of GLM-5.
Problem RowReader::readSparse() {
  TimedKernel kernel = readKernel("kernel", TimedOp::Sparse);
  bool isIndexer = kernel == TimedKernel::Indexer;
  SparseShape shape{readLengths(), /*selected=*/2048};
  shape.heads = isIndexer ? 32 : 64;
  shape.keyDim = isIndexer ? 128 : 576;
  shape.valueDim = isIndexer ? 0 : 512;
  return {shape, getTableFormat(isIndexer ? "fp8" : "bf16"), kernel};
}

Problem RowReader::readExchange() {
  constexpr double wholeNode = 8;
  size_t mode = readChoice("mode", {"low_latency", "normal"});
  size_t direction = readChoice("op", {"dispatch", "combine"});
  ExchangeShape shape{readSize("tokens"), readSize("hidden"), readSize("top_k"),
                      readSize("experts", 1, limits::experts),
                      has("ranks") ? readSize("ranks", 2, limits::ranks)
                                   : wholeNode};
  if (shape.topK > shape.experts)
    expected("top_k", "at most experts");
  return {shape, getTableFormat("bf16"),
          getTimedKernels(TimedOp::Exchange)[2 * mode + direction]};
}

Problem RowReader::readProblem(TimedOp op) {
  switch (op) {
  case TimedOp::Gemm:
    return {GemmShape{readSize("m"), readSize("n"), readSize("k")},
            readFormat("dtype")};
  case TimedOp::Decode:
    return {DecodeShape{readAttention("kv_len")},
            readFormat("kv_dtype", cacheFormats)};
  case TimedOp::Prefill:
    return {PrefillShape{readAttention("seq_len")},
            readFormat("kv_dtype", cacheFormats)};
  case TimedOp::Experts:
    return {readExperts(), readFormat("dtype")};
  case TimedOp::GatedDelta:
    return readDelta();
  case TimedOp::Latent:
    return readLatent();
  case TimedOp::Sparse:
    return readSparse();
  case TimedOp::AllReduce:
    return {AllReduceShape{readLink()}, getTableFormat("bf16"),
            readKernel("engine", op)};
  case TimedOp::Collective:
    return {CollectiveShape{readLink()}, getTableFormat("bf16"),
            readKernel("op", op)};
  case TimedOp::Exchange:
    return readExchange();
  }
  llvm_unreachable("every op has a shape");
}

/// Sets the header, and returns the op whose columns it has.
static Expected<TimedOp> recognize(const TextFile &file, TimingTable &table) {
  std::vector<std::string> kinds;
  for (size_t index : llvm::seq(std::size(timedOpNames))) {
    auto op = static_cast<TimedOp>(index);
    if (std::optional<std::vector<CsvCell>> header =
            findCsvHeader(file, getColumns(op))) {
      for (const CsvCell &cell : *header)
        if (!cell.text.empty())
          table.header.push_back(cell.text);
      return op;
    }
    kinds.push_back(stringify(op).str() + " (" +
                    llvm::join(getColumns(op), ", ") + ")");
  }
  return inputError(file.path, Position{1, 1},
                    "expected a header with the columns of one of: " +
                        llvm::join(kinds, "; "));
}

Error rlx::checkLinks(StringRef path, const TimingTable &table,
                      const Device &device) {
  if (device.linkGBps || table.timings.empty() ||
      !llvm::is_contained(
          {TimedOp::AllReduce, TimedOp::Collective, TimedOp::Exchange},
          table.timings.front().problem.getOp()))
    return Error::success();
  return inputError(path, "a table of collectives needs link_gbps, which " +
                              device.name + " does not give");
}

static Error readTimes(const TextFile &file, TimingTable &table,
                       const Device &device) {
  static constexpr std::pair<StringRef, double> units[] = {{"latency_us", 1},
                                                           {"latency_ns", 1e-3},
                                                           {"latency_ms", 1e3},
                                                           {"latency_s", 1e6}};
  RowReader reader(file, table);
  const auto *unit =
      llvm::find_if(units, [&](auto &unit) { return reader.has(unit.first); });
  if (unit == std::end(units))
    return inputError(file.path,
                      "a fit needs a column " +
                          llvm::join(llvm::make_first_range(units), " or "));
  if (table.timings.empty())
    return inputError(file.path, "the table has no rows");
  if (Error error = checkLinks(file.path, table, device))
    return error;
  auto [column, scale] = *unit;
  bool isAnyNear = false;
  for (auto [cells, timing] : llvm::zip_equal(table.cells, table.timings)) {
    reader.moveTo(cells);
    timing.us = scale * reader.readNumber(column);
    double boundUs = Formula::get(timing.problem, device).getBoundUs();
    // A cache can beat the bound, but not tenfold.
    if (timing.us < boundUs / 10 || timing.us > 1e9 * (boundUs + 1))
      reader.expected(
          column,
          llvm::formatv(
              "a time near the roofline bound on {0}, which is {1:F3} us",
              device.name, boundUs));
    isAnyNear |= timing.us < 100 * (boundUs + device.getLaunchUs());
  }
  if (Error error = reader.takeError())
    return error;
  if (!isAnyNear)
    return inputError(file.path,
                      "every time is over 100 times its roofline bound on " +
                          device.name + "; is " + column + " in another unit?");
  return Error::success();
}

/// With the times, if there is a device to check them against.
static Expected<TimingTable> readTable(StringRef path, const Device *device) {
  Expected<TextFile> file = readTextFile(path);
  if (!file)
    return file.takeError();
  TimingTable table;
  Expected<TimedOp> op = recognize(*file, table);
  if (!op)
    return op.takeError();
  if (Error error = readCsv(*file, llvm::to_vector_of<StringRef>(table.header))
                        .moveInto(table.cells))
    return error;
  RowReader reader(*file, table);
  for (ArrayRef<CsvCell> cells : table.cells) {
    reader.moveTo(cells);
    table.timings.push_back({reader.readProblem(*op)});
  }
  if (Error error = reader.takeError())
    return error;
  if (Error error =
          device ? readTimes(*file, table, *device) : Error::success())
    return error;
  return table;
}

Expected<TimingTable> rlx::readShapes(StringRef path) {
  return readTable(path, nullptr);
}

Expected<TimingTable> rlx::readTimings(StringRef path, const Device &device) {
  return readTable(path, &device);
}
