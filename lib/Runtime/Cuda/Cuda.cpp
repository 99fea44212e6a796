//===- Cuda.cpp - An NVIDIA GPU -------------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/Cuda.h"

#include "CudaDriver.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace rlx;

static Error within(const Twine &what, Error error) {
  return llvm::createStringError(what + ": " + toString(std::move(error)));
}

namespace {
class CudaGpu final : public Accelerator {
public:
  explicit CudaGpu(const cuda::Driver &driver) : driver(driver) {}
  ~CudaGpu() override;
  Error open();

  std::string getArch() const override { return arch; }
  std::optional<Hardware> getHardware() const override { return hardware; }
  Expected<Span> allocate(int64_t bytes) override;
  Error release(Span memory) override;
  Error upload(Span target, ArrayRef<char> bytes) override;
  Error download(Span source, MutableArrayRef<char> bytes) override;
  Expected<Function> load(StringRef name, StringRef code) override;
  Expected<Graph> record(ArrayRef<Call> calls) override;
  Error release(Graph graph) override;
  Error replay(Graph graph) override;
  Expected<double> time(Graph graph) override;

private:
  struct Entry {
    std::string name;
    cuda::Function function;
  };

  Error describe();
  Error prepareCopy(Span memory, size_t bytes);
  Error encode(const TensorMap &map, Span buffer, cuda::EncodedMap &encoded);
  Error enqueue(const Call &call, cuda::Function function, void **arguments);
  Error launch(const Call &call);

  cuda::Driver driver;
  std::string arch;
  Hardware hardware{};
  cuda::Device device = 0;
  cuda::Context context = nullptr;
  cuda::Stream stream = nullptr;
  cuda::Event start = nullptr, stop = nullptr;
  llvm::DenseSet<cuda::Address> allocations;
  std::vector<cuda::Module> modules;
  std::vector<Entry> entries;
  /// Null once released.
  std::vector<cuda::GraphExec> graphs;
};
} // namespace

Error CudaGpu::describe() {
  using enum cuda::Attribute;
  int major = 0, minor = 0, multiprocessors = 0, cacheBytes = 0;
  for (auto [attribute, value] : {std::pair{Major, &major},
                                  {Minor, &minor},
                                  {Multiprocessors, &multiprocessors},
                                  {L2Bytes, &cacheBytes}})
    if (Error error = driver.cuDeviceGetAttribute(value, attribute, device))
      return error;
  std::array<char, 256> name{};
  if (Error error =
          driver.cuDeviceGetName(name.data(), name.size() - 1, device))
    return error;
  arch = ("sm_" + Twine(major) + Twine(minor)).str();
  hardware = {name.data(), multiprocessors, cacheBytes};
  return Error::success();
}

Error CudaGpu::open() {
  if (Error error = driver.cuInit(0))
    return error;
  if (Error error = driver.cuDeviceGet(&device, 0))
    return error;
  if (Error error = describe())
    return error;
  if (Error error = driver.cuDevicePrimaryCtxRetain(&context, device))
    return error;
  if (Error error = driver.cuCtxSetCurrent(context))
    return error;
  // A blocking stream, because an upload may return before its bytes land.
  if (Error error = driver.cuStreamCreate(&stream, 0))
    return error;
  if (Error error = driver.cuEventCreate(&start, 0))
    return error;
  return driver.cuEventCreate(&stop, 0);
}

// After a kernel's fault every call fails again, and nobody is left to tell.
CudaGpu::~CudaGpu() {
  if (stream)
    consumeError(driver.cuStreamSynchronize(stream));
  for (cuda::GraphExec graph : graphs)
    if (graph)
      consumeError(driver.cuGraphExecDestroy(graph));
  for (cuda::Module module : modules)
    consumeError(driver.cuModuleUnload(module));
  for (cuda::Address address : allocations)
    consumeError(driver.cuMemFree(address));
  for (cuda::Event event : {start, stop})
    if (event)
      consumeError(driver.cuEventDestroy(event));
  if (stream)
    consumeError(driver.cuStreamDestroy(stream));
  if (context)
    consumeError(driver.cuDevicePrimaryCtxRelease(device));
}

