//===- TargetInfo.h - What differs between GPUs ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DISPATCH_TARGETINFO_H
#define RLX_DISPATCH_TARGETINFO_H

#include "Rlx/Support/LLVM.h"

#include <string>

namespace rlx {

enum class Backend : uint8_t { Cuda, Rocm, Metal };
enum class MatrixUnit : uint8_t { Mma, Mfma, Wmma, Simdgroup };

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
  int64_t sharedBytes;
  int64_t multiprocessors;
  /// For LLVM.
  std::string features;
  /// Which our own kernels do not use.
  int64_t tensorBytes = 0;

  /// The side of the square that one matrix instruction takes.
  int64_t getFragmentSize() const {
    return matrixUnit == MatrixUnit::Simdgroup ? 8 : 16;
  }
  bool hasAsyncCopy() const { return backend == Backend::Cuda; }
};

} // namespace rlx

#endif // RLX_DISPATCH_TARGETINFO_H
