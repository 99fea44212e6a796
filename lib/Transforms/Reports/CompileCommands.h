//===- CompileCommands.h - The jobs that RLX can do itself ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_REPORTS_COMPILECOMMANDS_H
#define RLX_LIB_TRANSFORMS_REPORTS_COMPILECOMMANDS_H

#include "Rlx/Analysis/Venn.h"
#include "Transforms/Options/PreparedModel.h"

namespace rlx {

/// Gives each job of writing a kernel the command that compiles its sites, if
/// RLX can generate their kernels. `options` are those that prepare the model
/// and name the device, as typed.
void addCompileCommands(Venn &venn, ModelStore &store, StringRef target,
                        ArrayRef<std::string> options);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_REPORTS_COMPILECOMMANDS_H
