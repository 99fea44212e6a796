//===- Paths.h - Paths as users write them --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_PATHS_H
#define RLX_LIB_SUPPORT_PATHS_H

#include "Rlx/Support/LLVM.h"
#include "llvm/Support/FileSystem.h"

namespace rlx {

/// A shell leaves the `~` of `output=~/x` as it is.
inline std::string expandHome(StringRef path) {
  llvm::SmallString<128> expanded;
  llvm::sys::fs::expand_tilde(path, expanded);
  return expanded.str().str();
}

/// LLVM's default mode would shut out others, whatever the umask says.
inline std::error_code makeFolders(StringRef path) {
  return llvm::sys::fs::create_directories(path, /*IgnoreExisting=*/true,
                                           llvm::sys::fs::all_all);
}

} // namespace rlx

#endif // RLX_LIB_SUPPORT_PATHS_H
