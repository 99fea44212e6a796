//===- Features.cpp - The newer features that have kernels ----------------===//
// SPDX-License-Identifier: Apache-2.0

// A kernel that knows nothing of a feature would ignore it. So a feature, and
// each new choice of one, is refused until it is listed here.

#include "Features.h"

#include "Rlx/Dialect/RlxInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

static constexpr StringRef activations[] = {"identity", "tanh", "softplus",
                                            "situ"};
static constexpr StringRef gatings[] = {"sigmoid_after"};
static constexpr StringRef scorings[] = {"sqrtsoftplus", "sparsemixer"};

static constexpr SupportedFeature features[] = {
    {"rlx.activation", "kind", activations},
    {"rlx.activation", "clamped"},
    {"rlx.activation", "halves"},
    {"rlx.activation", "per_head"},
    {"rlx.attention", "alibi"},
    {"rlx.expert_linear", "kind", activations},
    {"rlx.expert_linear", "clamped"},
    {"rlx.expert_linear", "late_limit"},
    {"rlx.gated_delta", "channel_decay"},
    {"rlx.gated_delta", "bounded_decay"},
    {"rlx.gated_delta", "negative_eigenvalues"},
    {"rlx.index_select", "ratio"},
    {"rlx.latent_attention", "sinks"},
    {"rlx.latent_write", "ratio"},
    {"rlx.norm", "gating", gatings},
    {"rlx.rope", "trailing"},
    {"rlx.rope", "inverse"},
    {"rlx.rope", "strided"},
    {"rlx.top_k", "scoring", scorings},
    {"rlx.top_k", "group_pairs"},
};

ArrayRef<SupportedFeature> rlx::getSupportedFeatures() { return features; }

std::string rlx::findFeatureObstacle(Operation *op) {
  auto kernel = dyn_cast<KernelOpInterface>(op);
  if (!kernel)
    return {};
  StringRef name = kernel.getStandardOp();
  if (name.empty())
    name = op->getName().getStringRef();
  for (const KernelParam &param : kernel.getKernelParams()) {
    if (param.implied.empty())
      continue;
    ParamValue value = param.get(op);
    auto allows = [&](const SupportedFeature &feature) {
      return feature.op == name && feature.param == param.name &&
             (param.choices.empty() ||
              llvm::is_contained(feature.choices, stringify(value)));
    };
    if (!llvm::is_contained(param.implied, value) &&
        llvm::none_of(features, allows))
      return llvm::formatv("there is no kernel for a {0} with {1} = {2}",
                           op->getName(), param.name, stringify(value));
  }
  return {};
}
