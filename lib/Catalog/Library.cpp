//===- Library.cpp - A manifest of existing kernels -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Library.h"

#include "DataFile.h"
#include "EntryReader.h"
#include "Rlx/Catalog/Builtin.h"
#include "ServingProfile.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

#include <set>

using namespace rlx;

std::vector<StringRef> Library::getSwitches() const {
  std::set<StringRef> switches;
  for (const Family &family : families)
    switches.insert(family.switchName);
  for (const Family &fusion : fusions)
    switches.insert(fusion.switchName);
  switches.erase("");
  return {switches.begin(), switches.end()};
}

static std::optional<Constraint> readCompleteOps(const Field &field,
                                                 const Vocabulary &vocabulary) {
  if (!field.isList())
    return field.booleanOr(false) ? std::optional(Constraint()) : std::nullopt;
  for (const Field &op : field.items())
    lookUpOp(op, vocabulary);
  return Constraint::readPatterns(field);
}

/// The built-in file for NAME or NAME@VERSION, or nothing. The newest version
/// of a library is in a file without one.
static std::optional<TextFile> findBuiltinLibrary(StringRef name) {
  if (std::optional<TextFile> file = getBuiltinFile("libraries", name))
    return file;
  auto [stem, version] = name.split('@');
  std::optional<TextFile> newest = getBuiltinFile("libraries", stem);
  if (!newest)
    return std::nullopt;
  auto document = parseBuiltinFile("libraries", stem, "rlx.library/1");
  return document->root()["version"].text().split(' ').first == version
             ? newest
             : std::nullopt;
}

static std::string explainUnknownLibrary(StringRef name) {
  auto [stem, version] = name.split('@');
  std::vector<StringRef> names = getBuiltinNames("libraries");
  if (stem == name || !llvm::is_contained(names, stem))
    return unknownName("library", name, names);
  auto newest = parseBuiltinFile("libraries", stem, "rlx.library/1");
  std::vector versions{newest->root()["version"].text().split(' ').first};
  for (StringRef other : names)
    if (other.consume_front(stem) && other.consume_front("@"))
      versions.push_back(other);
  return unknownName(("version of " + stem).str(), version, versions);
}

namespace {
/// A built-in file of kernels and rules, which several manifests share.
struct Package {
  std::unique_ptr<Document> document;
  EntryReader reader;
  /// A family is read only if it is used.
  llvm::MapVector<StringRef, Field> families;
};

/// Puts a library together from its own entries, those that it uses of
/// packages, and those that it inherits.
class Composer {
public:
  Composer(Document &document, const Vocabulary &vocabulary,
           StringRef sourceRoot)
      : document(document), root(document.root()), sourceRoot(sourceRoot),
        own{vocabulary, settingUses, SourceTree(sourceRoot)} {}

  Error compose(Library &library, Library base);

private:
  /// Whether an entry of a package or of the base is neither replaced nor
  /// removed.
  bool admits(StringRef id);
  Package &open(const Field &name);
  void claim(const Field &id);
  void readOwnEntries(Library &library);
  void readOtherLists(const Field &file, EntryReader &reader, Library &library);
  void useFamilies(const Field &use, Library &library);
  void useRest(const Field &use, Library &library);
  void inherit(Library &library, Library base);
  void checkNames(const Library &library);

  Document &document;
  Field root;
  StringRef sourceRoot;
  std::vector<SettingUse> settingUses;
  EntryReader own;
  std::map<StringRef, Package> packages;
  llvm::MapVector<StringRef, Family> ownFamilies;
  llvm::StringSet<> ownIds, usedIds;
  /// With whether there was such an entry.
  llvm::StringMap<bool> removed;
};
} // namespace

bool Composer::admits(StringRef id) {
  auto found = removed.find(id);
  if (found != removed.end())
    found->second = true;
  return found == removed.end() && !ownIds.contains(id);
}

Package &Composer::open(const Field &field) {
  std::vector<StringRef> names = getBuiltinNames("packages");
  StringRef name = names[field.choice(names)];
  if (auto found = packages.find(name); found != packages.end())
    return found->second;
  auto file = parseBuiltinFile("packages", name, "rlx.package/1");
  Field top = file->root();
  top.allowKeys({"schema", "description", "source", "cites", "family", "fusion",
                 "rule", "per_row", "kernel", "early"});
  bool isSameTree = top["cites"].text() == root["cites"].textOr("");
  Package package{std::move(file),
                  {own.vocabulary, settingUses,
                   SourceTree(isSameTree ? sourceRoot : ""),
                   isSameTree ? "" : (" in " + top["cites"].text()).str()}};
  for (const Field &entry : top["family"].items())
    package.families.insert({entry["id"].text(), entry});
  return packages.emplace(name, std::move(package)).first->second;
}

