//===- GraphBuilder.h - Ops with their sites and weights ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GRAPHBUILDER_H
#define RLX_LIB_IMPORT_GRAPHBUILDER_H

#include "ModelSpec.h"
#include "Quantization.h"
#include "Rlx/Dialect/RlxOps.h"
#include "mlir/IR/Builders.h"

namespace rlx {

/// A linear layer, or the same one of every expert.
struct Projection {
  StringRef role;
  int64_t width;
  bool bias = false;
  /// Which side tensor parallelism divides, and in what unit.
  enum class Split : uint8_t { None, Outputs, Inputs } split = Split::None;
  int64_t splitUnit = 1;
  /// False for a module that quantizers leave alone.
  bool quantizable = true;
  /// Of the result, if not the model's.
  std::optional<Element> result;
};

/// Builds the body of one function. Block builders name ops by role; this
/// class knows their sites, checkpoint modules and precision.
class GraphBuilder : public mlir::ImplicitLocOpBuilder {
public:
  GraphBuilder(mlir::Location loc, mlir::Block *body, const ModelSpec &model,
               const Architecture &architecture,
               const Quantization &quantization);

  /// Later roles belong to this block of this layer.
  void enter(StringRef block, std::optional<int64_t> layer);
  SiteAttr site(const Twine &role);

  mlir::Value getTokens() const { return body->getArgument(0); }
  mlir::Value getBatch() const { return body->getArgument(1); }
  /// Dynamic rows, then `widths`.
  mlir::RankedTensorType rows(ArrayRef<int64_t> widths,
                              std::optional<Element> element = std::nullopt);

  /// A new argument for a cache or state, whose last version goes to `keep`.
  mlir::Value addState(mlir::Type type);
  void keep(mlir::Value state) { states.push_back(state); }
  ArrayRef<mlir::Value> getKeptStates() const { return states; }

  /// The `weight` of the role's module, not quantized.
  mlir::Value weight(StringRef role, ArrayRef<int64_t> shape,
                     SplitAttr split = {});
  /// Normalises each `group` values alone, if that is given.
  mlir::Value norm(StringRef role, mlir::Value input,
                   std::optional<int64_t> group = std::nullopt);
  mlir::Value linear(const Projection &projection, mlir::Value input);
  mlir::Value expertLinear(const Projection &projection, mlir::Value input,
                           mlir::Value ids, int64_t experts);

private:
  struct Operands {
    mlir::Value input, weight, bias;
    PrecisionAttr precision;
  };

  SmallVector<std::string> getModules(StringRef role);
  mlir::Value param(ArrayRef<std::string> modules, StringRef suffix,
                    ArrayRef<int64_t> shape, NumberFormat format,
                    ArrayRef<std::pair<TensorRole, StringRef>> tensors,
                    SplitAttr split);
  mlir::Value quantize(StringRef role, ArrayRef<std::string> modules,
                       mlir::Value input, const Scheme &scheme);
  Operands prepare(const Projection &projection, mlir::Value input,
                   std::optional<int64_t> experts);

  mlir::Block *body;
  const ModelSpec &model;
  const Architecture &architecture;
  const Quantization &quantization;
  StringRef block;
  std::optional<int64_t> layer;
  SmallVector<mlir::Value> states;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> quantized;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_GRAPHBUILDER_H
