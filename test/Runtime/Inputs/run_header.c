// Runs a bundle through its header, as a graph. ENTRY is the prefix of its
// names. Usage: run_header FOLDER PAGES_AND_SLOTS
//
// It fills each argument from the file of its name in FOLDER, if there is one,
// and prints the bytes of the outputs. A collective is printed as text.

#include "bundle.h"

#define JOIN2(a, b) a##_##b
#define JOIN(a, b) JOIN2(a, b)
#define OWN(name) JOIN(ENTRY, name)

// What it needs of cuda.h.
typedef struct CUstream_st *CUstream;
int cuMemAlloc_v2(void **, size_t);
int cuMemcpyHtoD_v2(void *, const void *, size_t);
int cuMemcpyDtoH_v2(void *, void *, size_t);
int cuStreamCreate(CUstream *, unsigned);
int cuStreamBeginCapture_v2(CUstream, int);
int cuStreamEndCapture(CUstream, void **);
int cuGraphInstantiateWithFlags(void **, void *, unsigned long long);
int cuGraphLaunch(void *, CUstream);

static RlxModule module;

static void check(int failed) {
  if (!failed)
    return;
  fprintf(stderr, "error: %s\n", rlxGetError(&module));
  exit(1);
}

static void *place(const char *folder, const char *name, size_t bytes) {
  char path[4096], *contents = calloc(bytes, 1);
  void *address;
  FILE *file;
  check(cuMemAlloc_v2(&address, bytes));
  snprintf(path, sizeof(path), "%s/%s", folder, name);
  if ((file = fopen(path, "rb"))) {
    check(cuMemcpyHtoD_v2(address, contents, fread(contents, 1, bytes, file)));
    fclose(file);
  }
  free(contents);
  return address;
}

static int printCollective(const RlxCollective *call, void *stream,
                           void *user) {
  fprintf(stderr, "%s over %u: %zu to %zu columns of %s\n", call->name,
          call->ranks, call->input->columns, call->output->columns,
          call->input->type);
  return stream != user;
}

int main(int argc, char **argv) {
  const RlxEntry *entry = &OWN(entry);
  void **addresses = calloc(entry->bufferCount, sizeof(void *)), *graph;
  size_t pages = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
  OWN(arguments) arguments = {0};
  CUstream stream;

  check(OWN(load)(&module, argv[1]));
  for (size_t index = 0; index < entry->bufferCount; ++index) {
    const RlxBuffer *buffer = &entry->buffers[index];
    size_t count = buffer->place == RlxWhole ? 1 : pages + 1;
    if (!rlxIsArgument(buffer))
      continue;
    addresses[index] = place(argv[1], buffer->name, count * buffer->bytes);
    rlxSetArgument(&arguments, buffer, addresses[index]);
  }
  check(cuMemAlloc_v2(&arguments.scratch, OWN(scratch_bytes) + 1));
  check(cuStreamCreate(&stream, 0));
  module.collective = printCollective;
  module.user = stream;
  SETUP;

  check(cuStreamBeginCapture_v2(stream, 0));
  check(OWN(launch)(&module, &arguments, stream));
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiateWithFlags(&graph, graph, 0));
  check(cuGraphLaunch(graph, stream));
  for (size_t index = 0; index < entry->bufferCount; ++index) {
    const RlxBuffer *buffer = &entry->buffers[index];
    char *bytes = malloc(buffer->bytes);
    if (strcmp(buffer->kind, "output") == 0) {
      check(cuMemcpyDtoH_v2(bytes, addresses[index], buffer->bytes));
      fwrite(bytes, 1, buffer->bytes, stdout);
    }
    free(bytes);
  }
  free(addresses);
  rlxUnload(&module);
  return 0;
}
