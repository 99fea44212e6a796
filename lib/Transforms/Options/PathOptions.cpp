//===- PathOptions.cpp - Options that name files --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PathOptions.h"

#include "Support/Paths.h"
#include "Transforms/Reports/ReportOutput.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

void rlx::resolvePaths(mlir::detail::PassOptions::Option<std::string> &option) {
  if (option.starts_with('~'))
    option = expandHome(option);
  // IR that was imported may be rewritten in place.
  if (!option.ends_with(".mlir") && !option.ends_with(".mlirbc"))
    noteUsedByPass(option);
}

static bool exists(StringRef path) {
  return llvm::sys::fs::exists(expandHome(path));
}

/// How many pieces from the front are one path. Pieces that each name a file
/// stay apart.
static size_t countPieces(ArrayRef<std::string> pieces) {
  constexpr size_t mostPieces = 16;
  for (size_t count = std::min(pieces.size(), mostPieces); count > 1; --count)
    if (ArrayRef<std::string> run = pieces.take_front(count);
        exists(llvm::join(run, ",")) && !llvm::all_of(run, exists))
      return count;
  return 1;
}

void rlx::resolvePaths(
    mlir::detail::PassOptions::ListOption<std::string> &option) {
  std::vector<std::string> paths;
  for (ArrayRef<std::string> rest = *option; !rest.empty();) {
    size_t count = countPieces(rest);
    paths.push_back(expandHome(llvm::join(rest.take_front(count), ",")));
    noteUsedByPass(paths.back());
    rest = rest.drop_front(count);
  }
  if (!paths.empty())
    option = paths;
}
