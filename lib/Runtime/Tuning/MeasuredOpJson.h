//===- MeasuredOpJson.h - The keys of a measured op -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_TUNING_MEASUREDOPJSON_H
#define RLX_LIB_RUNTIME_TUNING_MEASUREDOPJSON_H

#include "Rlx/Runtime/Measurements.h"
#include "Rlx/Support/Document.h"

namespace rlx {

MeasuredOp readMeasuredOp(const Field &field);
/// Into an object that is open.
void writeMeasuredOp(llvm::json::OStream &json, const MeasuredOp &op);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_TUNING_MEASUREDOPJSON_H
