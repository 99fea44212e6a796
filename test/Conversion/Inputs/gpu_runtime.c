// What upstream's lowering of the gpu dialect calls, on NVIDIA's driver. MLIR
// has the same in libmlir_cuda_runtime.so, which Debian does not ship.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int cuInit(), cuDevicePrimaryCtxRetain(), cuCtxSetCurrent();
int cuModuleLoadDataEx(), cuModuleGetFunction(), cuModuleUnload();
int cuStreamCreate(), cuStreamSynchronize(), cuStreamDestroy_v2();
int cuMemAlloc_v2(), cuMemFree_v2(), cuMemcpyHtoD_v2(), cuMemcpyDtoH_v2();
int cuFuncSetAttribute(), cuLaunchKernel();

#define CHECK(call)                                                            \
  if (call)                                                                    \
  fputs(#call " failed\n", stderr), exit(1)

static char *arena;
static uint64_t arenaBytes;

__attribute__((constructor)) static void start(void) {
  void *context;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
}

void *mgpuModuleLoadJIT(void *ptx, int level) {
  void *module;
  CHECK(cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL));
  return module;
}
void mgpuModuleUnload(void *module) { CHECK(cuModuleUnload(module)); }
void *mgpuModuleGetFunction(void *module, const char *name) {
  void *function;
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}
void mgpuLaunchKernel(void *function, intptr_t x, intptr_t y, intptr_t z,
                      intptr_t threadsX, intptr_t threadsY, intptr_t threadsZ,
                      int32_t shared, void *stream, void **arguments,
                      void **extra, size_t count) {
  // 8 is CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES.
  if (shared > 0)
    CHECK(cuFuncSetAttribute(function, 8, shared));
  CHECK(cuLaunchKernel(function, (int)x, (int)y, (int)z, (int)threadsX,
                       (int)threadsY, (int)threadsZ, shared, stream, arguments,
                       extra));
}

void *mgpuStreamCreate(void) {
  void *stream;
  CHECK(cuStreamCreate(&stream, 1));
  return stream;
}
void mgpuStreamSynchronize(void *stream) { CHECK(cuStreamSynchronize(stream)); }
void mgpuStreamDestroy(void *stream) { CHECK(cuStreamDestroy_v2(stream)); }

void *mgpuMemAlloc(uint64_t bytes, void *stream, uint8_t isManaged) {
  CHECK(cuMemAlloc_v2(&arena, arenaBytes = bytes));
  return arena;
}
void mgpuMemFree(void *memory, void *stream) { CHECK(cuMemFree_v2(memory)); }
void mgpuMemcpy(char *target, char *source, size_t bytes, void *stream) {
  CHECK((uint64_t)(target - arena) < arenaBytes
            ? cuMemcpyHtoD_v2(target, source, bytes)
            : cuMemcpyDtoH_v2(target, source, bytes));
}
