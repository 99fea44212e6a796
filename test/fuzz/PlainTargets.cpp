//===- PlainTargets.cpp - Targets that need no IR -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Calibration/Calibration.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Dispatch/Table.h"
#include "Rlx/Report/KernelDiagram.h"
#include "Rlx/Support/Document.h"
#include "Scratch.h"
#include "Targets.h"
#include "rlx-calibrate/Tables.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

using namespace rlx;

static void require(bool holds, const char *promise) {
  if (!holds)
    llvm::reportFatalInternalError(Twine("it is not true that ") + promise);
}

/// Of a bucket of the cache, whatever op its row is for.
static Workload getSmallestMatmul(Bucket bucket) {
  Workload workload{Workload::Kind::Matmul, {}, {Element::F32}, {Element::F32}};
  for (auto [size, band] : llvm::zip_equal(workload.shape, bucket))
    size = std::min(int64_t{1} << band % 32, limits::dimension);
  return workload;
}

Error fuzz::readCache(StringRef input) {
  static const auto targets =
      llvm::map_to_vector<0>(listTargetArchs(), [](const std::string &arch) {
        return llvm::cantFail(getTargetInfo(Device{.arch = arch}));
      });
  Expected<TextFile> file = decodeText("cache.tsv", input);
  if (!file)
    return file.takeError();
  Expected<TuningCache> cache = TuningCache::parse(file->text);
  if (!cache)
    return cache.takeError();

  std::string saved = cache->str();
  require(llvm::cantFail(TuningCache::parse(saved)).str() == saved,
          "a saved cache reads back the same");
  for (const TargetInfo &target : targets) {
    for (const auto &[key, row] : cache->rows) {
      if (!StringRef(key.arch).starts_with(target.arch))
        continue;
      Workload workload = getSmallestMatmul(key.bucket);
      DispatchTable table{.target = target, .cache = {.rows = {{key, row}}}};
      require(findObstacle(table.decide(workload).choice, workload, target,
                           /*allowsLibraryCalls=*/false)
                  .empty(),
              "no cache leads to an illegal choice");
    }
  }
  return Error::success();
}

static Expected<KernelSpec> parseSpec(StringRef text) {
  Expected<TextFile> file = decodeText("spec.json", text);
  if (!file)
    return file.takeError();
  auto document = Document::parseJson(std::move(*file));
  if (!document)
    return document.takeError();
  KernelSpec spec = readKernelSpec(**document);
  if (Error error = (*document)->takeError())
    return error;
  std::vector<SpecFault> faults = validate(spec, {227 << 10, 256 << 10});
  if (!faults.empty())
    return (*document)->errorAt(faults.back().path, faults.back().cause);
  return spec;
}

static std::string print(const KernelSpec &spec) {
  std::string text;
  llvm::raw_string_ostream os(text);
  writeJson(spec, os);
  return text;
}

Error fuzz::readSpec(StringRef input) {
  Expected<KernelSpec> spec = parseSpec(input);
  if (!spec)
    return spec.takeError();
  drawKernel(*spec).write(llvm::nulls());
  std::string saved = print(*spec);
  require(print(llvm::cantFail(parseSpec(saved))) == saved,
          "a saved spec reads back the same");
  return Error::success();
}

Error fuzz::readTimings(StringRef input) {
  static const Device device = llvm::cantFail(loadDevice("h100-sxm"));
  static const Calibration fitted = llvm::cantFail(loadCalibration("h100-sxm"));
  std::string path = save("table.csv", input);
  Expected<TimingTable> table = readShapes(path);
  if (!table)
    return table.takeError();
  for (const Timing &timing : table->timings) {
    double us = fitted.predictUs(timing.problem, device);
    require(std::isfinite(us) && us > 0, "every shape takes some time");
  }
  return rlx::readTimings(path, device).takeError();
}
