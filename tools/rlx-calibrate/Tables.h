//===- Tables.h - Reading timing tables -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TOOLS_RLX_CALIBRATE_TABLES_H
#define RLX_TOOLS_RLX_CALIBRATE_TABLES_H

#include "Rlx/Calibration/Formula.h"
#include "Rlx/Support/Csv.h"

namespace rlx {

struct Timing {
  Problem problem;
  double us = 0;
};

struct TimingTable {
  /// Every column that has a name, as it was given.
  std::vector<std::string> header;
  std::vector<std::vector<CsvCell>> cells;
  /// One for each row of cells.
  std::vector<Timing> timings;
};

/// Recognises the op by the columns. Reads no times.
Expected<TimingTable> readShapes(StringRef path);
/// Also reads the times, and refuses those that `device` cannot have taken.
Expected<TimingTable> readTimings(StringRef path, const Device &device);
/// Fails if the table is of a collective, and `device` has no links.
Error checkLinks(StringRef path, const TimingTable &table,
                 const Device &device);

} // namespace rlx

#endif // RLX_TOOLS_RLX_CALIBRATE_TABLES_H
