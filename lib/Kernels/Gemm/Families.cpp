//===- Families.cpp - The families that there are -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinFamilies.h"

using namespace rlx;

static llvm::DenseMap<const VariantRules *, const GemmFamily *> &getFamilies() {
  static llvm::DenseMap<const VariantRules *, const GemmFamily *> families{
#define RLX_FAMILY(NAME)
#define RLX_GEMM_FAMILY(NAME) {&get##NAME##Rules(), &get##NAME##Family()},
#include "Dispatch/Families.def"
  };
  return families;
}

void rlx::registerFamily(std::shared_ptr<const VariantRules> rules,
                         const GemmFamily &family) {
  getFamilies()[rules.get()] = &family;
  registerRules(std::move(rules));
}

const GemmFamily *rlx::findFamily(const Choice &choice) {
  return getFamilies().lookup(&getRules(choice));
}
