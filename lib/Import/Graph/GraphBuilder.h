//===- GraphBuilder.h - Ops with their sites and weights ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GRAPH_GRAPHBUILDER_H
#define RLX_LIB_IMPORT_GRAPH_GRAPHBUILDER_H

#include "Import/Config/ModelSpec.h"
#include "Import/Quantization/Quantization.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Import/TensorList.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Matchers.h"

namespace rlx {

/// What a graph is built from.
struct Checkpoint {
  const ModelSpec &model;
  const Architecture &architecture;
  /// Learns which of its entries match a module.
  Quantization &quantization;
  /// Empty if unknown.
  const TensorList &tensors;
  /// Where a fault with no better place is put.
  Field root;
};

/// A stretch of a dimension, as in `PartAttr`.
struct Part {
  StringRef name;
  int64_t count;
  int64_t size = 1;
  Remainder remainder = Remainder::Refuse;

  int64_t getWidth() const { return count * size; }
};
using Parts = SmallVector<Part, 3>;

inline Part queryHeads(int64_t heads, int64_t size) {
  return {"num_attention_heads", heads, size};
}

/// A matrix. Ranks divide its `outputs` or its `inputs`, if it has either.
struct Projection {
  std::string role;
  /// Not needed beside `outputs`.
  int64_t width = 0;
  Parts outputs, inputs;
  bool bias = false;
  ModuleKind kind = ModuleKind::Linear;
  /// Of the result, if not the model's.
  std::optional<Element> result;
  /// Of a low-rank adapter whose result is added; 0 for none.
  int64_t adapterRank = 0;
};

/// A small weight. Its module is the tensor's own name, unless it has a
/// `suffix`.
struct Vector {
  StringRef role;
  SmallVector<int64_t, 2> shape;
  /// Of the first dimension; none if it is replicated.
  Parts parts;
  StringRef suffix;
  bool isBuffer = false;
  /// If not the model's.
  std::optional<Element> element;
};

struct NormOptions {
  /// If not the model's.
  std::optional<NormSpec> spec;
  std::optional<int64_t> group;
  /// Those of a weight that spans the row; without them it spans a group.
  Parts parts;
  mlir::Value gate;
  Gating gating = Gating::None;
};

/// Builds the body of one function. Block builders name ops by role; this class
/// knows their sites, checkpoint modules and precision.
class GraphBuilder : public mlir::ImplicitLocOpBuilder {
public:
  GraphBuilder(mlir::func::FuncOp function, const Checkpoint &checkpoint);

  const ModelSpec &getModel() const { return checkpoint.model; }
  /// Later roles belong to this block.
  void enter(StringRef name) { block = name; }
  /// Draft layers are numbered on from the model's.
  void enterLayer(std::optional<int64_t> index) { layer = index; }
  int64_t getLayer() const { return layer.value_or(0); }
  SiteAttr site(const Twine &role);

  mlir::Value getTokens() { return function.getArgument(0); }
  mlir::Value getBatch() { return function.getArgument(1); }
  mlir::Value addArgument(mlir::Type type);
  /// Dynamic rows, then `widths`.
  mlir::RankedTensorType rows(ArrayRef<int64_t> widths,
                              std::optional<Element> element = std::nullopt);
  NumberFormat getCacheFormat() const;
  mlir::IntegerAttr size(std::optional<int64_t> value);
  mlir::FloatAttr number(std::optional<double> value);

  /// Has the function return the last version of a cache or state.
  void keep(mlir::Value state) { states.push_back(state); }
  /// Returns `results`, and then what was kept.
  void finish(SmallVector<mlir::Value> results);

  mlir::Value vector(const Vector &spec);
  /// The weight alone, for an op that is no plain projection.
  mlir::Value matrix(const Projection &projection, int64_t inputWidth);
  mlir::Value norm(StringRef role, mlir::Value input,
                   const NormOptions &options = {});
  /// Nothing, if the factor is 1 and there is no weight.
  mlir::Value scale(StringRef role, mlir::Value input, double factor,
                    mlir::Value weight = {});
  mlir::Value add(StringRef role, mlir::Value lhs, mlir::Value rhs);
  SmallVector<mlir::Value> split(mlir::Value input, ArrayRef<int64_t> widths,
                                 int64_t groups = 1);
  /// Null inputs are left out.
  mlir::ValueRange opaque(const Twine &role, const Unknown &unknown,
                          mlir::TypeRange results,
                          ArrayRef<mlir::Value> inputs);
  /// `f(input) * up`; or without `up`, of a result `width` wide.
  mlir::Value activate(const Twine &role, const ActivationSpec &spec,
                       mlir::Value input, mlir::Value up, int64_t width);
  mlir::Value linear(const Projection &projection, mlir::Value input);
  mlir::Value expertLinear(const Projection &projection, mlir::Value input,
                           const MoeSpec &moe, mlir::Value ids,
                           mlir::Value scales = {});

