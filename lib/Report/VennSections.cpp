//===- VennSections.cpp - Parts of the Venn that explain it ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennSections.h"

#include "Numbers.h"
#include "VennWording.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

static Text describe(const std::optional<SiteState> &state) {
  if (!state)
    return "absent";
  return Text(stringify(state->outcome)) + ", " + stringify(state->siteClass) +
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
  auto time = [](const std::optional<SiteState> &state) {
    return state ? withDecimals(state->timeUs) : "";
  };
  Table totals{{"run", numeric("µs before"), numeric("µs now")}};
  for (const Run &run : venn.runs)
    totals.rows.push_back(
        {nameRun(run.step),
         run.beforeUs ? withDecimals(*run.beforeUs) : "absent",
         withDecimals(run.totalUs)});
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
/// A table whose second column lists the runs that have the rest of a row in
/// common.
class RunTable {
public:
  explicit RunTable(std::vector<Table::Column> columns)
      : table{std::move(columns)} {}

  void add(const Step &step, std::vector<Text> cells) {
    std::vector<std::string> key;
    llvm::transform(cells, std::back_inserter(key),
                    [](const Text &cell) { return cell.str(); });
    auto [entry, isNew] = rows.try_emplace(key, table.rows.size(), step);
    auto &[index, lastStep] = entry->second;
    if (isNew) {
      cells.insert(cells.begin() + 1, nameRun(step));
      table.rows.push_back(std::move(cells));
    } else if (std::exchange(lastStep, step) != step) {
      table.rows[index][1] += ", " + nameRun(step);
    }
  }

  Table table;

private:
  std::map<std::vector<std::string>, std::pair<size_t, Step>> rows;
};
} // namespace

static Text explain(const SiteRow &row) {
  const Finding *subject = row.match.getSubject();
  if (!subject)
    return row.match.outcome == Outcome::Missing ? "No family has this op."
                                                 : "The manifest does not say.";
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
    return "No fast family has this op.";
  for (const auto &[name, size] : subject->padded)
    family += " pads " + code(name) + " from " +
              stringify(row.findParam(name).value_or(size)) + " to " +
              std::to_string(size) + ";";
  family.spans.back().text = ".";
  return family;
}

static Text describeRemedies(const SiteRow &row) {
  Text text;
  for (const Remedy &remedy : row.remedies)
    text += Text(text.spans.empty() ? "" : "; ") +
            (remedy.kind == Remedy::Kind::Pad ? "pad to " : "") +
            code(remedy.change) + " gives " + code(remedy.family->id);
  return text.spans.empty() ? "none found" : text;
}

void rlx::addGaps(Page &page, const Venn &venn) {
  RunTable gaps(
      {"site", "runs", "outcome", "why", "source", "runs on", "way round"});
  for (const Run &run : venn.runs) {
    for (const SiteRow &row : run.sites) {
      const Match &match = row.match;
      if (match.outcome == Outcome::Native || match.outcome == Outcome::Unknown)
        continue;
      Text line =
          match.getRunning() ? code(match.getRunning()->family->id) : "nothing";
      if (match.next)
        line += ", then " + code(match.next->family->id);
      gaps.add(run.step,
               {code(row.name), markOutcome(match.outcome), explain(row),
                match.getSubject()
                    ? code(match.getSubject()->point->sources.front())
                    : "",
                line, describeRemedies(row)});
    }
  }
  if (!gaps.table.rows.empty())
    addTable(page, 2, "Why sites are not native", std::move(gaps.table));
}

void rlx::addFusions(Page &page, const Venn &venn) {
  RunTable fusions(
      {"fusion", "runs", "sites", numeric("count"), "status", "source"});
  for (const Run &run : venn.runs) {
    for (const FusionRow &row : run.fusions) {
      Text status = stringify(row.status);
      if (row.status == FusionRow::Status::Off)
        status += ": " + code("enable=" + row.fusion->switchName);
      if (row.status == FusionRow::Status::Refused)
        status += ": " + describeDiffs(row.finding.diffs);
      fusions.add(run.step, {code(row.fusion->id), codeList(row.sites),
                             std::to_string(row.groups.size()), status,
                             code(row.finding.point->sources.front())});
    }
  }
  if (!fusions.table.rows.empty())
    addTable(page, 2, "Fusions of the library", std::move(fusions.table));
}
