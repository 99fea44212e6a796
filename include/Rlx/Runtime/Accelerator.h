//===- Accelerator.h - Something that runs kernels ------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_ACCELERATOR_H
#define RLX_RUNTIME_ACCELERATOR_H

#include "Rlx/Runtime/Bundle.h"
#include "Rlx/Support/LLVM.h"

#include <array>
#include <optional>
#include <vector>

namespace rlx {

/// Bytes in the memory of an accelerator.
struct Span {
  uint64_t address = 0;
  int64_t bytes = 0;

  Span slice(int64_t offset, int64_t size) const {
    return {address + offset, size};
  }
};

/// A GPU, or the emulator. It frees whatever it still holds when it goes.
class Accelerator {
public:
  enum class Function : size_t {};
  enum class Graph : size_t {};
  struct Call {
    Function function;
    std::array<int64_t, 3> grid;
    int64_t threads;
    int64_t sharedBytes;
    std::vector<Span> arguments;
    int64_t dynamicSharedBytes = 0;
    std::vector<TensorMap> tensorMaps{};
    bool isDependent = false;
  };
  struct Hardware {
    /// As the driver gives it.
    std::string name;
    int64_t multiprocessors;
    /// The size of the last-level cache, which is L2 on NVIDIA GPUs.
    int64_t cacheBytes;
  };

  virtual ~Accelerator() = default;

  /// Such as `sm_90`.
  virtual std::string getArch() const = 0;
  /// Unset for the emulator.
  virtual std::optional<Hardware> getHardware() const { return std::nullopt; }

  /// Aligned to 256 bytes, and not cleared.
  virtual Expected<Span> allocate(int64_t bytes) = 0;
  virtual Error release(Span memory) = 0;
  // These wait for all that has been replayed.
  virtual Error upload(Span target, ArrayRef<char> bytes) = 0;
  virtual Error download(Span source, MutableArrayRef<char> bytes) = 0;

  /// `code` is what the kernel's file holds.
  virtual Expected<Function> load(StringRef name, StringRef code) = 0;
  /// The calls run one after the other, but a dependent one may start early.
  virtual Expected<Graph> record(ArrayRef<Call> calls) = 0;
  virtual Error release(Graph graph) = 0;
  virtual Error replay(Graph graph) = 0;
  /// Replays the graph, and returns its microseconds by the device's own clock.
  /// Fails on the emulator, which has none.
  virtual Expected<double> time(Graph graph) = 0;
};

} // namespace rlx

#endif // RLX_RUNTIME_ACCELERATOR_H
