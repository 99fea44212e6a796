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
  /// `Add(Relu(in),w)`, or beyond `limit` characters `$1=Relu(in); Add($1,$1)`.
  std::string print(SignatureId id, uint64_t limit) const;

private:
  struct Entry {
    LabelId label;
    uint32_t firstChild = 0;
    uint32_t numChildren = 0;
    uint8_t features = 0;
    uint64_t ops = 0;
    /// Of the unfolded text. It saturates.
    uint64_t length = 0;
  };
  using Names = llvm::DenseMap<SignatureId, unsigned>;

  ArrayRef<SignatureId> getChildren(SignatureId id) const {
    return {children.data() + entries[id].firstChild, entries[id].numChildren};
  }
  SignatureId &findSlot(LabelId label, ArrayRef<SignatureId> wanted);
  uint8_t findFeatures(LabelId label, ArrayRef<SignatureId> operands) const;
  void countUses(SignatureId id, Names &uses) const;
  void write(SignatureId id, const Names &names, std::string &text) const;

  ArrayRef<Label> labels;
  /// Quoted where they could be taken for syntax.
  std::vector<std::string> texts;
  std::vector<Entry> entries;
  std::vector<SignatureId> children;
  /// Open addressing, in which 0 is an empty slot.
  std::vector<SignatureId> table;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_SIGNATURES_H
