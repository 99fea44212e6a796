//===- Scalar.cpp - Arithmetic that builds itself -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::arith;

namespace rlx {

Scalar Scalar::constant(ImplicitLocOpBuilder &builder, Type type,
                        double number) {
  TypedAttr attribute =
      type.isFloat()
          ? TypedAttr(builder.getFloatAttr(type, number))
          : builder.getIntegerAttr(type, static_cast<int64_t>(number));
  return {builder, ConstantOp::create(builder, attribute)};
}

Scalar Scalar::toFloat() const {
  Value integer =
      value.getType().isIndex()
          ? IndexCastOp::create(*builder, builder->getI32Type(), value)
          : value;
  return {*builder, SIToFPOp::create(*builder, builder->getF32Type(), integer)};
}

Scalar Scalar::toInteger() const {
  return {*builder, FPToSIOp::create(*builder, builder->getI32Type(), value)};
}

Scalar Scalar::toBits() const {
  return {*builder,
          builder->createOrFold<BitcastOp>(builder->getI32Type(), value)};
}

Scalar Scalar::fromBits() const {
  return {*builder,
          builder->createOrFold<BitcastOp>(builder->getF32Type(), value)};
}

Scalar operator+(Scalar a, Scalar b) {
  return a.isFloat() ? a.apply<AddFOp>(b) : a.apply<AddIOp>(b);
}

Scalar operator-(Scalar a, Scalar b) {
  return a.isFloat() ? a.apply<SubFOp>(b) : a.apply<SubIOp>(b);
}

Scalar operator*(Scalar a, Scalar b) {
  return a.isFloat() ? a.apply<MulFOp>(b) : a.apply<MulIOp>(b);
}

Scalar operator/(Scalar a, Scalar b) {
  return a.isFloat() ? a.apply<DivFOp>(b) : a.apply<DivUIOp>(b);
}

Scalar operator%(Scalar a, Scalar b) { return a.apply<RemUIOp>(b); }
Scalar operator&(Scalar a, Scalar b) { return a.apply<AndIOp>(b); }
Scalar operator|(Scalar a, Scalar b) { return a.apply<OrIOp>(b); }
Scalar operator^(Scalar a, Scalar b) { return a.apply<XOrIOp>(b); }
Scalar operator<<(Scalar a, Scalar b) { return a.apply<ShLIOp>(b); }
Scalar operator>>(Scalar a, Scalar b) { return a.apply<ShRUIOp>(b); }

Scalar operator<(Scalar a, Scalar b) {
  ImplicitLocOpBuilder &builder = *a.builder;
  if (a.isFloat())
    return {builder, CmpFOp::create(builder, CmpFPredicate::OLT, a, b)};
  return {builder, CmpIOp::create(builder, CmpIPredicate::slt, a, b)};
}

Scalar operator==(Scalar a, Scalar b) {
  ImplicitLocOpBuilder &builder = *a.builder;
  if (a.isFloat())
    return {builder, CmpFOp::create(builder, CmpFPredicate::OEQ, a, b)};
  return {builder, CmpIOp::create(builder, CmpIPredicate::eq, a, b)};
}

Scalar max(Scalar a, Scalar b) {
  return a.isFloat() ? a.apply<MaximumFOp>(b) : a.apply<MaxSIOp>(b);
}

Scalar min(Scalar a, Scalar b) {
  return a.isFloat() ? a.apply<MinimumFOp>(b) : a.apply<MinSIOp>(b);
}

Scalar select(Scalar condition, Scalar ifTrue, Scalar ifFalse) {
  return condition.apply<SelectOp>(ifTrue, ifFalse);
}

Scalar fma(Scalar a, Scalar b, Scalar c) { return a.apply<math::FmaOp>(b, c); }
Scalar exp(Scalar x) { return x.apply<math::ExpOp>(); }
Scalar sqrt(Scalar x) { return x.apply<math::SqrtOp>(); }
Scalar sigmoid(Scalar x) { return 1 / (1 + exp(0 - x)); }

Scalar softplus(Scalar x) {
  return max(x, 0) + exp(0 - x.apply<math::AbsFOp>()).apply<math::Log1pOp>();
}

Scalar softcap(Scalar x, double cap) {
  return cap * (x / cap).apply<math::TanhOp>();
}

} // namespace rlx
