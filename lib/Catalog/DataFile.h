//===- DataFile.h - A TOML file, built in or a user's ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CATALOG_DATAFILE_H
#define RLX_LIB_CATALOG_DATAFILE_H

#include "Rlx/Support/Document.h"

namespace rlx {

/// Like `Document::parseToml`, but quicker for a built-in file, whose `schema`
/// key it does not check.
Expected<std::unique_ptr<Document>> parseDataFile(TextFile file,
                                                  StringRef schema);

} // namespace rlx

#endif // RLX_LIB_CATALOG_DATAFILE_H
