//===- Quantization.h - Each module's declared precision ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_QUANTIZATION_H
#define RLX_LIB_IMPORT_QUANTIZATION_H

#include "Config.h"
#include "ModuleSet.h"
#include "Rlx/Dialect/RlxAttributes.h"

namespace rlx {

/// How one projection is quantized.
struct Scheme {
  NumberFormat weight;
  /// Unset if activations stay as they are.
  std::optional<NumberFormat> activation;
  /// The name, within the module, of a calibrated activation scale.
  StringRef activationScale;
  /// The names, within the module, of the weight's tensors.
  SmallVector<std::pair<TensorRole, StringRef>> tensors;
};

class Quantization {
public:
  /// Faults go to the config's document.
  explicit Quantization(Config &config);

  /// The scheme of modules that are run as one, or null if they are not
  /// quantized. `{expert}` in a name stands for each of `experts`.
  const Scheme *lookUp(ArrayRef<std::string> modules, int64_t inputWidth,
                       int64_t experts) const;

private:
  Field table;
  std::optional<Scheme> scheme;
  ModuleSet ignored;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_QUANTIZATION_H
