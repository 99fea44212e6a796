//===- InferOrder.h - Handoffs, from waits and barriers -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_DIAGRAM_INFERORDER_H
#define RLX_LIB_ANALYSIS_DIAGRAM_INFERORDER_H

#include "Rlx/Analysis/KernelSpec.h"

namespace rlx {

/// What orders an operation against asynchronous work and against other roles.
struct Signals {
  /// A wait for all but the last `pending` groups of an asynchronous role.
  struct GroupWait {
    std::string role, instruction;
    int64_t pending;
    bool operator==(const GroupWait &) const = default;
  };
  /// One turn of a ring of mbarriers. In the mainloop, it is counted from the
  /// iteration's own.
  struct RingTurn {
    std::string ring;
    int64_t stages, turn;
    bool operator==(const RingTurn &) const = default;
  };

  /// These come before the operation.
  std::vector<GroupWait> waits;
  std::vector<RingTurn> awaits;
  /// These come after it. A commit names its asynchronous role.
  std::vector<std::string> commits;
  std::vector<RingTurn> arrivals;

  bool operator==(const Signals &) const = default;
};

/// Takes the signals of each operation.
void addHandoffs(KernelSpec &spec, ArrayRef<Signals> signals);

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_DIAGRAM_INFERORDER_H
