//===- ExpressionParser.cpp - From the text of a formula to its tree ------===//
// SPDX-License-Identifier: Apache-2.0

#include "Expression.h"
#include "Rlx/Support/Limits.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;
using Kind = Expression::Kind;

static bool isNamePart(char c) { return llvm::isAlnum(c) || c == '_'; }

namespace {
/// After a fault the rest of the text is dropped, so that every rule returns.
class Parser {
public:
  explicit Parser(StringRef text) : rest(text) {}
  Expected<Expression> run();

private:
  bool accept(StringRef token);
  void expect(StringRef token);
  void fail(const Twine &cause);

  Expression parseChoice();
  Expression parseLevel(size_t level);
  Expression parsePower();
  Expression parseAtom();
  std::vector<Expression> parseItems(StringRef closing);

  StringRef rest;
  int64_t depth = 0;
  std::string fault;
};

/// Operators that bind equally tightly. A longer one precedes its own start.
struct Level {
  bool isPrefix;
  SmallVector<StringRef, 8> operators;
};
} // namespace

static ArrayRef<Level> getLevels() {
  static const Level levels[] = {
      {false, {"or"}},
      {false, {"and"}},
      {true, {"not"}},
      {false, {"==", "!=", "<=", ">=", "<", ">", "in", "not in"}},
      {false, {"+", "-"}},
      {false, {"*", "//", "/", "%"}},
      {true, {"-"}}};
  return levels;
}

template <typename... Operands>
static Expression apply(StringRef word, Operands... operands) {
  Expression result{Kind::Operator, word.str()};
  (result.operands.push_back(std::move(operands)), ...);
  return result;
}

static Expression getLiteral(Expression::Value value) {
  return {.literal = std::move(value)};
}

bool Parser::accept(StringRef token) {
  StringRef after = rest = rest.ltrim();
  if (!after.consume_front(token) ||
      (isNamePart(token.back()) && !after.empty() && isNamePart(after.front())))
    return false;
  rest = after;
  return true;
}

void Parser::expect(StringRef token) {
  if (!accept(token))
    fail("expected '" + token + "'");
}

void Parser::fail(const Twine &cause) {
  constexpr size_t quoted = 20;
  if (fault.empty())
    fault = cause.str() +
            (rest.empty() ? " at the end"
                          : " before '" + rest.take_front(quoted).str() + "'");
  rest = {};
}

Expression Parser::parseChoice() {
  if (++depth > limits::nesting)
    fail("nested more deeply than the limit of " + Twine(limits::nesting));
  Expression result = parseLevel(0);
  if (accept("if")) {
    Expression condition = parseLevel(0);
    expect("else");
    result =
        apply("if", std::move(condition), std::move(result), parseChoice());
  }
  --depth;
  return result;
}

Expression Parser::parseLevel(size_t level) {
  if (level == getLevels().size())
    return parsePower();
  auto [isPrefix, operators] = getLevels()[level];
  auto acceptAny = [&] {
    const StringRef *found =
        llvm::find_if(operators, [&](StringRef word) { return accept(word); });
    return found == operators.end() ? StringRef() : *found;
  };
  if (isPrefix) {
    StringRef word = acceptAny();
    Expression operand = parseLevel(level + 1);
    return word.empty() ? operand : apply(word, std::move(operand));
  }
  Expression result = parseLevel(level + 1);
  for (StringRef word; !(word = acceptAny()).empty();)
    result = apply(word, std::move(result), parseLevel(level + 1));
  return result;
}

Expression Parser::parsePower() {
  Expression result = parseAtom();
  while (true) {
    if (accept("[")) {
      result = apply("[]", std::move(result), parseChoice());
      expect("]");
    } else if (accept(".")) {
      StringRef member = rest.take_while(isNamePart);
      rest = rest.drop_front(member.size());
      result = apply("[]", std::move(result), getLiteral(member.str()));
    } else {
      break;
    }
  }
  if (!accept("**"))
    return result;
  return apply("**", std::move(result),
               accept("-") ? apply("-", parseAtom()) : parseAtom());
}

std::vector<Expression> Parser::parseItems(StringRef closing) {
  std::vector<Expression> items;
  if (accept(closing))
    return items;
  do
    items.push_back(parseChoice());
  while (accept(","));
  expect(closing);
  return items;
}

Expression Parser::parseAtom() {
  if (accept("(")) {
    Expression inner = parseChoice();
    expect(")");
    return inner;
  }
  if (accept("["))
    return {.kind = Kind::List, .operands = parseItems("]")};
  if (accept("'")) {
    StringRef text = rest.take_until([](char c) { return c == '\''; });
    rest = rest.drop_front(text.size());
    expect("'");
    return getLiteral(text.str());
  }
  if (accept("None"))
    return {};
  for (bool truth : {false, true})
    if (accept(truth ? "True" : "False"))
      return getLiteral(truth);

  auto takeWord = [&](size_t from) {
    return rest.take_front(rest.find_if_not(
        [](char c) { return isNamePart(c) || c == '.'; }, from));
  };
  StringRef word = takeWord(0);
  bool isNumber = !word.empty() && llvm::isDigit(word.front());
  if (isNumber && word.ends_with("e"))
    word = takeWord(word.size() + 1);
  double number = 0;
  if (word.empty() || (isNumber && word.getAsDouble(number)))
    fail("expected a number, a name or a bracket");
  rest.consume_front(word);
  if (isNumber)
    return getLiteral(number);
  if (accept("("))
    return {Kind::Call, word.str(), {}, parseItems(")")};
  return {Kind::Name, word.str()};
}

Expected<Expression> Parser::run() {
  if (rest.size() > Expression::longest)
    fail("longer than the limit of " + Twine(Expression::longest) + " bytes");
  Expression result = parseChoice();
  if (!rest.ltrim().empty())
    fail("expected an operator");
  if (!fault.empty())
    return llvm::createStringError(fault);
  return result;
}

Expected<Expression> Expression::parse(StringRef text) {
  return Parser(text).run();
}
