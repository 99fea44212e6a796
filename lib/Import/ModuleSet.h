//===- ModuleSet.h - The modules that an ignore list names ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_MODULESET_H
#define RLX_LIB_IMPORT_MODULESET_H

#include "Rlx/Support/Document.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Regex.h"

namespace rlx {

/// An entry is a run of whole dotted parts of a module's name (`mlp.gate` is
/// not `mlp.gate_proj`), a glob, or a regular expression after `re:`.
class ModuleSet {
public:
  /// The list's document must outlive the set.
  void add(const Field &list);

  bool contains(StringRef module) const;
  /// False if all experts of a layer are surely treated alike.
  bool mayTellExpertsApart() const { return namesSingleExperts; }

private:
  llvm::StringSet<> names;
  std::vector<llvm::GlobPattern> globs;
  std::vector<llvm::Regex> expressions;
  bool namesSingleExperts = false;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_MODULESET_H
