//===- Lowering.h - What lowers one op ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOLINALG_LOWERING_H
#define RLX_LIB_CONVERSION_RLXTOLINALG_LOWERING_H

#include "Rlx/Dialect/Formulas.h"
#include "TensorBuilder.h"

namespace rlx {

/// The tensors of `!rlx.batch`.
struct Batch {
  mlir::Value sequences, positions, wanted;
};

/// A builder that knows what the operands of one op have become.
class Lowering : public TensorBuilder {
public:
  Lowering(mlir::Operation *op, ArrayRef<mlir::ValueRange> operands,
           const mlir::OpBuilder &builder)
      : TensorBuilder(op->getLoc(), builder), op(op), operands(operands) {}

  mlir::ValueRange getAll(mlir::Value operand) const {
    return operands[llvm::find(op->getOperands(), operand) -
                    op->operand_begin()];
  }
  /// The one tensor of an operand, in which a weight is decoded. Null for null.
  mlir::Value operator[](mlir::Value operand);
  Batch getBatch(mlir::Value batch) const {
    mlir::ValueRange parts = getAll(batch);
    return {parts[0], parts[1], parts[2]};
  }

  /// The decoded `weight[indices...]`, as a tensor or as an element.
  mlir::Value decode(mlir::Value weight, ArrayRef<Scalar> indices);
  Scalar decodeElement(mlir::Value weight, ArrayRef<Scalar> indices);
  /// What is left of `rows` once they have been stored in `format`. The scales
  /// are computed, unless `scale` holds one.
  mlir::Value roundTo(mlir::Value rows, const NumberFormat &format,
                      mlir::Value scale = {});

  // Calls of functions that the host of a sharded model provides.
  /// Which of the ranks that divide the layers or the experts this is.
  Scalar getRank(StringRef kind);
  mlir::Value communicate(StringRef collective, int64_t ranks,
                          mlir::Value input, mlir::Type result);

  /// For each row of `scores`, the indices of the `count` highest, highest
  /// first. Ties go to the lower index, and -1 pads.
  mlir::Value findTop(mlir::Value scores, int64_t count);

  /// The cached entries of a row's sequence from `first` on: up to the row's
  /// own, or to the last that is complete if there is one per `ratio` tokens.
  mlir::Value getHistory(mlir::Value cache, Batch batch, Scalar row,
                         Scalar first, int64_t ratio = 1);
  /// Rows like those of `source` and of type `type`, each from `getRow`.
  mlir::Value buildRows(mlir::Value source, mlir::Type type,
                        llvm::function_ref<mlir::Value(Scalar)> getRow);
  /// `scores` of heads by keys, with minus infinity for a key not in `indices`.
  mlir::Value keepListed(mlir::Value scores, mlir::Value indices);

  /// What one token gives.
  struct Advance {
    mlir::Value output, state;
  };
  /// Takes the rows in order, each with the state of its sequence, and gives
  /// rows of `type` and the next state.
  Values scan(mlir::Value state, mlir::Value batch, mlir::Type type,
              llvm::function_ref<Advance(Scalar, mlir::Value)> step);

private:
  mlir::Operation *op;
  ArrayRef<mlir::ValueRange> operands;
};

/// The tensors of all results, one after the other; none on failure.
using Lowered = TensorBuilder::Values;

Lowered lower(ActivationOp op, Lowering &b);
Lowered lower(AddOp op, Lowering &b);
Lowered lower(AllGatherOp op, Lowering &b);
Lowered lower(AllReduceOp op, Lowering &b);
Lowered lower(ArgmaxOp op, Lowering &b);
Lowered lower(AttendResidualsOp op, Lowering &b);
Lowered lower(AttentionOp op, Lowering &b);
Lowered lower(BiasOp op, Lowering &b);
Lowered lower(BlendOp op, Lowering &b);
Lowered lower(BlockSelectOp op, Lowering &b);
Lowered lower(CacheWriteOp op, Lowering &b);
Lowered lower(CompressOp op, Lowering &b);
Lowered lower(CompressedAttentionOp op, Lowering &b);
Lowered lower(ConcatOp op, Lowering &b);
Lowered lower(ConvOp op, Lowering &b);
Lowered lower(DenseAttentionOp op, Lowering &b);
Lowered lower(EmbedOp op, Lowering &b);
Lowered lower(ExpertLinearOp op, Lowering &b);
Lowered lower(GatedDeltaOp op, Lowering &b);
Lowered lower(GroupedLinearOp op, Lowering &b);
Lowered lower(HashRouteOp op, Lowering &b);
Lowered lower(HyperConnectOp op, Lowering &b);
Lowered lower(IndexSelectOp op, Lowering &b);
Lowered lower(LastTokenOp op, Lowering &b);
Lowered lower(LatentAttentionOp op, Lowering &b);
Lowered lower(LatentWriteOp op, Lowering &b);
Lowered lower(LightningAttentionOp op, Lowering &b);
Lowered lower(LinearOp op, Lowering &b);
Lowered lower(MatchRmsOp op, Lowering &b);
Lowered lower(MixStreamsOp op, Lowering &b);
Lowered lower(NgramIdsOp op, Lowering &b);
Lowered lower(NormOp op, Lowering &b);
Lowered lower(PositionScaleOp op, Lowering &b);
Lowered lower(PositionsOp op, Lowering &b);
Lowered lower(QuantizeOp op, Lowering &b);
Lowered lower(RopeOp op, Lowering &b);
Lowered lower(ScaleOp op, Lowering &b);
Lowered lower(SinkLatentAttentionOp op, Lowering &b);
Lowered lower(SinusoidOp op, Lowering &b);
Lowered lower(SoftcapOp op, Lowering &b);
Lowered lower(SparseAttentionOp op, Lowering &b);
Lowered lower(SparsifyOp op, Lowering &b);
Lowered lower(SplitOp op, Lowering &b);
Lowered lower(SsmOp op, Lowering &b);
Lowered lower(TopKOp op, Lowering &b);
Lowered lower(XieluOp op, Lowering &b);
Lowered lower(ZeroExpertsOp op, Lowering &b);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOLINALG_LOWERING_H
