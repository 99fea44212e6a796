//===- ReadKernelSpec.cpp - A spec that a user wrote ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/KernelSpec.h"
#include "Rlx/Support/Document.h"

using namespace rlx;
using Spec = KernelSpec;

template <typename Read>
static auto readList(const Field &field, Read read) {
  std::vector<std::invoke_result_t<Read, const Field &>> parts;
  std::vector<Field> items = field.items();
  if (std::ssize(items) > limits::specParts)
    field.fail("has more than the limit of " + Twine(limits::specParts) +
               " entries");
  else
    llvm::transform(items, std::back_inserter(parts), read);
  return parts;
}

static std::string readText(const Field &field) { return field.text().str(); }
static std::string readOptional(const Field &field) {
  return field.textOr("").str();
}
static int64_t readCount(const Field &field, int64_t absent, int64_t max) {
  return field ? field.integer(absent, max) : absent;
}

static Spec::Setting readSetting(const Field &field) {
  field.allowKeys({"id", "value"});
  return {readText(field["id"]), readText(field["value"])};
}

static Spec::Role readRole(const Field &field) {
  field.allowKeys({"id", "label", "detail", "kind", "issued_by", "async"});
  return {readText(field["id"]),
          readText(field["label"]),
          readOptional(field["detail"]),
          static_cast<Spec::Role::Kind>(
              field["kind"].choice(Spec::Role::kindNames)),
          readOptional(field["issued_by"]),
          field["async"].booleanOr(false)};
}

static Spec::Access readAccess(const Field &field) {
  if (field.isText())
    return {readText(field)};
  field.allowKeys({"resource", "stage"});
  return {readText(field["resource"]),
          field["stage"].integer(0, limits::dimension)};
}

static Spec::Operation readOperation(const Field &field) {
  field.allowKeys({"id", "label", "detail", "role", "kind", "phase", "repeats",
                   "reads", "writes", "loads", "stores", "evidence"});
  return {readText(field["id"]),
          readText(field["label"]),
          readOptional(field["detail"]),
          readText(field["role"]),
          static_cast<Spec::Operation::Kind>(
              field["kind"].choice(Spec::Operation::kindNames)),
          static_cast<Spec::Phase>(field["phase"].choice(Spec::phaseNames)),
          readCount(field["repeats"], 1, limits::dimension),
          readList(field["reads"], readAccess),
          readList(field["writes"], readAccess),
          readList(field["loads"], readText),
          readList(field["stores"], readText),
          readOptional(field["evidence"])};
}

static Spec::Handoff readHandoff(const Field &field) {
  field.allowKeys(
      {"id", "kind", "from", "to", "lag", "mechanism", "via", "per_thread"});
  return {readText(field["id"]),
          field["kind"].choice(Spec::Handoff::kindNames) != 0,
          readText(field["from"]),
          readText(field["to"]),
          readCount(field["lag"], 0, limits::dimension),
          readText(field["mechanism"]),
          readOptional(field["via"]),
          field["per_thread"].booleanOr(false)};
}

static Spec::Allocation readAllocation(const Field &field) {
  field.allowKeys({"id", "space", "bytes", "reused", "evidence"});
  return {readText(field["id"]),
          field["space"].choice(Spec::Allocation::spaceNames) != 0,
          field["bytes"].integer(1, INT32_MAX),
          field["reused"].booleanOr(false), readOptional(field["evidence"])};
}

static Spec::Resource readResource(const Field &field) {
  field.allowKeys({"id", "label", "allocation", "offset", "bytes", "stages",
                   "from", "until", "residency", "evidence"});
  return {readText(field["id"]),
          readText(field["label"]),
          readText(field["allocation"]),
          readCount(field["offset"], 0, INT32_MAX),
          field["bytes"].integer(1, INT32_MAX),
          readCount(field["stages"], 1, limits::specStages),
          readText(field["from"]),
          readText(field["until"]),
          static_cast<Spec::Resource::Residency>(
              field["residency"]
                  ? field["residency"].choice(Spec::Resource::residencyNames)
                  : 0),
          readOptional(field["evidence"])};
}

static Spec::Relation readRelation(const Field &field) {
  field.allowKeys({"kind", "resources", "when", "evidence"});
  return {field["kind"].choice(Spec::Relation::kindNames) != 0,
          readList(field["resources"], readText),
          readList(field["when"], readSetting),
          readOptional(field["evidence"])};
}

KernelSpec rlx::readKernelSpec(Document &document) {
  Field root = document.root();
  if (root["schema"].text() != "rlx.spec/1")
    root["schema"].expected("\"rlx.spec/1\"");
  root.allowKeys({"$schema", "schema", "id", "title", "arch", "sources",
                  "notes", "configuration", "loop", "roles", "operations",
                  "handoffs", "allocations", "resources", "relations"});
  std::optional<Spec::Loop> loop;
  if (Field field = root["loop"]) {
    field.allowKeys({"over", "trips", "evidence"});
    loop = {readText(field["over"]),
            field["trips"] ? std::optional(field["trips"].integer(1, INT32_MAX))
                           : std::nullopt,
            readOptional(field["evidence"])};
  }
  Spec spec{readText(root["id"]),
            readText(root["title"]),
            readText(root["arch"]),
            readList(root["sources"], readText),
            readList(root["notes"], readText),
            readList(root["configuration"], readSetting),
            loop,
            readList(root["roles"], readRole),
            readList(root["operations"], readOperation),
            readList(root["handoffs"], readHandoff),
            readList(root["allocations"], readAllocation),
            readList(root["resources"], readResource),
            readList(root["relations"], readRelation)};

  size_t accesses = 0;
  for (const Spec::Operation &operation : spec.operations)
    accesses += operation.reads.size() + operation.writes.size();
  if (spec.operations.empty())
    root["operations"].expected("at least one operation");
  if (accesses > limits::specParts)
    root["operations"].fail("have more than the limit of " +
                            Twine(limits::specParts) + " reads and writes");
  return spec;
}
