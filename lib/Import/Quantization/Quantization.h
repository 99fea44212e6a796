//===- Quantization.h - Each module's declared precision ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_QUANTIZATION_QUANTIZATION_H
#define RLX_LIB_IMPORT_QUANTIZATION_QUANTIZATION_H

#include "Import/Config/Config.h"
#include "ModuleMap.h"
#include "Rlx/Dialect/RlxAttributes.h"
#include "Rlx/Import/TensorList.h"

namespace rlx {

/// How one weight is quantized.
struct Scheme {
  NumberFormat weight;
  /// Unset if activations stay as they are.
  std::optional<NumberFormat> activation;
  /// Whether the module has an `input_scale`.
  bool isCalibrated = false;
  /// The names, within the module, of the weight's tensors.
  SmallVector<std::pair<TensorRole, StringRef>> tensors;
};

/// Quantizers differ in which of these they touch unless told to.
enum class ModuleKind : uint8_t { Linear, Experts, Router, Head, Embedding };

struct Quantization {
  /// The scheme of modules that are run as one, or null if they are not
  /// quantized. `{expert}` in a name stands for each of `experts`.
  const Scheme *lookUp(ArrayRef<std::string> modules, ModuleKind kind,
                       int64_t inputWidth, int64_t experts);
  /// The format of a layer's KV cache, if it is quantized.
  std::optional<NumberFormat> getCache(int64_t layer) const;

  /// Where faults are put.
  Field table;
  /// An unset one leaves a module as it is.
  std::vector<std::optional<Scheme>> schemes;
  /// Indices into `schemes`.
  ModuleMap targets;
  /// For modules of `defaultKinds` that `targets` does not name.
  std::optional<Scheme> defaultScheme;
  SmallVector<ModuleKind> defaultKinds{ModuleKind::Linear, ModuleKind::Experts};
  /// Takes the place of `defaultScheme`, whatever `defaultKinds` holds.
  std::map<ModuleKind, Scheme> kindSchemes;
  /// If it has entries, the only projections to which a default applies.
  ModuleMap scope;
  ModuleMap ignored;
  /// Whether the first of the patterns of `targets` that match is known to win.
  /// If the order of a table's keys decides, it is not: saving sorts them.
  bool areTargetsOrdered = false;
  /// A module to which `targets` in no known order give several schemes.
  std::string ambiguousModule;
  /// MLX stacks experts under names of its own.
  bool isMlx = false;
  /// Whether a weight that its groups do not divide is left alone.
  bool skipsIndivisible = false;
  std::optional<NumberFormat> cache;
  /// Takes the place of `cache`.
  std::map<int64_t, NumberFormat> layerCaches;
  /// Set if some part of the table is not understood. The schemes then say only
  /// which modules are quantized.
  std::optional<Unknown> unknown;

  // These change no size, but engines choose by them.
  std::string method = "none";
  /// Whether the columns of a group are scattered, by the order of activations.
  bool isReordered = false;
  /// False where GPTQ's zero points are not all the same.
  bool isSymmetric = true;
};

/// `sidecar` is the root of hf_quant_config.json, if there is one. Faults go to
/// the documents.
Quantization readQuantization(Config &config, std::optional<Field> sidecar,
                              Element element);

/// Libraries give a weight's scales one of several names. Returns the one that
/// the checkpoint has in this module, or else `usual`.
StringRef findScaleName(const TensorList &tensors, StringRef module,
                        StringRef usual);

/// `...experts.{expert}.w1` as MLX names it.
std::string getMlxName(StringRef module);

} // namespace rlx

#endif // RLX_LIB_IMPORT_QUANTIZATION_QUANTIZATION_H
