//===- Matcher.cpp - From a site to a kernel ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Matcher.h"
#include "PointMatching.h"
#include "Takers.h"
#include "llvm/Support/Debug.h"

#define DEBUG_TYPE "rlx-match"

using namespace rlx;

ArrayRef<StringRef> rlx::getClassNames() {
  static constexpr StringRef names[] = {"shared",         "shared_unmeasured",
                                        "policy_variant", "parameterization",
                                        "novel",          "unknown"};
  return names;
}

ArrayRef<StringRef> rlx::getOutcomeNames() {
  static constexpr StringRef names[] = {"native",         "padded",  "fallback",
                                        "off_by_default", "missing", "unknown"};
  return names;
}

StringRef rlx::stringify(SiteClass siteClass) {
  return getClassNames()[static_cast<size_t>(siteClass)];
}

StringRef rlx::stringify(Outcome outcome) {
  return getOutcomeNames()[static_cast<size_t>(outcome)];
}

SiteClass Finding::getClass() const {
  if (accepts())
    return evidence.empty() ? SiteClass::SharedUnmeasured : SiteClass::Shared;
  return llvm::all_of(
             diffs,
             [](const Diff &diff) { return diff.kind == ParamKind::Policy; })
             ? SiteClass::PolicyVariant
             : SiteClass::Parameterization;
}

std::optional<double> Finding::getPercentOfFloor() const {
  std::optional<double> worst;
  for (const Evidence *record : evidence)
    if (record->percentOfFloor && (!worst || record->percentOfFloor < worst))
      worst = record->percentOfFloor;
  return worst;
}

bool Finding::needsTuning() const {
  // Well-tuned streaming kernels have been measured at 79 to 97% of the floor.
  constexpr double doneAtPercent = 70;
  return getPercentOfFloor().value_or(100) < doneAtPercent;
}

static const Finding *pointerTo(const std::optional<Finding> &finding) {
  return finding ? &*finding : nullptr;
}

const Finding *Match::getSubject() const {
  return pointerTo(refused ? refused : primary);
}

const Finding *Match::getRunning() const {
  if (outcome == Outcome::OffByDefault)
    return pointerTo(standIn);
  return outcome == Outcome::Missing ? nullptr : pointerTo(primary);
}

SiteClass Match::getClass() const {
  if (const Finding *subject = getSubject())
    return subject->getClass();
  return outcome == Outcome::Missing ? SiteClass::Novel : SiteClass::Unknown;
}

/// Whether the family does all ops of the site's launch, and no others.
static bool fusesAlike(const Family &family, const SiteKey &site) {
  if (family.fuses.empty() || site.launch.empty())
    return family.fuses.empty() && site.launch.empty();
  std::multiset<StringRef> declared(family.fuses.begin(), family.fuses.end());
  declared.insert(family.op);
  std::multiset<StringRef> wanted;
  for (const SiteKey &peer : site.launch)
    wanted.insert(peer.op);
  return declared == wanted;
}

