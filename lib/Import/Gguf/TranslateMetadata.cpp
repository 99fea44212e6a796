//===- TranslateMetadata.cpp - GGUF metadata as a config ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "TranslateMetadata.h"

#include <cmath>

using namespace rlx;
namespace json = llvm::json;

namespace {
/// A value for a config, which is null if the header has none.
struct Found {
  explicit operator bool() const { return value.kind() != json::Value::Null; }

  json::Value value = nullptr;
  /// The key at which a fault of the value belongs.
  std::string origin;
};

/// Evaluates the sources that data/gguf gives for each value.
class Translator {
public:
  explicit Translator(const GgufModel &model)
      : model(model), values(model.mergeTables("values")),
        unsetAtZero(model.mergeLists("unset_at_zero")) {}

  Translation run();

private:
  /// Takes the key as read.
  Field take(StringRef key);
  json::Value translate(const Field &value, const Field &table);
  json::Value unify(const Field &list);
  Found readKey(StringRef key);
  Found calculate(StringRef expression);
  json::Value listLayers(const Field &source);
  Found readTable(const Field &source);
  /// The first of the sources that has a value.
  Found evaluate(const Field &sources);

  json::Object readRope(StringRef table, StringRef path);
  void addRope();
  void addOtherKeys();

  const GgufModel &model;
  std::map<StringRef, Field> values;
  llvm::StringSet<> unsetAtZero, readKeys;
  /// Without those of draft heads.
  int64_t layers = 0;
  Translation result;
};
} // namespace

Field Translator::take(StringRef key) {
  Field field = model[key];
  readKeys.insert(field.getPath());
  return unsetAtZero.contains(key) && isOff(field) ? field.ignored() : field;
}

/// A value that the table lacks stays, for the importer to ask about.
json::Value Translator::translate(const Field &value, const Field &table) {
  if (value.isList()) {
    std::vector<Field> items = value.items();
    // It may go on to the layers of the draft heads.
    if (model["block_count"].spelling() == std::to_string(items.size()))
      items.erase(items.begin() + std::min(layers, std::ssize(items)),
                  items.end());
    return json::Array(llvm::map_range(
        items, [&](const Field &item) { return translate(item, table); }));
  }
  std::string name = value.isText() ? value.text().str() : value.spelling();
  // A list of flags may be stored as integers.
  if (table["true"] && (name == "0" || name == "1"))
    name = name == "1" ? "true" : "false";
  return table[name] ? table[name].copy() : json::Value(name);
}

/// A size may be given for each layer, with 0 where the layer lacks the block.
json::Value Translator::unify(const Field &list) {
  std::vector<Field> sizes = list.items();
  llvm::erase_if(sizes, isOff);
  if (sizes.empty())
    return nullptr;
  if (!llvm::all_equal(llvm::map_range(
          sizes, [](const Field &size) { return size.spelling(); })))
    result.findings.ask(
        {QuestionKind::Value,
         list.getPath().str(),
         (list.getPath() + " is the list " + list.spelling() + ", of which " +
          sizes.front().spelling() + " is taken for every layer.")
             .str(),
         "sizes that differ by layer",
         {"*"}});
  return sizes.front().copy();
}

/// As llama.cpp reads a period: each layer slides but the last of a period.
static json::Array listSlidingLayers(int64_t period, int64_t layers,
                                     const Field &names) {
  json::Array types;
  for (int64_t layer = 1; layer <= layers; ++layer)
    types.push_back(
        names[period == 0 || layer % period != 0 ? "true" : "false"].copy());
  return types;
}

Found Translator::readKey(StringRef key) {
  Field field = take(key);
  Found found{field.copy(), field.getPath().str()};
  auto table = values.find(key);
  if (key == "attention.sliding_window_pattern" && field.isNumber())
    found.value = listSlidingLayers(field.integer(0, limits::layers), layers,
                                    table->second);
  else if (field && table != values.end())
    found.value = translate(field, table->second);
  else if (field.isList())
    found.value = unify(field);
  return found;
}

/// Takes `a`, `a - b` or `a / b`, where `b` may be a number.
Found Translator::calculate(StringRef expression) {
  auto [first, rest] = expression.split(' ');
  auto [sign, second] = rest.split(' ');
  if (rest.empty())
    return readKey(first);
  double literal = 0;
  bool isLiteral = !second.getAsDouble(literal);
  if (!model[first] || (!isLiteral && !model[second]))
    return {nullptr, model[first].getPath().str()};

  Found left = readKey(first);
  std::optional<double> a = left.value.getAsNumber();
  std::optional<double> b =
      isLiteral ? literal : readKey(second).value.getAsNumber();
  if (!a || !b)
    model[a ? second : first].expected("a number");
  double value = sign == "-" ? a.value_or(0) - b.value_or(0)
                             : a.value_or(0) / b.value_or(1);
  return {std::isfinite(value) ? json::Value(value) : nullptr,
          (left.origin + " " + sign + " " + second).str()};
}

