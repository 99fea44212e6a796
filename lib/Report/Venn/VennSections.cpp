//===- VennSections.cpp - Parts of the Venn that explain it ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennSections.h"

#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"
#include "VennWording.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

static Text describe(const std::optional<SiteState> &state) {
  if (!state)
    return "absent";
  return Text(nameOutcome(state->outcome)) + ", " +
         nameClass(state->siteClass) +
         (state->family.empty() ? "" : " in " + code(state->family));
}

void rlx::addChanges(Page &page, const Venn &venn) {
  if (!venn.changes)
    return;
  page.emplace_back(Heading{2, "Changes since the baseline"});
  page.emplace_back(Paragraph{
      "The baseline is " + Text(venn.changes->model) + " on " +
      code(venn.changes->device) + " with " + venn.changes->library + "." +
      (venn.changes->sites.empty() ? " No site has changed." : "")});
  if (venn.changes->sites.empty())
    return;
  auto time = [&](const std::optional<SiteState> &state) {
    return state ? printTime(venn, state->timeUs) : "";
  };
  Table totals{{"run", numeric("µs before"), numeric("µs now")}};
  for (const Run &run : venn.runs)
    totals.rows.push_back(
        {nameRun(run.step),
         run.beforeUs ? printTime(venn, *run.beforeUs) : "absent",
         printTime(venn, run.totalUs)});
  Table sites{{"run", "site", "before", "now", numeric("µs before"),
               numeric("µs now")}};
  for (const SiteChange &change : venn.changes->sites)
    sites.rows.push_back({nameRun(change.step), code(change.site),
                          describe(change.before), describe(change.after),
                          time(change.before), time(change.after)});
  page.emplace_back(std::move(totals));
  page.emplace_back(std::move(sites));
}

namespace {
/// A table whose first two columns list the sites and the runs that have the
/// rest of a row in common.
class GroupedTable {
public:
  GroupedTable(const Venn &venn, std::vector<Table::Column> columns)
      : venn(venn), columns(std::move(columns)) {}

  void add(const Step &step, ArrayRef<std::string> sites,
           std::vector<Text> cells) {
    Key key;
    llvm::transform(cells, std::back_inserter(key),
                    [](const Text &cell) { return cell.str(); });
    Row &row = rows[key];
    row.cells = std::move(cells);
    row.sites.insert_range(sites);
    if (!llvm::is_contained(row.steps, step))
      row.steps.push_back(step);
  }

  /// Adds nothing if there is no row.
  void addTo(Page &page, Text title) const {
    Table table{{"sites", "runs"}};
    llvm::append_range(table.columns, columns);
    for (const Row &row : llvm::make_second_range(rows)) {
      table.rows.push_back(
          {codeList(row.sites),
           row.steps.size() == venn.runs.size() && venn.runs.size() > 1
               ? "all"
               : llvm::join(llvm::map_to_vector(row.steps, nameRun), ", ")});
      llvm::append_range(table.rows.back(), row.cells);
    }
    if (!rows.empty())
      addTable(page, 2, std::move(title), std::move(table));
  }

private:
  using Key = std::vector<std::string>;
  struct Row {
    llvm::SetVector<StringRef> sites;
    std::vector<Step> steps;
    std::vector<Text> cells;
  };

  const Venn &venn;
  std::vector<Table::Column> columns;
  llvm::MapVector<Key, Row, std::map<Key, unsigned>> rows;
};
} // namespace

/// Names the manifest key that keeps a family of the site's op from the site.
static StringRef findExcludingKey(const Family &family, const SiteRow &row,
                                  Mode mode) {
  if (!family.sites.accepts(row.name))
    return "sites";
  if (!satisfies(row.params, family.scope))
    return "scope";
  if (!family.modes.accepts(stringify(mode).str()))
    return "modes";
  return family.rows.accepts(row.rows) ? "fuses" : "rows";
}

