//===- Matrix.h - Models by devices ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_MATRIX_H
#define RLX_ANALYSIS_MATRIX_H

#include "Rlx/Analysis/Venn.h"

namespace rlx {

/// One run of one model on one device.
struct Cell {
  std::string model;
  const Device *device;
  const Library *library;
  /// Why there are no figures, if there are none.
  std::string error;
  Step step;
  Pricing pricing;
  double totalUs = 0;
  double memoryBytes = 0;
  double nativeShare = 0;
  double unknownShare = 0;
  /// The site with the largest share that is known not to be native.
  struct Gap {
    std::string site;
    Outcome outcome;
    double share;
  };
  std::optional<Gap> worstGap;
  std::vector<WorkItem> work;
  /// The importer's warnings.
  std::vector<std::string> warnings;

  ModelVerdict verdict = ModelVerdict::Unknown;
  OpenQuestions open;
  Certainty certainty = Certainty::All;
  /// Whether the run surely does not fit.
  bool isTooLarge = false;
  bool hasStepTime = true;
  /// The time by which engines are compared. It is the roofline bound unless
  /// all of them have calibrated times.
  double comparableUs = 0;
  Judgement judgement;
  EngineState engine;
  /// The op, the engine's name for what runs it, and the id of that family.
  std::set<std::array<std::string, 3>> choices;

  /// Unset for a device that does not say how much memory it has, and false
  /// where RLX cannot tell what the model needs.
  std::optional<bool> fits() const;
  double getTokensPerSecond() const {
    return totalUs > 0 ? 1e6 * static_cast<double>(step.rows) / totalUs : 0;
  }
};

Cell analyzeCell(const Model &model, Step step, const Matcher &matcher,
                 Pricing pricing);

/// One job in one library, over all cells.
struct MatrixJob {
  const Library *library;
  /// Its time is summed over the cells.
  WorkItem item;
  NameSet models, devices;
  /// The share of a step, averaged over those cells.
  double share = 0;
};

struct ModelMatrix {
  Step step;
  Parallelism parallelism;
  NameSet enabled;
  /// The columns: one for each device, or for each library on each device.
  size_t devices = 0;
  /// Model by model.
  std::vector<Cell> cells;
  std::vector<MatrixJob> jobs;
  /// How many columns each device has, side by side.
  size_t libraries = 1;

  bool isProvisional() const {
    return llvm::any_of(cells,
                        [](const Cell &cell) { return !cell.open.empty(); });
  }
};

/// A smaller ratio of times is within the error of single kernels.
inline constexpr double sameSpeed = 1.05;

/// The cells of one model on one device, best first: by their verdicts, and
/// then by their times. Those within `sameSpeed` of the fastest keep their
/// order.
std::vector<const Cell *> rankEngines(ArrayRef<Cell> cells);

/// By how many models each helps, and then by time. A job counts for a model
/// where it wins back a thousandth of a step.
std::vector<MatrixJob> rankJobs(ArrayRef<Cell> cells);

} // namespace rlx

#endif // RLX_ANALYSIS_MATRIX_H
