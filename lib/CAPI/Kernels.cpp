//===- Kernels.cpp - Launching a bundle through the C API -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Execution/Emulator/Emulator.h"
#include "Execution/Emulator/WrittenBytes.h"
#include "Result.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Runtime/BundleReader.h"
#include "Rlx/Support/Files.h"
#include "Runtime/Cuda/CudaDriver.h"
#include "Runtime/Header/Driver.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FileSystem.h"

#include <mutex>

using namespace rlx;

struct RlxKernels {
  virtual ~RlxKernels() = default;
  /// Called for each kernel in turn.
  virtual Error add(const Bundle::Kernel &kernel, StringRef folder) = 0;
  /// The launches are all of kernels, and the first is not to start early.
  virtual Error launch(ArrayRef<Bundle::Launch> launches,
                       ArrayRef<RlxSpan> buffers, void *stream) = 0;

  Bundle bundle;
  std::mutex mutex;
};

namespace {
class EmulatedKernels final : public RlxKernels {
public:
  explicit EmulatedKernels(int64_t warpSize) : warpSize(warpSize) {}
  Error add(const Bundle::Kernel &kernel, StringRef folder) override;
  Error launch(ArrayRef<Bundle::Launch> launches, ArrayRef<RlxSpan> buffers,
               void *stream) override;

private:
  int64_t warpSize;
  /// Null for a collective.
  std::vector<std::unique_ptr<EmulatedKernel>> kernels;
};

/// Runs the code that is also in a bundle's C header.
class GpuKernels final : public RlxKernels {
public:
  ~GpuKernels() override;
  Error open(Backend backend, int ordinal);
  Error add(const Bundle::Kernel &kernel, StringRef folder) override;
  Error launch(ArrayRef<Bundle::Launch> launches, ArrayRef<RlxSpan> buffers,
               void *stream) override;

private:
  struct Loaded {
    std::vector<RlxTensorMap> maps;
    RlxKernel kernel{};
    RlxLoadedKernel code{};
  };

  Error check(int failed) const {
    return failed ? llvm::createStringError(Twine(driver.error))
                  : Error::success();
  }
  /// A thread that has not used CUDA's runtime yet has no context.
  Error enterContext() const {
    return context ? contexts.cuCtxSetCurrent(context) : Error::success();
  }

  RlxDriver driver{};
  cuda::Driver contexts{};
  cuda::Device device = 0;
  cuda::Context context = nullptr;
  std::deque<Loaded> kernels;
};
} // namespace

Error EmulatedKernels::add(const Bundle::Kernel &kernel, StringRef folder) {
  std::unique_ptr<EmulatedKernel> &own = kernels.emplace_back();
  if (kernel.file.empty())
    return Error::success();
  std::string path = (folder + "/" + kernel.name + ".ll").str();
  if (!llvm::sys::fs::exists(path))
    return inputError(path, "no such file; the emulator needs a bundle that "
                            "was compiled with keep-ir");
  Expected<TextFile> file = readTextFile(path);
  if (!file)
    return file.takeError();
  return EmulatedKernel::create(file->text, warpSize, kernel.sharedBytes)
      .moveInto(own);
}

Error EmulatedKernels::launch(ArrayRef<Bundle::Launch> launches,
                              ArrayRef<RlxSpan> buffers, void *) {
  WrittenBytes written;
  bool hasDependents = llvm::any_of(launches, [&](const Bundle::Launch &own) {
    return kernels[own.kernel]->isDependent();
  });
  for (const Bundle::Launch &own : launches) {
    const Bundle::Kernel &kernel = bundle.kernels[own.kernel];
    EmulatedLaunch launch{.grid = own.grid,
                          .threads = kernel.threads,
                          .counts = false,
                          .followsKernel = &own != launches.begin(),
                          .written = hasDependents ? &written : nullptr};
    for (size_t index : own.arguments)
      launch.arguments.emplace_back(static_cast<char *>(buffers[index].address),
                                    buffers[index].bytes);
    if (Error error = kernels[own.kernel]->launch(launch).takeError())
      return llvm::createStringError(kernel.name + ": " +
                                     toString(std::move(error)));
  }
  return Error::success();
}

Error GpuKernels::open(Backend backend, int ordinal) {
  if (Error error = check(rlxOpenDriver(&driver, backend == Backend::Rocm)))
    return error;
  if (backend == Backend::Rocm)
    return Error::success();
  if (Error error = cuda::Driver::load().moveInto(contexts))
    return error;
  if (Error error = contexts.cuInit(0))
    return error;
  if (Error error = contexts.cuDeviceGet(&device, ordinal))
    return error;
  if (Error error = contexts.cuDevicePrimaryCtxRetain(&context, device))
    return error;
  return enterContext();
}

GpuKernels::~GpuKernels() {
  for (const Loaded &own : kernels)
    if (own.code.module)
      driver.unloadModule(own.code.module);
  if (context)
    consumeError(contexts.cuDevicePrimaryCtxRelease(device));
}

