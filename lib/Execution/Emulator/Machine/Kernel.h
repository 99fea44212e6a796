//===- Kernel.h - What the emulator knows of a kernel's code --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_MACHINE_KERNEL_H
#define RLX_LIB_EXECUTION_EMULATOR_MACHINE_KERNEL_H

#include "Traffic.h"
#include "llvm/ADT/StringRef.h"

#include <optional>

namespace rlx {

struct Mailbox;
struct Thread;
using Warp = MutableArrayRef<Thread>;
inline constexpr uint32_t warpgroupThreads = 128;

/// What an intrinsic does, in up to three steps.
struct Semantics {
  enum class Group : uint8_t {
    /// All of its lanes, at one instruction.
    Warp,
    /// The same, though the block may end in the middle of the warp.
    AnyWarp,
    /// The lanes that have not ended, at any such instruction.
    LiveLanes,
    Warpgroup
  };

  /// Runs when a thread gets there.
  void (*own)(Thread &) = nullptr;
  /// Runs once, when all of `group` are there.
  void (*together)(Warp) = nullptr;
  Group group = Group::Warp;
  /// Then each thread waits until this holds.
  bool (*until)(Thread &) = nullptr;

  bool suspends() const { return together || until; }
};

/// A call of `rlx.wgmma.m64nNkK.TYPE.FORM`.
struct WgmmaForm {
  enum class Type : uint8_t { BF16, F16, E4M3 };
  static std::optional<WgmmaForm> parse(StringRef callee);

  uint32_t columns = 0;
  Type type = Type::BF16;
  bool hasRegisterA = false;
  bool transposesB = false;
  /// Whether its registers can be written after the last `wgmma.fence`.
  bool lacksFence = false;
};

/// A load, a store or an intrinsic of a kernel.
struct EmulatedSite {
  std::string name;
  Access access;
  Semantics semantics;
  uint32_t resultBytes = 0;
  WgmmaForm wgmma;
};

/// A row-major matrix, and the box of it that one TMA instruction copies.
struct EmulatedMap {
  /// Reads an `rlx.tensor_map` attribute, within the driver's limits.
  static Expected<EmulatedMap> parse(StringRef attribute);
  uint64_t getRowBytes() const { return columns * elementBytes; }
  uint32_t getBoxRowBytes() const { return boxColumns * elementBytes; }
  uint32_t getBoxBytes() const { return boxRows * getBoxRowBytes(); }

  uint32_t elementBytes = 0;
  uint64_t columns = 0;
  uint32_t boxRows = 0, boxColumns = 0;
  uint32_t swizzleBytes = 0;
};

struct KernelCode {
  /// Runs a thread until it first suspends, and returns its coroutine.
  void *(*start)(Mailbox *) = nullptr;
  void (*resume)(void *coroutine) = nullptr;
  std::vector<EmulatedSite> sites;
  /// For each argument.
  std::vector<std::optional<EmulatedMap>> tensorMaps;
  uint32_t warpSize = 0;
  uint32_t sharedBytes = 0;
  uint32_t clusterBlocks = 1;
  // What bounds the registers that a thread starts with; zero if not stated.
  uint32_t maxRegisters = 0, maxThreads = 0, minBlocks = 0;
  /// Whether it has a `griddepcontrol.wait`.
  bool isDependent = false;
  bool hasClusterBarrier = false;
  /// Whether MFMA reads FP8 as FNUZ, which only gfx942 does.
  bool hasFnuz = false;
};

/// Is called with the first of some registers that must not be a wgmma's yet.
inline constexpr llvm::StringLiteral accumulatorUse = "rlx.wgmma.use";

// These take the name of an intrinsic, without `llvm.`.
std::optional<Semantics> findRegisterSemantics(StringRef name);
std::optional<Semantics> findBarrierSemantics(StringRef name);
std::optional<Semantics> findCopySemantics(StringRef name);
std::optional<Semantics> findWgmmaSemantics(StringRef name);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_MACHINE_KERNEL_H
