//===- ParamBuilders.h - What kernel parameters are written in ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_OPS_PARAMBUILDERS_H
#define RLX_LIB_DIALECT_RLX_OPS_PARAMBUILDERS_H

#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

inline StringRef stringifyEnum(ZeroPoint zeroPoint) {
  ArrayRef<StringRef> names = getZeroPointNames();
  auto index = static_cast<size_t>(zeroPoint);
  return index < names.size() ? names[index] : "";
}

/// A parameter of the type that `Getter`, a lambda from an op, returns.
template <typename Getter>
KernelParam param(StringRef name, Getter) {
  using Op = typename llvm::function_traits<Getter>::template arg_t<0>;
  using Result = std::invoke_result_t<Getter, Op>;
  using Type = ParamSpec::Type;

  if constexpr (std::is_same_v<Result, NumberFormat>) {
    return {{name, Type::Format, {}}, [](mlir::Operation *op) {
              return ParamValue(Getter()(llvm::cast<Op>(op)).str());
            }};
  } else if constexpr (std::is_enum_v<Result>) {
    std::vector<StringRef> choices;
    while (!stringifyEnum(static_cast<Result>(choices.size())).empty())
      choices.push_back(stringifyEnum(static_cast<Result>(choices.size())));
    return {{name, Type::Choice, std::move(choices)}, [](mlir::Operation *op) {
              return ParamValue(
                  stringifyEnum(Getter()(llvm::cast<Op>(op))).str());
            }};
  } else if constexpr (std::is_same_v<Result, bool>) {
    return {{name, Type::Boolean, {}}, [](mlir::Operation *op) {
              return ParamValue(Getter()(llvm::cast<Op>(op)));
            }};
  } else {
    return {{name, Type::Integer, {}}, [](mlir::Operation *op) {
              return ParamValue(
                  static_cast<int64_t>(Getter()(llvm::cast<Op>(op))));
            }};
  }
}

/// A parameter of a feature that is newer than its op. See
/// `ParamSpec::implied`.
template <typename Getter>
KernelParam feature(StringRef name, Getter getter, ParamValue absent = false) {
  KernelParam result = param(name, getter);
  result.implied = {std::move(absent)};
  return result;
}

/// A choice that has gained values since the one that was `last`.
template <typename Getter, typename Enum>
KernelParam grownChoice(StringRef name, Getter getter, Enum last) {
  KernelParam result = param(name, getter);
  for (StringRef choice :
       ArrayRef(result.choices).take_front(static_cast<size_t>(last) + 1))
    result.implied.emplace_back(choice.str());
  return result;
}

template <typename Op>
KernelParam cacheFormat() {
  return param("kv", [](Op op) { return getFormat(op.getCache()); });
}

template <typename Op>
KernelParam activation() {
  return param("activation",
               [](Op op) { return getFormat(op->getOperand(0)); });
}

template <typename Op>
KernelParam output() {
  return param("output", [](Op op) { return getFormat(op.getResult()); });
}

template <typename Op>
KernelParam weightFormat() {
  return param("weight", [](Op op) { return getFormat(op.getWeight()); });
}

template <typename Op>
KernelParam hasBias() {
  return param("bias", [](Op op) { return op.getBias() != nullptr; });
}

template <typename Op>
KernelParam inputWidth() {
  return param("width", [](Op op) { return getWidth(op->getOperand(0)); });
}

template <typename Op>
ArrayRef<KernelParam> rowParams() {
  static const KernelParam params[] = {activation<Op>(), inputWidth<Op>()};
  return params;
}

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_OPS_PARAMBUILDERS_H
