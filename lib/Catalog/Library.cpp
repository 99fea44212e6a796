//===- Library.cpp - A manifest of existing kernels -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Library.h"

#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"
#include "Rlx/Support/Step.h"
#include "SourceTree.h"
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
    switches.insert(family.switchName);
  for (const Family &fusion : fusions)
    switches.insert(fusion.switchName);
  switches.erase("");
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

static std::vector<std::string> readOps(ArrayRef<Field> fields,
                                        const Vocabulary &vocabulary) {
  for (const Field &op : fields)
    lookUpOp(op, vocabulary);
  return readTexts(fields);
}

namespace {
class FamilyReader {
public:
  FamilyReader(const Field &field, const Vocabulary &vocabulary,
               SourceTree &tree)
      : field(field), vocabulary(vocabulary), tree(tree),
        specs(lookUpOp(field["op"], vocabulary)) {}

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
  const Vocabulary &vocabulary;
  SourceTree &tree;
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
  for (const Field &source : entry["source"].oneOrMany())
    point.sources.push_back(tree.readCitation(source));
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
  family.fuses = readOps(field["fuses"].oneOrMany(), vocabulary);
  field["description"].textOr("");
  family.scope = readConstraints(field["scope"]);
  family.sites = Constraint::readPatterns(field["sites"]);
  family.modes = readModes(field["modes"]);
  family.rows = Constraint::readIntegers(field["rows"]);
  family.fallback = field["fallback"].booleanOr(false);
  family.skipped = field["skipped"].booleanOr(false);
  family.switchName = field["switch"].textOr("");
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

static EngineFusion readFusion(const Field &entry, const Vocabulary &vocabulary,
                               SourceTree &tree) {
  entry.allowKeys({"id", "op", "chain", "merges", "needs", "description",
                   "scope", "sites", "modes", "rows", "params", "switch",
                   "point"});
  EngineFusion fusion{FamilyReader(entry, vocabulary, tree).read()};
  fusion.chain = readOps(entry["chain"].items(), vocabulary);
  fusion.merges = readTexts(entry["merges"].items());
  for (const Field &other : entry["needs"].items()) {
    other.allowKeys({"op", "where"});
    if (!llvm::is_contained(fusion.chain, other["op"].text()))
      other["op"].fail("must be one of the chain");
    fusion.needs[other["op"].text().str()] =
        FamilyReader(other, vocabulary, tree).readConstraints(other["where"]);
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

static PerRowPath readPerRowPath(const Field &entry, SourceTree &tree) {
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
  path.source = tree.readCitation(entry["source"]);
  path.note = entry["note"].textOr("");
  return path;
}

static NameRule readNameRule(const Field &entry, const Vocabulary &vocabulary) {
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

static EarlyLaunch readEarlyLaunch(const Field &entry) {
  entry.allowKeys({"sites", "before"});
  if (!entry["sites"])
    entry["sites"].expected("site patterns, such as \"moe.shared_*\"");
  return {Constraint::readPatterns(entry["sites"]),
          entry["before"].text().str()};
}

static std::optional<Constraint> readCompleteOps(const Field &field,
                                                 const Vocabulary &vocabulary) {
  if (!field.isList())
    return field.booleanOr(false) ? std::optional(Constraint()) : std::nullopt;
  for (const Field &op : field.items())
    lookUpOp(op, vocabulary);
  return Constraint::readPatterns(field);
}

/// Returns the ids of the families and fusions.
static llvm::StringSet<> readEntries(const Field &root,
                                     const Vocabulary &vocabulary,
                                     SourceTree &tree, Library &library) {
  llvm::StringSet<> ids;
  for (const Field &entry : root["family"].items()) {
    entry.allowKeys({"id", "op", "fuses", "description", "scope", "sites",
                     "modes", "rows", "params", "fallback", "skipped", "switch",
                     "materializes", "point", "evidence"});
    library.families.push_back(FamilyReader(entry, vocabulary, tree).read());
    if (!ids.insert(library.families.back().id).second)
      entry["id"].fail("an earlier family has this id");
  }
  for (const Field &entry : root["fusion"].items()) {
    library.fusions.push_back(readFusion(entry, vocabulary, tree));
    if (!ids.insert(library.fusions.back().id).second)
      entry["id"].fail("a family or an earlier fusion has this id");
  }
  for (const Field &entry : root["per_row"].items())
    library.perRowPaths.push_back(readPerRowPath(entry, tree));
  for (const Field &entry : root["kernel"].items())
    library.nameRules.push_back(readNameRule(entry, vocabulary));
  for (const Field &entry : root["early"].items())
    library.earlyLaunches.push_back(readEarlyLaunch(entry));
  return ids;
}

/// Adds those of `base` that are neither replaced nor removed.
template <typename Entry>
static void inherit(std::vector<Entry> &entries, std::vector<Entry> &base,
                    const llvm::StringSet<> &hidden) {
  for (Entry &entry : base)
    if (!hidden.contains(entry.id))
      entries.push_back(std::move(entry));
}

/// `hidden` starts as the ids that `library` has itself.
static void extend(Library &library, Library base, const Field &removes,
                   llvm::StringSet<> hidden) {
  for (const Field &id : removes.items()) {
    auto isNamed = [&](const Family &family) { return family.id == id.text(); };
    if (llvm::none_of(base.families, isNamed) &&
        llvm::none_of(base.fusions, isNamed))
      id.fail("the library that this extends has no such family or fusion");
    hidden.insert(id.text());
  }
  inherit(library.families, base.families, hidden);
  inherit(library.fusions, base.fusions, hidden);
  llvm::append_range(library.perRowPaths, base.perRowPaths);
  llvm::append_range(library.nameRules, base.nameRules);
  llvm::append_range(library.earlyLaunches, base.earlyLaunches);
  if (!base.name.empty())
    library.version += ", on " + base.name + " " + base.version;
}

static Expected<Library> parseLibrary(TextFile file,
                                      const Vocabulary &vocabulary,
                                      StringRef sourceRoot) {
  auto document = Document::parseToml(std::move(file), "rlx.library/1");
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  root.allowKeys({"schema", "name", "version", "description", "source", "archs",
                  "complete", "ordered", "family", "fusion", "per_row",
                  "extends", "removes", "kernel", "early", "units",
                  "calibrated"});

  Library base;
  if (Field name = root["extends"]) {
    std::vector<StringRef> names = getBuiltinNames("libraries");
    if (Error error =
            loadLibrary(names[name.choice(names)], vocabulary).moveInto(base))
      return error;
  }

  Library library;
  library.name = root["name"].text();
  library.version = root["version"].text();
  root["description"].textOr("");
  root["source"].textOr("");
  library.archs =
      root["archs"] ? Constraint::readPatterns(root["archs"]) : base.archs;
  library.completeOps = root["complete"]
                            ? readCompleteOps(root["complete"], vocabulary)
                            : base.completeOps;
  library.ordered = root["ordered"].booleanOr(base.ordered);

  library.isCalibrated = root["calibrated"].booleanOr(base.isCalibrated);
  if (!root["units"])
    library.units = base.units;
  for (const Field &unit : root["units"].items())
    library.units.push_back(
        static_cast<ComputeClass>(unit.choice(getComputeClassNames())));
  SourceTree tree(sourceRoot);
  llvm::StringSet<> ids = readEntries(root, vocabulary, tree, library);
  extend(library, std::move(base), root["removes"], std::move(ids));

  if (Error error = (*document)->takeError())
    return error;
  return library;
}

Expected<Library> rlx::loadLibrary(StringRef nameOrPath,
                                   const Vocabulary &vocabulary,
                                   StringRef sourceRoot) {
  Expected<TextFile> file =
      readFileOrBuiltin(nameOrPath, "libraries", "library");
  return file ? parseLibrary(std::move(*file), vocabulary, sourceRoot)
              : file.takeError();
}
