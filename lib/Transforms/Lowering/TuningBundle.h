//===- TuningBundle.h - The candidates of a run ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_LOWERING_TUNINGBUNDLE_H
#define RLX_LIB_TRANSFORMS_LOWERING_TUNINGBUNDLE_H

#include "BundleFiles.h"
#include "Rlx/Catalog/Device.h"

namespace rlx {

/// A bundle for each candidate of each shape, and then `tuning.json`. Pins and
/// the cache have no say, so that the baseline is always the default.
Expected<Files> emitCandidates(mlir::FunctionOpInterface function, Step step,
                               const DispatchTable &table, const Device &device,
                               bool keepsIr);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_LOWERING_TUNINGBUNDLE_H
