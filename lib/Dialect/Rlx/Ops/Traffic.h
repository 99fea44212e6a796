//===- Traffic.h - What the costs of several ops share --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DIALECT_RLX_OPS_TRAFFIC_H
#define RLX_LIB_DIALECT_RLX_OPS_TRAFFIC_H

#include "Rlx/Dialect/RlxOps.h"

namespace rlx {

/// A weight has no rows, even if it is a plain tensor.
inline double getWeightBytes(mlir::Value weight) {
  return getArrayBytes(getShape(weight.getType()), getFormat(weight));
}

/// The share of a weight that some row uses, if each draws `share` of it.
inline double getUsedShare(double share, int64_t rows) {
  // By squaring: std::pow rounds differently from one C library to the next.
  double unused = 1;
  for (double base = 1 - share; rows > 0; rows /= 2, base *= base)
    if (rows % 2)
      unused *= base;
  return 1 - unused;
}

} // namespace rlx

#endif // RLX_LIB_DIALECT_RLX_OPS_TRAFFIC_H
