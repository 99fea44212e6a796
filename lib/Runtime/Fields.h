//===- Fields.h - What the stored formats have in common ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_FIELDS_H
#define RLX_LIB_RUNTIME_FIELDS_H

#include "Rlx/Support/Document.h"
#include "Rlx/Support/Step.h"
#include "llvm/Support/Path.h"

namespace rlx {

/// Reads a file of one of these `schemas` with `read`, which takes its root.
template <typename Read>
auto readVersioned(StringRef path, ArrayRef<StringRef> schemas, Read read)
    -> Expected<std::invoke_result_t<Read, Field>> {
  Expected<std::unique_ptr<Document>> document = Document::readJson(path);
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  if (!llvm::is_contained(schemas, root["schema"].textOr("")))
    root["schema"].expected("\"" + llvm::join(schemas, "\" or \"") +
                            "\", which this build reads");
  auto result = read(root);
  if (Error error = (*document)->takeError())
    return error;
  return result;
}

/// The text of such a file. `write` adds the keys after `schema`.
inline std::string
printVersioned(StringRef schema,
               llvm::function_ref<void(llvm::json::OStream &)> write) {
  std::string text;
  llvm::raw_string_ostream os(text);
  llvm::json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("schema", schema);
    write(json);
  });
  return text + "\n";
}

inline Step readStep(const Field &table) {
  return {static_cast<Mode>(table["mode"].choice(getModeNames())),
          table["rows"].integer(1, limits::rows),
          table["sequences"].integer(1, limits::rows),
          table["context"].integer(1, limits::context)};
}

/// As `items`, but the list must be there.
inline std::vector<Field> readList(const Field &field) {
  if (!field)
    field.expected("a list");
  return field.items();
}

/// Of something inside the bundle's folder.
inline std::string readRelativePath(const Field &field) {
  namespace path = llvm::sys::path;
  StringRef text = field.text();
  if (text.empty() || path::is_absolute(text) ||
      std::find(path::begin(text), path::end(text), "..") != path::end(text))
    field.expected("a path within the bundle");
  return text.str();
}

} // namespace rlx

#endif // RLX_LIB_RUNTIME_FIELDS_H
