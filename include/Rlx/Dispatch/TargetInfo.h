//===- TargetInfo.h - What differs between GPUs ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_TARGETINFO_H
#define RLX_DISPATCH_TARGETINFO_H

#include "Rlx/Support/LLVM.h"

#include <string>

namespace rlx {

enum class Backend : uint8_t { Cuda, Rocm, Metal };
enum class MatrixUnit : uint8_t { Mma, Mfma, Wmma, Simdgroup };

/// How the matrix unit reads FP8. FNUZ has no negative zero, and each other
/// code stands for half of what it does in OCP's encoding, which checkpoints
/// use.
enum class Fp8Unit : uint8_t { None, Ocp, Fnuz };

inline constexpr StringRef backendNames[] = {"cuda", "rocm", "metal"};
inline StringRef stringify(Backend backend) {
  return backendNames[static_cast<size_t>(backend)];
}

struct TargetInfo {
  std::string arch;
  /// A narrower key than `arch`, such as `sm_90.sms128`; may equal it.
  std::string chip;
  Backend backend;
  MatrixUnit matrixUnit;
  int64_t warpSize;
  /// What a block can have without asking for more.
  int64_t sharedBytes;
  int64_t multiprocessors;
  /// For LLVM.
  std::string features;
  /// Which our own kernels do not use.
  int64_t tensorBytes = 0;
  /// What it can ask for at its launch; 0 if it cannot ask.
  int64_t dynamicSharedBytes = 0;
  Fp8Unit fp8Unit = Fp8Unit::None;
  /// Takes the place of `features` in a kernel that uses that unit, if set.
  std::string fp8Features{};
  /// Whether a kernel can start before the one before it has ended.
  bool hasDependentLaunch = false;
  /// Whether it has `wgmma`, and with it TMA and clusters.
  bool hasWarpgroups = false;

  /// The side of the square that one matrix instruction takes.
  int64_t getFragmentSize() const {
    return matrixUnit == MatrixUnit::Simdgroup ? 8 : 16;
  }
  int64_t getSharedLimit() const {
    return std::max(sharedBytes, dynamicSharedBytes);
  }
  /// What the launch of a kernel with so much shared memory must ask for.
  int64_t getDynamicShare(int64_t bytes) const {
    return bytes > sharedBytes ? bytes : 0;
  }
  /// What the matrix unit's product of two FP8 values must be multiplied by.
  double getFp8Factor() const { return fp8Unit == Fp8Unit::Fnuz ? 4 : 1; }
  bool hasAsyncCopy() const { return backend == Backend::Cuda; }
  /// Whether it is unknown which lane holds which element of a fragment.
  bool hasOpaqueFragments() const {
    return matrixUnit == MatrixUnit::Simdgroup;
  }
  /// Whether the matrix unit takes f32 without rounding it.
  bool hasF32MatrixUnit() const { return matrixUnit == MatrixUnit::Simdgroup; }
  /// Whether kernels leave as source text, and never pass through LLVM.
  bool takesSource() const { return backend == Backend::Metal; }
  /// The most buffers that a kernel can take.
  size_t getArgumentLimit() const { return takesSource() ? 31 : SIZE_MAX; }
  /// Of a kernel's file.
  StringRef getExtension() const {
    constexpr StringRef extensions[] = {".ptx", ".hsaco", ".metal"};
    return extensions[static_cast<size_t>(backend)];
  }
};

} // namespace rlx

#endif // RLX_DISPATCH_TARGETINFO_H
