//===- RlxInterfaces.h - What analyses ask of an op -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXINTERFACES_H
#define RLX_DIALECT_RLXINTERFACES_H

#include "Rlx/Dialect/Extents.h"
#include "Rlx/Dialect/RlxAttributes.h"
#include "Rlx/Support/KernelParam.h"
#include "Rlx/Support/NumberFormat.h"
#include "mlir/IR/OpDefinition.h"

namespace rlx {

/// A parameter, and how to read it off an op.
struct KernelParam : ParamSpec {
  ParamValue (*get)(mlir::Operation *op);
};

/// The parameters of every op that `context` knows to have them.
Vocabulary getVocabulary(mlir::MLIRContext *context);

struct LinkTraffic {
  double bytes = 0;
  int64_t ranks = 1;
  /// Whether the bytes go straight to all other ranks, and not round a ring.
  bool isDirect = false;
};

/// `input * weight + addend`, all of formats that we know.
struct Matmul {
  mlir::Value input, weight;
  /// A row or a matrix; may be null.
  mlir::Value addend;
  /// Whether the weight is k x n, and not n x k.
  bool isWeightByColumns = false;
};

/// The operands of `op`, if it is such a product.
std::optional<Matmul> findMatmul(mlir::Operation *op);

class Sharder;

// These ask the op's `CostOpInterface`, and without one take the whole value.
double getBytesRead(mlir::OpOperand &operand, const Extents &extents);
double getBytesWritten(mlir::OpResult result, const Extents &extents);

/// Whether the op, or one in its fused region, overwrites this cache or state.
bool isUpdatedInPlace(mlir::OpOperand &operand);
/// The operand of which the result is the next version, or null.
mlir::OpOperand *getUpdatedOperand(mlir::OpResult result);

namespace detail {
template <typename Op>
using PrecisionOf = decltype(std::declval<Op>().getPrecisionAttr());
void shardLikeInput(mlir::Operation *op, Sharder &sharder);
ComputeClass getInputComputeClass(mlir::Operation *op);
int64_t getInputWidth(mlir::Operation *op);
bool readsByRow(mlir::OpOperand &operand);
mlir::LogicalResult verifyUpdatesInPlace(mlir::Operation *op);
} // namespace detail

/// Each result of a `SequenceStateType` overwrites the operand of that type.
template <typename ConcreteType>
class UpdatesInPlace
    : public mlir::OpTrait::TraitBase<ConcreteType, UpdatesInPlace> {
public:
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
    return detail::verifyUpdatesInPlace(op);
  }
};

} // namespace rlx

#include "Rlx/Dialect/RlxOpInterfaces.h.inc"

#endif // RLX_DIALECT_RLXINTERFACES_H
