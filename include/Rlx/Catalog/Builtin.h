//===- Builtin.h - The files of data/, embedded ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_BUILTIN_H
#define RLX_CATALOG_BUILTIN_H

#include "Rlx/Support/Document.h"

#include <optional>
#include <vector>

namespace rlx {

/// The names, without extension, of the files in `data/<folder>/`; sorted.
std::vector<StringRef> getBuiltinNames(StringRef folder);

std::optional<TextFile> getBuiltinFile(StringRef folder, StringRef name);

/// For a file that no user can replace, and so has no faults.
std::unique_ptr<Document> parseBuiltinFile(StringRef folder, StringRef name,
                                           StringRef schema);

/// Whether an option's value is meant as a file and not as a built-in name.
bool namesFile(StringRef value);

/// The user's file, or else the built-in one. `what` is what an error calls a
/// file of `folder`.
Expected<TextFile> readFileOrBuiltin(StringRef nameOrPath, StringRef folder,
                                     StringRef what);

} // namespace rlx

#endif // RLX_CATALOG_BUILTIN_H
