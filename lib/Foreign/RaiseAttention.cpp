//===- RaiseAttention.cpp - Finds softmax attention -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Raiser.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace rlx;

/// A score at or below which a key is as good as left out.
static constexpr double maskedScore = -1e4;

namespace {
/// Matches from the probabilities back to the queries. Rows are those of the
/// scores: one for each sequence, head and query.
class AttentionMatcher {
public:
  AttentionMatcher(Raiser &r, const Reduced &mixing)
      : r(r), mixing(mixing), keys(mixing.width) {}

  Value raise(Term *probabilities, Term *values);

private:
  Term *skipEmptyRows(Term *softmax);
  Term *matchSoftmax(Term *term);
  Term *takeMask(Term *scores);
  Term *takeSoftcap(Term *scores);
  bool matchKeysAndValues(Term *keyTerm, Term *valueTerm);
  bool chooseHeads(ArrayRef<Term *> terms);
  bool matchMask();
  Value buildMask();
  Value build(Value query);

  Raiser &r;
  Reduced mixing;
  int64_t keys, rows = 0, queries = 0, headDim = 0, valueDim = 0;
  int64_t sequences = 0, heads = 0;
  /// Query heads for each head of keys.
  int64_t group = 0;
  double scale = 1, softcap = 0;
  Value key, value, mask;
  bool isKeyTransposed = false;
  Term *maskTerm = nullptr;
  SmallVector<int64_t, 4> maskSizes;
  /// What a boolean mask adds, where it is true and where it is false.
  std::optional<std::pair<double, double>> maskChoices;
};
} // namespace

/// PyTorch gives zeros for a row whose scores are all minus infinity.
Term *AttentionMatcher::skipEmptyRows(Term *softmax) {
  Term *choice = r.resolve(softmax);
  if (!choice->is<arith::SelectOp>() || r.getNumber(choice->operands[1]) != 0)
    return softmax;
  std::optional<Reduced> all = r.findReduction(choice->operands[0]);
  if (!all || !isa<arith::AndIOp>(all->combiner) || all->width != keys ||
      r.resolve(choice->operands[0])->strides != Strides::perRow(rows, keys))
    return softmax;
  Term *test = r.resolve(all->part),
       *scores = matchSoftmax(choice->operands[2]);
  auto compare = dyn_cast_if_present<arith::CmpFOp>(test->op);
  bool isEmptyRow = compare && scores &&
                    compare.getPredicate() == arith::CmpFPredicate::OEQ &&
                    r.getNumber(test->operands[1]) == -HUGE_VAL &&
                    r.isSame(test->operands[0], scores);
  return isEmptyRow ? choice->operands[2] : softmax;
}

/// Returns the scores.
Term *AttentionMatcher::matchSoftmax(Term *term) {
  term = r.resolve(term);
  if (auto op = term->tensor ? term->tensor.getDefiningOp<linalg::SoftmaxOp>()
                             : nullptr) {
    bool isByRow =
        std::cmp_equal(op.getDimension() + 1, op.getInputOperandRank()) &&
        getWidth(op.getInput()) == keys &&
        term->strides == Strides::identity(rows * keys);
    return isByRow ? r.read(op.getInput()) : nullptr;
  }

  auto matchShare = [&](Term *part, Term *total) -> Term * {
    std::optional<Reduced> sum = r.findRowSum(total, rows * keys);
    Term *power = r.resolve(part);
    if (!sum || sum->rows != rows || sum->width != keys ||
        !power->is<math::ExpOp>() || !r.isSame(sum->part, part))
      return nullptr;
    // Whatever is taken off a whole row cancels.
    Term *shifted = r.resolve(power->operands[0]);
    bool isShifted =
        shifted->is<arith::SubFOp>() &&
        r.findOperand(shifted->operands[1], Strides::perRow(rows, keys));
    return isShifted ? shifted->operands[0] : power->operands[0];
  };
  if (term->is<arith::DivFOp>())
    return matchShare(term->operands[0], term->operands[1]);
  return r.matchEitherOrder<arith::MulFOp>(
      term, [&](Term *part, Term *inverse) {
        inverse = r.resolve(inverse);
        return inverse->is<arith::DivFOp>() &&
                       r.getNumber(inverse->operands[0]) == 1
                   ? matchShare(part, inverse->operands[1])
                   : nullptr;
      });
}

