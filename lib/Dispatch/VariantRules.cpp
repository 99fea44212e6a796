//===- VariantRules.cpp - The families that there are ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinRules.h"
#include "Support/Numbers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;

namespace {
/// For the whole process, as MLIR's passes are.
struct Registry {
  std::vector<const VariantRules *> all{
#define RLX_FAMILY(NAME) &get##NAME##Rules(),
#include "Families.def"
  };
  std::vector<std::shared_ptr<const VariantRules>> added;
};

struct PatternOnly : VariantRules {
  explicit PatternOnly(StringRef pattern) : pattern(pattern) {}
  std::vector<StringRef> getPatterns() const override { return {pattern}; }
  std::string findObstacle(const Choice &, const Workload &,
                           const TargetInfo &) const override {
    return "belongs to a family that this tool lacks";
  }

  std::string pattern;
};
} // namespace

static Registry &getRegistry() {
  static Registry registry;
  return registry;
}

void rlx::registerRules(std::shared_ptr<const VariantRules> rules) {
  getRegistry().all.push_back(rules.get());
  getRegistry().added.push_back(std::move(rules));
}

void rlx::registerPattern(StringRef pattern) {
  if (!llvm::is_contained(getAddedPatterns(), pattern))
    registerRules(std::make_shared<PatternOnly>(pattern));
}

ArrayRef<const VariantRules *> rlx::getAllRules() { return getRegistry().all; }

std::vector<StringRef> rlx::getAddedPatterns() {
  std::vector<StringRef> patterns;
  for (const auto &rules : getRegistry().added)
    llvm::append_range(patterns, rules->getPatterns());
  return patterns;
}

const VariantRules &rlx::getRules(const Choice &choice) {
  std::string token = choice.str();
  for (const VariantRules *rules : getAllRules())
    for (StringRef pattern : rules->getPatterns())
      if (scanToken(token, pattern))
        return *rules;
  static const PatternOnly unknown("");
  return unknown;
}

std::string rlx::findSharedObstacle(int64_t bytes, int64_t limit) {
  if (bytes <= limit)
    return {};
  return llvm::formatv("needs {0} KiB of shared memory; the limit is {1}",
                       shortest(static_cast<double>(bytes) / 1024),
                       shortest(static_cast<double>(limit) / 1024));
}

std::string rlx::findObstacle(const Choice &choice, const Workload &workload,
                              const TargetInfo &target,
                              bool allowsLibraryCalls) {
  if (choice.getKind() != workload.kind)
    return "is for another op";
  const VariantRules &rules = getRules(choice);
  std::string obstacle = rules.findObstacle(choice, workload, target);
  if (obstacle.empty() && rules.callsLibrary(choice) && !allowsLibraryCalls)
    return "calls a vendor's library, which needs the option library-calls";
  return obstacle;
}
