//===- DispatchReport.h - Routes and bundles, written out -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_DISPATCHREPORT_H
#define RLX_REPORT_DISPATCHREPORT_H

#include "Rlx/Analysis/Routes.h"
#include "Rlx/Report/Page.h"
#include "Rlx/Runtime/Bundle.h"

namespace rlx {

Page layOut(const Routes &routes);
void writeJson(const Routes &routes, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_REPORT_DISPATCHREPORT_H
