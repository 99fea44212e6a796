//===- Raise.cpp - From linalg to the ops of a model ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Foreign/Raise.h"

#include "Raiser.h"
#include "Rlx/Analysis/Cost.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace rlx;

/// Within one layer. Attention, which is the longest, has under a hundred.
static constexpr unsigned mostUses = 512;

Raiser::Raiser(OpResult result, Sweep &sweep)
    : Terms(sweep.extents, sweep.pool), result(result),
      elementType(getElementTypeOrSelf(result)), root(read(result)),
      count(root->tensor ? countElements(result) : 0),
      builder(result.getOwner()), sweep(sweep) {}

bool Raiser::absorbs(Operation *op) const {
  Operation *last = result.getOwner();
  llvm::SetVector<Operation *> reached;
  auto reach = [&](Operation *other) {
    return other == last ||
           (other && other->getBlock() == last->getBlock() &&
            isBefore(other, last) &&
            (!reached.insert(other) || isMemoryEffectFree(other)));
  };
  if (!reach(op))
    return false;
  for (size_t next = 0, uses = 0; next < reached.size(); ++next)
    for (Operation *user : reached[next]->getUsers())
      if (++uses > mostUses ||
          !reach(last->getBlock()->findAncestorOpInBlock(*user)))
        return false;
  return true;
}

RankedTensorType Raiser::getType(ArrayRef<int64_t> sizes) const {
  auto shape = llvm::map_to_vector(sizes, [](int64_t size) {
    return isDynamicSize(size) ? ShapedType::kDynamic : size;
  });
  return RankedTensorType::get(shape, elementType);
}

Value Raiser::reshape(Value tensor, ArrayRef<int64_t> sizes) {
  if (!tensor)
    return {};
  auto from = cast<RankedTensorType>(tensor.getType());
  RankedTensorType to = getType(sizes).clone(from.getElementType());
  if (from == to)
    return tensor;
  std::optional<SmallVector<ReassociationIndices>> groups =
      getReassociationIndicesForReshape(from, to);
  // With dynamic rows, equal numbers of elements do not make groups agree.
  if (!groups ||
      (!to.hasStaticShape() && from.getRank() > 1 && to.getRank() > 1))
    return reshape(reshape(tensor, llvm::product_of(sizes, int64_t{1})), sizes);
  if (from.getRank() > to.getRank())
    return tensor::CollapseShapeOp::create(builder, tensor.getLoc(), to, tensor,
                                           *groups);
  return tensor::ExpandShapeOp::create(builder, tensor.getLoc(), to, tensor,
                                       *groups);
}

static void raise(OpResult result, Sweep &sweep) {
  Raiser raiser(result, sweep);
  Type type = raiser.elementType;
  if (result.use_empty() || raiser.count == 0 ||
      !(type.isF32() || type.isF16() || type.isBF16()))
    return;
  // A widening is no part of the op before it.
  if (llvm::any_of(raiser.getHolders(raiser.root), [&](Term *holder) {
        return getElementTypeOrSelf(holder->tensor).getIntOrFloatBitWidth() <
               type.getIntOrFloatBitWidth();
      }))
    return;
  for (auto *attempt :
       {raiseAttention, raiseLinear, raiseNorm, raiseActivation}) {
    if (Value raised = attempt(raiser)) {
      result.replaceAllUsesWith(
          raiser.reshape(raised, *raiser.getSizes(result)));
      return sweep.pool.clear();
    }
  }
}

/// Applies `patterns` to each of the `Ops` below `root`, and to no other op.
template <typename... Ops>
static void simplify(Operation *root, RewritePatternSet patterns) {
  (Ops::getCanonicalizationPatterns(patterns, root->getContext()), ...);
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa<Ops...>(op))
      ops.push_back(op);
  });
  // What is left unsimplified is still right.
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

/// Otherwise an op lives on for its size alone.
static void resolveDims(Operation *root) {
  RewritePatternSet patterns(root->getContext());
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  simplify<tensor::DimOp>(root, std::move(patterns));
}

static bool isCandidate(Operation &op) {
  return isa<linalg::LinalgOp>(op) && op.getNumResults() == 1;
}

/// torch-mlir asks at run time whether a dynamic size is 1.
static bool broadcastsByChoice(Operation &op) {
  return isCandidate(op) &&
         !cast<ShapedType>(op.getResult(0).getType()).hasStaticShape() &&
         llvm::any_of(op.getRegion(0).getOps<tensor::ExtractOp>(),
                      [](tensor::ExtractOp extract) {
                        return llvm::any_of(
                            extract.getIndices(), [](Value index) {
                              return index.getDefiningOp<arith::SelectOp>();
                            });
                      });
}

/// Once, since one option mends them all.
static void warnOfDynamicOps(Operation *root) {
  root->walk([](Operation *op) {
    Type unsized = isCandidate(*op) ? findUnsizedType(op) : Type();
    if (unsized)
      emitWarning(op->getLoc())
          << "ops on " << unsized
          << " are not raised, since only the first dimension may be dynamic; "
             "give the other sizes with the option dims";
    else if (broadcastsByChoice(*op))
      emitWarning(op->getLoc())
          << "nothing is raised across this broadcast, which depends on a "
             "dynamic size; bind that with the option dims";
    else
      return WalkResult::advance();
    return WalkResult::interrupt();
  });
}

void rlx::raiseFromLinalg(Operation *root) {
  llvm::SetVector<Block *> blocks;
  root->walk([&](linalg::LinalgOp op) { blocks.insert(op->getBlock()); });
  if (blocks.empty())
    return;
  resolveDims(root);

  Sweep state(Step::get(Mode::MultiSeq, dynamicSize, /*context=*/1));
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    bindResults(op, state.extents);
    if (blocks.contains(op->getBlock()))
      state.positions.try_emplace(op, state.positions.size());
  });

  auto sweep = [&](function_ref<void(Operation *)> visit) {
    root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (!blocks.contains(op->getBlock()))
        return;
      visit(op);
      if (isOpTriviallyDead(op))
        op->erase();
    });
  };
  // From the end, so that each op takes in as much as it can.
  sweep([&](Operation *op) {
    if (isCandidate(*op))
      raise(op->getResult(0), state);
    state.positions.erase(op);
  });
  simplify<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      root, RewritePatternSet(root->getContext()));
  sweep([](Operation *) {});
  warnOfDynamicOps(root);
}
