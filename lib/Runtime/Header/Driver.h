// Loads and launches kernels through the driver of CUDA or HIP. It finds the
// driver at run time, and so needs no toolkit. Each function that returns an
// int returns 0, or else leaves a message in the driver's `error`.

#ifndef RLX_DRIVER_1
#define RLX_DRIVER_1

// NOLINTBEGIN: this is C, of which each bundle's header holds a copy.
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// CUDA gives a kernel 4 KiB of arguments.
enum { RlxMostArguments = 512, RlxMostTensorMaps = 32 };

typedef struct RlxSpan {
  void *address;
  size_t bytes;
} RlxSpan;

typedef struct RlxTensorMap {
  uint32_t argument, elementBytes, columns, boxRows, boxColumns, swizzleBytes;
} RlxTensorMap;

typedef struct RlxKernel {
  const char *name;
  /// Null for a collective.
  const char *file;
  unsigned threads, dynamicSharedBytes, tensorMapCount;
  const RlxTensorMap *tensorMaps;
} RlxKernel;

typedef struct RlxLoadedKernel {
  void *module, *function;
} RlxLoadedKernel;

/// As CUlaunchAttribute and CUlaunchConfig.
typedef struct RlxLaunchAttribute {
  int id, padding, value[16];
} RlxLaunchAttribute;
typedef struct RlxLaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  void *stream;
  RlxLaunchAttribute *attributes;
  unsigned attributeCount;
} RlxLaunchConfig;

typedef struct RlxDriver {
  bool isHip;
  int (*loadModule)(void **, const void *, unsigned, int *, void **);
  int (*unloadModule)(void *);
  int (*getFunction)(void **, void *, const char *);
  int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned,
                unsigned, unsigned, void *, void **, void **);
  int (*allocate)(void **, size_t);
  int (*release)(void *);
  int (*upload)(void *, const void *, size_t);
  int (*synchronize)(void);
  const char *(*nameHipError)(int);
  int (*nameCudaError)(int, const char **);
  int (*setAttribute)(void *, int, int);
  // These two are null before CUDA 12.0, which cannot load a kernel that needs
  // them.
  int (*launchWithConfig)(const RlxLaunchConfig *, void *, void **, void **);
  int (*encodeTensorMap)(void *, int, uint32_t, void *, const uint64_t *,
                         const uint64_t *, const uint32_t *, const uint32_t *,
                         int, int, int, int);
  char error[2048];
} RlxDriver;

__attribute__((format(printf, 2, 3))) static inline int
rlxFail(RlxDriver *driver, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(driver->error, sizeof(driver->error), format, values);
  va_end(values);
  return 1;
}

/// Takes what the driver returned when it was asked to `act` on `subject`.
static inline int rlxCheck(RlxDriver *driver, int code, const char *act,
                           const char *subject) {
  const char *name = NULL;
  if (code == 0)
    return 0;
  if (driver->isHip)
    name = driver->nameHipError(code);
  else
    driver->nameCudaError(code, &name);
  return rlxFail(driver, "cannot %s %s: %s (%d)", act, subject,
                 name ? name : "unknown error", code);
}

/// The library stays loaded, since it starts threads of its own.
static inline void *rlxOpenLibrary(bool isHip) {
  static const char *const hipNames[] = {"libamdhip64.so", "libamdhip64.so.7",
                                         "libamdhip64.so.6",
                                         "libamdhip64.so.5"};
  void *library = isHip ? NULL : dlopen("libcuda.so.1", RTLD_NOW);
  // A second HIP would not know the streams of the one that is in use.
  for (int attempt = 0; isHip && !library && attempt < 8; ++attempt)
    library = dlopen(hipNames[attempt % 4],
                     RTLD_NOW | (attempt < 4 ? RTLD_NOLOAD : 0));
  return library;
}

static inline int rlxOpenDriver(RlxDriver *driver, bool isHip) {
  const struct {
    void *function;
    const char *cuda, *hip;
    bool isNeeded;
  } entries[] = {
      {&driver->loadModule, "cuModuleLoadDataEx", "hipModuleLoadDataEx", true},
      {&driver->unloadModule, "cuModuleUnload", "hipModuleUnload", true},
      {&driver->getFunction, "cuModuleGetFunction", "hipModuleGetFunction",
       true},
      {&driver->launch, "cuLaunchKernel", "hipModuleLaunchKernel", true},
      {&driver->allocate, "cuMemAlloc_v2", "hipMalloc", true},
      {&driver->release, "cuMemFree_v2", "hipFree", true},
      {&driver->upload, "cuMemcpyHtoD_v2", "hipMemcpyHtoD", true},
      {&driver->synchronize, "cuCtxSynchronize", "hipDeviceSynchronize", true},
      {&driver->nameHipError, NULL, "hipGetErrorName", true},
      {&driver->nameCudaError, "cuGetErrorName", NULL, true},
      {&driver->setAttribute, "cuFuncSetAttribute", NULL, true},
      {&driver->launchWithConfig, "cuLaunchKernelEx", NULL, false},
      {&driver->encodeTensorMap, "cuTensorMapEncodeTiled", NULL, false}};
  void *library = rlxOpenLibrary(isHip);
  memset(driver, 0, sizeof(*driver));
  driver->isHip = isHip;
  if (!library)
    return rlxFail(driver, "%s is not installed (%s)",
                   isHip ? "HIP" : "the NVIDIA driver", dlerror());
  for (size_t index = 0; index < sizeof(entries) / sizeof(*entries); ++index) {
    const char *name = isHip ? entries[index].hip : entries[index].cuda;
    void *address = name ? dlsym(library, name) : NULL;
    if (name && !address && entries[index].isNeeded)
      return rlxFail(driver, "the driver is too old: it has no %s", name);
    // ISO C has no cast from data to a function.
    memcpy(entries[index].function, &address, sizeof(address));
  }
  return 0;
}

