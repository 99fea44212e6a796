//===- CsvCells.h - Rows and numbers as spreadsheets save them ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_CSV_CSVCELLS_H
#define RLX_LIB_SUPPORT_CSV_CSVCELLS_H

#include "Rlx/Support/Csv.h"

namespace rlx {

/// The cells of one line. There are none if a quote in it is never closed.
std::vector<CsvCell> splitCsvLine(StringRef line, char separator);

/// Reads numbers with grouped digits, and with a decimal point or comma.
class CsvNumbers {
public:
  /// Where no cell shows the decimal mark, a point is taken to be one if
  /// `prefersPoint`, as it is in the tables whose format is our own.
  CsvNumbers(const TextFile &file, bool prefersPoint)
      : file(file), prefersPoint(prefersPoint) {}

  /// Learns the decimal mark. Call it on every number before reading any.
  void observe(const CsvCell &cell);

  /// The cell as digits, a point and more digits, or empty if it is no such
  /// number. Fails if it could be either of two numbers.
  Expected<std::string> normalize(const CsvCell &cell, bool isWhole) const;
  /// As above, but also takes signs, exponents and `nan`.
  Expected<std::optional<double>> read(const CsvCell &cell,
                                       bool isWhole = false) const;

private:
  const TextFile &file;
  bool prefersPoint;
  bool isCommaSeparated = false;
  std::optional<char> shownMark;
};

} // namespace rlx

#endif // RLX_LIB_SUPPORT_CSV_CSVCELLS_H
