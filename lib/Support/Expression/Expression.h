//===- Expression.h - Formulas in the syntax of Python --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_EXPRESSION_EXPRESSION_H
#define RLX_LIB_SUPPORT_EXPRESSION_EXPRESSION_H

#include "Rlx/Support/LLVM.h"
#include "llvm/Support/JSON.h"

#include <memory>
#include <variant>

namespace rlx {

/// A formula of an architecture file. docs/reference/architecture-files.md has
/// the syntax, which is Python's so that it can follow the modelling code.
class Expression {
public:
  /// A list or a table. It may be a part of a document, which it does not own.
  using Compound = std::shared_ptr<const llvm::json::Value>;
  /// The first is Python's `None`.
  using Value =
      std::variant<std::monostate, bool, double, std::string, Compound>;
  using LookUp = llvm::function_ref<Value(StringRef name)>;

  static constexpr size_t longest = 4096;
  /// `is_null(key)` looks up the key's name behind this.
  static constexpr StringRef nullPrefix = "?";

  static Expected<Expression> parse(StringRef text);
  Expected<Value> evaluate(LookUp lookUp) const;
  /// Includes the names in branches that are not taken.
  void forEachName(llvm::function_ref<void(StringRef)> visit) const;

  /// Refers to `json`, which may be null, without copying it.
  static Value view(const llvm::json::Value *json);
  static llvm::json::Value toJson(const Value &value);
  static bool isTrue(const Value &value);

  enum class Kind : uint8_t { Literal, Name, List, Call, Operator };
  Kind kind = Kind::Literal;
  /// The name, function or operator.
  std::string word;
  Value literal;
  std::vector<Expression> operands;
};

} // namespace rlx

#endif // RLX_LIB_SUPPORT_EXPRESSION_EXPRESSION_H
