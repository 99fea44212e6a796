//===- KernelParams.cpp - What selects each op's kernel -------------------===//
// SPDX-License-Identifier: Apache-2.0

// Manifests use these names: add to them, but never rename one.

#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

static StringRef stringifyEnum(ZeroPoint zeroPoint) {
  ArrayRef<StringRef> names = getZeroPointNames();
  auto index = static_cast<size_t>(zeroPoint);
  return index < names.size() ? names[index] : "";
}

/// A parameter of the type that `Getter`, a lambda from an op, returns.
template <typename Getter>
static KernelParam param(StringRef name, Getter) {
  using Op = typename llvm::function_traits<Getter>::template arg_t<0>;
  using Result = std::invoke_result_t<Getter, Op>;
  using Type = ParamSpec::Type;

  if constexpr (std::is_same_v<Result, NumberFormat>) {
    return {{name, Type::Format, {}}, [](Operation *op) {
              return ParamValue(Getter()(cast<Op>(op)).str());
            }};
  } else if constexpr (std::is_enum_v<Result>) {
    std::vector<StringRef> choices;
    while (!stringifyEnum(static_cast<Result>(choices.size())).empty())
      choices.push_back(stringifyEnum(static_cast<Result>(choices.size())));
    return {{name, Type::Choice, std::move(choices)}, [](Operation *op) {
              return ParamValue(stringifyEnum(Getter()(cast<Op>(op))).str());
            }};
  } else if constexpr (std::is_same_v<Result, bool>) {
    return {{name, Type::Boolean, {}},
            [](Operation *op) { return ParamValue(Getter()(cast<Op>(op))); }};
  } else {
    return {{name, Type::Integer, {}}, [](Operation *op) {
              return ParamValue(static_cast<int64_t>(Getter()(cast<Op>(op))));
            }};
  }
}

template <typename Op>
static KernelParam activation() {
  return param("activation",
               [](Op op) { return getFormat(op->getOperand(0)); });
}

template <typename Op>
static KernelParam output() {
  return param("output", [](Op op) { return getFormat(op.getResult()); });
}

template <typename Op>
static KernelParam inputWidth() {
  return param("width", [](Op op) { return getWidth(op->getOperand(0)); });
}

template <typename Op>
static std::vector<KernelParam> matmulParams(ArrayRef<KernelParam> more = {}) {
  std::vector<KernelParam> params = {
      param("weight", [](Op op) { return getFormat(op.getWeight()); }),
      activation<Op>(),
      output<Op>(),
      param("n", [](Op op) { return getWidth(op.getResult()); }),
      param("k", [](Op op) { return getWidth(op.getInput()); }),
      param("bias", [](Op op) { return op.getBias() != nullptr; }),
      param("zero_point",
            [](Op op) { return getFormat(op.getWeight()).zeroPoint; })};
  llvm::append_range(params, more);
  return params;
}

template <typename Op>
static std::vector<KernelParam> cacheParams(ArrayRef<KernelParam> more) {
  std::vector<KernelParam> params = {
      param("kv", [](Op op) { return getFormat(op.getCache()); }),
      param("kv_heads",
            [](Op op) { return op.getCache().getType().getHeads(); }),
      param("head_dim", [](Op op) { return op.getCache().getType().getDim(); }),
      param("value_dim",
            [](Op op) { return op.getCache().getType().getValueDim(); })};
  llvm::append_range(params, more);
  return params;
}

ArrayRef<KernelParam> EmbedOp::getKernelParams() {
  static const KernelParam params[] = {
      param("weight", [](EmbedOp op) { return getFormat(op.getTable()); }),
      param("vocab",
            [](EmbedOp op) { return getShape(op.getTable().getType())[0]; }),
      param("width", [](EmbedOp op) { return getWidth(op.getTable()); })};
  return params;
}

ArrayRef<KernelParam> QuantizeOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<QuantizeOp>(), output<QuantizeOp>(), inputWidth<QuantizeOp>(),
      param("dynamic", [](QuantizeOp op) { return !op.getScale(); })};
  return params;
}

ArrayRef<KernelParam> LinearOp::getKernelParams() {
  static const auto params = matmulParams<LinearOp>();
  return params;
}

