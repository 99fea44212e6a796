//===- PathOptions.h - Options that name files ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_PATHOPTIONS_H
#define RLX_LIB_TRANSFORMS_OPTIONS_PATHOPTIONS_H

#include "mlir/Pass/Pass.h"

namespace rlx {

/// Expands a leading `~`, and keeps `-o` from replacing the file.
void resolvePaths(mlir::detail::PassOptions::Option<std::string> &option);
/// Also joins the pieces of a path that has commas. MLIR drops the quotes
/// around a whole list before it splits the list.
void resolvePaths(mlir::detail::PassOptions::ListOption<std::string> &option);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_PATHOPTIONS_H
