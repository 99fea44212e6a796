//===- Candidates.cpp - The variants that are worth timing ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/Candidates.h"

#include "BuiltinRules.h"
#include "Rlx/Dispatch/VariantRules.h"

using namespace rlx;

Choice rlx::getReferenceChoice(const Workload &workload,
                               const TargetInfo &target) {
  if (workload.kind == Workload::Kind::Attention)
    return NamedChoice{"attention_scalar"};
  if (workload.kind == Workload::Kind::Latent)
    return NamedChoice{"latent_scalar"};
  if (workload.kind == Workload::Kind::Recurrence)
    return NamedChoice{"scan_serial:t16"};
  if (workload.isF32() && target.hasF32MatrixUnit())
    return NamedChoice{"metal_sgemm:naive"};
  return TiledChoice{{32, 32, 16}, 4, 4, 8, 8};
}

static int64_t getTileRows(const Choice &choice) {
  if (const auto *mma = std::get_if<MmaChoice>(&choice))
    return mma->block.m;
  // Their tokens start with the tile's rows.
  if (llvm::is_contained({&getWgmmaGemmRules(), &getFp8GemmRules()},
                         &getRules(choice)))
    return choice.getParameters().front();
  const auto *tiled = std::get_if<TiledChoice>(&choice);
  return tiled ? tiled->block.m : 1;
}

std::vector<Choice> rlx::listCandidates(const Workload &workload,
                                        const TargetInfo &target,
                                        bool allowsLibraryCalls) {
  int64_t tallest =
      std::max(int64_t{2} << workload.getBucket()[0], int64_t{16});
  std::vector<Choice> candidates;
  for (const VariantRules *rules : getAllRules()) {
    for (StringRef token : rules->getCandidates()) {
      Choice choice = llvm::cantFail(Choice::parse(token));
      if (getTileRows(choice) <= tallest &&
          findObstacle(choice, workload, target, allowsLibraryCalls).empty())
        candidates.push_back(choice);
    }
  }
  return candidates;
}
