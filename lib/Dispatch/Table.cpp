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

Decision DispatchTable::decide(const Workload &workload) const {
  Decision fallback{getDefaultChoice(workload, target, options),
                    Origin::Default};
  LLVM_DEBUG(llvm::dbgs() << workload.getOpToken() << " in bucket "
                          << stringify(workload.getBucket()) << " defaults to "
                          << fallback.choice.str() << '\n');
  auto accepts = [&](const Choice &choice) {
    std::string obstacle =
        findObstacle(choice, workload, target, options.allowsLibraryCalls);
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
  // Whoever pins a variant does not want the cache's either.
  fallback.refusesPin = !fallback.refusal.empty();
  if (fallback.refusesPin)
    return fallback;

  for (StringRef arch : {target.chip, target.arch}) {
    auto row = cache.rows.find(TuningKey::get(arch, workload));
    if (row != cache.rows.end() && accepts(row->second.choice))
      return {row->second.choice, Origin::Cache, row->second.speedup};
  }
  return fallback;
}
