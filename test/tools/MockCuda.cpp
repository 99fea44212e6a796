//===- MockCuda.cpp - A libcuda that follows a script ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// The first line of a kernel's text says what a launch does:
//   // mock {"arguments": 3, "us": 10, ...}
// test/utils/mock_cuda.py describes the keys, and the variables that are read.

#include "Execution/Emulator/Emulator.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"

#include <map>
#include <set>
#include <unistd.h>

using namespace rlx;
namespace json = llvm::json;

static std::string getVariable(StringRef name, StringRef absent = "") {
  return llvm::sys::Process::GetEnv(("MOCK_CUDA_" + name).str())
      .value_or(absent.str());
}

namespace {
enum Result : uint16_t {
  Success = 0,
  InvalidValue = 1,
  InvalidPtx = 218,
  IllegalAddress = 700,
  Unknown = 999
};

struct Module {
  json::Object script;
  std::unique_ptr<EmulatedKernel> emulated;
  size_t timings = 0;
  int64_t replays = 0;

  int64_t get(StringRef key) const {
    return script.getInteger(key).value_or(0);
  }
  bool isDue(StringRef key) const { return script.getInteger(key) == replays; }
};
struct Launch {
  Module *module;
  EmulatedLaunch launch;
};
using Graph = std::vector<Launch>;

/// What the mock keeps in a `CUtensorMap`.
struct MockMap {
  char *address;
  size_t bytes;
  /// The bytes of an element, the columns, the box, and the swizzle's bytes.
  std::array<int64_t, 5> shape;
};

/// As `CUlaunchConfig`, with attributes of an id and a union of 64 bytes.
struct MockConfig {
  std::array<unsigned, 3> grid, block;
  unsigned dynamicBytes;
  bool *stream;
  std::array<int, 18> *attributes;
  unsigned attributeCount;
};

struct Gpu {
  Gpu()
      : log(getVariable("LOG", "/dev/null"), logError,
            llvm::sys::fs::OF_Append) {}
  ~Gpu() { log << "held " << handles + memory.size() << '\n'; }

  std::error_code logError;
  llvm::raw_fd_ostream log;
  int64_t calls = 0, handles = 0;
  /// Owns what a failed call left alive, which is no leak of the caller's.
  std::map<void *, std::shared_ptr<void>> objects;
  std::map<const char *, std::vector<char>> memory;
  Graph captured;
  /// Launches run only when a copy needs their results, and timed ones never.
  Graph pending;
  double clockUs = 0;
  /// As on a GPU, only a new process recovers from either.
  bool hasFaulted = false, isHung = false;
};
} // namespace

static Gpu gpu;

static bool failsNow(StringRef name) {
  gpu.log << name << '\n';
  return llvm::is_contained({name.str(), std::to_string(++gpu.calls)},
                            getVariable("FAIL"));
}

/// From the address to the end of its allocation.
static MutableArrayRef<char> find(const char *address) {
  if (!getVariable("UNIFIED").empty())
    return {const_cast<char *>(address), size_t{1} << 30};
  auto after = gpu.memory.upper_bound(address);
  if (after == gpu.memory.begin())
    return {};
  MutableArrayRef<char> bytes = std::prev(after)->second;
  return bytes.drop_front(
      std::min<size_t>(address - bytes.data(), bytes.size()));
}

static Result synchronize() {
  while (gpu.isHung) {
    gpu.log.flush();
    pause();
  }
  return Success;
}

static Result drain() {
  synchronize();
  for (auto &[module, launch] : std::exchange(gpu.pending, {})) {
    if (!module->emulated) {
      llvm::fill(launch.arguments[module->get("result")].take_front(
                     module->get("bytes")),
                 module->get("fill"));
    } else if (Error error = module->emulated->launch(launch).takeError()) {
      llvm::errs() << toString(std::move(error)) << '\n';
      return IllegalAddress;
    }
  }
  return Success;
}

static Result copy(void *target, const void *source, size_t bytes,
                   const char *device) {
  if (Result result = drain())
    return result;
  if (find(device).size() < bytes)
    return InvalidValue;
  std::memcpy(target, source, bytes);
  return Success;
}

template <typename T>
static Result create(T **handle, T value = {}) {
  ++gpu.handles;
  auto object = std::make_shared<T>(std::move(value));
  *handle = object.get();
  gpu.objects[*handle] = std::move(object);
  return Success;
}

static Result destroy(void *handle) {
  --gpu.handles;
  return gpu.objects.erase(handle) ? Success : InvalidValue;
}

static std::unique_ptr<EmulatedKernel> emulate(StringRef path,
                                               int64_t sharedBytes) {
  llvm::ExitOnError check("error: ");
  auto file = check(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path)));
  return check(
      EmulatedKernel::create(file->getBuffer(), /*warpSize=*/32, sharedBytes));
}

