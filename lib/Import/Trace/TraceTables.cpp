//===- TraceTables.cpp - The CSV files of nsys and rocprofv3 --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Support/Csv/CsvCells.h"
#include "TraceReaders.h"

using namespace rlx;

namespace {
/// The places of a layout's columns, which a trace and a summary use in their
/// own ways. Those from `FirstOptional` on may be absent.
enum Column : uint8_t {
  Name = 0,

  Start = 1,
  DurationOrEnd = 2,
  DeviceName = 3,
  Stream = 4,
  OtherStream = 5,

  Total = 1,
  Calls = 2,
  Min = 3,
  Max = 4,

  FirstOptional = 3,
  ColumnCount = 6,
};

struct TableLayout {
  TraceFormat format;
  /// Without their units.
  std::array<StringRef, ColumnCount> titles;
};

/// A header, and the report under it.
struct FoundTable {
  const TableLayout *layout;
  /// As the file spells them; empty if absent.
  std::array<std::string, ColumnCount> titles;
  char separator;
  size_t begin, end;
};

class TableReader {
public:
  TableReader(const TextFile &file, const FoundTable &table)
      : file(file), table(table), builder(table.layout->format) {}
  Expected<Trace> read();

private:
  using Cells = std::array<const CsvCell *, ColumnCount>;
  Error readUnits();
  Expected<std::vector<std::vector<CsvCell>>> readRows() const;
  Error readNumber(const Cells &cells, size_t column, int64_t &number) const;
  Error addEvent(const Cells &cells);
  Error addTotal(const Cells &cells);

  const TextFile &file;
  const FoundTable &table;
  TraceBuilder builder;
  SmallVector<size_t> numericColumns{Start, DurationOrEnd};
  /// Of ten, from each column's unit to nanoseconds.
  std::array<int, ColumnCount> exponents{};
  CsvNumbers numbers{file, /*prefersPoint=*/false};
};
} // namespace

/// Traces first: where a file has both, they say more.
static constexpr TableLayout layouts[] = {
    {TraceFormat::NsysTrace, {"Name", "Start", "Duration", "Device", "Strm"}},
    {TraceFormat::RocprofTrace,
     {"Kernel_Name", "Start_Timestamp", "End_Timestamp", "Agent_Id", "Queue_Id",
      "Stream_Id"}},
    {TraceFormat::NsysSummary,
     {"Name", "Total Time", "Instances", "Min", "Max"}},
    {TraceFormat::RocprofSummary,
     {"Name", "TotalDurationNs", "Calls", "MinNs", "MaxNs"}}};

static bool matchHeader(StringRef line, FoundTable &table) {
  for (const CsvCell &cell : splitCsvLine(line, table.separator)) {
    StringRef title = StringRef(cell.text).split('(').first.rtrim();
    // nsys has tables of the host's calls with the same columns.
    if (title == "Pid" || title == "Range")
      return false;
    for (auto [wanted, found] :
         llvm::zip_equal(table.layout->titles, table.titles))
      if (!wanted.empty() && title.equals_insensitive(wanted))
        found = cell.text;
  }
  return !llvm::is_contained(ArrayRef(table.titles).take_front(FirstOptional),
                             "");
}

/// Captured output has several reports, each announced by a line of its own.
static bool endsReport(StringRef line) {
  line = line.ltrim();
  return line.starts_with("Processing [") || line.starts_with("** ") ||
         line.starts_with("SKIPPED") || line.starts_with("Time (%)") ||
         line.starts_with("Generating ") || line.starts_with("NOTICE");
}

static Expected<FoundTable> findTable(const TextFile &file) {
  for (const TableLayout &layout : layouts) {
    for (StringRef rest = file.text; !rest.empty();) {
      size_t begin = file.text.size() - rest.size();
      StringRef line = takeLine(rest);
      if (!line.contains_insensitive(layout.titles[Start]))
        continue;
      for (char separator : {',', ';', '\t'}) {
        FoundTable table{&layout, {}, separator, begin, file.text.size()};
        if (!matchHeader(line, table))
          continue;
        for (StringRef next = rest; !next.empty(); rest = next)
          if (endsReport(takeLine(next)))
            break;
        table.end -= rest.size();
        return table;
      }
      if (line.contains("  " + layout.titles[DurationOrEnd].str()) ||
          line.contains('|'))
        return file.errorAt(
            begin, "this table is laid out for reading; export it with "
                   "'--format csv'");
    }
  }
  return inputError(file.path, Position{1, 1},
                    "expected PyTorch profiler JSON, VCD, or the CSV of nsys "
                    "(cuda_gpu_trace, cuda_gpu_kern_sum) or of rocprofv3 "
                    "(kernel_trace, kernel_stats)");
}

static std::optional<int> getExponent(StringRef title) {
  std::string unit = title.split('(').second.split(')').first.trim().lower();
  if (StringRef(unit).ends_with("sec"))
    unit.resize(unit.size() - 2);
  if (unit.empty() || unit == "ns")
    return 0;
  if (unit == "us" || unit == "\u00B5s" || unit == "\u03BCs")
    return 3;
  if (unit == "ms" || unit == "s")
    return unit == "ms" ? 6 : 9;
  return std::nullopt;
}

