//===- VennRemarks.cpp - Findings, at the ops that they concern -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/VennReport.h"
#include "Support/Numbers.h"
#include "VennWording.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

std::vector<Remark> rlx::listRemarks(const Venn &venn) {
  std::vector<Remark> remarks;
  // Only in the first run in which a site has each outcome.
  DenseSet<std::pair<Operation *, Outcome>> said;
  for (const Run &run : venn.runs) {
    for (const SiteRow &row : run.sites) {
      Outcome outcome = row.match.outcome;
      if (outcome == Outcome::Native ||
          !said.insert({row.ops.front(), outcome}).second)
        continue;
      remarks.push_back(
          {row.ops.front()->getLoc(),
           llvm::formatv("{0} {1} in {2}, with {3} of {4}: {5}", row.op,
                         (outcome == Outcome::OffByDefault ? "" : "is ") +
                             nameOutcome(outcome).str(),
                         venn.library->name, percent(row.share),
                         nameRun(run.step), describeDecision(row).str())});
    }
  }
  return remarks;
}
