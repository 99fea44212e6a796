//===- Venn.cpp - The Kernel Venn of a model ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Venn.h"

#include "Analysis/Cost/HostTime.h"
#include "PointMatching.h"
#include "Rlx/Analysis/Footprint.h"
#include "VennDetail.h"

using namespace mlir;
using namespace rlx;

double Run::sumShares(function_ref<bool(const SiteRow &)> counts) const {
  double sum = 0;
  for (const SiteRow &row : sites)
    sum += counts(row) ? row.cost.timeUs : 0;
  return totalUs > 0 ? std::min(sum / totalUs, 1.0) : 0;
}

StringRef rlx::stringify(Remedy::Kind kind) {
  static constexpr StringRef names[] = {"enable", "kv_dtype", "shard", "pad"};
  return names[static_cast<size_t>(kind)];
}

StringRef rlx::stringify(FusionRow::Status status) {
  static constexpr StringRef names[] = {"applied", "off_by_default", "refused"};
  return names[static_cast<size_t>(status)];
}

namespace {
/// The kernels that the compared models run in one step.
class KernelUsage {
public:
  KernelUsage(ArrayRef<Model> models, Step step, const Matcher &matcher,
              Pricing pricing);

  const std::set<const Family *> &getFamilies() const { return families; }
  std::vector<Usage> findUsers(const SiteKey &site, const Match &match) const;
  std::vector<KernelTime> listKernels(ArrayRef<SiteRow> rows) const;

private:
  /// By the id of its family, which a library may list more than once.
  using Kernel = std::tuple<StringRef, std::string, ParamValues>;
  static std::optional<Kernel> identify(const SiteKey &site,
                                        const Match &match);

  static std::string name(const SiteKey &site, const Match &match);

  std::set<const Family *> families;
  std::map<Kernel, KernelTime> times;
  /// By kernel, then by the index of the model.
  std::map<Kernel, std::map<size_t, std::vector<Usage>>> users;
};
} // namespace

std::optional<KernelUsage::Kernel> KernelUsage::identify(const SiteKey &site,
                                                         const Match &match) {
  if (const Finding *running = match.getRunning())
    return Kernel{
        running->family->id, describeKernel(*running->family, site.params), {}};
  // Whichever kernel runs an op there, it runs the very same op here.
  if (match.outcome == Outcome::Unknown)
    return Kernel{"", site.op, site.params};
  return std::nullopt;
}

std::string KernelUsage::name(const SiteKey &site, const Match &match) {
  const Finding *running = match.getRunning();
  if (!running)
    return site.op;
  return StringRef(running->family->id + " " +
                   describeKernel(*running->family, site.params))
      .rtrim()
      .str();
}

std::vector<KernelTime> KernelUsage::listKernels(ArrayRef<SiteRow> rows) const {
  std::map<Kernel, KernelTime> all = times;
  for (const SiteRow &row : rows) {
    KernelTime &time = all[identify(row, row.match)
                               .value_or(Kernel{"", "missing " + row.op, {}})];
    if (!time.targetUs)
      time.sites.clear();
    time.name = name(row, row.match);
    time.sites.insert(row.name);
    time.targetUs = time.targetUs.value_or(0) + row.cost.timeUs;
  }
  std::vector<KernelTime> kernels;
  llvm::append_range(kernels, llvm::make_second_range(all));
  llvm::stable_sort(kernels, [](const KernelTime &a, const KernelTime &b) {
    return std::tie(b.targetUs, b.comparedUs, a.name, a.sites) <
           std::tie(a.targetUs, a.comparedUs, b.name, b.sites);
  });
  return kernels;
}

KernelUsage::KernelUsage(ArrayRef<Model> models, Step step,
                         const Matcher &matcher, Pricing pricing) {
  for (auto [index, model] : llvm::enumerate(models)) {
    const Section &section = model.getSection(step.mode);
    for (const SiteRow &row : priceRun(section, step, matcher, pricing,
                                       FusionFinder(section, matcher))
                                  .sites) {
      auto kernel = identify(row, row.match);
      if (!kernel)
        continue;
      if (const Finding *running = row.match.getRunning())
        families.insert(running->family);
      users[*kernel][index].push_back({model.info.name, row.name});
      KernelTime &time = times[*kernel];
      time.name = name(row, row.match);
      time.sites.insert(row.name);
      time.comparedUs =
          time.comparedUs.value_or(0) +
          (row.basis == Basis::Bound ? row.boundUs : row.cost.timeUs) /
              static_cast<double>(models.size());
    }
  }
}

