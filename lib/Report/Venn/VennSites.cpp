//===- VennSites.cpp - The sites of each run ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"
#include "VennSections.h"
#include "VennWording.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace rlx;

static Table tabulateCoverage(const Venn &venn) {
  Table table{{"run", numeric("step µs")}};
  for (const Run &run : venn.runs)
    table.rows.push_back({nameRun(run.step), withDecimals(run.totalUs)});
  auto addShares = [&](StringRef title, auto counts) {
    table.columns.emplace_back(title.str(), /*isNumeric=*/true);
    for (auto [cells, run] : llvm::zip_equal(table.rows, venn.runs))
      cells.emplace_back(percent(run.sumShares(counts)));
  };

  std::set<Outcome> outcomes{Outcome::Native};
  for (const Run &run : venn.runs)
    for (const SiteRow &row : run.sites)
      outcomes.insert(row.match.outcome);
  for (Outcome outcome : outcomes)
    addShares(nameOutcome(outcome),
              [&](const SiteRow &row) { return row.match.outcome == outcome; });
  addShares("with evidence", [](const SiteRow &row) {
    return row.match.getClass() == SiteClass::Shared;
  });
  if (!venn.compared.empty())
    addShares("in a compared model",
              [](const SiteRow &row) { return !row.sharedWith.empty(); });
  return table;
}

/// A row for each site and outcome that needs work, and one for the rest.
static Table tabulateGaps(const Venn &venn) {
  NameSet inJobs, folded;
  for (const WorkItem &item : venn.work)
    if (item.kind != WorkKind::Investigate)
      inJobs.insert(item.sites.begin(), item.sites.end());
  using Key = std::pair<StringRef, Outcome>;
  using Times = std::vector<std::optional<double>>;
  llvm::MapVector<Key, Times, std::map<Key, unsigned>> gaps;
  Times rest(venn.runs.size());
  for (auto [index, run] : llvm::enumerate(venn.runs)) {
    for (const SiteRow &row : run.sites) {
      bool needsNothing =
          row.match.outcome == Outcome::Native && !inJobs.contains(row.name);
      if (needsNothing)
        folded.insert(row.name);
      Times &times = needsNothing ? rest : gaps[{row.name, row.match.outcome}];
      times.resize(venn.runs.size());
      times[index] = times[index].value_or(0) + row.cost.timeUs;
    }
  }

  Table table{{"site", "outcome"}};
  if (venn.hasStepTime)
    for (const Run &run : venn.runs)
      table.columns.emplace_back(nameRun(run.step) + ", µs",
                                 /*isNumeric=*/true);
  auto add = [&](Text name, Outcome outcome, const Times &times) {
    table.rows.push_back({std::move(name), markOutcome(outcome)});
    if (venn.hasStepTime)
      for (std::optional<double> us : times)
        table.rows.back().emplace_back(us ? withDecimals(*us) : "");
  };
  for (const auto &[key, times] : gaps)
    add(code(key.first), key.second, times);
  bool isGuess = venn.target.open.doubtsGraph();
  if (!folded.empty())
    add(printCount(std::ssize(folded), "site") +
            (isGuess              ? " with a kernel, if the graph is right"
             : folded.size() == 1 ? " that needs nothing"
                                  : " that need nothing"),
        Outcome::Native, rest);
  return table;
}

static Text describeOp(const SiteRow &row) {
  std::vector<std::string> formats;
  for (StringRef name : {"what", "weight", "activation"})
    if (std::optional<ParamValue> value = row.findParam(name))
      formats.push_back(stringify(*value));
  StringRef op = row.op;
  op.consume_front("rlx.");
  return Text(op) + (formats.empty() ? "" : " " + llvm::join(formats, " × "));
}

static Text describeComparison(const SiteRow &row, const Device &device) {
  const Match &match = row.match;
  Text text = match.primary ? code(match.primary->family->id) : "no family";
  if (const Finding *running = match.getRunning();
      running && running->family == match.primary->family &&
      !running->family->choice.empty())
    text +=
        ", which the engine calls " + code(running->family->choice) +
        (running->family->isCheckedOn(device) ? " (checked)" : " (only read)");
  if (match.refused)
    text += ", since " + code(match.refused->family->id) + " refuses";
  for (const Usage &usage : row.sharedWith)
    text += ", as in " + Text(usage.model) +
            (usage.site == row.name ? "" : " at " + code(usage.site));
  const Finding *subject = match.getSubject();
  if (!subject || (!row.sharedWith.empty() && subject->accepts()))
    return text;
  const std::vector<std::string> &sources = subject->point->sources;
  return text + " (" + stringify(subject->point->how) + " in " +
         llvm::sys::path::filename(sources.front()) +
         (sources.size() > 1
              ? " and " + std::to_string(sources.size() - 1) + " more"
              : "") +
         ")";
}

static Text describeEvidence(const Match &match) {
  if (!match.primary || match.primary->evidence.empty())
    return "none";
  Text text;
  for (const Evidence *record : match.primary->evidence) {
    text += (text.spans.empty() ? "" : "; ") + code(record->source);
    if (record->percentOfFloor)
      text += ", " + withDecimals(*record->percentOfFloor) + "% of roofline";
  }
  return text;
}

static Table tabulateRun(const Venn &venn, const Run &run) {
  Table table{{"site", numeric("count"), "op", numeric("µs"), numeric("share"),
               "kernel", "class", "outcome", "differences", "evidence",
               "decision"}};
  for (const SiteRow &row : run.sites) {
    const Finding *subject = row.match.getSubject();
    table.rows.push_back(
        {code(row.name), std::to_string(row.count), describeOp(row),
         printTime(venn, row.cost.timeUs) +
             (row.basis == Basis::Measured ? " (measured)" : ""),
         venn.hasStepTime ? withDecimals(100 * row.share) + "%" : "",
         describeComparison(row, *venn.device), nameClass(row.match.getClass()),
         markOutcome(row.match.outcome),
         subject && !subject->accepts() ? describeDiffs(subject->diffs)
                                        : "none",
         describeEvidence(row.match), describeDecision(row)});
  }
  return table;
}

void rlx::addSites(Page &page, const Venn &venn) {
  if (venn.hasStepTime)
    addTable(page, 2,
             venn.target.open.doubtsGraph() ? "Coverage, if the graph is right"
                                            : "Coverage",
             tabulateCoverage(venn));
  if (!venn.showsAllSites) {
    addTable(page, 2, "Sites", tabulateGaps(venn));
    page.emplace_back(Paragraph{
        code("detail=all") +
        " lists every site of every run, with its kernel and its evidence."});
    return;
  }
  for (const Run &run : venn.runs)
    addTable(
        page, 2,
        "Run " + nameRunAtContext(run.step) +
            (venn.hasStepTime ? ": " + withDecimals(run.totalUs) + " µs" : ""),
        tabulateRun(venn, run));
}
