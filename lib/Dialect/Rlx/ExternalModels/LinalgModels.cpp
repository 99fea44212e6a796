//===- LinalgModels.cpp - Our interfaces on linalg's ops ------------------===//
// SPDX-License-Identifier: Apache-2.0

// Structured ops are judged by their maps and bodies, so one model serves all.

#include "ExternalModels.h"

#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace rlx;
using linalg::LinalgOp;

/// A sum of products of two rows, such as of squares, is only a row reduction.
static bool isContraction(LinalgOp op) {
  return linalg::isaContractionOpInterface(op) &&
         op.getNumReductionLoops() > 0 &&
         op.getIndexingMapsArray()[0] != op.getIndexingMapsArray()[1];
}

/// True of contractions and convolutions, also where the body decodes their
/// operands first, but not of a pooling or a sum of squares.
static bool isSumOfProducts(LinalgOp op) {
  if (op.getNumReductionLoops() == 0 || op.getNumDpsInits() != 1)
    return false;
  Block *body = op.getBlock();
  auto isOfFactors = [&](Operation *product) {
    return product->getOperand(0) != product->getOperand(1) &&
           product->getOperand(0).getParentBlock() == body &&
           product->getOperand(1).getParentBlock() == body;
  };
  Operation *sum = body->getTerminator()->getOperand(0).getDefiningOp();
  if (isa_and_present<math::FmaOp>(sum))
    return isOfFactors(sum);
  return isa_and_present<arith::AddFOp, arith::AddIOp>(sum) &&
         llvm::any_of(sum->getOperands(), [&](Value term) {
           while (auto conversion = term.getDefiningOp<CastOpInterface>())
             term = conversion->getOperand(0);
           Operation *product = term.getDefiningOp();
           return isa_and_present<arith::MulFOp, arith::MulIOp>(product) &&
                  isOfFactors(product);
         });
}

/// The indices of an operand, without those at the end that are reduced or
/// fixed. A loop that runs once is 0, as front ends often write it.
static SmallVector<AffineExpr> getRowIndices(LinalgOp op, OpOperand &operand) {
  SmallVector<utils::IteratorType> loops = op.getIteratorTypesArray();
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  SmallVector<AffineExpr> indices(
      op.getMatchingIndexingMap(&operand).getResults());
  for (AffineExpr &index : indices)
    if (auto loop = dyn_cast<AffineDimExpr>(index);
        loop && sizes[loop.getPosition()] == 1)
      index = getAffineConstantExpr(0, op.getContext());
  auto isWithinRow = [&](AffineExpr index) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    return loop ? loops[loop.getPosition()] == utils::IteratorType::reduction
                : isa<AffineConstantExpr>(index) && indices.size() > 1;
  };
  while (!indices.empty() && isWithinRow(indices.back()))
    indices.pop_back();
  return indices;
}

static bool isReadByRow(LinalgOp op, OpOperand &operand) {
  if (op.getNumDpsInits() == 0)
    return false;
  SmallVector<AffineExpr> read = getRowIndices(op, operand);
  SmallVector<AffineExpr> written = getRowIndices(op, *op.getDpsInitOperand(0));
  return !read.empty() &&
         ArrayRef(written).take_front(read.size()) == ArrayRef(read);
}

static double getLoopSize(LinalgOp op, unsigned loop, const Extents &extents) {
  SmallVector<std::pair<Value, unsigned>> dims;
  op.mapIterationSpaceDimToAllOperandDims(loop, dims);
  for (auto [value, dim] : dims)
    if (int64_t size = getShape(value.getType())[dim];
        ShapedType::isStatic(size))
      return static_cast<double>(size);
  return dims.empty() ? 1 : static_cast<double>(extents.getRows(dims[0].first));
}

static Value getOutput(LinalgOp op) {
  return op->getNumResults() != 0 ? op->getResult(0) : op.getDpsInits().front();
}

/// What the body reads of tensors that are no operands, as a gather does.
static double getExtractedBytes(LinalgOp op, const Extents &extents) {
  double bytes = 0;
  for (auto extract : op.getBlock()->getOps<tensor::ExtractOp>()) {
    Value source = extract.getTensor();
    if (!hasStaticWidths(getShape(source.getType())))
      continue;
    double elements = extents.countElements(source);
    bytes += extents.getBytes(source) / elements *
             std::min(elements, extents.countElements(getOutput(op)));
  }
  return bytes;
}

/// The ops of the body that do more than convert or name a value.
static SmallVector<Operation *> getArithmetic(LinalgOp op) {
  SmallVector<Operation *> ops;
  for (Operation &inner : op.getBlock()->without_terminator())
    if (!inner.hasTrait<OpTrait::ConstantLike>() &&
        !isa<CastOpInterface>(inner))
      ops.push_back(&inner);
  return ops;
}

