//===- ReadFamily.cpp - Kernels, fusions and their names in traces --------===//
// SPDX-License-Identifier: Apache-2.0

#include "EntryReader.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Support/Step.h"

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

static Constraint readModes(const Field &field) {
  ParamSpec spec{"modes", ParamSpec::Type::Choice, getModeNames()};
  return Constraint::read(field, &spec);
}

const std::vector<ParamSpec> *rlx::lookUpOp(const Field &field,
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

static std::vector<std::string> readOps(ArrayRef<Field> fields,
                                        const Vocabulary &vocabulary) {
  for (const Field &op : fields)
    lookUpOp(op, vocabulary);
  return readTexts(fields);
}

namespace {
class FamilyReader {
public:
  FamilyReader(const Field &field, EntryReader &entries)
      : field(field), entries(entries),
        specs(lookUpOp(field["op"], entries.vocabulary)) {}

  Family read();
  Constraints readConstraints(const Field &table) const;

private:
  const ParamSpec *lookUpParam(const Field &table, StringRef name) const;
  void requireDeclared(const Field &table) const;
  Point readPoint(const Field &entry) const;
  Evidence readEvidence(const Field &entry) const;
  Temporary readTemporary(const Field &name) const;
  void addImpliedScope();

  const Field &field;
  EntryReader &entries;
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
  table[name].fail(
      unknownName((field["op"].text() + " parameter").str(), name, names));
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
  entry.allowKeys({"where", "pads", "archs", "how", "source", "fp8", "note"});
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
  point.sources = entries.readCitations(entry["source"]);
  if (Field fp8 = entry["fp8"])
    point.fp8 = static_cast<Fp8Encoding>(fp8.choice(fp8EncodingNames));
  point.note = entry["note"].textOr("");
  if (point.sources.empty())
    entry["source"].expected("the file that provides this point");
  return point;
}

Evidence FamilyReader::readEvidence(const Field &entry) const {
  entry.allowKeys({"device", "rows", "modes", "context", "where",
                   "percent_of_floor", "source"});
  Evidence evidence;
  evidence.device = entry["device"].text();
  evidence.source = entry["source"].text();
  if (!entry["rows"])
    entry["rows"].expected(
        "the batch sizes or token counts that were measured");
  evidence.rows = Constraint::readIntegers(entry["rows"]);
  evidence.modes = readModes(entry["modes"]);
  evidence.context = Constraint::readIntegers(entry["context"]);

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

Temporary FamilyReader::readTemporary(const Field &name) const {
  bool isScores = name.choice({"scores", "weights"}) == 0;
  // Only an op with heads has scores.
  StringRef needed = isScores ? "heads" : "weight";
  if (specs && llvm::none_of(*specs, [&](const ParamSpec &spec) {
        return spec.name == needed;
      }))
    name.fail(family.op + " has none");
  return isScores ? Temporary::Scores : Temporary::Weights;
}

void FamilyReader::addImpliedScope() {
  for (const ParamSpec &spec : *specs)
    if (!spec.implied.empty() &&
        llvm::none_of(family.points, [&](const Point &point) {
          return point.where.contains(spec.name);
        }))
      family.scope.emplace(spec.name, Constraint::getImplied(spec));
}

Family FamilyReader::read() {
  family.id = field["id"].text();
  family.op = field["op"].text();
  family.fuses = readOps(field["fuses"].oneOrMany(), entries.vocabulary);
  field["description"].textOr("");
  family.scope = readConstraints(field["scope"]);
  family.sites = Constraint::readPatterns(field["sites"]);
  family.modes = readModes(field["modes"]);
  family.rows = Constraint::readIntegers(field["rows"]);
  family.fallback = field["fallback"].booleanOr(false);
  family.skipped = field["skipped"].booleanOr(false);
  family.switchName = field["switch"].textOr("");
  family.archs = Constraint::readPatterns(field["archs"]);
  family.choice = field["choice"].textOr("");
  entries.readCondition(field, family.condition);
  if (Field temporary = field["materializes"])
    family.materializes = readTemporary(temporary);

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
  if (specs)
    addImpliedScope();
  return std::move(family);
}

std::vector<std::string> EntryReader::readCitations(const Field &field) {
  std::vector<std::string> citations;
  for (const Field &source : field.oneOrMany())
    citations.push_back(tree.readCitation(source) + citationSuffix);
  return citations;
}

Constraints EntryReader::readWhere(const Field &entry) {
  return FamilyReader(entry, *this).readConstraints(entry["where"]);
}

Family EntryReader::readFamily(const Field &entry) {
  entry.allowKeys({"id", "op", "fuses", "description", "scope", "sites",
                   "modes", "rows", "params", "fallback", "skipped", "switch",
                   "materializes", "point", "evidence", "archs", "choice",
                   "when", "unless"});
  return FamilyReader(entry, *this).read();
}

void EntryReader::narrow(Family &family, const Field &use) {
  Field op = use["families"].holding(llvm::json::Object{{"op", family.op}});
  for (auto &[name, values] :
       FamilyReader(op, *this).readConstraints(use["scope"]))
    family.scope.insert_or_assign(name, std::move(values));
  readCondition(use, family.condition);
  if (Field archs = use["archs"])
    family.archs = Constraint::readPatterns(archs);
  if (Field sites = use["sites"])
    family.sites = Constraint::readPatterns(sites);
  if (Field modes = use["modes"])
    family.modes = readModes(modes);
  if (Field rows = use["rows"])
    family.rows = Constraint::readIntegers(rows);
  family.choice = use["choice"].textOr(family.choice).str();
  family.switchName = use["switch"].textOr(family.switchName).str();
  family.fallback = use["fallback"].booleanOr(family.fallback);

  std::vector<std::string> sources = readCitations(use["source"]);
  for (Point &point : family.points) {
    point.sources.insert(point.sources.begin(), sources.begin(), sources.end());
    point.note = use["note"].textOr(point.note).str();
  }
}

EngineFusion EntryReader::readFusion(const Field &entry) {
  entry.allowKeys({"id", "op", "chain", "merges", "needs", "description",
                   "scope", "sites", "modes", "rows", "params", "switch",
                   "point"});
  EngineFusion fusion{FamilyReader(entry, *this).read()};
  fusion.chain = readOps(entry["chain"].items(), vocabulary);
  fusion.merges = readTexts(entry["merges"].items());
  for (const Field &other : entry["needs"].items()) {
    other.allowKeys({"op", "where"});
    if (!llvm::is_contained(fusion.chain, other["op"].text()))
      other["op"].fail("must be one of the chain");
    fusion.needs[other["op"].text().str()] = readWhere(other);
  }
  if (fusion.chain.empty() == fusion.merges.empty() ||
      fusion.chain.size() + fusion.merges.size() < 2)
    entry.fail("give either a 'chain' of two or more ops, or as many sites "
               "that it 'merges'");
  else if (!fusion.chain.empty() &&
           !llvm::is_contained(fusion.chain, fusion.op))
    entry["op"].fail("must be one of the chain");
  return fusion;
}

PerRowPath EntryReader::readPerRowPath(const Field &entry) {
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
  path.source = tree.readCitation(entry["source"]) + citationSuffix;
  path.note = entry["note"].textOr("");
  return path;
}

NameRule EntryReader::readNameRule(const Field &entry) const {
  entry.allowKeys({"contains", "op", "fuses", "extra"});
  NameRule rule{.ops = readOps(entry["op"].oneOrMany(), vocabulary),
                .fuses = readOps(entry["fuses"].oneOrMany(), vocabulary),
                .isExtra = entry["extra"].booleanOr(false)};
  for (const Field &text : entry["contains"].oneOrMany())
    rule.contains.push_back(text.text().lower());
  if (rule.contains.empty() || llvm::is_contained(rule.contains, ""))
    entry["contains"].expected("parts of the names of kernels");
  return rule;
}

EarlyLaunch EntryReader::readEarlyLaunch(const Field &entry) const {
  entry.allowKeys({"sites", "before"});
  if (!entry["sites"])
    entry["sites"].expected("site patterns, such as \"moe.shared_*\"");
  return {Constraint::readPatterns(entry["sites"]),
          entry["before"].text().str()};
}
