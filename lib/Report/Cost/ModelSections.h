//===- ModelSections.h - What every report says of a model ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_COST_MODELSECTIONS_H
#define RLX_LIB_REPORT_COST_MODELSECTIONS_H

#include "Rlx/Analysis/Footprint.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Report/Page.h"
#include "Support/JsonWriter.h"
#include "llvm/ADT/StringExtras.h"

namespace rlx {

/// "a=1, b=2", with `between` for the equals sign.
template <typename Range>
std::string joinPairs(const Range &pairs, StringRef between) {
  std::vector<std::string> parts;
  for (const auto &[name, number] : pairs)
    parts.push_back((name + between + Twine(number)).str());
  return llvm::join(parts, ", ");
}

/// "tp=8, ep=8", and `dp` if there are groups.
std::string nameLayout(Parallelism sizes, StringRef between = ", ");

/// Properties and their values.
Table tabulateModel(const ModelInfo &model);
/// The first few, for the top of a page that has no open questions to show
/// instead; the assumptions list them all.
void addWarnings(Page &page, const ModelInfo &model);
/// Names the towers that are left out, if any.
void addTowers(Page &page, const ModelInfo &model);
/// A sentence on the sharding that would make it fit; may be empty.
Text adviseOnMisfit(const Misfit &misfit);
void writeModel(JsonWriter &json, const ModelInfo &model);

} // namespace rlx

#endif // RLX_LIB_REPORT_COST_MODELSECTIONS_H
