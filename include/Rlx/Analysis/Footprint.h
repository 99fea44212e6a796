//===- Footprint.h - What a model keeps in memory -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_FOOTPRINT_H
#define RLX_ANALYSIS_FOOTPRINT_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Device.h"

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
  /// Of keys, values and latents.
  double getKvBytesPerToken() const { return getKvBytes(1); }
  /// Of one sequence, windows applied.
  double getKvBytes(int64_t context) const;
  /// Caches, an indexer's keys and state.
  double getSequenceBytes(int64_t context) const;
};

struct SiteSizes : Sizes {
  std::string name;
  int64_t count = 0;
  /// Of the site's matrix or cache; may be empty.
  std::string format;
};

struct Footprint {
  std::vector<SiteSizes> sites;
  Sizes total;
  /// What the draft adds; it is in no other figure.
  std::optional<Sizes> draft;

  /// Whether a tied weight is stored in two formats.
  bool hasCopies = false;

  /// Activations and an engine's workspace are not counted.
  double getBytes(int64_t sequences, int64_t context) const {
    return total.weightBytes +
           static_cast<double>(sequences) * total.getSequenceBytes(context);
  }
};

Footprint analyzeFootprint(const Model &model);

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
  /// At `context`, and at `rows`. Unset if memory sets no limit.
  std::optional<int64_t> maxRows, maxContext;

  bool fits(int64_t sequences) const {
    return footprint.getBytes(sequences, context) <= capacityBytes;
  }
};

/// The device needs a `memoryGB`.
Fit analyzeFit(const Model &model, const Device &device,
               ArrayRef<int64_t> batches, int64_t rows, int64_t context);

} // namespace rlx

#endif // RLX_ANALYSIS_FOOTPRINT_H
