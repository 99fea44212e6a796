//===- KernelParams.cpp - What selects each op's kernel -------------------===//
// SPDX-License-Identifier: Apache-2.0

// Manifests use these names: add to them, but never rename one.

#include "ParamBuilders.h"

using namespace mlir;
using namespace rlx;

template <typename Op>
static ArrayRef<KernelParam> collectiveParams() {
  static const KernelParam params[] = {
      activation<Op>(), inputWidth<Op>(),
      param("ranks", [](Op op) { return op.getRanks(); })};
  return params;
}

template <typename Op>
static KernelParam cacheRatio() {
  return feature(
      "ratio", [](Op op) { return op.getCache().getType().getRatio(); },
      int64_t{1});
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

ArrayRef<KernelParam> NgramIdsOp::getKernelParams() {
  static const KernelParam params[] = {
      param("longest", [](NgramIdsOp op) { return op.getLongest(); }),
      param("tables", [](NgramIdsOp op) { return op.getIds().size(); })};
  return params;
}

ArrayRef<KernelParam> SinusoidOp::getKernelParams() {
  static const KernelParam params[] = {
      output<SinusoidOp>(),
      param("width", [](SinusoidOp op) { return getWidth(op); })};
  return params;
}

ArrayRef<KernelParam> GroupedLinearOp::getKernelParams() {
  using Op = GroupedLinearOp;
  static const KernelParam params[] = {
      weightFormat<Op>(), activation<Op>(),
      param("groups", [](Op op) { return op.getGroups(); }),
      param("n", [](Op op) { return getWidth(op) / op.getGroups(); }),
      param("k", [](Op op) { return getWidth(op.getWeight()); })};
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
      grownChoice(
          "gating", [](NormOp op) { return op.getGating(); }, Gating::After),
      param("ranks", [](NormOp op) { return op.getRanks().value_or(1); }),
      param("unit_offset", [](NormOp op) { return op.getUnitOffset(); }),
      hasBias<NormOp>()};
  return params;
}

/// Whether it has a limit that is not a part of its kind.
static bool isClamped(ActivationOp op) {
  return op && op.getLimit() && op.getKind() != ActivationKind::SwigluOai &&
         op.getKind() != ActivationKind::Situ;
}

ArrayRef<KernelParam> ActivationOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<ActivationOp>(),
      grownChoice(
          "kind", [](ActivationOp op) { return op.getKind(); },
          ActivationKind::SwigluOai),
      param("gated", [](ActivationOp op) { return op.isGated(); }),
      param("width", [](ActivationOp op) { return getWidth(op); }),
      feature("clamped", [](ActivationOp op) { return isClamped(op); }),
      feature("halves", [](ActivationOp op) { return op.getHalves(); }),
      feature("per_head", [](ActivationOp op) {
        int64_t gates = getWidth(op.getInput());
        return gates > 1 && gates < getWidth(op);
      })};
  return params;
}

ArrayRef<KernelParam> RopeOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<RopeOp>(),
      param("head_dim", [](RopeOp op) { return op.getHeadDim(); }),
      param("rotary_dim", [](RopeOp op) { return op.getRotatedWidth(); }),
      param("interleaved", [](RopeOp op) { return op.getInterleaved(); }),
      param("scaling", [](RopeOp op) { return op.getScaling(); }),
      feature("trailing", [](RopeOp op) { return op.getTrailing(); }),
      feature("inverse", [](RopeOp op) { return op.getInverse(); }),
      feature("strided", [](RopeOp op) { return op.getStride() > 1; })};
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
       param("sinks", [](Op op) { return op.getSinks() != nullptr; }),
       feature("alibi", [](Op op) { return op.getAlibi() != 0; })});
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
      param("index", [](Op op) { return op.getType().getIndex(); }),
      cacheRatio<Op>()};
  return params;
}

template <typename Op>
static ArrayRef<KernelParam> latentAttentionParams() {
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
      param("sparse", [](Op op) { return op.getIndices() != nullptr; }),
      feature("sinks",
              [](Op) { return std::is_same_v<Op, SinkLatentAttentionOp>; })};
  return params;
}

ArrayRef<KernelParam> LatentAttentionOp::getKernelParams() {
  return latentAttentionParams<LatentAttentionOp>();
}

