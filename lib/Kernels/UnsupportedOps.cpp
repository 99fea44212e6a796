//===- UnsupportedOps.cpp - Why an op has no kernel -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/IR/Computable.h"
#include "Kernels/Builder/Mixer.h"
#include "Kernels/Features.h"
#include "Kernels/RowOps/Elementwise.h"
#include "Kernels/RowOps/RowOp.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Codes.h"
#include "Rlx/Support/Limits.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;
using llvm::formatv;

std::vector<StringRef> rlx::getOpsWithKernels() {
  std::vector<StringRef> names = RowOp::getOpNames();
  names.insert(names.end(), {LinearOp::getOperationName(),
                             ExpertLinearOp::getOperationName(),
                             AttentionOp::getOperationName(),
                             AllReduceOp::getOperationName(),
                             AllGatherOp::getOperationName()});
  llvm::append_range(names, Mixer::getOpNames());
  return names;
}

std::string rlx::findWeightObstacle(const NumberFormat &format) {
  return MatrixLayout{format, 1, 256}.findObstacle();
}

std::string rlx::findQuantizerObstacle(const NumberFormat &format) {
  if (format.zeroPoint != ZeroPoint::None || format.scaling == Scaling::Block ||
      format.scaling == Scaling::Channel || !hasPlainCodes(format.element))
    return "no kernel quantizes to " + format.str() +
           (format.zeroPoint == ZeroPoint::None ? "" : " with zero points");
  return findWeightObstacle(format);
}

std::string rlx::findCacheObstacle(const NumberFormat &format) {
  bool isFp8 =
      format.element == Element::FP8 || format.element == Element::FP8E5M2;
  bool isUnscaled =
      format.scaling == Scaling::None || format.scaling == Scaling::Tensor;
  if (!format.isQuantized() ||
      (isUnscaled ? isFp8 : findQuantizerObstacle(format).empty()))
    return {};
  return "no kernel takes a KV cache of " + format.str();
}

static std::string findPoolObstacle(Value value, const Extents &extents) {
  NumberFormat format = getFormat(value);
  if (auto state = dyn_cast<StateType>(value.getType())) {
    if (format.isQuantized())
      return "no kernel takes a state of " + format.str();
    if (state.getFixedBytes() > INT32_MAX)
      return "the state of a sequence may have at most 2 GiB";
    return {};
  }
  if (std::string obstacle = findCacheObstacle(format); !obstacle.empty())
    return obstacle;
  for (const Operand &pool : getOperands(value, extents)) {
    if (pool.layout.rows > INT32_MAX)
      return formatv("a KV cache has {0} tokens; the limit is {1}",
                     pool.layout.rows, INT32_MAX);
    if (int64_t group = pool.layout.format.tileColumns;
        pool.layout.hasScales() && group * format.getBits() % 8 != 0)
      return formatv("this KV cache of {0} has groups of {1} values, which do "
                     "not fill whole bytes",
                     format.str(), group);
  }
  return {};
}

static std::string findLayoutObstacle(const MatrixLayout &layout) {
  if (std::max(layout.rows, layout.columns) > limits::dimension)
    return formatv("a matrix is {0}x{1}; the limit is {2} rows or columns",
                   layout.rows, layout.columns, limits::dimension);
  return layout.findObstacle();
}

std::string rlx::findObstacle(Value value, const Extents &extents) {
  if (std::string obstacle = findMeaningObstacle(value.getType());
      !obstacle.empty())
    return obstacle;
  if (isa<SequenceStateType>(value.getType()))
    return findPoolObstacle(value, extents);
  if (isa<BatchType>(value.getType()))
    return {};
  ArrayRef<int64_t> shape = getShape(value.getType());
  if (!findFormat(value.getType()) || shape.empty() || shape.size() > 3 ||
      !hasStaticWidths(shape))
    return formatv("no kernel takes {0}", value.getType());
  MatrixLayout layout = getLayout(value, extents);
  if (isa<QuantizedType>(value.getType()) &&
      !hasPlainCodes(layout.format.element))
    return "no kernel takes activations of " + layout.format.str();
  return findLayoutObstacle(layout);
}

