//===- rlx-test-save.cpp - Saves rows to a tuning cache -------------------===//
// SPDX-License-Identifier: Apache-2.0

// Usage: rlx-test-save CACHE ROWS
// Each line of the file ROWS is saved by itself.

#include "Rlx/Dispatch/CacheFile.h"
#include "Rlx/Support/Files.h"

int main(int, char **argv) {
  llvm::ExitOnError check("error: ");
  std::string rows = check(rlx::readTextFile(argv[2])).text;
  for (llvm::StringRef line : llvm::split(llvm::StringRef(rows).rtrim(), '\n'))
    check(rlx::saveCache(argv[1], check(rlx::TuningCache::parse(line)).rows));
}
