//===- Matcher.h - From a site to a kernel --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_MATCHER_H
#define RLX_ANALYSIS_MATCHER_H

#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Device.h"
#include "Rlx/Catalog/Library.h"
#include "Rlx/Runtime/Measurements.h"

#include <set>

namespace rlx {

/// The work that a site needs, least first.
enum class SiteClass : uint8_t {
  Shared,
  SharedUnmeasured,
  PolicyVariant,
  Parameterization,
  Novel,
  Unknown,
};

/// What happens to a site today.
enum class Outcome : uint8_t {
  Native,
  Padded,
  Fallback,
  OffByDefault,
  Missing,
  Unknown,
};

// In the order of the enums.
ArrayRef<StringRef> getClassNames();
ArrayRef<StringRef> getOutcomeNames();
StringRef stringify(SiteClass siteClass);
StringRef stringify(Outcome outcome);

/// A constraint that a site fails.
struct Diff {
  std::string param;
  ParamValue value;
  std::string accepted;
  ParamKind kind;
  /// What the family's other points on this arch accept, with other limits of
  /// their own.
  std::vector<std::string> acceptedElsewhere;
};

/// How a site fares at the nearest point of one family.
struct Finding {
  const Family *family;
  const Point *point;
  bool otherArch = false;
  std::vector<Diff> diffs;
  /// The sizes that the point rounds up, and what to.
  std::map<std::string, int64_t> padded;
  /// Padded work over real work.
  double paddingFactor = 1;
  std::vector<const Evidence *> evidence;

  bool accepts() const { return diffs.empty(); }
  SiteClass getClass() const;
  /// That of the worst evidence.
  std::optional<double> getPercentOfFloor() const;
  /// Whether the evidence is too far from the floor to call the kernel done.
  bool needsTuning() const;
};

struct Match {
  Outcome outcome = Outcome::Unknown;
  /// The family that runs the site, would if enabled, or comes nearest.
  std::optional<Finding> primary;
  /// For a fallback, the nearest fast family, which refused the site.
  std::optional<Finding> refused;
  /// While the primary is off, the fallback that runs instead.
  std::optional<Finding> standIn;
  /// What would run if the running family did not.
  std::optional<Finding> next;
  /// The other families that could be made to accept the site, best first.
  std::vector<Finding> also;

  /// The family on which work would be done, which decides the class.
  const Finding *getSubject() const;
  /// The family that runs the site today.
  const Finding *getRunning() const;
  SiteClass getClass() const;
};

/// A measurement of this library on this device, as reports cite it.
struct MeasuredEvidence : Evidence {
  explicit MeasuredEvidence(const Measurement &measurement);

  MeasuredOp op;
  double measuredUs;
};

/// A library on a device, with some of its switches on.
struct Matcher {
  const Library &library;
  const Device &device;
  std::set<std::string> enabled;
  /// Outlives every match.
  ArrayRef<MeasuredEvidence> measured;

  bool isOn(const Family &family) const {
    return family.switchName.empty() || enabled.contains(family.switchName);
  }

  /// Between otherwise equal families, those in `familiar` win. A site in a
  /// fused region that no family runs whole is matched as if it stood alone.
  Match match(const SiteKey &site, Mode mode, int64_t rows,
              const std::set<const Family *> &familiar = {}) const;
  /// What was measured of that very launch.
  SmallVector<const MeasuredEvidence *>
  findMeasurements(const SiteKey &site, const Step &step, int64_t rows) const;
  /// Gives those to the kernel that runs the site, and takes from it the
  /// manifest's evidence for other modes and contexts.
  void addEvidence(Match &match, const SiteKey &site, const Step &step,
                   int64_t rows) const;
};

} // namespace rlx

#endif // RLX_ANALYSIS_MATCHER_H
