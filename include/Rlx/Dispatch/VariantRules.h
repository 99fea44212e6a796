//===- VariantRules.h - What dispatch knows of a family -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_VARIANTRULES_H
#define RLX_DISPATCH_VARIANTRULES_H

#include "Rlx/Dispatch/Choice.h"

#include <memory>

namespace rlx {

/// The half of a family that needs no MLIR, so that rlx-tune can have it too.
/// docs/guides/writing-a-kernel.md has an example.
class VariantRules {
public:
  virtual ~VariantRules() = default;

  /// How its variants are spelled. Each `#` is one of `Choice::getParameters`,
  /// as in "matmul_gemv:r#_w#". Those of attention start with "attention".
  virtual std::vector<StringRef> getPatterns() const = 0;
  /// Of the rules that hold on every target and shape; empty if none is broken.
  virtual std::string findBrokenRule(const Choice &) const { return {}; }
  /// Why the variant cannot run this very shape here; empty if it can.
  virtual std::string findObstacle(const Choice &, const Workload &,
                                   const TargetInfo &) const {
    return {};
  }
  virtual bool callsLibrary(const Choice &) const { return false; }
  /// The variants that the tuner should time, where they are legal.
  virtual std::vector<StringRef> getCandidates() const { return {}; }
  /// The variants whose legality the `rlx` manifest describes, best first.
  virtual std::vector<StringRef> getExamples() const { return {}; }
};

/// Adds a family for the rest of the process. Call it before any pass runs.
void registerRules(std::shared_ptr<const VariantRules> rules);
/// The built-in ones come first.
ArrayRef<const VariantRules *> getAllRules();
const VariantRules &getRules(const Choice &choice);

/// The obstacle to a block that needs so much shared memory; empty if it fits.
std::string findSharedObstacle(int64_t bytes, int64_t limit);

} // namespace rlx

#endif // RLX_DISPATCH_VARIANTRULES_H
