//===- Csv.h - Checked reading of CSV -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_SUPPORT_CSV_H
#define RLX_SUPPORT_CSV_H

#include "Rlx/Support/Files.h"

#include <optional>
#include <vector>

namespace rlx {

struct CsvCell {
  /// Without quotes, or blanks around it.
  std::string text;
  /// Into the file.
  size_t offset;
};

/// The whole header that `readCsv` would find, if any.
std::optional<std::vector<CsvCell>> findCsvHeader(const TextFile &file,
                                                  ArrayRef<StringRef> columns);

/// For each row below the header that is not blank, its cells under `columns`.
/// The header is the first row that has them all, in any case and order,
/// between commas, semicolons or tabs.
Expected<std::vector<std::vector<CsvCell>>>
readCsv(const TextFile &file, ArrayRef<StringRef> columns);

} // namespace rlx

#endif // RLX_SUPPORT_CSV_H
