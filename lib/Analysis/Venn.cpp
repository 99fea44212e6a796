//===- Venn.cpp - The Kernel Venn of a model ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/Venn.h"

#include "Points.h"
#include "Rlx/Analysis/Footprint.h"
#include "Rlx/Dialect/RlxOps.h"
#include "VennParts.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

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
  using Kernel = std::tuple<const Family *, std::string, ParamValues>;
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
        running->family, describeKernel(*running->family, site.params), {}};
  // Whichever kernel runs an op there, it runs the very same op here.
  if (match.outcome == Outcome::Unknown)
    return Kernel{nullptr, site.op, site.params};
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
    KernelTime &time =
        all[identify(row, row.match)
                .value_or(Kernel{nullptr, "missing " + row.op, {}})];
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
      families.insert(std::get<0>(*kernel));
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
  for (const SiteRow &row : run.sites)
    run.totalUs += row.cost.timeUs;
  for (const SiteRow &row : run.sites)
    run.memoryBytes = std::max(run.memoryBytes, row.temporaryBytes);
  for (SiteRow &row : run.sites)
    row.share = run.totalUs > 0 ? row.cost.timeUs / run.totalUs : 0;
  run.kernels = usage.listKernels(run.sites);
  return run;
}

static std::vector<const Site *> getAllSites(const Model &model) {
  std::vector<const Site *> sites;
  llvm::append_range(sites, llvm::make_pointer_range(model.main.sites));
  if (model.draft)
    llvm::append_range(sites, llvm::make_pointer_range(model.draft->sites));
  return sites;
}

static std::map<std::string, int64_t> countUnpricedOps(const Model &target) {
  std::map<std::string, int64_t> counts;
  for (const Site *site : getAllSites(target))
    if (!isa<CostOpInterface>(site->ops.front()))
      counts[site->op] += std::ssize(site->ops);
  return counts;
}

static std::vector<std::string>
listAssumptions(const Model &target, const Matcher &matcher, const Venn &venn) {
  const Device &device = matcher.device;
  std::set<ComputeClass> absentUnits;
  NameSet denseSites;
  for (const Site *site : getAllSites(target)) {
    auto costed = dyn_cast<CostOpInterface>(site->ops.front());
    if (isa<DenseAttentionOp>(site->ops.front()))
      denseSites.insert(site->name);
    if (costed && !device.peakTflops.contains(costed.getComputeClass()) &&
        costed.getFlops(Extents(Step())) > 0)
      absentUnits.insert(costed.getComputeClass());
  }

  std::vector<std::string> assumptions;
  if (!matcher.library.archs.accepts(device.arch))
    assumptions.push_back(llvm::formatv(
        "{0} describes {1}, not {2}, so every site is unknown.",
        matcher.library.name, matcher.library.archs.str(), device.arch));
  std::vector<std::string> unpricedOps;
  for (const auto &[op, count] : venn.unpriced)
    unpricedOps.push_back(llvm::formatv("{0} ({1})", op, count));
  if (!unpricedOps.empty())
    assumptions.push_back("These ops have no cost model, and are charged only "
                          "for their operands and results: " +
                          llvm::join(unpricedOps, ", ") + ".");
  if (!denseSites.empty())
    assumptions.push_back(
        "At " + llvm::join(denseSites, ", ") +
        ": attention is priced for every pair of query and key, and classified "
        "as causal attention over a cache, whatever its mask holds.");
  for (ComputeClass unit : absentUnits)
    assumptions.push_back(llvm::formatv(
        "{0} has no {1} rate, so {1} arithmetic is priced as {2}.", device.name,
        stringify(unit), stringify(device.getUnitFor(unit))));
  if (llvm::any_of(getAllSites(target),
                   [](const Site *site) { return !site->launch.empty(); }))
    assumptions.emplace_back(
        "Each fused region is priced as one kernel, whether or not the library "
        "has it, and its time is divided among its sites by their bounds.");
  NameSet otherDevices;
  for (const Family &family : matcher.library.families)
    for (const Evidence &record : family.evidence)
      if (record.device != device.name)
        otherDevices.insert(record.device);
  if (!otherDevices.empty())
    assumptions.push_back("Evidence from other devices does not count: " +
                          llvm::join(otherDevices, ", ") + ".");
  if (!target.info.parallelism.isSingleRank())
    assumptions.push_back(llvm::formatv(
        "Figures are per rank. Collectives are rings at the device's link "
        "bandwidth, with {0} and no slower links between nodes.",
        venn.pricing.calibration ? "a launch for each doubling of the ranks"
                                 : "no latency"));
  if (!device.unverified.empty())
    assumptions.push_back(
        llvm::formatv("No source confirms these figures of {0}: {1}.",
                      device.name, llvm::join(device.unverified, ", ")));
  return assumptions;
}