static void logTiming(const Graph &graph) {
  std::set<const char *> distinct;
  for (const Launch &launch : graph)
    if (launch.module == graph.front().module)
      distinct.insert(launch.launch.arguments.front().data());
  gpu.log << "timed "
          << graph.front().module->script.getString("tag").value_or("-") << ' '
          << distinct.size() << '\n';
}

#define ENTER()                                                                \
  if (failsNow(__func__) || gpu.hasFaulted)                                    \
  return gpu.hasFaulted ? IllegalAddress : Unknown

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {
int cuGetErrorName(int code, const char **text) {
  *text = code == InvalidPtx       ? "CUDA_ERROR_INVALID_PTX"
          : code == IllegalAddress ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                   : "CUDA_ERROR_UNKNOWN";
  return Success;
}
int cuGetErrorString(int, const char **text) {
  *text = "as scripted";
  return Success;
}
int cuInit(unsigned) {
  ENTER();
  return Success;
}
int cuDeviceGet(int *device, int ordinal) {
  ENTER();
  *device = ordinal;
  return Success;
}
int cuDeviceGetName(char *name, int length, int) {
  ENTER();
  std::strncpy(name, getVariable("NAME", "Mock").c_str(), length);
  return Success;
}
int cuDeviceGetAttribute(int *value, int attribute, int) {
  ENTER();
  // 132 multiprocessors, 1 MiB of L2, sm_90.
  *value = std::map<int, int>{{16, 132}, {38, 1 << 20}, {75, 9}, {76, 0}}.at(
      attribute);
  return Success;
}
int cuDevicePrimaryCtxRetain(Gpu **context, int) {
  ENTER();
  ++gpu.handles;
  *context = &gpu;
  return Success;
}
int cuDevicePrimaryCtxRelease_v2(int) {
  ENTER();
  --gpu.handles;
  return Success;
}
int cuCtxSynchronize() {
  ENTER();
  return drain();
}
int cuCtxSetCurrent(Gpu *) {
  ENTER();
  return Success;
}

int cuMemAlloc_v2(char **address, size_t bytes) {
  ENTER();
  std::vector<char> memory(bytes, '\xff');
  *address = memory.data();
  gpu.memory[*address] = std::move(memory);
  return bytes ? Success : InvalidValue;
}
int cuMemFree_v2(char *address) {
  ENTER();
  gpu.pending.clear();
  return gpu.memory.erase(address) ? Success : InvalidValue;
}
int cuMemcpyHtoD_v2(char *target, const void *source, size_t bytes) {
  ENTER();
  return copy(target, source, bytes, target);
}
int cuMemcpyDtoH_v2(void *target, const char *source, size_t bytes) {
  ENTER();
  return copy(target, source, bytes, source);
}

int cuModuleLoadDataEx(Module **module, const char *image, unsigned options,
                       const int *keys, void **values) {
  ENTER();
  StringRef line = StringRef(image).split('\n').first;
  if (!line.consume_front("// mock ")) {
    if (options == 2 && keys[0] == 5 && keys[1] == 6)
      std::strncpy(static_cast<char *>(values[0]), "ptxas fatal: no script\n",
                   reinterpret_cast<size_t>(values[1]));
    return InvalidPtx;
  }
  Module loaded{*llvm::cantFail(json::parse(line)).getAsObject()};
  if (std::optional<StringRef> path = loaded.script.getString("ir"))
    loaded.emulated = emulate(*path, loaded.get("shared"));
  return create(module, std::move(loaded));
}
int cuModuleGetFunction(Module **function, Module *module, const char *name) {
  ENTER();
  *function = module;
  return module->script.getString("name") == name ? Success : InvalidValue;
}
int cuFuncSetAttribute(Module *function, int attribute, int value) {
  ENTER();
  function->script["allowed"] = value;
  // As on an H100.
  return attribute == 8 && value <= 227 * 1024 ? Success : InvalidValue;
}
int cuModuleUnload(Module *module) {
  ENTER();
  return destroy(module);
}

int cuStreamCreate(bool **isCapturing, unsigned) {
  ENTER();
  return create(isCapturing);
}
int cuStreamDestroy_v2(bool *isCapturing) {
  ENTER();
  return destroy(isCapturing);
}
int cuStreamSynchronize(bool *) {
  ENTER();
  return synchronize();
}
int cuStreamBeginCapture_v2(bool *isCapturing, int) {
  ENTER();
  *isCapturing = true;
  return Success;
}
int cuStreamEndCapture(bool *isCapturing, Graph **graph) {
  ENTER();
  *isCapturing = false;
  return create(graph, std::exchange(gpu.captured, {}));
}
static int enqueue(const MockConfig &config, Module *module,
                   char ***arguments) {
  auto [x, y, z] = config.grid;
  Launch launch{module, {{x, y, z}, config.block[0]}};
  const json::Object *maps = module->script.getObject("maps");
  for (int64_t index = 0; index < module->get("arguments"); ++index) {
    MutableArrayRef<char> &buffer =
        launch.launch.arguments.emplace_back(find(*arguments[index]));
    if (const json::Array *shape =
            maps ? maps->getArray(std::to_string(index)) : nullptr) {
      MockMap map;
      std::memcpy(&map, static_cast<void *>(arguments[index]), sizeof(map));
      buffer = json::Array(map.shape) == *shape ? buffer.take_front(map.bytes)
                                                : MutableArrayRef<char>();
    }
    if (buffer.empty())
      return InvalidValue;
  }
  (config.stream && *config.stream ? gpu.captured : gpu.pending)
      .push_back(launch);
  // Beyond 48 KiB, shared memory must be asked for twice.
  int64_t wanted = module->get("shared") > 49152 ? module->get("shared") : 0;
  return config.block[1] == 1 && config.block[2] == 1 &&
                 config.dynamicBytes == wanted &&
                 wanted <= module->get("allowed")
             ? Success
             : InvalidValue;
}
int cuLaunchKernel(Module *module, unsigned x, unsigned y, unsigned z,
                   unsigned threads, unsigned threadsY, unsigned threadsZ,
                   unsigned dynamicBytes, bool *isCapturing, char ***arguments,
                   void **) {
  ENTER();
  return enqueue({{x, y, z},
                  {threads, threadsY, threadsZ},
                  dynamicBytes,
                  isCapturing,
                  nullptr,
                  0},
                 module, arguments);
}
int cuLaunchKernelEx(const MockConfig *config, Module *module,
                     char ***arguments, void **) {
  ENTER();
  // The one attribute that it knows is programmatic stream serialization.
  for (const auto &attribute :
       ArrayRef(config->attributes, config->attributeCount))
    if (attribute[0] != 6 || attribute[2] != 1)
      return InvalidValue;
  return enqueue(*config, module, arguments);
}
int cuTensorMapEncodeTiled(MockMap *map, int type, unsigned rank, char *address,
                           const int64_t *sizes, const int64_t *strides,
                           const int *box, const int *steps, int interleave,
                           int swizzle, int, int fill) {
  ENTER();
  // UINT8 is 0, and UINT16 1.
  int64_t elementBytes = type + 1;
  if (reinterpret_cast<uintptr_t>(map) % 64 ||
      reinterpret_cast<uintptr_t>(address) % 16 || type > 1 || rank != 2 ||
      strides[0] != sizes[0] * elementBytes || steps[0] != 1 || steps[1] != 1 ||
      interleave || fill ||
      std::cmp_less(find(address).size(), sizes[1] * strides[0]))
    return InvalidValue;
  *map = {
      address,
      static_cast<size_t>(sizes[1] * strides[0]),
      {elementBytes, sizes[0], box[1], box[0], swizzle ? 16 << swizzle : 0}};
  return Success;
}
int cuGraphInstantiateWithFlags(Graph **ready, Graph *graph,
                                unsigned long long) {
  ENTER();
  return create(ready, *graph);
}
int cuGraphDestroy(Graph *graph) {
  ENTER();
  return destroy(graph);
}
int cuGraphExecDestroy(Graph *graph) {
  ENTER();
  return destroy(graph);
}
int cuGraphLaunch(Graph *graph, bool *) {
  ENTER();
  llvm::append_range(gpu.pending, *graph);
  for (const Launch &launch : *graph)
    if (const json::Array *times = launch.module->script.getArray("us"))
      gpu.clockUs +=
          *(*times)[launch.module->timings % times->size()].getAsNumber();
  if (!graph->empty()) {
    Module &first = *graph->front().module;
    gpu.hasFaulted |= first.isDue("fault");
    gpu.isHung |= first.isDue("hang");
    ++first.replays;
  }
  return Success;
}

int cuEventCreate(double **event, unsigned) {
  ENTER();
  return create(event);
}
int cuEventDestroy_v2(double *event) {
  ENTER();
  return destroy(event);
}
int cuEventRecord(double *event, bool *) {
  ENTER();
  *event = gpu.clockUs;
  return Success;
}
int cuEventSynchronize(double *) {
  ENTER();
  return synchronize();
}
int cuEventElapsedTime(float *milliseconds, double *start, double *stop) {
  ENTER();
  *milliseconds = static_cast<float>((*stop - *start) / 1e3);
  logTiming(gpu.pending);
  ++gpu.pending.front().module->timings;
  gpu.pending.clear();
  return Success;
}
} // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
