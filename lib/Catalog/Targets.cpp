//===- Targets.cpp - The archs that kernels are made for ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Targets.h"

#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Dispatch/TuningCache.h"
#include "Rlx/Support/Document.h"

using namespace rlx;

/// As the tuning caches of MIT-RLX/rlx spell it.
static std::string getChipKey(const Device &device, Backend backend) {
  if (backend == Backend::Cuda && device.multiprocessors)
    return getCudaChip(device.arch, *device.multiprocessors);
  bool isLarge = llvm::any_of(
      ArrayRef<StringRef>{"pro", "max", "ultra"}, [&](StringRef word) {
        return StringRef(device.name).contains_insensitive(word);
      });
  return device.arch == "metal-m1" && isLarge ? "metal-m1pro" : device.arch;
}

static std::unique_ptr<Document> readTargets() {
  return parseBuiltinFile("targets", "targets", "rlx.targets/1");
}

std::vector<std::string> rlx::listTargetArchs() {
  std::unique_ptr<Document> document = readTargets();
  std::vector<std::string> archs;
  for (const Field &target : document->root()["target"].items())
    llvm::append_range(archs, readTexts(target["archs"].items()));
  return archs;
}

Expected<TargetInfo> rlx::getTargetInfo(const Device &device) {
  std::unique_ptr<Document> document = readTargets();
  for (const Field &target : document->root()["target"].items()) {
    if (!llvm::is_contained(readTexts(target["archs"].items()), device.arch))
      continue;
    auto backend = static_cast<Backend>(target["backend"].choice(backendNames));
    constexpr int64_t usualMultiprocessors = 64;
    auto readKiB = [&](StringRef key) {
      return target[key] ? 1024 * target[key].integer(1, 1024) : 0;
    };
    return TargetInfo{
        device.arch,
        getChipKey(device, backend),
        backend,
        static_cast<MatrixUnit>(
            target["matrix_unit"].choice({"mma", "mfma", "wmma", "simdgroup"})),
        target["warp"].integer(32, 64),
        readKiB("shared_kib"),
        device.multiprocessors.value_or(usualMultiprocessors),
        target["features"].textOr("").str(),
        readKiB("tensor_kib"),
        readKiB("dynamic_shared_kib"),
        static_cast<Fp8Unit>(
            target["fp8"] ? target["fp8"].choice({"none", "ocp", "fnuz"}) : 0),
        target["fp8_features"].textOr("").str(),
        target["dependent_launch"] && target["dependent_launch"].boolean(),
        target["warpgroups"] && target["warpgroups"].boolean()};
  }
  return llvm::createStringError(
      unknownName("arch", device.arch, listTargetArchs()));
}