std::vector<Usage> KernelUsage::findUsers(const SiteKey &site,
                                          const Match &match) const {
  std::optional<Kernel> kernel = identify(site, match);
  auto found = kernel ? users.find(*kernel) : users.end();
  std::vector<Usage> result;
  if (found == users.end())
    return result;
  for (const std::vector<Usage> &usages :
       llvm::make_second_range(found->second)) {
    auto namesake = llvm::find_if(
        usages, [&](const Usage &usage) { return usage.site == site.name; });
    result.push_back(namesake == usages.end() ? usages.front() : *namesake);
  }
  return result;
}

static Run analyzeRun(const Model &target, ArrayRef<Model> compared, Step step,
                      const Matcher &matcher, Pricing pricing,
                      const FusionFinder &fusions) {
  KernelUsage usage(compared, step, matcher, pricing);
  Run run = priceRun(target.getSection(step.mode), step, matcher, pricing,
                     fusions, usage.getFamilies());
  for (SiteRow &row : run.sites)
    row.sharedWith = usage.findUsers(row, row.match);
  llvm::stable_sort(run.sites, [](const SiteRow &a, const SiteRow &b) {
    return std::tie(b.cost.timeUs, a.name) < std::tie(a.cost.timeUs, b.name);
  });
  // In this order, as `sumShares` does, so that all of the shares make 1.
  for (const SiteRow &row : run.sites) {
    run.totalUs += row.cost.timeUs;
    run.memoryBytes = std::max(run.memoryBytes, row.temporaryBytes);
  }
  for (SiteRow &row : run.sites)
    row.share = run.totalUs > 0 ? row.cost.timeUs / run.totalUs : 0;
  run.kernels = usage.listKernels(run.sites);
  return run;
}

static std::optional<Misfit> findLeastMisfit(const Venn &venn) {
  std::optional<Misfit> least;
  for (const Run &run : venn.runs) {
    std::optional<Misfit> own =
        run.judgement.isTooLarge
            ? findMisfit(venn.target, venn.footprint, *venn.device,
                         /*sequences=*/1, run.step.context)
            : run.misfit;
    if (own && (!least || own->bytes < least->bytes))
      least = own;
  }
  return least;
}

bool rlx::isMostlyUnpriced(const Run &run) {
  auto isUnpriced = [](const SiteRow &row) {
    return !isa<CostOpInterface>(row.ops.front());
  };
  int64_t ops = 0, unpriced = 0;
  for (const SiteRow &row : run.sites) {
    ops += row.count;
    unpriced += isUnpriced(row) ? row.count : 0;
  }
  return 2 * unpriced > ops || run.sumShares(isUnpriced) > 0.5;
}

Venn rlx::analyzeVenn(const Model &target, ArrayRef<Model> compared,
                      ArrayRef<Step> steps, const Matcher &matcher,
                      Pricing pricing) {
  pricing.coversStep = !target.isForeign;
  pricing.isProvisional = target.info.isProvisional();
  Venn venn{&matcher.device, &matcher.library, matcher.enabled, target.info,
            pricing};
  for (const Model &model : compared)
    venn.compared.push_back(model.info);
  auto hasStorage = [](const Site &site) {
    return site.params.contains("weight") || site.params.contains("kv") ||
           site.params.contains("state");
  };
  llvm::copy_if(target.main.sites, std::back_inserter(venn.precision),
                hasStorage);
  if (target.draft)
    llvm::copy_if(target.draft->sites, std::back_inserter(venn.draftPrecision),
                  hasStorage);

  venn.footprint = analyzeFootprint(target);
  FusionFinder ofMain(target.main, matcher),
      ofDraft(target.getSection(Mode::Draft), matcher);
  for (Step step : steps) {
    Run &run = venn.runs.emplace_back(
        analyzeRun(target, compared, step, matcher, pricing,
                   step.mode == Mode::Draft ? ofDraft : ofMain));
    if (pricing.calibration && pricing.coversStep && matcher.library.serving)
      run.hostUs = estimateHostUs(*matcher.library.serving, run,
                                  target.info.parallelism.dp);
    run.misfit = findMisfit(target.info, venn.footprint, matcher.device,
                            step.sequences, step.context, run.memoryBytes);
    run.memoryBytes += venn.footprint.getBytes(step.sequences, step.context);
  }
  addAssumptions(venn, target, matcher);
  venn.flags = findBatchingFlags(venn);
  for (Run &run : venn.runs) {
    run.judgement = judge(venn, run);
    venn.judgement += run.judgement;
  }
  venn.misfit = findLeastMisfit(venn);
  venn.hasStepTime = llvm::none_of(venn.runs, isMostlyUnpriced);
  venn.work = rankWork(venn);
  venn.backlog = collectBacklog(venn);
  return venn;
}
