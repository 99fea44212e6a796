// Runs a bundle from the tables in its header.

#ifndef RLX_LAUNCHER_1
#define RLX_LAUNCHER_1

// NOLINTBEGIN: this is C, of which each bundle's header holds a copy.
#ifndef RLX_DRIVER_1
#include "Driver.h"
#endif

#include <stddef.h>

typedef enum RlxPlace {
  // The caller gives these, in the field at `offset` in the arguments.
  RlxWhole,   ///< It has `bytes` bytes.
  RlxPerPage, ///< It has `bytes` bytes for each of the `cache_pages`.
  RlxPerSlot, ///< It has `bytes` bytes for each of the `state_slots`.
  // These lie at `offset` in the scratch, and in the module's constants.
  RlxInScratch,
  RlxInConstants
} RlxPlace;

/// As bundle.json describes it, but with the shape as rows and columns.
typedef struct RlxBuffer {
  const char *name, *kind, *type;
  size_t rows, columns, bytes;
  RlxPlace place;
  size_t offset;
} RlxBuffer;

typedef struct RlxLaunch {
  unsigned kernel, grid[3];
  /// A range of the entry's `arguments`.
  unsigned firstArgument, argumentCount;
  bool isDependent;
  /// Of a collective, and otherwise 0.
  unsigned ranks;
} RlxLaunch;

typedef struct RlxEntry {
  const RlxBuffer *buffers;
  size_t bufferCount;
  const RlxLaunch *launches;
  size_t launchCount;
  /// Indices of buffers.
  const unsigned *arguments;
} RlxEntry;

/// An "all_reduce" or an "all_gather" among a group of consecutive ranks.
typedef struct RlxCollective {
  const char *name;
  unsigned ranks;
  const RlxBuffer *input, *output;
  void *inputAddress, *outputAddress;
} RlxCollective;

/// The kernels and constants of a bundle, on one GPU. Only one thread at a time
/// may use it.
typedef struct RlxModule {
  RlxDriver driver;
  const RlxKernel *kernels;
  size_t kernelCount;
  RlxLoadedKernel *loaded;
  void *constants;
  /// For a sharded bundle, set these after loading it. The function enqueues
  /// the collective on the stream, and returns 0.
  int (*collective)(const RlxCollective *call, void *stream, void *user);
  void *user;
} RlxModule;

/// What the caller of an entry gives.
typedef struct RlxMemory {
  const void *arguments;
  void *scratch;
  size_t cachePages, stateSlots;
} RlxMemory;

/// Why the last call failed.
static inline const char *rlxGetError(const RlxModule *module) {
  return module->driver.error;
}

static inline bool rlxIsArgument(const RlxBuffer *buffer) {
  return buffer->place < RlxInScratch;
}

/// Sets the field of `arguments` that takes the buffer.
static inline void rlxSetArgument(void *arguments, const RlxBuffer *buffer,
                                  const void *address) {
  memcpy((char *)arguments + buffer->offset, &address, sizeof(address));
}

/// The module's launches must have ended.
static inline void rlxUnload(RlxModule *module) {
  for (size_t index = 0; module->loaded && index < module->kernelCount; ++index)
    if (module->loaded[index].module)
      module->driver.unloadModule(module->loaded[index].module);
  if (module->constants)
    module->driver.release(module->constants);
  free(module->loaded);
  module->loaded = NULL;
  module->constants = NULL;
}

static inline int rlxUploadConstants(RlxModule *module, const float *values,
                                     size_t bytes) {
  RlxDriver *driver = &module->driver;
  int code = driver->allocate(&module->constants, bytes);
  if (code == 0)
    code = driver->upload(module->constants, values, bytes);
  // An upload may return before its bytes land.
  if (code == 0)
    code = driver->synchronize();
  return rlxCheck(driver, code, "upload", "the constants");
}

