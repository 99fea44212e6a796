//===- Result.cpp - What a call of the C API gives ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Result.h"

#include "Rlx/Support/Error.h"

using namespace mlir;

void RlxResult::addOutput(StringRef name, StringRef format, std::string data) {
  size_t size = data.size();
  outputs.push_back(
      {keep(name.str()), keep(format.str()), keep(std::move(data)), size});
}

static const char *spell(DiagnosticSeverity severity) {
  switch (severity) {
  case DiagnosticSeverity::Note:
    return "note";
  case DiagnosticSeverity::Remark:
    return "remark";
  case DiagnosticSeverity::Warning:
    return "warning";
  case DiagnosticSeverity::Error:
    return "error";
  }
  llvm_unreachable("not a severity");
}

void RlxResult::addDiagnostic(Diagnostic &diagnostic) {
  RlxDiagnostic entry{spell(diagnostic.getSeverity()), keep(diagnostic.str()),
                      "", 0, 0};
  if (auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>()) {
    entry.file = keep(place.getFilename().str());
    entry.line = place.getLine();
    entry.column = place.getColumn();
  }
  diagnostics.push_back(entry);
  for (Diagnostic &note : diagnostic.getNotes())
    addDiagnostic(note);
}

void RlxResult::addError(llvm::Error error) {
  succeeded &= !error;
  llvm::handleAllErrors(
      std::move(error),
      [&](const rlx::InputError &fault) {
        diagnostics.push_back({"error", keep(fault.cause), keep(fault.file),
                               fault.position.line, fault.position.column});
      },
      [&](const llvm::ErrorInfoBase &fault) {
        diagnostics.push_back({"error", keep(fault.message()), "", 0, 0});
      });
}

bool rlxResultSucceeded(const RlxResult *result) { return result->succeeded; }

const RlxOutput *rlxResultGetOutput(const RlxResult *result, size_t index) {
  return index < result->outputs.size() ? &result->outputs[index] : nullptr;
}

const RlxDiagnostic *rlxResultGetDiagnostic(const RlxResult *result,
                                            size_t index) {
  return index < result->diagnostics.size() ? &result->diagnostics[index]
                                            : nullptr;
}

void rlxResultDestroy(RlxResult *result) { delete result; }
