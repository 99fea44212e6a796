//===- ModelPipeline.h - Import, then the user's passes -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef TOOLS_RLX_OPT_MODELPIPELINE_H
#define TOOLS_RLX_OPT_MODELPIPELINE_H

#include "Rlx/Import/ModelInput.h"
#include "mlir/Pass/PassManager.h"

namespace rlx {

/// Makes `manager` import `input`, which must outlive it, before it runs the
/// passes that it has. With `discardResult` it then leaves nothing to print.
void importFirst(mlir::PassManager &manager, const ModelInput &input,
                 bool discardResult);

} // namespace rlx

#endif // TOOLS_RLX_OPT_MODELPIPELINE_H
