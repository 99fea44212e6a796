//===- OpVerifiers.cpp - Shape rules of the ops ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Limits.h"
#include "Rules.h"

#include <utility>

using namespace mlir;
using namespace rlx;

LogicalResult ParamOp::verify() {
  SplitAttr split = getSplitAttr();
  if (!split)
    return success();
  ArrayRef<int64_t> shape = getType().getShape();
  if (split.getAxis() < split.getExperts() ||
      split.getAxis() >= std::ssize(shape))
    return emitOpError("cannot split axis ")
           << split.getAxis() << " of " << spellShape(shape);
  uint64_t size = 0;
  for (PartAttr part : split.getParts())
    size =
        llvm::SaturatingAdd<uint64_t>(size, part.getCount() * part.getSize());
  return Rules(*this).require(
      split.getParts().empty() || std::cmp_equal(size, shape[split.getAxis()]),
      "splits an axis of " + Twine(shape[split.getAxis()]) +
          " into parts that make " + Twine(size));
}

LogicalResult EmbedOp::verify() {
  if (shapeOf(getWeight()).size() != 2)
    return emitOpError("expects a table of vocabulary x width");
  return Rules(*this).shape("a result", getResult(),
                            {rowsOf(getTokens()), getWidth(getWeight())});
}

LogicalResult NgramIdsOp::verify() {
  StateType state = getState().getType();
  Rules rules(*this);
  rules
      .require(state.getShape().size() == 1 &&
                   state.getFormat() == NumberFormat{Element::F32},
               "expects a state of n - 1 tokens, in f32")
      .multiple("result count", std::ssize(getIds()), "lengths",
                getLongest() - 1)
      .require(std::cmp_less_equal(std::max(getVocabulary(), getModulus()),
                                   limits::dimension),
               "has a vocabulary or modulus beyond the limit of " +
                   Twine(limits::dimension));
  for (Value ids : getIds())
    rules.shape("ids", ids, shapeOf(getTokens()));
  return rules;
}

LogicalResult GroupedLinearOp::verify() {
  if (shapeOf(getWeight()).size() != 2)
    return emitOpError("expects a matrix");
  return Rules(*this)
      .multiple("input width", getWidth(getInput()), "the weight's",
                getWidth(getWeight()))
      .multiple("result width", getWidth(getResult()), "groups", getGroups())
      .shape("a result", getResult(),
             {rowsOf(getInput()), rowsOf(getWeight())});
}

LogicalResult QuantizeOp::verify() {
  return Rules(*this)
      .shape("a result", getResult(), shapeOf(getInput()))
      .shape("a scale", getScale(), {1});
}

LogicalResult LinearOp::verify() {
  int64_t n = getWidth(getResult());
  int64_t k = getWidth(getInput());
  return Rules(*this)
      .shape("an input", getInput(), {rowsOf(getResult()), k})
      .shape("a weight", getWeight(),
             {getTransposed() ? k : n, getTransposed() ? n : k})
      .require(!getTransposed() || !isa<WeightType>(getWeight().getType()),
               "expects a plain tensor as a transposed weight")
      .shape("a bias", getBias(), {n})
      .precision(getPrecisionAttr(), getInput(), getWeight());
}

LogicalResult NormOp::verify() {
  int64_t width = getWidth(getInput());
  bool spansRow = getWeight() && shapeOf(getWeight()) == ArrayRef(width);
  int64_t weightWidth = spansRow ? width : getGroupWidth();
  return Rules(*this)
      .multiple("width", width, "group", getGroupWidth())
      .shape("a weight", getWeight(), {weightWidth})
      .shape("a bias", getBias(), {weightWidth})
      .shape("a gate", getGate(), shapeOf(getInput()))
      .require(!getGate() == (getGating() == Gating::None),
               "expects a gating if and only if it has a gate")
      .require(getEpsilon().convertToDouble() >= 0,
               "expects an epsilon of at least 0");
}

LogicalResult ActivationOp::verify() {
  SmallVector<int64_t> input(shapeOf(getResult()));
  if (getUp() && input.back() % getWidth(getInput()) == 0)
    input.back() = getWidth(getInput());
  else if (!getUp() && isGated())
    input.back() = times(input.back(), 2);
  bool needsLimit = getKind() == ActivationKind::SwigluOai ||
                    getKind() == ActivationKind::Situ;
  return Rules(*this)
      .shape("an input", getInput(), input)
      .shape("an up operand", getUp(), shapeOf(getResult()))
      .require(!needsLimit || (getLimit() && isGated()),
               "expects a gate and a limit for " + stringifyEnum(getKind()))
      .require(!getLateLimit() || (getLimit() && isGated() && !needsLimit),
               "expects a gate and a limit that clamps for late_limit")
      .require(getUpLimit() == 0 ||
                   (getUpLimit() > 0 && getKind() == ActivationKind::Situ),
               "expects an up_limit only for situ, and a positive one");
}

