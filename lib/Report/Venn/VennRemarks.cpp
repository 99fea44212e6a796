//===- VennRemarks.cpp - Findings, at the ops that they concern -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/VennReport.h"
#include "Support/Numbers.h"
#include "VennWording.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

/// The words between the name of an op and the name of the library.
static StringRef describeOutcome(Outcome outcome) {
  switch (outcome) {
  case Outcome::Native:
    return "runs natively in";
  case Outcome::Padded:
    return "runs padded in";
  case Outcome::Fallback:
    return "runs on a fallback kernel in";
  case Outcome::OffByDefault:
    return "needs a flag in";
  case Outcome::Missing:
    return "has no kernel in";
  case Outcome::Unknown:
    return "is not in the manifest of";
  }
  llvm_unreachable("unknown outcome");
}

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
           llvm::formatv("{0} {1} {2}, and takes {3} of the step at {4}. {5}",
                         row.op, describeOutcome(outcome), venn.library->name,
                         percent(row.share), nameRun(run.step),
                         describeDecision(row).str())});
    }
  }
  return remarks;
}
