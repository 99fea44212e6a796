//===- Result.h - What a call of the C API gives --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CAPI_RESULT_H
#define RLX_LIB_CAPI_RESULT_H

#include "Rlx/Support/LLVM.h"
#include "mlir/IR/Diagnostics.h"
#include "rlx-c/Rlx.h"

#include <deque>

struct RlxResult {
  void addOutput(llvm::StringRef name, llvm::StringRef format,
                 std::string data);
  /// With its notes.
  void addDiagnostic(mlir::Diagnostic &diagnostic);
  /// Fails the result, unless there is no error.
  void addError(llvm::Error error);

  bool succeeded = true;
  std::vector<RlxOutput> outputs;
  std::vector<RlxDiagnostic> diagnostics;

private:
  const char *keep(std::string text) {
    return texts.emplace_back(std::move(text)).c_str();
  }

  std::deque<std::string> texts;
};

#endif // RLX_LIB_CAPI_RESULT_H
