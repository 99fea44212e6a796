//===- Library.h - A manifest of existing kernels -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_LIBRARY_H
#define RLX_CATALOG_LIBRARY_H

#include "Rlx/Catalog/Constraint.h"
#include "Rlx/Catalog/Device.h"
#include "Rlx/Catalog/EngineRule.h"

namespace rlx {

/// What it takes to give a kernel a new value of a parameter.
enum class ParamKind : uint8_t { Runtime, Compile, Policy };

/// How a family comes to exist at a point.
enum class Provision : uint8_t { Instantiation, Branch, Copy };

/// What a slow path writes to memory that a fast one would not.
enum class Temporary : uint8_t { None, Scores, Weights };

StringRef stringify(ParamKind kind);
StringRef stringify(Provision how);

// docs/reference/manifest.md describes each field below under its key.

struct Point {
  Constraints where;
  std::map<std::string, int64_t> pads;
  Constraint archs;
  Provision how = Provision::Instantiation;
  std::vector<std::string> sources;
  /// Unset for a kernel that takes whichever FP8 the device has.
  std::optional<Fp8Encoding> fp8;
  std::string note;
};

struct Evidence {
  std::string device;
  Constraint rows;
  Constraint modes;
  Constraint context;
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
  Temporary materializes = Temporary::None;
  /// Empty if the family is on by default.
  std::string switchName;
  std::vector<Point> points;
  std::vector<Evidence> evidence;
  Constraint archs;
  Condition condition;
  std::string choice;
  /// The archs on which running the engine has confirmed `choice`.
  std::vector<std::string> checkedOn;

  bool isCheckedOn(const Device &device) const {
    return llvm::is_contained(checkedOn, device.arch);
  }
};

/// Ops of the unfused graph that the engine runs as one.
struct EngineFusion : Family {
  /// Ops that each feed a later one; or else the sites of siblings.
  std::vector<std::string> chain, merges;
  /// Constraints on the other ops, keyed by op name.
  std::map<std::string, Constraints> needs;
};

struct PerRowPath {
  Constraint sites;
  Constraint modes;
  Constraint modelTypes;
  int64_t rowsAbove = 1;
  std::string source;
  std::string note;
};

/// What the kernels of a trace do, going by their names.
struct NameRule {
  /// In lower case.
  std::vector<std::string> contains;
  /// Alternatives; none for a kernel that may do any small op.
  std::vector<std::string> ops;
  std::vector<std::string> fuses;
  bool isExtra = false;
};

/// Sites that the engine may launch earlier than the graph has them.
struct EarlyLaunch {
  Constraint sites;
  std::string before;
};

struct ServingProfile;

struct Library {
  std::string name;
  std::string version;
  Constraint archs;
  /// The ops of which the manifest lists every kernel; unset for none.
  std::optional<Constraint> completeOps;
  bool ordered = false;
  std::vector<Family> families;
  std::vector<EngineFusion> fusions;
  std::vector<PerRowPath> perRowPaths;
  std::vector<NameRule> nameRules;
  std::vector<EarlyLaunch> earlyLaunches;
  /// The arithmetic units that its kernels use; empty for all.
  std::vector<ComputeClass> units;
  /// Whether the built-in calibrations describe kernels such as these.
  bool isCalibrated = true;
  std::vector<EngineRule> rules;
  /// Ids that only an earlier version had.
  std::vector<std::string> retired;
  /// The engine whose timed kernels are most like these.
  std::string calibratedAs = "vllm";
  /// What the engine adds to its kernels' times; null if that is not known.
  std::shared_ptr<const ServingProfile> serving;

  /// Whatever lacks its own unit runs on that of bf16.
  bool uses(ComputeClass unit) const {
    return units.empty() || unit == ComputeClass::BF16 ||
           llvm::is_contained(units, unit);
  }
  /// Sorted, without repeats.
  std::vector<StringRef> getSwitches() const;
};

/// Takes a built-in NAME or NAME@VERSION, or the path of a TOML file. Ops and
/// parameters are checked against `vocabulary`, if it knows their dialect. With
/// a `sourceRoot`, so are the files that its own points cite.
Expected<Library> loadLibrary(StringRef nameOrPath,
                              const Vocabulary &vocabulary,
                              StringRef sourceRoot = "");

} // namespace rlx

#endif // RLX_CATALOG_LIBRARY_H
