//===- Architecture.cpp - What differs between model types ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Architecture.h"

#include "Catalog/DataFile.h"
#include "Rlx/Catalog/Builtin.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <set>

using namespace rlx;

static constexpr StringRef builtinFolder = "architectures";
static constexpr StringRef baseName = "base";

ArchitectureFiles::ArchitectureFiles(StringRef checkpointFolder)
    : folders{checkpointFolder.empty() ? "." : checkpointFolder.str()} {
  std::string path =
      llvm::sys::Process::GetEnv("RLX_ARCHITECTURE_PATH").value_or("");
  for (StringRef folder : llvm::split(path, ':'))
    if (!folder.empty())
      folders.push_back(folder.str());
}

std::optional<std::string>
ArchitectureFiles::findType(StringRef modelType) const {
  if (modelType.empty() || modelType.contains('/') || modelType == baseName ||
      modelType == genericName)
    return std::nullopt;
  // A wrapper and its text model share a file.
  StringRef wrapper = modelType;
  wrapper.consume_back("_text");
  for (StringRef name : {modelType, wrapper})
    if (llvm::is_contained(getBuiltinNames(builtinFolder), name) ||
        isUsers(name))
      return name.str();
  return std::nullopt;
}

bool ArchitectureFiles::isUsers(StringRef name) const {
  return llvm::any_of(folders, [&](const std::string &folder) {
    return llvm::sys::fs::exists(folder + "/" + name + ".toml");
  });
}

bool rlx::isClassOf(StringRef className, StringRef modelType) {
  auto squash = [](StringRef name) {
    std::string letters = name.lower();
    llvm::erase_if(letters, [](char c) { return c == '_' || c == '-'; });
    return letters;
  };
  return squash(className.split("For").first.split("LMHead").first) ==
         squash(modelType);
}

std::optional<std::string> ArchitectureFiles::findClass(StringRef className) {
  for (StringRef name : getBuiltinNames(builtinFolder))
    if (isClassOf(className, name) && name != baseName)
      return name.str();
  return std::nullopt;
}

std::optional<std::string> ArchitectureFiles::findUntyped(StringRef className) {
  std::unique_ptr<Document> base =
      parseBuiltinFile(builtinFolder, baseName, "rlx.architecture/1");
  Field type = base->root()["untyped_classes"][className];
  return type ? std::optional(type.text().str()) : std::nullopt;
}

/// The first file of that name that is not in `used`, so that a user's file can
/// extend the built-in one that it hides.
static Expected<std::optional<TextFile>> openNext(StringRef name,
                                                  ArrayRef<std::string> folders,
                                                  llvm::StringSet<> &used) {
  for (const std::string &folder : folders)
    if (std::string path = folder + "/" + name.str() + ".toml";
        llvm::sys::fs::exists(path) && used.insert(path).second)
      return readTextFile(path);
  return used.insert(name).second ? getBuiltinFile(builtinFolder, name)
                                  : std::nullopt;
}

Expected<Architecture> Architecture::load(StringRef name,
                                          const ArchitectureFiles &files) {
  Architecture architecture;
  llvm::StringSet<> used;
  while (!name.empty()) {
    std::optional<TextFile> file;
    if (Error error = openNext(name,
                               name == baseName ? ArrayRef<std::string>()
                                                : ArrayRef(files.folders),
                               used)
                          .moveInto(file))
      return error;
    if (!file) {
      architecture.documents.back()->root()["extends"].fail(
          files.isUsers(name) ||
                  llvm::is_contained(getBuiltinNames(builtinFolder), name)
              ? "the files extend each other"
              : unknownName("model type", name,
                            getBuiltinNames(builtinFolder)));
      break;
    }
    auto document = parseDataFile(std::move(*file), "rlx.architecture/1");
    if (!document)
      return document.takeError();
    Field root =
        architecture.documents.emplace_back(std::move(*document))->root();
    root.allowKeys({"schema",
                    "extends",
                    "source",
                    "keys",
                    "reads_all_keys",
                    "inert_keys",
                    "defaults",
                    "fixed",
                    "spellings",
                    "modules",
                    "transposed",
                    "inert_tensors",
                    "wrapper_ties",
                    "mislabelled_as",
                    "encoder_types",
                    "quantization_keys",
                    "rope_keys",
                    "layer_keys",
                    "wrapper_keys",
                    "usually_on",
                    "inert_values",
                    "block_keys",
                    "inert_modules",
                    "towers",
                    "classes",
                    "guesses",
                    "assumptions",
                    "quantizer_keys",
                    "inert_draft_tensors",
                    "untyped_classes",
                    "renames",
                    "derived",
                    "expects",
                    "layer_kinds",
                    "module_parts",
                    "blocks"});

    architecture.readsAllKeys |= root["reads_all_keys"].booleanOr(false);
    for (const Field &key : root["keys"].items())
      architecture.keys.insert(key.text());
    architecture.keys.insert_range(root["defaults"].keys());
    architecture.formulas |=
        root["derived"] || root["module_parts"] || root["blocks"];
    name = name == baseName ? "" : root["extends"].textOr(baseName);
  }
  if (Error error = architecture.takeError())
    return error;
  return architecture;
}

void Architecture::refine(std::unique_ptr<Document> document) {
  keys.insert_range(readTexts(document->root()["keys"].items()));
  keys.insert_range(document->root()["defaults"].keys());
  documents.insert(documents.begin(), std::move(document));
}

Field Architecture::lookUp(StringRef key) const {
  for (const auto &document : llvm::drop_end(documents))
    if (Field field = document->root()[key])
      return field;
  return documents.back()->root()[key];
}

Field Architecture::lookUp(StringRef table, StringRef key) const {
  for (const auto &document : documents)
    if (Field field = document->root()[table][key])
      return field;
  return documents.front()->root()[table][key];
}

std::vector<Field> Architecture::getLists(StringRef key) const {
  std::vector<Field> lists;
  auto [name, member] = key.split('.');
  for (const auto &document : documents) {
    Field list = document->root()[name];
    lists.push_back(member.empty() ? list : list[member]);
  }
  return lists;
}

std::vector<StringRef> Architecture::getKeys(StringRef table) const {
  std::set<StringRef> all;
  for (const auto &document : documents)
    for (StringRef key : document->root()[table].keys())
      all.insert(key);
  return {all.begin(), all.end()};
}

Field Architecture::findFormula(StringRef key) const {
  for (const auto &document :
       ArrayRef(documents).take_front(formulas ? documents.size() : 0)) {
    if (document->root()["fixed"][key])
      break;
    if (Field formula = document->root()["derived"][key])
      return formula;
  }
  return documents.front()->root().ignored();
}

Error Architecture::takeError() {
  for (const auto &document : documents)
    if (Error error = document->takeError())
      return error;
  return Error::success();
}
