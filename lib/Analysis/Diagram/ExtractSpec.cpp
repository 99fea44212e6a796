//===- ExtractSpec.cpp - The spec of one of our kernels -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/ExtractSpec.h"

#include "InferStorage.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "SpecDraft.h"
#include "SpecIds.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
using Spec = KernelSpec;
using Kind = Spec::Operation::Kind;

/// The asynchronous roles that a warpgroup starts.
static constexpr char wgmmaRole[] = "wgmma", storeRole[] = "tma-store";

static std::string getEvidence(Operation *op) {
  auto place = cast<FileLineColLoc>(op->getLoc());
  return (place.getFilename().getValue() + ":" + Twine(place.getLine())).str();
}

/// How far an index such as `(first + iteration + 1) % stages` is ahead of the
/// mainloop's iteration, or else of `first`.
static int64_t findTurn(Value index) {
  if (auto remainder = index.getDefiningOp<arith::RemUIOp>())
    return findTurn(remainder.getLhs());
  if (auto sum = index.getDefiningOp<arith::AddIOp>())
    return findTurn(sum.getLhs()) + findTurn(sum.getRhs());
  if (auto difference = index.getDefiningOp<arith::SubIOp>())
    return findTurn(difference.getLhs()) - findTurn(difference.getRhs());
  if (scf::ForOp loop = scf::getForInductionVarOwner(index);
      loop && loop->hasAttr(mainloopMark))
    index = loop.getLowerBound();
  return getConstantIntValue(index).value_or(0);
}

template <typename T>
static void addOnce(std::vector<T> &items, T item) {
  if (!llvm::is_contained(items, item))
    items.push_back(std::move(item));
}

namespace {
/// The buffer that an address lies in, and the turn of a ring of stages.
struct AddressOrigin {
  explicit AddressOrigin(Value address) : base(address) {
    AdvanceOp first;
    while (!isa<BlockArgument>(base) && !base.getDefiningOp<SharedOp>()) {
      first = base.getDefiningOp<AdvanceOp>();
      base = first ? first.getBase()
                   : base.getDefiningOp<arith::SelectOp>().getTrueValue();
    }
    shared = base.getDefiningOp<SharedOp>();
    if (shared && first &&
        first.getStride() * shared.getStages() == shared.getBytes())
      turn = findTurn(first.getIndex());
  }
  Signals::RingTurn getRingTurn() {
    return {shared.getName().str(), static_cast<int64_t>(shared.getStages()),
            turn};
  }

  Value base;
  SharedOp shared;
  int64_t turn = 0;
};

class Extractor {
public:
  Extractor(Spec &spec, const TargetInfo &target, int64_t threads)
      : spec(spec), draft(spec), target(target) {
    addRole(warpsRole, "Warps", threads);
  }
  /// Reads the program of each warp role, or else the one of all threads.
  void read(ModuleOp module);
  void finish(int64_t sharedBytes);

private:
  void addRole(StringRef id, StringRef label, int64_t threads);
  Spec::Role &getProgram() {
    return spec.roles[Spec::find(spec.roles, draft.program)];
  }
  /// The part of the step for hardware that the program starts.
  Spec::Operation &getIssued(Spec::Role role, Kind kind);
  Spec::Operation &getMatrixPart(Kind kind);
  /// A warp role that copies does nothing else, and so needs only one lane.
  Spec::Operation &getCopyPart(StringRef instruction);
  void touch(Spec::Operation &part, Value address, bool isWrite);
  const std::string &addResource(SharedOp op);
  void waitForGroups(StringRef role, StringRef instruction, int64_t pending);

  void visitMarks(Operation *op);
  void visitWork(Operation *op);
  void visitOrdering(Operation *op);

  Spec &spec;
  SpecDraft draft;
  const TargetInfo &target;
  bool hasSeenLoop = false, hasWaitedForGrid = false;
  /// The threads of the named barrier that warpgroups pass to each other.
  std::optional<uint32_t> turnThreads;
  /// The index of each buffer among the resources.
  DenseMap<Operation *, size_t> resources;
};
} // namespace

void Extractor::addRole(StringRef id, StringRef label, int64_t threads) {
  spec.roles.push_back(
      {id.str(), label.str(),
       std::to_string(threads) + (threads == 1 ? " thread" : " threads"),
       Spec::Role::Kind::Warps});
  draft.startProgram(id);
  hasWaitedForGrid = false;
}

Spec::Operation &Extractor::getIssued(Spec::Role role, Kind kind) {
  role.issuedBy = draft.program;
  // Lanes run from loads at the top to stores at the bottom.
  if (Spec::find(spec.roles, role.id) == spec.roles.size())
    spec.roles.insert(
        role.id == copyRole ? spec.roles.begin() : spec.roles.end(), role);
  return draft.getPart(role.id, kind);
}

Spec::Operation &Extractor::getMatrixPart(Kind kind) {
  static constexpr const char *units[] = {"mma.sync", "MFMA", "WMMA",
                                          "simdgroup_matrix"};
  static constexpr const char *names[] = {"Tensor cores", "Matrix cores",
                                          "Matrix cores", "SIMD matrix"};
  auto unit = llvm::to_underlying(target.matrixUnit);
  return getIssued(
      {matrixRole, names[unit], units[unit], Spec::Role::Kind::Matrix}, kind);
}

