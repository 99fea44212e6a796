//===- Scalar.h - Arithmetic that builds itself ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_SCALAR_H
#define RLX_DIALECT_SCALAR_H

#include "mlir/IR/Builders.h"

namespace rlx {

/// An f32 or an integer, whose operators build arith ops. A number beside
/// one becomes a constant of its type.
class Scalar {
public:
  Scalar(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }

  static Scalar constant(mlir::ImplicitLocOpBuilder &builder, mlir::Type type,
                         double number);
  /// A constant of this one's type.
  Scalar like(double number) const {
    return constant(*builder, value.getType(), number);
  }
  /// An index or an i32 as an f32, and a whole f32 as an i32.
  Scalar toFloat() const;
  Scalar toInteger() const;
  /// An f32 as the i32 of its bits, and back.
  Scalar toBits() const;
  Scalar fromBits() const;

  /// Builds an op whose result has the type that it infers.
  template <typename Op, typename... Operands>
  Scalar apply(Operands... others) const {
    return {*builder, builder->createOrFold<Op>(value, mlir::Value(others)...)};
  }

  // Integers compare as signed, and divide and shift as unsigned.
  friend Scalar operator+(Scalar a, Scalar b);
  friend Scalar operator-(Scalar a, Scalar b);
  friend Scalar operator*(Scalar a, Scalar b);
  friend Scalar operator/(Scalar a, Scalar b);
  friend Scalar operator%(Scalar a, Scalar b);
  friend Scalar operator<(Scalar a, Scalar b);
  friend Scalar operator==(Scalar a, Scalar b);
  friend Scalar operator&(Scalar a, Scalar b);
  friend Scalar operator|(Scalar a, Scalar b);
  friend Scalar operator^(Scalar a, Scalar b);
  friend Scalar operator<<(Scalar a, Scalar b);
  friend Scalar operator>>(Scalar a, Scalar b);
  friend Scalar max(Scalar a, Scalar b);
  friend Scalar min(Scalar a, Scalar b);

private:
  bool isFloat() const { return value.getType().isFloat(); }

  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

template <typename T>
concept Number = std::is_arithmetic_v<T>;

#define RLX_WITH_NUMBERS(NAME)                                                 \
  Scalar NAME(Scalar a, Number auto b) {                                       \
    return NAME(a, a.like(static_cast<double>(b)));                            \
  }                                                                            \
  Scalar NAME(Number auto a, Scalar b) {                                       \
    return NAME(b.like(static_cast<double>(a)), b);                            \
  }
RLX_WITH_NUMBERS(operator+)
RLX_WITH_NUMBERS(operator-)
RLX_WITH_NUMBERS(operator*)
RLX_WITH_NUMBERS(operator/)
RLX_WITH_NUMBERS(operator%)
RLX_WITH_NUMBERS(operator<)
RLX_WITH_NUMBERS(operator==)
RLX_WITH_NUMBERS(operator&)
RLX_WITH_NUMBERS(operator|)
RLX_WITH_NUMBERS(operator^)
RLX_WITH_NUMBERS(operator<<)
RLX_WITH_NUMBERS(operator>>)
RLX_WITH_NUMBERS(max)
RLX_WITH_NUMBERS(min)
#undef RLX_WITH_NUMBERS

Scalar select(Scalar condition, Scalar ifTrue, Scalar ifFalse);
inline Scalar select(Scalar condition, Scalar ifTrue, double ifFalse) {
  return select(condition, ifTrue, ifTrue.like(ifFalse));
}

Scalar fma(Scalar a, Scalar b, Scalar c);
Scalar exp(Scalar x);
Scalar sqrt(Scalar x);
Scalar sigmoid(Scalar x);
Scalar softplus(Scalar x);
/// `cap * tanh(x / cap)`.
Scalar softcap(Scalar x, double cap);

} // namespace rlx

#endif // RLX_DIALECT_SCALAR_H
