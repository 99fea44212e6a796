//===- ModuleMap.h - The modules that a config's lists name ---------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_QUANTIZATION_MODULEMAP_H
#define RLX_LIB_IMPORT_QUANTIZATION_MODULEMAP_H

#include "Rlx/Support/Document.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Regex.h"

namespace rlx {

/// The name that a tensor or module has in the text model alone: without the
/// prefix of a multimodal wrapper, and with `model.` for the trunk.
std::string getCanonicalName(StringRef name);

/// What the names of one weight in all layers and experts have in common.
std::string withoutDigits(StringRef name);

struct LayerAndModule {
  std::optional<int64_t> layer;
  /// What follows the layer's number; without a layer, what follows the trunk.
  StringRef module;
};
LayerAndModule splitAtLayer(StringRef name);

/// How an entry names modules. Under each rule, one that starts with `re:` is a
/// regular expression that must match at the start of a name.
enum class Matching : uint8_t {
  /// A run of whole dotted parts (`mlp.gate` is not `mlp.gate_proj`), or a glob
  /// that matches the module or a parent.
  Parts,
  /// As above, or a regular expression if it cannot be meant as a glob.
  PartsOrExpression,
  /// The whole name, so that a parent's name means nothing.
  WholeName,
  /// The whole name, or a glob that matches all of it.
  WholeGlob,
  /// Any text within the name.
  Substring,
  /// A regular expression at the start of the name, or the text at its end.
  EitherEnd,
  /// As above, but of the name of the module's weight.
  EitherEndOfWeight,
};

/// Maps modules to numbers. A look-up does not grow with the number of layers
/// that are listed.
class ModuleMap {
public:
  ModuleMap() = default;
  explicit ModuleMap(Matching rule) : rule(rule) {}
  Matching getRule() const { return rule; }

  /// Faults are put at `place`. An `alias` is another spelling of the last
  /// entry.
  void add(StringRef entry, const Field &place, unsigned value = 0,
           bool isAlias = false);
  void addList(const Field &list, unsigned value = 0);

  /// Takes a canonical name. A name wins over a pattern, and a longer name over
  /// a shorter.
  std::optional<unsigned> find(StringRef module) const;
  /// As `find`, but if only patterns match, each in the order it was added.
  SmallVector<unsigned> findAll(StringRef module) const;
  bool contains(StringRef module) const { return find(module).has_value(); }
  /// Whether an entry is this very name.
  bool hasName(StringRef module) const { return names.contains(module); }
  bool empty() const { return names.empty() && patterns.empty(); }
  /// False if all experts of a layer are surely treated alike.
  bool mayTellExpertsApart() const { return namesSingleExperts; }

  /// Notes every entry that matches this module.
  void markMatches(StringRef module);
  /// Takes the entries for which `isExempt` holds as matched.
  void exempt(llvm::function_ref<bool(StringRef)> isExempt);
  /// The entries that have matched nothing, as they were added.
  std::vector<StringRef> listUnmatched() const;

private:
  struct Entry {
    unsigned value = 0;
    /// Into `spellings` and `unmatched`.
    unsigned index = 0;
  };
  struct Pattern {
    bool matches(StringRef module, Matching rule) const;

    /// On the heap, because `glob` points into it.
    std::unique_ptr<std::string> text;
    std::optional<llvm::GlobPattern> glob;
    std::optional<llvm::Regex> expression, exception;
    Entry entry;
  };
  using Filter = llvm::function_ref<bool(Entry)>;

  /// The longest first.
  SmallVector<Entry> matchNames(StringRef module) const;
  /// Tries only the entries that `count`.
  SmallVector<Entry> matchPatterns(StringRef module, Filter counts) const;
  SmallVector<std::string> listAliases(StringRef module) const;

  Matching rule = Matching::Parts;
  std::vector<std::string> spellings;
  llvm::BitVector unmatched;
  llvm::StringMap<Entry> names;
  /// By the digits with which the layer number must start.
  llvm::StringMap<std::vector<Pattern>> patterns;
  bool namesSingleExperts = false;
  bool hasWrappedPatterns = false;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_QUANTIZATION_MODULEMAP_H
