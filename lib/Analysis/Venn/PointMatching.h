//===- PointMatching.h - How a site fares in one family -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_VENN_POINTMATCHING_H
#define RLX_LIB_ANALYSIS_VENN_POINTMATCHING_H

#include "Rlx/Analysis/Matcher.h"

namespace rlx {

/// "head_dim=128 kv=bf16": the values that select one kernel of a family.
std::string describeKernel(const Family &family, const ParamValues &params);

/// Whether some parameter is a format of E4M3.
bool usesFp8(const ParamValues &params);
/// Whether the site is the family's business at all.
bool isInScope(const Family &family, const SiteKey &site, const Device &device,
               Mode mode, int64_t rows);
/// With the manifest's evidence for these rows, if the point accepts the site.
Finding findNearestPoint(const Family &family, const ParamValues &params,
                         const Device &device, int64_t rows);
/// Whether the point takes these values as they are, without padding.
bool acceptsExactly(const Family &family, const Point &point,
                    const ParamValues &params, const Device &device);
/// As `findNearestPoint`, but unset for a refusal, which is slow to explain.
std::optional<Finding> findAcceptingPoint(const Family &family,
                                          const ParamValues &params,
                                          const Device &device, int64_t rows);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_VENN_POINTMATCHING_H
