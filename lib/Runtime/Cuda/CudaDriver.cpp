//===- CudaDriver.cpp - The entry points of libcuda -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CudaDriver.h"

#include <dlfcn.h>

using namespace rlx;
using namespace rlx::cuda;

Error cuda::check(StringRef call, Result result, NameResult getName,
                  NameResult getText) {
  if (result == 0)
    return Error::success();
  const char *name = nullptr, *text = nullptr;
  if (getName(result, &name) != 0 || getText(result, &text) != 0)
    return llvm::createStringError(call + " failed with code " + Twine(result));
  return llvm::createStringError(call + " failed with " + name + " (" + text +
                                 ")");
}

cuda::MapArguments::MapArguments(const TensorMap &map, int64_t bufferBytes)
    : type(map.elementBytes == 1 ? MapType::UInt8 : MapType::UInt16),
      sizes{static_cast<uint64_t>(map.columns),
            static_cast<uint64_t>(bufferBytes /
                                  (map.columns * map.elementBytes))},
      rowBytes(map.columns * map.elementBytes),
      box{static_cast<uint32_t>(map.boxColumns),
          static_cast<uint32_t>(map.boxRows)},
      swizzle(static_cast<MapSwizzle>(
          llvm::bit_width<uint64_t>(map.getSwizzleBytes() / 32))) {}

Expected<Driver> Driver::load() {
  // LLVM's DynamicLibrary would make the symbols global, and so offer them to
  // the JIT.
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return llvm::createStringError(
        Twine("the NVIDIA driver is not installed (") + dlerror() + ")");

  StringRef missing;
  auto find = [&]<typename Pointer>(const char *symbol, Pointer &function) {
    function = reinterpret_cast<Pointer>(dlsym(library, symbol));
    if (!function)
      missing = symbol;
  };
  NameResult getName = nullptr, getText = nullptr;
  find("cuGetErrorName", getName);
  find("cuGetErrorString", getText);
  Driver driver{};
#define RLX_FIND(name, version, ...)                                           \
  driver.name = {#name, nullptr, getName, getText};                            \
  find(#name version, driver.name.function);
  RLX_CUDA_ENTRY_POINTS(RLX_FIND)
  if (!missing.empty())
    return llvm::createStringError(
        "the NVIDIA driver is too old: libcuda.so.1 has no " + missing);
  RLX_CUDA_12_ENTRY_POINTS(RLX_FIND)
#undef RLX_FIND
  return driver;
}
