// A libamdhip64 that prints its launches. The signatures are those of
// hip_runtime_api.h, in which a handle is a pointer.

#include <stdio.h>
#include <string.h>

int hipModuleLoadDataEx(void **module, const void *image, unsigned count,
                        int *options, void **values) {
  *module = module;
  return memcmp(image, "\177ELF", 4) != 0;
}
int hipModuleGetFunction(const char **function, void *module,
                         const char *name) {
  *function = name;
  return 0;
}
int hipModuleLaunchKernel(const char *function, unsigned x, unsigned y,
                          unsigned z, unsigned threads, unsigned threadsY,
                          unsigned threadsZ, unsigned sharedBytes, void *stream,
                          void **parameters, void **extra) {
  if (parameters || extra[0] != (void *)1 || extra[2] != (void *)2 ||
      extra[4] != (void *)3)
    return 1;
  printf("%s [%u, %u, %u] [%u, %u, %u] on %zu:", function, x, y, z, threads,
         threadsY, threadsZ, (size_t)stream);
  for (size_t index = 0; index < *(size_t *)extra[3] / 8; ++index)
    printf(" %zu", ((size_t *)extra[1])[index]);
  return puts("") < 0;
}
int hipModuleUnload(void *module) { return puts("unloaded") < 0; }
const char *hipGetErrorName(int code) { return "hipErrorInvalidValue"; }

// A kernel without constants needs none of these.
int hipMalloc(void) { return 1; }
int hipFree(void) { return 1; }
int hipMemcpyHtoD(void) { return 1; }
int hipDeviceSynchronize(void) { return 1; }
