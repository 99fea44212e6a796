//===- Architecture.h - What differs between model types ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_ARCHITECTURE_H
#define RLX_LIB_IMPORT_ARCHITECTURE_H

#include "Rlx/Support/Document.h"
#include "llvm/ADT/StringSet.h"

namespace rlx {

/// A file of data/architectures, over the files that it extends.
class Architecture {
public:
  static std::vector<StringRef> getModelTypes();
  static Expected<Architecture> load(StringRef modelType);

  /// The entry of `[table]` in the most specific file that has it.
  Field lookUp(StringRef table, StringRef key) const;
  /// Whether a config's key cannot change the graph.
  bool isInert(StringRef key) const { return inertKeys.contains(key); }

  Error takeError();

private:
  /// Most specific first.
  std::vector<std::unique_ptr<Document>> documents;
  llvm::StringSet<> inertKeys;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_ARCHITECTURE_H
