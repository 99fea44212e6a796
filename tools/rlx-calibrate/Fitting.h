//===- Fitting.h - From timings to a calibration --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_TOOLS_RLX_CALIBRATE_FITTING_H
#define RLX_TOOLS_RLX_CALIBRATE_FITTING_H

#include "Rlx/Calibration/Calibration.h"
#include "Tables.h"

namespace rlx {

/// Fits each op and format. Its expected errors are those at real sizes when
/// the shape groups are dealt into `folds`, and each fold is predicted from the
/// others. Writes a line for each op to `log`.
Expected<Calibration> calibrate(ArrayRef<Timing> timings, const Device &device,
                                unsigned folds, llvm::raw_ostream &log);

/// Tells the fits of one op apart in a message: "bf16", or "bf16 (decode)".
std::string nameFit(StringRef format, TimedKernel kernel);

} // namespace rlx

#endif // RLX_TOOLS_RLX_CALIBRATE_FITTING_H
