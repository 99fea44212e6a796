//===- Labels.h - What tells ops apart ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_MINING_LABELS_H
#define RLX_LIB_ANALYSIS_MINING_LABELS_H

#include "Rlx/Analysis/Dataflow.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Allocator.h"

namespace rlx {

/// Whether the op's regions say what it computes, and hold no ops of the graph.
bool hasPayload(mlir::Operation *op);

/// Gives one label to ops of the same name, attributes and payload.
class Labeller {
public:
  LabelId intern(mlir::Operation *op);
  LabelId internArgument() { return internText("in", nullptr); }
  /// The label of each id. Its text names only the attributes that differ among
  /// ops which would otherwise read alike.
  std::vector<Label> spell() const;

private:
  LabelId internText(StringRef text, mlir::Operation *op);

  /// The first op of each label, and its text if that is known at once.
  std::vector<std::pair<mlir::Operation *, StringRef>> examples;
  llvm::DenseMap<ArrayRef<const void *>, LabelId> byKey;
  llvm::StringMap<LabelId> byText;
  /// Spares the nodes of a dump the hashing of their text.
  llvm::DenseMap<mlir::Attribute, LabelId> byAttribute;
  llvm::BumpPtrAllocator keys;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_MINING_LABELS_H
