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
  enum Kind : uint8_t { Full, Sliding, Chunked, Recurrent, Mlp, Moe, Unknown };
  Kind kind = Full;
  /// As the config has it.
  std::string name;
  /// The key from which it follows.
  std::string key;
};

/// Whether the config has a state size but no attention heads.
bool isPurelyRecurrent(Config &config);
std::vector<LayerType> readLayerTypes(Config &config);
/// Those of one multi-token-prediction head; none if there is none.
std::vector<LayerType> readDraftLayerTypes(Config &config);
/// Whether each layer has RoPE, if the model has it at all.
std::vector<bool> readRopeLayers(Config &config, int64_t layers);
/// Unset if sliding layers are switched off.
std::optional<int64_t> readWindow(Config &config);

/// Sets the first block of each layer whose type is a kind of attention.
void readAttentionLayers(Config &config, int64_t hidden,
                         ArrayRef<LayerType> types,
                         llvm::MutableArrayRef<LayerSpec> layers);
RopeSpec readRope(Config &config, int64_t headDim, bool isSliding);
/// Unset if the config has the fields of no recurrence that is understood.
std::optional<BlockSpec> readRecurrent(Config &config, int64_t hidden);

ActivationSpec readActivation(Config &config, StringRef key);
MlpSpec readMlp(Config &config, int64_t hidden);
MoeSpec readMoe(Config &config);
/// For each layer, its kind of MLP if that is not understood.
std::vector<std::optional<Unknown>> readUnknownMlps(Config &config,
                                                    int64_t layers);
/// Whether each layer has experts.
std::vector<bool> readSparseLayers(Config &config, int64_t layers);

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_READERS_H
