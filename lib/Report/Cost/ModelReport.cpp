//===- ModelReport.cpp - A model's sizes, written out ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/ModelReport.h"

#include "EngineSections.h"
#include "ModelSections.h"
#include "Provisional.h"
#include "Report/Page/Phrases.h"
#include "Support/Numbers.h"

using namespace rlx;

static std::vector<std::string> listAssumptions(const Fit &fit) {
  std::vector<std::string> all = fit.model.warnings;
  llvm::append_range(all, fit.model.assumptions);
  if (fit.footprint.hasCopies)
    all.emplace_back(
        "A tied weight is used in two formats, so its bytes count twice.");
  if (fit.footprint.confirmsBytes)
    all.emplace_back("The weights are counted from the checkpoint's tensors.");
  if (auto trained = fit.model.dims.find("max_position_embeddings");
      trained != fit.model.dims.end())
    all.push_back("The model is made for contexts of up to " +
                  std::to_string(trained->second) +
                  " tokens, however much memory there is.");
  all.emplace_back(
      "Memory counts the text decoder's weights with their scales, any vision "
      "or audio tower of known size, and each sequence's KV cache and "
      "recurrent state. It does not count activations, an engine's workspace "
      "or a draft head. A GB is 10^9 bytes.");
  return all;
}

static Text describeCapacity(const Fit &fit) {
  return " in the " + Text(shortest(fit.capacityBytes / 1e9)) + " GB of " +
         code(fit.device->name) + ": ";
}

static Text describeFit(const Fit &fit) {
  const Footprint &footprint = fit.footprint;
  Text text = strong(fit.fits(fit.rows) ? "Fits" : "Does not fit") +
              describeCapacity(fit) + std::to_string(fit.rows) + " × " +
              std::to_string(fit.context) + " tokens need " +
              gigabytes(footprint.getBytes(fit.rows, fit.context), 2) +
              ", of which " + gigabytes(footprint.getBytes(0, 0), 2) +
              " are weights.";
  if (fit.misfit)
    text += adviseOnMisfit(*fit.misfit);
  auto limit = [](std::optional<int64_t> count) {
    return count ? std::to_string(*count) : "unlimited";
  };
  return text + " By memory alone, the largest batch at this context is " +
         limit(fit.maxRows) + ", and the longest context at this batch is " +
         limit(fit.maxContext) + ".";
}

/// For a model of which at most the weights are known.
static Text describeDoubt(const Fit &fit, Certainty certainty) {
  std::string weights = gigabytes(fit.footprint.getBytes(0, 0), 2);
  if (fit.misfit)
    return strong("Does not fit") + describeCapacity(fit) +
           "the weights alone take " + weights + "." +
           adviseOnMisfit(*fit.misfit);
  Text text = strong("RLX cannot tell") + " how much memory this model needs";
  if (!fit.footprint.foundWeights)
    return text +
           ", because it did not find the weights. It counts constants "
           "and " +
           code("rlx.param") + " ops, but not plain arguments.";
  text += ", because it has " + countQuestions(fit.model.open) + ".";
  if (certainty == Certainty::Weights)
    return text + " The weights take " + weights + ".";
  return text +
         " With the checkpoint's safetensors files beside the config, it "
         "can count the weights.";
}

static std::vector<Text> tabulateSizes(Text name, Text count, Text format,
                                       const Sizes &sizes, int64_t context) {
  std::vector<Text> cells{std::move(name), std::move(count), std::move(format)};
  for (double size :
       {sizes.parameters, sizes.activeParameters, sizes.weightBytes,
        sizes.getKvBytesPerToken(),
        sizes.getSequenceBytes(context) - sizes.stateBytes, sizes.stateBytes})
    cells.emplace_back(size == 0 ? "" : shortest(size));
  return cells;
}

static void addAllSizes(Page &page, const Fit &fit) {
  Table batches{{numeric("sequences"), numeric("memory"), "fits"}};
  for (int64_t rows : fit.batches)
    batches.rows.push_back(
        {std::to_string(rows),
         gigabytes(fit.footprint.getBytes(rows, fit.context), 2),
         fit.fits(rows) ? "yes" : "no"});
  page.emplace_back(std::move(batches));

  Table sizes{{"site", numeric("count"), "format", numeric("parameters"),
               numeric("active"), numeric("weight bytes"),
               numeric("KV bytes per token"),
               numeric("KV cache bytes per sequence"),
               numeric("state bytes per sequence")}};
  sizes.rows.push_back(
      tabulateSizes(strong("total"), "", "", fit.footprint.total, fit.context));
  for (const SiteSizes &site : fit.footprint.sites)
    sizes.rows.push_back(tabulateSizes(code(site.name),
                                       std::to_string(site.count), site.format,
                                       site, fit.context));
  if (fit.footprint.draft)
    sizes.rows.push_back(tabulateSizes("draft, not in the total", "", "",
                                       *fit.footprint.draft, fit.context));
  addTable(page, 2, "Sizes", std::move(sizes));
}

