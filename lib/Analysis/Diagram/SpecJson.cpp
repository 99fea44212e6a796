//===- SpecJson.cpp - The spec of a kernel as JSON ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/KernelSpec.h"
#include "Support/JsonWriter.h"

using namespace rlx;
using Spec = KernelSpec;

static void writeUnlessEmpty(JsonWriter &json, StringRef key,
                             const std::string &text) {
  if (!text.empty())
    json.field(key, text);
}

static void writeSetting(JsonWriter &json, const Spec::Setting &setting) {
  json.field("id", setting.id);
  json.field("value", setting.value);
}

static void writeRole(JsonWriter &json, const Spec::Role &role) {
  json.field("id", role.id);
  json.field("label", role.label);
  writeUnlessEmpty(json, "detail", role.detail);
  json.field("kind", Spec::Role::kindNames[llvm::to_underlying(role.kind)]);
  writeUnlessEmpty(json, "issued_by", role.issuedBy);
  json.field("async", role.isAsync);
}

static void writeAccesses(JsonWriter &json, StringRef key,
                          ArrayRef<Spec::Access> accesses) {
  json.attributeArray(key, [&] {
    for (const Spec::Access &access : accesses) {
      if (!access.stage)
        json.write(access.resource);
      else
        json.object([&] {
          json.field("resource", access.resource);
          json.field("stage", access.stage);
        });
    }
  });
}

static void writeOperation(JsonWriter &json, const Spec::Operation &operation) {
  json.field("id", operation.id);
  json.field("label", operation.label);
  writeUnlessEmpty(json, "detail", operation.detail);
  json.field("role", operation.role);
  json.field("kind",
             Spec::Operation::kindNames[llvm::to_underlying(operation.kind)]);
  json.field("phase", Spec::phaseNames[llvm::to_underlying(operation.phase)]);
  json.field("repeats", operation.repeats);
  writeAccesses(json, "reads", operation.reads);
  writeAccesses(json, "writes", operation.writes);
  json.list("loads", operation.loads);
  json.list("stores", operation.stores);
  writeUnlessEmpty(json, "evidence", operation.evidence);
}

static void writeHandoff(JsonWriter &json, const Spec::Handoff &handoff) {
  json.field("id", handoff.id);
  json.field("kind", Spec::Handoff::kindNames[handoff.isRelease]);
  json.field("from", handoff.from);
  json.field("to", handoff.to);
  json.field("lag", handoff.lag);
  json.field("mechanism", handoff.mechanism);
  writeUnlessEmpty(json, "via", handoff.via);
  json.field("per_thread", handoff.isPerThread);
}

static void writeAllocation(JsonWriter &json,
                            const Spec::Allocation &allocation) {
  json.field("id", allocation.id);
  json.field("space", Spec::Allocation::spaceNames[allocation.isTensorMemory]);
  json.field("bytes", allocation.bytes);
  json.field("reused", allocation.isReused);
  writeUnlessEmpty(json, "evidence", allocation.evidence);
}

static void writeResource(JsonWriter &json, const Spec::Resource &resource) {
  json.field("id", resource.id);
  json.field("label", resource.label);
  json.field("allocation", resource.allocation);
  json.field("offset", resource.offset);
  json.field("bytes", resource.bytes);
  json.field("stages", resource.stages);
  json.field("from", resource.from);
  json.field("until", resource.until);
  json.field(
      "residency",
      Spec::Resource::residencyNames[llvm::to_underlying(resource.residency)]);
  writeUnlessEmpty(json, "evidence", resource.evidence);
}

static void writeRelation(JsonWriter &json, const Spec::Relation &relation) {
  json.field("kind", Spec::Relation::kindNames[relation.isAlias]);
  json.list("resources", relation.resources);
  json.objects("when", relation.when, writeSetting);
  json.field("evidence", relation.evidence);
}

void rlx::writeJson(const KernelSpec &spec, llvm::raw_ostream &os) {
  writeDocument(os, "rlx.spec/1", [&](JsonWriter &json) {
    json.field("id", spec.id);
    json.field("title", spec.title);
    json.field("arch", spec.arch);
    json.list("sources", spec.sources);
    json.list("notes", spec.notes);
    json.objects("configuration", spec.configuration, writeSetting);
    if (const std::optional<Spec::Loop> &loop = spec.loop)
      json.attributeObject("loop", [&] {
        json.field("over", loop->over);
        json.field("trips", loop->trips);
        json.field("evidence", loop->evidence);
      });
    json.objects("roles", spec.roles, writeRole);
    json.objects("operations", spec.operations, writeOperation);
    json.objects("handoffs", spec.handoffs, writeHandoff);
    json.objects("allocations", spec.allocations, writeAllocation);
    json.objects("resources", spec.resources, writeResource);
    json.objects("relations", spec.relations, writeRelation);
  });
}