  /// A state of the model's type for states, unless it has its own `element`.
  mlir::Value addState(ArrayRef<int64_t> shape,
                       std::optional<Element> element = std::nullopt);
  mlir::Value concat(StringRef role, ArrayRef<mlir::Value> pieces);
  /// Replaces `query` and `key`, which may be null, by their rotations.
  void rotate(StringRef role, const RopeSpec &spec, int64_t headDim,
              mlir::Value &query, mlir::Value &key);
  /// Nothing, without a `spec`.
  mlir::Value scaleByPosition(const std::optional<PositionScaleSpec> &spec,
                              mlir::Value query);
  /// Adds a latent cache, and returns it with the tokens written.
  mlir::Value appendLatent(const Twine &role, mlir::Value latent,
                           mlir::Value key, bool isIndex, int64_t ratio = 1);

  /// What each `{part}` stands for in the names of modules.
  std::map<std::string, std::string> moduleParts;
  /// What one layer leaves for later ones.
  llvm::DenseMap<int64_t, mlir::Value> cacheOfLayer;
  mlir::Value lastIndices;
  SmallVector<mlir::Value> layerEmbeddings;

private:
  /// The modules of one weight, and how their tensors are named.
  struct Storage {
    SmallVector<std::string> modules;
    /// A module's name is that of its tensor of values.
    bool isBare = false;
    bool isTransposed = false;
  };
  struct Operands {
    mlir::Value input, weight, bias;
    PrecisionAttr precision;
    /// Whether a quantizer that is not understood has touched the weight.
    bool isOpaque = false;
  };

  std::string expand(StringRef pattern, int depth);
  /// The name under which the checkpoint has a module, if it is another.
  std::string findRenamed(const std::string &module);
  SmallVector<std::string> getModules(StringRef role, bool isRequired = true);
  SmallVector<std::string> findStackedModules(StringRef role,
                                              const Scheme *scheme);
  Storage findStorage(StringRef role, const Scheme *scheme, bool isPerExpert);
  SplitAttr getSplit(int64_t axis, const Parts &parts, bool isPerExpert);
  mlir::Value param(const Storage &storage, StringRef suffix,
                    ArrayRef<int64_t> shape, const Scheme &scheme,
                    SplitAttr split, bool isBuffer = false);
  mlir::Value smooth(const Projection &projection, const Storage &storage,
                     mlir::Value input);
  mlir::Value quantize(StringRef role, const Storage &storage,
                       mlir::Value input, const Scheme &scheme);
  mlir::Value quantizeOpaquely(StringRef role, mlir::Value input);
  /// The result of a projection, which may be in question with its operands.
  mlir::Value conclude(mlir::Operation *projection, const Operands &operands);
  Operands prepare(const Projection &projection, mlir::Value input,
                   int64_t inputWidth, int64_t experts);

  mlir::func::FuncOp function;
  const Checkpoint &checkpoint;
  StringRef block;
  std::optional<int64_t> layer;
  SmallVector<mlir::Value> states;
  /// By site, with only the layer's number left to fill in.
  llvm::StringMap<SmallVector<std::string>> modulePatterns;
  /// The checkpoint's tensors and their modules, once a rename needs them.
  llvm::StringSet<> storedNames;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> quantized;
};

// Each returns what its block adds to the residual stream.
mlir::Value buildBlock(GraphBuilder &b, const AttentionSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const LatentAttentionSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const CompressedAttentionSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const LightningSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const ShortConvSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const DeclaredSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const Mamba1Spec &spec, mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const Mamba2Spec &spec, mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const GatedDeltaSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const MlpSpec &spec, mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const MoeSpec &spec, mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const MlpAndMoeSpec &spec,
                       mlir::Value x);
mlir::Value buildBlock(GraphBuilder &b, const LayerEmbeddingSpec &spec,
                       mlir::Value x);

/// Runs layers that are numbered from `first` on, and returns their stream.
mlir::Value buildLayers(GraphBuilder &b, ArrayRef<LayerSpec> layers,
                        int64_t first, mlir::Value input);

/// A builder stores an attribute even at its default of zero, which printing
/// leaves out. Without it, an op equals the one that is parsed from its text.
template <typename Op>
Op dropZeros(Op op, std::initializer_list<StringRef> names) {
  for (StringRef name : names)
    if (mlir::Attribute value = op->getAttr(name);
        matchPattern(value, mlir::m_Zero()) ||
        matchPattern(value, mlir::m_AnyZeroFloat()))
      op->removeAttr(name);
  return op;
}

/// Adds `@main`, and `@draft` if the model has one.
void buildModel(mlir::ModuleOp module, const Checkpoint &checkpoint);

} // namespace rlx

#endif // RLX_LIB_IMPORT_GRAPH_GRAPHBUILDER_H
