//===- VennVerdict.cpp - The Venn report in one sentence ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennVerdict.h"

#include "Report/Cost/Provisional.h"
#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"
#include "VennWording.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

static Text listSites(const Venn &venn, const NameSet &names) {
  return listLongestSites(venn, /*mostListed=*/3, [&](const SiteRow &row) {
    return names.contains(row.name);
  });
}

Text rlx::markVerdict(ModelVerdict verdict, StringRef words) {
  using enum TextSpan::Style;
  // In the order of `ModelVerdict`.
  static constexpr TextSpan::Style styles[] = {Good, Caution, Caution, Bad};
  return TextSpan{styles[llvm::to_underlying(verdict)], words.str()};
}

/// " for batch 16", unless the verdict is that of every run.
static std::string nameAffectedRuns(const Venn &venn) {
  std::vector<std::string> names;
  for (const Run &run : venn.runs)
    if (run.judgement.verdict == venn.judgement.verdict)
      names.push_back(nameRun(run.step));
  if (names.size() == venn.runs.size())
    return "";
  return " for " + names.front() +
         (names.size() > 1
              ? " and " + printCount(std::ssize(names) - 1, "other run")
              : "");
}

static Text describeBlocked(const Venn &venn) {
  const Judgement &found = venn.judgement;
  if (!found.refusals.empty())
    return "It " + markVerdict(found.verdict, "will not start") + ", because " +
           code(venn.library->name) + " refuses it. " +
           llvm::join(found.refusals, " ");
  Text needers = listSites(venn, found.switchedOff);
  std::string flags = "enable=" + llvm::join(found.neededSwitches, ",");
  if (!found.isTooLarge && found.missing.empty())
    return "It " + markVerdict(found.verdict, "will not start") + " without " +
           code(flags) + nameAffectedRuns(venn) +
           ", because no other kernel runs " + needers + ".";

  std::vector<Text> causes;
  if (found.isTooLarge)
    causes.emplace_back(venn.misfit->sequences
                            ? "not even one sequence fits in memory"
                            : "its weights do not fit in memory");
  if (!found.missing.empty())
    causes.push_back(code(venn.library->name) + " has no kernel for " +
                     listSites(venn, found.missing));
  if (!found.switchedOff.empty())
    causes.push_back("it " + describeNeedOfSwitches(found.neededSwitches) +
                     " either");
  Text text = "It " + markVerdict(found.verdict, "will not start") +
              nameAffectedRuns(venn) + ": ";
  llvm::interleave(
      causes, [&](const Text &cause) { text += cause; },
      [&] { text += ", and "; });
  return text + ".";
}

/// By the run in which slow paths take the largest share.
static Text describeSlowPaths(const Venn &venn) {
  auto getShare = [](const Run &run) {
    return run.sumShares([&](const SiteRow &row) {
      return run.judgement.slow.contains(row.name);
    });
  };
  const Run &worst =
      *llvm::max_element(venn.runs, [&](const Run &a, const Run &b) {
        return getShare(a) < getShare(b);
      });
  Text text = percent(getShare(worst)) + " of " + nameRun(worst.step) +
              " is on a slow path, at " + listSites(venn, worst.judgement.slow);
  const NameSet &switches = worst.judgement.helpfulSwitches;
  if (!switches.empty())
    text += "; try " + code("enable=" + llvm::join(switches, ","));
  return text;
}

Text rlx::describeVerdict(const Venn &venn) {
  const Judgement &found = venn.judgement;
  if (found.verdict == ModelVerdict::Blocked)
    return describeBlocked(venn);
  if (found.verdict == ModelVerdict::Runs)
    return "It " + markVerdict(found.verdict, "runs") +
           ", with a fast kernel for every op.";
  if (found.verdict == ModelVerdict::Slow)
    return "It " + markVerdict(found.verdict, "runs slowly") + ": " +
           describeSlowPaths(venn) + ".";

  Text text = markVerdict(found.verdict, "RLX cannot tell") +
              " whether it runs, because ";
  if (venn.target.isProvisional())
    return text + "the model has " + countQuestions(venn.target.open) + ".";
  if (!found.doubts.empty())
    return text + code(venn.library->name) + " may not load it. " +
           llvm::join(found.doubts, " ");
  text += "the manifest of " + code(venn.library->name) +
          " does not say what runs " + listSites(venn, found.unknown);
  return text + (found.slow.empty() ? "." : "; if it does, it runs slowly.");
}
