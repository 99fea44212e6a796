//===- HostTensorMaps.h - Encodes a launch's tensor maps ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_CONVERSION_RLXTOGPU_HOSTTENSORMAPS_H
#define RLX_LIB_CONVERSION_RLXTOGPU_HOSTTENSORMAPS_H

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace rlx {

/// Has each launch in the function pass a `CUtensorMap` where its kernel takes
/// one. Its operands must still be results of `rlx_gpu.buffer`.
mlir::LogicalResult encodeTensorMaps(mlir::FunctionOpInterface function);

} // namespace rlx

#endif // RLX_LIB_CONVERSION_RLXTOGPU_HOSTTENSORMAPS_H
