//===- BatchingFlags.cpp - Sites launched once per row --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennDetail.h"

using namespace rlx;

static void add(BatchingFlag &flag, const Run &run, const SiteRow &row) {
  flag.step = run.step;
  flag.sites.insert(row.name);
  flag.addedUs += row.perRowAddedUs;
  flag.share = run.totalUs > 0 ? flag.addedUs / run.totalUs : 0;
}

std::vector<BatchingFlag> rlx::findBatchingFlags(const Venn &venn) {
  std::vector<BatchingFlag> flags;
  for (const Run &run : venn.runs) {
    for (const PerRowPath &path : venn.library->perRowPaths) {
      if (!path.modes.accepts(stringify(run.step.mode).str()) ||
          !path.modelTypes.accepts(venn.target.type))
        continue;
      BatchingFlag flag{.declared = &path};
      for (const SiteRow &row : run.sites)
        if (row.rows > path.rowsAbove && path.sites.accepts(row.name))
          add(flag, run, row);
      if (!flag.sites.empty())
        flags.push_back(std::move(flag));
    }

    std::map<StringRef, BatchingFlag> byBlock;
    for (const SiteRow &row : run.sites)
      if (row.perRowFamily)
        add(byBlock[row.getBlock()], run, row);
    llvm::append_range(flags, llvm::make_second_range(byBlock));
  }
  llvm::stable_sort(flags, [](const BatchingFlag &a, const BatchingFlag &b) {
    return a.addedUs > b.addedUs;
  });
  return flags;
}
