//===- KernelSpec.h - Who does what when in a kernel ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_ANALYSIS_KERNELSPEC_H
#define RLX_ANALYSIS_KERNELSPEC_H

#include "Rlx/Support/LLVM.h"

#include <optional>
#include <string>
#include <vector>

namespace rlx {

/// docs/guides/diagrams.md describes each field under its key. Parts name each
/// other by id, so that a spec can be read before it is known to be right.
struct KernelSpec {
  enum class Phase : uint8_t { Prologue, Mainloop, Epilogue };
  static constexpr StringRef phaseNames[] = {"prologue", "mainloop",
                                             "epilogue"};

  struct Role {
    enum class Kind : uint8_t { Warps, Copy, Matrix };
    static constexpr StringRef kindNames[] = {"warps", "copy", "matrix"};
    std::string id, label, detail;
    Kind kind;
    std::string issuedBy;
    bool isAsync = false;

    /// The role in whose order its operations start.
    const std::string &getProgram() const {
      return issuedBy.empty() ? id : issuedBy;
    }
  };
  struct Access {
    std::string resource;
    /// In the mainloop, counted from the iteration's own.
    std::optional<int64_t> stage;
    bool operator==(const Access &) const = default;
  };
  struct Operation {
    enum class Kind : uint8_t {
      Load,
      Compute,
      Mma,
      Transfer,
      Store,
      Wait,
      Barrier
    };
    static constexpr StringRef kindNames[] = {
        "load", "compute", "mma", "transfer", "store", "wait", "barrier"};
    std::string id, label, detail, role;
    Kind kind;
    Phase phase;
    int64_t repeats = 1;
    std::vector<Access> reads, writes;
    std::vector<std::string> loads, stores;
    std::string evidence;
    bool operator==(const Operation &) const = default;
  };
  struct Handoff {
    static constexpr StringRef kindNames[] = {"ready", "release"};
    std::string id;
    bool isRelease;
    std::string from, to;
    int64_t lag = 0;
    std::string mechanism, via;
    bool isPerThread = false;
  };
  struct Allocation {
    static constexpr StringRef spaceNames[] = {"smem", "tmem"};
    std::string id;
    bool isTensorMemory;
    int64_t bytes;
    bool isReused = false;
    std::string evidence;
  };
  struct Resource {
    enum class Residency : uint8_t { None, Resident, Carried };
    static constexpr StringRef residencyNames[] = {"none", "resident",
                                                   "carried"};
    std::string id, label, allocation;
    int64_t offset, bytes;
    int64_t stages = 1;
    std::string from, until;
    Residency residency = Residency::None;
    std::string evidence;

    bool sharesBytes(const Resource &other) const {
      return allocation == other.allocation &&
             offset < other.offset + other.bytes &&
             other.offset < offset + bytes;
    }
  };
  struct Setting {
    std::string id, value;
  };
  struct Relation {
    static constexpr StringRef kindNames[] = {"distinct", "alias"};
    bool isAlias;
    std::vector<std::string> resources;
    std::vector<Setting> when;
    std::string evidence;
  };
  struct Loop {
    std::string over;
    std::optional<int64_t> trips;
    std::string evidence;
  };

  std::string id, title, arch;
  std::vector<std::string> sources, notes;
  std::vector<Setting> configuration;
  std::optional<Loop> loop;
  std::vector<Role> roles;
  std::vector<Operation> operations;
  std::vector<Handoff> handoffs;
  std::vector<Allocation> allocations;
  std::vector<Resource> resources;
  std::vector<Relation> relations;

  /// The size of `parts` if none has this id.
  template <typename Part>
  static size_t find(const std::vector<Part> &parts, StringRef id) {
    return llvm::find_if(parts,
                         [&](const Part &part) { return part.id == id; }) -
           parts.begin();
  }

  // These need every id to resolve.

  const Role &getRole(const Operation &operation) const {
    return roles[find(roles, operation.role)];
  }
  const Operation &getOperation(StringRef id) const {
    return operations[find(operations, id)];
  }
  const Resource &getResource(StringRef id) const {
    return resources[find(resources, id)];
  }
  /// The earliest place of each operation on an axis of order, not of time.
  std::vector<size_t> assignColumns() const;
  int64_t countBytes(bool ofTensorMemory) const;

  /// One run of an operation.
  struct Turn {
    size_t operation;
    int64_t iteration;
  };
  /// As listed, with iterations enough for every stage to be used again.
  std::vector<Turn> unroll() const;
  /// Whether two accesses, in these turns, may touch the same bytes.
  bool collide(const Access &first, Turn firstTurn, const Access &second,
               Turn secondTurn) const;
};

class Document;
/// Checks only the form. An error is left in the document.
KernelSpec readKernelSpec(Document &document);
/// Follows schemas/spec.schema.json.
void writeJson(const KernelSpec &spec, llvm::raw_ostream &os);

struct SpecFault {
  /// Such as `operations[3].reads[0]`.
  std::string path;
  StringRef rule;
  std::string cause;
};
struct OnChipMemory {
  int64_t sharedBytes, tensorBytes;
};
/// Every fault, unless some id does not resolve: then only those of ids.
std::vector<SpecFault> validate(const KernelSpec &spec, OnChipMemory capacity);

} // namespace rlx

#endif // RLX_ANALYSIS_KERNELSPEC_H
