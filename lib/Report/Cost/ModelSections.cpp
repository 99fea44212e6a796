//===- ModelSections.cpp - What every report says of a model --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ModelSections.h"
#include "Support/Numbers.h"

using namespace rlx;

std::string rlx::nameLayout(Parallelism sizes, StringRef between) {
  std::string name =
      ("tp=" + Twine(sizes.tp) + between + "ep=" + Twine(sizes.ep)).str();
  return sizes.dp > 1 ? (name + between + "dp=" + Twine(sizes.dp)).str() : name;
}

Table rlx::tabulateModel(const ModelInfo &model) {
  Table table{{"property", "value"}};
  auto add = [&](const char *name, const std::string &value) {
    if (!value.empty())
      table.rows.push_back({name, value});
  };
  add("name", model.name);
  add("model type", model.type);
  add("layers", joinPairs(model.blocks, " × "));
  add("dims", joinPairs(model.dims, "="));
  if (!model.parallelism.isSingleRank())
    add("one rank of", nameLayout(model.parallelism));
  return table;
}

void rlx::addWarnings(Page &page, const ModelInfo &model) {
  constexpr size_t mostShown = 5;
  if (model.warnings.empty() || model.isProvisional())
    return;
  List list;
  llvm::append_range(list.items,
                     ArrayRef(model.warnings).take_front(mostShown));
  if (model.warnings.size() > mostShown)
    list.items.emplace_back("And " +
                            std::to_string(model.warnings.size() - mostShown) +
                            " more, under Assumptions.");
  page.emplace_back(Paragraph{strong("The import may be wrong:")});
  page.emplace_back(std::move(list));
}

void rlx::addTowers(Page &page, const ModelInfo &model) {
  std::vector<std::string> towers;
  for (const Tower &tower : model.towers)
    towers.push_back(
        "the " + tower.name + " tower, whose " +
        (tower.bytes ? rounded(*tower.bytes / 1e9) + " GB count towards memory"
                     : "weights are not counted"));
  if (!towers.empty())
    page.emplace_back(
        Paragraph{strong("Left out:") + " " + llvm::join(towers, "; ") + "."});
}

Text rlx::adviseOnMisfit(const Misfit &misfit) {
  if (misfit.smallestTp)
    return " That takes at least " +
           code("tp=" + std::to_string(*misfit.smallestTp)) + ".";
  if (!misfit.wasResharded)
    return {};
  return " No " + code("tp") + " that divides the model is enough at this " +
         code("ep") + ".";
}

void rlx::writeModel(JsonWriter &json, const ModelInfo &model) {
  json.field("name", model.name);
  json.field("type", model.type);
  json.table("blocks", model.blocks);
  json.table("dims", model.dims);
  json.field("tp", model.parallelism.tp);
  json.field("ep", model.parallelism.ep);
  json.field("dp", model.parallelism.dp);
  json.list("assumptions", model.assumptions);
  json.list("warnings", model.warnings);
  json.objects("towers", model.towers,
               [](JsonWriter &json, const Tower &tower) {
                 json.field("name", tower.name);
                 json.field("weight_bytes", tower.bytes);
               });
}
