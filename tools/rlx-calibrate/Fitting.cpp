//===- Fitting.cpp - From timings to a calibration ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Fitting.h"

#include "Solver.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <cmath>

using namespace rlx;

namespace {
/// What a model fixes of a shape. Its batches and lengths vary within a group.
using ShapeGroup = std::array<double, 4>;

struct Row : Sample {
  Operands operands;
  ShapeGroup group;
  /// Whether a served model has such sizes.
  bool isReal;
};

struct HeldOutErrors {
  std::vector<double> real, all;
};

/// By op and the name of the format.
using Rows = std::map<std::pair<TimedOp, StringRef>, std::vector<Row>>;
} // namespace

static constexpr size_t rowsPerConstant = 6, fewestRows = 12;
/// In a fit, of a row whose sizes no served model has.
static constexpr double unrealWeight = 0.3;

// Each gives the `group` and `isReal` of a row.

static std::pair<ShapeGroup, bool> classify(const GemmShape &shape) {
  return {{shape.n, shape.k}, shape.n >= 1024 && shape.k >= 1024};
}

static std::pair<ShapeGroup, bool> classify(const AttentionShape &shape) {
  return {{shape.heads, shape.kvHeads, shape.headDim},
          shape.heads >= 8 && shape.tokens >= 512};
}

static std::pair<ShapeGroup, bool> classify(const ExpertsShape &shape) {
  // Not by `inter`, which would part the `tp` sizes of one model.
  return {{shape.hidden, shape.experts, shape.topK}, shape.inter >= 128};
}