static Table tabulateWeights(const Fit &fit) {
  Table table{{"site", numeric("parameters"), numeric("weight bytes")}};
  bool knowsParameters =
      fit.footprint.confirmsParameters || !fit.model.open.doubtsGraph();
  auto add = [&](Text name, const Sizes &sizes) {
    if (sizes.weightBytes > 0)
      table.rows.push_back(
          {std::move(name),
           knowsParameters ? shortest(sizes.parameters) : "unknown",
           shortest(sizes.weightBytes)});
  };
  add(strong("total"), fit.footprint.total);
  for (const SiteSizes &site : fit.footprint.sites)
    add(code(site.name), site);
  return table;
}

Page rlx::layOut(const Fit &fit) {
  Certainty certainty = getCertainty(fit.model, fit.footprint);
  Page page{makeTitle("Model: " + fit.model.name, fit.model.isProvisional()),
            Paragraph{certainty == Certainty::All
                          ? describeFit(fit)
                          : describeDoubt(fit, certainty)}};
  if (fit.engine)
    page.emplace_back(
        Paragraph{describeEngineFit(*fit.engine, certainty == Certainty::All)});
  addTowers(page, fit.model);
  addWarnings(page, fit.model);
  addOpenQuestions(page, 2, fit.model.open);
  if (certainty == Certainty::All)
    addAllSizes(page, fit);
  else if (certainty == Certainty::Weights)
    addTable(page, 2, "Sizes", tabulateWeights(fit));
  if (fit.engine)
    addEngineRules(page, fit.engine->library, fit.engine->state);
  addTable(page, 2, "Model", tabulateModel(fit.model));
  addList(page, "Assumptions", listAssumptions(fit));
  return page;
}

static void writeSizes(JsonWriter &json, const Sizes &sizes, int64_t context) {
  json.field("parameters", sizes.parameters);
  json.field("active_parameters", sizes.activeParameters);
  json.field("weight_bytes", sizes.weightBytes);
  json.field("kv_bytes_per_token", sizes.getKvBytesPerToken());
  json.field("kv_bytes_per_sequence", sizes.getKvBytes(context));
  json.field("index_bytes_per_sequence",
             sizes.indexBytesPerToken * static_cast<double>(context));
  json.field("state_bytes_per_sequence", sizes.stateBytes);
}

void rlx::writeJson(const Fit &fit, llvm::raw_ostream &os) {
  const Footprint &footprint = fit.footprint;
  writeDocument(os, "rlx.model/1", [&](JsonWriter &json) {
    writeOpenQuestions(json, fit.model.open);
    json.attributeObject("model", [&] { writeModel(json, fit.model); });
    writeSizes(json, footprint.total, fit.context);
    json.attributeObject("confirmed", [&] {
      json.field("parameters", footprint.confirmsParameters);
      json.field("weight_bytes", footprint.confirmsBytes);
    });
    json.field("device", fit.device->name);
    json.field("capacity_bytes", fit.capacityBytes);
    json.field("rows", fit.rows);
    json.field("context", fit.context);
    json.field("fits", fit.fits(fit.rows));
    json.field("max_rows", fit.maxRows);
    json.field("max_context", fit.maxContext);
    json.field("smallest_tp",
               fit.misfit ? fit.misfit->smallestTp : std::nullopt);
    if (fit.engine)
      json.attributeObject("engine",
                           [&] { writeEngineFit(json, *fit.engine); });
    json.objects("batches", fit.batches, [&](JsonWriter &, int64_t rows) {
      json.field("rows", rows);
      json.field("memory_bytes", footprint.getBytes(rows, fit.context));
      json.field("fits", fit.fits(rows));
    });
    json.objects("sites", footprint.sites,
                 [&](JsonWriter &, const SiteSizes &site) {
                   json.field("site", site.name);
                   json.field("count", site.count);
                   json.field("format", site.format);
                   writeSizes(json, site, fit.context);
                 });
    if (footprint.draft)
      json.attributeObject(
          "draft", [&] { writeSizes(json, *footprint.draft, fit.context); });
    else
      json.field("draft", nullptr);
    json.list("assumptions", listAssumptions(fit));
  });
}
