//===- GgufModel.h - What a GGUF header says of a model -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GGUF_GGUFMODEL_H
#define RLX_LIB_IMPORT_GGUF_GGUFMODEL_H

#include "GgufHeader.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace rlx {

/// `blk.3.attn_q.weight` as 3 and `attn_q.weight`. Any other name has no layer.
std::pair<std::optional<int64_t>, StringRef> splitAtBlock(StringRef name);

/// A header, and the entries of data/gguf that apply to it.
class GgufModel {
public:
  explicit GgufModel(GgufHeader header);

  Document &getDocument() const { return *header.metadata; }
  ArrayRef<GgufTensor> getTensors() const { return header.tensors; }
  StringRef getArchitecture() const { return architecture; }
  bool isKnown() const { return known; }

  /// The metadata key `<architecture>.<key>`.
  Field operator[](StringRef key) const;
  /// The first tensor with this name, in whichever layer; or null.
  const GgufTensor *findTensor(StringRef name) const {
    return firstTensors.lookup(name);
  }
  bool hasTensor(int64_t layer, StringRef name) const;

  /// Each takes precedence over those before it.
  ArrayRef<Field> getEntries() const { return entries; }
  /// The key in the last entry that has it.
  Field lookUp(StringRef key) const;
  /// The members of `table` in all entries.
  std::map<StringRef, Field> mergeTables(StringRef table) const;
  /// The items of the list `key` in all entries.
  llvm::StringSet<> mergeLists(StringRef key) const;

private:
  void addEntry(const Field &entry);
  bool applies(const Field &variant) const;

  GgufHeader header;
  StringRef architecture;
  bool known = false;
  std::unique_ptr<Document> common, architectures;
  std::vector<Field> entries;
  llvm::StringMap<const GgufTensor *> firstTensors;
  /// The names within each layer.
  std::map<std::optional<int64_t>, llvm::StringSet<>> layers;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_GGUF_GGUFMODEL_H
