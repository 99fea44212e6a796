//===- ModelSpec.h - A decoder, free of any config's spelling -------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_MODELSPEC_H
#define RLX_LIB_IMPORT_MODELSPEC_H

#include "Rlx/Dialect/RlxAttributes.h"

#include <map>
#include <variant>

namespace rlx {

class Config;

struct RopeSpec {
  double theta = 0;
  RopeScaling scaling = RopeScaling::None;
  /// Each is a number, or a list of them.
  std::map<std::string, std::variant<double, std::vector<double>>> params;
};

struct AttentionSpec {
  int64_t heads = 1;
  int64_t kvHeads = 1;
  int64_t headDim = 1;
  std::optional<int64_t> window;
  bool qkvBias = false;
  bool outputBias = false;
  bool qkNorm = false;
  RopeSpec rope;
};

struct MlpSpec {
  int64_t width = 1;
  ActivationKind activation = ActivationKind::Silu;
  bool bias = false;
};

struct MoeSpec {
  MlpSpec expert;
  int64_t experts = 1;
  int64_t topK = 1;
  bool normalize = false;
};

/// What one residual branch computes.
using BlockSpec = std::variant<AttentionSpec, MlpSpec, MoeSpec>;
using LayerSpec = std::vector<BlockSpec>;

struct ModelSpec {
  int64_t hidden = 1;
  int64_t vocab = 1;
  /// Of activations, and of weights that are not quantized.
  Element element = Element::BF16;
  double normEpsilon = 0;
  bool tiedEmbeddings = false;
  std::vector<LayerSpec> layers;
};

/// Faults go to the config's document; the result is then not to be built.
ModelSpec readModel(Config &config);
RopeSpec readRope(Config &config);

} // namespace rlx

#endif // RLX_LIB_IMPORT_MODELSPEC_H