LogicalResult XieluOp::verify() {
  return Rules(*this)
      .shape("a positive weight", getPositive(), {1})
      .shape("a negative weight", getNegative(), {1});
}

LogicalResult BiasOp::verify() {
  return Rules(*this).shape("a bias", getBias(), {getWidth(getInput())});
}

LogicalResult SinusoidOp::verify() {
  int64_t width = getWidth(getResult());
  return Rules(*this)
      .shape("a result", getResult(), {rowsOf(getPositions()), width})
      .require(width >= 4 && width % 2 == 0,
               "expects an even width of at least 4");
}

LogicalResult ScaleOp::verify() {
  bool isScalar = getWeight() && shapeOf(getWeight()) == ArrayRef<int64_t>(1);
  return Rules(*this).shape("a weight", getWeight(),
                            {isScalar ? 1 : getWidth(getInput())});
}

LogicalResult SplitOp::verify() {
  Rules rules(*this);
  int64_t left = getWidth(getInput());
  for (Value piece : getPieces()) {
    rules.shape("a piece", piece, {rowsOf(getInput()), getWidth(piece)})
        .multiple("width", getWidth(piece), "groups", getGroups());
    left = left < 0 ? left : left - getWidth(piece);
  }
  return rules.require(left == 0,
                       "expects pieces as wide together as the input");
}

LogicalResult ConcatOp::verify() {
  int64_t rows = rowsOf(getResult());
  return Rules(*this)
      .shape("a left operand", getLhs(), {rows, getWidth(getLhs())})
      .shape("a right operand", getRhs(),
             {rows, getWidth(getResult()) - getWidth(getLhs())});
}

LogicalResult RopeOp::verify() {
  auto headDim = static_cast<int64_t>(getHeadDim());
  int64_t keyWidth = getKey() ? getWidth(getKey()) : 0;
  auto typeOf = [](Value value) { return value ? value.getType() : Type(); };
  return Rules(*this)
      .require(typeOf(getKey()) == typeOf(getRotatedKey()),
               "expects a second result of the key's type")
      .shape("a key", getKey(), {rowsOf(getQuery()), keyWidth})
      .multiple("query width", getWidth(getQuery()), "head_dim", headDim)
      .multiple("key width", keyWidth, "head_dim", headDim)
      .require(getRotatedWidth() <= headDim && getRotatedWidth() % 2 == 0,
               "rotates " + Twine(getRotatedWidth()) +
                   " values; expected an even number up to head_dim")
      .require((getScaling() != RopeScaling::None) ==
                   getScalingParams().has_value(),
               "expects scaling_params if and only if it has a scaling");
}

LogicalResult CacheWriteOp::verify() {
  KVCacheType cache = getCache().getType();
  int64_t rows = rowsOf(getKey());
  return Rules(*this)
      .shape("a key", getKey(), {rows, cache.getHeads() * cache.getDim()})
      .shape("a value", getValue(),
             {rows, cache.getHeads() * cache.getValueDim()});
}

LogicalResult AttentionOp::verify() {
  KVCacheType cache = getCache().getType();
  return Rules(*this)
      .multiple("query width", getWidth(getQuery()), "head size",
                cache.getDim())
      .multiple("query head count", getHeads(), "cache heads", cache.getHeads())
      .shape("a result", getResult(),
             {rowsOf(getQuery()), times(getHeads(), cache.getValueDim())})
      .shape("sinks", getSinks(), {getHeads()})
      .require(!getWindow() || !getChunk(), "has both a window and a chunk")
      .require(getAlibi() == 0 ||
                   std::cmp_greater_equal(getAlibiHeads(), getHeads()),
               "expects alibi_heads to include its own heads");
}

