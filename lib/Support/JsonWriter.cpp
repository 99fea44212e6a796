//===- JsonWriter.cpp - JSON with keys in the order written ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "JsonWriter.h"

#include "Numbers.h"

using namespace rlx;

void JsonWriter::write(StringRef text) { value(toUtf8(text)); }

void JsonWriter::write(double number) { rawValue(shortest(number)); }

void JsonWriter::write(const ParamValue &param) {
  std::visit([&](const auto &content) { write(content); }, param);
}

void JsonWriter::write(const std::vector<int64_t> &integers) {
  rawValue([&](llvm::raw_ostream &os) {
    os << '[';
    llvm::interleaveComma(integers, os);
    os << ']';
  });
}

void rlx::writeDocument(llvm::raw_ostream &os, StringRef schema,
                        llvm::function_ref<void(JsonWriter &)> writeFields) {
  JsonWriter json(os);
  json.object([&] {
    json.field("schema", schema);
    writeFields(json);
  });
  os << '\n';
}

static bool isOnePrompt(const Step &step) {
  return step == Step::getPrefill(1, step.rows);
}

void rlx::writePrompts(JsonWriter &json, const Step &step) {
  if (step.mode != Mode::Prefill || isOnePrompt(step))
    return;
  json.attributeObject("prefill", [&] {
    json.field("sequences", step.sequences - step.decodes);
    json.field("tokens", step.getNewTokens());
    json.field("cached", step.getCachedTokens());
    json.field("decodes", step.decodes);
    json.field("decode_context", step.decodeContext);
  });
}

void rlx::writeRun(JsonWriter &json, const Step &step) {
  json.attributeObject("run", [&] {
    json.field("mode", stringify(step.mode));
    json.field("rows", step.rows);
    json.field("sequences", step.sequences);
    json.field("context", step.context);
    writePrompts(json, step);
  });
}
