//===- TuningRecord.cpp - Keeping what the tuner decided ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/TuningRecord.h"

#include "Rlx/Dispatch/CacheFile.h"
#include "Rlx/Support/Files.h"
#include "Support/Paths.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Chrono.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <ctime>

using namespace rlx;
using llvm::formatv;
using Outcome = Verdict::Outcome;
namespace fs = llvm::sys::fs;

/// The format is that of MIT-RLX/rlx. One write appends, so that the lines of
/// two tuners do not mingle.
static Error appendToJournal(StringRef cachePath, std::string lines) {
  llvm::SmallString<256> path(cachePath);
  llvm::sys::path::replace_extension(path, "journal.tsv");
  std::error_code code;
  if (StringRef folder = llvm::sys::path::parent_path(path); !folder.empty())
    code = makeFolders(folder);
  uint64_t size = 0;
  if (fs::file_size(path, size) || size == 0)
    lines.insert(0, "# rlx gpu dispatch decision journal v1 (append-only)\n"
                    "# unix_s\tarch\top\tbucket\toutcome\tchoice\tspeedup\t"
                    "shape|detail\n");
  int descriptor = -1;
  if (!code)
    code = fs::openFileForWrite(path, descriptor, fs::CD_OpenAlways,
                                fs::OF_Append);
  if (code)
    return cannotWrite(path, code);
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true,
                          /*unbuffered=*/true);
  os << lines;
  // Half a line would spoil the next one.
  if (os.has_error())
    (void)fs::resize_file(descriptor, size);
  return takeWriteError(os, path);
}

/// The variant that the first table with a row for the case gives it; empty if
/// none has one.
static std::string findTuned(ArrayRef<TuningCache> tables,
                             const TuningPlan &plan,
                             const TuningPlan::Case &tuned) {
  for (const TuningCache &table : tables)
    for (const std::string &arch : {plan.chip, plan.arch})
      if (auto row = table.rows.find({arch, tuned.op, tuned.bucket});
          row != table.rows.end())
        return row->second.choice.str();
  return "";
}

/// Text from a driver or a user, on one line and without tabs.
static std::string makeColumn(StringRef text) {
  SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return llvm::join(words, " ");
}

static std::string spellDecision(const TuningPlan &plan,
                                 const TuningPlan::Case &tuned,
                                 const Verdict &verdict, StringRef replaced) {
  std::string key = formatv("{0}\t{1}\t{2}\t{3}", std::time(nullptr), plan.chip,
                            tuned.op, stringify(tuned.bucket));
  std::string lines;
  for (const Verdict::Fault &fault : verdict.faults)
    lines +=
        formatv("{0}\t{1}\t{2}\t-\t{3}|{4}\n", key,
                fault.cause.empty() ? "wrong-output" : "failed", fault.variant,
                fault.shape->name,
                fault.cause.empty() ? formatv("error={0:E1}", fault.error).str()
                                    : makeColumn(fault.cause));
  std::string detail = verdict.detail;
  if (!replaced.empty())
    detail += (detail.empty() ? "replaces " : "; replaces ") + replaced.str();
  return lines +
         formatv("{0}\t{1}\t{2}\t{3}\t{4}|{5}\n", key,
                 stringify(verdict.outcome),
                 verdict.challenger ? verdict.challenger->variant : "-",
                 verdict.ranking.empty()
                     ? "-"
                     : formatv("{0:F4}", verdict.ranking.front().speedup).str(),
                 tuned.shapes.front().name, detail)
             .str();
}

/// Saves the winner, or else the default if that has beaten the variant which
/// the case had. Returns that variant, if it is replaced.
static Expected<std::string> saveRow(StringRef path, const TuningPlan &plan,
                                     const TuningPlan::Case &tuned,
                                     const Verdict &verdict,
                                     std::string extra) {
  bool isInstalled = verdict.outcome == Outcome::Installed;
  std::string best = isInstalled ? verdict.challenger->variant
                                 : tuned.shapes.front().defaultVariant;
  std::string replaced = findTuned(
      {loadCache(path, plan.backend), loadShippedTables(plan.backend)}, plan,
      tuned);
  if (!verdict.isConclusive() || replaced == best)
    replaced.clear();
  if (!isInstalled && replaced.empty())
    return replaced;
  TuningRow row{llvm::cantFail(Choice::parse(best)), 1, 0, std::move(extra)};
  if (isInstalled) {
    row.speedup = verdict.challenger->speedup;
    row.holdouts = verdict.holdouts;
  }
  if (Error error =
          saveCache(path, {{{plan.chip, tuned.op, tuned.bucket}, row}}))
    return error;
  return replaced;
}

Expected<std::string> rlx::saveVerdict(StringRef cachePath,
                                       const TuningPlan &plan,
                                       const TuningPlan::Case &tuned,
                                       const Verdict &verdict) {
  Expected<std::string> replaced =
      saveRow(cachePath, plan, tuned, verdict, /*extra=*/"");
  if (!replaced)
    return replaced;
  if (Error error = appendToJournal(
          cachePath, spellDecision(plan, tuned, verdict, *replaced)))
    return error;
  return replaced;
}

Error rlx::shipVerdict(StringRef tablePath, const TuningPlan &plan,
                       const TuningPlan::Case &tuned, const Verdict &verdict,
                       StringRef hardware) {
  return saveRow(tablePath, plan, tuned, verdict,
                 formatv("\t{0}, {1:%F}", makeColumn(hardware),
                         llvm::sys::toUtcTime(std::time(nullptr))))
      .takeError();
}

std::vector<Measurement> rlx::listMeasurements(const TuningPlan &plan,
                                               const Verdict &verdict,
                                               StringRef source) {
  std::vector<Measurement> measurements;
  for (const Verdict::Time &time : verdict.kept)
    if (time.shape->fusedOps.empty() &&
        isPlausible(time.medianUs, time.shape->floorUs))
      measurements.push_back(
          {time.shape->op, plan.device, "rlx", time.medianUs,
           time.shape->floorUs,
           formatv("rlx-tune: {0}, {1}", time.variant, source)});
  return measurements;
}
