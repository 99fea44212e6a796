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
static KernelParam weightFormat() {
  return param("weight", [](Op op) { return getFormat(op.getWeight()); });
}

template <typename Op>
static KernelParam hasBias() {
  return param("bias", [](Op op) { return op.getBias() != nullptr; });
}

template <typename Op>
static KernelParam inputWidth() {
  return param("width", [](Op op) { return getWidth(op->getOperand(0)); });
}

template <typename Op>
static ArrayRef<KernelParam> rowParams() {
  static const KernelParam params[] = {activation<Op>(), inputWidth<Op>()};
  return params;
}

template <typename Op>
static ArrayRef<KernelParam> collectiveParams() {
  static const KernelParam params[] = {
      activation<Op>(), inputWidth<Op>(),
      param("ranks", [](Op op) { return op.getRanks(); })};
  return params;
}

template <typename Op>
static KernelParam cacheFormat() {
  return param("kv", [](Op op) { return getFormat(op.getCache()); });
}

template <typename Op>
static int64_t stateDim(Op op, unsigned axis) {
  return op.getState().getType().getShape()[axis];
}

template <typename Op>
static std::vector<KernelParam> recurrenceParams(ArrayRef<KernelParam> more) {
  std::vector<KernelParam> params = {
      activation<Op>(),
      param("state", [](Op op) { return getFormat(op.getState()); }),
      param("heads", [](Op op) { return stateDim(op, 0); }),
      param("head_dim", [](Op op) { return stateDim(op, 1); })};
  llvm::append_range(params, more);
  return params;
}

template <typename Op>
static std::vector<KernelParam> matmulParams(ArrayRef<KernelParam> more = {}) {
  std::vector<KernelParam> params = {
      weightFormat<Op>(),
      activation<Op>(),
      output<Op>(),
      param("n", [](Op op) { return getWidth(op.getResult()); }),
      param("k", [](Op op) { return getWidth(op.getInput()); }),
      hasBias<Op>(),
      param("zero_point",
            [](Op op) { return getFormat(op.getWeight()).zeroPoint; })};
  llvm::append_range(params, more);
  return params;
}

template <typename Op>
static std::vector<KernelParam> cacheParams(ArrayRef<KernelParam> more) {
  std::vector<KernelParam> params = {
      cacheFormat<Op>(),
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
      weightFormat<EmbedOp>(),
      param("vocab",
            [](EmbedOp op) { return getShape(op.getWeight().getType())[0]; }),
      param("width", [](EmbedOp op) { return getWidth(op.getWeight()); })};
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
      param("weighted", [](NormOp op) { return op.getWeight() != nullptr; }),
      param("gating", [](NormOp op) { return op.getGating(); }),
      param("ranks", [](NormOp op) { return op.getRanks().value_or(1); }),
      param("unit_offset", [](NormOp op) { return op.getUnitOffset(); }),
      hasBias<NormOp>()};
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
       param("chunk", [](Op op) { return op.getChunk().value_or(0); }),
       param("softcap", [](Op op) { return op.getSoftcap().has_value(); }),
       param("sinks", [](Op op) { return op.getSinks() != nullptr; })});
  return params;
}

StringRef DenseAttentionOp::getStandardOp() {
  return AttentionOp::getOperationName();
}

ArrayRef<KernelParam> DenseAttentionOp::getKernelParams() {
  using Op = DenseAttentionOp;
  static const KernelParam params[] = {
      activation<Op>(),
      param("kv", [](Op op) { return getFormat(op.getKey()); }),
      param("heads", [](Op op) { return op.getHeads(); }),
      param("kv_heads", [](Op op) { return op.getKvHeads(); }),
      param("gqa_ratio", [](Op op) { return op.getHeads() / op.getKvHeads(); }),
      param("head_dim", [](Op op) { return getWidth(op.getKey()); }),
      param("value_dim", [](Op op) { return getWidth(op.getValue()); }),
      param("queries", [](Op op) { return op.countQueries(); }),
      param("keys", [](Op op) { return op.countKeys(); }),
      param("masked", [](Op op) { return op.getMask() != nullptr; }),
      param("window", [](Op) { return 0; }),
      param("chunk", [](Op) { return 0; }),
      param("softcap", [](Op op) { return op.getSoftcap().has_value(); }),
      param("sinks", [](Op) { return false; })};
  return params;
}

ArrayRef<KernelParam> LatentWriteOp::getKernelParams() {
  using Op = LatentWriteOp;
  static const KernelParam params[] = {
      activation<Op>(), cacheFormat<Op>(),
      param("width", [](Op op) { return op.getType().getDim(); }),
      param("index", [](Op op) { return op.getType().getIndex(); })};
  return params;
}

