//===- Invocation.h - One run of a pipeline -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_SUPPORT_INVOCATION_H
#define RLX_LIB_SUPPORT_INVOCATION_H

#include "Rlx/Support/LLVM.h"

#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace rlx {

/// What the passes of one run share. A tool is one run, since its passes share
/// not even a context under --split-input-file. So is each call of the C API.
struct Invocation {
  struct Output {
    std::string name, format, text;
  };

  /// That of the call which this thread is in, or else that of the process.
  static Invocation &getCurrent();
  /// Makes this the current one, until `action` returns.
  void enter(llvm::function_ref<void()> action);

  /// Whether the process is someone else's, with its streams and signals.
  bool isEmbedded = false;
  bool wantsAllFormats = false;
  /// If it is embedded, what a tool would have printed.
  std::vector<Output> outputs;

  std::recursive_mutex mutex;
  std::set<std::string> reportFiles;
  /// The other files that passes have read or written.
  std::set<std::string> otherFiles;
};

} // namespace rlx

#endif // RLX_LIB_SUPPORT_INVOCATION_H
