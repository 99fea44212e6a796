//===- VennSummary.cpp - The first screen of the Venn report --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Cost/CostWording.h"
#include "Report/Cost/ModelSections.h"
#include "Report/Cost/Provisional.h"
#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"
#include "VennSections.h"
#include "VennVerdict.h"
#include "VennWording.h"

using namespace rlx;

static constexpr size_t mostSites = 4;

/// The formats of one kind of storage, the most used first.
static std::string listFormats(const Venn &venn, StringRef param) {
  constexpr size_t mostListed = 3;
  std::map<std::string, double> bytes;
  for (const SiteKey &site : venn.precision)
    if (std::optional<ParamValue> format = site.findParam(param))
      bytes[stringify(*format)];
  for (const SiteSizes &site : venn.footprint.sites)
    if (auto found = bytes.find(site.format); found != bytes.end())
      found->second += site.weightBytes;
  auto formats = llvm::to_vector_of<StringRef>(llvm::make_first_range(bytes));
  llvm::stable_sort(formats, [&](StringRef a, StringRef b) {
    return bytes[a.str()] > bytes[b.str()];
  });
  return llvm::join(ArrayRef(formats).take_front(mostListed), " and ");
}

static Text describeSetUp(const Venn &venn) {
  auto [tp, ep, dp] = venn.target.parallelism;
  Text text = strong("Set-up:") + " " + code(venn.device->name) + ", " +
              code(venn.library->name);
  if (!venn.enabled.empty())
    text += " with " + code("enable=" + llvm::join(venn.enabled, ","));
  text += ", " + code("tp=" + std::to_string(tp)) + ", " +
          code("ep=" + std::to_string(ep));
  if (dp > 1)
    text += ", " + code("dp=" + std::to_string(dp));
  bool isQuantizerKnown = llvm::all_of(venn.precision, [](const SiteKey &site) {
    return site.dependsOn.empty();
  });
  if (std::string formats = listFormats(venn, "weight"); !formats.empty())
    text += isQuantizerKnown ? ", " + formats + " weights"
                             : ", weights of an unknown format";
  if (std::string formats = listFormats(venn, "kv"); !formats.empty())
    text += ", " + formats + " KV cache";
  auto decoding = llvm::find_if(
      venn.runs, [](const Run &run) { return run.step.mode != Mode::Prefill; });
  if (decoding != venn.runs.end())
    text += ", context " + std::to_string(decoding->step.context);
  return text + ".";
}

static Table tabulateSpeeds(const Venn &venn) {
  Table table{{"run", numeric("ms"), numeric("tokens/s")}};
  // A guessed graph is made of usual ops, and so would always look native.
  bool showsNative = !venn.target.open.doubtsGraph();
  if (showsNative)
    table.columns.push_back(numeric("native"));
  for (const Run &run : venn.runs) {
    // What speculation yields depends on how many drafts are accepted.
    bool yieldsTokens =
        run.step.mode != Mode::Verify && run.step.mode != Mode::Draft;
    table.rows.push_back(
        {nameRun(run.step), rounded(run.totalUs / 1e3),
         yieldsTokens ? rounded(run.getTokensPerSecond()) : ""});
    if (showsNative)
      table.rows.back().emplace_back(
          percent(run.sumShares([](const SiteRow &row) {
            return row.match.outcome == Outcome::Native;
          })));
  }
  return table;
}

static void addSpeeds(Page &page, const Venn &venn) {
  if (!venn.hasStepTime) {
    page.emplace_back(Paragraph{noStepTime});
    return;
  }
  page.emplace_back(tabulateSpeeds(venn));
  Text basis = describeTimes(venn.pricing, /*isBrief=*/true);
  if (venn.judgement.verdict == ModelVerdict::Blocked)
    basis += " The times assume that it starts.";
  if (Text measured = listLongestSites(
          venn, mostSites,
          [](const SiteRow &row) { return row.basis == Basis::Measured; });
      !measured.spans.empty())
    basis += " " + strong("Measured") + " instead: " + measured + ".";
  page.emplace_back(Paragraph{basis});
}

static void addMisfit(Page &page, const Venn &venn) {
  if (!venn.misfit)
    return;
  const Misfit &least = *venn.misfit;
  std::string need = "the weights alone need ";
  std::string others;
  if (venn.judgement.isTooLarge && least.sequences) {
    need = "one sequence needs ";
  } else if (least.sequences) {
    auto misfits = llvm::make_filter_range(
        venn.runs, [](const Run &run) { return run.misfit.has_value(); });
    for (const Run &run : misfits)
      if (run.misfit->bytes == least.bytes)
        need = nameRun(run.step) + " needs ";
    if (int64_t count = std::distance(misfits.begin(), misfits.end());
        count > 1)
      others = ", and " + printCount(count - 1, "other run") + " more";
  }
  page.emplace_back(Paragraph{strong("Does not fit") + " in " +
                              shortest(*venn.device->memoryGB) +
                              " GB: " + need + gigabytes(least.bytes) + others +
                              "." + adviseOnMisfit(least)});
}

/// Open questions, then what keeps the model from starting, and then what wins
/// back the most.
static List listFirstJobs(const Venn &venn) {
  constexpr size_t mostJobs = 3, mostOfJob = 2;
  List list;
  for (const Mechanism &mechanism :
       ArrayRef(venn.target.open.mechanisms).take_front(mostJobs))
    list.items.push_back(describeMechanism(mechanism) + ".");
  for (const NameSet *reasons :
       {&venn.judgement.refusals, &venn.judgement.doubts})
    if (!reasons->empty() && list.items.size() < mostJobs)
      list.items.push_back("Get " + code(venn.library->name) +
                           " to load the model. " + *reasons->begin());
  for (const Job &job : mergeJobs(venn))
    if (list.items.size() < mostJobs &&
        (job.item.unblocks || job.share >= 1e-3))
      list.items.push_back(
          describeJob(job) + " for " + shortList(job.item.sites, mostOfJob) +
          (venn.hasStepTime ? describeShare(job) : "") +
          (job.item.command.empty() ? "." : ". RLX can compile it."));
  if (list.items.size() < mostJobs && !venn.target.isProvisional() &&
      !venn.judgement.unknown.empty())
    list.items.push_back("Find out what runs " +
                         shortList(venn.judgement.unknown, mostSites) + ".");
  return list;
}

/// What to find out, to build and to test first.
static void addAdvice(Page &page, const Venn &venn) {
  if (List jobs = listFirstJobs(venn); !jobs.items.empty()) {
    page.emplace_back(Paragraph{
        strong(venn.target.isProvisional() ? "Find out first:" : "Do first:")});
    page.emplace_back(std::move(jobs));
  } else if (!venn.work.empty()) {
    page.emplace_back(Paragraph{strong("Little to build:") +
                                " no job saves as much as 0.1% of a step."});
  } else {
    page.emplace_back(Paragraph{strong("Nothing to build:") +
                                " every site has a native kernel."});
  }

  if (venn.compared.empty())
    return;
  Text untried = listLongestSites(venn, mostSites, [](const SiteRow &row) {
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
  page.emplace_back(makeTitle(title, venn.target.isProvisional()));
  page.emplace_back(
      Paragraph{strong("Verdict:") + " " + describeVerdict(venn)});
  page.emplace_back(Paragraph{describeSetUp(venn)});
  addSpeeds(page, venn);
  addMisfit(page, venn);
  addTowers(page, venn.target);
  addWarnings(page, venn.target);
  addAdvice(page, venn);
}
