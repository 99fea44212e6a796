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

/// Maps modules to numbers. An entry is a run of whole dotted parts of a name
/// (`mlp.gate` is not `mlp.gate_proj`), a glob, or a regular expression after
/// `re:`. A look-up does not grow with the number of layers that are listed.
class ModuleMap {
public:
  /// Faults are put at `place`. An `alias` is another spelling of the last
  /// entry.
  void add(StringRef entry, const Field &place, unsigned value = 0,
           bool isAlias = false);
  void addList(const Field &list, unsigned value = 0);

  /// Takes a canonical name. A name wins over a pattern, and a longer name over
  /// a shorter.
  std::optional<unsigned> find(StringRef module) const;
  bool contains(StringRef module) const { return find(module).has_value(); }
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
    bool matches(StringRef module) const;

    /// On the heap, because `glob` points into it.
    std::unique_ptr<std::string> text;
    std::optional<llvm::GlobPattern> glob;
    std::optional<llvm::Regex> expression, exception;
    Entry entry;
  };
  using Filter = llvm::function_ref<bool(Entry)>;

  std::optional<Entry> findEntry(StringRef module, Filter counts) const;
  std::optional<Entry> findSpelling(StringRef module, Filter counts) const;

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
