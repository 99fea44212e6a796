//===- RuleRunner.h - Applies an engine's rules to a model ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_RULERUNNER_H
#define RLX_LIB_TRANSFORMS_OPTIONS_RULERUNNER_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Library.h"
#include "Support/Expression/Expression.h"

namespace rlx {

/// An engine on a device, as the options set it up.
struct Engine {
  const Library *library;
  const Device *device;
  /// Overrides what the rules set.
  std::optional<double> utilization;
};

/// Follows one model through the rules. It changes only clones of the IR.
class RuleRunner {
public:
  /// `clone` gives a copy of a module that outlives the model.
  RuleRunner(Engine engine, Parallelism sizes, bool isCacheFormatGiven,
             llvm::function_ref<mlir::ModuleOp(mlir::ModuleOp)> clone)
      : engine(engine), sizes(sizes), isCacheFormatGiven(isCacheFormatGiven),
        clone(clone) {
    state.utilization = engine.utilization;
  }

  Error runBeforeSharding(Model &model);
  /// Also records the outcome of all rules in the model.
  Error runAfterSharding(Model &model);

private:
  Error runAll(Model &model, bool precedesSharding);
  Error run(const EngineRule &rule, Model &model);
  Expected<std::vector<const Site *>> findSites(const EngineRule &rule,
                                                const Model &model) const;
  Error makeSettings(const EngineRule &rule, const ParamValues &params);
  Error change(const EngineRule &rule, Model &model);
  Expected<Expression::Value> evaluate(StringRef formula,
                                       const ParamValues &params) const;
  Expected<double> evaluateNumber(StringRef formula,
                                  const ParamValues &params) const;
  std::string fillIn(StringRef sentence, const ParamValues &params) const;
  void learnFacts(const Model &model);

  Engine engine;
  Parallelism sizes;
  bool isCacheFormatGiven;
  llvm::function_ref<mlir::ModuleOp(mlir::ModuleOp)> clone;
  EngineState state;
  /// With the settings.
  ParamValues facts;
};

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_RULERUNNER_H
