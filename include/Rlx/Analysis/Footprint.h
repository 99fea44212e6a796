//===- Footprint.h - What a model keeps in memory -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_FOOTPRINT_H
#define RLX_ANALYSIS_FOOTPRINT_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Device.h"
#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

/// The sizes of one site, or of a whole section. Weights count at the first
/// site that reads them, and caches and state at the one that writes them.
struct Sizes {
  double parameters = 0;
  /// Those that one token uses.
  double activeParameters = 0;
  double weightBytes = 0;
  double stateBytes = 0;
  /// Bytes per token, by the most tokens that are kept; an indexer's keys
  /// apart.
  std::map<int64_t, double> kvBytesByReach;
  double indexBytesPerToken = 0;

  Sizes &operator+=(const Sizes &other);
  /// Counts keys, values and MLA latents.
  double getKvBytesPerToken() const { return getKvBytes(1); }
  /// Counts one sequence, with sliding windows applied.
  double getKvBytes(int64_t context) const;
  /// Caches, an indexer's keys and state.
  double getSequenceBytes(int64_t context) const;
};

struct SiteSizes : Sizes {
  std::string name;
  int64_t count = 0;
  /// The format of the site's matrix or KV cache; may be empty.
  std::string format;
};

struct Footprint {
  std::vector<SiteSizes> sites;
  Sizes total;
  /// What the draft adds; it is in no other figure.
  std::optional<Sizes> draft;

  /// Whether a tied weight is stored in two formats.
  bool hasCopies = false;
  /// Counts the towers whose size is known, each whole on every rank.
  double towerBytes = 0;
  /// Whether a checkpoint's headers give these totals.
  bool confirmsParameters = false, confirmsBytes = false;
  /// False if the function has no weights, or takes some as plain arguments.
  bool foundWeights = true;
  /// The groups of data-parallel attention that divide the sequences.
  int64_t groups = 1;

  /// Activations and an engine's workspace are not counted.
  double getBytes(int64_t sequences, int64_t context) const {
    return total.weightBytes + towerBytes +
           static_cast<double>(llvm::divideCeilSigned(sequences, groups)) *
               total.getSequenceBytes(context);
  }
};

Footprint analyzeFootprint(const Model &model);

/// As the checkpoint stores it, if that is known; none for a buffer.
double countParameters(ParamOp param);

/// What a report may say of memory.
enum class Certainty : uint8_t {
  None,
  /// The weights are known, but not the caches and state.
  Weights,
  All
};
Certainty getCertainty(const ModelInfo &model, const Footprint &footprint);

/// Something that surely does not fit in the memory of one rank.
struct Misfit {
  /// 0 for the weights alone.
  int64_t sequences;
  int64_t context;
  /// The need, and the part of it that a slow path keeps for one launch.
  double bytes, temporaryBytes = 0;
  /// Whether `findSmallestTp` had sizes to try, and what it found.
  bool wasResharded = false;
  std::optional<int64_t> smallestTp;
};

/// Unset if so many sequences fit, or if RLX cannot tell.
std::optional<Misfit> findMisfit(const ModelInfo &model,
                                 const Footprint &footprint,
                                 const Device &device, int64_t sequences,
                                 int64_t context, double temporaryBytes = 0);

/// What an engine leaves for weights and caches. The device needs a `memoryGB`.
double getBudgetBytes(const EngineState &engine, const Device &device);

/// A model as an engine holds it.
struct EngineFit {
  std::string library, version;
  EngineState state;
  /// Why it does not start, as sentences.
  std::vector<std::string> obstacles;
  /// False also where RLX cannot tell.
  bool starts = false;
  double weightBytes = 0, reservedBytes = 0;
  /// What is left for caches and state; may be negative.
  double freeBytes = 0;
  /// With an indexer's keys.
  double kvBytesPerToken = 0;
  /// The caches and state of one sequence, in whole pages.
  double sequenceBytes = 0;
  int64_t kvTokens = 0, pageTokens = 1;
};

/// A model on a device. Points into the device.
struct Fit {
  ModelInfo model;
  const Device *device;
  Footprint footprint;
  double capacityBytes;
  int64_t context;
  std::vector<int64_t> batches;
  /// The batch that `fits` and `maxContext` are about.
  int64_t rows;
  /// At `context`, and at `rows`. Unset if memory sets no limit, and 0 if RLX
  /// cannot tell.
  std::optional<int64_t> maxRows, maxContext;
  /// Set if `rows` sequences do not fit.
  std::optional<Misfit> misfit;
  std::optional<EngineFit> engine;

  /// False also where RLX cannot tell.
  bool fits(int64_t sequences) const {
    return getCertainty(model, footprint) == Certainty::All &&
           footprint.getBytes(sequences, context) <= capacityBytes;
  }
};

/// The device needs a `memoryGB`.
Fit analyzeFit(const Model &model, const Device &device,
               ArrayRef<int64_t> batches, int64_t rows, int64_t context);

} // namespace rlx

#endif // RLX_ANALYSIS_FOOTPRINT_H
