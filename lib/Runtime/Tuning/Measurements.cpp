//===- Measurements.cpp - Times that were measured on a device ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/Measurements.h"

#include "MeasuredOpJson.h"
#include "Runtime/Fields.h"

using namespace rlx;
namespace json = llvm::json;

static constexpr StringRef schema = "rlx.evidence/1";

bool MeasuredOp::describes(StringRef op, const ParamValues &params,
                           int64_t rows, const Step &step) const {
  return this->op == op && this->params == params && this->rows == rows &&
         mode.value_or(step.mode) == step.mode &&
         context.value_or(step.context) == step.context;
}

static ParamValue readParam(const Field &field) {
  if (field.isBoolean())
    return field.boolean();
  if (field.isNumber())
    return field.integer(-limits::weightElements, limits::weightElements);
  return field.text().str();
}

MeasuredOp rlx::readMeasuredOp(const Field &field) {
  MeasuredOp op{.op = field["op"].text().str(),
                .rows = field["rows"].integer(1, limits::weightElements)};
  if (!field["params"])
    field["params"].expected("the op's kernel parameters");
  for (StringRef name : field["params"].keys())
    op.params.emplace(name, readParam(field["params"][name]));
  if (field["mode"])
    op.mode = static_cast<Mode>(field["mode"].choice(getModeNames()));
  if (field["context"])
    op.context = field["context"].integer(1, limits::context);
  return op;
}

void rlx::writeMeasuredOp(json::OStream &json, const MeasuredOp &op) {
  json.attribute("op", op.op);
  json.attributeObject("params", [&] {
    for (const auto &[name, value] : op.params)
      std::visit([&](const auto &own) { json.attribute(name, own); }, value);
  });
  json.attribute("rows", op.rows);
  if (op.mode)
    json.attribute("mode", stringify(*op.mode));
  if (op.context)
    json.attribute("context", *op.context);
}

static Measurement readMeasurement(const Field &field) {
  // A misspelt `context` would make a measurement count for every context.
  field.allowKeys({"device", "library", "op", "params", "rows", "mode",
                   "context", "measured_us", "floor_us", "source"});
  Measurement measurement{readMeasuredOp(field),
                          field["device"].text().str(),
                          field["library"].text().str(),
                          field["measured_us"].positiveNumber(),
                          field["floor_us"].positiveNumber(),
                          field["source"].text().str()};
  if (!isPlausible(measurement.measuredUs, measurement.floorUs))
    field["measured_us"].expected(
        "a time from a tenth of floor_us to a billion times it");
  return measurement;
}

Expected<std::vector<Measurement>> rlx::readMeasurements(StringRef path) {
  return readVersioned(path, schema, [](const Field &root) {
    std::vector<Measurement> measurements;
    for (const Field &field : readList(root["measurements"]))
      measurements.push_back(readMeasurement(field));
    return measurements;
  });
}

static void writeMeasurement(json::OStream &json,
                             const Measurement &measurement) {
  json.attribute("device", measurement.device);
  json.attribute("library", measurement.library);
  writeMeasuredOp(json, measurement);
  json.attribute("measured_us", measurement.measuredUs);
  json.attribute("floor_us", measurement.floorUs);
  json.attribute("source", json::fixUTF8(measurement.source));
}

std::string rlx::printMeasurements(ArrayRef<Measurement> measurements) {
  return printVersioned(schema, [&](json::OStream &json) {
    json.attributeArray("measurements", [&] {
      for (const Measurement &measurement : measurements)
        json.object([&] { writeMeasurement(json, measurement); });
    });
  });
}
