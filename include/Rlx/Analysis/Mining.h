//===- Mining.h - All that recurs in a graph ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_MINING_H
#define RLX_ANALYSIS_MINING_H

#include "Rlx/Analysis/Fusions.h"
#include "Rlx/Analysis/OpenQuestions.h"

namespace rlx {

/// Points to the device that it was made for.
struct Mining {
  std::string name;
  int64_t nodes = 0;
  std::vector<DataflowGraph::Part> parts;
  MiningOptions options;
  const Device *device;
  Step step;
  // Each is unset if it was not asked for.
  std::optional<Ranking<Cone>> cones;
  std::optional<Ranking<Motif>> motifs;
  std::optional<Fusions> fusions;
  OpenQuestions open;
};

} // namespace rlx

#endif // RLX_ANALYSIS_MINING_H
