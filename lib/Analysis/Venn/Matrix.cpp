//===- Matrix.cpp - Models by devices -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Matrix.h"

using namespace rlx;

std::optional<bool> Cell::fits() const {
  return device->memoryGB && error.empty()
             ? std::optional(certainty == Certainty::All &&
                             memoryBytes <= *device->memoryGB * 1e9)
             : std::nullopt;
}

Cell rlx::analyzeCell(const Model &model, Step step, const Matcher &matcher,
                      Pricing pricing) {
  Venn venn = analyzeVenn(model, {}, step, matcher, pricing);
  const Run &run = venn.runs.front();
  auto sumShares = [&](Outcome outcome) {
    return run.sumShares(
        [&](const SiteRow &row) { return row.match.outcome == outcome; });
  };
  Cell cell{.model = model.info.name,
            .device = &matcher.device,
            .library = &matcher.library,
            .step = step,
            .pricing = venn.pricing,
            .totalUs = run.totalUs,
            .memoryBytes = run.memoryBytes,
            .nativeShare = sumShares(Outcome::Native),
            .unknownShare = sumShares(Outcome::Unknown),
            .work = std::move(venn.work),
            .warnings = model.info.warnings,
            .verdict = run.judgement.verdict,
            .open = model.info.open,
            .certainty = getCertainty(model.info, venn.footprint),
            .isTooLarge = run.misfit.has_value(),
            .hasStepTime = venn.hasStepTime,
            .comparableUs = run.totalUs,
            .judgement = run.judgement,
            .engine = model.info.engine};
  for (const SiteRow &row : run.sites)
    if (const Finding *running = row.match.getRunning();
        running && !running->family->choice.empty())
      cell.choices.insert(
          {row.op, running->family->choice, running->family->id});
  auto gap = llvm::find_if(run.sites, [](const SiteRow &row) {
    return row.match.outcome != Outcome::Native &&
           row.match.outcome != Outcome::Unknown;
  });
  if (gap != run.sites.end())
    cell.worstGap = {gap->name, gap->match.outcome, gap->share};
  return cell;
}

std::vector<const Cell *> rlx::rankEngines(ArrayRef<Cell> cells) {
  auto getTier = [](const Cell &cell) {
    // Of two that run, the faster is better, on whichever path.
    return std::tuple(!cell.error.empty(),
                      std::max(cell.verdict, ModelVerdict::Slow),
                      cell.isTooLarge);
  };
  const Cell &fastest =
      *llvm::min_element(cells, [&](const Cell &a, const Cell &b) {
        return std::pair(getTier(a), a.comparableUs) <
               std::pair(getTier(b), b.comparableUs);
      });
  auto rank = [&](const Cell *cell) {
    return std::tuple(
        getTier(*cell),
        std::max(cell->comparableUs, sameSpeed * fastest.comparableUs),
        cell->verdict);
  };
  std::vector<const Cell *> ranked;
  llvm::append_range(ranked, llvm::make_pointer_range(cells));
  llvm::stable_sort(
      ranked, [&](const Cell *a, const Cell *b) { return rank(a) < rank(b); });
  return ranked;
}

std::vector<MatrixJob> rlx::rankJobs(ArrayRef<Cell> cells) {
  std::map<std::tuple<StringRef, WorkKind, StringRef, StringRef>,
           std::pair<MatrixJob, int64_t>>
      all;
  for (const Cell &cell : cells) {
    for (const WorkItem &item : cell.work) {
      if (item.kind == WorkKind::Investigate ||
          item.savedUs < cell.totalUs / 1000)
        continue;
      auto &[job, count] =
          all[{cell.library->name, item.kind, item.subject, item.change}];
      if (count++ == 0)
        job = {cell.library, {item.step, item.kind, item.subject, item.change}};
      job.item.sites.insert(item.sites.begin(), item.sites.end());
      job.item.savedUs += item.savedUs;
      job.item.gainKnown &= item.gainKnown;
      job.models.insert(cell.model);
      job.devices.insert(cell.device->name);
      job.share += (item.savedUs / cell.totalUs - job.share) /
                   static_cast<double>(count);
    }
  }
  std::vector<MatrixJob> jobs;
  llvm::append_range(jobs,
                     llvm::make_first_range(llvm::make_second_range(all)));
  llvm::stable_sort(jobs, [](const MatrixJob &a, const MatrixJob &b) {
    return std::pair(a.models.size(), a.item.savedUs) >
           std::pair(b.models.size(), b.item.savedUs);
  });
  return jobs;
}
