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
    {"rlx.expert_linear", "kind", activations},
    {"rlx.expert_linear", "clamped"},
    {"rlx.expert_linear", "late_limit"},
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
  for (const KernelParam &param : kernel.getKernelParams()) {
    if (param.implied.empty())
      continue;
    ParamValue value = param.get(op);
    auto allows = [&](const SupportedFeature &feature) {
      return feature.op == op->getName().getStringRef() &&
             feature.param == param.name &&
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
