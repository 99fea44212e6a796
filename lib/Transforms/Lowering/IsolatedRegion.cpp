//===- IsolatedRegion.cpp - A fused region, in a function of its own ------===//
// SPDX-License-Identifier: Apache-2.0

#include "IsolatedRegion.h"

#include "Conversion/RlxToGpu/Planner.h"
#include "Rlx/Analysis/Routes.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace rlx;

Operation *rlx::getLaunchedOp(Operation *op) {
  Operation *parent = op->getParentOp();
  return isa<FusedOp>(parent) && getComputingOps(parent).size() > 1 ? parent
                                                                    : op;
}

static bool isBare(Operation *op) { return getLaunchedOp(op) == op; }

/// A value that is one number is part of the kernel, and no argument to it.
static Value cloneUniform(Value value, OpBuilder &b, IRMapping &mapping,
                          Block &body) {
  if (Value known = mapping.lookupOrNull(value))
    return known;
  Operation *source = value.getDefiningOp();
  for (Value operand : source->getOperands())
    // Any other is a size, which the step gives.
    if (!operand.getType().isIndex())
      cloneUniform(operand, b, mapping, body);
    else if (!mapping.contains(operand))
      mapping.map(operand,
                  body.addArgument(operand.getType(), operand.getLoc()));
  return b.clone(*source, mapping)->getResult(0);
}

