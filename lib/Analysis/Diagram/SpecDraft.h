//===- SpecDraft.h - A spec while its kernel is being read ----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_ANALYSIS_DIAGRAM_SPECDRAFT_H
#define RLX_LIB_ANALYSIS_DIAGRAM_SPECDRAFT_H

#include "InferOrder.h"

namespace rlx {

/// Collects the operations of one program after another. Each step of a program
/// becomes one operation for each role that takes part in it.
class SpecDraft {
public:
  using Operation = KernelSpec::Operation;

  explicit SpecDraft(KernelSpec &spec) : spec(spec) {}

  /// What follows is run by this role, from the start of the kernel.
  void startProgram(StringRef role);
  void startStep(StringRef label, StringRef evidence);
  /// The part of the present step that this role does.
  Operation &getPart(StringRef role, Operation::Kind kind);
  void addBarrier();
  /// Adjacent waits that are `shared` make one box.
  void addWait(StringRef label, bool isShared = false);

  /// The next operation waits for this.
  void await(const Signals::RingTurn &turn);
  void await(const Signals::GroupWait &wait);
  void arrive(const Signals::RingTurn &turn);
  void commit(StringRef role);
  bool hasRole(StringRef role) const;

  /// Gives the operations their ids, handoffs and order. Needs the roles.
  void finish();

  std::string program;
  KernelSpec::Phase phase = KernelSpec::Phase::Prologue;
  /// Whether the present step has computed anything yet.
  bool hasArithmetic = false;

private:
  Operation &append(StringRef label, StringRef role, Operation::Kind kind);
  void endStep();
  void foldRepeats();

  KernelSpec &spec;
  std::vector<Signals> signals;
  /// The waits that no operation has taken yet.
  Signals next;
  std::string label, evidence;
  /// The first operation of the present step, since the last barrier or wait.
  size_t stepStart = 0;
  bool isAfterSharedWait = false;
};

} // namespace rlx

#endif // RLX_LIB_ANALYSIS_DIAGRAM_SPECDRAFT_H