namespace {
struct CostModel : CostOpInterface::ExternalModel<CostModel, LinalgOp> {
  double getFlops(Operation *raw, const Extents &extents) const {
    auto op = cast<LinalgOp>(raw);
    if (!isSumOfProducts(op))
      return 0;
    double flops = 2 * extents.countElements(getOutput(op));
    SmallVector<unsigned> reduced;
    op.getReductionDims(reduced);
    for (unsigned loop : reduced)
      flops *= getLoopSize(op, loop, extents);
    return flops;
  }

  double getOperandBytes(Operation *raw, OpOperand &operand,
                         const Extents &extents) const {
    auto op = cast<LinalgOp>(raw);
    Type type = operand.get().getType();
    // A weight stays whole in a launch of a single row.
    bool isWhole = !isReadByRow(op, operand) &&
                   !ShapedType::isDynamicShape(getShape(type));
    double bytes =
        (isWhole ? Extents(Step()) : extents).getBytes(operand.get());
    bool isWritten = op.isDpsInit(&operand) && isa<MemRefType>(type);
    bool isFirstInit =
        std::cmp_equal(operand.getOperandNumber(), op.getNumDpsInputs());
    return (op.payloadUsesValueFromOperand(&operand) ? bytes : 0) +
           (isWritten ? bytes : 0) +
           (isFirstInit ? getExtractedBytes(op, extents) : 0);
  }

  int64_t getResultRows(Operation *raw, const Extents &extents) const {
    auto op = cast<LinalgOp>(raw);
    for (OpOperand *input : op.getDpsInputOperands())
      if (isReadByRow(op, *input) &&
          ShapedType::isDynamic(op.getShape(input).front()))
        return extents.getRows(input->get());
    for (Value init : op.getDpsInits())
      if (!getShape(init.getType()).empty())
        return extents.getRows(init);
    return extents.getStep().rows;
  }
};

struct FusionModel : FusionOpInterface::ExternalModel<FusionModel, LinalgOp> {
  FusionKind getFusionKind(Operation *raw) const {
    auto op = cast<LinalgOp>(raw);
    if (!op.hasPureTensorSemantics() || !isMemoryEffectFree(raw))
      return FusionKind::None;
    if (isContraction(op))
      return FusionKind::Contraction;
    if (op.getNumReductionLoops() == 0)
      return FusionKind::Pointwise;
    SmallVector<unsigned> reduced;
    op.getReductionDims(reduced);
    bool reducesRows =
        llvm::all_of(op.getDpsInputOperands(), [&](OpOperand *input) {
          AffineMap map = op.getMatchingIndexingMap(input);
          bool isReduced = llvm::any_of(reduced, [&](unsigned loop) {
            return map.isFunctionOfDim(loop);
          });
          return !isReduced || isReadByRow(op, *input);
        });
    return reducesRows ? FusionKind::RowReduction : FusionKind::None;
  }

  bool readsByRow(Operation *op, OpOperand &operand) const {
    return isReadByRow(cast<LinalgOp>(op), operand);
  }

  std::optional<int64_t> getReducedWidth(Operation *raw) const {
    auto op = cast<LinalgOp>(raw);
    SmallVector<int64_t> sizes = op.getStaticLoopRanges();
    SmallVector<unsigned> reduced;
    op.getReductionDims(reduced);
    // A reduction of a reduction spans what both do.
    int64_t width = 1;
    for (Value input : op.getDpsInputs())
      if (auto earlier = input.getDefiningOp<LinalgOp>();
          earlier && getFusionKind(earlier) == FusionKind::RowReduction &&
          op.getNumDpsInputs() == 1)
        width = getReducedWidth(earlier).value_or(INT64_MAX);
    for (unsigned loop : reduced)
      if (ShapedType::isDynamic(sizes[loop]) ||
          llvm::MulOverflow(width, sizes[loop], width))
        return std::nullopt;
    return width;
  }

  bool isCommutative(Operation *raw) const {
    auto op = cast<LinalgOp>(raw);
    Block *body = op.getBlock();
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    return op.getNumDpsInputs() == 2 && maps[0] == maps[1] &&
           op.getNumReductionLoops() == 0 &&
           llvm::hasSingleElement(body->without_terminator()) &&
           body->front().hasTrait<OpTrait::IsCommutative>() &&
           body->getArgument(0).hasOneUse() && body->getArgument(1).hasOneUse();
  }
};

struct RoleModel : RoleOpInterface::ExternalModel<RoleModel, LinalgOp> {
  Role getRole(Operation *raw) const {
    auto op = cast<LinalgOp>(raw);
    if (isContraction(op))
      return Role::Matmul;
    SmallVector<Operation *> arithmetic = getArithmetic(op);
    if (op.getNumReductionLoops() > 0)
      return Role::Other;
    if (arithmetic.empty()) {
      // A fill, or else a broadcast or a transpose, as of a bias or a matrix.
      if (op.getNumDpsInputs() != 1 ||
          isReadByRow(op, *op.getDpsInputOperand(0)))
        return Role::Other;
      return op.isScalar(op.getDpsInputOperand(0)) ? Role::Constant
                                                   : Role::Weight;
    }
    auto only = arithmetic.size() == 1
                    ? dyn_cast<RoleOpInterface>(arithmetic.front())
                    : nullptr;
    if (op.getNumDpsInputs() == 1 &&
        !llvm::all_of(arithmetic,
                      llvm::IsaPred<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                                    arith::DivFOp, arith::CmpFOp>))
      return Role::Activation;
    return only ? only.getRole() : Role::Other;
  }

