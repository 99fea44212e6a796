//===- Device.h - What a GPU can do ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_DEVICE_H
#define RLX_CATALOG_DEVICE_H

#include "Rlx/Support/NumberFormat.h"

#include <map>
#include <vector>

namespace rlx {

/// Two encodings of E4M3, in which one code is half as large as in the other.
enum class Fp8Encoding : uint8_t { Fn, Fnuz };
inline constexpr StringRef fp8EncodingNames[] = {"fn", "fnuz"};

/// See docs/reference/devices.md.
struct Device {
  std::string name;
  std::string description;
  std::string arch;
  /// The default kernel library; may be empty.
  std::string library;
  /// A built-in name or a path; may be empty.
  std::string calibration;
  /// Whether `device=<arch>` means this device.
  bool standsForArch = false;

  double bandwidthGBps = 0;
  /// To all other devices together, in one direction.
  std::optional<double> linkGBps;
  /// Set if that bandwidth is divided among point-to-point links.
  std::optional<int64_t> links;
  /// Set if those links end at a node, and a slower network joins the nodes.
  struct Network {
    int64_t nodeGpus;
    /// What one device sends to other nodes, in one direction.
    double bandwidthGBps;
    /// What a round of messages between nodes takes, however small they are.
    double latencyUs;
  };
  std::optional<Network> network;
  /// What each kernel adds to a step, however little it does.
  std::optional<double> launchUs;
  std::optional<double> memoryGB;
  std::optional<int64_t> multiprocessors;
  std::optional<int64_t> sharedKiB;
  /// Dense peaks of the units that it has. Always holds BF16.
  std::map<ComputeClass, double> peakTflops;
  Fp8Encoding fp8 = Fp8Encoding::Fn;
  /// The keys whose values no source confirms.
  std::vector<std::string> unverified;

  /// The unit on which work of class `wanted` really runs.
  ComputeClass getUnitFor(ComputeClass wanted) const;
  /// A device that does not say gets a round figure amid those that do.
  double getLaunchUs() const { return launchUs.value_or(2); }
  /// What one of `ranks` devices can send to the others. Needs `linkGBps`.
  double getLinkGBps(int64_t ranks) const;
  /// The nodes that so many devices fill.
  int64_t countNodes(int64_t ranks) const {
    return network ? (ranks + network->nodeGpus - 1) / network->nodeGpus : 1;
  }
};

/// Takes a built-in name, an arch key or the path of a TOML file.
Expected<Device> loadDevice(StringRef nameOrPath);

} // namespace rlx

#endif // RLX_CATALOG_DEVICE_H
