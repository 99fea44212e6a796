//===- Verdict.cpp - Whether a model runs, and why not --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Verdict.h"

#include "Rlx/Analysis/Venn.h"

using namespace rlx;

StringRef rlx::stringify(ModelVerdict verdict) {
  static constexpr StringRef names[] = {"runs", "slow", "unknown", "blocked"};
  return names[static_cast<size_t>(verdict)];
}

Judgement &Judgement::operator+=(const Judgement &other) {
  verdict = std::max(verdict, other.verdict);
  isTooLarge |= other.isTooLarge;
  for (Names Judgement::*names :
       {&Judgement::missing, &Judgement::switchedOff,
        &Judgement::neededSwitches, &Judgement::slow,
        &Judgement::helpfulSwitches, &Judgement::unknown, &Judgement::refusals,
        &Judgement::doubts})
    (this->*names).insert((other.*names).begin(), (other.*names).end());
  return *this;
}

static void addSite(Judgement &found, const SiteRow &row,
                    const OpenQuestions &open) {
  const Match &match = row.match;
  bool isOff = match.outcome == Outcome::OffByDefault;
  if (match.outcome == Outcome::Native || match.outcome == Outcome::Padded)
    return;
  if (match.getRunning() || row.perRowFamily) {
    found.slow.insert(row.name);
    if (isOff)
      found.helpfulSwitches.insert(match.primary->family->switchName);
  } else if (match.outcome == Outcome::Unknown || open.doubts(row.name)) {
    // A kernel that only our guess at the model needs does not block it.
    found.unknown.insert(row.name);
  } else if (isOff) {
    found.switchedOff.insert(row.name);
    found.neededSwitches.insert(match.primary->family->switchName);
  } else {
    found.missing.insert(row.name);
  }
}

static void addRules(Judgement &found, const Venn &venn, const Run &run) {
  for (const AppliedRule &rule : venn.target.engine.rules)
    if (rule.finding != RuleFinding::None)
      (rule.finding == RuleFinding::Refuses ? found.refusals : found.doubts)
          .insert(rule.says);
  // Only a doubt, since the reserve is an estimate and users can change the
  // rest.
  if (!found.isTooLarge && venn.device->memoryGB &&
      getCertainty(venn.target, venn.footprint) == Certainty::All &&
      venn.footprint.getBytes(/*sequences=*/1, run.step.context) >
          getBudgetBytes(venn.target.engine, *venn.device))
    found.doubts.insert("With its default settings, the engine seems to leave "
                        "too little memory for one sequence.");
}

Judgement rlx::judge(const Venn &venn, const Run &run) {
  Judgement found;
  found.isTooLarge = findMisfit(venn.target, venn.footprint, *venn.device,
                                /*sequences=*/1, run.step.context)
                         .has_value();
  for (const SiteRow &row : run.sites)
    addSite(found, row, venn.target.open);
  for (const BatchingFlag &flag : venn.flags)
    if (flag.step == run.step)
      found.slow.insert(flag.sites.begin(), flag.sites.end());

  addRules(found, venn, run);

  if (found.isTooLarge || !found.missing.empty() ||
      !found.switchedOff.empty() || !found.refusals.empty())
    found.verdict = ModelVerdict::Blocked;
  else if (venn.target.isProvisional() || !found.unknown.empty() ||
           !found.doubts.empty())
    found.verdict = ModelVerdict::Unknown;
  else if (!found.slow.empty())
    found.verdict = ModelVerdict::Slow;
  return found;
}
