//===- Signatures.h - Interned trees of labels ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_SIGNATURES_H
#define RLX_LIB_ANALYSIS_MINING_SIGNATURES_H

#include "Rlx/Analysis/Cones.h"

namespace rlx {

/// Equal trees have equal ids. That of a bare label is the label's.
using SignatureId = uint32_t;

class Signatures {
public:
  explicit Signatures(ArrayRef<Label> labels);

  SignatureId intern(LabelId label, ArrayRef<SignatureId> children);
  size_t size() const { return entries.size(); }

  /// Of the tree, unfolded, the nodes that have children. It saturates.
  uint64_t countOps(SignatureId id) const { return entries[id].ops; }
  Hint getHint(SignatureId id) const;
  /// The byte order of the unfolded texts.
  bool isBefore(SignatureId lhs, SignatureId rhs) const;

private:
  friend class TreePrinter;

  struct Entry {
    LabelId label;
    uint32_t firstChild = 0;
    uint32_t numChildren = 0;
    uint8_t features = 0;
    uint64_t ops = 0;
    /// Of the unfolded text. It saturates.
    uint64_t length = 0;
  };

  ArrayRef<SignatureId> getChildren(SignatureId id) const {
    return {children.data() + entries[id].firstChild, entries[id].numChildren};
  }
  SignatureId &findSlot(LabelId label, ArrayRef<SignatureId> wanted);
  uint8_t findFeatures(LabelId label, ArrayRef<SignatureId> operands) const;

  ArrayRef<Label> labels;
  /// Quoted where they could be taken for syntax.
  std::vector<std::string> texts;
  std::vector<Entry> entries;
  std::vector<SignatureId> children;
  /// Open addressing, in which 0 is an empty slot.
  std::vector<SignatureId> table;
};

/// Writes the trees of one table, from the top down.
class TreePrinter {
public:
  TreePrinter(const Signatures &signatures, uint64_t limit)
      : signatures(signatures), limit(limit) {}

  /// `Add(Relu(in),w)`, or beyond `limit` characters `$1=Relu(in); Add($1,$1)`.
  /// Deep cones have most of their parts in common, so once the long trees have
  /// used up their room, names are written `$$1` and hold for the later trees.
  std::string print(SignatureId id);

private:
  using Names = llvm::DenseMap<SignatureId, unsigned>;

  std::string printAlone(SignatureId id) const;
  void countUses(SignatureId id, Names &uses) const;
  void defineParts(SignatureId id, std::string &text);
  void define(SignatureId id, StringRef sigil, Names &names,
              std::string &text) const;
  void write(SignatureId id, StringRef sigil, const Names &names,
             std::string &text) const;

  const Signatures &signatures;
  uint64_t limit;
  /// The characters left for long trees that stand alone.
  size_t room = 1 << 20;
  Names lasting;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_SIGNATURES_H
