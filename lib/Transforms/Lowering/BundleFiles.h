//===- BundleFiles.h - The files of a bundle ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_LOWERING_BUNDLEFILES_H
#define RLX_LIB_TRANSFORMS_LOWERING_BUNDLEFILES_H

#include "Rlx/Conversion/ToKernels.h"
#include "Runtime/Bundle/BundleNotes.h"

namespace rlx {

/// Paths within a folder, and their contents.
using Files = std::vector<std::pair<std::string, std::string>>;

/// Compiles the kernels. `bundle.json` comes last.
Expected<Files> emitBundle(const Program &program, bool keepsIr);

/// Adds `bundle.json`, which also lists the files of IR among the others.
void addListing(const Bundle &bundle, const BundleNotes &notes, Files &files);

struct ExportedBundle {
  Bundle bundle;
  Files files;
};

/// Translates a function whose kernels are binaries, and whose buffers are not
/// yet lowered. The files include `kernelIr`, and a C header whose names start
/// with `prefix`.
Expected<ExportedBundle> exportBundle(mlir::FunctionOpInterface function,
                                      Files kernelIr, StringRef prefix);

/// All or none, making folders as needed.
Error writeFiles(StringRef folder, const Files &files);

/// The same, and then removes what an earlier bundle in the folder listed.
/// Fails rather than replace a file that no bundle wrote.
Error replaceBundle(StringRef folder, const Files &files);

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_LOWERING_BUNDLEFILES_H