LogicalResult DenseAttentionOp::verify() {
  int64_t sequences = rowsOf(getQuery());
  int64_t width = getWidth(getValue());
  SmallVector<int64_t> mask{sequences, getHeads(), countQueries(), countKeys()};
  if (getMask())
    for (auto [size, own] : llvm::zip_equal(mask, shapeOf(getMask())))
      size = own == 1 ? 1 : size;
  return Rules(*this)
      .multiple("query head count", getHeads(), "key heads", getKvHeads())
      .shape("a key", getKey(),
             {sequences, getKvHeads(), countKeys(), getWidth(getQuery())})
      .shape("a value", getValue(),
             {sequences, getKvHeads(), countKeys(), width})
      .shape("a mask", getMask(), mask)
      .shape("a result", getResult(),
             {sequences, getHeads(), countQueries(), width});
}

LogicalResult LatentWriteOp::verify() {
  int64_t rows = rowsOf(getLatent());
  int64_t keyWidth = getKey() ? getWidth(getKey()) : 0;
  return Rules(*this)
      .shape("a latent", getLatent(), {rows, getType().getDim() - keyWidth})
      .shape("a key", getKey(), {rows, keyWidth});
}

template <typename Op>
static LogicalResult verifyLatentAttention(Op op, Value sinks) {
  if (shapeOf(op.getWeight()).size() != 2 || op.getRopeDim() < 1)
    return op.emitOpError(
        "expects a matrix with fewer inputs than the cache is wide");
  int64_t rows = rowsOf(op.getQuery());
  int64_t keys = getWidth(op.getQuery());
  int64_t heads = op.getHeads();
  return Rules(op)
      .shape("a rope query", op.getRopeQuery(), {rows, heads * op.getRopeDim()})
      .multiple("query width", keys, "heads", heads)
      .multiple("result width", getWidth(op.getResult()), "heads", heads)
      .shape("a result", op.getResult(), {rows, rowsOf(op.getWeight()) - keys})
      .shape("indices", op.getIndices(),
             {rows, op.getIndices() ? getWidth(op.getIndices()) : 0})
      .shape("sinks", sinks, {heads})
      .require(op.getCache().getType().getRatio() == 1,
               "expects a cache with an entry for each token");
}

LogicalResult LatentAttentionOp::verify() {
  return verifyLatentAttention(*this, {});
}

LogicalResult SinkLatentAttentionOp::verify() {
  return verifyLatentAttention(*this, getSinks());
}

LogicalResult IndexSelectOp::verify() {
  int64_t rows = rowsOf(getResult());
  int64_t heads = getWidth(getWeights());
  return Rules(*this)
      .shape("weights", getWeights(), {rows, heads})
      .shape("a query", getQuery(),
             {rows, times(heads, getCache().getType().getDim())});
}

LogicalResult ConvOp::verify() {
  ArrayRef<int64_t> state = getState().getType().getShape();
  int64_t width = getWidth(getInput());
  return Rules(*this)
      .require(state.size() == 2 && state.front() == width,
               "expects a state of " + Twine(width) + " x (kernel_size - 1)")
      .require(getKind() != ActivationKind::Situ,
               "cannot apply situ, which needs a gate")
      .shape("a weight", getWeight(), {width, state.back() + 1})
      .shape("a bias", getBias(), {width});
}

LogicalResult GatedDeltaOp::verify() {
  ArrayRef<int64_t> state = getState().getType().getShape();
  if (state.size() != 3)
    return emitOpError("expects a state of heads x head_dim x value_dim");
  int64_t rows = rowsOf(getQuery());
  int64_t heads = state[0];
  int64_t decays = decaysByChannel() ? heads * state[1] : heads;
  return Rules(*this)
      .multiple("key width", getWidth(getKey()), "head size", state[1])
      .multiple("head count", heads, "key heads", getWidth(getKey()) / state[1])
      .shape("a value", getValue(), {rows, heads * state[2]})
      .shape("a and b", getB(), {rows, heads})
      .shape("a", getA(), {rows, decays})
      .shape("a_log", getALog(), {heads})
      .shape("dt_bias", getDtBias(), {decays})
      .require(getLowerBound() <= 0, "expects a negative lower_bound");
}

LogicalResult LightningAttentionOp::verify() {
  ArrayRef<int64_t> state = getState().getType().getShape();
  if (state.size() != 3 || state[1] != state[2])
    return emitOpError("expects a state of heads x head_dim x head_dim");
  return Rules(*this)
      .shape("a query", getQuery(), {rowsOf(getQuery()), state[0] * state[1]})
      .multiple("all_heads", static_cast<int64_t>(getAllHeads()), "heads",
                state[0]);
}

