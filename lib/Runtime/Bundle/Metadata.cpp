//===- Metadata.cpp - Reading and writing metadata.json -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/Metadata.h"

#include "Runtime/Fields.h"
#include "Support/JsonWriter.h"
#include "llvm/ADT/StringMap.h"

using namespace rlx;

static Provenance readProvenance(const Field &field) {
  Provenance provenance{.parent = field["parent"].textOr("").str(),
                        .location = field["location"].textOr("").str()};
  provenance.sites = readTexts(field["sites"].oneOrMany());
  if (provenance.sites.empty())
    field["sites"].expected("one or more sites");
  if (field["layer"])
    provenance.layer = field["layer"].integer(0, limits::dimension);
  return provenance;
}

static CircuitProbe readProbe(const Field &field) {
  field.allowKeys({"name", "sites", "layer", "parent", "location", "state",
                   "values", "go", "done"});
  CircuitProbe probe{readProvenance(field)};
  probe.name = field["name"].textOr(llvm::join(probe.sites, "+")).str();
  if (field["state"] ? field["go"] || field["done"]
                     : !field["go"] || field["values"])
    field.fail("give either 'state' and 'values', or 'go' and 'done'");
  if (!field["state"]) {
    probe.signal = field["go"].text();
    probe.done = field["done"].text();
    return probe;
  }
  probe.signal = field["state"].text();
  for (const Field &value : field["values"].oneOrMany())
    probe.values.push_back(value.integer(0, INT64_MAX));
  if (probe.values.empty())
    field["values"].expected("one or more values of the state");
  return probe;
}

static Circuit readCircuit(const Field &field) {
  field.allowKeys({"clock", "edge", "start", "done", "probes"});
  Circuit circuit{field["clock"].text().str(),
                  !field["edge"] ||
                      field["edge"].choice({"rising", "falling"}) == 0,
                  field["start"].text().str(), field["done"].textOr("").str()};
  // Unset for a name that several probes have.
  llvm::StringMap<std::optional<size_t>> indices;
  for (const Field &entry : readList(field["probes"])) {
    CircuitProbe probe = readProbe(entry);
    if (!probe.parent.empty()) {
      probe.parentIndex = indices.lookup(probe.parent);
      if (!probe.parentIndex)
        entry["parent"].expected("the name of exactly one earlier probe");
    }
    int64_t depth = 0;
    for (auto up = probe.parentIndex; up && depth < limits::nesting; ++depth)
      up = circuit.probes[*up].parentIndex;
    if (depth == limits::nesting)
      entry["parent"].fail("probes nest deeper than " + Twine(depth));
    auto [known, isNew] =
        indices.try_emplace(probe.name, circuit.probes.size());
    if (!isNew)
      known->second.reset();
    circuit.probes.push_back(std::move(probe));
  }
  return circuit;
}

Expected<TraceMetadata> rlx::readMetadata(StringRef path) {
  return readVersioned(path, metadataSchema, [](const Field &root) {
    root.allowKeys({"schema", "fingerprint", "run", "launches", "circuit"});
    TraceMetadata metadata{root["fingerprint"].textOr("").str()};
    if (Field run = root["run"])
      metadata.step = readStep(run);
    for (const Field &entry : root["launches"].items()) {
      entry.allowKeys({"kernel", "sites", "layer", "parent", "location"});
      metadata.launches.push_back(
          {readProvenance(entry), entry["kernel"].textOr("").str()});
    }
    if (root["circuit"])
      metadata.circuit = readCircuit(root["circuit"]);
    else if (!root["launches"])
      root.fail("give 'launches' or a 'circuit'");
    return metadata;
  });
}

void rlx::writeJson(const TraceMetadata &metadata, llvm::raw_ostream &os) {
  assert(metadata.step && !metadata.circuit && "not a bundle's");
  writeDocument(os, metadataSchema, [&](JsonWriter &json) {
    json.field("fingerprint", orNull(metadata.fingerprint));
    writeRun(json, *metadata.step);
    json.objects("launches", metadata.launches,
                 [](JsonWriter &json, const RecordedLaunch &launch) {
                   json.field("kernel", orNull(launch.kernel));
                   json.list("sites", launch.sites);
                   json.field("layer", launch.layer);
                   json.field("parent", orNull(launch.parent));
                   json.field("location", orNull(launch.location));
                 });
  });
}
