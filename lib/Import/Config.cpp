//===- Config.cpp - A config.json, read as its model type reads it --------===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"

#include "llvm/Support/GlobPattern.h"

using namespace rlx;

/// Whether a value switches nothing on.
static bool isOff(const Field &field) {
  return !field ||
         llvm::is_contained({"false", "0", "[]", "{}"}, field.spelling());
}

Field Config::find(const Field &table, StringRef key) {
  std::vector<Field> spellings =
      architecture.lookUp("spellings", key).oneOrMany();
  if (spellings.empty()) {
    readKeys.insert(key);
    return table[key];
  }
  std::optional<Field> found;
  for (const Field &spelling : spellings) {
    auto [name, member] = spelling.text().split('.');
    Field field = member.empty() ? table[name] : table[name][member];
    if (!found || (!*found && (field || field.isNull())))
      found = field;
    // A spelling that disagrees stays unread, and so is reported.
    if (field.spelling() == found->spelling())
      readKeys.insert(name);
  }
  return *found;
}

Field Config::written(StringRef key) {
  return architecture.reads(key) ? find(text, key) : text[key].ignored();
}

Field Config::inherited(StringRef key) {
  Field field = written(key);
  return field ? field : find(outer, key);
}

Field Config::operator[](StringRef key) {
  if (Field fixed = architecture.lookUp("fixed", key)) {
    if (text[key].spelling() == fixed.spelling())
      readKeys.insert(key);
    return fixed;
  }
  Field field = written(key);
  Field fallback = architecture.lookUp("defaults", key);
  if (field || !fallback)
    return field;
  if (!isOff(fallback) || isGeneric())
    defaultsTaken[key.str()] = fallback.spelling();
  return fallback;
}

Field Config::nullable(StringRef key) {
  Field field = written(key);
  return field.isNull() && !architecture.lookUp("fixed", key) ? field
                                                              : (*this)[key];
}

int64_t Config::count(StringRef key, int64_t max) {
  Field field = (*this)[key];
  return field ? field.integer(0, max) : 0;
}

std::optional<double> Config::positive(StringRef key) {
  Field field = nullable(key);
  return field ? std::optional(field.positiveNumber()) : std::nullopt;
}

int64_t Config::dimension(StringRef key, int64_t max) {
  Field field = (*this)[key];
  return record(key, (field ? field : find(text, key)).integer(1, max));
}

int64_t Config::dimensionOr(StringRef key, int64_t absent) {
  Field field = (*this)[key];
  return field && field.spelling() != "\"auto\"" ? dimension(key)
                                                 : record(key, absent);
}

void Config::fail(StringRef key, const Twine &cause) {
  find(text, key).fail(cause);
}

int64_t Config::multiply(StringRef key, int64_t a, int64_t b) {
  if (a * b <= limits::dimension)
    return a * b;
  fail(key, Twine(a) + " x " + Twine(b) + " is wider than the limit of " +
                Twine(limits::dimension));
  return 1;
}

void Config::requireDivisor(StringRef key, int64_t divisor, int64_t size,
                            StringRef what) {
  if (divisor < 1 || size % divisor != 0)
    fail(key,
         Twine(divisor) + " does not divide the " + Twine(size) + " " + what);
}

std::vector<Field> Config::perLayer(StringRef key, int64_t layers) {
  Field list = (*this)[key];
  std::vector<Field> items = list.items();
  if (items.empty() || std::ssize(items) == layers)
    return items;
  list.expected("one entry for each of the " + Twine(layers) + " layers");
  return {};
}

static void addOnce(std::vector<std::string> &texts, const Twine &text) {
  if (!llvm::is_contained(texts, text.str()))
    texts.push_back(text.str());
}

void Config::assume(const Twine &assumption) {
  addOnce(assumptions, assumption);
}
void Config::warn(const Twine &warning) { addOnce(warnings, warning); }

std::vector<std::string> Config::getAssumptions() const {
  std::vector<std::string> all = assumptions;
  std::vector<std::string> taken;
  for (const auto &[key, value] : defaultsTaken)
    taken.push_back((Twine(key) + " = " + value).str());
  if (!taken.empty())
    all.push_back("Absent keys take the model type's defaults: " +
                  llvm::join(taken, ", ") + ".");
  return all;
}

/// "a = 1, b = 2" for the keys that are `isNews` and match nothing in `lists`.
static std::string spellOtherKeys(const Field &table, ArrayRef<Field> lists,
                                  llvm::function_ref<bool(StringRef)> isNews) {
  std::vector<llvm::GlobPattern> known;
  for (const Field &list : lists)
    for (const Field &item : list.items())
      if (auto glob =
              llvm::expectedToOptional(llvm::GlobPattern::create(item.text())))
        known.push_back(std::move(*glob));
  std::vector<std::string> others;
  for (StringRef key : table.keys())
    if (isNews(key) &&
        llvm::none_of(known, [&](const auto &glob) { return glob.match(key); }))
      others.push_back(abbreviate(key) + " = " + table[key].spelling());
  return llvm::join(others, ", ");
}

void Config::warnOfOtherKeys(const Field &table, StringRef list) {
  std::string others =
      spellOtherKeys(table, architecture.getLists(list),
                     [&](StringRef key) { return !isOff(table[key]); });
  if (!others.empty())
    warn("These keys of " + table.getPath() + " were not read: " + others +
         ".");
}

std::vector<std::string> Config::getWarnings() const {
  std::string unread = spellOtherKeys(
      text, architecture.getLists("inert_keys"), [&](StringRef key) {
        // Of an unknown model, even a switch that is off may be news.
        return !readKeys.contains(key) &&
               (isGeneric() ? bool(text[key]) : !isOff(text[key]));
      });
  std::vector<std::string> all = warnings;
  if (!unread.empty())
    all.push_back("These keys were not read, and may change the structure: " +
                  unread + ".");
  return all;
}