/// Decides the outcome from the families that accept the site and those that
/// refuse it, each sorted best first.
static Match decide(const Matcher &matcher, ArrayRef<Finding> accepting,
                    std::vector<Finding> refusing) {
  auto firstThat = [&](bool isOn, bool isFallback) -> std::optional<Finding> {
    for (const Finding &finding : accepting) {
      if (matcher.isOn(*finding.family) == isOn &&
          finding.family->fallback == isFallback)
        return finding;
    }
    return std::nullopt;
  };
  std::optional<Finding> fallback =
      firstThat(/*isOn=*/true, /*isFallback=*/true);
  std::optional<Finding> off = firstThat(/*isOn=*/false, /*isFallback=*/false);
  if (!off && !fallback)
    off = firstThat(/*isOn=*/false, /*isFallback=*/true);

  Match match;
  if (auto fast = firstThat(/*isOn=*/true, /*isFallback=*/false)) {
    match = {fast->padded.empty() ? Outcome::Native : Outcome::Padded, fast};
  } else if (off) {
    match = {Outcome::OffByDefault, off, std::nullopt, fallback};
  } else if (fallback) {
    match = {Outcome::Fallback, fallback};
    auto fastest = llvm::find_if(refusing, [](const Finding &finding) {
      return !finding.family->fallback;
    });
    if (fastest != refusing.end())
      match.refused = *fastest;
  } else {
    match = {Outcome::Missing, refusing.front()};
    refusing.erase(refusing.begin());
  }
  // A kernel for another arch is no alternative worth listing.
  llvm::erase_if(refusing,
                 [](const Finding &finding) { return finding.otherArch; });
  match.also = std::move(refusing);

  const Finding *running = match.getRunning();
  for (const Finding &finding : accepting)
    if (running && !match.next && finding.family->id != running->family->id &&
        finding.family->id != match.primary->family->id &&
        matcher.isOn(*finding.family))
      match.next = finding;
  return match;
}

static bool isCovered(const Matcher &matcher, const SiteKey &site) {
  return matcher.library.archs.accepts(matcher.device.arch) &&
         site.op != "rlx.opaque" && site.op != "rlx.unexplained" &&
         site.dependsOn.empty();
}

/// Stable, so that the last tie-break is the manifest's order.
static void sortBestFirst(std::vector<Finding> &findings,
                          const std::set<const Family *> &familiar) {
  // Findings are slow both to rank and to move.
  std::vector<std::tuple<bool, bool, SiteClass, size_t, bool, size_t>> ranks;
  ranks.reserve(findings.size());
  for (auto [index, finding] : llvm::enumerate(findings))
    ranks.emplace_back(finding.otherArch,
                       finding.accepts() && !finding.padded.empty(),
                       finding.getClass(), finding.diffs.size(),
                       !familiar.contains(finding.family), index);
  if (llvm::is_sorted(ranks))
    return;
  std::ranges::sort(ranks);
  std::vector<Finding> sorted;
  sorted.reserve(findings.size());
  for (const auto &rank : ranks)
    sorted.push_back(std::move(findings[std::get<5>(rank)]));
  findings = std::move(sorted);
}

/// The ways in which a family may take a site in a fused region, in the order
/// in which they are tried. The last is the site alone.
static std::vector<SiteKey> listReadings(const SiteKey &site) {
  std::vector<SiteKey> readings;
  // A fused family's parameters are those of the first op of its `op`.
  std::set<StringRef> tried;
  for (const SiteKey &lead : site.launch)
    if (tried.insert(lead.op).second)
      readings.push_back({lead.name, lead.op, lead.params, site.launch,
                          lead.standardOp, site.dependsOn, site.facts});
  readings.push_back({site.name,
                      site.op,
                      site.params,
                      {},
                      site.standardOp,
                      site.dependsOn,
                      site.facts});
  return readings;
}

/// Takes only families that fuse as the site's launch does.
static Match matchAsGiven(const Matcher &matcher, const SiteKey &site,
                          Mode mode, int64_t rows,
                          const std::set<const Family *> &familiar) {
  const Library &library = matcher.library;
  const Device &device = matcher.device;
  if (!isCovered(matcher, site))
    return {};

  std::vector<Finding> accepting, refusing;
  for (const Family &family : library.families) {
    if (!isInScope(family, site, device, mode, rows) ||
        !fusesAlike(family, site))
      continue;
    Finding finding = findNearestPoint(family, site.params, device, rows);
    LLVM_DEBUG({
      llvm::dbgs() << site.name << " in " << stringify(mode) << ' ' << rows
                   << ": " << family.id
                   << (finding.accepts() ? " accepts" : " refuses");
      for (const Diff &diff : finding.diffs)
        llvm::dbgs() << ' ' << diff.param;
      llvm::dbgs() << '\n';
    });
    (finding.accepts() ? accepting : refusing).push_back(std::move(finding));
  }
  if (accepting.empty() && refusing.empty()) {
    bool isComplete = library.completeOps &&
                      (library.completeOps->accepts(site.op) ||
                       (!site.standardOp.empty() &&
                        library.completeOps->accepts(site.standardOp)));
    return {isComplete ? Outcome::Missing : Outcome::Unknown};
  }

  sortBestFirst(refusing, familiar);
  if (!library.ordered)
    sortBestFirst(accepting, familiar);
  return decide(matcher, accepting, std::move(refusing));
}