ArrayRef<KernelParam> SinkLatentAttentionOp::getKernelParams() {
  return latentAttentionParams<SinkLatentAttentionOp>();
}

StringRef SinkLatentAttentionOp::getStandardOp() {
  return LatentAttentionOp::getOperationName();
}

ArrayRef<KernelParam> IndexSelectOp::getKernelParams() {
  using Op = IndexSelectOp;
  static const KernelParam params[] = {
      activation<Op>(),
      cacheFormat<Op>(),
      param("heads", [](Op op) { return getWidth(op.getWeights()); }),
      param("head_dim", [](Op op) { return op.getCache().getType().getDim(); }),
      param("top_k", [](Op op) { return getWidth(op); }),
      cacheRatio<Op>()};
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
             [](Op op) { return getWidth(op.getKey()) / stateDim(op, 1); }),
       feature("channel_decay", [](Op op) { return op.decaysByChannel(); }),
       feature("bounded_decay", [](Op op) { return op.getLowerBound() != 0; }),
       feature("negative_eigenvalues",
               [](Op op) { return op.getNegativeEigenvalues(); })});
  return params;
}

ArrayRef<KernelParam> LightningAttentionOp::getKernelParams() {
  static const auto params = recurrenceParams<LightningAttentionOp>({});
  return params;
}

ArrayRef<KernelParam> HashRouteOp::getKernelParams() {
  using Op = HashRouteOp;
  static const KernelParam params[] = {
      activation<Op>(), param("scoring", [](Op op) { return op.getScoring(); }),
      param("experts", [](Op op) { return getWidth(op.getLogits()); }),
      param("top_k", [](Op op) { return getWidth(op.getIds()); })};
  return params;
}

ArrayRef<KernelParam> TopKOp::getKernelParams() {
  static const KernelParam params[] = {
      activation<TopKOp>(),
      grownChoice(
          "scoring", [](TopKOp op) { return op.getScoring(); },
          Scoring::Sigmoid),
      param("experts", [](TopKOp op) { return getWidth(op.getLogits()); }),
      param("top_k", [](TopKOp op) { return getWidth(op.getIds()); }),
      hasBias<TopKOp>(),
      param("groups", [](TopKOp op) { return op.getGroups().value_or(1); }),
      param("normalize", [](TopKOp op) { return op.getNormalize(); }),
      feature("group_pairs", [](TopKOp op) { return op.getGroupPairs(); })};
  return params;
}

/// The activation between the experts' two layers, which fused kernels build
/// in.
static ActivationOp findExpertActivation(ExpertLinearOp op) {
  Value input = op.getInput();
  if (auto quantizer = input.getDefiningOp<QuantizeOp>())
    input = quantizer.getInput();
  if (auto before = input.getDefiningOp<ActivationOp>())
    return before;
  for (Operation *user : op->getUsers())
    if (auto after = dyn_cast<ActivationOp>(user))
      return after;
  return nullptr;
}

ArrayRef<KernelParam> ExpertLinearOp::getKernelParams() {
  using Op = ExpertLinearOp;
  static const auto params = matmulParams<Op>(
      {param("experts", [](Op op) { return op.getExperts(); }),
       param("top_k", [](Op op) { return op.getTopK(); }),
       param("gated", [](Op op) { return op.getGated(); }),
       grownChoice(
           "kind",
           [](Op op) {
             ActivationOp between = findExpertActivation(op);
             return between ? between.getKind() : ActivationKind::Silu;
           },
           ActivationKind::SwigluOai),
       feature("clamped",
               [](Op op) { return isClamped(findExpertActivation(op)); }),
       feature("late_limit", [](Op op) {
         ActivationOp between = findExpertActivation(op);
         return between && between.getLateLimit();
       })});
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

ArrayRef<KernelParam> BiasOp::getKernelParams() { return rowParams<BiasOp>(); }

ArrayRef<KernelParam> XieluOp::getKernelParams() {
  return rowParams<XieluOp>();
}

ArrayRef<KernelParam> SparsifyOp::getKernelParams() {
  return rowParams<SparsifyOp>();
}

ArrayRef<KernelParam> ZeroExpertsOp::getKernelParams() {
  return rowParams<ZeroExpertsOp>();
}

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
