//===- SpecIds.h - The ids of the parts of our own specs ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_DIAGRAM_SPECIDS_H
#define RLX_LIB_ANALYSIS_DIAGRAM_SPECIDS_H

#include "Rlx/Analysis/KernelSpec.h"

namespace rlx {

// The roles of a kernel whose threads all run one program.
inline constexpr char warpsRole[] = "warps", copyRole[] = "copy",
                      matrixRole[] = "matrix";

std::string getIdStem(StringRef label);

/// Derives an id from the label that none of `parts` has yet.
template <typename Part>
std::string makeId(StringRef label, const std::vector<Part> &parts) {
  std::string stem = getIdStem(label), id = stem;
  for (unsigned count = 2; KernelSpec::find(parts, id) < parts.size(); ++count)
    id = stem + "-" + std::to_string(count);
  return id;
}

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_DIAGRAM_SPECIDS_H
