//===- Expression.cpp - The value of a formula ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Expression.h"

#include "Rlx/Support/Error.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;
namespace json = llvm::json;
using Value = Expression::Value;
using Compound = Expression::Compound;

Value Expression::view(const json::Value *json) {
  if (!json || json->getAsNull())
    return {};
  if (std::optional<bool> truth = json->getAsBoolean())
    return *truth;
  if (std::optional<double> number = json->getAsNumber())
    return *number;
  if (std::optional<StringRef> text = json->getAsString())
    return text->str();
  return Compound(Compound(), json);
}

json::Value Expression::toJson(const Value &value) {
  if (const auto *truth = std::get_if<bool>(&value))
    return *truth;
  if (const auto *number = std::get_if<double>(&value))
    return *number;
  if (const auto *text = std::get_if<std::string>(&value))
    return *text;
  const auto *compound = std::get_if<Compound>(&value);
  return compound ? **compound : nullptr;
}

bool Expression::isTrue(const Value &value) {
  if (const auto *compound = std::get_if<Compound>(&value)) {
    const json::Array *list = (*compound)->getAsArray();
    return list ? !list->empty() : !(*compound)->getAsObject()->empty();
  }
  return !llvm::is_contained<Value>({{}, false, 0.0, std::string()}, value);
}

void Expression::forEachName(llvm::function_ref<void(StringRef)> visit) const {
  if (kind == Kind::Name)
    visit(word);
  for (const Expression &operand : operands)
    operand.forEachName(visit);
}

static Value own(json::Array list) {
  return std::make_shared<const json::Value>(std::move(list));
}

namespace {
/// After a fault, values are harmless ones and only the first fault is kept.
class Evaluator {
public:
  explicit Evaluator(Expression::LookUp lookUp) : lookUp(lookUp) {}
  Value evaluate(const Expression &node);

  std::string fault;

private:
  Value fail(const Twine &cause) {
    if (fault.empty())
      fault = cause.str();
    return {};
  }
  void expected(const Expression &node, const Value &value, StringRef what);
  double getNumber(const Expression &node);
  Compound getList(const Expression &node);
  /// The place of the item in the list, if it is there.
  std::optional<double> find(const Expression &list, const Expression &item);

  Value index(const Expression &whole, const Expression &key);
  Value calculate(StringRef word, double a, double b);
  Value apply(StringRef word, ArrayRef<Expression> operands);
  Value call(StringRef word, ArrayRef<Expression> operands);

  Expression::LookUp lookUp;
};
} // namespace

void Evaluator::expected(const Expression &node, const Value &value,
                         StringRef what) {
  StringRef name =
      node.kind == Expression::Kind::Name ? StringRef(node.word) : "an operand";
  fail(value == Value()
           ? name + " is missing"
           : name + " is " +
                 abbreviate(
                     llvm::formatv("{0}", Expression::toJson(value)).str()) +
                 ", and not " + what);
}

double Evaluator::getNumber(const Expression &node) {
  Value value = evaluate(node);
  if (const auto *truth = std::get_if<bool>(&value))
    return *truth;
  if (const auto *number = std::get_if<double>(&value))
    return *number;
  expected(node, value, "a number");
  return 1;
}

Compound Evaluator::getList(const Expression &node) {
  Value value = evaluate(node);
  if (const auto *list = std::get_if<Compound>(&value);
      list && (*list)->getAsArray())
    return *list;
  expected(node, value, "a list");
  return std::get<Compound>(own({}));
}

std::optional<double> Evaluator::find(const Expression &list,
                                      const Expression &item) {
  json::Value wanted = Expression::toJson(evaluate(item));
  Compound items = getList(list);
  for (auto [place, own] : llvm::enumerate(*items->getAsArray()))
    if (own == wanted)
      return static_cast<double>(place);
  return std::nullopt;
}

/// An absent member is None, and so is any member of None.
Value Evaluator::index(const Expression &whole, const Expression &key) {
  Value container = evaluate(whole), place = evaluate(key);
  const auto *compound = std::get_if<Compound>(&container);
  const json::Value *item = nullptr;
  if (const auto *member = std::get_if<std::string>(&place)) {
    if (compound && (*compound)->getAsObject())
      item = (*compound)->getAsObject()->get(*member);
    else if (container != Value())
      expected(whole, container, "a table");
  } else if (compound && (*compound)->getAsArray()) {
    const json::Array &list = *(*compound)->getAsArray();
    const auto *at = std::get_if<double>(&place);
    if (!at || *at < 0 || *at >= static_cast<double>(list.size()))
      return fail(llvm::formatv(
          "{0} has no entry {1}",
          whole.kind == Expression::Kind::Name ? whole.word : "a list",
          Expression::toJson(place)));
    item = &list[static_cast<size_t>(*at)];
  } else {
    expected(whole, container, "a list");
  }
  Value result = Expression::view(item);
  // A part of a list that was worked out keeps the list alive.
  if (auto *part = std::get_if<Compound>(&result))
    *part = Compound(*compound, item);
  return result;
}

