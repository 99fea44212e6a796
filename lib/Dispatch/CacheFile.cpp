//===- CacheFile.cpp - The user's cache and environment -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dispatch/CacheFile.h"

#include "Rlx/Support/Files.h"
#include "Support/Paths.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <cerrno>
#include <set>
#include <sys/file.h>

using namespace rlx;
namespace fs = llvm::sys::fs;

static std::string getVariable(StringRef name) {
  return llvm::sys::Process::GetEnv(name).value_or("");
}

static bool isOn(StringRef flag) {
  return !llvm::is_contained({"", "0", "false", "off", "no"},
                             StringRef(getVariable(flag)).trim().lower());
}

std::string rlx::findCachePath(Backend backend) {
  if (std::string path = getVariable("RLX_GPU_TUNING_CACHE"); !path.empty())
    return expandHome(path);
  std::string folder = getVariable("XDG_CACHE_HOME");
  if (std::string home = getVariable("HOME"); folder.empty() && !home.empty())
    folder = home + "/.cache";
  return folder.empty() ? ""
                        : folder + "/rlx-" + stringify(backend).str() +
                              "/dispatch-tuning.tsv";
}

static Expected<TuningCache> readCache(StringRef path) {
  fs::file_status status;
  if (fs::status(path, status) == std::errc::no_such_file_or_directory ||
      (fs::is_regular_file(status) && status.getSize() == 0))
    return TuningCache();
  // A pipe could keep a compile waiting.
  if (fs::exists(status) && !fs::is_regular_file(status))
    return inputError(path, "not a regular file");
  Expected<TextFile> file = readTextFile(path);
  if (!file)
    return file.takeError();
  Expected<TuningCache> cache = TuningCache::parse(file->text);
  return cache ? std::move(cache)
               : inputError(path, toString(cache.takeError()));
}

TuningCache rlx::loadCache(StringRef path, Backend backend) {
  llvm::raw_ostream &log = isOn("RLX_VERBOSE") ? llvm::errs() : llvm::nulls();
  TuningCache cache;
  if (path.empty())
    return cache;
  if (Error error = readCache(path).moveInto(cache))
    log << toString(std::move(error)) << "; the tuning cache is ignored\n";
  log << "rlx-" << stringify(backend) << ": tuning cache " << path << ": "
      << cache.applied << " applied, " << cache.skips.size() << " skipped\n";
  for (const TuningCache::Skip &skip : cache.skips)
    log << path << ":" << skip.line << ": skipped line " << skip.line << ": "
        << skip.reason << "\n";
  return cache;
}

static constexpr std::initializer_list<StringRef> builtinTables = {
#include "BuiltinTables.inc"
};

/// In the order of their names. A folder that cannot be read has none.
static std::set<std::string> listTables(StringRef folder) {
  std::set<std::string> paths;
  std::error_code code;
  for (fs::directory_iterator entry(expandHome(folder), code), end;
       !code && entry != end; entry.increment(code))
    if (llvm::sys::path::extension(entry->path()) == ".tsv")
      paths.insert(entry->path());
  return paths;
}

TuningCache rlx::loadShippedTables(Backend backend) {
  TuningCache all;
  auto add = [&](const TuningCache &table) {
    for (const auto &[key, row] : table.rows)
      all.rows.insert_or_assign(key, row);
  };
  for (StringRef text : builtinTables)
    add(llvm::expectedToOptional(TuningCache::parse(text))
            .value_or(TuningCache()));
  // As in any search path, the first folder wins.
  std::string variable = getVariable("RLX_TUNING_PATH");
  SmallVector<StringRef> folders;
  StringRef(variable).split(folders, ':', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (StringRef folder : llvm::reverse(folders))
    for (const std::string &path : listTables(folder))
      add(loadCache(path, backend));
  return all;
}

Error rlx::saveCache(StringRef path,
                     const std::map<TuningKey, TuningRow> &rows) {
  auto fail = [&](std::error_code code) {
    return inputError(path, "cannot save: " + code.message());
  };
  if (StringRef folder = llvm::sys::path::parent_path(path); !folder.empty())
    if (std::error_code code = makeFolders(folder))
      return fail(code);
  // The cache itself is replaced, so a lock on it would be lost. Unlike LLVM's
  // locks, flock also keeps out the other threads of this process.
  llvm::SmallString<256> resolved;
  if (fs::real_path(path, resolved))
    resolved = path;
  int descriptor = -1;
  if (std::error_code code = fs::openFileForWrite(
          resolved + ".lock", descriptor, fs::CD_OpenAlways))
    return fail(code);
  llvm::raw_fd_ostream lock(descriptor, /*shouldClose=*/true);
  if (llvm::sys::RetryAfterSignal(-1, flock, descriptor, LOCK_EX) != 0)
    return fail(llvm::errnoAsErrorCode());

  Expected<TuningCache> cache = readCache(path);
  if (!cache)
    return cache.takeError();
  for (const auto &[key, row] : rows)
    cache->rows.insert_or_assign(key, row);
  return writeAtomically(path, cache->str());
}

Expected<Choice> rlx::parsePin(StringRef name) {
  std::string lower = name.trim().lower();
  StringRef usual = llvm::StringSwitch<StringRef>(lower)
                        .Cases({"simd_4x4", "4x4"}, "simd4x4")
                        .Cases({"simd_64", "64x64"}, "simd64")
                        .Cases({"simd64splitk", "splitk"}, "simd64_splitk")
                        .Cases({"simd8", "simd_8"}, "simd")
                        .Cases({"padded", "simdpadded"}, "simd_padded")
                        .Default(lower);
  Expected<Choice> metal = Choice::parse(("metal_sgemm:" + usual).str());
  if (metal)
    return metal;
  llvm::consumeError(metal.takeError());
  return Choice::parse(lower);
}

Error rlx::applyEnvironment(DispatchTable &table) {
  if (!table.target.hasF32MatrixUnit())
    return Error::success();
  CascadeOptions &options = table.options;
  options.allowsLibraryCalls &= getVariable("RLX_DISABLE_MPS") != "1";
  if (uint64_t threshold = 0;
      llvm::to_integer(getVariable("RLX_MPS_THRESHOLD_FLOP"), threshold, 10))
    options.libraryThreshold = static_cast<double>(threshold);
  if (isOn("RLX_METAL_SGEMM_MPS"))
    options.libraryThreshold = 0;
  options.avoidsSimd64 = isOn("RLX_METAL_NO_SGEMM64");
  options.triesSplitK = isOn("RLX_METAL_SGEMM_SPLITK");
  options.isPreciseForFewRows = isOn("RLX_METAL_SGEMM_PRECISE");

  std::string name = getVariable("RLX_METAL_SGEMM_VARIANT");
  Expected<Choice> pin = parsePin(name);
  if (pin)
    table.pins.push_back(*pin);
  else if (llvm::is_contained(
               {"1", "true", "yes", "on"},
               StringRef(getVariable("RLX_METAL_PRECISE")).lower()))
    table.pins.emplace_back(NamedChoice{"metal_sgemm:naive"});
  std::string fault = toString(pin.takeError());
  return name.empty() || fault.empty()
             ? Error::success()
             : llvm::createStringError("RLX_METAL_SGEMM_VARIANT is ignored: " +
                                       fault);
}
