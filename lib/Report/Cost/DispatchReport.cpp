//===- DispatchReport.cpp - Routes, written out ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Report/DispatchReport.h"

#include "Provisional.h"
#include "Rlx/Report/KernelDiagram.h"
#include "Support/JsonWriter.h"
#include "Support/Numbers.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace rlx;

static std::optional<double> getSpeedup(const Decision &decision) {
  if (!decision.speedup || !std::isfinite(*decision.speedup))
    return std::nullopt;
  return std::round(1e4 * *decision.speedup) / 1e4;
}

Page rlx::layOut(const Routes &routes) {
  const TuningCache &cache = routes.table->cache;
  Page page{
      makeTitle("Dispatch on " + routes.table->target.arch,
                !routes.open.empty()),
      Paragraph{llvm::formatv(
                    "Entries of the tuning cache: {0} applied, {1} skipped.",
                    cache.applied, cache.skips.size())
                    .str()}};
  addProvisionalNotice(page, routes.open);
  addOpenQuestions(page, 2, routes.open);
  Table table{{"op", "shape", "bucket", "choice", "origin", numeric("speedup"),
               "sites", "not taken"}};
  for (const Route &route : routes.routes) {
    auto [m, k, n] = route.workload.shape;
    std::optional<double> speedup = getSpeedup(route.decision);
    table.rows.push_back({code(route.workload.getOpToken()),
                          llvm::formatv("{0}x{1}x{2}", m, k, n).str(),
                          stringify(route.workload.getBucket()),
                          code(route.decision.choice.str()),
                          stringify(route.decision.origin),
                          speedup ? withDecimals(*speedup, 2) : "",
                          codeList(route.sites), route.decision.refusal});
  }
  addTable(page, 2, "Routes", std::move(table));
  Figure figure{"Variants", "Each diagram shows the unfused kernel of one "
                            "chosen variant, at the first shape that uses it."};
  for (const KernelSpec &spec : routes.specs)
    figure.views.push_back({spec.configuration.front().value,
                            [&spec] { return drawKernel(spec); }});
  if (!figure.views.empty())
    page.emplace_back(std::move(figure));
  return page;
}

static void writeRoute(JsonWriter &json, const Route &route) {
  const auto &[workload, decision, sites] = route;
  json.field("op", workload.getOpToken());
  json.field("shape",
             std::vector(workload.shape.begin(), workload.shape.end()));
  json.field("bucket", stringify(workload.getBucket()));
  json.field("choice", decision.choice.str());
  json.field("origin", stringify(decision.origin));
  json.field("speedup", getSpeedup(decision));
  json.field("not_taken", orNull(decision.refusal));
  json.list("sites", sites);
}

void rlx::writeJson(const Routes &routes, llvm::raw_ostream &os) {
  writeDocument(os, "rlx.dispatch/1", [&](JsonWriter &json) {
    writeOpenQuestions(json, routes.open);
    json.field("arch", routes.table->target.arch);
    json.field("chip", routes.table->target.chip);
    json.attributeObject("cache", [&] {
      json.field("applied", routes.table->cache.applied);
      json.field("skipped", std::ssize(routes.table->cache.skips));
    });
    json.objects("routes", routes.routes, writeRoute);
  });
}
