//===- Table.cpp - From a workload to a variant ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Table.h"
#include "BuiltinRules.h"
#include "llvm/Support/Debug.h"

#define DEBUG_TYPE "rlx-dispatch"

using namespace rlx;

StringRef rlx::stringify(Origin origin) {
  static constexpr StringRef names[] = {"default", "shipped", "cache", "pin"};
  return names[static_cast<size_t>(origin)];
}

static bool isMeantFor(const Choice &pin, const Workload &workload) {
  return pin.getKind() == workload.kind &&
         (workload.isF32() || &getRules(pin) != &getSgemmRules());
}

CascadeOptions DispatchTable::getOptions(const Workload &workload) const {
  CascadeOptions own = options;
  // A library's GEMM cannot gather the tokens of an expert.
  own.allowsLibraryCalls &= !workload.isExpert;
  return own;
}

Decision DispatchTable::decide(const Workload &workload) const {
  CascadeOptions own = getOptions(workload);
  Decision fallback{getDefaultChoice(workload, target, own), Origin::Default};
  LLVM_DEBUG(llvm::dbgs() << workload.getOpToken() << " in bucket "
                          << stringify(workload.getBucket()) << " defaults to "
                          << fallback.choice.str() << '\n');
  auto accepts = [&](const Choice &choice) {
    std::string obstacle =
        findObstacle(choice, workload, target, own.allowsLibraryCalls);
    LLVM_DEBUG(llvm::dbgs()
               << "  " << choice.str() << ' '
               << (obstacle.empty() ? "is taken" : obstacle) << '\n');
    if (!obstacle.empty())
      fallback.refusal = choice.str() + " " + obstacle;
    return obstacle.empty();
  };

  for (const Choice &pin : pins)
    if (isMeantFor(pin, workload) && accepts(pin))
      return {pin, Origin::Pin};
  // Whoever pins a variant does not want a tuned one either.
  fallback.refusesPin = !fallback.refusal.empty();
  if (fallback.refusesPin)
    return fallback;

  for (auto [tuned, origin] : {std::pair(&cache, Origin::Cache),
                               std::pair(&shipped, Origin::Shipped)}) {
    for (StringRef arch : {target.chip, target.arch}) {
      auto row = tuned->rows.find(TuningKey::get(arch, workload));
      if (row != tuned->rows.end() && accepts(row->second.choice))
        return {row->second.choice, origin, row->second.speedup};
    }
  }
  return fallback;
}
