//===- ServeJson.cpp - A server's speed, as JSON --------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Report/Cost/ModelSections.h"
#include "Report/Cost/Provisional.h"
#include "ServeReport.h"

using namespace rlx;

static std::optional<double> toMs(std::optional<double> us) {
  return us ? std::optional(*us / 1e3) : std::nullopt;
}

static void writeServedStep(JsonWriter &json, const ServedStep &served) {
  json.field("mode", stringify(served.step.mode));
  json.field("rows", served.step.rows);
  json.field("sequences", served.step.sequences);
  json.field("context", served.step.context);
  writePrompts(json, served.step);
  json.field("launches", served.launches);
  json.field("total_us", served.kernelUs);
  json.field("experts_us", served.expertsUs);
  json.field("host_us", served.hostUs);
}

static void writePoint(JsonWriter &json, const ServingPoint &point,
                       const ServingStudy &study) {
  auto ifFits = [&](double figure) {
    return point.latency ? std::optional(figure) : std::nullopt;
  };
  RequestLatency latency = point.latency.value_or(RequestLatency());
  json.field("concurrency", point.concurrency);
  json.field("gpus", point.layout.countRanks());
  json.field("tp", point.layout.tp);
  json.field("ep", point.layout.ep);
  json.field("dp", point.layout.dp);
  json.field("tpot_ms", ifFits(latency.tpotUs / 1e3));
  json.field("ttft_ms", ifFits(latency.ttftUs / 1e3));
  json.field("tokens_per_second_per_gpu",
             ifFits(point.getTokensPerSecondPerGpu()));
  json.field("verdict", stringify(point.judgement.verdict));
  json.field("fits", point.latency.has_value());
  json.field("meets_limits", point.meetsLimits);
  json.field("error_measured", study.isErrorMeasured(point));
  if (point.worstGap)
    json.attributeObject("worst_gap", [&] {
      json.field("site", point.worstGap->site);
      json.field("op", point.worstGap->op);
      json.field("outcome", stringify(point.worstGap->outcome));
      json.field("share", point.worstGap->share);
    });
  else
    json.field("worst_gap", nullptr);
  json.list("refusals", point.judgement.refusals);
  json.list("doubts", point.judgement.doubts);
  json.field("weight_bytes", point.weightBytes);
  json.field("capacity", point.capacity);
  json.field("running", point.running);
  json.field("chunks", point.chunks);
  json.objects("steps", point.steps, writeServedStep);
}

static void writeGoal(JsonWriter &json, const ServingStudy &study) {
  const RequestShape &request = study.goal.request;
  json.field("input_tokens", request.inputTokens);
  json.field("output_tokens", request.outputTokens);
  json.field("cached_tokens", request.cachedTokens);
  json.field("acceptance", request.speculation
                               ? std::optional(request.speculation->acceptance)
                               : std::nullopt);
  json.field("tokens_per_step", request.getTokensPerStep());
  json.field("max_tpot_ms", toMs(study.goal.maxTpotUs));
  json.field("max_ttft_ms", toMs(study.goal.maxTtftUs));
  json.field("max_gpus", study.mostGpus);
}

static void writeErrors(JsonWriter &json, const ServingStudy &study) {
  json.attributeArray("expected_error", [&] {
    if (!study.error)
      return;
    for (auto [of, error] : {std::pair("tpot", study.error->tpot),
                             std::pair("ttft", study.error->ttft)})
      json.object([&] {
        json.field("of", of);
        json.field("median", error.median);
        json.field("p90", error.p90);
        json.field("runs", study.error->runs);
      });
  });
}

void rlx::writeJson(const ServingStudy &study, llvm::raw_ostream &os) {
  const Matcher &matcher = *study.matcher;
  writeDocument(os, "rlx.serve/1", [&](JsonWriter &json) {
    json.field("summary", summarizeServing(study).str());
    writeOpenQuestions(json, study.model.open);
    json.attributeObject("model", [&] { writeModel(json, study.model); });
    json.field("device", matcher.device.name);
    json.attributeObject("library", [&] {
      json.field("name", matcher.library.name);
      json.field("version", matcher.library.version);
      json.list("enabled", matcher.enabled);
    });
    writeGoal(json, study);
    json.field("basis", stringify(study.pricing.getBasis()));
    writeErrors(json, study);
    json.field("layouts_tried",
               static_cast<int64_t>(study.points.size() /
                                    study.goal.concurrencies.size()));
    json.objects("points", study.listAnswers(),
                 [&](JsonWriter &, const ServingPoint *point) {
                   writePoint(json, *point, study);
                 });
    json.list("assumptions", listServingAssumptions(study));
  });
}
