//===- EngineRule.h - What an engine does before it picks kernels ---------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_ENGINERULE_H
#define RLX_CATALOG_ENGINERULE_H

#include "Rlx/Catalog/Constraint.h"
#include "Rlx/Support/NumberFormat.h"

namespace rlx {

// docs/reference/engine-rules.md describes each field below under its key.

/// About the facts of a model, and the settings that rules have made.
struct Condition {
  Constraints when, unless;

  bool holds(const ParamValues &facts) const;
};

/// What a rule says of a model. Each overrides those before it.
enum class RuleFinding : uint8_t { None, Doubts, Refuses };
inline constexpr StringRef ruleFindingNames[] = {"none", "doubts", "refuses"};

struct EngineRule {
  struct Place {
    std::string op;
    Constraint sites;
    Constraints where;
  };

  std::string id;
  std::string says;
  std::vector<std::string> sources;
  Condition condition;
  std::optional<Place> at;
  /// The formula under `if`; may be empty.
  std::string test;

  RuleFinding finding = RuleFinding::None;
  std::optional<Element> casts;
  std::optional<NumberFormat> decodes, cache;
  std::optional<int64_t> pads;
  std::string cacheBytes;
  ParamValues sets;
  std::map<std::string, std::string> derives;

  bool precedesSharding() const { return casts || decodes || pads; }
  bool changesModel() const {
    return precedesSharding() || cache || !cacheBytes.empty();
  }
};

/// A rule that acted on a model.
struct AppliedRule {
  std::string id;
  /// With its blanks filled in.
  std::string says;
  RuleFinding finding;
  std::vector<std::string> sources;
  /// Empty for a rule about the whole model.
  std::vector<std::string> sites;
};

/// What an engine's rules made of a model.
struct EngineState {
  std::vector<AppliedRule> rules;
  ParamValues settings;
  /// The one setting that is no whole number.
  std::optional<double> utilization;
};

} // namespace rlx

#endif // RLX_CATALOG_ENGINERULE_H
