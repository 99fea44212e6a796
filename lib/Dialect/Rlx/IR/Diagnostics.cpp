//===- Diagnostics.cpp - Between errors and diagnostics -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/Diagnostics.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;

Error rlx::inputError(Location loc, const Twine &cause) {
  auto file = loc->findInstanceOf<FileLineColLoc>();
  if (!file)
    return llvm::createStringError(cause);
  return inputError(file.getFilename(), {file.getLine(), file.getColumn()},
                    cause);
}

Error rlx::captureError(MLIRContext *context, StringRef file,
                        function_ref<void()> action) {
  std::optional<std::pair<Location, std::string>> first;
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (!first && diagnostic.getSeverity() == DiagnosticSeverity::Error)
      first = {diagnostic.getLocation(), diagnostic.str()};
  });
  action();
  if (!first)
    return Error::success();
  auto [loc, cause] = *first;
  return file.empty() || loc->findInstanceOf<FileLineColLoc>()
             ? inputError(loc, cause)
             : inputError(file, cause);
}

LogicalResult rlx::report(Error error, Location fallback) {
  if (!error)
    return success();
  llvm::handleAllErrors(
      std::move(error),
      [&](const InputError &fault) {
        emitError(FileLineColLoc::get(fallback.getContext(), fault.file,
                                      fault.position.line,
                                      fault.position.column),
                  fault.cause);
      },
      [&](const llvm::ErrorInfoBase &fault) {
        emitError(fallback, fault.message());
      });
  return failure();
}

std::string rlx::spellPlace(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  if (!place)
    return {};
  StringRef file = llvm::sys::path::filename(place.getFilename());
  if (place.getLine() == 0)
    return file.str();
  return (file + ":" + Twine(place.getLine()) + ":" + Twine(place.getColumn()))
      .str();
}
