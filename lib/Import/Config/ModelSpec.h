//===- ModelSpec.h - A decoder, free of any config's spelling -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_MODELSPEC_H
#define RLX_LIB_IMPORT_CONFIG_MODELSPEC_H

#include "Findings.h"
#include "Rlx/Dialect/RlxAttributes.h"

#include "Rlx/Support/KernelParam.h"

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
  /// Has learned scalars, and so no `kind`.
  bool isXielu = false;
  /// These four are as in `rlx.activation`.
  std::optional<double> limit;
  bool lateLimit = false, halves = false;
  double upLimit = 0;
};

struct RopeSpec {
  double theta = 0;
  int64_t rotaryDim = 0;
  bool interleaved = false, trailing = false, inverse = false;
  int64_t stride = 0;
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

struct BlockIndexerSpec {
  int64_t heads, headDim, block, topK, localBlocks;
};

struct AttentionSpec {
  /// Over what a norm of queries and keys runs, and what weight it has.
  enum class QkNorm : uint8_t { None, Head, EachHead, Row, Unweighted };
  /// How one matrix holds the queries, keys and values.
  enum class Packing : uint8_t { None, Sections, Heads, Quarters, GateFirst };
  /// What a gate on the result, from a projection of its own, has a value for.
  enum class Gate : uint8_t { None, Channel, Head };

  int64_t heads = 1;
  int64_t kvHeads = 1;
  int64_t headDim = 1;
  /// Unset if values are as wide as keys.
  std::optional<int64_t> valueDim;
  std::optional<int64_t> window, chunk;
  std::optional<double> scale, softcap, clip;
  double valueFactor = 1;
  /// A factor on ALiBi's slopes; 0 for no ALiBi.
  double alibi = 0;
  /// Of the low-rank adapters beside the projections; 0 for none.
  int64_t adapterRank = 0;
  Packing packing = Packing::None;
  bool qkvBias = false;
  bool outputBias = false;
  /// The query projection also gives a sigmoid gate on the result.
  bool gated = false;
  Gate gate = Gate::None;
  ActivationSpec gateActivation;
  bool sinks = false;
  /// On the result, before its projection.
  bool outputNorm = false;
  QkNorm qkNorm = QkNorm::None;
  bool qkNormBias = false;
  bool qkNormAfterRope = false;
  bool valueNorm = false;
  bool keyIsValue = false;
  /// The earlier layer whose cache this one reads, having none of its own.
  std::optional<int64_t> cacheLayer;
  std::optional<RopeSpec> rope;
  std::optional<PositionScaleSpec> positionScale;
  std::optional<BlockIndexerSpec> indexer;
};

struct IndexerSpec {
  int64_t heads, headDim, topK;
  bool interleaved = false, trailing = false;
  double epsilon = 0;
};

struct LatentAttentionSpec {
  int64_t heads = 1;
  /// 0 if queries are projected directly.
  int64_t queryRank = 0;
  int64_t latentDim = 1, keyDim = 1, valueDim = 1, ropeDim = 2;
  bool bias = false, sinks = false;
  /// Where a sigmoid gate on the result comes from.
  enum class Gate : uint8_t { None, Input, Query } gate = Gate::None;
  double scale = 1, latentFactor = 1;
  /// Of the norms on the two latents.
  double epsilon = 0;
  std::optional<RopeSpec> rope;
  std::optional<PositionScaleSpec> positionScale;
  std::optional<IndexerSpec> indexer;
  /// Attends to the tokens that the last indexer chose.
  bool reusesIndices = false;
};

/// DeepSeek-V4's attention to a window and to pooled runs of earlier tokens.
struct CompressedAttentionSpec {
  int64_t heads = 1, headDim = 1, queryRank = 1, window = 1;
  int64_t outputGroups = 1, outputRank = 1;
  /// The tokens of a run; 0 in a layer that has only the window.
  int64_t ratio = 0;
  RopeSpec rope;
  /// With an indexer, runs overlap.
  std::optional<IndexerSpec> indexer;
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
  bool bias = false, outputBias = false;
  /// `None` for a gate without a norm.
  Gating gating = Gating::Before;
  bool normPerGroup = false;
  double epsilon = 0;
  /// On the gate, input, B, C and dt; none if all are 1.
  std::vector<double> factors;
  std::optional<double> dtMin, dtMax;
};

struct GatedDeltaSpec {
  int64_t heads = 1, keyHeads = 1, keyDim = 1, valueDim = 1;
  ConvSpec conv;
  /// Four matrices; two, laid out by key head; one for each operand; or that
  /// with Kimi's low-rank decay for each channel.
  enum class Form : uint8_t {
    Fused,
    Packed,
    Separate,
    Kimi
  } form = Form::Fused;
  bool lowRankGate = false, negativeEigenvalues = false;
  double lowerBound = 0, epsilon = 0;
};

struct LightningSpec {
  int64_t heads, headDim;
  double rate;
  ActivationSpec activation;
};

/// A convolution between two gates.
struct ShortConvSpec {
  ConvSpec conv;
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
  /// Between the activation and the last projection.
  bool innerNorm = false;
  double gateFactor = 1;
  /// The share of the gate's values that is cut off.
  double sparsity = 0;
  int64_t adapterRank = 0;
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
  bool choiceBias = false, choiceBiasIsParameter = false;
  /// A table of tokens makes the choice.
  bool hashed = false;
  bool groupPairs = false;
  double margin = 0;
  std::optional<double> logitCap;
  int64_t zeroExperts = 0;
  int64_t groups = 1, topGroups = 1;
  double factor = 1;
  /// Routing weights scale the experts' input, not their output.
  bool weighsInput = false;
  /// The experts work at this width, between two projections; 0 for none.
  int64_t latentWidth = 0;
  bool latentBias = false, latentNorm = false, outputBias = false;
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

/// A block that an architecture file describes by its sizes and costs.
struct DeclaredSpec {
  struct Tensor {
    std::string name;
    SmallVector<int64_t, 2> shape;
    bool isReplicated = false;
  };

