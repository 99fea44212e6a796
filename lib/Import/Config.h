//===- Config.h - A config.json, read as its model type reads it ----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_H
#define RLX_LIB_IMPORT_CONFIG_H

#include "Architecture.h"
#include "Rlx/Support/Limits.h"

#include <map>

namespace rlx {

/// Resolves keys through an architecture, and remembers what it assumed and
/// what nobody asked for.
class Config {
public:
  /// `outer` is the whole file, and `text` the text decoder's table in it.
  Config(Field outer, Field text, const Architecture &architecture)
      : outer(std::move(outer)), text(std::move(text)),
        architecture(architecture) {}

  /// The value that the modelling code fixes; else, if that code reads the key,
  /// the file's in any of its spellings; else the model type's default. Null is
  /// the same as absent.
  Field operator[](StringRef key);
  /// As above, for a key whose null means "none" rather than "the default".
  Field nullable(StringRef key);
  /// Only what the text decoder's table says.
  Field written(StringRef key);
  /// What the text decoder's table says, or else the wrapper's.
  Field inherited(StringRef key);
  const Field &getOuter() const { return outer; }

  /// False if absent.
  bool flag(StringRef key) { return (*this)[key].booleanOr(false); }
  /// 0 if absent.
  int64_t count(StringRef key, int64_t max = limits::dimension);
  std::optional<double> positive(StringRef key);
  /// A required size, which is recorded among the model's dims.
  int64_t dimension(StringRef key, int64_t max = limits::dimension);
  /// As above, but `absent` if there is none.
  int64_t dimensionOr(StringRef key, int64_t absent);
  /// Fails at `key` if the product is too large for a dimension.
  int64_t multiply(StringRef key, int64_t a, int64_t b);
  /// Fails at `key` unless `divisor` divides `size`, which is the number of
  /// `what`.
  void requireDivisor(StringRef key, int64_t divisor, int64_t size,
                      StringRef what);
  /// Records a fault at the key, wherever its value came from.
  void fail(StringRef key, const Twine &cause);
  /// The items of a list that has one for each layer; none if absent.
  std::vector<Field> perLayer(StringRef key, int64_t layers);

  int64_t record(StringRef name, int64_t size) {
    return dims[name.str()] = size;
  }
  const std::map<std::string, int64_t> &getDims() const { return dims; }

  void assume(const Twine &assumption);
  /// For what may make the figures wrong.
  void warn(const Twine &warning);
  /// Warns of the keys of `table` that match nothing in the architecture's
  /// `list`.
  void warnOfOtherKeys(const Field &table, StringRef list);
  bool isGeneric() const { return architecture.isGeneric(); }
  /// Those made so far, and then the defaults taken.
  std::vector<std::string> getAssumptions() const;
  /// Those given so far, and then the keys never read.
  std::vector<std::string> getWarnings() const;

private:
  Field find(const Field &table, StringRef key);

  Field outer, text;
  const Architecture &architecture;
  llvm::StringSet<> readKeys;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::string> defaultsTaken;
  std::vector<std::string> assumptions, warnings;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_H
