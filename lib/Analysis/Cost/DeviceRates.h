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

/// 0 on a device without links.
inline double getLinkUs(const Device &device, const LinkTraffic &sent) {
  return sent.bytes > 0 && device.linkGBps
             ? sent.bytes / (device.getLinkGBps(sent.ranks) * 1e3)
             : 0;
}

/// What a fusion wins by the traffic and the launches that it removes.
inline double getSavedUs(const Device &device, double bytes, int64_t launches) {
  return getMemoryUs(device, bytes) +
         static_cast<double>(launches) * device.getLaunchUs();
}

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_COST_DEVICERATES_H
