//===- Config.h - A config.json, read as its model type reads it ----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_H
#define RLX_LIB_IMPORT_CONFIG_H

#include "Architecture.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace rlx {

/// Resolves keys through an architecture, and remembers what it assumed and
/// what nobody asked for.
class Config {
public:
  Config(Field root, const Architecture &architecture)
      : root(std::move(root)), architecture(architecture) {}

  /// The value that the modelling code fixes, else the file's under this key
  /// or an alias, else the model type's default. Null is the same as absent.
  Field operator[](StringRef key);
  /// As above, for a key whose null means "none" rather than "the default".
  Field nullable(StringRef key);
  /// Only what the file says.
  Field written(StringRef key);

  /// A required size, which is recorded among the model's dims.
  int64_t dimension(StringRef key);
  int64_t dimension(StringRef key, int64_t max);
  int64_t record(StringRef name, int64_t size) {
    return dims[name.str()] = size;
  }
  const std::map<std::string, int64_t> &getDims() const { return dims; }

  void assume(const Twine &assumption);
  /// Those made so far, then the defaults taken and the keys never read.
  std::vector<std::string> getAssumptions() const;

private:
  Field root;
  const Architecture &architecture;
  llvm::StringSet<> readKeys;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::string> defaultsTaken;
  std::vector<std::string> assumptions;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_H