static IsolatedOp cloneLaunch(Operation *anchor, Step step) {
  Operation *launched = getLaunchedOp(anchor);
  Location loc = launched->getLoc();
  OpBuilder b(anchor->getContext());
  auto function = func::FuncOp::create(loc, "main", b.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  b.setInsertionPointToEnd(body);
  IRMapping mapping;
  for (auto [index, operand] : llvm::enumerate(launched->getOperands())) {
    Type type = operand.getType();
    if (mapping.contains(operand))
      continue;
    if (isa<WeightType>(type))
      mapping.map(operand,
                  ParamOp::create(
                      b, loc, TypeRange(type), ValueRange(),
                      b.getNamedAttr(
                          "name", b.getStringAttr("weight" + Twine(index)))));
    else if (findUniformValue(operand))
      cloneUniform(operand, b, mapping, *body);
    else
      mapping.map(operand, body->addArgument(type, loc));
  }
  Operation *clone = b.clone(*launched, mapping);
  func::ReturnOp::create(b, loc, clone->getResults());
  function.setType(
      b.getFunctionType(body->getArgumentTypes(), clone->getResultTypes()));
  return {function, mapping.lookup(anchor), step};
}

/// Only attention depends on the context. A short one keeps small the KV cache
/// that other regions write.
static Step getRegionStep(Operation *anchor, Mode mode, int64_t rows,
                          int64_t context) {
  constexpr int64_t shortContext = 40;
  return Step::get(mode, rows,
                   isMixer(anchor) ? context : std::min(context, shortContext));
}

static bool hasKernels(const IsolatedOp &region) {
  Extents extents = region.getExtents();
  return llvm::all_of(
      getComputingOps(getLaunchedOp(region.op)),
      [&](Operation *op) { return findObstacle(op, extents).empty(); });
}

IsolatedOp rlx::isolateRegion(Operation *anchor, const Extents &extents) {
  if (isBare(anchor))
    return IsolatedOp::isolate(anchor, extents);
  const Step &step = extents.getStep();
  // After `rlx.last_token`, there are fewer rows than the step has.
  IsolatedOp region = cloneLaunch(
      anchor,
      getRegionStep(anchor, step.mode,
                    extents.getInputRows(getLaunchedOp(anchor)), step.context));
  if (region.getWorkload() == getWorkload(anchor, extents) &&
      hasKernels(region))
    return region;
  return IsolatedOp::isolate(anchor, extents);
}

/// Changes the input width of the anchors, and with it that of the ops before
/// them. The result may not verify.
static void resizeInput(IsolatedOp &region, int64_t from, int64_t to) {
  llvm::DenseMap<Value, Type> types;
  auto resize = [&](Value value, bool isFirstDimension = false) {
    SmallVector<int64_t> shape(getShape(value.getType()));
    if (shape.empty() || getElementTypeOrSelf(value).isInteger(32))
      return;
    // A gated activation takes twice its width.
    int64_t &size = isFirstDimension ? shape.front() : shape.back();
    if (size % from != 0)
      return;
    size = size / from * to;
    for (Value own : {value, getPassedValue(value)})
      types[own] = getReshapedType(value, shape);
  };
  Operation *launched = getLaunchedOp(region.op);
  llvm::SmallPtrSet<Operation *, 16> late;
  for (Operation *op : getComputingOps(launched)) {
    if (isAnchor(getFusionKind(op))) {
      late.insert(op);
      std::optional<Matmul> matmul = findMatmul(op);
      resize(matmul ? matmul->input : op->getOperand(0));
      resize(matmul ? matmul->weight : op->getOperand(1),
             matmul && matmul->isWeightByColumns);
    } else if (llvm::any_of(op->getOperands(), [&](Value value) {
                 return late.contains(value.getDefiningOp());
               })) {
      late.insert(op);
    } else {
      for (Value value :
           llvm::concat<Value>(op->getOperands(), op->getResults()))
        resize(value);
    }
  }
  for (auto [value, type] : types)
    value.setType(type);
  if (auto fused = dyn_cast<FusedOp>(launched))
    for (auto [result, yielded] :
         llvm::zip_equal(fused.getResults(), fused.getYielded()))
      result.setType(yielded.getType());
  region.function->setType(FunctionType::get(
      launched->getContext(), region.function->front().getArgumentTypes(),
      launched->getResultTypes()));
}

/// The region in another step and with another k, if it then still compiles
/// and has the same key.
static std::optional<IsolatedOp> vary(const IsolatedOp &region, Step step,
                                      int64_t k) {
  Workload workload = region.getWorkload();
  IsolatedOp other = cloneLaunch(region.op, step);
  if (workload.kind == Workload::Kind::Matmul)
    resizeInput(other, workload.shape[1], k);
  bool isValid = false;
  llvm::consumeError(captureError(region.op->getContext(), "", [&] {
    isValid = succeeded(verify(*other.function));
  }));
  if (!isValid || other.getWorkload().getBucket() != workload.getBucket() ||
      !hasKernels(other))
    return std::nullopt;
  return other;
}

std::vector<IsolatedOp> rlx::listRegionNeighbours(const IsolatedOp &region) {
  std::vector<IsolatedOp> bare = region.listNeighbours();
  if (isBare(region.op))
    return bare;
  const Step &own = region.step;
  Workload workload = region.getWorkload();
  std::vector<IsolatedOp> neighbours;
  for (IsolatedOp &alone : bare) {
    // The region takes the sizes that its anchor would, but for n, on which
    // heads and caches depend.
    int64_t k = alone.getWorkload().shape[1];
    Step step =
        isMixer(region.op)
            ? alone.step
            : getRegionStep(region.op, own.mode, alone.step.rows, own.context);
    std::optional<IsolatedOp> other = vary(region, step, k);
    bool isNew = other && (other->getWorkload() != workload ||
                           (isMixer(region.op) && step != own));
    neighbours.push_back(std::move(isNew ? *other : alone));
  }
  return neighbours;
}

/// What the op needs an operand of i32 to stay below; unset if it does not
/// care.
static std::optional<int64_t> findLimit(Operation *op, const Extents &extents) {
  // The tokens, the entries or the blocks of a full cache.
  if (auto sparse = dyn_cast<SparseAttentionOp>(op))
    return std::max<int64_t>(extents.getStep().context / sparse.getBlock(),
                             getWidth(sparse.getBlocks()));
  if (auto compressed = dyn_cast<CompressedAttentionOp>(op))
    return std::max(extents.getStep().context /
                        compressed.getCompressed().getType().getRatio(),
                    getWidth(compressed.getIndices()));
  if (isa<LatentAttentionOp, SinkLatentAttentionOp>(op))
    return std::max(extents.getStep().context,
                    getWidth(op->getOperands().back()));
  if (auto experts = dyn_cast<ExpertLinearOp>(op))
    return experts.getExperts() * experts.getRanks().value_or(1) +
           experts.getZeroExperts();
  if (auto embed = dyn_cast<EmbedOp>(op))
    return std::max<int64_t>(
        getShape(embed.getWeight().getType()).front() - embed.getOffset(), 1);
  return std::nullopt;
}

std::map<std::string, int64_t, std::less<>>
rlx::findIndexLimits(const IsolatedOp &region) {
  std::map<std::string, int64_t, std::less<>> limits;
  Extents extents = region.getExtents();
  for (Operation *op : getComputingOps(getLaunchedOp(region.op))) {
    for (Value operand : op->getOperands()) {
      auto argument = dyn_cast<BlockArgument>(getPassedValue(operand));
      if (!argument || !getElementTypeOrSelf(argument).isInteger(32))
        continue;
      int64_t &limit = limits["arg" + std::to_string(argument.getArgNumber())];
      limit =
          std::max(limit, findLimit(op, extents)
                              .value_or(getLayout(argument, extents).columns));
    }
  }
  return limits;
}
