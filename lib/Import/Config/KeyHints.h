//===- KeyHints.h - What the name of a key suggests -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_KEYHINTS_H
#define RLX_LIB_IMPORT_CONFIG_KEYHINTS_H

#include "Findings.h"
#include "Rlx/Support/Document.h"
#include "llvm/Support/GlobPattern.h"

namespace rlx {

/// The globs of some lists, which must outlive this.
class GlobList {
public:
  explicit GlobList(ArrayRef<Field> lists);
  bool matches(StringRef text) const;

private:
  std::vector<llvm::GlobPattern> globs;
};

/// Reads data/hints/keys.toml, which only a config that is not understood
/// needs.
class KeyHints {
public:
  KeyHints();

  /// Gives the question the mechanism that `key` suggests, and its sites.
  /// Returns false if there is none.
  bool classify(StringRef key, Question &question) const;
  /// The numbers within `fields` whose names look like `key`.
  std::vector<Field> findLookalikes(StringRef key,
                                    ArrayRef<Field> fields) const;

private:
  std::unique_ptr<Document> document;
  std::vector<std::pair<GlobList, Field>> mechanisms;
};

/// "a = 1, b = 2", with the paths of the fields less `prefix`.
std::string spellFields(ArrayRef<Field> fields, StringRef prefix = "");

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_KEYHINTS_H
