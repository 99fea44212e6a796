//===- Config.cpp - A config.json, read as its model type reads it --------===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"

using namespace rlx;

Field Config::find(const Field &table, StringRef key) {
  auto get = [&](StringRef spelling) {
    auto [name, member] = spelling.split('.');
    Field field = table[name];
    if (setAsideKeys.contains(field.getPath()))
      field = field.ignored();
    return member.empty() ? field : field[member];
  };
  std::vector<std::string> spellings =
      readTexts(architecture.lookUp("spellings", key).oneOrMany());
  if (spellings.empty())
    spellings.push_back(key.str());

  std::optional<Field> found;
  for (StringRef spelling : spellings) {
    Field field = get(spelling);
    if (!found || (!*found && (field || field.isNull())))
      found = field;
    // A spelling that disagrees stays unread, and so is reported.
    if (field.spelling() == found->spelling())
      readKeys.insert(field.getPath());
  }
  if (*found || !guessed)
    return *found;

  for (const Field &spelling : architecture.lookUp("guesses", key).items()) {
    if (Field field = get(spelling.text())) {
      readKeys.insert(field.getPath());
      ask(QuestionKind::Key, spelling.text(),
          spellFields(field, table.getPath()) + " is taken to be " + key + ".");
      return field;
    }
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
  if (std::optional<Field> value = derive(key))
    return *value;
  if (Field fixed = architecture.lookUp("fixed", key))
    return fixed;
  return orDefault(key, written(key));
}

Field Config::orDefault(StringRef key, const Field &stated) {
  Field fallback = architecture.lookUp("defaults", key);
  if (stated || !fallback)
    return stated;
  if (!isOff(fallback) || isGeneric())
    defaultsTaken[key.str()] = fallback.spelling();
  return fallback;
}

Field Config::nullable(StringRef key) {
  Field field = written(key);
  return field.isNull() && !architecture.lookUp("fixed", key) && !derive(key)
             ? field
             : (*this)[key];
}

Field Config::choice(StringRef key,
                     llvm::function_ref<bool(StringRef)> isKnown) {
  Field usual = (*this)[key], stated = text[key];
  if (!stated.isText() || isKnown(stated.text()))
    return usual;
  readKeys.insert(stated.getPath());
  return stated;
}

Field Config::takeOne(const Field &size) {
  if (!guessed || !size.isList() || size.items().empty())
    return size;
  ask(QuestionKind::Value, nameKey(size),
      nameKey(size) + " is the list " + size.spelling() +
          ", whose first entry is taken for every layer.");
  return size.items().front();
}

int64_t Config::count(StringRef key, int64_t max) {
  Field field = takeOne((*this)[key]);
  return field ? field.integer(0, max) : 0;
}

std::optional<double> Config::positive(StringRef key) {
  Field field = nullable(key);
  return field ? std::optional(field.positiveNumber()) : std::nullopt;
}

int64_t Config::dimension(StringRef key, int64_t max) {
  Field field = takeOne((*this)[key]);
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
  if (std::ssize(items) > layers && flag("lists_cover_draft"))
    items.erase(items.begin() + layers, items.end());
  if (items.empty() || std::ssize(items) == layers)
    return items;
  list.expected("one entry for each of the " + Twine(layers) + " layers");
  return {};
}

std::string Config::nameKey(const Field &field) const {
  StringRef path = field.getPath();
  if (!text.getPath().empty() && path.consume_front(text.getPath()))
    path.consume_front(".");
  return abbreviate(path.ends_with("]") ? path.rsplit('[').first : path);
}

void Config::ask(QuestionKind kind, StringRef key, const Twine &detail) {
  Question question{kind, key.str(), detail.str(), "other keys"};
  getHints().classify(key, question);
  findings.ask(std::move(question));
}

Unknown Config::askOfValue(const Field &value, StringRef noun,
                           StringRef consequence) {
  std::string what =
      value.isText() ? abbreviate(value.text()) : value.spelling();
  Question question{QuestionKind::Value, nameKey(value) + "=" + what,
                    ("The " + noun + " '" + what + "' is unknown" +
                     (consequence.empty() ? "" : ", and ") + consequence + ".")
                        .str(),
                    noun.str()};
  getHints().classify(nameKey(value), question);
  findings.ask(question);
  return {what, question.name};
}

void Config::setAside(const Field &field, StringRef cause) {
  setAsideKeys.insert(field.getPath());
  readKeys.insert(field.getPath());
  ask(QuestionKind::Value, nameKey(field),
      nameKey(field) + " could not be read, and is left out: " + cause + ".");
}

std::vector<Field> Config::findLookalikes(StringRef key) {
  return getHints().findLookalikes(key, findUnread());
}
