//===- EngineSections.cpp - What reports say of an engine's rules ---------===//
// SPDX-License-Identifier: Apache-2.0

#include "EngineSections.h"

#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"

using namespace rlx;

void rlx::addEngineRules(Page &page, StringRef library,
                         const EngineState &engine) {
  constexpr size_t mostSites = 2;
  Table table{{"rule", "sites", "source"}};
  for (const AppliedRule &rule : engine.rules)
    table.rows.push_back({rule.says, shortList(rule.sites, mostSites),
                          code(rule.sources.front())});
  if (!table.rows.empty())
    addTable(page, 2, "What " + Text(library) + " does as it loads the model",
             std::move(table));
}

void rlx::writeEngineState(JsonWriter &json, const EngineState &engine) {
  json.objects(
      "rules", engine.rules, [](JsonWriter &json, const AppliedRule &rule) {
        json.field("id", rule.id);
        json.field("says", rule.says);
        json.field("finding",
                   ruleFindingNames[llvm::to_underlying(rule.finding)]);
        json.list("sites", rule.sites);
        json.list("source", rule.sources);
      });
  json.table("settings", engine.settings);
  json.field("utilization", engine.utilization.value_or(1));
}

Text rlx::describeEngineFit(const EngineFit &engine, bool isCertain) {
  Text name = code(engine.library) + " " + engine.version, text;
  if (engine.starts) {
    text = name + " " + strong("starts");
    if (engine.kvBytesPerToken > 0)
      text += ", with about " + std::to_string(engine.kvTokens) +
              " tokens of cache at " + shortest(engine.kvBytesPerToken) +
              " bytes each";
    text += ".";
  } else if (!engine.obstacles.empty()) {
    text = name + " " + strong("does not start") + ". " +
           llvm::join(engine.obstacles, " ");
  } else {
    text = strong("RLX cannot tell") + " whether " + name + " starts.";
    std::string reasons;
    for (const AppliedRule &rule : engine.state.rules)
      if (rule.finding == RuleFinding::Doubts)
        reasons += " " + rule.says;
    if (reasons.empty() && isCertain)
      reasons = " Its manifest does not say what runs some of the model's ops "
                "on this GPU.";
    text += reasons;
  }
  if (!isCertain)
    return text;
  return text + " It may use " + percent(engine.state.utilization.value_or(1)) +
         " of the memory. Its weights take " +
         gigabytes(engine.weightBytes, 2) +
         (engine.reservedBytes > 0 ? ", and it reserves an estimated " +
                                         gigabytes(engine.reservedBytes, 2)
                                   : "") +
         (engine.freeBytes < 0
              ? ", which is " + gigabytes(-engine.freeBytes, 2) + " too much."
              : ", which leaves " + gigabytes(engine.freeBytes, 2) + ".");
}

void rlx::writeEngineFit(JsonWriter &json, const EngineFit &engine) {
  json.field("library", engine.library);
  json.field("version", engine.version);
  json.field("starts", engine.starts);
  json.list("obstacles", engine.obstacles);
  json.field("kv_tokens", engine.kvTokens);
  json.field("kv_bytes_per_token", engine.kvBytesPerToken);
  json.field("sequence_bytes", engine.sequenceBytes);
  json.field("page_tokens", engine.pageTokens);
  json.field("weight_bytes", engine.weightBytes);
  json.field("reserved_bytes", engine.reservedBytes);
  json.field("free_bytes", engine.freeBytes);
  writeEngineState(json, engine.state);
}
