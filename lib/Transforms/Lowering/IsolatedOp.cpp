//===- IsolatedOp.cpp - One op of a model, in a function of its own -------===//
// SPDX-License-Identifier: Apache-2.0

#include "IsolatedOp.h"

#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Limits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace rlx;
using Sizes = std::array<int64_t, 3>;

Type rlx::getReshapedType(Value value, ArrayRef<int64_t> shape) {
  Type type = value.getType();
  if (auto weight = dyn_cast<WeightType>(type))
    return WeightType::get(type.getContext(), shape, weight.getFormat());
  if (auto quantized = dyn_cast<QuantizedType>(type))
    return QuantizedType::get(type.getContext(), shape, quantized.getFormat());
  return cast<ShapedType>(type).clone(shape);
}

/// Whether a kernel starts its sums from a number, and does not read `value`.
static bool isUniform(Value value) {
  if (auto fill = value.getDefiningOp<linalg::FillOpInterface>())
    value = fill.value();
  APFloat number(0.0);
  return matchPattern(value, m_ConstantFloat(&number));
}

static IsolatedOp build(Operation *source, TypeRange operandTypes,
                        Type resultType, Step step) {
  Location loc = source->getLoc();
  OpBuilder b(source->getContext());
  auto function = func::FuncOp::create(loc, "main", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  b.setInsertionPointToEnd(body);
  SmallVector<Value> operands;
  for (auto [index, old, type] :
       llvm::enumerate(source->getOperands(), operandTypes)) {
    if (isa<WeightType>(type))
      operands.push_back(ParamOp::create(
          b, loc, TypeRange(type), ValueRange(),
          b.getNamedAttr("name", b.getStringAttr("weight" + Twine(index)))));
    else if (isa<linalg::LinalgOp>(source) && index == 2 && isUniform(old))
      operands.push_back(
          arith::ConstantOp::create(b, loc, b.getZeroAttr(type)));
    else
      operands.push_back(body->addArgument(type, loc));
  }
  Operation *op = b.clone(*source);
  op->setOperands(operands);
  op->getResult(0).setType(resultType);
  func::ReturnOp::create(b, loc, op->getResults());
  function.setType(
      b.getFunctionType(body->getArgumentTypes(), op->getResultTypes()));
  return {function, op, step};
}

static Step getMatmulStep(int64_t rows) {
  return Step::get(rows == 1 ? Mode::Decode : Mode::MultiSeq, rows, 1);
}

static IsolatedOp buildMatmul(Operation *op, Sizes sizes) {
  auto [m, k, n] = sizes;
  Matmul matmul = *cast<MatmulOpInterface>(op).getMatmul();
  // By position, since one value may be several operands.
  SmallVector<Type> types{getReshapedType(matmul.input, {m, k}),
                          matmul.isWeightByColumns
                              ? getReshapedType(matmul.weight, {k, n})
                              : getReshapedType(matmul.weight, {n, k})};
  if (op->getOperand(0) != matmul.input)
    std::swap(types[0], types[1]);
  for (Value addend : op->getOperands().drop_front(2))
    types.push_back(getShape(addend.getType()).size() == 1
                        ? getReshapedType(addend, {n})
                        : getReshapedType(addend, {m, n}));
  return build(op, types, getReshapedType(op->getResult(0), {m, n}),
               getMatmulStep(m));
}

/// Here m counts the tokens, and not one expert's share of them.
static IsolatedOp buildExperts(ExpertLinearOp op, Sizes sizes) {
  auto [m, k, n] = sizes;
  auto resize = [&](Value value, std::optional<int64_t> width = std::nullopt) {
    SmallVector<int64_t> shape(getShape(value.getType()));
    shape.front() = m;
    shape.back() = width.value_or(shape.back());
    return getReshapedType(value, shape);
  };
  SmallVector<Type> types{
      resize(op.getInput(), k),
      getReshapedType(op.getWeight(), {op.getExperts(), n, k}),
      resize(op.getIds())};
  if (op.getBias())
    types.push_back(getReshapedType(op.getBias(), {op.getExperts(), n}));
  if (op.getScales())
    types.push_back(resize(op.getScales()));
  return build(op, types, resize(op, n), getMatmulStep(m));
}

bool rlx::isMixer(Operation *op) {
  return isDispatched(op) && getFusionKind(op) != FusionKind::Contraction;
}

static IsolatedOp buildMixer(Operation *op, Step step) {
  auto loosen = [](Value value) {
    SmallVector<int64_t> shape(getShape(value.getType()));
    shape.front() = ShapedType::kDynamic;
    return getReshapedType(value, shape);
  };
  // Any tensor with the rows of the queries holds a row for each token.
  ArrayRef<int64_t> queries = getShape(op->getOperand(0).getType());
  auto projection = dyn_cast<ProjectionOpInterface>(op);
  SmallVector<Type> types;
  for (OpOperand &use : op->getOpOperands()) {
    auto tensor = dyn_cast<RankedTensorType>(use.get().getType());
    types.push_back(tensor && tensor.getRank() == 2 &&
                            tensor.getDimSize(0) == queries.front() &&
                            !(projection && &projection.getMatrix() == &use)
                        ? loosen(use.get())
                        : use.get().getType());
  }
  return build(op, types, loosen(op->getResult(0)), step);
}

IsolatedOp IsolatedOp::isolate(Operation *op, const Extents &extents) {
  if (isMixer(op))
    return buildMixer(op, extents.getStep());
  auto [m, k, n] = rlx::getWorkload(op, extents)->shape;
  if (auto experts = dyn_cast<ExpertLinearOp>(op))
    return buildExperts(experts, {extents.getRows(experts.getIds()), k, n});
  return buildMatmul(op, {m, k, n});
}

Extents IsolatedOp::getExtents() const {
  return analyzeExtents(function.get(), step);
}

Workload IsolatedOp::getWorkload() const {
  return *rlx::getWorkload(op, getExtents());
}

/// Another size in the band of `size`, about `eighths` of the way up, and a
/// multiple of `grain`; `size` itself if there is none.
static int64_t moveWithinBand(int64_t size, int64_t eighths, int64_t grain) {
  int64_t low = llvm::bit_floor<uint64_t>(size);
  for (int64_t tried : {eighths, int64_t{4}, int64_t{0}})
    if (int64_t moved = (low + low * tried / 8) / grain * grain;
        moved >= low && moved != size && moved <= limits::dimension)
      return moved;
  return size;
}

std::vector<IsolatedOp> IsolatedOp::listNeighbours() const {
  std::vector<IsolatedOp> neighbours;
  if (isMixer(op)) {
    // The key says nothing of the context, so that is what must not matter.
    std::vector<Step> seen{step};
    for (auto [eighths, context] :
         {std::pair(2, step.context / 2 + 1),
          std::pair(6, std::min(2 * step.context, limits::context))}) {
      int64_t queries = moveWithinBand(step.rows / step.sequences, eighths, 1);
      Step other = Step::get(step.mode, step.sequences * queries, context);
      if (!llvm::is_contained(seen, other))
        neighbours.push_back(buildMixer(op, seen.emplace_back(other)));
    }
    return neighbours;
  }

  // The first keeps the alignment that some variants need; the second has
  // partial tiles.
  Workload workload = getWorkload();
  auto [m, k, n] = workload.shape;
  int64_t group =
      std::lcm(workload.activation.tileColumns, workload.weight.tileColumns);
  std::vector<Sizes> seen{workload.shape};
  for (auto [eighths, rowGrain, grain] :
       {Sizes{2, 128, 128}, Sizes{6, 1, 16}}) {
    Sizes other{moveWithinBand(m, eighths, std::gcd(m, rowGrain)),
                moveWithinBand(k, eighths, std::lcm(std::gcd(k, grain), group)),
                moveWithinBand(n, eighths, std::gcd(n, grain))};
    if (llvm::is_contained(seen, other))
      continue;
    seen.push_back(other);
    auto experts = dyn_cast<ExpertLinearOp>(op);
    if (!experts) {
      neighbours.push_back(buildMatmul(op, other));
      continue;
    }
    // The most tokens that give each expert this share, if any do.
    other[0] = std::max<int64_t>(
        other[0] * experts.getExperts() / experts.getTopK(), 1);
    if (IsolatedOp routed = buildExperts(experts, other);
        routed.getWorkload().getBucket() == workload.getBucket())
      neighbours.push_back(std::move(routed));
  }
  return neighbours;
}