static double getQuantile(std::vector<double> values, double share) {
  auto nth = values.begin() + std::lround(share * (values.size() - 1));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

static std::vector<double> fit(ArrayRef<Row> rows,
                               llvm::function_ref<bool(const Row &)> counts) {
  std::vector<const Sample *> samples;
  for (const Row &row : rows)
    if (counts(row))
      samples.push_back(&row);
  return solve(samples, std::min(KernelFit::mostConstants,
                                 samples.size() / rowsPerConstant));
}

static void holdOut(ArrayRef<Row> rows, unsigned folds, HeldOutErrors &errors) {
  std::map<ShapeGroup, size_t> foldOf;
  for (const Row &row : rows)
    foldOf[row.group];
  if (folds < 2 || foldOf.size() < 2)
    return;
  size_t dealt = 0;
  for (size_t &fold : llvm::make_second_range(foldOf))
    fold = dealt++ % folds;
  for (size_t fold = 0; fold < std::min<size_t>(folds, dealt); ++fold) {
    auto isKept = [&](const Row &row) { return foldOf.at(row.group) != fold; };
    std::vector<double> constants = fit(rows, isKept);
    for (const Row &row : rows) {
      if (isKept(row))
        continue;
      errors.all.push_back(std::abs(row.formula.getUs(constants) / row.us - 1));
      if (row.isReal)
        errors.real.push_back(errors.all.back());
    }
  }
}

static double getShortestUs(ArrayRef<Row> rows) {
  return llvm::min_element(
             rows, [](const Row &a, const Row &b) { return a.us < b.us; })
      ->us;
}

/// The fewest kernels that a row of the table times.
static int countKernels(const KernelFit &fit) {
  // Attention has its cache write; experts their choice, two products and sum.
  if (fit.op != TimedOp::Gemm)
    return fit.op == TimedOp::Experts ? 4 : 2;
  return fit.operands.hasQuantizedInput() ? 2 : 1;
}

/// What the shortest time has beyond its launches is the graph's replay. It
/// costs the same in every table, so the least that attention shows caps it.
static void findReplayCosts(Calibration &calibration, const Rows &rows) {
  double mostUs = HUGE_VAL;
  for (KernelFit &fit : calibration.fits) {
    fit.replayUs =
        std::max(getShortestUs(rows.at({fit.op, fit.operands.name})) -
                     countKernels(fit) * calibration.launchUs,
                 0.0);
    if (fit.op == TimedOp::Decode)
      mostUs = std::min(mostUs, fit.replayUs);
  }
  // A table without small shapes has a long shortest time, but no such replay.
  mostUs = std::min(mostUs, 3 * calibration.launchUs);
  for (KernelFit &fit : calibration.fits)
    fit.replayUs = std::min(fit.replayUs, mostUs);
}

/// The constants for ops without a table, where the GEMMs show them.
static void findPlainConstants(Calibration &calibration, const Rows &rows) {
  std::vector<double> memory, compute;
  for (const auto &[key, ofFormat] : rows) {
    if (key.first != TimedOp::Gemm || key.second != "bf16")
      continue;
    for (const Row &row : ofFormat) {
      const Formula &formula = row.formula;
      // Long kernels, which one side of the roofline plainly limits.
      if (!row.isReal || formula.getBoundUs() < 10 * calibration.launchUs)
        continue;
      double efficiency = std::clamp(formula.getBoundUs() / row.us, 0.001, 1.0);
      if (formula.memoryUs > 4 * formula.computeUs)
        memory.push_back(efficiency);
      else if (formula.computeUs > 4 * formula.memoryUs)
        compute.push_back(efficiency);
    }
  }
  if (!memory.empty())
    calibration.memoryEfficiency = getQuantile(memory, 0.5);
  if (!compute.empty())
    calibration.computeEfficiency = getQuantile(compute, 0.5);
}

/// The shortest of the GEMMs that have next to nothing to do.
static std::optional<double> findLaunchUs(ArrayRef<Timing> timings) {
  constexpr double mostProducts = 1 << 20;
  std::optional<double> shortest;
  for (const auto &[problem, us] : timings)
    if (const auto *shape = std::get_if<GemmShape>(&problem.shape);
        shape && !problem.operands.hasQuantizedInput() &&
        shape->m * shape->n * shape->k <= mostProducts)
      shortest = std::min(us, shortest.value_or(us));
  return shortest;
}

static std::string summarize(const std::vector<double> &errors) {
  if (errors.empty())
    return "no rows";
  return llvm::formatv("median {0:P1}, p90 {1:P1} ({2} rows)",
                       getQuantile(errors, 0.5), getQuantile(errors, 0.9),
                       errors.size());
}

static Rows groupRows(ArrayRef<Timing> timings, const Device &device) {
  Rows rows;
  for (const auto &[problem, us] : timings) {
    auto [group, isReal] = std::visit(
        [](const auto &shape) { return classify(shape); }, problem.shape);
    rows[{problem.getOp(), problem.operands.name}].push_back(
        {{Formula::get(problem, device), us, isReal ? 1 : unrealWeight},
         problem.operands,
         group,
         isReal});
  }
  return rows;
}

Expected<Calibration> rlx::calibrate(ArrayRef<Timing> timings,
                                     const Device &device, unsigned folds,
                                     llvm::raw_ostream &log) {
  // It has the constants on which these tables may be silent.
  Expected<Calibration> generic = loadCalibration(genericCalibration);
  if (!generic)
    return generic.takeError();
  Calibration calibration{
      device.name, "", findLaunchUs(timings).value_or(device.getLaunchUs()),
      generic->memoryEfficiency, generic->computeEfficiency};
  Rows rows = groupRows(timings, device);
  for (const auto &[key, ofFormat] : rows) {
    if (ofFormat.size() < fewestRows)
      return llvm::createStringError(llvm::formatv(
          "a fit needs {0} rows, but {1} in {2} has {3}", fewestRows,
          stringify(key.first), key.second, ofFormat.size()));
    calibration.fits.push_back({key.first, ofFormat.front().operands});
  }

  std::map<TimedOp, HeldOutErrors> errors;
  for (KernelFit &each : calibration.fits) {
    ArrayRef<Row> own = rows.at({each.op, each.operands.name});
    each.logConstants = fit(own, [](const Row &) { return true; });
    holdOut(own, folds, errors[each.op]);
  }
  findPlainConstants(calibration, rows);
  findReplayCosts(calibration, rows);
  for (const auto &[op, held] : errors) {
    log << stringify(op) << ", held out: at real sizes " << summarize(held.real)
        << "; at all sizes " << summarize(held.all) << '\n';
    auto toPermille = [&](double share) {
      return std::round(1000 * getQuantile(held.real, share)) / 1000;
    };
    if (!held.real.empty())
      calibration.errors.push_back(
          {stringify(op).str(), toPermille(0.5), toPermille(0.9)});
  }
  return calibration;
}
