//===- DeviceTimings.cpp - Samples from a GPU -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "DeviceTimings.h"

#include "CandidateRunner.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <dlfcn.h>

using namespace rlx;

namespace {
class DeviceTimings final : public Timings {
public:
  DeviceTimings(Accelerator &accelerator, const TuningPlan &plan,
                StringRef folder, Watcher watcher)
      : accelerator(accelerator), hardware(*accelerator.getHardware()),
        plan(plan), folder(folder), watcher(std::move(watcher)) {}

  std::string getSource() const override { return "on " + hardware.name; }
  std::string describeHardware() const override;
  std::string findMismatch() const override;
  Expected<std::optional<double>> measureError(const Shape &shape,
                                               StringRef variant) override;
  Expected<std::vector<Pair>> compare(const Shape &shape,
                                      StringRef variant) override;

private:
  /// Only one shape is in memory at a time.
  CandidateRunner &select(const Shape &shape) {
    if (!bench || &bench->getShape() != &shape)
      bench.emplace(accelerator, shape, folder, watcher);
    return *bench;
  }

  Accelerator &accelerator;
  Accelerator::Hardware hardware;
  const TuningPlan &plan;
  std::string folder;
  Watcher watcher;
  std::optional<CandidateRunner> bench;
};
} // namespace

/// NVIDIA names the library after its release, as in `libcuda.so.550.54.15`.
static std::string findDriverVersion() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!library)
    return "unknown";
  Dl_info info{};
  llvm::SmallString<256> path;
  bool isFound = dladdr(dlsym(library, "cuInit"), &info) != 0 &&
                 !llvm::sys::fs::real_path(info.dli_fname, path);
  dlclose(library);
  StringRef version = path.str().rsplit("libcuda.so.").second;
  return isFound && version.contains('.') ? version.str() : "unknown";
}

std::string DeviceTimings::describeHardware() const {
  return hardware.name + ", driver " + findDriverVersion();
}

// An H100 and an H200 are one chip with different memory.
std::string DeviceTimings::findMismatch() const {
  bool isNamedAlike =
      llvm::all_of(llvm::split(plan.device, '-'), [&](StringRef word) {
        return llvm::none_of(word, llvm::isDigit) ||
               StringRef(hardware.name).contains_insensitive(word);
      });
  if (isNamedAlike && plan.multiprocessors.value_or(hardware.multiprocessors) ==
                          hardware.multiprocessors)
    return "";
  return llvm::formatv("the bundle is for {0}, but this is {1} with {2} "
                       "multiprocessors",
                       plan.device, hardware.name, hardware.multiprocessors);
}

Expected<std::optional<double>> DeviceTimings::measureError(const Shape &shape,
                                                            StringRef variant) {
  Expected<double> error = select(shape).measureError(variant);
  // A wrong kernel may also have written over the inputs of the others.
  if (error && !(*error <= shape.tolerance))
    bench.reset();
  return error;
}

Expected<std::vector<Timings::Pair>> DeviceTimings::compare(const Shape &shape,
                                                            StringRef variant) {
  constexpr int warmUps = 3, samples = 16;
  constexpr double hopelessSlowdown = 4;
  std::vector<Pair> pairs;
  for (int round = 0; round < warmUps + samples; ++round) {
    // Whichever runs second meets a warmer, or a more throttled, GPU.
    Pair pair{};
    std::array order{
        std::pair(StringRef(shape.defaultVariant), &pair.defaultUs),
        std::pair(variant, &pair.candidateUs)};
    if (round % 2)
      std::swap(order[0], order[1]);
    for (auto [name, time] : order)
      if (Error error = select(shape).sample(name).moveInto(*time))
        return error;
    if (round == 1 && variant != shape.defaultVariant &&
        pair.candidateUs > hopelessSlowdown * pair.defaultUs)
      return std::vector{pair};
    if (round >= warmUps)
      pairs.push_back(pair);
  }
  return pairs;
}

Expected<std::unique_ptr<Timings>> rlx::timeOnDevice(Accelerator &accelerator,
                                                     const TuningPlan &plan,
                                                     StringRef folder) {
  return timeOnDevice(accelerator, plan, folder, [](StringRef, TuningPhase) {});
}

Expected<std::unique_ptr<Timings>> rlx::timeOnDevice(Accelerator &accelerator,
                                                     const TuningPlan &plan,
                                                     StringRef folder,
                                                     Watcher watcher) {
  std::optional<Accelerator::Hardware> hardware = accelerator.getHardware();
  if (!hardware)
    return llvm::createStringError(
        "the emulator measures no time, so it cannot be used for tuning");
  std::string arch = accelerator.getArch();
  std::string chip = getCudaChip(arch, hardware->multiprocessors);
  if (plan.chip != chip && plan.chip != arch)
    return llvm::createStringError("the bundle is for " + plan.chip + ", but " +
                                   hardware->name + " is " + chip +
                                   "; compile it for this device");
  return std::make_unique<DeviceTimings>(accelerator, plan, folder,
                                         std::move(watcher));
}
