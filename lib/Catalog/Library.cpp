//===- Library.cpp - A manifest of existing kernels -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Library.h"

#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Support/Step.h"
#include "llvm/ADT/StringSet.h"

#include <set>

using namespace rlx;

static constexpr StringRef kindNames[] = {"runtime", "compile", "policy"};
static constexpr StringRef provisionNames[] = {"instantiation", "branch",
                                               "copy"};

StringRef rlx::stringify(ParamKind kind) {
  return kindNames[static_cast<size_t>(kind)];
}

StringRef rlx::stringify(Provision how) {
  return provisionNames[static_cast<size_t>(how)];
}

std::vector<StringRef> Library::getSwitches() const {
  std::set<StringRef> switches;
  for (const Family &family : families)
    if (!family.switchName.empty())
      switches.insert(family.switchName);
  return {switches.begin(), switches.end()};
}

static Constraint readModes(const Field &field) {
  ParamSpec spec{"modes", ParamSpec::Type::Choice, getModeNames()};
  return Constraint::read(field, &spec);
}

/// Null for an op that the vocabulary cannot vouch for either way.
static const std::vector<ParamSpec> *lookUpOp(const Field &field,
                                              const Vocabulary &vocabulary) {
  StringRef op = field.text();
  if (auto found = vocabulary.find(op); found != vocabulary.end())
    return &found->second;
  bool isNearMiss = llvm::any_of(vocabulary, [&](const auto &entry) {
    return entry.first.split('.').second == op.split('.').second &&
           entry.first.edit_distance(op) <= 2;
  });
  if (op.starts_with("rlx.") || !op.contains('.') || isNearMiss)
    field.fail(unknownName(
        "op", op, llvm::to_vector(llvm::make_first_range(vocabulary))));
  return nullptr;
}

namespace {
class FamilyReader {
public:
  FamilyReader(const Field &field, const Vocabulary &vocabulary)
      : field(field), vocabulary(vocabulary),
        specs(lookUpOp(field["op"], vocabulary)) {}

  Family read();

private:
  const ParamSpec *lookUpParam(const Field &table, StringRef name) const;
  void requireDeclared(const Field &table) const;
  Constraints readConstraints(const Field &table) const;
  Point readPoint(const Field &entry) const;
  Evidence readEvidence(const Field &entry) const;

  const Field &field;
  const Vocabulary &vocabulary;
  const std::vector<ParamSpec> *specs;
  Family family;
};
} // namespace

const ParamSpec *FamilyReader::lookUpParam(const Field &table,
                                           StringRef name) const {
  if (!specs)
    return nullptr;
  SmallVector<StringRef> names;
  for (const ParamSpec &spec : *specs) {
    if (spec.name == name)
      return &spec;
    names.push_back(spec.name);
  }
  table[name].fail(unknownName(family.op + " parameter", name, names));
  return nullptr;
}

void FamilyReader::requireDeclared(const Field &table) const {
  for (StringRef name : table.keys())
    if (!family.params.contains(name))
      table[name].fail("give this parameter a kind in the family's 'params'");
}

Constraints FamilyReader::readConstraints(const Field &table) const {
  Constraints constraints;
  for (StringRef name : table.keys())
    constraints[name.str()] =
        Constraint::read(table[name], lookUpParam(table, name));
  return constraints;
}

Point FamilyReader::readPoint(const Field &entry) const {
  entry.allowKeys({"where", "pads", "archs", "how", "source"});
  Point point;
  point.where = readConstraints(entry["where"]);
  requireDeclared(entry["where"]);

  Field pads = entry["pads"];
  for (StringRef name : pads.keys()) {
    const ParamSpec *spec = lookUpParam(pads, name);
    if (spec && spec->type != ParamSpec::Type::Integer)
      pads[name].fail("only a size can be padded");
    point.pads[name.str()] = pads[name].integer(1, limits::dimension);
  }
  requireDeclared(pads);

  point.archs = Constraint::readPatterns(entry["archs"]);
  if (Field how = entry["how"])
    point.how = static_cast<Provision>(how.choice(provisionNames));
  for (const Field &source : entry["source"].oneOrMany())
    point.sources.push_back(source.text().str());
  if (point.sources.empty())
    entry["source"].expected("the file that provides this point");
  return point;
}