/// The file's bytes and a zero, for the caller to free; null if it is unread.
static inline char *rlxReadFile(const char *path) {
  FILE *file = fopen(path, "rb");
  long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  char *bytes = size > 0 ? (char *)calloc((size_t)size + 1, 1) : NULL;
  if (bytes && (fseek(file, 0, SEEK_SET) != 0 ||
                fread(bytes, (size_t)size, 1, file) != 1)) {
    free(bytes);
    bytes = NULL;
  }
  if (file)
    fclose(file);
  return bytes;
}

/// Even if this fails, `loaded` may have a module to unload.
static inline int rlxLoadKernel(RlxDriver *driver, const RlxKernel *kernel,
                                const char *folder, RlxLoadedKernel *loaded) {
  char path[4096], log[1024] = "";
  // CU_JIT_ERROR_LOG_BUFFER, and its size.
  int options[] = {5, 6};
  void *values[] = {log, (void *)(sizeof(log) - 1)};
  int length = snprintf(path, sizeof(path), "%s/%s", folder, kernel->file);
  char *image = (size_t)length < sizeof(path) ? rlxReadFile(path) : NULL;
  int code;
  if (!image)
    return rlxFail(driver, "cannot read %s/%s", folder, kernel->file);
  code = driver->loadModule(&loaded->module, image, driver->isHip ? 0 : 2,
                            options, values);
  free(image);
  if (rlxCheck(driver, code, "load", kernel->name)) {
    size_t used = strlen(driver->error);
    if (log[0] && used + sizeof(log) < sizeof(driver->error)) {
      driver->error[used] = '\n';
      memcpy(driver->error + used + 1, log, sizeof(log));
    }
    return 1;
  }
  code = driver->getFunction(&loaded->function, loaded->module, kernel->name);
  // 8 is CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES.
  if (code == 0 && !driver->isHip && kernel->dynamicSharedBytes != 0)
    code = driver->setAttribute(loaded->function, 8,
                                (int)kernel->dynamicSharedBytes);
  return rlxCheck(driver, code, "load", kernel->name);
}

/// Writes the 128 bytes of a CUtensorMap.
static inline int rlxEncodeTensorMap(RlxDriver *driver, const RlxTensorMap *map,
                                     RlxSpan buffer, void *encoded) {
  uint64_t rowBytes = (uint64_t)map->columns * map->elementBytes;
  uint64_t sizes[] = {map->columns, buffer.bytes / rowBytes};
  uint32_t box[] = {map->boxColumns, map->boxRows}, steps[] = {1, 1};
  int type = map->elementBytes == 1 ? 0 : 1; // UINT8 or UINT16
  int swizzle = map->swizzleBytes == 128 ? 3 : (int)map->swizzleBytes / 32;
  // No interleaving, an L2 promotion of 128 bytes, and zeros outside.
  return driver->encodeTensorMap(encoded, type, 2, buffer.address, sizes,
                                 &rowBytes, box, steps, 0, swizzle, 2, 0);
}

/// A launch that `isDependent` may start before the one before it has ended.
static inline int rlxLaunchKernel(RlxDriver *driver, const RlxKernel *kernel,
                                  void *function, const unsigned grid[3],
                                  const RlxSpan *arguments, size_t count,
                                  bool isDependent, void *stream) {
  __attribute__((aligned(128))) char maps[RlxMostTensorMaps][128];
  void *addresses[RlxMostArguments], *pointers[RlxMostArguments];
  size_t bytes = count * sizeof(void *);
  // HIP documents only this way: HIP_LAUNCH_PARAM_BUFFER_POINTER, _SIZE, _END.
  void *packed[] = {(void *)1, addresses, (void *)2, &bytes, (void *)3};
  // CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION.
  __attribute__((aligned(8))) RlxLaunchAttribute early = {6, 0, {1}};
  RlxLaunchConfig config = {{grid[0], grid[1], grid[2]},
                            {kernel->threads, 1, 1},
                            kernel->dynamicSharedBytes,
                            stream,
                            &early,
                            1};
  int code = 0;
  if (count > RlxMostArguments || kernel->tensorMapCount > RlxMostTensorMaps)
    return rlxFail(driver, "%s has too many arguments", kernel->name);
  if (kernel->tensorMapCount != 0 && !driver->encodeTensorMap)
    return rlxFail(driver, "%s needs the driver of CUDA 12", kernel->name);

  for (size_t index = 0; index < count; ++index) {
    addresses[index] = arguments[index].address;
    pointers[index] = &addresses[index];
  }
  for (unsigned index = 0; index < kernel->tensorMapCount; ++index) {
    const RlxTensorMap *map = &kernel->tensorMaps[index];
    code =
        rlxEncodeTensorMap(driver, map, arguments[map->argument], maps[index]);
    if (code != 0)
      return rlxCheck(driver, code, "encode a tensor map of", kernel->name);
    pointers[map->argument] = maps[index];
  }
  if (isDependent && driver->launchWithConfig)
    code = driver->launchWithConfig(&config, function, pointers, NULL);
  else
    code = driver->launch(function, grid[0], grid[1], grid[2], kernel->threads,
                          1, 1, kernel->dynamicSharedBytes, stream,
                          driver->isHip ? NULL : pointers,
                          driver->isHip ? packed : NULL);
  return rlxCheck(driver, code, "launch", kernel->name);
}
// NOLINTEND

#endif // RLX_DRIVER_1