ArrayRef<KernelParam> LatentAttentionOp::getKernelParams() {
  using Op = LatentAttentionOp;
  static const KernelParam params[] = {
      activation<Op>(),
      cacheFormat<Op>(),
      weightFormat<Op>(),
      param("heads", [](Op op) { return op.getHeads(); }),
      param("latent_dim", [](Op op) { return op.getLatentDim(); }),
      param("rope_dim", [](Op op) { return op.getRopeDim(); }),
      param("head_dim",
            [](Op op) {
              return getWidth(op.getQuery()) / op.getHeads() + op.getRopeDim();
            }),
      param("value_dim", [](Op op) { return getWidth(op) / op.getHeads(); }),
      param("sparse", [](Op op) { return op.getIndices() != nullptr; })};
  return params;
}

ArrayRef<KernelParam> IndexSelectOp::getKernelParams() {
  using Op = IndexSelectOp;
  static const KernelParam params[] = {
      activation<Op>(), cacheFormat<Op>(),
      param("heads", [](Op op) { return getWidth(op.getWeights()); }),
      param("head_dim", [](Op op) { return op.getCache().getType().getDim(); }),
      param("top_k", [](Op op) { return getWidth(op); })};
  return params;
}

ArrayRef<KernelParam> ConvOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<ConvOp>(), inputWidth<ConvOp>(),
      param("kernel_size", [](ConvOp op) { return getWidth(op.getWeight()); }),
      hasBias<ConvOp>()};
  return params;
}

ArrayRef<KernelParam> SsmOp::getKernelParams() {
  static const auto params = recurrenceParams<SsmOp>(
      {param("state_size", [](SsmOp op) { return stateDim(op, 2); }),
       param("groups",
             [](SsmOp op) { return getWidth(op.getB()) / stateDim(op, 2); }),
       param("scalar_decay", [](SsmOp op) {
         return getShape(op.getALog().getType()).size() == 1;
       })});
  return params;
}

ArrayRef<KernelParam> GatedDeltaOp::getKernelParams() {
  using Op = GatedDeltaOp;
  static const auto params = recurrenceParams<Op>(
      {param("value_dim", [](Op op) { return stateDim(op, 2); }),
       param("key_heads",
             [](Op op) { return getWidth(op.getKey()) / stateDim(op, 1); })});
  return params;
}

ArrayRef<KernelParam> TopKOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<TopKOp>(),
      param("scoring", [](TopKOp op) { return op.getScoring(); }),
      param("experts", [](TopKOp op) { return getWidth(op.getLogits()); }),
      param("top_k", [](TopKOp op) { return getWidth(op.getIds()); }),
      hasBias<TopKOp>(),
      param("groups", [](TopKOp op) { return op.getGroups().value_or(1); }),
      param("normalize", [](TopKOp op) { return op.getNormalize(); })};
  return params;
}

/// The activation between the experts' two layers, which fused kernels build
/// in.
static ActivationKind findExpertActivation(ExpertLinearOp op) {
  Value input = op.getInput();
  if (auto quantizer = input.getDefiningOp<QuantizeOp>())
    input = quantizer.getInput();
  if (auto before = input.getDefiningOp<ActivationOp>())
    return before.getKind();
  for (Operation *user : op->getUsers())
    if (auto after = dyn_cast<ActivationOp>(user))
      return after.getKind();
  return ActivationKind::Silu;
}

ArrayRef<KernelParam> ExpertLinearOp::getKernelParams() {
  using Op = ExpertLinearOp;
  static const auto params = matmulParams<Op>(
      {param("experts", [](Op op) { return op.getExperts(); }),
       param("top_k", [](Op op) { return op.getTopK(); }),
       param("gated", [](Op op) { return op.getGated(); }),
       param("kind", [](Op op) { return findExpertActivation(op); })});
  return params;
}

ArrayRef<KernelParam> BlendOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<BlendOp>(), inputWidth<BlendOp>(),
      param("top_k",
            [](BlendOp op) { return op.getInput().getType().getDimSize(1); })};
  return params;
}

ArrayRef<KernelParam> AddOp::getKernelParams() { return rowParams<AddOp>(); }

ArrayRef<KernelParam> ScaleOp::getKernelParams() {
  return rowParams<ScaleOp>();
}

ArrayRef<KernelParam> SoftcapOp::getKernelParams() {
  return rowParams<SoftcapOp>();
}

ArrayRef<KernelParam> PositionScaleOp::getKernelParams() {
  return rowParams<PositionScaleOp>();
}

ArrayRef<KernelParam> ConcatOp::getKernelParams() {
  return rowParams<ConcatOp>();
}

ArrayRef<KernelParam> LastTokenOp::getKernelParams() {
  return rowParams<LastTokenOp>();
}

ArrayRef<KernelParam> ArgmaxOp::getKernelParams() {
  return rowParams<ArgmaxOp>();
}

ArrayRef<KernelParam> AllReduceOp::getKernelParams() {
  return collectiveParams<AllReduceOp>();
}

ArrayRef<KernelParam> AllGatherOp::getKernelParams() {
  return collectiveParams<AllGatherOp>();
}
