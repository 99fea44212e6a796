//===- OpVerifiers.cpp - Shape rules of the ops ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <utility>

using namespace mlir;
using namespace rlx;

static std::string spell(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_range(shape, [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return llvm::join(llvm::to_vector(sizes), "x");
}

static ArrayRef<int64_t> shapeOf(Value value) {
  return getShape(value.getType());
}

/// A product of sizes that matches no dimension if it overflows.
static int64_t times(int64_t a, int64_t b) {
  return llvm::checkedMul(a, b).value_or(-1);
}

static int64_t rowsOf(Value value) { return shapeOf(value).front(); }

namespace {
/// Checks rules in turn, and reports only the first that fails.
class Rules {
public:
  explicit Rules(Operation *op) : op(op) {}

  Rules &require(bool holds, const Twine &message) {
    if (!holds && succeeded(result))
      result = op->emitOpError(message);
    return *this;
  }

  /// An absent optional operand passes.
  Rules &shape(StringRef what, Value value, ArrayRef<int64_t> expected) {
    if (!value || shapeOf(value) == expected)
      return *this;
    return require(false, "expects " + what + " of shape " + spell(expected) +
                              ", found " + spell(shapeOf(value)));
  }

  Rules &multiple(StringRef what, int64_t size, StringRef unitName,
                  int64_t unit) {
    return require(unit > 0 && size % unit == 0,
                   what + " " + Twine(size) + " is not a multiple of " +
                       unitName + " " + Twine(unit));
  }

  Rules &precision(PrecisionAttr declared, Value input, Value weight) {
    if (declared) {
      format("weight", declared.getWeight(), getFormat(weight));
      format("activation", declared.getActivation(), getFormat(input));
    }
    return *this;
  }

  operator LogicalResult() const { return result; }

private:
  void format(StringRef what, NumberFormat declared, NumberFormat actual) {
    if (declared != actual)
      require(false, "declares " + what + " format " + declared.str() +
                         ", but the operand is " + actual.str() +
                         (declared.str() == actual.str()
                              ? " with other scales or zero points"
                              : ""));
  }

  Operation *op;
  LogicalResult result = success();
};
} // namespace

LogicalResult ParamOp::verify() {
  SplitAttr split = getSplitAttr();
  if (!split)
    return success();
  ArrayRef<int64_t> shape = getType().getShape();
  if (split.getAxis() < split.getExperts() ||
      split.getAxis() >= std::ssize(shape))
    return emitOpError("cannot split axis ")
           << split.getAxis() << " of " << spell(shape);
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
  if (getUp() && getWidth(getInput()) == 1)
    input.back() = 1;
  else if (!getUp() && isGated())
    input.back() = times(input.back(), 2);
  return Rules(*this)
      .shape("an input", getInput(), input)
      .shape("an up operand", getUp(), shapeOf(getResult()))
      .require((getKind() == ActivationKind::SwigluOai) ==
                   (getLimit() && isGated()),
               "expects a gate and a limit if and only if it is swiglu_oai");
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
      .require(!getWindow() || !getChunk(), "has both a window and a chunk");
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

LogicalResult LatentAttentionOp::verify() {
  if (shapeOf(getWeight()).size() != 2 || getRopeDim() < 1)
    return emitOpError(
        "expects a matrix with fewer inputs than the cache is wide");
  int64_t rows = rowsOf(getQuery());
  int64_t keys = getWidth(getQuery());
  return Rules(*this)
      .shape("a rope query", getRopeQuery(), {rows, getHeads() * getRopeDim()})
      .multiple("query width", keys, "heads", getHeads())
      .multiple("result width", getWidth(getResult()), "heads", getHeads())
      .shape("a result", getResult(), {rows, rowsOf(getWeight()) - keys})
      .shape("indices", getIndices(),
             {rows, getIndices() ? getWidth(getIndices()) : 0});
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
      .shape("a weight", getWeight(), {width, state.back() + 1})
      .shape("a bias", getBias(), {width});
}

LogicalResult GatedDeltaOp::verify() {
  ArrayRef<int64_t> state = getState().getType().getShape();
  if (state.size() != 3)
    return emitOpError("expects a state of heads x head_dim x value_dim");
  int64_t rows = rowsOf(getQuery());
  int64_t heads = state[0];
  return Rules(*this)
      .multiple("key width", getWidth(getKey()), "head size", state[1])
      .multiple("head count", heads, "key heads", getWidth(getKey()) / state[1])
      .shape("a value", getValue(), {rows, heads * state[2]})
      .shape("a and b", getA(), {rows, heads})
      .shape("a_log", getALog(), {heads})
      .shape("dt_bias", getDtBias(), {heads});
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
               "chooses " + Twine(topK) + " of " + Twine(experts) + " experts");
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
      .require(getTopK() <= experts, "chooses " + Twine(getTopK()) + " of " +
                                         Twine(experts) + " experts")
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
