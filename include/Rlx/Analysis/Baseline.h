//===- Baseline.h - What changed since an earlier report ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_BASELINE_H
#define RLX_ANALYSIS_BASELINE_H

#include "Rlx/Analysis/Venn.h"

namespace rlx {

class Document;

/// Sets `venn.changes` from a report in JSON, and marks the sites that it has.
Error compareWithBaseline(Venn &venn, Document &baseline);

} // namespace rlx

#endif // RLX_ANALYSIS_BASELINE_H