Term *AttentionMatcher::takeMask(Term *scores) {
  Term *choice = r.resolve(scores);
  if (choice->is<arith::SelectOp>()) {
    for (int kept : {1, 2}) {
      double fill = r.getNumber(choice->operands[3 - kept]).value_or(0);
      if (fill <= maskedScore) {
        maskTerm = choice->operands[0];
        maskChoices = kept == 1 ? std::pair(0.0, fill) : std::pair(fill, 0.0);
        return choice->operands[kept];
      }
    }
  }
  Term *unmasked =
      r.matchEitherOrder<arith::AddFOp>(scores, [&](Term *left, Term *right) {
        double ignored = 1;
        Term *inner = r.takeFactor(left, ignored);
        maskTerm = right;
        return r.findReduction(inner) || r.resolve(inner)->is<math::TanhOp>()
                   ? left
                   : nullptr;
      });
  maskTerm = unmasked ? maskTerm : nullptr;
  return unmasked ? unmasked : scores;
}

/// Also takes the scale.
Term *AttentionMatcher::takeSoftcap(Term *scores) {
  scores = r.takeFactor(scores, scale);
  if (Term *capped = r.resolve(scores); capped->is<math::TanhOp>()) {
    softcap = scale;
    return r.takeFactor(capped->operands[0], scale);
  }
  return scores;
}

/// The fewer heads that they have, the better.
bool AttentionMatcher::matchKeysAndValues(Term *keyTerm, Term *valueTerm) {
  SmallVector<Term *> holders = r.getHolders(keyTerm);
  for (bool isTransposed : {false, true}) {
    for (Term *holder : llvm::reverse(holders)) {
      int64_t matrices = r.countElements(holder->tensor) / keys / headDim;
      if (matrices == 0 || rows / queries % matrices != 0)
        continue;
      int64_t sharing = rows / matrices;
      key =
          r.findOperand(keyTerm, Strides({{matrices, keys * headDim},
                                          {sharing, 0},
                                          {keys, isTransposed ? 1 : headDim},
                                          {headDim, isTransposed ? keys : 1}}));
      value = r.findOperand(valueTerm, Strides({{matrices, keys * valueDim},
                                                {sharing, 0},
                                                {valueDim, 1},
                                                {keys, valueDim}}));
      group = sharing / queries;
      isKeyTransposed = isTransposed;
      if (key && value && !isDynamicSize(group))
        return true;
    }
  }
  return false;
}

/// Products have one dimension for sequences and heads; other ops tell them
/// apart.
bool AttentionMatcher::chooseHeads(ArrayRef<Term *> terms) {
  heads = group;
  for (Term *term : terms) {
    for (Term *holder : r.getHolders(term)) {
      SmallVector<int64_t> sizes = *r.getSizes(holder->tensor);
      if (sizes.size() == 4 && sizes[2] == queries && sizes[1] % group == 0 &&
          sizes[0] * sizes[1] * queries == rows)
        heads = std::max(heads, sizes[1]);
    }
  }
  sequences = rows / queries / heads;
  return matchMask();
}

bool AttentionMatcher::matchMask() {
  if (!maskTerm)
    return true;
  int64_t sizes[] = {sequences, heads, queries, keys};
  // Each bit says that the mask has that dimension, so small masks come early.
  for (unsigned present = 0; present < 16 && !mask; ++present) {
    Strides::Digit digits[4];
    maskSizes.assign(4, 1);
    for (int64_t dim = 3, stride = 1; dim >= 0; --dim) {
      bool isPresent = (present >> (3 - dim) & 1) != 0;
      digits[dim] = {sizes[dim], isPresent ? stride : 0};
      maskSizes[dim] = isPresent ? sizes[dim] : 1;
      stride *= maskSizes[dim];
    }
    mask = r.findOperand(maskTerm, Strides(digits),
                         maskChoices ? r.builder.getI1Type() : Type());
  }
  return mask != nullptr;
}

