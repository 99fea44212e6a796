//===- LibraryOption.cpp - The option `library` ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "LibraryOption.h"
#include "Options.h"
#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "Rlx/Support/Error.h"
#include "llvm/Support/FileSystem.h"

#include <mutex>

using namespace rlx;

Expected<SharedLibrary> rlx::loadChosenLibrary(StringRef option,
                                               const Device &device,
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
  auto load = [&]() -> Expected<SharedLibrary> {
    Expected<Library> library =
        loadLibrary(name, getVocabulary(context), sourceRoot);
    if (!library)
      return inOption("library", library.takeError());
    return std::make_shared<const Library>(std::move(*library));
  };
  if (namesFile(name) || !sourceRoot.empty())
    return load();

  // A built-in manifest never changes, and takes longer to read than a report
  // takes to make.
  static std::mutex mutex;
  static llvm::StringMap<SharedLibrary> builtin;
  std::scoped_lock lock(mutex);
  if (!builtin.contains(name)) {
    Expected<SharedLibrary> library = load();
    if (!library)
      return library;
    builtin[name] = *library;
  }
  return builtin[name];
}
