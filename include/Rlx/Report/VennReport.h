//===- VennReport.h - The Venn, written out -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_VENNREPORT_H
#define RLX_REPORT_VENNREPORT_H

#include "Rlx/Analysis/Venn.h"
#include "Rlx/Report/Page.h"

namespace rlx {

Page layOut(const Venn &venn);

struct Remark {
  mlir::Location location;
  std::string text;
};
/// One for each site that is not native.
std::vector<Remark> listRemarks(const Venn &venn);

/// Follows schemas/venn.schema.json.
void writeJson(const Venn &venn, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_REPORT_VENNREPORT_H
