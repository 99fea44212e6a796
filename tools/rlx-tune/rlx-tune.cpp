//===- rlx-tune.cpp - Finds the fastest variants of a bundle --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/CacheFile.h"
#include "Rlx/Runtime/Cuda.h"
#include "Rlx/Runtime/TuningRecord.h"
#include "Rlx/Support/Files.h"
#include "Rlx/Support/Tool.h"
#include "Support/Paths.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

using namespace rlx;
using llvm::formatv;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"rlx-tune options"};
  cl::opt<std::string> bundle{cl::Positional, cl::Required,
                              cl::desc("<bundle, compiled with candidates>"),
                              cl::cat(category)};
  cl::opt<bool> dryRun{
      "dry-run", cl::desc("Time the variants and choose, but write nothing"),
      cl::cat(category)};
  cl::opt<std::string> cache{
      "cache", cl::value_desc("file"),
      cl::desc("The tuning cache file (default: the user's)"),
      cl::cat(category)};
  cl::opt<std::string> evidence{
      "evidence", cl::value_desc("file"),
      cl::desc("Where to write the measured times, for --venn-report (default: "
               "evidence.json in the bundle)"),
      cl::cat(category)};
  cl::opt<std::string> timings{
      "timings", cl::value_desc("CSV"),
      cl::desc(
          "Choose variants from the timings in this file, without using a GPU"),
      cl::cat(category)};
  cl::opt<std::string> ship{"ship", cl::value_desc("file"),
                            cl::desc("Also merge the winners into this shipped "
                                     "table, such as data/tuning/cuda.tsv"),
                            cl::cat(category)};
  cl::opt<std::string> hardware{
      "hardware", cl::value_desc("text"),
      cl::desc("The card and the driver that --ship names as the source "
               "(default: those in use)"),
      cl::cat(category)};
  cl::opt<unsigned> timeLimit{"time-limit", cl::value_desc("ms"),
                              cl::init(60000),
                              cl::desc("Give up on a variant that keeps the "
                                       "GPU busy for longer (default: 60000)"),
                              cl::cat(category)};
};
} // namespace

/// Replaces the last line of a terminal.
static void showProgress(const Twine &text) {
  if (llvm::errs().is_displayed())
    llvm::errs() << "\r\033[K" << text;
}

/// The verdict as a table, with shares of the roofline if `hasRoofline`.
static void printVerdict(llvm::raw_ostream &os, const TuningPlan::Case &tuned,
                         const Verdict &verdict, bool hasRoofline) {
  auto print = [&](const Verdict::Time &time, const Twine &note) {
    os << formatv("  {0,-20} {1,-38} {2,10:F2} us {3,6:F2}x", time.shape->name,
                  time.variant, time.medianUs, time.speedup);
    if (hasRoofline)
      os << formatv(" {0,5:F1}% of roofline",
                    100 * time.shape->floorUs / time.medianUs);
    os << note << '\n';
  };
  const TuningPlan::Shape &shape = tuned.shapes.front();
  os << tuned.op << ' ' << stringify(tuned.bucket) << ": "
     << llvm::join(shape.sites, ", ");
  if (!shape.fusedOps.empty())
    os << " (fused: " << llvm::join(shape.fusedOps, ", ") << ')';
  os << '\n';
  for (const Verdict::Time &time : verdict.ranking)
    print(time, time.variant == shape.defaultVariant ? "  default" : "");
  for (const Verdict::Time &time : verdict.kept)
    if (time.shape != &shape)
      print(time, "  " + llvm::join(time.shape->sites, ", "));
  for (const Verdict::Fault &fault : verdict.faults)
    os << formatv("  {0,-20} {1,-38} ", fault.shape->name, fault.variant)
       << (fault.cause.empty()
               ? formatv("wrong output, by {0:E1}\n", fault.error).str()
               : "failed\n");
  os << "  " << stringify(verdict.outcome);
  if (verdict.challenger)
    os << ' ' << verdict.challenger->variant;
  os << (verdict.detail.empty() ? "" : ": ") << verdict.detail << '\n';
}

/// Completes the paths, and fails now if a long run could not be kept.
static Error chooseOutputs(Options &options, const TuningPlan &plan) {
  for (cl::opt<std::string> *path :
       {&options.cache, &options.evidence, &options.timings, &options.ship})
    *path = expandHome(*path);
  if (options.cache.empty())
    options.cache = findCachePath(plan.backend);
  if (options.evidence.empty())
    options.evidence = options.bundle + "/evidence.json";
  if (options.dryRun)
    return Error::success();
  if (options.cache.empty())
    return llvm::createStringError("there is no home folder; give --cache");
  if (!options.ship.empty())
    if (Error error = checkWritable(options.ship))
      return error;
  return checkWritable(options.evidence);
}

