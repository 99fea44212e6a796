//===- Emulator.h - GPU kernels on the CPU --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_EMULATOR_H
#define RLX_LIB_EXECUTION_EMULATOR_EMULATOR_H

#include "Rlx/Runtime/Accelerator.h"

#include <array>
#include <memory>
#include <vector>

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace rlx {

struct Program;
struct TargetInfo;
struct KernelCode;
class WrittenBytes;

/// What the warps of a launch asked of memory. Nothing here is a time.
struct Counters {
  struct Traffic {
    /// Bytes that the lanes of one request share count once.
    int64_t loadedBytes = 0;
    int64_t storedBytes = 0;
    /// Of 32 bytes, that requests touched.
    int64_t sectors = 0;
    /// `loadedBytes` by each lane's bytes: 1, 2, 4, 8 and 16.
    std::array<int64_t, 5> bytesByWidth{};
    /// Loaded 16 bytes to a lane, in requests that use all of each sector.
    int64_t coalescedBytes = 0;
  };
  /// For each argument.
  std::vector<Traffic> global;
  /// Requests, and their further passes, were there 32 banks of 4 bytes.
  int64_t sharedRequests = 0;
  int64_t bankConflicts = 0;
};

struct EmulatedLaunch {
  std::array<int64_t, 3> grid;
  int64_t threads;
  std::vector<MutableArrayRef<char>> arguments;
  /// Whether blocks, warps and lanes take turns from the last to the first.
  bool isReversed = false;
  /// Counting takes most of the time.
  bool counts = true;
  /// If so, a kernel with a `griddepcontrol.wait` starts early.
  bool followsKernel = false;
  /// What the earlier launches of its graph have written, to which it adds.
  /// Only a graph with such a kernel needs it.
  WrittenBytes *written = nullptr;
};

/// Runs each thread as a coroutine, which stops at every collective op.
class EmulatedKernel {
public:
  /// Takes LLVM IR with one function, such as `emitForEmulator` gives.
  static Expected<std::unique_ptr<EmulatedKernel>>
  create(StringRef text, int64_t warpSize, int64_t sharedBytes);
  ~EmulatedKernel();

  /// Whether it has a `griddepcontrol.wait`.
  bool isDependent() const;
  /// Fails on any of the faults that docs/internals/emulator.md lists.
  Expected<Counters> launch(const EmulatedLaunch &launch) const;

private:
  EmulatedKernel();

  std::unique_ptr<llvm::orc::LLJIT> jit;
  std::unique_ptr<KernelCode> code;
};

/// The kernel as the text of an optimised LLVM module. For Metal, this compiles
/// the printed text with clang.
Expected<std::string> emitForEmulator(const Program &program, size_t kernel);
/// It loads what `emitForEmulator` gives.
std::unique_ptr<Accelerator> createEmulatedGpu(const TargetInfo &target);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_EMULATOR_H
