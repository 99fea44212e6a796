//===- Architecture.cpp - What differs between model types ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Architecture.h"

#include "Rlx/Catalog/Builtin.h"

using namespace rlx;

static constexpr StringRef folder = "architectures";
static constexpr StringRef baseName = "generic";

std::vector<StringRef> Architecture::getModelTypes() {
  std::vector<StringRef> names = getBuiltinNames(folder);
  llvm::erase(names, baseName);
  return names;
}

Expected<Architecture> Architecture::load(StringRef modelType) {
  Architecture architecture;
  for (StringRef name = modelType; !name.empty();) {
    std::optional<TextFile> file = getBuiltinFile(folder, name);
    if (!file)
      return llvm::createStringError(
          unknownName("model type", name, getModelTypes()));
    auto document = Document::parseToml(std::move(*file), "rlx.architecture/1");
    if (!document)
      return document.takeError();
    Field root = (*document)->root();
    root.allowKeys({"schema", "extends", "source", "defaults", "fixed",
                    "aliases", "modules", "inert_keys"});
    for (const Field &key : root["inert_keys"].items())
      architecture.inertKeys.insert(key.text());
    name = root["extends"].textOr(name == baseName ? "" : baseName);
    architecture.documents.push_back(std::move(*document));
  }
  return architecture;
}

Field Architecture::lookUp(StringRef table, StringRef key) const {
  for (const auto &document : llvm::drop_end(documents))
    if (Field field = document->root()[table][key])
      return field;
  return documents.back()->root()[table][key];
}

Error Architecture::takeError() {
  for (const auto &document : documents)
    if (Error error = document->takeError())
      return error;
  return Error::success();
}