/// What the manifest says of the kernels that run, and what their slow paths
/// are charged.
static void addNotes(Venn &venn) {
  std::map<std::string, NameSet> sites;
  for (const Run &run : venn.runs) {
    for (const SiteRow &row : run.sites) {
      const Finding *running = row.match.getRunning();
      if (running && !running->point->note.empty())
        sites[running->point->note].insert(row.name);
      if (row.temporaryBytes > 0)
        sites[running->family->id +
              (running->family->materializes == Temporary::Scores
                   ? " is charged for building its matrix of scores."
                   : " is charged for decoding its weights on every call.")]
            .insert(row.name);
      if (venn.device->fp8 == Fp8Encoding::Fnuz && usesFp8(row.params))
        sites["The FP8 of " + venn.device->name +
              " is E4M3 FNUZ, and that of checkpoints FN: weights must be "
              "converted, and their scales doubled."]
            .insert(row.name);
    }
  }
  for (const auto &[note, names] : sites)
    venn.assumptions.push_back("At " + llvm::join(names, ", ") + ": " + note);
}

static size_t countUnusedMeasurements(const Venn &venn,
                                      const Matcher &matcher) {
  llvm::SmallPtrSet<const Evidence *, 8> used;
  for (const Run &run : venn.runs)
    for (const SiteRow &row : run.sites)
      if (row.match.getRunning() || row.basis == Basis::Measured)
        used.insert_range(matcher.findMeasurements(row, run.step, row.rows));
  return llvm::count_if(matcher.measured, [&](const Evidence &record) {
    return !used.contains(&record);
  });
}

Venn rlx::analyzeVenn(const Model &target, ArrayRef<Model> compared,
                      ArrayRef<Step> steps, const Matcher &matcher,
                      Pricing pricing) {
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

  Footprint footprint = analyzeFootprint(target);
  NameSet skipped;
  FusionFinder ofMain(target.main, matcher),
      ofDraft(target.getSection(Mode::Draft), matcher);
  for (Step step : steps) {
    Run &run = venn.runs.emplace_back(
        analyzeRun(target, compared, step, matcher, pricing,
                   step.mode == Mode::Draft ? ofDraft : ofMain));
    run.memoryBytes += footprint.getBytes(step.sequences, step.context);
    skipped.insert(run.skipped.begin(), run.skipped.end());
  }
  venn.unpriced = countUnpricedOps(target);
  venn.assumptions = listAssumptions(target, matcher, venn);
  addNotes(venn);
  if (!skipped.empty())
    venn.assumptions.push_back(
        matcher.library.name +
        " skips these sites here, so they are left out: " +
        llvm::join(skipped, ", ") + ".");
  if (size_t unused = countUnusedMeasurements(venn, matcher))
    venn.assumptions.push_back(llvm::formatv(
        "Measurements that match no unfused site of these runs: {0} of {1}.",
        unused, matcher.measured.size()));
  venn.flags = findBatchingFlags(venn);
  venn.work = rankWork(venn);
  venn.backlog = collectBacklog(venn);
  return venn;
}
