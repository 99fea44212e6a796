//===- StarterManifest.h - A manifest of what one model uses --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_REPORT_VENN_STARTERMANIFEST_H
#define RLX_LIB_REPORT_VENN_STARTERMANIFEST_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Device.h"

namespace rlx {

/// In TOML: a family for each op of the model, with a point for each set of
/// values that selects a kernel.
std::string printStarterManifest(const Model &model, const Device &device,
                                 const Vocabulary &vocabulary);

} // namespace rlx

#endif // RLX_LIB_REPORT_VENN_STARTERMANIFEST_H