Expected<Span> CudaGpu::allocate(int64_t bytes) {
  cuda::Address address = 0;
  // The driver refuses a size of zero.
  if (Error error = driver.cuMemAlloc(&address, std::max<int64_t>(bytes, 1)))
    return within("cannot allocate " + Twine(bytes) + " bytes",
                  std::move(error));
  allocations.insert(address);
  return Span{address, bytes};
}

Error CudaGpu::release(Span memory) {
  if (Error error = driver.cuStreamSynchronize(stream))
    return error;
  allocations.erase(memory.address);
  return driver.cuMemFree(memory.address);
}

Error CudaGpu::prepareCopy(Span memory, size_t bytes) {
  if (std::cmp_greater(bytes, memory.bytes))
    return llvm::createStringError("a copy of " + Twine(bytes) +
                                   " bytes overruns a buffer of " +
                                   Twine(memory.bytes));
  return driver.cuStreamSynchronize(stream);
}

Error CudaGpu::upload(Span target, ArrayRef<char> bytes) {
  if (Error error = prepareCopy(target, bytes.size()))
    return error;
  return driver.cuMemcpyHtoD(target.address, bytes.data(), bytes.size());
}

Error CudaGpu::download(Span source, MutableArrayRef<char> bytes) {
  if (Error error = prepareCopy(source, bytes.size()))
    return error;
  return driver.cuMemcpyDtoH(bytes.data(), source.address, bytes.size());
}

/// From the release history in NVIDIA's PTX ISA manual. It is not in data/,
/// which rlx-tune does not embed.
static std::string describeOldestDriver(StringRef ptx) {
  static constexpr std::pair<StringRef, StringRef> drivers[] = {
      {"8.0", "525 (CUDA 12.0)"},
      {"8.4", "550 (CUDA 12.4)"},
      {"8.7", "570 (CUDA 12.8)"},
      {"8.8", "575 (CUDA 12.9)"}};
  StringRef stated = ptx.split(".version ").second.take_until(llvm::isSpace);
  for (auto [version, driver] : drivers)
    if (stated == version)
      return ("; its PTX " + version + " needs driver " + driver + " or later")
          .str();
  return "";
}

