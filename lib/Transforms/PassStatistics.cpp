//===- PassStatistics.cpp - Counts for --mlir-pass-statistics -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "PassStatistics.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Timer.h"

using namespace rlx;

void PassStatistics::add(StringRef passName, StringRef name,
                         StringRef description, int64_t count) {
  llvm::cl::Option *flag =
      llvm::cl::getRegisteredOptions().lookup("mlir-pass-statistics");
  if (!flag || !flag->getNumOccurrences())
    return;
  owner = passName;
  counts[{name, description}] += count;
}

PassStatistics::~PassStatistics() {
  if (counts.empty())
    return;
  std::unique_ptr<llvm::raw_ostream> os = llvm::CreateInfoOutputFile();
  *os << owner << '\n';
  for (const auto &[key, count] : counts)
    *os << llvm::formatv("  (S) {0,5} {1,-16} - {2}\n", count, key.first,
                         key.second);
}
