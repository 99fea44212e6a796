//===- TuningPlan.cpp - What a bundle offers to tune ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/TuningPlan.h"

#include "Dispatch/BuiltinRules.h"
#include "MeasuredOpJson.h"
#include "Runtime/Fields.h"
#include "llvm/Support/FileSystem.h"

using namespace rlx;
namespace json = llvm::json;

static constexpr StringRef schema = "rlx.tuning/1";

/// Text that goes into a column of the cache or of the journal.
static std::string readWord(const Field &field) {
  StringRef text = field.text();
  if (text.empty() || text.starts_with("#") ||
      !llvm::all_of(text, [](char c) { return c != ' ' && llvm::isPrint(c); }))
    field.expected("a name without blanks");
  return text.str();
}

static TuningPlan::Shape readShape(const Field &field,
                                   std::optional<Workload::Kind> kind) {
  TuningPlan::Shape shape{.name = readWord(field["name"]),
                          .op = readMeasuredOp(field),
                          .bytes = field["bytes"].positiveNumber(),
                          .floorUs = field["floor_us"].positiveNumber(),
                          .tolerance = field["tolerance"].positiveNumber()};
  shape.sites = readTexts(field["sites"].items());
  shape.isOnlyEvidence =
      field["only_evidence"] && field["only_evidence"].boolean();
  shape.fusedOps = readTexts(field["fused"].items());
  for (StringRef name : field["index_limits"].keys())
    shape.indexLimits.emplace(
        name, field["index_limits"][name].integer(1, INT32_MAX));
  for (StringRef variant : field["candidates"].keys()) {
    Field folder = field["candidates"][variant];
    if (Expected<Choice> choice = Choice::parse(variant); !choice)
      folder.fail(toString(choice.takeError()));
    else if (choice->getKind() != kind)
      folder.fail("this variant is for another op");
    shape.folders.emplace(variant, readRelativePath(folder));
  }
  auto readCandidate = [&](const Field &variant) {
    if (!shape.folders.contains(variant.text()))
      variant.expected("one of the candidates");
    return variant.text().str();
  };
  shape.defaultVariant = readCandidate(field["default"]);
  shape.referenceVariant = readCandidate(field["reference"]);
  return shape;
}

static TuningPlan::Case readCase(const Field &field) {
  TuningPlan::Case tuned{field["op"].text().str()};
  std::optional<Workload::Kind> kind = parseOpToken(tuned.op);
  if (!kind)
    field["op"].expected("an op of the tuning cache");
  if (field["bucket"].items().size() != tuned.bucket.size())
    field["bucket"].expected("three numbers");
  for (auto [band, item] : llvm::zip(tuned.bucket, field["bucket"].items()))
    band = item.integer(0, UINT8_MAX);
  for (const Field &shape : field["shapes"].items())
    tuned.shapes.push_back(readShape(shape, kind));
  if (tuned.shapes.empty())
    field["shapes"].expected("at least one shape");
  return tuned;
}

Expected<TuningPlan> TuningPlan::read(StringRef folder) {
  std::string path = (folder + "/" + fileName).str();
  if (!llvm::sys::fs::exists(path))
    return inputError(
        folder, "not a folder with a " + fileName +
                    "; make one with --rlx-compile='candidates=true ...'");
  return readVersioned(path, schema, [](const Field &root) {
    TuningPlan plan{root["device"].text().str(), readWord(root["arch"]),
                    readWord(root["chip"]),
                    static_cast<Backend>(root["backend"].choice(backendNames))};
    if (root["multiprocessors"])
      plan.multiprocessors = root["multiprocessors"].integer(1, INT32_MAX);
    for (const Field &pattern : root["patterns"].items())
      registerPattern(readWord(pattern));
    for (const Field &field : readList(root["cases"]))
      plan.cases.push_back(readCase(field));
    return plan;
  });
}

static void writeShape(json::OStream &json, const TuningPlan::Shape &shape) {
  json.attribute("name", shape.name);
  json.attributeArray("sites", [&] {
    for (const std::string &site : shape.sites)
      json.value(json::fixUTF8(site));
  });
  writeMeasuredOp(json, shape.op);
  if (!shape.fusedOps.empty())
    json.attribute("fused", json::Array(shape.fusedOps));
  if (!shape.indexLimits.empty())
    json.attributeObject("index_limits", [&] {
      for (const auto &[name, limit] : shape.indexLimits)
        json.attribute(name, limit);
    });
  if (shape.isOnlyEvidence)
    json.attribute("only_evidence", true);
  json.attribute("bytes", shape.bytes);
  json.attribute("floor_us", shape.floorUs);
  json.attribute("tolerance", shape.tolerance);
  json.attribute("default", shape.defaultVariant);
  json.attribute("reference", shape.referenceVariant);
  json.attributeObject("candidates", [&] {
    for (const auto &[variant, folder] : shape.folders)
      json.attribute(variant, folder);
  });
}

static void writeCase(json::OStream &json, const TuningPlan::Case &tuned) {
  json.attribute("op", tuned.op);
  json.attribute("bucket", json::Array(tuned.bucket));
  json.attributeArray("shapes", [&] {
    for (const TuningPlan::Shape &shape : tuned.shapes)
      json.object([&] { writeShape(json, shape); });
  });
}

std::string TuningPlan::str() const {
  return printVersioned(schema, [&](json::OStream &json) {
    json.attribute("device", device);
    json.attribute("arch", arch);
    json.attribute("chip", chip);
    json.attribute("backend", stringify(backend));
    json.attribute("multiprocessors", multiprocessors);
    if (std::vector<StringRef> patterns = getAddedPatterns(); !patterns.empty())
      json.attribute("patterns", json::Array(patterns));
    json.attributeArray("cases", [&] {
      for (const Case &tuned : cases)
        json.object([&] { writeCase(json, tuned); });
    });
  });
}
