//===- CsvNumbers.cpp - Numbers as spreadsheets save them -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CsvCells.h"

using namespace rlx;

/// Unset unless `text` can have that decimal mark, and groups of three.
static std::optional<std::string> normalizeAs(StringRef text,
                                              char decimalMark) {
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

void CsvNumbers::observe(const CsvCell &cell) {
  isCommaSeparated |= cell.offset > 0 && file.text[cell.offset - 1] == ',';
  if (shownMark || cell.text.find_first_of(",.") == std::string::npos)
    return;
  bool byPoint = normalizeAs(cell.text, '.').has_value();
  if (byPoint != normalizeAs(cell.text, ',').has_value())
    shownMark = byPoint ? '.' : ',';
}

Expected<std::string> CsvNumbers::normalize(const CsvCell &cell,
                                            bool isWhole) const {
  std::optional<std::string> plain =
      normalizeAs(cell.text, shownMark.value_or('.'));
  bool hasPoint = llvm::is_contained(cell.text, '.');
  if (shownMark || (isCommaSeparated && hasPoint) || !plain ||
      plain == normalizeAs(cell.text, ','))
    return plain.value_or("");
  // In a whole number, the mark can only group digits.
  if (isWhole)
    return normalizeAs(cell.text, hasPoint ? ',' : '.').value_or("");
  if (hasPoint && prefersPoint)
    return *plain;
  return file.errorAt(cell.offset,
                      "cannot tell whether '" + cell.text +
                          "' has a decimal mark or a thousands separator; "
                          "export times in ns, or without grouped digits");
}

Expected<std::optional<double>> CsvNumbers::read(const CsvCell &cell,
                                                 bool isWhole) const {
  Expected<std::string> plain = normalize(cell, isWhole);
  if (!plain)
    return plain.takeError();
  if (plain->empty()) {
    *plain = cell.text;
    // A point among decimal commas would be misread either way.
    if (shownMark == ',' && llvm::is_contained(*plain, '.'))
      return std::nullopt;
    if (shownMark == ',')
      llvm::replace(*plain, ',', '.');
  }
  double number = 0;
  return StringRef(*plain).getAsDouble(number) ? std::nullopt
                                               : std::optional(number);
}