  StringRef name, shardBy;
  ParamValues params;
  /// Projections, each with the width of its side that is not the stream.
  std::vector<Tensor> inputs, outputs;
  bool bias = false;
  std::vector<Tensor> weights;
  /// In values for each token, and for each sequence.
  int64_t cache = 0, state = 0;
  std::optional<int64_t> window;
  double active = 1;
  std::string flops, bytes;
  std::map<std::string, double> constants;
};

/// What one residual branch computes.
using BlockSpec =
    std::variant<OpaqueSpec, AttentionSpec, LatentAttentionSpec,
                 CompressedAttentionSpec, Mamba1Spec, Mamba2Spec,
                 GatedDeltaSpec, LightningSpec, ShortConvSpec, MlpSpec, MoeSpec,
                 MlpAndMoeSpec, LayerEmbeddingSpec, DeclaredSpec>;

/// What the sites of the block start with.
StringRef nameOf(const BlockSpec &block);

/// Zamba's block, which several layers share. It reads the stream and the
/// embedding, and adds to the input of the layer's own block.
struct SharedBlockSpec {
  AttentionSpec attention;
  MlpSpec mlp;
};

/// A block, and how it is joined to the residual stream.
struct BranchSpec {
  BlockSpec block;
  /// It reads the stream, or what the branch before it read: before or after
  /// that one's norm.
  enum class Source : uint8_t {
    Stream,
    Shared,
    SharedNorm
  } source = Source::Stream;
  bool normBefore = true, normAfter = false;
  /// The stream itself is normalised: as the block reads it, or after the sum.
  bool streamTakesNorm = false, normsSum = false;
  /// Of a low-rank gate on the first norm, and of LAuReL's branch; 0 for none.
  int64_t normGateRank = 0, laurelRank = 0;
  double inputFactor = 1, factor = 1, streamFactor = 1;
  /// Its result is added only after the next layer.
  bool isShortcut = false;
};

struct LayerSpec {
  std::vector<BranchSpec> branches;
  std::optional<SharedBlockSpec> shared;
  /// What each `{part}` stands for in the names of its modules.
  std::map<std::string, std::string> moduleParts;
};

struct HyperConnectionSpec {
  int64_t streams, iterations;
  double floor, gain, gainFloor;
};

struct AttentionResidualSpec {
  /// The sum is saved once in so many layers.
  int64_t period;
};

struct AltUpSpec {
  int64_t streams;
  bool scalesOutput;
  LayerEmbeddingSpec embedding;
};

/// The first is the plain sum of all branches.
using StreamSpec = std::variant<std::monostate, HyperConnectionSpec,
                                AttentionResidualSpec, AltUpSpec>;

struct NgramSpec {
  int64_t longest, tablesPerLength, modulus, boundary;
};

/// A dense layer between the final norm and lm_head.
struct HeadTransformSpec {
  ActivationSpec activation;
  bool bias;
};

struct ModelSpec {
  int64_t hidden = 1;
  int64_t vocab = 1;
  /// Of activations, and of weights that are not quantized.
  Element element = Element::BF16;
  Element stateElement = Element::F32;
  NormSpec norm;
  StreamSpec stream;

  /// The token table's sizes. One that is not `hidden` wide has a projection at
  /// each end.
  int64_t embeddingRows = 1, embeddingWidth = 1;
  double embeddingFactor = 1;
  bool embeddingNorm = false;
  std::optional<NgramSpec> ngrams;
  /// The rows of a table of positions; 0 for none.
  int64_t learnedPositions = 0;
  bool sinusoidalPositions = false;
  int64_t positionOffset = 0;
  /// Of the second embedding; 0 for none.
  int64_t layerEmbeddingWidth = 0, layerEmbeddingVocab = 0;

  std::vector<LayerSpec> layers;
  bool layerScalar = false;
  /// How often the layers run, each time with caches of their own.
  int64_t passes = 1;
  /// If not 0, the first half of the layers runs so often in each pass, and
  /// keeps a stream of its own.
  int64_t innerPasses = 0;
  /// Scores whether to stop after a pass.
  bool exitGate = false;

  bool finalNorm = true, tiedEmbeddings = false, headBias = false;
  std::optional<HeadTransformSpec> headTransform;
  double logitFactor = 1;
  std::optional<double> logitCap;

  /// Of one multi-token-prediction head.
  std::vector<LayerSpec> draftLayers;
  /// How many such heads the checkpoint has.
  int64_t draftHeads = 0;
  /// The modules of declared blocks' sites, where the architecture names none.
  std::map<std::string, std::string> declaredModules;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_MODELSPEC_H
