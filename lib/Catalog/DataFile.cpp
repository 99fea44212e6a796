//===- DataFile.cpp - A TOML file, built in or a user's -------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// A built-in file is read from its copy in JSON. llvm::json::parse would copy
// a list's items deeply each time that the list grows, whereas simdjson knows
// the length in advance.
//
//===----------------------------------------------------------------------===//

#include "DataFile.h"

#include <simdjson.h>

using namespace rlx;
namespace dom = simdjson::dom;
namespace json = llvm::json;

static json::Value convert(dom::element element) {
  if (std::string_view text; !element.get(text))
    return std::string(text);
  if (dom::object members; !element.get(members)) {
    json::Object object;
    for (auto [key, member] : members)
      object.try_emplace(std::string(key), convert(member));
    return object;
  }
  if (dom::array items; !element.get(items)) {
    json::Array array;
    array.reserve(items.size());
    for (dom::element item : items)
      array.push_back(convert(item));
    return array;
  }
  if (int64_t integer = 0; !element.get(integer))
    return integer;
  if (double number = 0; !element.get(number))
    return number;
  if (bool flag = false; !element.get(flag))
    return flag;
  return nullptr;
}

Expected<std::unique_ptr<Document>> rlx::parseDataFile(TextFile file,
                                                       StringRef schema) {
  if (file.json.empty())
    return Document::parseToml(std::move(file), schema);

  dom::parser parser;
  dom::element root;
  if (simdjson::error_code error =
          parser.parse(file.json.data(), file.json.size()).get(root))
    return inputError(file.path, simdjson::error_message(error));

  // Only a fault needs the TOML, for its line and column.
  auto report = [file = std::move(file),
                 schema = schema.str()](StringRef path, const Twine &cause) {
    auto toml = Document::parseToml(file, schema);
    return toml ? (*toml)->errorAt(path, cause) : toml.takeError();
  };
  return Document::fromValue(convert(root), std::move(report));
}
