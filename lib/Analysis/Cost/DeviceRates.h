//===- DeviceRates.h - What a device takes for bytes and FLOPs ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_COST_DEVICERATES_H
#define RLX_LIB_ANALYSIS_COST_DEVICERATES_H

#include "Rlx/Catalog/Device.h"
#include "Rlx/Dialect/RlxInterfaces.h"

namespace rlx {

inline double getMemoryUs(const Device &device, double bytes) {
  return bytes / (device.bandwidthGBps * 1e3);
}

/// On the unit that does work of this class.
inline double getComputeUs(const Device &device, ComputeClass work,
                           double flops) {
  return flops / (device.peakTflops.at(device.getUnitFor(work)) * 1e6);
}

/// The share of what a rank sends that leaves its node.
inline double getNetworkShare(const Device &device, const LinkTraffic &sent) {
  if (!device.network || sent.ranks <= device.network->nodeGpus)
    return 0;
  int64_t nearby = device.network->nodeGpus;
  // A ring leaves a node once, and the rings of a collective use every port.
  return sent.isDirect ? static_cast<double>(sent.ranks - nearby) /
                             static_cast<double>(sent.ranks - 1)
                       : 1 / static_cast<double>(nearby);
}

/// 0 on a device without links.
inline double getLinkUs(const Device &device, const LinkTraffic &sent) {
  if (sent.bytes <= 0 || !device.linkGBps)
    return 0;
  double us = sent.bytes / (device.getLinkGBps(sent.ranks) * 1e3);
  if (!device.network)
    return us;
  return std::max(us, sent.bytes * getNetworkShare(device, sent) /
                          (device.network->bandwidthGBps * 1e3));
}

/// What a fusion wins by the traffic and the launches that it removes.
inline double getSavedUs(const Device &device, double bytes, int64_t launches) {
  return getMemoryUs(device, bytes) +
         static_cast<double>(launches) * device.getLaunchUs();
}

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_COST_DEVICERATES_H
