//===- SourceTree.h - The files that a manifest cites ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CATALOG_SOURCETREE_H
#define RLX_LIB_CATALOG_SOURCETREE_H

#include "Rlx/Support/Document.h"
#include "llvm/ADT/StringMap.h"

namespace rlx {

class SourceTree {
public:
  /// Without a root, nothing is checked.
  explicit SourceTree(StringRef root) : root(root) {}

  /// Gives `file` or `file:line`. Fails the field if the tree has drifted from
  /// it.
  std::string readCitation(const Field &field);

private:
  struct File {
    size_t lines;
    /// With each run of white space as one blank.
    std::string words;
  };
  Expected<const File *> open(StringRef name);

  StringRef root;
  llvm::StringMap<File> files;
};

} // namespace rlx

#endif // RLX_LIB_CATALOG_SOURCETREE_H