Value AttentionMatcher::buildMask() {
  Value shaped = r.reshape(mask, maskSizes);
  if (!maskChoices)
    return shaped;
  OpBuilder &b = r.builder;
  Location loc = mask.getLoc();
  Value empty = tensor::EmptyOp::create(
      b, loc, tensor::getMixedSizes(b, loc, shaped), b.getF32Type());
  auto choose = [&](OpBuilder &b, Location loc, ValueRange x) {
    auto number = [&](double fill) {
      return arith::ConstantOp::create(b, loc, b.getF32FloatAttr(fill));
    };
    Value ifTrue = number(maskChoices->first),
          ifFalse = number(maskChoices->second);
    linalg::YieldOp::create(
        b, loc, Value(arith::SelectOp::create(b, loc, x[0], ifTrue, ifFalse)));
  };
  return linalg::MapOp::create(b, loc, shaped, empty, choose)->getResult(0);
}

Value AttentionMatcher::build(Value query) {
  OpBuilder &b = r.builder;
  Location loc = mixing.op->getLoc();
  int64_t kvHeads = heads / group;
  query = r.reshape(query, {sequences, heads, queries, headDim});
  value = r.reshape(value, {sequences, kvHeads, keys, valueDim});
  if (isKeyTransposed) {
    key = r.reshape(key, {sequences, kvHeads, headDim, keys});
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, loc, key);
    std::swap(sizes[2], sizes[3]);
    Value empty =
        tensor::EmptyOp::create(b, loc, sizes, getElementTypeOrSelf(key));
    key = linalg::TransposeOp::create(b, loc, key, empty, {0, 1, 3, 2})
              ->getResult(0);
  }
  key = r.reshape(key, {sequences, kvHeads, keys, headDim});
  Value addend = buildMask();
  return DenseAttentionOp::create(
      b, loc, r.getType({sequences, heads, queries, valueDim}), query, key,
      value, addend, APFloat(scale),
      softcap > 0 ? b.getF64FloatAttr(softcap) : nullptr, /*site=*/nullptr);
}

Value AttentionMatcher::raise(Term *probabilities, Term *values) {
  auto setRows = [&](Term *holder) {
    rows = r.countElements(holder->tensor) / keys;
    valueDim = rows > 0 ? r.count / rows : 0;
    return rows > 0 && rows * valueDim == r.count &&
           holder->strides == Strides({{rows, keys}, {valueDim, 0}, {keys, 1}});
  };
  SmallVector<Term *> holders = r.getHolders(probabilities);
  if (holders.empty() || !setRows(holders.front()))
    return {};
  SmallVector<int64_t> sizes = *r.getSizes(holders.front()->tensor);
  queries = sizes.size() > 1 && sizes.back() == keys ? sizes.end()[-2] : 1;
  Term *softmax = r.read(holders.front()->tensor);
  Term *scores = matchSoftmax(skipEmptyRows(softmax));
  if (!scores || isDynamicSize(queries) || isDynamicSize(valueDim))
    return {};

  Term *products = takeSoftcap(takeMask(scores));
  std::optional<Reduced> sum = r.findRowSum(products, rows * keys);
  if (!sum || sum->rows != rows * keys || !r.absorbs(sum->op))
    return {};
  headDim = sum->width;
  double outerScale = scale;
  return r.matchEitherOrder<arith::MulFOp>(
      sum->part, [&](Term *left, Term *right) -> Value {
        scale = outerScale;
        left = r.takeFactor(left, scale);
        right = r.takeFactor(right, scale);
        Value query = r.findOperand(
            left, Strides({{rows, headDim}, {keys, 0}, {headDim, 1}}));
        if (!query || !(scale > 0) || softcap < 0 ||
            !matchKeysAndValues(right, values) ||
            !chooseHeads({softmax, scores, products, left}))
          return {};
        return build(query);
      });
}

Value rlx::raiseAttention(Raiser &r) {
  std::optional<Reduced> mixing = r.findRowSum(r.root, r.count);
  if (!mixing || mixing->rows != r.count)
    return {};
  return r.matchEitherOrder<arith::MulFOp>(
      mixing->part, [&](Term *probabilities, Term *values) {
        return AttentionMatcher(r, *mixing).raise(probabilities, values);
      });
}