void Composer::claim(const Field &id) {
  if (!ownIds.insert(id.text()).second)
    id.fail("an earlier family, fusion or rule has this id");
}

void Composer::readOtherLists(const Field &file, EntryReader &reader,
                              Library &library) {
  for (const Field &entry : file["per_row"].items())
    library.perRowPaths.push_back(reader.readPerRowPath(entry));
  for (const Field &entry : file["kernel"].items())
    library.nameRules.push_back(reader.readNameRule(entry));
  for (const Field &entry : file["early"].items())
    library.earlyLaunches.push_back(reader.readEarlyLaunch(entry));
}

void Composer::readOwnEntries(Library &library) {
  for (const Field &entry : root["family"].items()) {
    ownFamilies.insert({entry["id"].text(), own.readFamily(entry)});
    claim(entry["id"]);
  }
  for (const Field &entry : root["fusion"].items()) {
    library.fusions.push_back(own.readFusion(entry));
    claim(entry["id"]);
  }
  for (const Field &entry : root["rule"].items())
    claim(entry["id"]);
  readOtherLists(root, own, library);
}

void Composer::useFamilies(const Field &use, Library &library) {
  Package *package = use["from"] ? &open(use["from"]) : nullptr;
  for (const Field &name : use["families"].oneOrMany()) {
    StringRef id = name.text();
    if (!(package ? package->families.contains(id)
                  : ownFamilies.contains(id))) {
      name.fail(unknownName("family", id,
                            package ? llvm::to_vector(package->families.keys())
                                    : llvm::to_vector(ownFamilies.keys())));
      continue;
    }
    usedIds.insert(id);
    if (ownFamilies.contains(id))
      library.families.push_back(ownFamilies[id]);
    else if (admits(id))
      library.families.push_back(
          package->reader.readFamily(package->families.find(id)->second));
    else
      continue;
    own.narrow(library.families.back(), use);
  }
}

void Composer::useRest(const Field &use, Library &library) {
  Package &package = open(use["from"]);
  for (const auto &[id, entry] : package.families)
    if (admits(id) && !usedIds.contains(id))
      own.narrow(
          library.families.emplace_back(package.reader.readFamily(entry)), use);
  Field top = package.document->root();
  for (const Field &entry : top["fusion"].items())
    if (admits(entry["id"].text()))
      library.fusions.push_back(package.reader.readFusion(entry));
  for (const Field &entry : top["rule"].items())
    if (admits(entry["id"].text()))
      library.rules.push_back(package.reader.readRule(entry));
  readOtherLists(top, package.reader, library);
}

void Composer::inherit(Library &library, Library base) {
  auto keep = [&](auto &entries, auto &into, auto place) {
    llvm::erase_if(entries,
                   [&](const auto &entry) { return !admits(entry.id); });
    into.insert(place, std::make_move_iterator(entries.begin()),
                std::make_move_iterator(entries.end()));
  };
  keep(base.families, library.families, library.families.end());
  keep(base.fusions, library.fusions, library.fusions.end());
  // First, so that a later rule can change what they set.
  keep(base.rules, library.rules, library.rules.begin());
  llvm::append_range(library.perRowPaths, base.perRowPaths);
  llvm::append_range(library.nameRules, base.nameRules);
  llvm::append_range(library.earlyLaunches, base.earlyLaunches);
  for (const std::string &id : base.retired)
    admits(id);
  if (!base.name.empty())
    library.version += ", on " + base.name + " " + base.version;
}

void Composer::checkNames(const Library &library) {
  for (const Field &id : root["removes"].items())
    if (!removed.lookup(id.text()))
      id.fail(
          "the library that this extends has no such family, fusion or rule");

  std::set<StringRef> known{"utilization"};
  for (const EngineRule &rule : library.rules) {
    for (StringRef name : llvm::make_first_range(rule.sets))
      known.insert(name);
    for (StringRef name : llvm::make_first_range(rule.derives))
      known.insert(name);
  }
  std::vector<StringRef> names(known.begin(), known.end());
  for (const ParamSpec &fact : getFactSpecs())
    names.push_back(fact.name);
  for (const SettingUse &use : settingUses)
    if (!known.contains(use.name))
      use.place.fail(unknownName("fact or setting", use.name, names));
}