Expected<Accelerator::Function> CudaGpu::load(StringRef name, StringRef code) {
  std::array<char, 8192> log{};
  std::array options{cuda::JitOption::ErrorLog, cuda::JitOption::ErrorLogBytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a number travels as a pointer.
  auto *logBytes = reinterpret_cast<void *>(log.size() - 1);
  std::array<void *, 2> values{log.data(), logBytes};
  cuda::Module module = nullptr;
  if (Error error =
          driver.cuModuleLoadDataEx(&module, code.str().c_str(), options.size(),
                                    options.data(), values.data())) {
    StringRef said = StringRef(log.data()).rtrim();
    return llvm::createStringError(
        "cannot load " + name + ": " + toString(std::move(error)) +
        describeOldestDriver(code) + (said.empty() ? "" : "\n") + said);
  }
  modules.push_back(module);
  Entry entry{name.str(), nullptr};
  if (Error error = driver.cuModuleGetFunction(&entry.function, module,
                                               entry.name.c_str()))
    return within("cannot load " + name, std::move(error));
  entries.push_back(std::move(entry));
  return Function{entries.size() - 1};
}

Error CudaGpu::encode(const TensorMap &map, Span buffer,
                      cuda::EncodedMap &encoded) {
  cuda::MapArguments own(map, buffer.bytes);
  return driver.cuTensorMapEncodeTiled(
      &encoded, own.type, own.sizes.size(), buffer.address, own.sizes.data(),
      &own.rowBytes, own.box.data(), own.steps.data(),
      cuda::MapInterleave::None, own.swizzle, cuda::MapPromotion::Bytes128,
      cuda::MapFill::Zeros);
}

Error CudaGpu::enqueue(const Call &call, cuda::Function function,
                       void **arguments) {
  cuda::LaunchAttribute early{
      cuda::LaunchAttributeId::ProgrammaticStreamSerialization, {1}};
  cuda::LaunchConfig config{{},
                            {static_cast<unsigned>(call.threads), 1, 1},
                            static_cast<unsigned>(call.dynamicSharedBytes),
                            stream,
                            &early,
                            1};
  llvm::copy(call.grid, config.grid.begin());
  if (call.isDependent)
    return driver.cuLaunchKernelEx(&config, function, arguments, nullptr);
  return driver.cuLaunchKernel(
      function, call.grid[0], call.grid[1], call.grid[2], call.threads, 1, 1,
      call.dynamicSharedBytes, stream, arguments, nullptr);
}

Error CudaGpu::launch(const Call &call) {
  const Entry &entry = entries[llvm::to_underlying(call.function)];
  SmallVector<cuda::Address> addresses;
  for (Span argument : call.arguments)
    addresses.push_back(argument.address);
  auto pointers =
      llvm::to_vector_of<void *>(llvm::make_pointer_range(addresses));
  std::vector<cuda::EncodedMap> maps(call.tensorMaps.size());
  for (auto [map, encoded] : llvm::zip_equal(call.tensorMaps, maps)) {
    if (Error error = encode(map, call.arguments[map.argument], encoded))
      return within("cannot give " + entry.name + " its tensor maps",
                    std::move(error));
    pointers[map.argument] = &encoded;
  }
  if (call.dynamicSharedBytes != 0)
    if (Error error = driver.cuFuncSetAttribute(
            entry.function, cuda::FunctionAttribute::MaxDynamicSharedSizeBytes,
            static_cast<int>(call.dynamicSharedBytes)))
      return within("cannot give " + entry.name + " its shared memory",
                    std::move(error));
  if (Error error = enqueue(call, entry.function, pointers.data()))
    return within("cannot launch " + entry.name, std::move(error));
  return Error::success();
}

Expected<Accelerator::Graph> CudaGpu::record(ArrayRef<Call> calls) {
  if (Error error =
          driver.cuStreamBeginCapture(stream, cuda::CaptureMode::ThreadLocal))
    return error;
  auto launchAll = [&]() -> Error {
    for (const Call &call : calls)
      if (Error error = launch(call))
        return error;
    return Error::success();
  };
  // The capture must end even if a launch has failed.
  Error error = launchAll();
  cuda::Graph captured = nullptr;
  error = joinErrors(std::move(error),
                     driver.cuStreamEndCapture(stream, &captured));
  cuda::GraphExec graph = nullptr;
  if (!error)
    error = driver.cuGraphInstantiateWithFlags(&graph, captured, 0);
  graphs.push_back(graph);
  if (captured)
    error = joinErrors(std::move(error), driver.cuGraphDestroy(captured));
  if (error)
    return error;
  return Graph{graphs.size() - 1};
}

Error CudaGpu::release(Graph graph) {
  return driver.cuGraphExecDestroy(
      std::exchange(graphs[llvm::to_underlying(graph)], nullptr));
}

Error CudaGpu::replay(Graph graph) {
  return driver.cuGraphLaunch(graphs[llvm::to_underlying(graph)], stream);
}

Expected<double> CudaGpu::time(Graph graph) {
  if (Error error = driver.cuEventRecord(start, stream))
    return error;
  if (Error error = replay(graph))
    return error;
  if (Error error = driver.cuEventRecord(stop, stream))
    return error;
  if (Error error = driver.cuEventSynchronize(stop))
    return error;
  float milliseconds = 0;
  if (Error error = driver.cuEventElapsedTime(&milliseconds, start, stop))
    return error;
  return 1e3 * milliseconds;
}

Expected<std::unique_ptr<Accelerator>> rlx::openCuda() {
  Expected<cuda::Driver> driver = cuda::Driver::load();
  if (!driver)
    return within("no GPU can be used", driver.takeError());
  auto gpu = std::make_unique<CudaGpu>(*driver);
  if (Error error = gpu->open())
    return within("no GPU can be used", std::move(error));
  return gpu;
}
