//===- Safetensors.h - The mapped tensors of a checkpoint -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_SAFETENSORS_H
#define RLX_LIB_EXECUTION_CHECKPOINT_SAFETENSORS_H

#include "Conventions.h"
#include "Rlx/Import/TensorList.h"

#include <memory>

namespace rlx {

/// A tensor whose bytes are known to be in its file, and to fit its shape.
struct MappedTensor : StoredTensor {
  std::shared_ptr<char> data;
  int64_t bytes = 0;

  /// An error in its file, which names it.
  Error fail(const Twine &cause) const;
  /// Whether `getFloat` can read it.
  bool isFloat() const;
  float getFloat(int64_t index) const;
  /// At most 8 bits of a little-endian stream, from bit `first` on.
  unsigned getBits(int64_t first, unsigned count) const;
  /// `tensor[index]`.
  MappedTensor slice(int64_t index) const;
};

class Safetensors {
public:
  /// Fails if any file is cut off, or contradicts its header.
  static Expected<Safetensors> open(StringRef folder);

  // These take a canonical name.
  bool contains(StringRef name) const { return tensors.contains(name); }
  Expected<MappedTensor> get(StringRef name) const;

  /// The canonical names, sorted.
  std::vector<StringRef> getNames() const;
  StringRef getFolder() const { return folder; }
  const Conventions &getConventions() const { return conventions; }

private:
  std::string folder;
  Conventions conventions;
  llvm::StringMap<MappedTensor> tensors;
};

/// A tensor's name with `{expert}` filled in, if it has that.
std::string nameExpert(StringRef pattern, int64_t expert);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_SAFETENSORS_H