ArrayRef<KernelParam> NormOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<NormOp>(),
      param("kind", [](NormOp op) { return op.getKind(); }),
      param("width", [](NormOp op) { return op.getGroupWidth(); }),
      param("groups",
            [](NormOp op) { return getWidth(op) / op.getGroupWidth(); }),
      param("unit_offset", [](NormOp op) { return op.getUnitOffset(); }),
      param("bias", [](NormOp op) { return op.getBias() != nullptr; })};
  return params;
}

ArrayRef<KernelParam> ActivationOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<ActivationOp>(),
      param("kind", [](ActivationOp op) { return op.getKind(); }),
      param("gated", [](ActivationOp op) { return op.isGated(); }),
      param("width", [](ActivationOp op) { return getWidth(op); })};
  return params;
}

ArrayRef<KernelParam> AddOp::getKernelParams() {
  static const KernelParam params[] = {activation<AddOp>(),
                                       inputWidth<AddOp>()};
  return params;
}

ArrayRef<KernelParam> RopeOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<RopeOp>(),
      param("head_dim", [](RopeOp op) { return op.getHeadDim(); }),
      param("rotary_dim", [](RopeOp op) { return op.getRotatedWidth(); }),
      param("interleaved", [](RopeOp op) { return op.getInterleaved(); }),
      param("scaling", [](RopeOp op) { return op.getScaling(); })};
  return params;
}

ArrayRef<KernelParam> CacheWriteOp::getKernelParams() {
  static const auto params = cacheParams<CacheWriteOp>({param(
      "activation", [](CacheWriteOp op) { return getFormat(op.getKey()); })});
  return params;
}

ArrayRef<KernelParam> AttentionOp::getKernelParams() {
  using Op = AttentionOp;
  static const auto params = cacheParams<Op>(
      {activation<Op>(), param("heads", [](Op op) { return op.getHeads(); }),
       param("gqa_ratio",
             [](Op op) {
               return op.getHeads() / op.getCache().getType().getHeads();
             }),
       param("window", [](Op op) { return op.getWindow().value_or(0); }),
       param("softcap", [](Op op) { return op.getSoftcap().has_value(); }),
       param("sinks", [](Op op) { return op.getSinks() != nullptr; })});
  return params;
}

ArrayRef<KernelParam> SsmOp::getKernelParams() {
  static constexpr auto dim = [](SsmOp op, unsigned axis) {
    return op.getState().getType().getShape()[axis];
  };
  static const KernelParam params[] = {
      activation<SsmOp>(),
      param("state", [](SsmOp op) { return getFormat(op.getState()); }),
      param("heads", [](SsmOp op) { return dim(op, 0); }),
      param("head_dim", [](SsmOp op) { return dim(op, 1); }),
      param("state_size", [](SsmOp op) { return dim(op, 2); }),
      param("groups",
            [](SsmOp op) { return getWidth(op.getB()) / dim(op, 2); })};
  return params;
}

ArrayRef<KernelParam> TopKOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<TopKOp>(),
      param("scoring", [](TopKOp op) { return op.getScoring(); }),
      param("experts", [](TopKOp op) { return getWidth(op.getLogits()); }),
      param("top_k", [](TopKOp op) { return getWidth(op.getIds()); }),
      param("normalize", [](TopKOp op) { return op.getNormalize(); })};
  return params;
}

ArrayRef<KernelParam> ExpertLinearOp::getKernelParams() {
  using Op = ExpertLinearOp;
  static const auto params =
      matmulParams<Op>({param("experts", [](Op op) { return op.getExperts(); }),
                        param("top_k", [](Op op) { return op.getTopK(); }),
                        param("gated", [](Op op) { return op.getGated(); })});
  return params;
}

ArrayRef<KernelParam> BlendOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<BlendOp>(), inputWidth<BlendOp>(),
      param("top_k", [](BlendOp op) { return getWidth(op.getWeights()); })};
  return params;
}

ArrayRef<KernelParam> LastTokenOp::getKernelParams() {
  static const KernelParam params[] = {activation<LastTokenOp>(),
                                       inputWidth<LastTokenOp>()};
  return params;
}

ArrayRef<KernelParam> ArgmaxOp::getKernelParams() {
  static const KernelParam params[] = {activation<ArgmaxOp>(),
                                       inputWidth<ArgmaxOp>()};
  return params;
}
