//===- MatrixReport.h - Models by devices, written out --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_REPORT_MATRIXREPORT_H
#define RLX_REPORT_MATRIXREPORT_H

#include "Rlx/Analysis/Matrix.h"
#include "Rlx/Report/Page.h"

namespace rlx {

Page layOut(const ModelMatrix &matrix);
/// Follows schemas/matrix.schema.json.
void writeJson(const ModelMatrix &matrix, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_REPORT_MATRIXREPORT_H
