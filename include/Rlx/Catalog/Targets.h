//===- Targets.h - The archs that kernels are made for --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_CATALOG_TARGETS_H
#define RLX_CATALOG_TARGETS_H

#include "Rlx/Catalog/Device.h"
#include "Rlx/Dispatch/TargetInfo.h"

namespace rlx {

std::vector<std::string> listTargetArchs();
/// Fails if no kernels can be made for the device's arch.
Expected<TargetInfo> getTargetInfo(const Device &device);

} // namespace rlx

#endif // RLX_CATALOG_TARGETS_H