Error GpuKernels::add(const Bundle::Kernel &kernel, StringRef folder) {
  Loaded &own = kernels.emplace_back();
  if (kernel.file.empty())
    return Error::success();
  auto narrow = [](auto number) { return static_cast<uint32_t>(number); };
  for (const TensorMap &map : kernel.tensorMaps)
    own.maps.push_back({narrow(map.argument), narrow(map.elementBytes),
                        narrow(map.columns), narrow(map.boxRows),
                        narrow(map.boxColumns), narrow(map.getSwizzleBytes())});
  own.kernel = {kernel.name.c_str(),     kernel.file.c_str(),
                narrow(kernel.threads),  narrow(kernel.dynamicSharedBytes),
                narrow(own.maps.size()), own.maps.data()};
  return check(
      rlxLoadKernel(&driver, &own.kernel, folder.str().c_str(), &own.code));
}

Error GpuKernels::launch(ArrayRef<Bundle::Launch> launches,
                         ArrayRef<RlxSpan> buffers, void *stream) {
  if (Error error = enterContext())
    return error;
  for (const Bundle::Launch &launch : launches) {
    const Loaded &own = kernels[launch.kernel];
    std::array<unsigned, 3> grid{};
    llvm::copy(launch.grid, grid.begin());
    auto arguments = llvm::map_to_vector<16>(
        launch.arguments, [&](size_t index) { return buffers[index]; });
    if (Error error = check(rlxLaunchKernel(
            &driver, &own.kernel, own.code.function, grid.data(),
            arguments.data(), arguments.size(),
            launch.isDependent && &launch != launches.begin(), stream)))
      return error;
  }
  return Error::success();
}

static Expected<std::unique_ptr<RlxKernels>> load(StringRef folder,
                                                  int device) {
  Expected<Bundle> bundle = readBundle(folder);
  if (!bundle)
    return bundle.takeError();
  Expected<TargetInfo> target = getTargetInfo({.arch = bundle->arch});
  if (!target)
    return target.takeError();
  if (target->takesSource())
    return inputError(folder, "cannot load kernels for Metal; give their "
                              "source to Metal's own API");
  std::unique_ptr<RlxKernels> kernels;
  if (device == RlxEmulator) {
    kernels = std::make_unique<EmulatedKernels>(target->warpSize);
  } else {
    auto gpu = std::make_unique<GpuKernels>();
    if (Error error = gpu->open(target->backend, device))
      return error;
    kernels = std::move(gpu);
  }
  kernels->bundle = std::move(*bundle);
  for (const Bundle::Kernel &kernel : kernels->bundle.kernels)
    if (Error error = kernels->add(kernel, folder))
      return error;
  return kernels;
}

static Error checkLaunch(const Bundle &bundle, const Bundle::Launch &launch,
                         ArrayRef<RlxSpan> buffers) {
  if (const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
      kernel.file.empty())
    return llvm::createStringError(kernel.name +
                                   " is no kernel; the caller must do it");
  for (size_t index : launch.arguments) {
    const Bundle::Buffer &buffer = bundle.buffers[index];
    auto [address, bytes] = buffers[index];
    if (!address || std::cmp_less(bytes, buffer.bytes) ||
        !llvm::isAddrAligned(llvm::Align(16), address))
      return llvm::createStringError(buffer.name + " needs " +
                                     Twine(buffer.bytes) +
                                     " bytes that are aligned to 16");
  }
  return Error::success();
}

static Error launch(RlxKernels &kernels, size_t first, size_t end,
                    void *const *addresses, const size_t *sizes, void *stream) {
  const Bundle &bundle = kernels.bundle;
  if (first > end || end > bundle.launches.size())
    return llvm::createStringError("the bundle has no launches " +
                                   Twine(first) + " to " + Twine(end));
  std::vector<RlxSpan> buffers;
  for (size_t index : llvm::seq(bundle.buffers.size()))
    buffers.push_back({addresses[index], sizes[index]});
  auto launches = ArrayRef(bundle.launches).slice(first, end - first);
  for (const Bundle::Launch &own : launches)
    if (Error error = checkLaunch(bundle, own, buffers))
      return error;
  std::scoped_lock lock(kernels.mutex);
  return kernels.launch(launches, buffers, stream);
}

RlxResult *rlxLoadKernels(const char *folder, int device,
                          RlxKernels **kernels) {
  auto *result = new RlxResult;
  std::unique_ptr<RlxKernels> loaded;
  result->addError(load(folder, device).moveInto(loaded));
  *kernels = loaded.release();
  return result;
}

RlxResult *rlxLaunchKernels(RlxKernels *kernels, size_t first, size_t end,
                            void *const *addresses, const size_t *sizes,
                            void *stream) {
  auto *result = new RlxResult;
  result->addError(launch(*kernels, first, end, addresses, sizes, stream));
  return result;
}

void rlxKernelsDestroy(RlxKernels *kernels) { delete kernels; }