static inline int rlxLoad(RlxModule *module, const char *folder, bool isHip,
                          const RlxKernel *kernels, size_t kernelCount,
                          const float *constants, size_t constantBytes) {
  int failed;
  memset(module, 0, sizeof(*module));
  if (rlxOpenDriver(&module->driver, isHip))
    return 1;
  module->kernels = kernels;
  module->kernelCount = kernelCount;
  module->loaded =
      (RlxLoadedKernel *)calloc(kernelCount, sizeof(RlxLoadedKernel));
  failed = module->loaded ? 0 : rlxFail(&module->driver, "out of memory");
  for (size_t index = 0; !failed && index < kernelCount; ++index)
    if (kernels[index].file)
      failed = rlxLoadKernel(&module->driver, &kernels[index], folder,
                             &module->loaded[index]);
  if (!failed && constantBytes != 0)
    failed = rlxUploadConstants(module, constants, constantBytes);
  if (failed)
    rlxUnload(module);
  return failed;
}

static inline RlxSpan rlxFindSpan(const RlxModule *module,
                                  const RlxMemory *memory,
                                  const RlxBuffer *buffer) {
  RlxSpan span = {NULL, buffer->bytes};
  void *base =
      buffer->place == RlxInScratch ? memory->scratch : module->constants;
  if (rlxIsArgument(buffer))
    memcpy(&span.address, (const char *)memory->arguments + buffer->offset,
           sizeof(span.address));
  else if (base)
    span.address = (char *)base + buffer->offset;
  if (buffer->place == RlxPerPage)
    span.bytes *= memory->cachePages;
  if (buffer->place == RlxPerSlot)
    span.bytes *= memory->stateSlots;
  return span;
}

/// So that a call with a bad argument launches nothing.
static inline int rlxCheckCall(RlxModule *module, const RlxEntry *entry,
                               const RlxMemory *memory) {
  RlxDriver *driver = &module->driver;
  if (!module->loaded)
    return rlxFail(driver, "the module is not loaded");
  for (size_t index = 0; index < entry->bufferCount; ++index) {
    const RlxBuffer *buffer = &entry->buffers[index];
    RlxSpan span = rlxFindSpan(module, memory, buffer);
    const char *name = rlxIsArgument(buffer) ? buffer->name : "the scratch";
    if (!span.address)
      return rlxFail(driver, "%s is null", name);
    if ((uintptr_t)span.address % 16 != 0)
      return rlxFail(driver, "%s is not aligned to 16 bytes", name);
    if (span.bytes < buffer->bytes)
      return rlxFail(driver, "%s needs %s to be set", name,
                     buffer->place == RlxPerPage ? "cache_pages"
                                                 : "state_slots");
  }
  for (size_t index = 0; index < entry->launchCount; ++index)
    if (entry->launches[index].ranks != 0 && !module->collective)
      return rlxFail(driver, "the bundle is sharded, so set the module's "
                             "collective");
  return 0;
}

static inline int rlxRun(RlxModule *module, const RlxEntry *entry,
                         const RlxMemory *memory, void *stream) {
  RlxSpan spans[RlxMostArguments];
  int failed = rlxCheckCall(module, entry, memory);
  for (size_t index = 0; !failed && index < entry->launchCount; ++index) {
    const RlxLaunch *launch = &entry->launches[index];
    const RlxKernel *kernel = &module->kernels[launch->kernel];
    const unsigned *own = entry->arguments + launch->firstArgument;
    for (unsigned at = 0; at < launch->argumentCount && at < RlxMostArguments;
         ++at)
      spans[at] = rlxFindSpan(module, memory, &entry->buffers[own[at]]);
    if (launch->ranks != 0) {
      RlxCollective call = {kernel->name,
                            launch->ranks,
                            &entry->buffers[own[0]],
                            &entry->buffers[own[1]],
                            spans[0].address,
                            spans[1].address};
      if (module->collective(&call, stream, module->user))
        failed = rlxFail(&module->driver, "%s failed", kernel->name);
      continue;
    }
    failed = rlxLaunchKernel(&module->driver, kernel,
                             module->loaded[launch->kernel].function,
                             launch->grid, spans, launch->argumentCount,
                             launch->isDependent, stream);
  }
  return failed;
}
// NOLINTEND

#endif // RLX_LAUNCHER_1