Spec::Operation &Extractor::getCopyPart(StringRef instruction) {
  if (draft.program == warpsRole)
    return getIssued({.id = copyRole,
                      .label = "Async copy",
                      .detail = instruction.str(),
                      .kind = Spec::Role::Kind::Copy,
                      .isAsync = true},
                     Kind::Load);
  if (std::exchange(getProgram().kind, Spec::Role::Kind::Copy) !=
      Spec::Role::Kind::Copy)
    getProgram().detail += ", " + instruction.str();
  return draft.getPart(draft.program, Kind::Load);
}

const std::string &Extractor::addResource(SharedOp op) {
  auto [entry, isNew] = resources.try_emplace(op, spec.resources.size());
  if (!isNew)
    return spec.resources[entry->second].id;
  Spec::Resource own{.id = makeId(op.getName(), spec.resources),
                     .label = op.getName().str(),
                     .offset = static_cast<int64_t>(op.getOffset()),
                     .bytes = static_cast<int64_t>(op.getBytes()),
                     .stages = static_cast<int64_t>(op.getStages()),
                     .evidence = getEvidence(op)};
  // Buffers that are alike count as one, unless another has their bytes
  // between.
  for (size_t index : llvm::reverse(llvm::seq(spec.resources.size()))) {
    const Spec::Resource &known = spec.resources[index];
    if (!known.sharesBytes(own))
      continue;
    if (known.label != own.label || known.offset != own.offset ||
        known.bytes != own.bytes)
      break;
    entry->second = index;
    return known.id;
  }
  return spec.resources.emplace_back(own).id;
}

void Extractor::touch(Spec::Operation &part, Value address, bool isWrite) {
  AddressOrigin origin(address);
  if (!origin.shared)
    return addOnce(isWrite ? part.stores : part.loads,
                   cast<NameLoc>(origin.base.getLoc()).getName().str());
  Spec::Access access{addResource(origin.shared)};
  // Which stage the loop ends on depends on its trips.
  bool isLeftByLoop =
      part.phase == Spec::Phase::Epilogue &&
      llvm::any_of(spec.operations, [&](const Spec::Operation &other) {
        return other.phase == Spec::Phase::Mainloop &&
               llvm::any_of(other.writes, [&](const Spec::Access &own) {
                 return own.resource == access.resource;
               });
      });
  if (auto stages = static_cast<int64_t>(origin.shared.getStages());
      stages > 1 && !isLeftByLoop)
    access.stage = llvm::mod(origin.turn, stages);
  addOnce(isWrite ? part.writes : part.reads, access);
}

void Extractor::waitForGroups(StringRef role, StringRef instruction,
                              int64_t pending) {
  // It waits for nothing where the role has started nothing.
  if (!draft.hasRole(role))
    return;
  std::string label = (instruction + " " + Twine(pending)).str();
  draft.await(Signals::GroupWait{role.str(), label, pending});
  draft.addWait(label);
}

void Extractor::visitMarks(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](PhaseOp mark) {
        draft.phase = static_cast<Spec::Phase>(
            llvm::find(Spec::phaseNames, mark.getName()) - Spec::phaseNames);
        if (draft.phase == Spec::Phase::Mainloop && !hasSeenLoop)
          spec.loop = {mark.getOver().str(), 1, getEvidence(mark)};
      })
      .Case([&](StepOp mark) {
        draft.startStep(mark.getLabel(), getEvidence(mark));
      })
      .Case([&](scf::ForOp loop) {
        if (!spec.loop || draft.phase != Spec::Phase::Mainloop ||
            !loop->hasAttr(mainloopMark) || std::exchange(hasSeenLoop, true))
          return;
        std::optional<APInt> trips = loop.getStaticTripCount();
        spec.loop->trips =
            trips ? std::optional(trips->getSExtValue()) : std::nullopt;
      });
}

