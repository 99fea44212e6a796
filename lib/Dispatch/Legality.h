//===- Legality.h - Which variants can run --------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_DISPATCH_LEGALITY_H
#define RLX_LIB_DISPATCH_LEGALITY_H

#include "Rlx/Dispatch/Choice.h"

namespace rlx {

/// Of those that hold on every target and shape; empty if there is none.
std::string findBrokenRule(const Choice &choice);

} // namespace rlx

#endif // RLX_LIB_DISPATCH_LEGALITY_H
