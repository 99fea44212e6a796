//===- Builtin.h - The files of data/, embedded ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_BUILTIN_H
#define RLX_CATALOG_BUILTIN_H

#include "Rlx/Support/Files.h"

#include <optional>
#include <vector>

namespace rlx {

/// The names, without extension, of the files in `data/<folder>/`; sorted.
std::vector<StringRef> getBuiltinNames(StringRef folder);

std::optional<TextFile> getBuiltinFile(StringRef folder, StringRef name);

/// Whether an option's value is meant as a file and not as a built-in name.
bool namesFile(StringRef value);

} // namespace rlx

#endif // RLX_CATALOG_BUILTIN_H