void Extractor::visitWork(Operation *op) {
  auto access = [&](Value address, bool isWrite) {
    Spec::Operation &part = draft.getPart(draft.program, Kind::Transfer);
    touch(part, address, isWrite);
    part.kind = !part.stores.empty()  ? Kind::Store
                : draft.hasArithmetic ? Kind::Compute
                : part.loads.empty()  ? Kind::Transfer
                                      : Kind::Load;
  };
  auto copy = [&](Spec::Operation &part, Value source, Value destination) {
    touch(part, source, false);
    touch(part, destination, true);
  };
  using enum Spec::Role::Kind;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LoadOp load) { access(load.getAddress(), false); })
      .Case<StoreOp, StoreTransposedOp>(
          [&](auto store) { access(store.getAddress(), true); })
      .Case<ShuffleOp, math::FmaOp, arith::AddFOp, arith::DivFOp>([&](auto) {
        Spec::Operation &part = draft.getPart(draft.program, Kind::Compute);
        draft.hasArithmetic = true;
        if (part.kind != Kind::Store || isa<ShuffleOp>(op))
          part.kind = Kind::Compute;
      })
      .Case([&](CopyOp own) {
        copy(getCopyPart("cp.async"), own.getSource(), own.getTarget());
      })
      .Case([&](TmaLoadOp load) {
        copy(getCopyPart("TMA"), load.getMap(), load.getTarget());
        draft.arrive(AddressOrigin(load.getBarrier()).getRingTurn());
      })
      .Case([&](TmaStoreOp store) {
        copy(getIssued({storeRole, "Async store", "TMA", Copy, "", true},
                       Kind::Store),
             store.getSource(), store.getMap());
        draft.commit(storeRole);
      })
      .Case([&](WgmmaOp product) {
        Spec::Operation &part = getIssued(
            {wgmmaRole, "Tensor cores", "wgmma", Matrix, "", true}, Kind::Mma);
        if (!isa<VectorType>(product.getA().getType()))
          touch(part, product.getA(), false);
        touch(part, product.getB(), false);
      })
      .Case([&](LoadFragmentOp load) {
        touch(getMatrixPart(Kind::Transfer), load.getTile(), false);
      })
      .Case([&](ScaleRowsOp scale) {
        touch(getMatrixPart(Kind::Mma), scale.getDiagonal(), false);
      })
      .Case([&](MultiplyOp) { getMatrixPart(Kind::Mma).kind = Kind::Mma; })
      .Case([&](StoreFragmentOp store) {
        touch(getMatrixPart(Kind::Transfer), store.getAddress(), true);
      });
}

void Extractor::visitOrdering(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](BarrierOp) { draft.addBarrier(); })
      .Case([&](NamedBarrierOp barrier) {
        if (barrier.getOnlyArrives())
          turnThreads = barrier.getThreads();
        else if (barrier.getThreads() != turnThreads ||
                 getConstantIntValue(barrier.getId()))
          draft.addBarrier();
        else if (draft.phase == Spec::Phase::Mainloop)
          draft.addWait("its turn", /*isShared=*/true);
      })
      .Case([&](GridWaitOp) {
        if (!std::exchange(hasWaitedForGrid, true))
          draft.addWait("earlier kernels", /*isShared=*/true);
      })
      .Case([&](CommitOp) { draft.commit(copyRole); })
      .Case([&](WaitOp wait) {
        waitForGroups(copyRole, "wait_group", wait.getPending());
      })
      .Case([&](WgmmaCommitOp) { draft.commit(wgmmaRole); })
      .Case([&](WgmmaWaitOp wait) {
        waitForGroups(wgmmaRole, "wait_group", wait.getPending());
      })
      .Case([&](TmaStoreWaitOp wait) {
        draft.await(Signals::GroupWait{
            storeRole, "wait_group " + std::to_string(wait.getPending()),
            wait.getPending()});
      })
      .Case([&](MbarrierWaitOp wait) {
        draft.await(AddressOrigin(wait.getBarrier()).getRingTurn());
      })
      .Case([&](MbarrierArriveOp arrival) {
        // With bytes, it is the TMA load that completes the phase.
        if (arrival.getBytes() == 0)
          draft.arrive(AddressOrigin(arrival.getBarrier()).getRingTurn());
      });
}

void Extractor::read(ModuleOp module) {
  auto visit = [&](Operation *op) {
    visitMarks(op);
    visitWork(op);
    visitOrdering(op);
  };
  // A role that divides itself further has no program of its own.
  SmallVector<RoleOp> roles;
  module.walk<WalkOrder::PreOrder>([&](RoleOp role) {
    if (!roles.empty() &&
        roles.back()->getBlock()->findAncestorOpInBlock(*role))
      roles.pop_back();
    roles.push_back(role);
  });
  if (roles.empty())
    return module.walk<WalkOrder::PreOrder>(visit);
  spec.roles.clear();
  spec.notes.emplace_back(
      "All threads first set up the mbarriers, and then take their roles. A "
      "block may run what is shown for several tiles of the result.");
  for (RoleOp role : roles) {
    addRole(makeId(role.getName(), spec.roles), role.getName(),
            static_cast<int64_t>(role.getThreads()));
    role->getBlock()->walk<WalkOrder::PreOrder>(visit);
  }
}

void Extractor::finish(int64_t sharedBytes) {
  draft.finish();
  for (const Spec::Operation &part : spec.operations)
    addOnce(spec.sources, StringRef(part.evidence).rsplit(':').first.str());
  llvm::erase(spec.sources, "");
  addLifetimes(spec);
  addAllocations(spec, sharedBytes);
}

KernelSpec rlx::extractSpec(ModuleOp module, const Bundle::Kernel &kernel,
                            const TargetInfo &target) {
  Spec spec{.id = kernel.name, .title = kernel.name, .arch = target.arch};
  if (!kernel.variant.empty())
    spec.configuration.push_back({"variant", kernel.variant});
  Extractor extractor(spec, target, kernel.threads);
  extractor.read(module);
  extractor.finish(kernel.sharedBytes);
  return spec;
}
