//===- SpecDraft.cpp - A spec while its kernel is being read --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "SpecDraft.h"

#include "SpecIds.h"
#include "llvm/ADT/Sequence.h"

using namespace rlx;
using Spec = KernelSpec;
using Kind = Spec::Operation::Kind;

void SpecDraft::startProgram(StringRef role) {
  program = role;
  phase = Spec::Phase::Prologue;
  label = "Find the work";
  next = {};
  endStep();
}

void SpecDraft::endStep() {
  stepStart = spec.operations.size();
  hasArithmetic = isAfterSharedWait = false;
}

void SpecDraft::startStep(StringRef own, StringRef place) {
  // A step that has only read so far goes on under the same label.
  if (label == own && stepStart + 1 == spec.operations.size() &&
      spec.operations.back().writes.empty() &&
      spec.operations.back().stores.empty())
    return;
  label = own;
  evidence = place;
  stepStart = spec.operations.size();
  hasArithmetic = false;
}

Spec::Operation &SpecDraft::append(StringRef own, StringRef role, Kind kind) {
  signals.push_back(kind == Kind::Barrier ? Signals()
                                          : std::exchange(next, {}));
  isAfterSharedWait = false;
  return spec.operations.emplace_back(Operation{.label = own.str(),
                                                .role = role.str(),
                                                .kind = kind,
                                                .phase = phase,
                                                .evidence = evidence});
}

Spec::Operation &SpecDraft::getPart(StringRef role, Kind kind) {
  for (Operation &part : llvm::drop_begin(spec.operations, stepStart))
    if (part.role == role)
      return part;
  // It is the threads that wait, and not what they start.
  if (role != program && !next.awaits.empty())
    addWait("", /*isShared=*/true);
  return append(label, role, kind);
}

void SpecDraft::addBarrier() {
  append("barrier", program, Kind::Barrier);
  endStep();
}

void SpecDraft::addWait(StringRef own, bool isShared) {
  std::string words = own.str();
  for (const Signals::RingTurn &turn : llvm::reverse(next.awaits))
    words.insert(0, turn.ring + (words.empty() ? "" : ", "));
  if (isShared && isAfterSharedWait && spec.operations.back().phase == phase) {
    spec.operations.back().label += ", " + words;
    llvm::append_range(signals.back().awaits, std::exchange(next, {}).awaits);
    return;
  }
  append((isShared ? "wait for " : "") + words, program, Kind::Wait);
  endStep();
  isAfterSharedWait = isShared;
}

void SpecDraft::await(const Signals::RingTurn &turn) {
  for (auto [part, own] : llvm::zip_equal(spec.operations, signals))
    if (part.role == program && part.phase == phase &&
        llvm::is_contained(own.awaits, turn))
      return;
  next.awaits.push_back(turn);
  stepStart = spec.operations.size();
}

void SpecDraft::await(const Signals::GroupWait &wait) {
  next.waits.push_back(wait);
  stepStart = spec.operations.size();
}

void SpecDraft::arrive(const Signals::RingTurn &turn) {
  for (size_t index : llvm::reverse(llvm::seq(signals.size())))
    if (spec.operations[index].role == program)
      return signals[index].arrivals.push_back(turn);
}

void SpecDraft::commit(StringRef role) {
  if (!signals.empty())
    signals.back().commits.push_back(role.str());
}

bool SpecDraft::hasRole(StringRef role) const {
  return llvm::any_of(spec.operations,
                      [&](const Operation &part) { return part.role == role; });
}

/// Only after the last wait, since a pipeline's first stages read better apart.
void SpecDraft::foldRepeats() {
  std::vector<Operation> &all = spec.operations;
  auto isSame = [&](size_t first, size_t second) {
    Operation a = all[first];
    const Operation &b = all[second];
    a.repeats = b.repeats;
    // A barrier has the evidence of the step before it.
    if (a.kind == Kind::Barrier)
      a.evidence = b.evidence;
    return a == b && signals[first].waits == signals[second].waits;
  };
  size_t first = all.size();
  while (first > 0 && (signals[first - 1].waits.empty() ||
                       all[first - 1].kind != Kind::Wait))
    --first;
  for (; first < all.size(); ++first) {
    auto repeats = [&](size_t period) {
      return first + 2 * period <= all.size() &&
             llvm::all_of(llvm::seq(first, first + period), [&](size_t index) {
               return isSame(index, index + period);
             });
    };
    for (size_t period = 1; first + 2 * period <= all.size(); ++period) {
      if (!repeats(period))
        continue;
      while (repeats(period)) {
        for (Operation &part : MutableArrayRef(all).slice(first, period))
          ++part.repeats;
        auto from = static_cast<ptrdiff_t>(first + period),
             to = static_cast<ptrdiff_t>(first + 2 * period);
        all.erase(all.begin() + from, all.begin() + to);
        signals.erase(signals.begin() + from, signals.begin() + to);
      }
      first += period - 1;
      break;
    }
  }
}

void SpecDraft::finish() {
  foldRepeats();
  for (Operation &part : spec.operations)
    part.id = makeId(part.label, spec.operations);
  addHandoffs(spec, signals);

  std::vector<size_t> columns = spec.assignColumns();
  auto order = llvm::to_vector(llvm::seq(columns.size()));
  llvm::stable_sort(
      order, [&](size_t a, size_t b) { return columns[a] < columns[b]; });
  std::vector<Operation> listed = spec.operations;
  for (auto [part, index] : llvm::zip_equal(spec.operations, order))
    part = std::move(listed[index]);
}
