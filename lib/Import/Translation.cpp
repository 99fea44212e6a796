//===- Translation.cpp - Another kind of model, as a config.json ----------===//
// SPDX-License-Identifier: Apache-2.0

#include "Translation.h"

using namespace mlir;
using namespace rlx;
namespace json = llvm::json;

static json::Object &getTable(json::Object &parent, StringRef key) {
  return *parent.try_emplace(key.str(), json::Object())
              .first->second.getAsObject();
}

void Translation::set(StringRef key, json::Value value, StringRef origin) {
  config[key.str()] = std::move(value);
  origins[key] = origin;
  // Some model types know the key by another name.
  getTable(architecture, "spellings")[key.str()] = key.str();
}

void Translation::copy(StringRef key, const Field &source) {
  if (source)
    set(key, source.copy(), source.getPath());
  else
    origins.try_emplace(key, source.getPath());
}

void Translation::refine(const Field &table) {
  for (StringRef name : {"defaults", "fixed", "modules", "towers"})
    for (StringRef key : table[name].keys())
      getTable(architecture, name)[key.str()] = table[name][key].copy();
  for (StringRef name : {"assumptions", "inert_keys", "inert_tensors", "keys",
                         "transposed", "usually_on"}) {
    if (!table[name])
      continue;
    json::Array &list = *architecture.try_emplace(name, json::Array())
                             .first->second.getAsArray();
    for (const Field &item : table[name].items())
      list.push_back(item.copy());
  }
}

std::unique_ptr<Document> Translation::takeConfig(const Document &source) {
  auto report = [&source, origins = origins](StringRef path,
                                             const Twine &cause) {
    for (StringRef key = path; !key.empty();) {
      if (auto found = origins.find(key); found != origins.end())
        return source.errorAt((found->second + path.substr(key.size())).str(),
                              cause);
      size_t last = key.find_last_of(".[");
      key = key.take_front(last == StringRef::npos ? 0 : last);
    }
    return source.errorAt(path, cause);
  };
  return Document::fromValue(std::move(config), std::move(report));
}

std::unique_ptr<Document> Translation::takeArchitecture() {
  return Document::fromValue(
      std::move(architecture), [](StringRef path, const Twine &cause) {
        return inputError("<built-in>", path + ": " + cause);
      });
}

void Translation::checkQueryScale(ModuleOp module, Findings &found) const {
  if (queryScaleKey.empty() ||
      module.walk([](PositionScaleOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return;
  found.ask({QuestionKind::Key,
             queryScaleKey,
             queryScaleKey + " scales the queries by their position, which "
                             "the graph leaves out.",
             "attention",
             {"attn.attend"}});
}