Match Matcher::match(const SiteKey &site, Mode mode, int64_t rows,
                     const std::set<const Family *> &familiar) const {
  if (site.launch.empty())
    return matchAsGiven(*this, site, mode, rows, familiar);
  Match match;
  for (const SiteKey &reading : listReadings(site)) {
    match = matchAsGiven(*this, reading, mode, rows, familiar);
    if (match.getRunning())
      break;
  }
  return match;
}

Takers::Takers(const Matcher &matcher, const SiteKey &site, Mode mode,
               int64_t rows) {
  for (const SiteKey &reading : listReadings(site)) {
    if (!isCovered(matcher, reading))
      continue;
    std::vector<Finding> accepting;
    for (const Family &family : matcher.library.families)
      if (isInScope(family, reading, matcher.device, mode, rows) &&
          fusesAlike(family, reading))
        if (std::optional<Finding> finding = findAcceptingPoint(
                family, reading.params, matcher.device, rows))
          accepting.push_back(std::move(*finding));
    if (!matcher.library.ordered)
      sortBestFirst(accepting, /*familiar=*/{});
    for (bool isFallback : {false, true}) {
      for (const Finding &finding : accepting) {
        const Family &family = *finding.family;
        StringRef key = matcher.isOn(family) ? StringRef() : family.switchName;
        if (family.fallback == isFallback &&
            firsts.try_emplace(key, findings.size()).second)
          findings.push_back(finding);
      }
    }
  }
}

const Finding *Takers::getRunning(StringRef switchName) const {
  size_t best = findings.size();
  for (StringRef key : {StringRef(), switchName})
    if (auto first = firsts.find(key); first != firsts.end())
      best = std::min(best, first->second);
  return best < findings.size() ? &findings[best] : nullptr;
}

const Family *Takers::getNative(StringRef switchName) const {
  const Finding *running = getRunning(switchName);
  return running && !running->family->fallback && running->padded.empty()
             ? running->family
             : nullptr;
}

MeasuredEvidence::MeasuredEvidence(const Measurement &measurement)
    : Evidence{.device = measurement.device,
               .percentOfFloor =
                   100 * measurement.floorUs / measurement.measuredUs,
               .source = measurement.source},
      op(measurement), measuredUs(measurement.measuredUs) {}

SmallVector<const MeasuredEvidence *>
Matcher::findMeasurements(const SiteKey &site, const Step &step,
                          int64_t rows) const {
  SmallVector<const MeasuredEvidence *> found;
  // The time of an op alone says little about a kernel that does more.
  for (const MeasuredEvidence &record : measured)
    if (site.launch.empty() &&
        record.op.describes(site.op, site.params, rows, step))
      found.push_back(&record);
  return found;
}

void Matcher::addEvidence(Match &match, const SiteKey &site, const Step &step,
                          int64_t rows) const {
  for (std::optional<Finding> *finding : {&match.primary, &match.standIn})
    if (*finding)
      llvm::erase_if((*finding)->evidence, [&](const Evidence *record) {
        return !record->modes.accepts(stringify(step.mode).str()) ||
               !record->context.accepts(step.context);
      });
  if (!match.getRunning())
    return;
  Finding &running =
      match.outcome == Outcome::OffByDefault ? *match.standIn : *match.primary;
  llvm::append_range(running.evidence, findMeasurements(site, step, rows));
}