LogicalResult SsmOp::verify() {
  ArrayRef<int64_t> state = getState().getType().getShape();
  if (state.size() != 3)
    return emitOpError("expects a state of heads x head_dim x state_size");
  int64_t rows = rowsOf(getInput());
  int64_t heads = state[0];
  int64_t stateSize = state[2];
  SmallVector<int64_t> decay{heads};
  if (shapeOf(getALog()).size() == 2)
    decay.push_back(stateSize);
  return Rules(*this)
      .shape("an input", getInput(), {rows, heads * state[1]})
      .shape("dt", getDt(), {rows, heads})
      .shape("b", getB(), {rows, getWidth(getB())})
      .multiple("width of b", getWidth(getB()), "state size", stateSize)
      .multiple("head count", heads, "groups", getWidth(getB()) / stateSize)
      .shape("a_log", getALog(), decay)
      .shape("d", getD(), {heads})
      .shape("dt_bias", getDtBias(), {heads});
}

LogicalResult TopKOp::verify() {
  int64_t topK = getWidth(getIds());
  int64_t experts = getWidth(getLogits());
  int64_t groups = getGroups().value_or(1);
  return Rules(*this)
      .shape("ids", getIds(), {rowsOf(getLogits()), topK})
      .shape("a bias", getBias(), {experts})
      .shape("scales", getScales(), {experts})
      .multiple("expert count", experts, "groups", groups)
      .require(std::cmp_less_equal(getTopGroups().value_or(1), groups),
               "has more top_groups than groups")
      .require(topK <= experts,
               "chooses " + Twine(topK) + " of " + Twine(experts) + " experts")
      .require(getScoring() != Scoring::SparseMixer ||
                   (!getBias() && groups == 1),
               "expects no bias and no groups for sparsemixer");
}

LogicalResult HashRouteOp::verify() {
  ArrayRef<int64_t> table = shapeOf(getTable());
  int64_t rows = rowsOf(getLogits());
  return Rules(*this)
      .require(table.size() == 2 &&
                   getFormat(getTable()) == NumberFormat{Element::I32},
               "expects a table of vocabulary x top_k, of i32")
      .shape("tokens", getTokens(), {rows})
      .shape("ids", getIds(), {rows, table.back()})
      .require(getScoring() != Scoring::SparseMixer,
               "cannot score by sparsemixer");
}

LogicalResult ZeroExpertsOp::verify() {
  return Rules(*this).shape("ids", getIds(),
                            {rowsOf(getInput()), getWidth(getIds())});
}

LogicalResult ExpertLinearOp::verify() {
  if (shapeOf(getWeight()).size() != 3)
    return emitOpError("expects a weight of experts x out x in");
  int64_t rows = rowsOf(getIds());
  int64_t n = getWidth(getResult());
  int64_t k = getWidth(getInput());
  int64_t experts = times(getExperts(), getRanks().value_or(1));
  SmallVector<int64_t> input{rows, k};
  if (shapeOf(getInput()).size() > 2)
    input = {rows, getTopK(), k};
  return Rules(*this)
      .shape("an input", getInput(), input)
      .shape("a weight", getWeight(), {getExperts(), n, k})
      .shape("a bias", getBias(), {getExperts(), n})
      .shape("a result", getResult(), {rows, getTopK(), n})
      .shape("scales", getScales(), shapeOf(getIds()))
      .require(getTopK() - experts <= static_cast<int64_t>(getZeroExperts()),
               "chooses " + Twine(getTopK()) + " of " + Twine(experts) +
                   " experts")
      .precision(getPrecisionAttr(), getInput(), getWeight());
}

LogicalResult BlendOp::verify() {
  ArrayRef<int64_t> input = shapeOf(getInput());
  return Rules(*this)
      .shape("weights", getWeights(), input.drop_back())
      .shape("a result", getResult(), {input.front(), input.back()});
}

LogicalResult LastTokenOp::verify() {
  return Rules(*this)
      .shape("a result", getResult(),
             {rowsOf(getResult()), getWidth(getInput())})
      .require(getFormat(getInput()) == getFormat(getResult()),
               "expects the input's element type in the result");
}

LogicalResult ArgmaxOp::verify() {
  return Rules(*this).shape("a result", getResult(), {rowsOf(getInput())});
}

LogicalResult AllGatherOp::verify() {
  SmallVector<int64_t> input(shapeOf(getResult()));
  input.back() = llvm::divideCeil(input.back(), getRanks());
  return Rules(*this).shape("an input", getInput(), input);
}

LogicalResult UnexplainedOp::verify() {
  if (getChosen() > getChoices())
    return emitOpError() << "cannot choose " << getChosen() << " of "
                         << getChoices();
  return success();
}
