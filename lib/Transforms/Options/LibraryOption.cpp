//===- LibraryOption.cpp - The option `library` ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "LibraryOption.h"
#include "Options.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Support/Error.h"
#include "llvm/Support/FileSystem.h"

using namespace rlx;

Expected<Library> rlx::loadChosenLibrary(StringRef option, const Device &device,
                                         mlir::MLIRContext *context,
                                         ReportOutput &out,
                                         StringRef sourceRoot) {
  StringRef name = option.empty() ? StringRef(device.library) : option;
  if (name.empty())
    return optionError("library",
                       "needed, since " + device.name + " names none");
  out.protect(name);
  if (!sourceRoot.empty() && !llvm::sys::fs::is_directory(sourceRoot))
    return inputError(sourceRoot, "the source-root is not a folder");
  Expected<Library> library =
      loadLibrary(name, getVocabulary(context), sourceRoot);
  if (!library)
    return inOption("library", library.takeError());
  return library;
}
