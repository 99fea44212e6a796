//===- VennPage.cpp - The Venn as a page ----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ModelParts.h"
#include "Numbers.h"
#include "Rlx/Report/VennReport.h"
#include "VennFigures.h"
#include "VennSections.h"
#include "VennWording.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

using namespace rlx;

//===----------------------------------------------------------------------===//
// The inputs
//===----------------------------------------------------------------------===//

static Table tabulateTarget(const Venn &venn) {
  Table table = tabulateModel(venn.target);
  table.rows.push_back(
      {"device", venn.device->name + " (" + venn.device->arch + ")"});
  table.rows.push_back(
      {"library", venn.library->name + " " + venn.library->version});
  if (!venn.enabled.empty())
    table.rows.push_back({"enabled", llvm::join(venn.enabled, ", ")});
  for (const auto &[name, sizes] :
       {std::pair("tp sizes that work", venn.workingSizes.tp),
        {"ep sizes that work", venn.workingSizes.ep}})
    if (sizes.size() > 1)
      table.rows.push_back({name, joinNumbers(sizes)});
  return table;
}

static Table tabulatePrecision(ArrayRef<SiteKey> sites) {
  Table table{{"site", "weight", "activation", "cache or state"}};
  std::set<std::vector<std::string>> seen;
  for (const SiteKey &site : sites) {
    auto format = [&](StringRef name, const std::string &absent) {
      return stringify(site.findParam(name).value_or(absent));
    };
    std::vector<std::string> cells{site.name, format("weight", ""),
                                   format("activation", ""),
                                   format("kv", format("state", ""))};
    if (seen.insert(cells).second)
      table.rows.push_back({code(cells[0]), cells[1], cells[2], cells[3]});
  }
  return table;
}

static void addInputs(Page &page, const Venn &venn) {
  addTable(page, 2, "Target", tabulateTarget(venn));
  addTable(page, 3, "Precision", tabulatePrecision(venn.precision));
  if (!venn.draftPrecision.empty())
    addTable(page, 3, "Precision of the draft",
             tabulatePrecision(venn.draftPrecision));

  Table compared{{"model", "model type", "layers", "dims"}};
  for (const ModelInfo &model : venn.compared)
    compared.rows.push_back({model.name, model.type,
                             joinPairs(model.blocks, " × "),
                             joinPairs(model.dims, "=")});
  addTable(page, 2, "Compared models", std::move(compared));

  std::vector<std::string> assumptions = describeAssumptions(venn);
  for (const ModelInfo &model : venn.compared)
    for (const std::string &assumption :
         llvm::concat<const std::string>(model.warnings, model.assumptions))
      assumptions.push_back("Of " + model.name + ": " + assumption);
  addList(page, "Assumptions", assumptions);
}

//===----------------------------------------------------------------------===//
// The runs
//===----------------------------------------------------------------------===//

static Table tabulateFlags(const Venn &venn) {
  Table table{{"run", "sites", numeric("added µs"), numeric("of the step"),
               "source", "note"}};
  for (const BatchingFlag &flag : venn.flags)
    table.rows.push_back(
        {nameRun(flag.step), codeList(flag.sites), withDecimals(flag.addedUs),
         "+" + withDecimals(100 * flag.share) + "%",
         flag.declared ? code(flag.declared->source) : "no batched kernel",
         flag.declared ? flag.declared->note
                       : "A kernel takes one row, but not these."});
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

static Text describeComparison(const SiteRow &row) {
  const Match &match = row.match;
  Text text = match.primary ? code(match.primary->family->id) : "no family";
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
      text += ", " + withDecimals(*record->percentOfFloor) + "% of floor";
  }
  return text;
}

static Table tabulateRun(const Run &run) {
  Table table{{"site", numeric("count"), "op", numeric("µs"), numeric("share"),
               "kernel", "class", "outcome", "differences", "evidence",
               "decision"}};
  for (const SiteRow &row : run.sites) {
    const Finding *subject = row.match.getSubject();
    table.rows.push_back(
        {code(row.name), std::to_string(row.count), describeOp(row),
         withDecimals(row.cost.timeUs) +
             (row.basis == Basis::Measured ? " (measured)" : ""),
         withDecimals(100 * row.share) + "%", describeComparison(row),
         stringify(row.match.getClass()), markOutcome(row.match.outcome),
         subject && !subject->accepts() ? describeDiffs(subject->diffs)
                                        : "none",
         describeEvidence(row.match), describeDecision(row)});
  }
  return table;
}

//===----------------------------------------------------------------------===//
// The work
//===----------------------------------------------------------------------===//

static Table tabulateWork(const Venn &venn) {
  Table table{{"run", numeric("rank"), "job", "sites", numeric("wins back")}};
  for (const Run &run : venn.runs)
    for (const WorkItem &item : venn.work)
      if (item.step == run.step)
        table.rows.push_back({nameRun(item.step), std::to_string(item.rank),
                              describeWork(item), codeList(item.sites),
                              describeGain(item)});
  return table;
}

static Table tabulateBacklog(const Venn &venn, ArrayRef<SiteClass> classes,
                             const char *subject, const char *change) {
  Table table{
      {subject, change, "class", "sites", numeric("largest share"), "in run"}};
  for (const BacklogItem &item : venn.backlog)
    if (llvm::is_contained(classes, item.siteClass))
      table.rows.push_back({code(item.subject), item.change,
                            stringify(item.siteClass), codeList(item.sites),
                            percent(item.share), nameRun(item.step)});
  return table;
}

Page rlx::layOut(const Venn &venn) {
  Page page;
  addAnswer(page, venn);
  addFigures(page, venn);
  addChanges(page, venn);
  addGaps(page, venn);
  addInputs(page, venn);
  addFusions(page, venn);
  addTable(page, 2, "Batching flags", tabulateFlags(venn));
  for (const Run &run : venn.runs)
    addTable(page, 2,
             "Run " + nameRunAtContext(run.step) + ": " +
                 withDecimals(run.totalUs) + " µs",
             tabulateRun(run));

  using enum SiteClass;
  addTable(page, 2, "Work", tabulateWork(venn));
  addTable(page, 3, "Parameterization plan",
           tabulateBacklog(venn, {PolicyVariant, Parameterization}, "family",
                           "needs"));
  addTable(page, 3, "Novel kernels",
           tabulateBacklog(venn, {Novel}, "op", "for"));
  addTable(page, 3, "Reused but unmeasured",
           tabulateBacklog(venn, {SharedUnmeasured}, "family", "point"));
  addTable(page, 3, "Unknown", tabulateBacklog(venn, {Unknown}, "op", "for"));
  page.emplace_back(Paragraph{"Generated by " + code("rlx-opt --venn-report") +
                              ". Do not edit: " + code("check=true") +
                              " fails on any difference."});
  return page;
}
