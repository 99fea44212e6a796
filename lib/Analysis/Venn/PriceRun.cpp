//===- PriceRun.cpp - The sites of one run, matched and priced ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/IR/Annotations.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxInterfaces.h"
#include "VennDetail.h"

using namespace mlir;
using namespace rlx;

/// One row for each launch size among the site's ops.
static std::map<int64_t, SiteRow>
price(const Site &site, const Extents &extents, const Extents &singleRow,
      const Matcher &matcher, const Device &device,
      const std::set<const Family *> &familiar, bool isCalibrated) {
  std::map<int64_t, SiteRow> rows;
  for (Operation *op : site.ops) {
    if (isFree(op, extents))
      continue;
    int64_t launchRows = getLaunchRows(op, extents);
    SiteRow &row = rows[launchRows];
    if (row.count == 0) {
      static_cast<SiteKey &>(row) = site;
      row.rows = launchRows;
      row.match =
          matcher.match(site, extents.getStep().mode, launchRows, familiar);
    }
    if (std::optional<int64_t> layer = getLayer(op))
      row.layers.push_back(*layer);
    Cost cost = getBound(op, extents, device);
    row.ops.push_back(op);
    int64_t repeats = getRepeats(op);
    auto times = static_cast<double>(repeats);
    row.count += repeats;
    row.nativeUs = row.boundUs += times * cost.timeUs;
    const Finding *running = row.match.getRunning();
    SlowCost slow = running && running->family->materializes != Temporary::None
                        ? priceSlowPath(running->family->materializes, op, site,
                                        extents, device)
                        : SlowCost{cost};
    row.cost += {times * slow.cost.bytes, times * slow.cost.flops,
                 times * slow.cost.timeUs};
    row.temporaryBytes = slow.temporaryBytes;
    // A calibration replaces this figure.
    if (launchRows > 1 && !isCalibrated)
      row.perRowAddedUs +=
          times * std::max(0.0, static_cast<double>(launchRows) *
                                        getBound(op, singleRow, device).timeUs -
                                    cost.timeUs);
  }
  return rows;
}

/// Records name no site, so sites of one shape each take the mean of them all.
static void takeMeasurements(SiteRow &row, const Step &step,
                             const Matcher &matcher) {
  SmallVector<const MeasuredEvidence *> records =
      matcher.findMeasurements(row, step, row.rows);
  if (records.empty())
    return;
  double sumUs = 0;
  for (const MeasuredEvidence *record : records)
    sumUs += record->measuredUs;
  row.basis = Basis::Measured;
  row.cost.timeUs = static_cast<double>(row.count) * sumUs /
                    static_cast<double>(records.size());
}

Run rlx::priceRun(const Section &section, Step step, const Matcher &matcher,
                  Pricing pricing, const FusionFinder &fusions,
                  const std::set<const Family *> &familiar) {
  Extents extents = analyzeExtents(section.function, step);
  Extents singleRow = extents.getSingleRow();
  // A kernel cannot reach the peak of a unit that it does not use.
  Device device = matcher.device;
  std::erase_if(device.peakTflops, [&](const auto &peak) {
    return !matcher.library.uses(peak.first);
  });
  Run run{step};
  for (const Site &site : section.sites) {
    for (auto &[rows, row] : price(site, extents, singleRow, matcher, device,
                                   familiar, pricing.calibration != nullptr)) {
      llvm::sort(row.layers);
      row.layers.erase(llvm::unique(row.layers), row.layers.end());
      matcher.addEvidence(row.match, site, step, rows);
      const Finding *running = row.match.getRunning();
      if (running && running->family->skipped) {
        run.skipped.insert(row.name);
        continue;
      }
      if (Match alone = running || rows == 1
                            ? Match()
                            : matcher.match(site, step.mode, 1);
          alone.getRunning())
        row.perRowFamily = alone.getRunning()->family;
      run.sites.push_back(std::move(row));
    }
  }
  run.fusions = fusions.find(extents, run.skipped);
  if (pricing.calibration)
    calibrateRun(run, extents, device, *pricing.calibration,
                 matcher.library.calibratedAs);
  if (pricing.takesMeasurements)
    for (SiteRow &row : run.sites)
      takeMeasurements(row, step, matcher);
  return run;
}
