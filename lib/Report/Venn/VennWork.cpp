//===- VennWork.cpp - The work list of the Venn report --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Cost/Provisional.h"
#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"
#include "VennSections.h"
#include "VennWording.h"

using namespace rlx;

std::vector<Job> rlx::mergeJobs(const Venn &venn) {
  using Key = std::tuple<WorkKind, StringRef, StringRef>;
  std::map<Key, Job> all;
  for (const Run &run : venn.runs) {
    std::map<Key, WorkItem> ofRun;
    for (const WorkItem &item : venn.work) {
      if (item.step != run.step || item.kind == WorkKind::Investigate)
        continue;
      Key key{item.kind,
              item.kind == WorkKind::Enable ? StringRef() : item.subject,
              item.change};
      auto [sum, isNew] = ofRun.try_emplace(key, item);
      if (!isNew) {
        sum->second.savedUs += item.savedUs;
        sum->second.gainKnown &= item.gainKnown;
      }
      WorkItem &merged = all.try_emplace(key, Job{item}).first->second.item;
      merged.sites.insert(item.sites.begin(), item.sites.end());
      merged.unblocks |= item.unblocks;
    }
    for (const auto &[key, item] : ofRun) {
      Job &job = all.at(key);
      if (double share = run.totalUs > 0 ? item.savedUs / run.totalUs : 0;
          share > job.share) {
        job.share = share;
        job.item.step = item.step;
        job.item.savedUs = item.savedUs;
        job.item.gainKnown = item.gainKnown;
        job.item.command = item.command;
      }
    }
  }
  std::vector<Job> jobs;
  llvm::append_range(jobs, llvm::make_second_range(all));
  llvm::stable_sort(jobs, [](const Job &a, const Job &b) {
    return std::pair(a.item.unblocks, a.share) >
           std::pair(b.item.unblocks, b.share);
  });
  return jobs;
}

Text rlx::describeJob(const Job &job) {
  return job.item.kind == WorkKind::Enable ? "Set " + code(job.item.change)
                                           : describeWork(job.item);
}

std::string rlx::describeShare(const Job &job) {
  std::string run = nameRun(job.item.step);
  // A run's total leaves out the time of per-token launches, so a share of it
  // would mislead.
  if (job.item.kind == WorkKind::Batch)
    return ", to avoid an extra " + withDecimals(job.item.savedUs) +
           " µs per step at " + run;
  return (job.item.gainKnown ? ", to save " : ", now ") + percent(job.share) +
         " of the step at " + run;
}

static Table tabulateJobs(const Venn &venn) {
  constexpr size_t mostSites = 4;
  Table table{{"job", "sites", "needed to start"}};
  if (venn.hasStepTime)
    table.columns.insert(table.columns.end(),
                         {"matters most in", numeric("saves")});
  for (const Job &job : mergeJobs(venn)) {
    table.rows.push_back({describeJob(job),
                          shortList(job.item.sites, mostSites),
                          job.item.unblocks ? "yes" : "no"});
    if (venn.hasStepTime)
      table.rows.back().insert(
          table.rows.back().end(),
          {nameRun(job.item.step), describeGain(job.item)});
  }
  return table;
}

static Table tabulateJobsByRun(const Venn &venn) {
  Table table{{"run", numeric("rank"), "job", "sites", numeric("saves")}};
  for (const Run &run : venn.runs)
    for (const WorkItem &item : venn.work)
      if (item.step == run.step && item.kind != WorkKind::Investigate)
        table.rows.push_back({nameRun(item.step), std::to_string(item.rank),
                              describeWork(item), codeList(item.sites),
                              venn.hasStepTime ? describeGain(item) : ""});
  return table;
}

static Table tabulateBacklog(const Venn &venn, ArrayRef<SiteClass> classes,
                             const char *subject, const char *change) {
  Table table{
      {subject, change, "class", "sites", numeric("largest share"), "in run"}};
  for (const BacklogItem &item : venn.backlog)
    if (llvm::is_contained(classes, item.siteClass))
      table.rows.push_back({code(item.subject), item.change,
                            nameClass(item.siteClass), codeList(item.sites),
                            venn.hasStepTime ? percent(item.share) : "",
                            nameRun(item.step)});
  return table;
}

static void addCommands(Page &page, const Venn &venn) {
  List list;
  auto add = [&](const WorkItem &item) {
    if (!item.command.empty())
      list.items.push_back(describeWork(item) + ", at " + nameRun(item.step) +
                           ": " + code(item.command));
  };
  if (venn.showsAllSites)
    llvm::for_each(venn.work, add);
  else
    for (const Job &job : mergeJobs(venn))
      add(job.item);
  if (list.items.empty())
    return;
  page.emplace_back(Heading{3, "Kernels that RLX can compile"});
  page.emplace_back(Paragraph{"Set " + code("MODEL") +
                              " to the input of this report. Each command "
                              "writes the kernels to the folder " +
                              code("kernels") + "."});
  page.emplace_back(std::move(list));
}

void rlx::addWork(Page &page, const Venn &venn) {
  Table jobs =
      venn.showsAllSites ? tabulateJobsByRun(venn) : tabulateJobs(venn);
  if (venn.target.isProvisional()) {
    page.emplace_back(Heading{2, "Work"});
    addOpenQuestions(page, 3, venn.target.open);
    if (!jobs.rows.empty())
      addTable(page, 3, "Jobs, if the graph is right", std::move(jobs));
  } else if (!jobs.rows.empty()) {
    addTable(page, 2, "Work", std::move(jobs));
  }
  addCommands(page, venn);
}

void rlx::addBacklog(Page &page, const Venn &venn) {
  using enum SiteClass;
  page.emplace_back(Heading{2, "Backlog"});
  addTable(page, 3, "Parameterization plan",
           tabulateBacklog(venn, {PolicyVariant, Parameterization}, "family",
                           "needs"));
  addTable(page, 3, "Novel kernels",
           tabulateBacklog(venn, {Novel}, "op", "for"));
  addTable(page, 3, "Reused but unmeasured",
           tabulateBacklog(venn, {SharedUnmeasured}, "family", "point"));
  addTable(page, 3, "Unknown", tabulateBacklog(venn, {Unknown}, "op", "for"));
}