static void markChecked(const Field &table, std::vector<Family> &families) {
  for (StringRef arch : table.keys()) {
    llvm::StringSet<> ids;
    for (const Field &id : table[arch].items())
      ids.insert(id.text());
    for (Family &family : families)
      if (!family.choice.empty() && ids.contains(family.id))
        family.checkedOn.push_back(arch.str());
  }
}

Error Composer::compose(Library &library, Library base) {
  for (const Field &id : root["removes"].items())
    removed[id.text()] = false;
  readOwnEntries(library);
  for (const Field &use : root["use"].items()) {
    use.allowKeys({"from", "families", "choice", "when", "unless", "archs",
                   "scope", "sites", "modes", "rows", "switch", "fallback",
                   "source", "note"});
    use["families"] ? useFamilies(use, library) : useRest(use, library);
  }
  ownFamilies.remove_if(
      [&](const auto &entry) { return usedIds.contains(entry.first); });
  auto unlisted = llvm::make_second_range(ownFamilies);
  library.families.insert(library.families.begin(),
                          std::make_move_iterator(unlisted.begin()),
                          std::make_move_iterator(unlisted.end()));
  for (const Field &entry : root["rule"].items())
    library.rules.push_back(own.readRule(entry));
  inherit(library, std::move(base));
  markChecked(root["checked"], library.families);
  checkNames(library);

  Error all = document.takeError();
  for (Package &package : llvm::make_second_range(packages))
    all = llvm::joinErrors(std::move(all), package.document->takeError());
  return all;
}

static Expected<Library> parseLibrary(TextFile file,
                                      const Vocabulary &vocabulary,
                                      StringRef sourceRoot) {
  auto document = parseDataFile(std::move(file), "rlx.library/1");
  if (!document)
    return document.takeError();
  (*document)->keepAllErrors();
  Field root = (*document)->root();
  root.allowKeys({"schema",     "name",    "version",       "description",
                  "source",     "archs",   "complete",      "ordered",
                  "family",     "fusion",  "per_row",       "extends",
                  "removes",    "kernel",  "early",         "units",
                  "calibrated", "use",     "rule",          "cites",
                  "checked",    "retired", "calibrated_as", "serving"});

  Library base;
  if (Field name = root["extends"]) {
    std::optional<TextFile> builtin = findBuiltinLibrary(name.text());
    if (!builtin)
      name.fail(explainUnknownLibrary(name.text()));
    // Every other fault might only follow from this one.
    if (Error error = builtin
                          ? parseLibrary(std::move(*builtin), vocabulary, "")
                                .moveInto(base)
                          : (*document)->takeError())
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
  library.calibratedAs = base.calibratedAs;
  if (Field engine = root["calibrated_as"]) {
    constexpr StringRef engines[] = {"vllm", "sglang"};
    library.calibratedAs = engines[engine.choice(engines)];
  }
  if (!root["units"])
    library.units = base.units;
  for (const Field &unit : root["units"].items())
    library.units.push_back(
        static_cast<ComputeClass>(unit.choice(getComputeClassNames())));
  library.serving = root["serving"] ? std::make_shared<const ServingProfile>(
                                          readServingProfile(root["serving"]))
                                    : base.serving;
  library.retired = readTexts(root["retired"].items());
  if (Error error = Composer(**document, vocabulary, sourceRoot)
                        .compose(library, std::move(base)))
    return error;
  return library;
}

Expected<Library> rlx::loadLibrary(StringRef nameOrPath,
                                   const Vocabulary &vocabulary,
                                   StringRef sourceRoot) {
  if (namesFile(nameOrPath)) {
    Expected<TextFile> file = readTextFile(nameOrPath);
    return file ? parseLibrary(std::move(*file), vocabulary, sourceRoot)
                : file.takeError();
  }
  if (std::optional<TextFile> file = findBuiltinLibrary(nameOrPath))
    return parseLibrary(std::move(*file), vocabulary, sourceRoot);
  return llvm::createStringError(explainUnknownLibrary(nameOrPath) +
                                 "; or the path of a TOML file");
}
