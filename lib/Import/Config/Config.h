//===- Config.h - A config.json, read as its model type reads it ----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_CONFIG_H
#define RLX_LIB_IMPORT_CONFIG_CONFIG_H

#include "Architecture.h"
#include "KeyHints.h"
#include "Rlx/Support/Limits.h"
#include "Support/Expression/Expression.h"

#include <map>

namespace rlx {

/// Resolves keys through an architecture, and remembers what it assumed and
/// what nobody asked for.
class Config {
public:
  /// `outer` is the whole file, and `text` the text decoder's table in it. A
  /// config `isGuessed` if its model type has no architecture file.
  Config(Field outer, Field text, const Architecture &architecture,
         bool isGuessed)
      : outer(std::move(outer)), text(std::move(text)),
        architecture(architecture), guessed(isGuessed) {}

  /// The value that the modelling code fixes or derives; else, if that code
  /// reads the key, the file's in any of its spellings; else the model type's
  /// default. Null is the same as absent.
  Field operator[](StringRef key);
  /// As above, for a key whose null means "none" rather than "the default".
  Field nullable(StringRef key);
  /// As `operator[]`, but a name that is not `isKnown` counts even where the
  /// model type ignores the key.
  Field choice(StringRef key, llvm::function_ref<bool(StringRef)> isKnown);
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

  /// What formulas know as `layer`, `layer_type` and `peers`.
  struct Layer {
    int64_t number;
    std::string type;
    /// The numbers of all layers of its type.
    Expression::Value peers;
  };
  /// Later keys are those of this layer, or of the whole model.
  void enterLayer(std::optional<Layer> entered);
  /// Later keys are those of this kind of block, which formulas know as
  /// `block`.
  void enterBlock(StringRef name);
  /// The value of a formula of the architecture, as if it were written at
  /// `place`. A number stands for itself.
  Field evaluate(const Field &formula, const Field &place);
  /// Raises a question for each entry of `[expects]` that does not hold.
  void checkExpectations();
  const Architecture &getArchitecture() const { return architecture; }

  /// Of a size that differs between layers, the largest is kept.
  int64_t record(StringRef name, int64_t size) {
    int64_t &kept = dims[name.str()];
    kept = layer ? std::max(kept, size) : size;
    return size;
  }
  const std::map<std::string, int64_t> &getDims() const { return dims; }

  bool isGeneric() const { return architecture.isGeneric(); }
  /// Whether `key` matches a pattern of the architecture's `list`.
  bool isListed(StringRef list, StringRef key) const {
    return GlobList(architecture.getLists(list)).matches(key);
  }
  bool isGuessed() const { return guessed; }

  void assume(const Twine &assumption) { findings.assume(assumption); }
  /// Raises a question about `key`, in the mechanism that its name suggests.
  void ask(QuestionKind kind, StringRef key, const Twine &detail);
  /// Raises a question about a value that names a `noun`, such as "activation".
  Unknown askOfValue(const Field &value, StringRef noun,
                     StringRef consequence = "");
  /// Raises one for each key of `table` that `isCandidate`, and that matches
  /// nothing in the architecture's `list`.
  void askOfOtherKeys(const Field &table, StringRef list,
                      llvm::function_ref<bool(StringRef)> isCandidate = {});
  /// Takes as read the keys of a kind of block that no layer has.
  void skipBlock(StringRef kind);
  /// Reads on as if the key at this path were absent, and raises a question.
  void setAside(const Field &field, StringRef cause);
  /// The numbers that nobody has read and whose names look like `key`.
  std::vector<Field> findLookalikes(StringRef key);
  /// The keys of the text decoder's table that nobody has read, less the inert.
  std::vector<Field> findUnread() const;
  /// Adds the defaults taken and the keys never read to the findings.
  void finish();

  const KeyHints &getHints() { return hints ? *hints : hints.emplace(); }
  /// The path of a field within the text decoder's table, less a last index.
  std::string nameKey(const Field &field) const;

  Findings findings;

private:
  Field find(const Field &table, StringRef key);
  Field orDefault(StringRef key, const Field &stated);
  /// Unset if there is no formula for the key, or if it gives None.
  std::optional<Field> derive(StringRef key);
  Expression::Value lookUpName(StringRef name);
  /// The first of a list of sizes, which only a guessed config may have.
  Field takeOne(const Field &size);
  /// Whether an unread key may switch something on or off.
  bool isNews(const Field &field) const;
  void askOfUnread(ArrayRef<Field> fields, const Field &table);

  Field outer, text;
  const Architecture &architecture;
  bool guessed;
  std::optional<KeyHints> hints;
  /// The paths of fields.
  llvm::StringSet<> readKeys, setAsideKeys;
  std::map<std::string, int64_t> dims;
  std::map<std::string, std::string> defaultsTaken;

  std::optional<Layer> layer;
  StringRef block;
  llvm::StringMap<Expression> parsed;
  /// Within this layer and block. A key that is being derived is unset.
  llvm::StringMap<std::optional<Field>> derived;
  int64_t depth = 0;
};

/// Whether a value switches nothing on.
inline bool isOff(const Field &field) {
  return !field ||
         llvm::is_contained({"false", "0", "[]", "{}"}, field.spelling());
}

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_CONFIG_H
