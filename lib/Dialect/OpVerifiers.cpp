//===- OpVerifiers.cpp - Shape rules of the ops ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxOps.h"

#include "llvm/ADT/StringExtras.h"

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
  if (split.getAxis() < 0 || split.getAxis() >= std::ssize(shape))
    return emitOpError("splits axis ")
           << split.getAxis() << " of a weight of rank " << shape.size();
  int64_t size = shape[split.getAxis()];
  return Rules(*this)
      .multiple("split dimension", size, "parts", split.getParts())
      .multiple("split part", size / std::max<int64_t>(split.getParts(), 1),
                "unit", split.getUnit());
}

LogicalResult EmbedOp::verify() {
  if (shapeOf(getTable()).size() != 2)
    return emitOpError("expects a table of vocabulary x width");
  return Rules(*this).shape("a result", getResult(),
                            {rowsOf(getTokens()), getWidth(getTable())});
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
      .shape("a weight", getWeight(), {n, k})
      .shape("a bias", getBias(), {n})
      .precision(getPrecisionAttr(), getInput(), getWeight());
}

LogicalResult NormOp::verify() {
  int64_t width = getWidth(getInput());
  bool spansRow = shapeOf(getWeight()) == ArrayRef(width);
  int64_t weightWidth = spansRow ? width : getGroupWidth();
  return Rules(*this)
      .multiple("width", width, "group", getGroupWidth())
      .shape("a weight", getWeight(), {weightWidth})
      .shape("a bias", getBias(), {weightWidth})
      .require(getEpsilon().convertToDouble() >= 0,
               "expects an epsilon of at least 0");
}

LogicalResult ActivationOp::verify() {
  SmallVector<int64_t> input(shapeOf(getResult()));
  if (!getUp() && isPacked())
    input.back() = static_cast<int64_t>(
        llvm::SaturatingMultiply<uint64_t>(input.back(), 2));
  return Rules(*this)
      .shape("an input", getInput(), input)
      .shape("an up operand", getUp(), shapeOf(getResult()));
}

LogicalResult RopeOp::verify() {
  auto headDim = static_cast<int64_t>(getHeadDim());
  return Rules(*this)
      .shape("a key", getKey(), {rowsOf(getQuery()), getWidth(getKey())})
      .multiple("query width", getWidth(getQuery()), "head_dim", headDim)
      .multiple("key width", getWidth(getKey()), "head_dim", headDim)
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
  int64_t width = 0;
  bool overflows = llvm::MulOverflow(getHeads(), cache.getValueDim(), width);
  return Rules(*this)
      .multiple("query width", getWidth(getQuery()), "head size",
                cache.getDim())
      .multiple("query head count", getHeads(), "cache heads", cache.getHeads())
      .require(!overflows, "has a result too wide to count")
      .shape("a result", getResult(), {rowsOf(getQuery()), width})
      .shape("sinks", getSinks(), {getHeads()});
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
  return Rules(*this)
      .shape("ids", getIds(), {rowsOf(getLogits()), topK})
      .require(topK <= experts,
               "chooses " + Twine(topK) + " of " + Twine(experts) + " experts");
}

LogicalResult ExpertLinearOp::verify() {
  if (shapeOf(getWeight()).size() != 3)
    return emitOpError("expects a weight of experts x out x in");
  int64_t rows = rowsOf(getIds());
  int64_t n = getWidth(getResult());
  int64_t k = getWidth(getInput());
  SmallVector<int64_t> input{rows, k};
  if (shapeOf(getInput()).size() > 2)
    input = {rows, getTopK(), k};
  return Rules(*this)
      .shape("an input", getInput(), input)
      .shape("a weight", getWeight(), {getExperts(), n, k})
      .shape("a bias", getBias(), {getExperts(), n})
      .shape("a result", getResult(), {rows, getTopK(), n})
      .require(getTopK() <= getExperts(), "chooses " + Twine(getTopK()) +
                                              " of " + Twine(getExperts()) +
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