Value Evaluator::calculate(StringRef word, double a, double b) {
  if (word.starts_with("<") || word.starts_with(">"))
    return a == b ? word.ends_with("=") : (a < b) == word.starts_with("<");
  double result = llvm::StringSwitch<double>(word)
                      .Case("+", a + b)
                      .Case("-", a - b)
                      .Case("*", a * b)
                      .Case("/", a / b)
                      .Case("//", std::floor(a / b))
                      .Case("%", a - b * std::floor(a / b))
                      .Case("min", std::min(a, b))
                      .Case("max", std::max(a, b))
                      .Case("align", b * std::ceil(a / b))
                      .Default(std::pow(a, b));
  if (!std::isfinite(result))
    return fail(
        llvm::formatv("'{0}' of {1} and {2} is no finite number", word, a, b));
  return result;
}

Value Evaluator::apply(StringRef word, ArrayRef<Expression> operands) {
  const Expression &first = operands.front(), &last = operands.back();
  if (word == "if")
    return evaluate(operands[Expression::isTrue(evaluate(first)) ? 1 : 2]);
  if (word == "and" || word == "or") {
    Value value = evaluate(first);
    return Expression::isTrue(value) == (word == "or") ? value : evaluate(last);
  }
  if (word == "not")
    return !Expression::isTrue(evaluate(first));
  if (word == "==" || word == "!=")
    return (Expression::toJson(evaluate(first)) ==
            Expression::toJson(evaluate(last))) == (word == "==");
  if (word == "in" || word == "not in")
    return find(last, first).has_value() == (word == "in");
  if (word == "[]")
    return index(first, last);
  double left = operands.size() == 1 ? 0 : getNumber(first);
  return calculate(word, left, getNumber(last));
}

Value Evaluator::call(StringRef word, ArrayRef<Expression> operands) {
  static constexpr StringRef names[] = {"min",     "max",    "align", "index",
                                        "int",     "sqrt",   "len",   "is_list",
                                        "is_null", "numbers"};
  constexpr ptrdiff_t takingTwo = 4;
  const StringRef *found = llvm::find(names, word);
  if (found == std::end(names))
    return fail(unknownName("function", word, ArrayRef(names)));
  size_t count = found - names < takingTwo ? 2 : 1;
  if (operands.size() != count)
    return fail(word +
                (count == 2 ? " takes two arguments" : " takes one argument"));

  const Expression &first = operands.front(), &last = operands.back();
  if (word == "index") {
    std::optional<double> place = find(first, last);
    return place ? Value(*place) : Value();
  }
  if (word == "is_null")
    return first.kind == Expression::Kind::Name
               ? lookUp((Expression::nullPrefix + first.word).str())
               : fail("is_null takes the name of a key");
  if (word == "int")
    return std::trunc(getNumber(first));
  if (word == "sqrt")
    return calculate("**", getNumber(first), 0.5);
  if (word == "len")
    return static_cast<double>(getList(first)->getAsArray()->size());
  if (count == 2) {
    double left = getNumber(first);
    return calculate(word, left, getNumber(last));
  }
  Value value = evaluate(first);
  if (word == "is_list")
    return std::holds_alternative<Compound>(value) &&
           std::get<Compound>(value)->getAsArray();
  // Some configs give a list of numbers as text, with commas between them.
  const auto *text = std::get_if<std::string>(&value);
  if (!text)
    return value;
  json::Array list;
  for (StringRef item : llvm::split(*text, ',')) {
    if (int64_t number = 0; !item.trim().getAsInteger(10, number))
      list.push_back(number);
    else if (!item.trim().empty())
      expected(first, value, "a list of numbers");
  }
  return own(std::move(list));
}

Value Evaluator::evaluate(const Expression &node) {
  switch (node.kind) {
  case Expression::Kind::Literal:
    return node.literal;
  case Expression::Kind::Name:
    return lookUp(node.word);
  case Expression::Kind::Call:
    return call(node.word, node.operands);
  case Expression::Kind::Operator:
    return apply(node.word, node.operands);
  case Expression::Kind::List:
    break;
  }
  json::Array list;
  for (const Expression &item : node.operands)
    list.push_back(Expression::toJson(evaluate(item)));
  return own(std::move(list));
}

Expected<Value> Expression::evaluate(LookUp lookUp) const {
  Evaluator evaluator(lookUp);
  Value value = evaluator.evaluate(*this);
  if (!evaluator.fault.empty())
    return llvm::createStringError(evaluator.fault);
  return value;
}
