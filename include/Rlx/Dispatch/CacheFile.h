//===- CacheFile.h - The user's cache and environment ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_CACHEFILE_H
#define RLX_DISPATCH_CACHEFILE_H

#include "Rlx/Dispatch/Table.h"

namespace rlx {

/// Where the environment says that the cache is; empty if nowhere.
std::string findCachePath(Backend backend);

/// Never fails: what cannot be read is left out, and `RLX_VERBOSE` says why.
TuningCache loadCache(StringRef path, Backend backend);

/// The tables of data/tuning, and then those in the folders of
/// `RLX_TUNING_PATH`, as one. Never fails either.
TuningCache loadShippedTables(Backend backend);

/// Adds `rows` to what the file holds by then. Other writers wait, and a reader
/// sees the old file or the new.
Error saveCache(StringRef path, const std::map<TuningKey, TuningRow> &rows);

/// Takes a token of the cache, or a short name of a Metal variant.
Expected<Choice> parsePin(StringRef name);

/// Adds the pins and flags of the `RLX_METAL_*` variables. Fails, having added
/// the rest, if one names no variant.
Error applyEnvironment(DispatchTable &table);

} // namespace rlx

#endif // RLX_DISPATCH_CACHEFILE_H
