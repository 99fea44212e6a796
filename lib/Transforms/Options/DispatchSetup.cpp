//===- DispatchSetup.cpp - A table, as options ask for it -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Transforms/DispatchSetup.h"

#include "Options.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Dispatch/CacheFile.h"
#include "Rlx/Support/Files.h"
#include "Support/Paths.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace rlx;

/// Why a tuning cache that the user named cannot be read, if it cannot.
static Error checkCache(StringRef path) {
  namespace fs = llvm::sys::fs;
  fs::file_status status;
  if (std::error_code code = fs::status(path, status))
    return cannotRead(path, code);
  // These are the ways to ask for no tuning.
  if (path == "/dev/null" ||
      (fs::is_regular_file(status) && status.getSize() == 0))
    return Error::success();
  if (!fs::is_regular_file(status))
    return inputError(path, "not a regular file");
  Expected<TextFile> file = readTextFile(path);
  return file ? TuningCache::parse(file->text).takeError() : file.takeError();
}

Expected<DispatchTable> rlx::setUpDispatch(const Device &device,
                                           const DispatchOptions &options,
                                           Location loc) {
  Expected<TargetInfo> target = getTargetInfo(device);
  if (!target)
    return inOption("device", target.takeError());
  DispatchTable table{std::move(*target), {options.allowsLibraryCalls}};
  for (const std::string &name : options.variants)
    if (Error error = parsePin(name).moveInto(table.pins.emplace_back()))
      return inOption("variant", std::move(error));
  if (Error error = applyEnvironment(table))
    emitWarning(loc, toString(std::move(error)));

  std::string path = expandHome(options.cache);
  if (Error error = path.empty() ? Error::success() : checkCache(path))
    emitWarning(loc) << "the tuning cache is ignored, so every variant is a "
                        "default: "
                     << toString(std::move(error));
  if (path.empty() && options.readsUsersCache)
    path = findCachePath(table.target.backend);
  table.cache = loadCache(path, table.target.backend);
  table.shipped = loadShippedTables(table.target.backend);
  return table;
}

void rlx::warnOfRefusedPins(const Routes &routes, Location loc) {
  llvm::StringSet<> said;
  for (const auto &[workload, decision, sites] : routes.routes)
    if (decision.refusesPin && said.insert(decision.refusal).second)
      emitWarning(loc) << *sites.begin() << ": the pinned " << decision.refusal
                       << ", so " << decision.choice.str() << " is used";
}
