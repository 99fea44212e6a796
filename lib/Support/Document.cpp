//===- Document.cpp - Checked reading of JSON and TOML --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Document.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;

bool Field::isFinite() const {
  return value && std::isfinite(value->getAsNumber().value_or(NAN));
}

Field Field::operator[](StringRef key) const {
  if (*this && !isTable())
    expected("a table of keys");
  // Each item below has a copy. A fault there is then placed at this table.
  constexpr size_t longestKept = 256;
  StringRef kept = key.take_front(longestKept);
  return {*document, isTable() ? value->getAsObject()->get(key) : nullptr,
          path.empty() ? kept.str() : llvm::join_items('.', path, kept)};
}

std::vector<StringRef> Field::keys() const {
  std::vector<StringRef> keys;
  if (isTable())
    llvm::append_range(keys, llvm::make_first_range(*value->getAsObject()));
  else if (*this)
    expected("a table of keys");
  llvm::sort(keys);
  return keys;
}

void Field::allowKeys(ArrayRef<StringRef> known) const {
  for (StringRef key : keys())
    if (!llvm::is_contained(known, key) && document->wantsError())
      (*this)[key].fail(unknownName("key", key, known));
}

std::vector<Field> Field::items() const {
  std::vector<Field> items;
  if (isList())
    for (auto [index, item] : llvm::enumerate(*value->getAsArray()))
      items.push_back(
          {*document, &item,
           llvm::join_items("", path, '[', std::to_string(index), ']')});
  else if (*this)
    expected("a list");
  return items;
}

std::vector<Field> Field::oneOrMany() const {
  return *this && !isList() ? std::vector{*this} : items();
}

int64_t Field::integer(int64_t min, int64_t max) const {
  // Through a double, which holds every value in range and cannot overflow.
  if (isNumber()) {
    double number = value->getAsNumber().value_or(NAN);
    if (number >= static_cast<double>(min) &&
        number <= static_cast<double>(max) && number == std::floor(number))
      return static_cast<int64_t>(number);
  }
  expected("an integer from " + Twine(min) + " to " + Twine(max));
  return min;
}

double Field::number() const {
  if (isFinite())
    return *value->getAsNumber();
  expected("a finite number");
  return 1;
}

double Field::positiveNumber() const {
  if (double result = number(); result > 0)
    return result;
  expected("a number above 0");
  return 1;
}

bool Field::boolean() const {
  if (!isBoolean())
    expected("true or false");
  return value && value->getAsBoolean().value_or(false);
}

StringRef Field::text() const {
  if (!isText())
    expected("a string");
  return value ? value->getAsString().value_or("") : "";
}

size_t Field::choice(ArrayRef<StringRef> names) const {
  const auto *found = llvm::find(names, text());
  if (found != names.end())
    return found - names.begin();
  fail(unknownName("value", text(), names));
  return 0;
}

std::string Field::spelling() const {
  if (!value)
    return "nothing";
  if (std::optional<double> number = value->getAsNumber()) {
    std::string text;
    llvm::raw_string_ostream(text) << llvm::format("%.15g", *number);
    return std::isfinite(*number) ? text : "Infinity or NaN";
  }
  return abbreviate(llvm::formatv("{0}", *value).str());
}

void Field::fail(const Twine &cause) const {
  // What is wrong within a value that is wrong itself is no news.
  auto covers = [&](const std::pair<std::string, std::string> &earlier) {
    StringRef rest = path;
    return rest.consume_front(earlier.first) &&
           (rest.empty() || rest.front() == '.' || rest.front() == '[');
  };
  if (!document->firstError)
    document->firstError = {path, cause.str()};
  else if (document->wantsError() && !covers(*document->firstError) &&
           llvm::none_of(document->laterErrors, covers))
    document->laterErrors.emplace_back(path, cause.str());
}

void Field::expected(const Twine &what) const {
  if (value)
    fail("expected " + what + ", found " + spelling());
  else
    fail("missing; expected " + what);
}

std::vector<std::string> rlx::readTexts(ArrayRef<Field> fields) {
  std::vector<std::string> texts;
  for (const Field &field : fields)
    texts.push_back(field.text().str());
  return texts;
}

std::unique_ptr<Document> Document::fromValue(llvm::json::Value value,
                                              Reporter report) {
  std::unique_ptr<Document> document(
      new Document({}, std::move(value), /*locate=*/nullptr));
  document->report = std::move(report);
  return document;
}

Error Document::errorAt(const TextFile &file, Position position,
                        const Twine &cause) {
  constexpr size_t longestQuotedLine = 4000;
  if (file.isWholeFile &&
      file.lineFrom({position.line, 1}).size() <= longestQuotedLine)
    return inputError(file.path, position, cause);
  return unquotedError(file.path, position, cause);
}

bool Document::wantsError() const {
  // Placing each one parses the file again, so a huge file gets fewer.
  constexpr size_t mostErrors = 100, mostBytesParsed = 32 << 20;
  return !firstError ||
         (keepsAllErrors && laterErrors.size() + 1 < mostErrors &&
          (laterErrors.size() + 2) * file.text.size() <= mostBytesParsed);
}

Error Document::takeError() {
  if (!firstError)
    return Error::success();
  auto [path, cause] = std::move(*firstError);
  firstError.reset();
  Error all = errorAt(path, cause);
  for (const auto &[laterPath, laterCause] : std::exchange(laterErrors, {}))
    all = llvm::joinErrors(std::move(all), errorAt(laterPath, laterCause));
  return all;
}

Error Document::errorAt(StringRef path, const Twine &cause) const {
  if (report)
    return report(path, cause);
  // An absent key is reported at the nearest table around it.
  std::optional<Position> position;
  for (StringRef place = path; !position && !place.empty();) {
    position = locate(file, place);
    size_t last = place.find_last_of(".[");
    place = place.take_front(last == StringRef::npos ? 0 : last);
  }
  return errorAt(file, position.value_or(Position{1, 1}),
                 (path.empty() ? "" : abbreviate(path) + ": ") + cause);
}

Field Field::holding(llvm::json::Value other) const {
  return {*document, &document->derived.emplace_front(std::move(other)), path};
}
