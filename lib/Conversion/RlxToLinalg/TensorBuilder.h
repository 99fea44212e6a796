//===- TensorBuilder.h - Linalg in the notation of einsum -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOLINALG_TENSORBUILDER_H
#define RLX_LIB_CONVERSION_RLXTOLINALG_TENSORBUILDER_H

#include "Rlx/Dialect/Scalar.h"
#include "Rlx/Support/LLVM.h"

namespace rlx {

/// Builds computations on tensors. Every element is read as an f32 or an index.
///
/// A `spec` such as "rgw,w->rgw" names the loops that index each input and the
/// result. Loops that the result lacks are reduced.
class TensorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Sizes = SmallVector<mlir::OpFoldResult>;
  /// Takes one element of each input.
  using Body = llvm::function_ref<Scalar(ArrayRef<Scalar>)>;

  struct Result {
    /// Of the elements; f32 if null.
    mlir::Type type;
    /// Of the loops that no input has, in order.
    SmallVector<int64_t> sizes;
  };

  mlir::Value map(StringRef spec, ArrayRef<mlir::Value> inputs, Body body,
                  const Result &result = {}) {
    return build(spec, inputs, body, result, Reduction::None);
  }
  mlir::Value sum(StringRef spec, ArrayRef<mlir::Value> inputs, Body body,
                  const Result &result = {}) {
    return build(spec, inputs, body, result, Reduction::Sum);
  }
  /// Of integers, at least -1.
  mlir::Value maximum(StringRef spec, ArrayRef<mlir::Value> inputs, Body body,
                      const Result &result = {}) {
    return build(spec, inputs, body, result, Reduction::Maximum);
  }
  mlir::Value contract(StringRef spec, mlir::Value lhs, mlir::Value rhs);
  /// Over the last dimension, with a further logit per row if there are
  /// `sinks`.
  mlir::Value softmax(mlir::Value logits, mlir::Value sinks = {});
  /// The first `rank` of "abcd", for a spec that suits any rank.
  static std::string nameLoops(size_t rank);

  /// Within a body, the value of a loop.
  Scalar loop(char name);
  Scalar index(int64_t number);
  Scalar at(mlir::Value tensor, ArrayRef<Scalar> indices);
  mlir::Value table(ArrayRef<float> values);

  /// To the element type of `like`, which is a tensor or an element.
  mlir::Value convert(mlir::Value tensor, mlir::Type like);
  mlir::OpFoldResult getRows(mlir::Value tensor);
  /// Undefined rows, as many as `source` has, of this width and element.
  mlir::Value emptyRows(mlir::Value source, mlir::Type type);
  mlir::Value fill(mlir::Value tensor, double number);
  /// Makes dimension `dim` into `outer` runs.
  mlir::Value split(mlir::Value tensor, int64_t dim, int64_t outer);
  /// Makes one of all dimensions from `dim` on.
  mlir::Value join(mlir::Value tensor, int64_t dim);
  /// `tensor[indices...]`.
  mlir::Value slice(mlir::Value tensor, ArrayRef<Scalar> indices);
  /// `count` entries of dimension `dim`.
  mlir::Value narrow(mlir::Value tensor, int64_t dim, mlir::OpFoldResult start,
                     mlir::OpFoldResult count);
  /// `tensor`, with `tensor[indices...] = part`.
  mlir::Value update(mlir::Value tensor, ArrayRef<Scalar> indices,
                     mlir::Value part);
  /// Side by side.
  mlir::Value concat(mlir::Value lhs, mlir::Value rhs, mlir::Type like);

  using Values = SmallVector<mlir::Value>;
  /// Threads `carried` through `body`, for each index below `count` in order.
  Values iterate(mlir::OpFoldResult count, mlir::ValueRange carried,
                 llvm::function_ref<Values(Scalar, mlir::ValueRange)> body);

private:
  enum class Reduction : uint8_t { None, Sum, Maximum };
  mlir::Value build(StringRef spec, ArrayRef<mlir::Value> inputs, Body body,
                    const Result &result, Reduction reduction);
  Scalar widen(mlir::Value element);
  mlir::Value narrowTo(mlir::Value scalar, mlir::Type type);

  /// Those of the body that is being built.
  std::string loops;
};

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOLINALG_TENSORBUILDER_H
