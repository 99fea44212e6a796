//===- TraceTables.cpp - The CSV files of nsys and rocprofv3 --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Csv.h"
#include "TraceReaders.h"
#include "llvm/ADT/Sequence.h"

using namespace rlx;

namespace {
/// The columns that identify a report, without their units. A trace's are the
/// name, start, and duration or end; a summary's the name, total and calls.
struct TableLayout {
  TraceFormat format;
  std::array<StringRef, 3> required;
  /// A trace's device and the names of its stream; a summary's min and max.
  std::array<StringRef, 3> optional;
};

/// A header, and the report under it.
struct FoundTable {
  const TableLayout *layout;
  /// As the file spells them; empty if absent.
  std::array<std::string, 6> titles;
  char separator;
  size_t begin, end;
};

class TableReader {
public:
  TableReader(const TextFile &file, const FoundTable &table)
      : file(file), table(table), builder(table.layout->format) {}
  Expected<Trace> read();

private:
  using Cells = std::array<const CsvCell *, 6>;
  void findDecimalMark(ArrayRef<Cells> rows);
  Error readNumber(const Cells &cells, size_t column, int64_t &number) const;
  Error addEvent(const Cells &cells);
  Error addTotal(const Cells &cells);

  const TextFile &file;
  const FoundTable &table;
  TraceBuilder builder;
  SmallVector<size_t> numericColumns{1, 2};
  /// Of ten, from each column's unit to nanoseconds.
  std::array<int, 6> exponents{};
  /// Unset if no cell shows it.
  std::optional<char> decimalMark;
};
} // namespace

/// Traces first: where a file has both, they say more.
static constexpr TableLayout layouts[] = {
    {TraceFormat::NsysTrace, {"Name", "Start", "Duration"}, {"Device", "Strm"}},
    {TraceFormat::RocprofTrace,
     {"Kernel_Name", "Start_Timestamp", "End_Timestamp"},
     {"Agent_Id", "Queue_Id", "Stream_Id"}},
    {TraceFormat::NsysSummary,
     {"Name", "Total Time", "Instances"},
     {"Min", "Max"}},
    {TraceFormat::RocprofSummary,
     {"Name", "TotalDurationNs", "Calls"},
     {"MinNs", "MaxNs"}}};

