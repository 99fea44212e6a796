//===- CudaDriver.h - The entry points of libcuda -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_CUDA_CUDADRIVER_H
#define RLX_LIB_RUNTIME_CUDA_CUDADRIVER_H

#include "Rlx/Runtime/Bundle.h"
#include "Rlx/Support/LLVM.h"

/// What we use of cuda.h, so that the build needs no CUDA.
namespace rlx::cuda {

using Result = int;
using Device = int;
using Address = unsigned long long;
using Context = struct OpaqueContext *;
using Module = struct OpaqueModule *;
using Function = struct OpaqueFunction *;
using Stream = struct OpaqueStream *;
using Event = struct OpaqueEvent *;
using Graph = struct OpaqueGraph *;
using GraphExec = struct OpaqueGraphExec *;

// NOLINTBEGIN(performance-enum-size): the driver's enums are ints.
enum class Attribute : int {
  Multiprocessors = 16,
  L2Bytes = 38,
  Major = 75,
  Minor = 76,
};
enum class JitOption : int { ErrorLog = 5, ErrorLogBytes = 6 };
enum class FunctionAttribute : int { MaxDynamicSharedSizeBytes = 8 };
enum class CaptureMode : int { ThreadLocal = 1 };
enum class LaunchAttributeId : int { ProgrammaticStreamSerialization = 6 };
enum class MapType : int { UInt8 = 0, UInt16 = 1 };
enum class MapInterleave : int { None = 0 };
enum class MapSwizzle : int { None, Bytes32, Bytes64, Bytes128 };
enum class MapPromotion : int { Bytes128 = 2 };
enum class MapFill : int { Zeros = 0 };
// NOLINTEND(performance-enum-size)

struct alignas(128) EncodedMap {
  std::array<uint64_t, 16> opaque;
};

struct LaunchAttribute {
  LaunchAttributeId id;
  /// A union of 64 bytes.
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

/// Of a row-major matrix, in the order and the types in which
/// cuTensorMapEncodeTiled takes them.
struct MapArguments {
  MapArguments(const TensorMap &map, int64_t bufferBytes);

  MapType type;
  std::array<uint64_t, 2> sizes;
  uint64_t rowBytes;
  std::array<uint32_t, 2> box, steps{1, 1};
  MapSwizzle swizzle;
};

/// Name, version of the symbol, and parameters. All are in CUDA 11.4.
#define RLX_CUDA_ENTRY_POINTS(X)                                               \
  X(cuInit, "", unsigned)                                                      \
  X(cuDeviceGet, "", Device *, int)                                            \
  X(cuDeviceGetName, "", char *, int, Device)                                  \
  X(cuDeviceGetAttribute, "", int *, Attribute, Device)                        \
  X(cuDevicePrimaryCtxRetain, "", Context *, Device)                           \
  X(cuDevicePrimaryCtxRelease, "_v2", Device)                                  \
  X(cuCtxSetCurrent, "", Context)                                              \
  X(cuMemAlloc, "_v2", Address *, size_t)                                      \
  X(cuMemFree, "_v2", Address)                                                 \
  X(cuMemcpyHtoD, "_v2", Address, const void *, size_t)                        \
  X(cuMemcpyDtoH, "_v2", void *, Address, size_t)                              \
  X(cuModuleLoadDataEx, "", Module *, const void *, unsigned, JitOption *,     \
    void **)                                                                   \
  X(cuModuleGetFunction, "", Function *, Module, const char *)                 \
  X(cuFuncSetAttribute, "", Function, FunctionAttribute, int)                  \
  X(cuModuleUnload, "", Module)                                                \
  X(cuStreamCreate, "", Stream *, unsigned)                                    \
  X(cuStreamDestroy, "_v2", Stream)                                            \
  X(cuStreamSynchronize, "", Stream)                                           \
  X(cuStreamBeginCapture, "_v2", Stream, CaptureMode)                          \
  X(cuStreamEndCapture, "", Stream, Graph *)                                   \
  X(cuLaunchKernel, "", Function, unsigned, unsigned, unsigned, unsigned,      \
    unsigned, unsigned, unsigned, Stream, void **, void **)                    \
  X(cuGraphInstantiateWithFlags, "", GraphExec *, Graph, unsigned long long)   \
  X(cuGraphLaunch, "", GraphExec, Stream)                                      \
  X(cuGraphDestroy, "", Graph)                                                 \
  X(cuGraphExecDestroy, "", GraphExec)                                         \
  X(cuEventCreate, "", Event *, unsigned)                                      \
  X(cuEventRecord, "", Event, Stream)                                          \
  X(cuEventSynchronize, "", Event)                                             \
  X(cuEventElapsedTime, "", float *, Event, Event)                             \
  X(cuEventDestroy, "_v2", Event)

/// Those of CUDA 12.0, which only the kernels of sm_90 and later need. An older
/// driver cannot load those.
#define RLX_CUDA_12_ENTRY_POINTS(X)                                            \
  X(cuLaunchKernelEx, "", const LaunchConfig *, Function, void **, void **)    \
  X(cuTensorMapEncodeTiled, "", EncodedMap *, MapType, uint32_t, Address,      \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    MapInterleave, MapSwizzle, MapPromotion, MapFill)

using NameResult = Result (*)(Result, const char **);

/// Turns the code that a call returns into an error that names both.
Error check(StringRef call, Result result, NameResult getName,
            NameResult getText);

/// A function of the driver whose result cannot be overlooked.
template <typename... Parameters>
struct EntryPoint {
  StringRef name;
  Result (*function)(Parameters...);
  NameResult getName, getText;

  Error operator()(Parameters... arguments) const {
    if (!function)
      return llvm::createStringError(
          "the NVIDIA driver is too old: libcuda.so.1 has no " + name);
    return check(name, function(arguments...), getName, getText);
  }
};

struct Driver {
  /// The library stays loaded, since it starts threads of its own.
  static Expected<Driver> load();

#define RLX_DECLARE(name, version, ...) EntryPoint<__VA_ARGS__> name;
  RLX_CUDA_ENTRY_POINTS(RLX_DECLARE)
  RLX_CUDA_12_ENTRY_POINTS(RLX_DECLARE)
#undef RLX_DECLARE
};

} // namespace rlx::cuda

#endif // RLX_LIB_RUNTIME_CUDA_CUDADRIVER_H
