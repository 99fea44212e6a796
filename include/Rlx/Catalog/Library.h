//===- Library.h - A manifest of existing kernels -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_LIBRARY_H
#define RLX_CATALOG_LIBRARY_H

#include "Rlx/Catalog/Constraint.h"

namespace rlx {

/// What it takes to give a kernel a new value of a parameter.
enum class ParamKind : uint8_t { Runtime, Compile, Policy };

/// How a family comes to exist at a point.
enum class Provision : uint8_t { Instantiation, Branch, Copy };

StringRef stringify(ParamKind kind);
StringRef stringify(Provision how);

// docs/manifest.md describes each field below under its key.

struct Point {
  Constraints where;
  std::map<std::string, int64_t> pads;
  Constraint archs;
  Provision how = Provision::Instantiation;
  std::vector<std::string> sources;
};

struct Evidence {
  std::string device;
  Constraint rows;
  Constraints where;
  std::optional<double> percentOfFloor;
  std::string source;
};

struct Family {
  std::string id;
  std::string op;
  std::vector<std::string> fuses;
  Constraints scope;
  Constraint sites;
  Constraint modes;
  Constraint rows;
  std::map<std::string, ParamKind, std::less<>> params;
  bool fallback = false;
  bool skipped = false;
  /// Empty if the family is on by default.
  std::string switchName;
  std::vector<Point> points;
  std::vector<Evidence> evidence;
};

struct PerRowPath {
  Constraint sites;
  Constraint modes;
  Constraint modelTypes;
  int64_t rowsAbove = 1;
  std::string source;
  std::string note;
};

struct Library {
  std::string name;
  std::string version;
  Constraint archs;
  /// The ops of which the manifest lists every kernel; unset for none.
  std::optional<Constraint> completeOps;
  bool ordered = false;
  std::vector<Family> families;
  std::vector<PerRowPath> perRowPaths;

  /// Sorted, without repeats.
  std::vector<StringRef> getSwitches() const;
};

/// Takes a built-in name or the path of a TOML file. Ops and parameters are
/// checked against `vocabulary`, if it knows their dialect.
Expected<Library> loadLibrary(StringRef nameOrPath,
                              const Vocabulary &vocabulary);

} // namespace rlx

#endif // RLX_CATALOG_LIBRARY_H
