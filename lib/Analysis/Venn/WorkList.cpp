//===- WorkList.cpp - What to build, and in what order --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "VennDetail.h"

#include "PointMatching.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

StringRef rlx::stringify(WorkKind kind) {
  static constexpr StringRef names[] = {
      "build", "parameterize", "add_policy", "replace_fallback", "enable",
      "unpad", "tune",         "batch",      "investigate"};
  return names[static_cast<size_t>(kind)];
}

/// The family to work on and the values it needs; or the op and its formats.
static std::pair<std::string, std::string> describeNeed(const SiteRow &row) {
  std::vector<std::string> parts;
  const Finding *subject = row.match.getSubject();
  if (!subject) {
    for (StringRef name : {"what", "kind", "weight", "activation", "kv"})
      if (std::optional<ParamValue> value = row.findParam(name))
        parts.push_back(name.str() + "=" + stringify(*value));
    return {row.op, llvm::join(parts, " ")};
  }
  if (subject->accepts())
    return {subject->family->id, describeKernel(*subject->family, row.params)};
  for (const Diff &diff : subject->diffs)
    parts.push_back(diff.param + "=" + stringify(diff.value));
  return {subject->family->id, llvm::join(parts, " ")};
}

static std::optional<WorkKind> chooseWork(const SiteRow &row) {
  const Match &match = row.match;
  if (row.perRowFamily)
    return WorkKind::Batch;
  switch (match.getClass()) {
  case SiteClass::Unknown:
    return std::nullopt;
  case SiteClass::Novel:
    return WorkKind::Build;
  case SiteClass::Parameterization:
    return WorkKind::Parameterize;
  case SiteClass::PolicyVariant:
    return WorkKind::AddPolicy;
  case SiteClass::Shared:
  case SiteClass::SharedUnmeasured:
    break;
  }
  if (match.outcome == Outcome::Fallback)
    return WorkKind::ReplaceFallback;
  if (match.outcome == Outcome::OffByDefault)
    return WorkKind::Enable;
  if (match.outcome == Outcome::Padded)
    return WorkKind::Unpad;
  return match.getSubject()->needsTuning() ? std::optional(WorkKind::Tune)
                                           : std::nullopt;
}

/// The present cost less the native one, if the present cost is known.
static std::optional<double> findGain(const SiteRow &row) {
  if (row.perRowFamily)
    return row.perRowAddedUs;
  const Finding *running = row.match.getRunning();
  if (!running)
    return std::nullopt;
  if (row.basis == Basis::Measured)
    return std::max(row.cost.timeUs - row.nativeUs, 0.0);
  if (std::optional<double> percent = running->getPercentOfFloor())
    return std::max(row.boundUs * 100 / *percent - row.nativeUs, 0.0);
  if (row.temporaryBytes > 0)
    return row.cost.timeUs - row.nativeUs;
  if (row.match.outcome == Outcome::Padded)
    return row.cost.timeUs * (running->paddingFactor - 1);
  return std::nullopt;
}

static std::vector<WorkItem> listWork(const Run &run, const Venn &venn) {
  std::vector<WorkItem> items;
  NameSet declared;
  for (const BatchingFlag &flag : venn.flags) {
    if (!flag.declared || flag.step != run.step)
      continue;
    items.push_back({run.step, WorkKind::Batch, flag.declared->source, "",
                     flag.sites, flag.addedUs});
    declared.insert(flag.sites.begin(), flag.sites.end());
  }

  std::map<std::tuple<WorkKind, std::string, std::string>, WorkItem> jobs;
  for (const SiteRow &row : run.sites) {
    std::optional<WorkKind> kind = chooseWork(row);
    // A loop that the manifest declares is a job already.
    if (!kind || (kind == WorkKind::Batch && declared.contains(row.name)))
      continue;
    std::optional<double> gain = findGain(row);
    // Far from the floor, but as fast as kernels of its size get.
    if (kind == WorkKind::Tune && gain == 0 && row.basis != Basis::Bound)
      continue;
    auto [subject, change] = describeNeed(row);
    if (kind == WorkKind::Batch)
      std::tie(subject, change) = std::pair(row.perRowFamily->id, "");
    if (kind == WorkKind::Enable)
      change = "enable=" + row.match.getSubject()->family->switchName;
    WorkItem &item =
        jobs.try_emplace({*kind, subject, change},
                         WorkItem{run.step, *kind, subject, change})
            .first->second;
    item.sites.insert(row.name);
    item.savedUs += gain.value_or(row.cost.timeUs);
    item.gainKnown &= gain.has_value();
    item.unblocks |= !row.match.getRunning() && !row.perRowFamily;
  }

  llvm::append_range(items, llvm::make_second_range(jobs));
  return items;
}

/// A job for each mechanism, with the time of the sites that it hides.
static std::vector<WorkItem> listQuestions(const Run &run,
                                           const OpenQuestions &open) {
  llvm::StringMap<double> hiddenUs;
  for (const SiteRow &row : run.sites)
    hiddenUs[row.dependsOn.empty() ? row.op : row.dependsOn] += row.cost.timeUs;
  std::vector<WorkItem> items;
  for (const Mechanism &mechanism : open.mechanisms) {
    WorkItem item{run.step, WorkKind::Investigate, mechanism.name, "",
                  mechanism.sites};
    item.gainKnown = false;
    for (const OpenQuestion &question : mechanism.questions) {
      item.change += (item.change.empty() ? "" : ", ") + question.name;
      item.savedUs += hiddenUs.lookup(question.name);
    }
    items.push_back(std::move(item));
  }
  return items;
}

std::vector<WorkItem> rlx::rankWork(const Venn &venn) {
  auto savesMore = [](const WorkItem &a, const WorkItem &b) {
    return a.savedUs > b.savedUs;
  };
  std::vector<WorkItem> work;
  for (const Run &run : venn.runs) {
    std::vector<WorkItem> items = listWork(run, venn);
    llvm::stable_sort(items, savesMore);
    std::vector<WorkItem> questions = listQuestions(run, venn.target.open);
    items.insert(items.begin(), questions.begin(), questions.end());
    for (auto [index, item] : llvm::enumerate(items))
      item.rank = static_cast<int64_t>(index) + 1;
    llvm::append_range(work, items);
  }
  auto jobs = std::ranges::stable_partition(work, [](const WorkItem &item) {
    return item.kind == WorkKind::Investigate;
  });
  llvm::stable_sort(jobs, savesMore);
  return work;
}

std::vector<BacklogItem> rlx::collectBacklog(const Venn &venn) {
  using Key = std::tuple<SiteClass, std::string, std::string>;
  std::map<Key, BacklogItem> items;
  for (const Run &run : venn.runs) {
    std::map<Key, double> shares;
    for (const SiteRow &row : run.sites) {
      SiteClass siteClass = row.match.getClass();
      if (siteClass == SiteClass::Shared)
        continue;
      auto [subject, change] = describeNeed(row);
      Key key{siteClass, subject, change};
      BacklogItem &item =
          items
              .try_emplace(
                  key, BacklogItem{siteClass, subject, change, {}, 0, run.step})
              .first->second;
      item.sites.insert(row.name);
      if (double share = shares[key] += row.share; share > item.share) {
        item.share = share;
        item.step = run.step;
      }
    }
  }
  std::vector<BacklogItem> backlog;
  llvm::append_range(backlog, llvm::make_second_range(items));
  llvm::stable_sort(backlog, [](const BacklogItem &a, const BacklogItem &b) {
    return a.share > b.share;
  });
  return backlog;
}
