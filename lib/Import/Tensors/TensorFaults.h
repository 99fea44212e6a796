//===- TensorFaults.h - Where a graph and its tensors disagree ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TENSORS_TENSORFAULTS_H
#define RLX_LIB_IMPORT_TENSORS_TENSORFAULTS_H

#include "Import/Config/Findings.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace rlx {

/// Groups the tensors that differ only in their numbers, and are wrong in one
/// way.
class TensorFaults {
public:
  static constexpr StringRef missing = "is missing";
  static constexpr StringRef extra = "is not in the graph";

  /// `fault` continues "The tensor NAME". It raises a question about the users
  /// of `param`, and only a warning without one.
  void add(StringRef name, StringRef fault, ParamOp param = {});
  bool empty() const { return groups.empty(); }
  void report(Findings &findings) const;

private:
  struct Group {
    std::vector<std::string> names;
    SmallVector<ParamOp> params;
  };
  /// The fault, and the name without its digits.
  using Key = std::pair<std::string, std::string>;

  static void report(StringRef fault, const Group &found, Findings &findings);

  llvm::MapVector<Key, Group, std::map<Key, unsigned>> groups;
};

/// Such as `[4096, 11008]`.
std::string spellShape(ArrayRef<int64_t> shape);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TENSORS_TENSORFAULTS_H
