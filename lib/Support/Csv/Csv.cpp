//===- Csv.cpp - Checked reading of CSV -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Csv.h"
#include "CsvCells.h"

using namespace rlx;
using Row = std::vector<CsvCell>;

/// Reads the row at `at`, and moves past it. Unset if a quote never closes.
/// All that is beyond the limit of columns becomes one cell.
static std::optional<Row> takeRow(StringRef text, size_t &at, char separator) {
  Row row{{"", at}};
  bool isQuoted = false;
  while (at < text.size()) {
    char c = text[at++];
    std::string &cell = row.back().text;
    if (c == '"' && isQuoted && text.substr(at).starts_with("\""))
      cell += text[at++];
    else if (c == '"' && (isQuoted || StringRef(cell).trim().empty()))
      isQuoted = !isQuoted;
    else if (!isQuoted && c == separator &&
             std::ssize(row) <= limits::csvColumns)
      row.push_back({"", at});
    else if (!isQuoted && (c == '\n' || c == '\r'))
      break;
    else
      cell += c;
  }
  for (CsvCell &cell : row)
    cell.text = StringRef(cell.text).trim().str();
  return isQuoted ? std::nullopt : std::optional(std::move(row));
}

Row rlx::splitCsvLine(StringRef line, char separator) {
  size_t at = 0;
  return takeRow(line, at, separator).value_or(Row());
}

static auto isNamed(StringRef name) {
  return
      [=](const CsvCell &cell) { return name.equals_insensitive(cell.text); };
}

static bool isBlank(ArrayRef<CsvCell> cells) {
  return llvm::all_of(cells, isNamed(""));
}

static Expected<std::vector<Row>> readBody(const TextFile &file, size_t at,
                                           char separator, const Row &header,
                                           ArrayRef<StringRef> columns) {
  auto failAsTooWide = [&](const Row &row) {
    return file.errorAt(row.front().offset,
                        "this row is wider than the limit of " +
                            Twine(limits::csvColumns) + " cells");
  };
  if (std::ssize(header) > limits::csvColumns)
    return failAsTooWide(header);
  SmallVector<size_t> indices;
  for (StringRef name : columns) {
    if (llvm::count_if(header, isNamed(name)) > 1)
      return file.errorAt(header.front().offset,
                          "two columns are named " + name);
    indices.push_back(llvm::find_if(header, isNamed(name)) - header.begin());
  }
  std::vector<Row> rows;
  while (at < file.text.size()) {
    size_t start = at;
    std::optional<Row> row = takeRow(file.text, at, separator);
    if (!row)
      return file.errorAt(start, "a quote is never closed");
    if (std::ssize(*row) > limits::csvColumns)
      return failAsTooWide(*row);
    if (isBlank(*row))
      continue;
    if (row->size() <= *llvm::max_element(indices) ||
        !isBlank(
            ArrayRef(*row).drop_front(std::min(row->size(), header.size()))))
      return file.errorAt(start, "the header has " + Twine(header.size()) +
                                     " cells, but this row " +
                                     Twine(row->size()));
    rows.emplace_back();
    for (size_t index : indices)
      rows.back().push_back((*row)[index]);
  }
  return rows;
}

/// Leaves `at` below the header, and `separator` at the one that it uses.
static std::optional<Row> takeHeader(StringRef text,
                                     ArrayRef<StringRef> columns, size_t &at,
                                     char &separator) {
  for (char candidate : {',', ';', '\t'}) {
    separator = candidate;
    for (at = 0; at < text.size();) {
      std::optional<Row> row = takeRow(text, at, separator);
      if (row && llvm::all_of(columns, [&](StringRef name) {
            return llvm::any_of(*row, isNamed(name));
          }))
        return row;
    }
  }
  return std::nullopt;
}

std::optional<Row> rlx::findCsvHeader(const TextFile &file,
                                      ArrayRef<StringRef> columns) {
  size_t at = 0;
  char separator = 0;
  return takeHeader(file.text, columns, at, separator);
}

Expected<std::vector<Row>> rlx::readCsv(const TextFile &file,
                                        ArrayRef<StringRef> columns) {
  size_t at = 0;
  char separator = 0;
  if (std::optional<Row> header = takeHeader(file.text, columns, at, separator))
    return readBody(file, at, separator, *header, columns);
  return inputError(file.path, Position{1, 1},
                    "expected a header with the columns " +
                        llvm::join(columns, ", "));
}
