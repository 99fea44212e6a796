//===- Rules.h - What the verifiers of the ops are written in -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_OPS_RULES_H
#define RLX_LIB_DIALECT_RLX_OPS_RULES_H

#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace rlx {

inline std::string spellShape(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_range(shape, [](int64_t size) {
    return mlir::ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return llvm::join(llvm::to_vector(sizes), "x");
}

inline ArrayRef<int64_t> shapeOf(mlir::Value value) {
  return getShape(value.getType());
}

/// A product of sizes that matches no dimension if it overflows.
inline int64_t times(int64_t a, int64_t b) {
  return llvm::checkedMul(a, b).value_or(-1);
}

inline int64_t rowsOf(mlir::Value value) { return shapeOf(value).front(); }

/// Checks rules in turn, and reports only the first that fails.
class Rules {
public:
  explicit Rules(mlir::Operation *op) : op(op) {}

  Rules &require(bool holds, const Twine &message) {
    if (!holds && mlir::succeeded(result))
      result = op->emitOpError(message);
    return *this;
  }

  /// An absent optional operand passes.
  Rules &shape(StringRef what, mlir::Value value, ArrayRef<int64_t> expected) {
    if (!value || shapeOf(value) == expected)
      return *this;
    return require(false, "expects " + what + " of shape " +
                              spellShape(expected) + ", found " +
                              spellShape(shapeOf(value)));
  }

  Rules &multiple(StringRef what, int64_t size, StringRef unitName,
                  int64_t unit) {
    return require(unit > 0 && size % unit == 0,
                   what + " " + Twine(size) + " is not a multiple of " +
                       unitName + " " + Twine(unit));
  }

  Rules &precision(PrecisionAttr declared, mlir::Value input,
                   mlir::Value weight) {
    if (declared) {
      format("weight", declared.getWeight(), getFormat(weight));
      format("activation", declared.getActivation(), getFormat(input));
    }
    return *this;
  }

  operator mlir::LogicalResult() const { return result; }

private:
  void format(StringRef what, NumberFormat declared, NumberFormat actual) {
    if (declared != actual)
      require(false, "declares " + what + " format " + declared.str() +
                         ", but the operand is " + actual.str() +
                         (declared.str() == actual.str()
                              ? " with other scales or zero points"
                              : ""));
  }

  mlir::Operation *op;
  mlir::LogicalResult result = mlir::success();
};

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_OPS_RULES_H
