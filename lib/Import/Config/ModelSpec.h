//===- ModelSpec.h - A decoder, free of any config's spelling -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_MODELSPEC_H
#define RLX_LIB_IMPORT_CONFIG_MODELSPEC_H

#include "Findings.h"
#include "Rlx/Dialect/RlxAttributes.h"

#include <map>
#include <variant>

namespace rlx {

struct NormSpec {
  NormKind kind = NormKind::Rms;
  double epsilon = 0;
  bool weighted = true;
  bool unitOffset = false;
  bool bias = false;
};

struct ActivationSpec {
  /// Unset for a function that is not understood, which `unknown` then names.
  std::optional<ActivationKind> kind;
  Unknown unknown;
  std::optional<double> limit;
};

struct RopeSpec {
  double theta = 0;
  int64_t rotaryDim = 0;
  bool interleaved = false;
  RopeScaling scaling = RopeScaling::None;
  std::map<std::string, double> numbers;
  std::map<std::string, std::vector<double>> lists;
  /// Set if positions are encoded in a way that is not understood.
  std::optional<Unknown> unknown;
};

struct PositionScaleSpec {
  double beta;
  int64_t period;
  int64_t offset;
};

struct AttentionSpec {
  /// Over what a norm of queries and keys runs, and what weight it has.
  enum class QkNorm : uint8_t { None, Head, EachHead, Row, Unweighted };
  /// How one matrix holds the queries, keys and values.
  enum class Packing : uint8_t { None, Sections, Heads };

  int64_t heads = 1;
  int64_t kvHeads = 1;
  int64_t headDim = 1;
  std::optional<int64_t> window, chunk;
  std::optional<double> scale, softcap;
  Packing packing = Packing::None;
  bool qkvBias = false;
  bool outputBias = false;
  /// The query projection also gives a sigmoid gate on the result.
  bool gated = false;
  bool sinks = false;
  QkNorm qkNorm = QkNorm::None;
  bool qkNormAfterRope = false;
  bool valueNorm = false;
  bool keyIsValue = false;
  /// The earlier layer whose cache this one reads, having none of its own.
  std::optional<int64_t> cacheLayer;
  std::optional<RopeSpec> rope;
  std::optional<PositionScaleSpec> positionScale;
};

struct IndexerSpec {
  int64_t heads, headDim, topK;
  bool interleaved;
};

struct LatentAttentionSpec {
  int64_t heads = 1;
  /// 0 if queries are projected directly.
  int64_t queryRank = 0;
  int64_t latentDim = 1, keyDim = 1, valueDim = 1;
  bool bias = false;
  double scale = 1;
  RopeSpec rope;
  std::optional<IndexerSpec> indexer;
  /// Attends to the tokens that the last indexer chose.
  bool reusesIndices = false;
};

struct ConvSpec {
  int64_t kernelSize = 2;
  bool bias = false;
  ActivationSpec activation;
};

struct Mamba1Spec {
  int64_t width = 1, stateSize = 1, dtRank = 1;
  ConvSpec conv;
  bool bias = false;
  /// On dt, B and C.
  std::optional<NormSpec> innerNorm;
};

struct Mamba2Spec {
  int64_t heads = 1, headDim = 1, stateSize = 1, groups = 1;
  ConvSpec conv;
  bool bias = false;
  bool normPerGroup = false;
  std::optional<double> dtMin, dtMax;
};

struct GatedDeltaSpec {
  int64_t heads = 1, keyHeads = 1, keyDim = 1, valueDim = 1;
  ConvSpec conv;
  /// Two matrices, laid out by key head, instead of four.
  bool packed = false;
};

struct MlpSpec {
  /// The config's name for the width.
  StringRef widthKey;
  int64_t width = 1;
  ActivationSpec activation;
  bool gated = true;
  /// Gate and up are one matrix.
  bool packed = false;
  bool bias = false;
};

struct MoeSpec {
  MlpSpec expert;
  int64_t experts = 1, topK = 1;
  /// Set if experts are chosen in a way that is not understood.
  std::optional<Unknown> unknownRouting;
  Scoring scoring = Scoring::Softmax;
  bool normalize = false;
  bool routerBias = false;
  /// A bias that counts only for the choice.
  bool choiceBias = false;
  int64_t groups = 1, topGroups = 1;
  double factor = 1;
  /// Routing weights scale the experts' input, not their output.
  bool weighsInput = false;
  /// The experts work at this width, between two projections; 0 for none.
  int64_t latentWidth = 0;
  bool latentBias = false;
  std::optional<MlpSpec> shared;
  bool sharedGate = false;
};

/// An MLP and experts side by side, each between norms of its own.
struct MlpAndMoeSpec {
  MlpSpec mlp;
  MoeSpec moe;
};

/// Gates this layer's slice of a second embedding into the stream.
struct LayerEmbeddingSpec {
  ActivationSpec activation;
};

struct OpaqueSpec {
  Unknown type;
  /// Whether it stands in the place of an MLP, and not of attention.
  bool isFeedForward = false;
};

/// What one residual branch computes.
using BlockSpec = std::variant<OpaqueSpec, AttentionSpec, LatentAttentionSpec,
                               Mamba1Spec, Mamba2Spec, GatedDeltaSpec, MlpSpec,
                               MoeSpec, MlpAndMoeSpec, LayerEmbeddingSpec>;
using LayerSpec = std::vector<BlockSpec>;

struct ModelSpec {
  /// Whether the blocks of a layer run in turn, or all read the layer's input.
  enum class Residual : uint8_t { Sequential, Parallel, ParallelOneNorm };

  int64_t hidden = 1;
  int64_t vocab = 1;
  /// Of activations, and of weights that are not quantized.
  Element element = Element::BF16;
  Element stateElement = Element::F32;
  NormSpec norm;
  bool normBefore = true, normAfter = false;
  Residual residual = Residual::Sequential;
  double embeddingFactor = 1, branchFactor = 1, logitFactor = 1;
  std::optional<double> logitCap;
  bool tiedEmbeddings = false;
  /// The rows of a table of positions; 0 for none.
  int64_t learnedPositions = 0;
  /// Of the second embedding; 0 for none.
  int64_t layerEmbeddingWidth = 0, layerEmbeddingVocab = 0;
  bool layerScalar = false;
  std::vector<LayerSpec> layers;
  /// Of one multi-token-prediction head.
  std::vector<LayerSpec> draftLayers;
  /// How many such heads the checkpoint has.
  int64_t draftHeads = 0;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_MODELSPEC_H
