//===- Readers.h - From a config to a model spec --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_READERS_H
#define RLX_LIB_IMPORT_CONFIG_READERS_H

#include "Config.h"
#include "ModelSpec.h"

// Faults go to the config's document; the result is then not to be built.

namespace rlx {

/// The text decoder's table: in a multimodal config, not the top level.
Field findTextConfig(const Field &root);
/// The first of its `architectures`; may be empty.
StringRef getClassName(const Field &table);

struct ModelIdentity {
  /// The architecture file to read the config by.
  std::string file;
  /// Empty if the config named that file's type.
  std::string warning;
  /// Whether the model type has no file, so that another one stands in.
  bool isGuessed = false;
};

Expected<ModelIdentity> identify(const Field &root, const Field &text,
                                 const ArchitectureFiles &files);
/// Raises questions about a type, a wrapper or a class that no file describes.
void askOfIdentity(Config &config, const Field &text,
                   const ModelIdentity &identity,
                   const Architecture &architecture,
                   const ArchitectureFiles &files);
/// Fails for a config that is not that of a whole decoder.
void requireDecoder(const Field &root, const Field &text,
                    const Architecture &architecture);
/// Whether the head shares the embedding.
Expected<bool> readTying(Config &config, const Field &text,
                         const ArchitectureFiles &files);

/// All but `tiedEmbeddings`. `stored` is the type of most of the tensors.
ModelSpec readModel(Config &config, std::optional<Element> stored);

struct LayerType {
  enum Kind : uint8_t {
    Full,
    Sliding,
    Chunked,
    ParallelHybrid,
    SharedHybrid,
    Recurrent,
    Mlp,
    Moe,
    Declared,
    Unknown
  };
  bool hasAttention() const { return kind <= SharedHybrid; }

  Kind kind = Full;
  /// As the config has it.
  std::string name = "full_attention";
  /// The key from which it follows.
  std::string key;
  /// What formulas know of the layer.
  Config::Layer scope{};
};

/// Whether the config has a state size but no attention heads.
bool isPurelyRecurrent(Config &config);
std::vector<LayerType> readLayerTypes(Config &config);
/// Those of one multi-token-prediction head; none if there is none. Formulas
/// take them for the layer `last`.
std::vector<LayerType> readDraftLayerTypes(Config &config,
                                           const LayerType &last);
/// The name that RLX has for a config's name of a kind of layer or MLP.
StringRef translateKind(Config &config, StringRef name);
/// Whether each layer has RoPE, if the model has it at all.
std::vector<bool> readRopeLayers(Config &config, int64_t layers);
/// Unset if sliding layers are switched off.
std::optional<int64_t> readWindow(Config &config);

/// Adds the model's layers, and those of its draft head.
void readLayers(Config &config, ModelSpec &model);

/// For each layer, its attention if it has any.
using AttentionLayers = std::vector<std::optional<BlockSpec>>;
AttentionLayers readAttentionLayers(Config &config, int64_t hidden,
                                    ArrayRef<LayerType> types);
AttentionLayers readLatentLayers(Config &config, ArrayRef<LayerType> types);
AttentionLayers readCompressedLayers(Config &config, ArrayRef<LayerType> types);
/// Unset if attention is not told of positions by a rotation.
std::optional<RopeSpec> readPositions(Config &config, int64_t headDim,
                                      bool isSliding);
/// Takes as read the RoPE keys that transformers saves for a model without it.
void skipPlainRope(Config &config);
std::optional<PositionScaleSpec> readPositionScale(Config &config,
                                                   const RopeSpec &rope);
RopeSpec readRope(Config &config, int64_t headDim, bool isSliding);
/// Unset if the config has the fields of no recurrence that is understood.
std::optional<BlockSpec> readRecurrent(Config &config, int64_t hidden);

/// Whether the architecture declares a block of this name.
bool isDeclared(Config &config, StringRef name);
/// Also adds the block's modules to the model's.
DeclaredSpec readDeclared(Config &config, StringRef name, bool isFeedForward,
                          ModelSpec &model);

ActivationSpec readActivation(Config &config, StringRef key);
MlpSpec readMlp(Config &config, int64_t hidden);
MoeSpec readMoe(Config &config);
/// Whether each layer has experts.
std::vector<bool> readSparseLayers(Config &config, ArrayRef<LayerType> types);

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_READERS_H
