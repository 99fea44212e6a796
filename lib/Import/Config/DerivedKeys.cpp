//===- DerivedKeys.cpp - Keys that an architecture works out from others --===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"

using namespace rlx;

void Config::enterLayer(std::optional<Layer> entered) {
  layer = std::move(entered);
  enterBlock("");
}

void Config::enterBlock(StringRef name) {
  block = name;
  derived.clear();
}

Expression::Value Config::lookUpName(StringRef name) {
  if (name == "block")
    return block.str();
  if (layer && name == "layer")
    return static_cast<double>(layer->number);
  if (layer && name == "layer_type")
    return layer->type;
  if (layer && name == "peers")
    return layer->peers;
  // A config's explicit null often switches off what is on by default.
  if (name.consume_front(Expression::nullPrefix))
    return find(text, name).isNull();
  if (auto [table, member] = name.split('.'); !member.empty())
    if (std::optional<Field> value = derive(table))
      return Expression::view((*value)[member].getValue());
  std::optional<Field> value = derive(name);
  if (Field fixed = architecture.lookUp("fixed", name); fixed && !value)
    value = fixed;
  return Expression::view(
      (value ? *value : orDefault(name, find(text, name))).getValue());
}

Field Config::evaluate(const Field &formula, const Field &place) {
  if (!formula.isText())
    return formula;
  auto [entry, isNew] = parsed.try_emplace(formula.text());
  Expression &expression = entry->second;
  if (isNew) {
    if (Error error = Expression::parse(formula.text()).moveInto(expression))
      formula.fail(llvm::toString(std::move(error)));
    // A key in a branch that is not taken is understood all the same.
    expression.forEachName([&](StringRef name) { find(text, name); });
  }

  if (depth == limits::nesting) {
    formula.fail("depends on more formulas in a row than the limit of " +
                 Twine(limits::nesting));
    return place.ignored();
  }
  ++depth;
  Expected<Expression::Value> value =
      expression.evaluate([&](StringRef name) { return lookUpName(name); });
  --depth;
  if (value)
    return place.holding(Expression::toJson(*value));
  place.fail("cannot be worked out as " + abbreviate(formula.text()) + ": " +
             llvm::toString(value.takeError()));
  return place.ignored();
}

std::optional<Field> Config::derive(StringRef key) {
  Field formula = architecture.findFormula(key);
  if (!formula)
    return std::nullopt;
  // Within its own formula, a key stands for what the config says.
  auto [entry, isNew] = derived.try_emplace(key);
  std::optional<Field> &value = entry->second;
  if (!isNew)
    return value;
  if (Field result = evaluate(formula, text[key])) {
    value = result;
    // A config that says otherwise leaves the key unread, and so is reported.
    if (text[key].spelling() == result.spelling())
      readKeys.insert(result.getPath());
  }
  return value;
}

void Config::checkExpectations() {
  for (StringRef key : architecture.getKeys("expects")) {
    Field formula = architecture.lookUp("expects", key);
    if (!Expression::isTrue(
            Expression::view(evaluate(formula, text[key]).getValue())))
      ask(QuestionKind::Value, key,
          key + " is not as this model type is taken to have it, which is: " +
              formula.text() + ".");
  }
}
