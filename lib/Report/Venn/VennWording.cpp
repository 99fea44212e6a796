//===- VennWording.cpp - Sentences that every format shares ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennWording.h"

#include "Report/Cost/CostWording.h"
#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

StringRef rlx::nameOutcome(Outcome outcome) {
  return outcome == Outcome::OffByDefault ? "needs a flag" : stringify(outcome);
}

StringRef rlx::nameClass(SiteClass siteClass) {
  static constexpr StringRef names[] = {"measured",   "unmeasured",
                                        "new policy", "new parameters",
                                        "new kernel", "unknown"};
  return names[llvm::to_underlying(siteClass)];
}

Text rlx::describeNeedOfSwitches(const NameSet &switches) {
  return "will not start without " +
         code("enable=" + llvm::join(switches, ","));
}

Text rlx::markOutcome(Outcome outcome) {
  TextSpan::Style style = TextSpan::Style::Caution;
  if (outcome == Outcome::Native)
    style = TextSpan::Style::Good;
  else if (outcome == Outcome::Missing)
    style = TextSpan::Style::Bad;
  else if (outcome == Outcome::Unknown)
    style = TextSpan::Style::Plain;
  return TextSpan{style, nameOutcome(outcome).str()};
}

Text rlx::listLongestSites(const Venn &venn, size_t mostListed,
                           llvm::function_ref<bool(const SiteRow &)> counts) {
  std::map<StringRef, double> shares;
  for (const Run &run : venn.runs)
    for (const SiteRow &row : run.sites)
      if (counts(row))
        shares[row.name] = std::max(shares[row.name], row.share);
  auto names = llvm::to_vector(llvm::make_first_range(shares));
  llvm::stable_sort(
      names, [&](StringRef a, StringRef b) { return shares[a] > shares[b]; });
  return shortList(names, mostListed);
}

Text rlx::describeDiffs(ArrayRef<Diff> diffs) {
  Text text;
  for (const Diff &diff : diffs)
    text += (text.spans.empty() ? "" : "; ") + code(diff.param) + " is " +
            stringify(diff.value) + ", not " + diff.accepted + " (" +
            stringify(diff.kind) + ")";
  return text;
}

static Text listParams(const Finding &finding, std::optional<ParamKind> kind) {
  SmallVector<StringRef> names;
  for (const Diff &diff : finding.diffs)
    if (!kind || (diff.kind == kind && diff.param != "arch"))
      names.push_back(diff.param);
  return codeList(names);
}

static Text adviseChange(const Finding &finding) {
  std::vector<Text> steps;
  if (finding.otherArch)
    steps.push_back("port it to " +
                    code(stringify(finding.diffs.front().value)));
  if (Text names = listParams(finding, ParamKind::Compile);
      !names.spans.empty())
    steps.push_back("instantiate it for this " + names);
  if (Text names = listParams(finding, ParamKind::Runtime);
      !names.spans.empty())
    steps.push_back("lift its limit on " + names);
  if (Text names = listParams(finding, ParamKind::Policy); !names.spans.empty())
    steps.push_back("make " + names + " pluggable");

  Text text = "Extend " + code(finding.family->id) + ": ";
  llvm::interleave(
      steps, [&](const Text &step) { text += step; },
      [&] { text += ", and "; });
  return text +
         (finding.getClass() == SiteClass::PolicyVariant
              ? "; or split the op and fuse it again with identical results."
              : ". Its existing points must keep their results and speed.");
}

static Text adviseUse(const Match &match, const Finding &finding) {
  if (match.outcome == Outcome::OffByDefault && !match.standIn)
    return "The model " + describeNeedOfSwitches({finding.family->switchName}) +
           ".";
  if (match.outcome == Outcome::OffByDefault)
    return "Turn on " + code(finding.family->switchName) + "; until then " +
           code(match.standIn->family->id) + " runs.";
  if (match.outcome == Outcome::Fallback)
    return "Only a fallback runs this; write a fast kernel.";
  Text text;
  for (const auto &[name, size] : finding.padded)
    text += "Pads " + code(name) + " to " + std::to_string(size) + ". ";
  if (finding.needsTuning())
    return text + "Tune it: it reaches " +
           withDecimals(finding.getPercentOfFloor().value_or(0)) +
           "% of the roofline bound.";
  return text +
         (finding.evidence.empty() ? "Use it, and measure it." : "Use it.");
}

Text rlx::describeDecision(const SiteRow &row) {
  const Match &match = row.match;
  const Finding *subject = match.getSubject();
  if (row.perRowFamily)
    return code(row.perRowFamily->id) + " takes one token but not " +
           std::to_string(row.rows) + "; batch it.";
  if (!row.dependsOn.empty())
    return "Answer the open question " + code(row.dependsOn) + " first.";
  if (!subject)
    return match.outcome == Outcome::Missing
               ? "Write a reference kernel, check the logits, then measure it "
                 "against its roofline."
               : "Find out what runs this; the manifest does not say.";

  Text text =
      subject->accepts() ? adviseUse(match, *subject) : adviseChange(*subject);
  if (subject->point->how == Provision::Copy)
    text += " Warning: " + code(subject->point->sources.front()) +
            " is a file copy; fold it into its family.";
  for (const Finding &other : match.also)
    if (other.family != subject->family)
      text += " Also " + code(other.family->id) + " (" +
              nameClass(other.getClass()) + ": " +
              listParams(other, std::nullopt) + ").";
  return text;
}

Text rlx::describeWork(const WorkItem &item) {
  // In the order of `WorkKind`.
  static constexpr const char *verbs[] = {"Write a kernel for ",
                                          "Parameterize ",
                                          "Add a policy to ",
                                          "Replace the fallback ",
                                          "Turn on ",
                                          "Drop the padding of ",
                                          "Tune ",
                                          "Batch the per-token launches of ",
                                          "Look into "};
  Text text = verbs[static_cast<size_t>(item.kind)] + code(item.subject);
  return item.change.empty() ? text : text + " (" + item.change + ")";
}

std::string rlx::printTime(const Venn &venn, double us) {
  return venn.hasStepTime ? withDecimals(us) : "";
}

Text rlx::describeGain(const WorkItem &item) {
  return withDecimals(item.savedUs) +
         (item.gainKnown ? " µs" : " µs, gain unknown");
}

std::vector<std::string> rlx::describeAssumptions(const Venn &venn) {
  std::vector<std::string> all = venn.target.warnings;
  llvm::append_range(all, venn.target.assumptions);
  llvm::append_range(all, venn.assumptions);
  llvm::append_range(all, describeMethod(venn.pricing, *venn.device));
  all.emplace_back(
      "Attention is causal and reads each visible key and value once. "
      "Recurrent state is read and written once per sequence. Prefill starts "
      "from an empty KV cache and computes logits for the last token.");
  all.emplace_back("MoE routing is uniform: T tokens that each choose k of E "
                   "experts read E(1 - (1 - k/E)^T) of them.");
  return all;
}
