//===- ApplyCalibration.cpp - From a run's bounds to calibrated times -----===//
// SPDX-License-Identifier: Apache-2.0

#include "Analysis/Venn/VennDetail.h"
#include "Estimator.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

namespace {
/// The ops of a run, grouped as the engine launches them. Layers repeat, so
/// each combination of sites is kept once, with its count.
class Launches {
public:
  explicit Launches(const Run &run);

  /// For each of the run's sites, its parts of all launches.
  std::vector<double> estimate(const Estimator &estimator) const;

private:
  struct Launch {
    SmallVector<Operation *> ops;
    bool isExperts;
    double count = 0;
  };

  /// Takes those of the ops that run and that no earlier launch has.
  void add(ArrayRef<Operation *> ops, bool isExperts = false);

  size_t siteCount;
  /// The index of each op's site, until a launch takes the op.
  DenseMap<Operation *, size_t> waiting;
  std::map<SmallVector<size_t>, Launch> bySites;
};
} // namespace

void Launches::add(ArrayRef<Operation *> ops, bool isExperts) {
  SmallVector<size_t> sites;
  Launch launch{{}, isExperts};
  for (Operation *op : ops) {
    if (auto found = waiting.find(op); found != waiting.end()) {
      sites.push_back(found->second);
      launch.ops.push_back(op);
      waiting.erase(found);
    }
  }
  launch.isExperts &=
      llvm::count_if(launch.ops, llvm::IsaPred<ExpertLinearOp>) == 2;
  if (!sites.empty())
    ++bySites.try_emplace(std::move(sites), std::move(launch))
          .first->second.count;
}

Launches::Launches(const Run &run) : siteCount(run.sites.size()) {
  for (auto [index, row] : llvm::enumerate(run.sites))
    for (Operation *op : row.ops)
      waiting[op] = index;
  for (const SiteRow &row : run.sites) {
    for (Operation *op : row.ops) {
      if (auto region = dyn_cast<FusedOp>(op->getParentOp()))
        add(llvm::to_vector(llvm::make_pointer_range(region.getOps())));
      else
        add(findExpertOps(op), /*isExperts=*/true);
    }
  }
  for (const FusionRow &fusion : run.fusions)
    if (fusion.status == FusionRow::Status::Applied)
      for (ArrayRef<Operation *> group : fusion.groups)
        add(group);
  for (const SiteRow &row : run.sites)
    for (Operation *op : row.ops)
      add(op);
}

std::vector<double> Launches::estimate(const Estimator &estimator) const {
  std::vector<double> times(siteCount);
  for (const auto &[sites, launch] : bySites)
    for (auto [site, us] : llvm::zip_equal(
             sites, launch.isExperts ? estimator.estimateExperts(launch.ops)
                                     : estimator.estimateKernel(launch.ops)))
      times[site] += launch.count * us;
  return times;
}

static void estimateSavings(std::vector<FusionRow> &fusions,
                            const Estimator &estimator) {
  for (FusionRow &fusion : fusions) {
    ArrayRef<Operation *> group = fusion.groups.front();
    double savedUs = -llvm::sum_of(estimator.estimateKernel(group));
    for (Operation *op : group)
      savedUs += estimator.estimateKernel(op).front();
    fusion.savedUs =
        static_cast<double>(fusion.groups.size()) * std::max(savedUs, 0.0);
  }
  llvm::stable_sort(fusions, [](const FusionRow &a, const FusionRow &b) {
    return a.savedUs > b.savedUs;
  });
}

void rlx::calibrateRun(Run &run, const Extents &extents, const Device &device,
                       const Calibration &calibration, StringRef engine) {
  Launches launches(run);
  Estimator estimator{calibration, device, extents, engine};
  Extents singleRow = extents.getSingleRow();
  std::vector<double> times = launches.estimate(estimator);
  std::vector<double> singleTimes =
      launches.estimate({calibration, device, singleRow, engine});
  for (auto [row, us, singleUs] :
       llvm::zip_equal(run.sites, times, singleTimes)) {
    // A slow path has a launch more, which streams what it is charged.
    auto count = static_cast<double>(row.count);
    double slowUs =
        row.temporaryBytes > 0
            ? count * calibration.getPlainUs(
                          (row.cost.timeUs - row.boundUs) / count, 0)
            : 0;
    row.basis = Basis::Calibrated;
    row.nativeUs = us;
    row.cost.timeUs = us + slowUs;
    if (row.rows > 1)
      row.perRowAddedUs =
          std::max(static_cast<double>(row.rows) * singleUs - us, 0.0);
  }
  estimateSavings(run.fusions, estimator);
}