Error TableReader::readNumber(const Cells &cells, size_t column,
                              int64_t &number) const {
  const CsvCell &cell = *cells[column];
  // Counts and nanoseconds are whole.
  Expected<std::string> plain =
      numbers.normalize(cell, /*isWhole=*/exponents[column] == 0);
  if (!plain)
    return plain.takeError();
  std::optional<int64_t> value =
      plain->empty() ? std::nullopt : parseScaled(*plain, exponents[column]);
  if (!value)
    return file.errorAt(cell.offset,
                        table.titles[column] +
                            " must be a number from 0 to 2^61, with all "
                            "its digits, not '" +
                            abbreviate(cell.text) + "'");
  number = *value;
  return Error::success();
}

Error TableReader::addEvent(const Cells &cells) {
  TraceEvent event;
  if (Error error = readNumber(cells, Start, event.start))
    return error;
  if (Error error = readNumber(cells, DurationOrEnd, event.duration))
    return error;
  auto getText = [&](size_t column) {
    return cells[column] ? StringRef(cells[column]->text) : "";
  };
  if (table.layout->format == TraceFormat::RocprofTrace)
    event.duration -= event.start;
  else if (builder.trace.deviceName.empty() &&
           getText(DeviceName).contains(" ("))
    builder.trace.deviceName = getText(DeviceName).rsplit(" (").first;
  if (event.duration < 0)
    return file.errorAt(cells[DurationOrEnd]->offset,
                        "this kernel ends before it starts");
  event.name = builder.addName(getText(Name));
  event.track = builder.addTrack(getText(DeviceName),
                                 getText(cells[Stream] ? Stream : OtherStream));
  if (!builder.addEvent(event))
    return file.errorAt(cells[Name]->offset, TraceBuilder::describeLimits());
  return Error::success();
}

Error TableReader::addTotal(const Cells &cells) {
  Durations sum;
  std::array parts{&sum.total, &sum.calls, &sum.min, &sum.max};
  for (auto [column, number] : llvm::zip(numericColumns, parts))
    if (Error error = readNumber(cells, column, *number))
      return error;
  if (sum.calls == 0)
    return file.errorAt(cells[Calls]->offset,
                        "a kernel must have run at least once");
  if (!builder.addTotal(builder.addName(cells[Name]->text), sum))
    return file.errorAt(cells[Name]->offset, TraceBuilder::describeLimits());
  return Error::success();
}

Error TableReader::readUnits() {
  for (size_t column : numericColumns) {
    std::optional<int> exponent = getExponent(table.titles[column]);
    if (table.titles[column].empty())
      return file.errorAt(table.begin,
                          "expected a column " + table.layout->titles[column]);
    if (!exponent)
      return file.errorAt(table.begin, "the unit of '" +
                                           abbreviate(table.titles[column]) +
                                           "' is not ns, us, ms or s");
    exponents[column] = *exponent;
  }
  return Error::success();
}

/// A row has cells only for the columns that the table has.
Expected<std::vector<std::vector<CsvCell>>> TableReader::readRows() const {
  SmallVector<StringRef> titles(table.titles.begin(), table.titles.end());
  llvm::erase(titles, "");
  auto found = readCsv({file.path, file.text.substr(0, table.end)}, titles);
  if (found)
    return found;
  return llvm::handleErrors(found.takeError(), [&](InputError &error) {
    bool isCut = error.position.line == file.positionOf(file.text.size()).line;
    return inputError(error.file, error.position,
                      (isCut ? "the trace is truncated: " : "") + error.cause);
  });
}

Expected<Trace> TableReader::read() {
  bool isSummary = builder.trace.isSummary();
  if (isSummary)
    numericColumns = {Total, Calls, Min, Max};
  if (Error error = readUnits())
    return error;
  auto found = readRows();
  if (!found)
    return found.takeError();

  std::vector<Cells> rows;
  for (const std::vector<CsvCell> &row : *found) {
    Cells cells{};
    const CsvCell *next = row.data();
    for (auto [cell, title] : llvm::zip_equal(cells, table.titles))
      cell = title.empty() ? nullptr : next++;
    if (cells[Name]->text.empty())
      return file.errorAt(cells[Name]->offset, "this kernel has no name");
    // Copies and memsets are in brackets; files that were joined repeat titles.
    if (cells[Name]->text[0] != '[' &&
        cells[Start]->text != table.titles[Start])
      rows.push_back(cells);
  }

  for (const Cells &cells : rows)
    for (size_t column : numericColumns)
      numbers.observe(*cells[column]);
  for (const Cells &cells : rows)
    if (Error error = isSummary ? addTotal(cells) : addEvent(cells))
      return error;
  if (!StringRef("\r\n").contains(file.text[table.end - 1]))
    builder.trace.warnings.emplace_back(
        "The last line does not end in a newline, so the trace may be "
        "truncated.");
  return builder.finish();
}

Expected<Trace> rlx::readKernelTable(const TextFile &file) {
  Expected<FoundTable> table = findTable(file);
  return table ? TableReader(file, *table).read() : table.takeError();
}