Evidence FamilyReader::readEvidence(const Field &entry) const {
  entry.allowKeys({"device", "rows", "where", "percent_of_floor", "source"});
  Evidence evidence;
  evidence.device = entry["device"].text();
  evidence.source = entry["source"].text();
  if (!entry["rows"])
    entry["rows"].expected("the row counts that were measured");
  evidence.rows = Constraint::readIntegers(entry["rows"]);

  evidence.where = readConstraints(entry["where"]);
  for (const auto &[name, kind] : family.params)
    if (kind != ParamKind::Runtime && !evidence.where.contains(name))
      entry["where"][name].expected("the value at which it was measured");

  if (Field percent = entry["percent_of_floor"]) {
    evidence.percentOfFloor = percent.number();
    // Above 100 is real: a kernel can run from a cache.
    if (evidence.percentOfFloor < 0.001 || evidence.percentOfFloor > 1000)
      percent.expected("a percentage from 0.001 to 1000");
  }
  return evidence;
}

Family FamilyReader::read() {
  family.id = field["id"].text();
  family.op = field["op"].text();
  for (const Field &op : field["fuses"].oneOrMany()) {
    lookUpOp(op, vocabulary);
    family.fuses.push_back(op.text().str());
  }
  field["description"].textOr("");
  family.scope = readConstraints(field["scope"]);
  family.sites = Constraint::readPatterns(field["sites"]);
  family.modes = readModes(field["modes"]);
  family.rows = Constraint::readIntegers(field["rows"]);
  family.fallback = field["fallback"].booleanOr(false);
  family.skipped = field["skipped"].booleanOr(false);
  family.switchName = field["switch"].textOr("");

  Field params = field["params"];
  for (StringRef name : params.keys()) {
    lookUpParam(params, name);
    family.params[name.str()] =
        static_cast<ParamKind>(params[name].choice(kindNames));
  }
  for (const Field &entry : field["point"].items())
    family.points.push_back(readPoint(entry));
  if (family.points.empty())
    field["point"].expected("at least one [[family.point]]");
  for (const Field &entry : field["evidence"].items())
    family.evidence.push_back(readEvidence(entry));
  return std::move(family);
}

static PerRowPath readPerRowPath(const Field &entry) {
  entry.allowKeys(
      {"sites", "modes", "model_types", "rows_above", "source", "note"});
  if (!entry["sites"])
    entry["sites"].expected("site patterns, such as \"moe.*\"");
  PerRowPath path;
  path.sites = Constraint::readPatterns(entry["sites"]);
  path.modes = readModes(entry["modes"]);
  path.modelTypes = Constraint::readPatterns(entry["model_types"]);
  if (Field rows = entry["rows_above"])
    path.rowsAbove = rows.integer(1, limits::rows);
  path.source = entry["source"].text();
  path.note = entry["note"].textOr("");
  return path;
}

static std::optional<Constraint> readCompleteOps(const Field &field,
                                                 const Vocabulary &vocabulary) {
  if (!field.isList())
    return field.booleanOr(false) ? std::optional(Constraint()) : std::nullopt;
  for (const Field &op : field.items())
    lookUpOp(op, vocabulary);
  return Constraint::readPatterns(field);
}

static Expected<Library> parseLibrary(TextFile file,
                                      const Vocabulary &vocabulary) {
  auto document = Document::parseToml(std::move(file), "rlx.library/1");
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  root.allowKeys({"schema", "name", "version", "description", "source", "archs",
                  "complete", "ordered", "family", "per_row"});

  Library library;
  library.name = root["name"].text();
  library.version = root["version"].text();
  root["description"].textOr("");
  root["source"].textOr("");
  library.archs = Constraint::readPatterns(root["archs"]);
  library.completeOps = readCompleteOps(root["complete"], vocabulary);
  library.ordered = root["ordered"].booleanOr(false);

  llvm::StringSet<> ids;
  for (const Field &entry : root["family"].items()) {
    entry.allowKeys({"id", "op", "fuses", "description", "scope", "sites",
                     "modes", "rows", "params", "fallback", "skipped", "switch",
                     "point", "evidence"});
    library.families.push_back(FamilyReader(entry, vocabulary).read());
    if (!ids.insert(library.families.back().id).second)
      entry["id"].fail("an earlier family has this id");
  }
  for (const Field &entry : root["per_row"].items())
    library.perRowPaths.push_back(readPerRowPath(entry));

  if (Error error = (*document)->takeError())
    return error;
  return library;
}

Expected<Library> rlx::loadLibrary(StringRef nameOrPath,
                                   const Vocabulary &vocabulary) {
  if (namesFile(nameOrPath)) {
    Expected<TextFile> file = readTextFile(nameOrPath);
    return file ? parseLibrary(std::move(*file), vocabulary) : file.takeError();
  }
  if (std::optional<TextFile> file = getBuiltinFile("libraries", nameOrPath))
    return parseLibrary(std::move(*file), vocabulary);
  return llvm::createStringError(
      unknownName("library", nameOrPath, getBuiltinNames("libraries")) +
      "; or the path of a TOML file");
}
