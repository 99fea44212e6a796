//===- Architecture.h - What differs between model types ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_CONFIG_ARCHITECTURE_H
#define RLX_LIB_IMPORT_CONFIG_ARCHITECTURE_H

#include "Rlx/Support/Document.h"
#include "llvm/ADT/StringSet.h"

namespace rlx {

/// The file that reads a model type which has none of its own.
inline constexpr StringRef genericName = "generic";

/// Whether a class such as `LlamaForCausalLM` is named after the type.
bool isClassOf(StringRef className, StringRef modelType);

/// Where the `<model_type>.toml` files are: the checkpoint's folder, those of
/// RLX_ARCHITECTURE_PATH, and then data/architectures.
class ArchitectureFiles {
public:
  explicit ArchitectureFiles(StringRef checkpointFolder);

  /// The name of the file for a `model_type`, if there is one.
  std::optional<std::string> findType(StringRef modelType) const;
  /// Whether the user has a file of this name.
  bool isUsers(StringRef name) const;
  /// The built-in type that a class such as `LlamaForCausalLM` belongs to.
  static std::optional<std::string> findClass(StringRef className);

  /// The built-in type whose configs may name nothing but this class.
  static std::optional<std::string> findUntyped(StringRef className);

private:
  friend class Architecture;
  std::vector<std::string> folders;
};

/// One model type's file, over the files that it extends.
/// docs/reference/architecture-files.md describes them.
class Architecture {
public:
  static Expected<Architecture> load(StringRef name,
                                     const ArchitectureFiles &files);

  /// Puts a document of the same form over all the files.
  void refine(std::unique_ptr<Document> document);

  /// The top-level key in the most specific file that has it.
  Field lookUp(StringRef key) const;
  /// The entry of `[table]` in the most specific file that has it.
  Field lookUp(StringRef table, StringRef key) const;
  /// The list `key` or `table.key` in each of the files.
  std::vector<Field> getLists(StringRef key) const;

  /// The keys of `[table]` in any of the files, sorted.
  std::vector<StringRef> getKeys(StringRef table) const;

  /// The entry of `[derived]`, unless a more specific file fixes the key.
  Field findFormula(StringRef key) const;
  /// Without formulas, layers of one type are all alike.
  bool hasFormulas() const { return formulas; }
  /// Whether the modelling code reads this key of a config.
  bool reads(StringRef key) const { return readsAllKeys || keys.contains(key); }
  bool isGeneric() const { return readsAllKeys; }

  Error takeError();

private:
  /// Most specific first.
  std::vector<std::unique_ptr<Document>> documents;
  llvm::StringSet<> keys;
  bool readsAllKeys = false;
  bool formulas = false;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_CONFIG_ARCHITECTURE_H