static bool matchHeader(StringRef line, FoundTable &table) {
  for (StringRef cell : llvm::split(line, table.separator)) {
    cell = cell.trim().trim('"').trim();
    StringRef title = cell.split('(').first.rtrim();
    // nsys has tables of the host's calls with the same columns.
    if (title == "Pid" || title == "Range")
      return false;
    for (size_t index : llvm::seq(6)) {
      StringRef wanted = index < 3 ? table.layout->required[index]
                                   : table.layout->optional[index - 3];
      if (!wanted.empty() && title.equals_insensitive(wanted))
        table.titles[index] = cell;
    }
  }
  return !llvm::is_contained(ArrayRef(table.titles).take_front(3), "");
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
      if (!line.contains_insensitive(layout.required[1]))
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
      if (line.contains("  " + layout.required[2].str()) || line.contains('|'))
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

/// Unset unless `text` can have that decimal mark, and groups of three.
static std::optional<std::string> normalize(StringRef text, char decimalMark) {
  auto [whole, fraction] = text.split(decimalMark);
  std::string digits = whole.take_while(llvm::isDigit).str();
  bool canGroup = !digits.empty() && digits.size() <= 3 && digits[0] != '0';
  for (whole = whole.drop_front(digits.size()); !whole.empty();) {
    if (!canGroup ||
        llvm::none_of(
            ArrayRef<StringRef>(
                {",", ".", " ", "'", "\u2019", "\u00A0", "\u202F"}),
            [&](StringRef gap) { return whole.consume_front(gap); }) ||
        whole.take_while(llvm::isDigit).size() != 3)
      return std::nullopt;
    digits += whole.take_front(3);
    whole = whole.drop_front(3);
  }
  // An exponent is a spreadsheet's, which has dropped digits.
  if (text.empty() || !llvm::all_of(fraction, llvm::isDigit))
    return std::nullopt;
  return digits + "." + fraction.str();
}

void TableReader::findDecimalMark(ArrayRef<Cells> rows) {
  for (const Cells &cells : rows) {
    for (size_t column : numericColumns) {
      StringRef text = cells[column]->text;
      if (text.find_first_of(",.") == StringRef::npos)
        continue;
      bool byPoint = normalize(text, '.').has_value();
      if (byPoint != normalize(text, ',').has_value()) {
        decimalMark = byPoint ? '.' : ',';
        return;
      }
    }
  }
  if (table.separator == ',')
    decimalMark = '.';
}

Error TableReader::readNumber(const Cells &cells, size_t column,
                              int64_t &number) const {
  const CsvCell &cell = *cells[column];
  std::optional<std::string> plain =
      normalize(cell.text, decimalMark.value_or('.'));
  if (!decimalMark && plain && plain != normalize(cell.text, ',')) {
    // Counts and nanoseconds are whole, so there the mark can only group.
    if (exponents[column])
      return file.errorAt(cell.offset,
                          "cannot tell whether '" + cell.text +
                              "' has a decimal mark or a thousands "
                              "separator; export times in ns");
    if (StringRef(cell.text).contains('.'))
      plain = normalize(cell.text, ',');
  }
  std::optional<int64_t> value =
      plain ? parseScaled(*plain, exponents[column]) : std::nullopt;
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
  if (Error error = readNumber(cells, 1, event.start))
    return error;
  if (Error error = readNumber(cells, 2, event.duration))
    return error;
  auto getText = [&](size_t column) {
    return cells[column] ? StringRef(cells[column]->text) : "";
  };
  if (table.layout->format == TraceFormat::RocprofTrace)
    event.duration -= event.start;
  else if (builder.trace.deviceName.empty() && getText(3).contains(" ("))
    builder.trace.deviceName = getText(3).rsplit(" (").first;
  if (event.duration < 0)
    return file.errorAt(cells[2]->offset, "this kernel ends before it starts");
  event.name = builder.addName(getText(0));
  event.track = builder.addTrack(getText(3), getText(cells[4] ? 4 : 5));
  if (!builder.addEvent(event))
    return file.errorAt(cells[0]->offset, TraceBuilder::describeLimits());
  return Error::success();
}

Error TableReader::addTotal(const Cells &cells) {
  Durations sum;
  std::array numbers{&sum.total, &sum.calls, &sum.min, &sum.max};
  for (auto [column, number] : llvm::zip(numericColumns, numbers))
    if (Error error = readNumber(cells, column, *number))
      return error;
  if (sum.calls == 0)
    return file.errorAt(cells[2]->offset,
                        "a kernel must have run at least once");
  if (!builder.addTotal(builder.addName(cells[0]->text), sum))
    return file.errorAt(cells[0]->offset, TraceBuilder::describeLimits());
  return Error::success();
}

Expected<Trace> TableReader::read() {
  bool isSummary = builder.trace.isSummary();
  if (isSummary)
    numericColumns.append({3, 4});
  for (size_t column : numericColumns) {
    std::optional<int> exponent = getExponent(table.titles[column]);
    if (table.titles[column].empty())
      return file.errorAt(table.begin, "expected a column " +
                                           table.layout->optional[column - 3]);
    if (!exponent)
      return file.errorAt(table.begin, "the unit of '" +
                                           abbreviate(table.titles[column]) +
                                           "' is not ns, us, ms or s");
    exponents[column] = *exponent;
  }

  SmallVector<StringRef> titles(table.titles.begin(), table.titles.end());
  llvm::erase(titles, "");
  auto found = readCsv({file.path, file.text.substr(0, table.end)}, titles);
  if (!found)
    return llvm::handleErrors(found.takeError(), [&](InputError &error) {
      bool isCut =
          error.position.line == file.positionOf(file.text.size()).line;
      return inputError(error.file, error.position,
                        (isCut ? "the trace is truncated: " : "") +
                            error.cause);
    });
  std::vector<Cells> rows;
  for (const std::vector<CsvCell> &row : *found) {
    Cells cells{};
    const CsvCell *next = row.data();
    for (auto [cell, title] : llvm::zip_equal(cells, table.titles))
      cell = title.empty() ? nullptr : next++;
    if (cells[0]->text.empty())
      return file.errorAt(cells[0]->offset, "this kernel has no name");
    // Copies and memsets are in brackets; files that were joined repeat titles.
    if (cells[0]->text[0] != '[' && cells[1]->text != table.titles[1])
      rows.push_back(cells);
  }

  findDecimalMark(rows);
  for (const Cells &cells : rows)
    if (Error error = isSummary ? addTotal(cells) : addEvent(cells))
      return error;
  if (!StringRef("\r\n").contains(file.text[table.end - 1]))
    builder.trace.warnings.emplace_back(
        "The last line has no end, so the trace may be truncated.");
  return builder.finish();
}

Expected<Trace> rlx::readKernelTable(const TextFile &file) {
  Expected<FoundTable> table = findTable(file);
  return table ? TableReader(file, *table).read() : table.takeError();
}
