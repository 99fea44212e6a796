//===- Fitting.cpp - From timings to a calibration ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Fitting.h"

#include "Solver.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <cmath>
#include <functional>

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

/// What has constants of its own.
struct FitKey {
  TimedOp op;
  TimedKernel kernel;
  StringRef format;

  bool operator<(const FitKey &other) const {
    return std::tie(op, kernel, format) <
           std::tie(other.op, other.kernel, other.format);
  }
};
using Rows = std::map<FitKey, std::vector<Row>>;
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

static std::pair<ShapeGroup, bool> classify(const DeltaShape &shape) {
  // Not by the key heads, on which the time hardly depends.
  return {{shape.heads, shape.keyDim},
          shape.heads >= 4 && (shape.tokens == 1 || shape.tokens >= 64)};
}

static std::pair<ShapeGroup, bool> classify(const LatentShape &shape) {
  return {{shape.heads, shape.keyDim, shape.valueDim},
          shape.heads >= 8 && shape.keys >= 512};
}

static std::pair<ShapeGroup, bool> classify(const SparseShape &shape) {
  // The table is of one model, so the lengths of its chunks must do.
  return {{shape.queries}, shape.keys > shape.selected};
}

static std::pair<ShapeGroup, bool> classify(const LinkShape &shape) {
  return {{shape.ranks}, true};
}

static std::pair<ShapeGroup, bool> classify(const ExchangeShape &shape) {
  return {{shape.hidden, shape.experts, shape.topK}, true};
}

// Each gives the size that grows with the batch.

static double &getBatch(GemmShape &shape) { return shape.m; }
static double &getBatch(AttentionShape &shape) { return shape.sequences; }
static double &getBatch(ExpertsShape &shape) { return shape.tokens; }
static double &getBatch(DeltaShape &shape) { return shape.sequences; }
static double &getBatch(LatentShape &shape) { return shape.sequences; }
static double &getBatch(LinkShape &shape) { return shape.bytes; }
static double &getBatch(ExchangeShape &shape) { return shape.tokens; }

/// The problems to which an engine could pad this one.
static std::vector<Formula> findLarger(Problem problem, const Device &device) {
  // A power law is drawn anew for each batch, and may leave more experts idle.
  if (const auto *experts = std::get_if<ExpertsShape>(&problem.shape);
      experts && experts->routing > Routing::Uniform)
    return {};
  std::visit([](auto &shape) { getBatch(shape) *= 2; }, problem.shape);
  return {Formula::get(problem, device)};
}

static const std::vector<Row> &getRows(const Rows &rows, const KernelFit &fit) {
  return rows.at({fit.op, fit.kernel, fit.operands.name});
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

/// The other tables spread a replay over several calls, or have no graph.
static bool includesReplay(TimedOp op) {
  return op <= TimedOp::Experts || op == TimedOp::Latent;
}

/// What the shortest time has beyond its launches is the graph's replay. It
/// costs the same in every table, so the least that attention shows caps it.
static void findReplayCosts(Calibration &calibration, const Rows &rows) {
  double mostUs = HUGE_VAL;
  for (KernelFit &fit : calibration.fits) {
    if (!includesReplay(fit.op))
      continue;
    fit.replayUs = std::max(getShortestUs(getRows(rows, fit)) -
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
    if (key.op != TimedOp::Gemm || key.format != "bf16")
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

/// The times of the GEMMs that have next to nothing to do.
static std::vector<double>
findTinyGemms(ArrayRef<Timing> timings,
              llvm::function_ref<bool(const Operands &)> counts) {
  constexpr double mostProducts = 1 << 20;
  std::vector<double> times;
  for (const auto &[problem, us] : timings)
    if (const auto *shape = std::get_if<GemmShape>(&problem.shape);
        shape && counts(problem.operands) &&
        shape->m * shape->n * shape->k <= mostProducts)
      times.push_back(us);
  return times;
}

/// The shortest GEMM can be cheaper than other kernels, as on the B200. One
/// with a quantizer is two launches, and shows what an ordinary one takes.
static double findLaunchUs(ArrayRef<Timing> timings, const Device &device) {
  auto isQuantized = [](const Operands &format) {
    return format.hasQuantizedInput();
  };
  std::vector<double> one = findTinyGemms(timings, std::not_fn(isQuantized));
  std::vector<double> two = findTinyGemms(timings, isQuantized);
  if (one.empty())
    return device.getLaunchUs();
  return std::max(*llvm::min_element(one),
                  two.empty() ? 0 : *llvm::min_element(two) / 2);
}

/// A quantizer and a tiny GEMM take less than three launches. More is work that
/// the benchmark repeats in every call, and so comes off like the replay.
static void findSetupCosts(Calibration &calibration, ArrayRef<Timing> timings) {
  for (KernelFit &fit : calibration.fits) {
    if (fit.op != TimedOp::Gemm || !fit.operands.hasQuantizedInput())
      continue;
    std::vector<double> times =
        findTinyGemms(timings, [&](const Operands &format) {
          return format.name == fit.operands.name;
        });
    if (!times.empty())
      fit.replayUs = std::max(fit.replayUs, getQuantile(times, 0.5) -
                                                3 * calibration.launchUs);
  }
}

std::string rlx::nameFit(StringRef format, TimedKernel kernel) {
  return kernel == TimedKernel::Only
             ? format.str()
             : (format + " (" + stringify(kernel) + ")").str();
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
    rows[{problem.getOp(), problem.kernel, problem.operands.name}].push_back(
        {{Formula::get(problem, device), us, isReal ? 1 : unrealWeight,
          findLarger(problem, device)},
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
  Calibration calibration{device.name, "", findLaunchUs(timings, device),
                          generic->memoryEfficiency,
                          generic->computeEfficiency};
  Rows rows = groupRows(timings, device);
  for (const auto &[key, ofFormat] : rows) {
    if (ofFormat.size() < fewestRows)
      return llvm::createStringError(llvm::formatv(
          "a fit needs {0} rows, but {1} in {2} has {3}", fewestRows,
          stringify(key.op), nameFit(key.format, key.kernel), ofFormat.size()));
    calibration.fits.push_back({.op = key.op,
                                .operands = ofFormat.front().operands,
                                .kernel = key.kernel});
  }

  std::map<TimedOp, HeldOutErrors> errors;
  for (KernelFit &each : calibration.fits) {
    ArrayRef<Row> own = getRows(rows, each);
    each.logConstants = fit(own, [](const Row &) { return true; });
    holdOut(own, folds, errors[each.op]);
  }
  findPlainConstants(calibration, rows);
  findReplayCosts(calibration, rows);
  findSetupCosts(calibration, timings);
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
