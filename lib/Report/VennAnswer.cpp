//===- VennAnswer.cpp - What a Venn report opens with ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CostWording.h"
#include "ModelParts.h"
#include "Numbers.h"
#include "VennSections.h"
#include "VennWording.h"
#include "llvm/ADT/StringMap.h"

using namespace rlx;

static Table tabulateCoverage(const Venn &venn) {
  Table table{{"run", numeric("step µs")}};
  for (const Run &run : venn.runs)
    table.rows.push_back({nameRun(run.step), withDecimals(run.totalUs)});
  auto addShares = [&](const char *title, auto counts) {
    table.columns.push_back(numeric(title));
    for (auto [cells, run] : llvm::zip_equal(table.rows, venn.runs))
      cells.emplace_back(percent(run.sumShares(counts)));
  };

  for (StringRef name : getOutcomeNames()) {
    auto has = [&](const SiteRow &row) {
      return stringify(row.match.outcome) == name;
    };
    if (name == "native" || llvm::any_of(venn.runs, [&](const Run &run) {
          return llvm::any_of(run.sites, has);
        }))
      addShares(name.data(), has);
  }
  addShares("with evidence", [](const SiteRow &row) {
    return row.match.getClass() == SiteClass::Shared;
  });
  if (!venn.compared.empty())
    addShares("in a compared model",
              [](const SiteRow &row) { return !row.sharedWith.empty(); });
  return table;
}

/// The first job of each run, with the runs that agree on it.
static List listFirstJobs(const Venn &venn) {
  List list;
  llvm::StringMap<size_t> positions;
  for (const Run &run : venn.runs) {
    for (const WorkItem &item : venn.work) {
      bool isTrifle = item.gainKnown && item.savedUs < run.totalUs / 1000;
      if (item.rank != 1 || item.step != run.step || isTrifle)
        continue;
      Text job = describeWork(item);
      auto [position, isNew] =
          positions.try_emplace(job.str(), list.items.size());
      if (isNew)
        list.items.push_back(job + " for " + codeList(item.sites) + ": ");
      list.items[position->second] += Text(isNew ? "" : "; ") +
                                      nameRun(run.step) + " (" +
                                      describeGain(item) + ")";
    }
  }
  return list;
}

/// The longest few of the sites that `counts` selects.
static Text listSites(const Venn &venn,
                      llvm::function_ref<bool(const SiteRow &)> counts) {
  constexpr size_t mostListed = 6;
  std::map<StringRef, double> shares;
  for (const Run &run : venn.runs)
    for (const SiteRow &row : run.sites)
      if (counts(row))
        shares[row.name] = std::max(shares[row.name], row.share);
  auto names = llvm::to_vector(llvm::make_first_range(shares));
  llvm::stable_sort(
      names, [&](StringRef a, StringRef b) { return shares[a] > shares[b]; });
  Text text = codeList(ArrayRef(names).take_front(mostListed));
  if (names.size() > mostListed)
    text += " and " + std::to_string(names.size() - mostListed) + " more";
  return text;
}

static void addMisfits(Page &page, const Venn &venn) {
  std::optional<double> capacity = venn.device->memoryGB;
  std::vector<std::string> runs;
  for (const Run &run : venn.runs)
    if (capacity && run.memoryBytes > *capacity * 1e9)
      runs.push_back(nameRun(run.step) + " needs " +
                     withDecimals(run.memoryBytes / 1e9) + " GB");
  if (!runs.empty())
    page.emplace_back(Paragraph{strong("Does not fit") + " in " +
                                shortest(*capacity) +
                                " GB: " + llvm::join(runs, "; ") + "."});
}

/// What to find out, to build and to test first.
static void addAdvice(Page &page, const Venn &venn) {
  Text unknown = listSites(venn, [](const SiteRow &row) {
    return row.match.outcome == Outcome::Unknown && !row.perRowFamily;
  });
  if (!unknown.spans.empty())
    page.emplace_back(Paragraph{strong("Unknown:") +
                                " nothing says what runs " + unknown + "."});
  if (List jobs = listFirstJobs(venn); !jobs.items.empty()) {
    page.emplace_back(Paragraph{strong("Build first:")});
    page.emplace_back(std::move(jobs));
  } else if (!venn.work.empty()) {
    page.emplace_back(Paragraph{strong("Little to build:") +
                                " no run's first job wins back 0.1% of it."});
  } else if (unknown.spans.empty()) {
    page.emplace_back(Paragraph{strong("Nothing to build:") +
                                " every site has a native kernel."});
  }
  if (venn.compared.empty())
    return;
  Text untried = listSites(venn, [](const SiteRow &row) {
    return row.match.getRunning() && row.sharedWith.empty();
  });
  if (!untried.spans.empty())
    page.emplace_back(Paragraph{strong("Test first:") +
                                " no compared model runs the kernels of " +
                                untried + "."});
}

void rlx::addAnswer(Page &page, const Venn &venn) {
  Text title = "Kernel Venn: " + Text(venn.target.name);
  for (const ModelInfo &model : venn.compared)
    title += (&model == &venn.compared.front() ? " against " : ", ") +
             Text(model.name);
  page.emplace_back(Heading{1, title});
  page.emplace_back(Paragraph{"On " + code(venn.device->name) + " with " +
                              code(venn.library->name) + ". " +
                              describeTimes(venn.pricing)});
  if (Text measured = listSites(
          venn,
          [](const SiteRow &row) { return row.basis == Basis::Measured; });
      !measured.spans.empty())
    page.emplace_back(Paragraph{strong("Measured") +
                                " instead, where marked: " + measured + "."});
  addWarnings(page, venn.target);
  page.emplace_back(tabulateCoverage(venn));
  addMisfits(page, venn);

  addAdvice(page, venn);
}
