//===- ModelReport.h - A model's sizes, written out -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_MODELREPORT_H
#define RLX_REPORT_MODELREPORT_H

#include "Rlx/Analysis/Footprint.h"
#include "Rlx/Report/Page.h"

namespace rlx {

Page layOut(const Fit &fit);

/// Follows schemas/model.schema.json.
void writeJson(const Fit &fit, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_REPORT_MODELREPORT_H