/// Explains a site that no family, or no fast one, accepts or refuses.
static Text explainAbsence(const Library &library, const SiteRow &row,
                           Mode mode) {
  constexpr size_t mostFamilies = 3;
  bool hasFallback = row.match.outcome == Outcome::Fallback;
  std::map<StringRef, SmallVector<StringRef>> excluded;
  for (const Family &family : library.families)
    if (row.isServedAs(family.op) && !(hasFallback && family.fallback))
      excluded[findExcludingKey(family, row, mode)].push_back(family.id);

  Text text = hasFallback ? "No fast family" : "No family";
  if (excluded.empty())
    return text + " has this op.";
  text += " of this op applies here: the site is excluded by ";
  llvm::interleave(
      excluded,
      [&](const auto &entry) {
        text += "the " + code(entry.first) + " of " +
                shortList(entry.second, mostFamilies);
      },
      [&] { text += ", and by "; });
  return text + ".";
}

static Text explain(const Library &library, const SiteRow &row, Mode mode) {
  const Finding *subject = row.match.getSubject();
  if (!subject)
    return row.match.outcome == Outcome::Missing
               ? explainAbsence(library, row, mode)
               : Text("The manifest does not say.");
  Text family = code(subject->family->id);
  if (!subject->accepts()) {
    Text text = family + " refuses: " + describeDiffs(subject->diffs) + ".";
    for (const Diff &diff : subject->diffs)
      if (!diff.acceptedElsewhere.empty())
        text += " Its other points take a " + code(diff.param) + " of " +
                llvm::join(diff.acceptedElsewhere, "; ") + ".";
    return text;
  }
  if (row.match.outcome == Outcome::OffByDefault)
    return family + " is off.";
  if (row.match.outcome == Outcome::Fallback)
    return explainAbsence(library, row, mode);
  for (const auto &[name, size] : subject->padded)
    family += " pads " + code(name) + " from " +
              stringify(row.findParam(name).value_or(size)) + " to " +
              std::to_string(size) + ";";
  family.spans.back().text = ".";
  return family;
}

static Text describeRemedies(const SiteRow &row) {
  const Match &match = row.match;
  Text text;
  bool needsSwitch = match.outcome == Outcome::OffByDefault && !match.standIn;
  if (needsSwitch)
    text = describeNeedOfSwitches({match.primary->family->switchName});
  for (const Remedy &remedy : row.remedies)
    if (!needsSwitch ||
        remedy.family->switchName != match.primary->family->switchName)
      text += Text(text.spans.empty() ? "" : "; ") +
              (remedy.kind == Remedy::Kind::Pad ? "pad to " : "") +
              code(remedy.change) + " gives " + code(remedy.family->id);
  return text.spans.empty() ? "none found" : text;
}

void rlx::addGaps(Page &page, const Venn &venn) {
  GroupedTable gaps(venn,
                    {"outcome", "why", "source", "runs on", "workaround"});
  for (const Run &run : venn.runs) {
    for (const SiteRow &row : run.sites) {
      const Match &match = row.match;
      if (match.outcome == Outcome::Native || match.outcome == Outcome::Unknown)
        continue;
      Text line =
          match.getRunning() ? code(match.getRunning()->family->id) : "nothing";
      if (match.next)
        line += ", then " + code(match.next->family->id);
      gaps.add(run.step, row.name,
               {markOutcome(match.outcome),
                explain(*venn.library, row, run.step.mode),
                match.getSubject()
                    ? code(match.getSubject()->point->sources.front())
                    : "",
                line, describeRemedies(row)});
    }
  }
  gaps.addTo(page, "Why sites are not native");
}

void rlx::addFusions(Page &page, const Venn &venn) {
  GroupedTable fusions(venn, {"fusion", "status", "source"});
  for (const Run &run : venn.runs) {
    for (const FusionRow &row : run.fusions) {
      Text status = stringify(row.status);
      if (row.status == FusionRow::Status::Off)
        status = "needs a flag: " + code("enable=" + row.fusion->switchName);
      if (row.status == FusionRow::Status::Refused)
        status += ": " + describeDiffs(row.finding.diffs);
      if (venn.showsAllSites || row.status != FusionRow::Status::Applied)
        fusions.add(run.step, row.sites,
                    {code(row.fusion->id), status,
                     code(row.finding.point->sources.front())});
    }
  }
  fusions.addTo(page, venn.showsAllSites ? "Fusions of the library"
                                         : "Fusions that are not applied");
}
