//===- UnreadKeys.cpp - Questions about keys that nobody read -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"

using namespace rlx;

bool Config::isNews(const Field &field) const {
  std::string key = nameKey(field);
  if (architecture.lookUp("inert_values", key).spelling() == field.spelling())
    return false;
  if (Field fixed = architecture.lookUp("fixed", key))
    return field && field.spelling() != fixed.spelling() &&
           !(isOff(field) && isOff(fixed));
  // Of an unknown model, even a switch that is off may be news.
  return !isOff(field) ||
         (field && (isGeneric() || isListed("usually_on", key)));
}

std::vector<Field> Config::findUnread() const {
  GlobList inert(architecture.getLists("inert_keys"));
  llvm::StringSet<> partlyRead;
  for (StringRef path : readKeys.keys())
    partlyRead.insert(path.rsplit('.').first);

  std::vector<Field> unread;
  auto add = [&](const Field &field) {
    if (!readKeys.contains(field.getPath()) && !inert.matches(nameKey(field)))
      unread.push_back(field);
  };
  for (StringRef key : text.keys()) {
    Field field = text[key];
    if (!field.isTable() || !partlyRead.contains(field.getPath()) ||
        readKeys.contains(field.getPath())) {
      add(field);
      continue;
    }
    for (StringRef member : field.keys())
      add(field[member]);
  }
  return unread;
}

/// The layers with an entry other than 0, if this is a number for each layer.
static std::vector<int64_t> findFlaggedLayers(const Field &field,
                                              int64_t layers) {
  std::vector<int64_t> flagged;
  std::vector<Field> items =
      field.isList() ? field.items() : std::vector<Field>();
  if (std::ssize(items) < layers)
    return flagged;
  for (int64_t layer = 0; layer < layers; ++layer)
    if (items[layer].isNumber() && !isOff(items[layer]))
      flagged.push_back(layer);
  return flagged;
}

void Config::askOfUnread(ArrayRef<Field> fields, const Field &table) {
  if (fields.empty())
    return;
  // Keys that share a first word are likely to describe one mechanism.
  auto getStem = [](StringRef key) {
    StringRef word = key.split('_').first;
    return llvm::is_contained({"add", "enable", "is", "max", "n", "num", "use"},
                              word)
               ? StringRef()
               : word;
  };
  llvm::StringMap<int64_t> namesakes;
  for (const Field &field : fields)
    ++namesakes[getStem(nameKey(field))];

  for (const Field &field : fields) {
    std::string key = nameKey(field);
    Question question{QuestionKind::Key, key,
                      key + " = " + field.spelling() + " was not read.",
                      namesakes[getStem(key)] > 1 && !getStem(key).empty()
                          ? (getStem(key) + "_*").str()
                          : "other keys"};
    if (Field fixed = architecture.lookUp("fixed", key)) {
      question.kind = QuestionKind::Value;
      question.name +=
          "=" + (field.isText() ? abbreviate(field.text()) : field.spelling());
      question.detail = key + " is " + field.spelling() +
                        ", but this model type is taken to have " +
                        fixed.spelling() + ".";
    }
    getHints().classify(key, question);
    question.layers = findFlaggedLayers(field, dims["num_hidden_layers"]);
    findings.note(std::move(question));
  }
  bool isNested = !table.getPath().empty() && table.getPath() != text.getPath();
  findings.warn(
      (isNested ? "These keys of " + table.getPath().str() + " were not read: "
                : "These keys were not read, and may change the structure: ") +
      spellFields(fields, table.getPath()) + ".");
}

void Config::askOfOtherKeys(const Field &table, StringRef list,
                            llvm::function_ref<bool(StringRef)> isCandidate) {
  if (!table.isTable())
    return;
  GlobList known(architecture.getLists(list));
  std::vector<Field> others;
  for (StringRef key : table.keys())
    if (!isOff(table[key]) && !known.matches(key) &&
        (!isCandidate || isCandidate(key)))
      others.push_back(table[key]);
  askOfUnread(others, table);
}

void Config::skipBlock(StringRef kind) {
  // In an unknown model, they may show a block that was not recognised.
  if (guessed)
    return;
  for (const Field &key : architecture.lookUp("block_keys", kind).items())
    written(key.text());
}

void Config::finish() {
  std::vector<std::string> taken;
  for (const auto &[key, value] : defaultsTaken)
    taken.push_back((Twine(key) + " = " + value).str());
  if (!taken.empty())
    assume("Absent keys take the model type's defaults: " +
           llvm::join(taken, ", ") + ".");

  // A wrapper may repeat its text config, which then decides.
  if (!text.getPath().empty()) {
    GlobList inert(architecture.getLists("inert_keys"));
    for (const Field &wrapper : {outer, outer["thinker_config"]})
      if (wrapper.getPath() != text.getPath())
        askOfOtherKeys(wrapper, "wrapper_keys", [&](StringRef key) {
          return !text[key] && !inert.matches(key) &&
                 !readKeys.contains(wrapper[key].getPath());
        });
  }
  std::vector<Field> unread = findUnread();
  llvm::erase_if(unread, [&](const Field &field) { return !isNews(field); });
  askOfUnread(unread, text);
}