  std::string getVariant(Operation *raw) const {
    auto op = cast<LinalgOp>(raw);
    if (auto elementwise = dyn_cast<linalg::ElementwiseOp>(raw))
      return linalg::stringifyEnum(elementwise.getKind()).str();
    // The name of any other op says what its body does.
    if (!isa<linalg::GenericOp, linalg::MapOp, linalg::ReduceOp>(raw))
      return {};
    SmallVector<std::string> names;
    for (Operation *inner : getArithmetic(op)) {
      auto role = dyn_cast<RoleOpInterface>(inner);
      std::string variant = role ? role.getVariant() : "";
      names.push_back(inner->getName().getStringRef().str() +
                      (variant.empty() ? "" : ":") + variant);
    }
    return llvm::join(names, "+");
  }
};

struct MatmulModel : MatmulOpInterface::ExternalModel<MatmulModel, LinalgOp> {
  std::optional<Matmul> getMatmul(Operation *raw) const {
    auto op = cast<LinalgOp>(raw);
    auto isMatrix = [](Type type) {
      ArrayRef<int64_t> shape = getShape(type);
      Type element = getElementTypeOrSelf(type);
      return isa<RankedTensorType>(type) && shape.size() == 2 &&
             hasStaticWidths(shape) &&
             (element.isF32() || element.isF16() || element.isBF16());
    };
    if (!isContraction(op) || op.getNumLoops() != 3 ||
        op.getNumReductionLoops() != 1 ||
        !llvm::all_of(raw->getOperandTypes(), isMatrix) ||
        getArithmetic(op).size() != 2)
      return std::nullopt;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    AffineExpr m = maps[2].getResult(0), n = maps[2].getResult(1),
               k = maps[0].getResult(1);
    bool isByColumns = maps[1].getResults() == ArrayRef{k, n};
    if (maps[0].getResult(0) != m || k == n ||
        (!isByColumns && maps[1].getResults() != ArrayRef{n, k}) ||
        ShapedType::isDynamicShape(getShape(raw->getOperand(1).getType())))
      return std::nullopt;
    return Matmul{raw->getOperand(0), raw->getOperand(1), raw->getOperand(2),
                  isByColumns};
  }
};

using linalg::SoftmaxOp;

struct SoftmaxCostModel
    : CostOpInterface::ExternalModel<SoftmaxCostModel, SoftmaxOp> {
  double getOperandBytes(Operation *op, OpOperand &operand,
                         const Extents &extents) const {
    bool isUnread = operand.getOperandNumber() == 1 && op->getNumResults() != 0;
    return isUnread ? 0 : extents.getBytes(operand.get());
  }
};

struct SoftmaxFusionModel
    : FusionOpInterface::ExternalModel<SoftmaxFusionModel, SoftmaxOp> {
  FusionKind getFusionKind(Operation *raw) const {
    auto op = cast<SoftmaxOp>(raw);
    bool isByRow =
        std::cmp_equal(op.getDimension() + 1, op.getInputOperandRank());
    return isByRow && op.hasPureTensorSemantics() ? FusionKind::RowReduction
                                                  : FusionKind::None;
  }
  std::optional<int64_t> getReducedWidth(Operation *op) const {
    int64_t width = getWidth(op->getOperand(0));
    return ShapedType::isDynamic(width) ? std::nullopt : std::optional(width);
  }
};

struct SoftmaxRoleModel
    : RoleOpInterface::ExternalModel<SoftmaxRoleModel, SoftmaxOp> {
  Role getRole(Operation *) const { return Role::Attention; }
};
} // namespace

void rlx::registerLinalgModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, linalg::LinalgDialect *) {
    for (RegisteredOperationName name : context->getRegisteredOperations())
      if (name.hasInterface<LinalgOp>())
        name.attachInterface<CostModel, FusionModel, MatmulModel, RoleModel>();
    SoftmaxOp::attachInterface<SoftmaxCostModel, SoftmaxFusionModel,
                               SoftmaxRoleModel>(*context);
  });
}