/// Fails if there are any.
static Error countFaults(ArrayRef<Verdict::Fault> faults) {
  size_t wrong = llvm::count_if(
      faults, [](const Verdict::Fault &fault) { return fault.cause.empty(); });
  SmallVector<std::string> counts;
  if (wrong)
    counts.push_back(formatv("candidates with wrong output: {0}", wrong));
  if (faults.size() > wrong)
    counts.push_back(
        formatv("candidates that failed: {0}", faults.size() - wrong));
  return counts.empty() ? Error::success()
                        : llvm::createStringError(llvm::join(counts, "; "));
}

static Error tuneAll(const Options &options, const TuningPlan &plan,
                     Timings &timings) {
  std::string mismatch = timings.findMismatch();
  if (!mismatch.empty())
    llvm::WithColor::warning(llvm::errs(), "rlx-tune")
        << mismatch << ", so there is no roofline and no evidence\n";
  std::string hardware = options.hardware.empty() ? timings.describeHardware()
                                                  : options.hardware.getValue();
  if (!options.ship.empty() && StringRef(hardware).trim().empty())
    return llvm::createStringError("a shipped table names its source; give the "
                                   "card and the driver as --hardware");
  std::vector<Measurement> measurements;
  std::vector<Verdict::Fault> faults;
  size_t doubts = 0;
  for (auto [index, tuned] : llvm::enumerate(plan.cases)) {
    Expected<Verdict> verdict = tune(
        tuned, timings, [&](const TuningPlan::Shape &shape, StringRef variant) {
          showProgress(formatv("[{0}/{1}] {2} {3}", index + 1,
                               plan.cases.size(), shape.name, variant));
        });
    showProgress("");
    if (!verdict)
      return verdict.takeError();
    printVerdict(llvm::outs(), tuned, *verdict, mismatch.empty());
    llvm::outs().flush();
    for (const Verdict::Fault &fault : verdict->faults)
      if (!fault.cause.empty())
        llvm::WithColor::warning(llvm::errs(), "rlx-tune")
            << fault.variant << " on " << fault.shape->name << ": "
            << fault.cause << '\n';
    llvm::append_range(faults, verdict->faults);
    doubts += !verdict->isConclusive();
    if (options.dryRun)
      continue;

    // At once, so that an interrupted run loses nothing.
    Expected<std::string> replaced =
        saveVerdict(options.cache, plan, tuned, *verdict);
    if (!replaced)
      return replaced.takeError();
    if (!replaced->empty())
      llvm::outs() << "  replaces " << *replaced << " in the cache\n";
    if (!options.ship.empty())
      if (Error error =
              shipVerdict(options.ship, plan, tuned, *verdict, hardware))
        return error;
    if (mismatch.empty())
      llvm::append_range(measurements,
                         listMeasurements(plan, *verdict, timings.getSource()));
    if (!measurements.empty())
      if (Error error = writeAtomically(options.evidence,
                                        printMeasurements(measurements)))
        return error;
  }

  llvm::outs() << "decided: " << plan.cases.size() - doubts << " of "
               << plan.cases.size() << '\n';
  if (options.dryRun)
    llvm::outs() << "a dry run: nothing was written\n";
  else
    llvm::outs() << "cache: " << options.cache << "\nevidence: "
                 << (measurements.empty() ? "none"
                                          : options.evidence.getValue())
                 << '\n';
  return countFaults(faults);
}

static Error run(Options &options) {
  if (options.timeLimit == 0)
    return llvm::createStringError("--time-limit must be at least 1");
  Expected<TuningPlan> plan = TuningPlan::read(options.bundle);
  if (!plan)
    return plan.takeError();
  if (Error error = chooseOutputs(options, *plan))
    return error;
  bool usesGpu = options.timings.empty();
  if (usesGpu && plan->backend != Backend::Cuda)
    return inputError(options.bundle,
                      "rlx-tune can run kernels only on NVIDIA GPUs; time "
                      "the candidates for " +
                          plan->arch + " elsewhere, and give --timings");
  Expected<std::unique_ptr<Timings>> timings =
      usesGpu ? timeInChildProcess(
                    openCuda, *plan, options.bundle,
                    std::chrono::milliseconds(options.timeLimit.getValue()))
              : importTimings(options.timings, *plan);
  return timings ? tuneAll(options, *plan, **timings) : timings.takeError();
}

int main(int argc, char **argv) {
  startTool();
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Checks and times the variants of each kernel, "
                              "and saves the winners\n");
  return finishTool("rlx-tune", run(options));
}