json::Value Translator::listLayers(const Field &source) {
  std::vector<Field> signs = source["layers"].items();
  json::Array types;
  for (int64_t layer = 0; layer < layers; ++layer) {
    auto shown = llvm::find_if(signs, [&](const Field &sign) {
      return model.hasTensor(layer, sign.items().front().text());
    });
    types.push_back(
        (shown == signs.end() ? source["otherwise"] : shown->items().back())
            .copy());
  }
  return types;
}

Found Translator::readTable(const Field &source) {
  if (source["text"])
    return {source["text"].copy()};
  if (source["layers"])
    return {layers ? listLayers(source) : nullptr, "the types of the layers"};
  if (Field name = source["tensor"]) {
    const GgufTensor *tensor = model.findTensor(name.text());
    int64_t axis = source["axis"].integer(0, limits::dimension);
    if (!tensor || axis >= std::ssize(tensor->shape))
      return {};
    return {tensor->shape[axis], "a dimension of " + tensor->name};
  }

  Field field = take(source["key"].orElse(source["varies"]).text());
  std::vector<Field> items = field.oneOrMany();
  if (items.empty())
    return {nullptr, field.getPath().str()};
  if (source["varies"])
    return {items.front().spelling() != items.back().spelling(),
            field.getPath().str()};
  return {(source["layer"].number() < 0 ? items.back() : items.front()).copy(),
          field.getPath().str()};
}

Found Translator::evaluate(const Field &sources) {
  Found first;
  for (const Field &source : sources.oneOrMany()) {
    // A converter may write an older key beside the newer, so all are read.
    Found found = source.isText()    ? calculate(source.text())
                  : source.isTable() ? readTable(source)
                                     : Found{source.copy()};
    if (!first && (found || first.origin.empty()))
      first = std::move(found);
  }
  return first;
}

json::Object Translator::readRope(StringRef table, StringRef path) {
  json::Object rope;
  for (const auto &[key, sources] : model.mergeTables(table)) {
    Found found = evaluate(sources);
    if (!found)
      continue;
    rope[key.str()] = std::move(found.value);
    result.origins[(path + "." + key).str()] = found.origin;
  }
  return rope;
}

void Translator::addRope() {
  constexpr StringRef key = "rope_parameters";
  json::Object rope;
  if (model.lookUp("sliding_rope")) {
    for (auto [table, type] : {std::pair("rope", "full_attention"),
                               {"sliding_rope", "sliding_attention"}})
      rope[type] = readRope(table, (key + "." + type).str());
  } else {
    rope = readRope("rope", key);
  }
  result.set(key, std::move(rope), model["rope"].getPath());
  if (Field scale = model.lookUp("query_scale");
      scale && !isOff(model[scale.text()]))
    result.queryScaleKey = model[scale.text()].getPath();
}

void Translator::addOtherKeys() {
  for (const auto &entry : model.mergeLists("inert"))
    take(entry.getKey());
  for (const auto &[key, sources] : model.mergeTables("equal")) {
    if (!model[key])
      continue;
    json::Value stated = model[key].copy(), wanted = evaluate(sources).value;
    if (stated == wanted)
      take(key);
  }

  GlobList inert(model.lookUp("inert_metadata"));
  Field metadata = model.getDocument().root();
  for (StringRef key : metadata.keys())
    if (!readKeys.contains(key) && !inert.matches(key))
      // No key of a config has a dot, so none of these is taken for one.
      result.config[key.contains('.') ? key.str() : ("metadata." + key).str()] =
          metadata[key].copy();
}

Translation Translator::run() {
  for (const Field &entry : model.getEntries())
    result.refine(entry);
  std::map<StringRef, Field> config = model.mergeTables("config");
  // The importer reports a count that is out of range.
  double count =
      evaluate(config.at("num_hidden_layers")).value.getAsNumber().value_or(0);
  layers = count >= 0 && count <= limits::layers ? std::llround(count) : 0;

  for (const auto &[key, sources] : config) {
    if (Found found = evaluate(sources))
      result.set(key, std::move(found.value), found.origin);
    else if (!found.origin.empty())
      result.origins[key] = found.origin;
  }
  addRope();
  addOtherKeys();
  return std::move(result);
}

Translation rlx::translateMetadata(const GgufModel &model) {
  return Translator(model).run();
}