/// Kernels take it on trust that all they read and write has the same rows.
static std::string findRowObstacle(Operation *op, const Extents &extents) {
  SmallVector<int64_t> rows;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    if (isa<BatchType>(value.getType()))
      rows.push_back(extents.getStep().rows);
    bool isResult = value.getDefiningOp() == op;
    if (getShape(value.getType()).empty() || (isResult && isa<LastTokenOp>(op)))
      continue;
    if (isResult || ShapedType::isDynamicShape(getShape(value.getType())) ||
        llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
          return use.get() == value && readsByRow(use);
        }))
      rows.push_back(extents.getRows(value));
  }
  auto *other =
      llvm::find_if(rows, [&](int64_t count) { return count != rows[0]; });
  if (other != rows.end())
    return formatv(
        "the input has {0} tokens in this run, but another value has "
        "{1}; set the option rows to match",
        rows[0], *other);
  int64_t wanted = extents.getStep().getOutputRows();
  if (auto last = dyn_cast<LastTokenOp>(op);
      last && extents.getRows(last) != wanted)
    return formatv("the result has {0} rows, but this run keeps {1} of its {2} "
                   "rows; make the result's rows dynamic",
                   extents.getRows(last), wanted, rows[0]);
  return {};
}

/// A tensor that holds experts' weights is laid out by expert, not by row.
static bool takesExpertsAsRows(Operation *op, const Extents &extents) {
  auto holdsExperts = [&](Value value) {
    return isa<RankedTensorType>(value.getType()) &&
           getLayout(value, extents).experts != 0;
  };
  auto experts = dyn_cast<ExpertLinearOp>(op);
  return llvm::any_of(op->getResults(), holdsExperts) ||
         llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
           return holdsExperts(use.get()) &&
                  !(experts && &use == &experts.getWeightMutable());
         });
}

static std::string findMixerObstacle(const Mixer &mixer, Operation *op) {
  for (const KernelParam &param : cast<KernelOpInterface>(op).getKernelParams())
    if (param.name == mixer.limit.param &&
        std::get<int64_t>(param.get(op)) > mixer.limit.most)
      return formatv("this {0} has {1} = {2}; the limit is {3}", op->getName(),
                     param.name, stringify(param.get(op)), mixer.limit.most);
  return mixer.findObstacle ? mixer.findObstacle(op) : "";
}

/// Of an operand or a result of the op.
static std::string findValueObstacle(Operation *op, Value value,
                                     const Extents &extents) {
  if (isElementwise(op) && findUniformValue(value))
    return {};
  // A routing table is the one weight that holds ids.
  if (auto route = dyn_cast<HashRouteOp>(op);
      route && value == route.getTable())
    return findLayoutObstacle(getLayout(value, extents));
  return findObstacle(value, extents);
}

std::string rlx::findObstacle(Operation *op, const Extents &extents) {
  // Its readers take the batch's own buffer.
  if (isa<PositionsOp>(op))
    return findRowObstacle(op, extents);
  if (isa<AllToAllOp>(op))
    return "there is no kernel for this rlx.all_to_all; shard without dp";
  StringRef name = op->getName().getStringRef();
  std::optional<Matmul> matmul = findMatmul(op);
  bool isOfMatrices = matmul && getShape(matmul->input.getType()).size() == 2;
  if (isElementwise(op)) {
    if (std::string obstacle = findElementwiseObstacle(op); !obstacle.empty())
      return obstacle;
  } else if (!isOfMatrices && !llvm::is_contained(getOpsWithKernels(), name))
    return ("there is no kernel for this " + name +
            (getFusionKind(op) == FusionKind::Contraction
                 ? "; a GEMM needs matrices of f32, f16 or bf16, and an m x k "
                   "input in which only m is dynamic"
                 : ""))
        .str();
  if (const Mixer *mixer = Mixer::find(op))
    if (std::string obstacle = findMixerObstacle(*mixer, op); !obstacle.empty())
      return obstacle;
  if (std::string obstacle = findFeatureObstacle(op); !obstacle.empty())
    return obstacle;

  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    if (std::string obstacle = findValueObstacle(op, value, extents);
        !obstacle.empty())
      return obstacle;
  if (takesExpertsAsRows(op, extents))
    return "no kernel computes the weights of experts, or reads them as rows; "
           "make them an argument or an rlx.param that no other op takes";
  if (auto quantize = dyn_cast<QuantizeOp>(op)) {
    NumberFormat format = quantize.getType().getFormat();
    int64_t group = format.getGroupWidth(getWidth(quantize));
    if (getWidth(quantize) % group != 0 || group * format.getBits() % 8 != 0)
      return formatv("{0} has groups of {1} values, which must divide the "
                     "width of {2} and fill whole bytes",
                     format.str(), group, getWidth(quantize));
    if (std::string obstacle = findQuantizerObstacle(format); !obstacle.empty())
      return obstacle;
  }
  return findRowObstacle(op, extents);
}
