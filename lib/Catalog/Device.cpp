//===- Device.cpp - What a GPU can do -------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Catalog/Device.h"

#include "DataFile.h"
#include "Rlx/Catalog/Builtin.h"
#include "Rlx/Support/Document.h"
#include "Rlx/Support/Limits.h"
#include "llvm/Support/Path.h"

using namespace rlx;

ComputeClass Device::getUnitFor(ComputeClass wanted) const {
  // Without the unit, kernels widen the operands to 16 bits; they do not
  // requantize FP4 to use an FP8 unit.
  return peakTflops.contains(wanted) ? wanted : ComputeClass::BF16;
}

double Device::getLinkGBps(int64_t ranks) const {
  double used = links ? static_cast<double>(std::min(ranks - 1, *links)) /
                            static_cast<double>(*links)
                      : 1;
  return linkGBps.value_or(0) * used;
}

/// A rate in a range wide enough for any chip, in which no time overflows.
static double readRate(const Field &field) {
  double rate = field.number();
  if (rate < 1e-9 || rate > 1e9)
    field.expected("a number from 1e-9 to 1e9");
  return rate;
}

static double readTime(const Field &field) {
  double us = field.number();
  if (us < 0 || us > 1e9)
    field.expected("a number from 0 to 1e9");
  return us;
}

static Expected<Device> readDevice(TextFile file) {
  std::string folder = llvm::sys::path::parent_path(file.path).str();
  auto document = parseDataFile(std::move(file), "rlx.device/1");
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  root.allowKeys({"schema",     "name",        "description",
                  "aliases",    "arch",        "stands_for_arch",
                  "library",    "calibration", "bandwidth_gbps",
                  "link_gbps",  "links",       "network",
                  "launch_us",  "memory_gb",   "multiprocessors",
                  "shared_kib", "peak_tflops", "fp8",
                  "unverified", "sources"});

  Device device;
  device.name = root["name"].text();
  device.description = root["description"].textOr("");
  device.arch = root["arch"].text();
  device.standsForArch = root["stands_for_arch"].booleanOr(false);
  auto readReference = [&](StringRef key) {
    std::string name = root[key].textOr("").str();
    bool isRelative = namesFile(name) && llvm::sys::path::is_relative(name);
    return isRelative && !folder.empty() ? folder + "/" + name : name;
  };
  device.library = readReference("library");
  device.calibration = readReference("calibration");

  device.bandwidthGBps = readRate(root["bandwidth_gbps"]);
  if (Field field = root["link_gbps"])
    device.linkGBps = readRate(field);
  if (Field field = root["links"])
    device.links = field.integer(1, limits::ranks);
  if (Field network = root["network"]) {
    network.allowKeys({"node_gpus", "gbps", "latency_us"});
    device.network = {network["node_gpus"].integer(1, limits::ranks),
                      readRate(network["gbps"]),
                      network["latency_us"] ? readTime(network["latency_us"])
                                            : 0};
    if (!device.linkGBps)
      network.fail("needs link_gbps, for the GPUs of one node");
  }
  if (Field field = root["launch_us"])
    device.launchUs = readTime(field);
  if (Field field = root["memory_gb"])
    device.memoryGB = field.positiveNumber();
  if (Field field = root["multiprocessors"])
    device.multiprocessors = field.integer(1, limits::dimension);
  if (Field field = root["shared_kib"])
    device.sharedKiB = field.integer(1, limits::dimension);

  Field peaks = root["peak_tflops"];
  peaks.allowKeys(getComputeClassNames());
  for (auto [index, name] : llvm::enumerate(getComputeClassNames())) {
    auto unit = static_cast<ComputeClass>(index);
    if (peaks[name] || unit == ComputeClass::BF16)
      device.peakTflops[unit] = readRate(peaks[name]);
  }

  if (Field field = root["fp8"])
    device.fp8 = static_cast<Fp8Encoding>(field.choice(fp8EncodingNames));
  device.unverified = readTexts(root["unverified"].items());
  // Only checked: no report shows them.
  readTexts(root["sources"].items());
  readTexts(root["aliases"].items());

  if (Error error = (*document)->takeError())
    return error;
  return device;
}

/// "NVIDIA GeForce RTX 4090" and "rtx-4090" both give "rtx4090".
static std::string simplifyName(StringRef name) {
  std::string letters = name.lower();
  llvm::erase_if(letters, [](char c) { return StringRef(" -_").contains(c); });
  StringRef rest = letters;
  for (StringRef brand :
       {"nvidia", "geforce", "amd", "instinct", "radeon", "apple"})
    rest.consume_front(brand);
  return rest.str();
}

/// The built-in device that an arch or an everyday name stands for.
static Expected<StringRef> findBuiltin(StringRef wanted) {
  std::vector<StringRef> names = getBuiltinNames("devices");
  std::vector<std::string> archs;
  for (StringRef name : names) {
    std::unique_ptr<Document> file =
        parseBuiltinFile("devices", name, "rlx.device/1");
    Field root = file->root();
    std::vector<std::string> spellings{name.str()};
    llvm::append_range(spellings, readTexts(root["aliases"].items()));
    if (root["stands_for_arch"].booleanOr(false))
      spellings.push_back(archs.emplace_back(root["arch"].text()));
    if (llvm::is_contained(llvm::map_range(spellings, simplifyName),
                           simplifyName(wanted)))
      return name;
  }
  llvm::sort(archs);
  return llvm::createStringError(unknownName("device", wanted, names) +
                                 "; an arch key (" + llvm::join(archs, ", ") +
                                 "); or the path of a TOML file");
}

Expected<Device> rlx::loadDevice(StringRef nameOrPath) {
  if (!namesFile(nameOrPath) &&
      !llvm::is_contained(getBuiltinNames("devices"), nameOrPath))
    if (Error error = findBuiltin(nameOrPath).moveInto(nameOrPath))
      return error;
  Expected<TextFile> file = readFileOrBuiltin(nameOrPath, "devices", "device");
  return file ? readDevice(std::move(*file)) : file.takeError();
}
