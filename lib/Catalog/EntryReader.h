//===- EntryReader.h - Reads the entries of a manifest --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CATALOG_ENTRYREADER_H
#define RLX_LIB_CATALOG_ENTRYREADER_H

#include "Rlx/Catalog/Library.h"
#include "Rlx/Support/Document.h"
#include "SourceTree.h"

namespace rlx {

/// Null for an op that the vocabulary cannot vouch for either way.
const std::vector<ParamSpec> *lookUpOp(const Field &field,
                                       const Vocabulary &vocabulary);

/// A name that is no fact, and so must be a setting of some rule.
struct SettingUse {
  Field place;
  std::string name;
};

/// Reads the tables of one manifest or package.
struct EntryReader {
  Family readFamily(const Field &entry);
  EngineFusion readFusion(const Field &entry);
  /// Lays the keys of an entry of `use` over a family.
  void narrow(Family &family, const Field &use);
  EngineRule readRule(const Field &entry);
  PerRowPath readPerRowPath(const Field &entry);
  NameRule readNameRule(const Field &entry) const;
  EarlyLaunch readEarlyLaunch(const Field &entry) const;

  /// Adds the entry's `when` and `unless`.
  void readCondition(const Field &entry, Condition &condition);
  /// On the parameters of the entry's `op`.
  Constraints readWhere(const Field &entry);
  std::string readFormula(const Field &text, const Field &op);
  std::vector<std::string> readCitations(const Field &field);

  const Vocabulary &vocabulary;
  std::vector<SettingUse> &settingUses;
  SourceTree tree;
  /// Follows each citation, if those are of another tree than the manifest's.
  std::string citationSuffix;
};

/// What `when` can ask of a model, besides settings.
ArrayRef<ParamSpec> getFactSpecs();

} // namespace rlx

#endif // RLX_LIB_CATALOG_ENTRYREADER_H
