//===- ExtractSpec.cpp - The spec of one of our kernels -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Analysis/ExtractSpec.h"

#include "InferOrder.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
using Spec = KernelSpec;
using Kind = Spec::Operation::Kind;

static std::string getEvidence(Operation *op) {
  auto place = cast<FileLineColLoc>(op->getLoc());
  return (place.getFilename().getValue() + ":" + Twine(place.getLine())).str();
}

/// Ids in a spec are a stored format and labels are not. A label that has been
/// reworded therefore gets its id from the words that it had in release 0.1.
static StringRef getWordsOfId(StringRef label) {
  return llvm::StringSwitch<StringRef>(label)
      .Case("Count tokens", "Count rows")
      .Case("Find the group scores", "Find the groups' merits")
      .Case("Find the routing scores", "Find the merits")
      .Case("Find the softmax sum", "Find the total")
      .Case("Find the sum of squares", "Find the squares")
      .Case("Initialise", "Clear")
      .Case("Invert softmax sums", "Invert the totals")
      .Case("Place the tokens", "Place own rows")
      .Case("Reduce partial sums", "Add the sums")
      .Case("S = Q K^T", "Score Q by K")
      .Case("Share partial sums", "Share the sums")
      .Case("Stage O", "Lay out O")
      .Case("Stage accumulators", "Lay out sums")
      .Case("Store the maximum", "Store it")
      .Case("accumulators", "sums")
      .Case("chosen experts", "choices")
      .Case("group scores", "groups' merits")
      .Case("operand tiles", "tiles")
      .Case("output tile", "strips")
      .Case("routing scores", "merits")
      .Case("row scales", "factors")
      .Case("softmax max and sum", "tops and totals")
      .Case("softmax sum", "total")
      .Case("sum of squares", "squares")
      .Default(label);
}

/// Derives an id from the label that none of `parts` has yet.
template <typename Part>
static std::string makeId(StringRef label, const std::vector<Part> &parts) {
  std::string stem;
  for (char c : getWordsOfId(label))
    if (llvm::isAlnum(c) || (!stem.empty() && stem.back() != '-'))
      stem += llvm::isAlnum(c) ? llvm::toLower(c) : '-';
  std::string id = stem;
  for (unsigned count = 2; Spec::find(parts, id) < parts.size(); ++count)
    id = stem + "-" + std::to_string(count);
  return id;
}

/// Finds the stage in an index that is `(iteration + stage) % stages` or a
/// constant.
static int64_t findStage(Value index) {
  if (auto remainder = index.getDefiningOp<arith::RemUIOp>())
    index = remainder.getLhs();
  if (auto sum = index.getDefiningOp<arith::AddIOp>())
    index = sum.getRhs();
  return getConstantIntValue(index).value_or(0);
}

template <typename T>
static void addOnce(std::vector<T> &items, T item) {
  if (!llvm::is_contained(items, item))
    items.push_back(std::move(item));
}

namespace {
class Extractor {
public:
  Extractor(Spec &spec, const TargetInfo &target)
      : spec(spec), target(target) {}
  void visit(Operation *op);
  void finish(const Bundle::Kernel &kernel);

private:
  /// The part of the present step that this role does.
  Spec::Operation &getPart(StringRef role, Kind kind);
  void touch(Spec::Operation &part, Value address, bool isWrite);
  const std::string &addResource(SharedOp op);
  void addAlone(Kind kind, StringRef label);

  void foldRepeats();
  void addRoles(const Bundle::Kernel &kernel);
  void addAllocations(int64_t bytes);

  Spec &spec;
  const TargetInfo &target;
  Spec::Phase phase = Spec::Phase::Prologue;
  std::string label, evidence;
  /// The first operation of the present step, since the last barrier.
  size_t stepStart = 0;
  bool hasSeenLoop = false, hasArithmetic = false;
  CopyGroups groups;
};
} // namespace

Spec::Operation &Extractor::getPart(StringRef role, Kind kind) {
  for (Spec::Operation &part : llvm::drop_begin(spec.operations, stepStart))
    if (part.role == role)
      return part;
  return spec.operations.emplace_back(Spec::Operation{.label = label,
                                                      .role = role.str(),
                                                      .kind = kind,
                                                      .phase = phase,
                                                      .evidence = evidence});
}

const std::string &Extractor::addResource(SharedOp op) {
  Spec::Resource own{.id = makeId(op.getName(), spec.resources),
                     .label = op.getName().str(),
                     .offset = static_cast<int64_t>(op.getOffset()),
                     .bytes = static_cast<int64_t>(op.getBytes()),
                     .stages = static_cast<int64_t>(op.getStages()),
                     .evidence = getEvidence(op)};
  for (const Spec::Resource &known : spec.resources)
    if (known.label == own.label && known.offset == own.offset &&
        known.bytes == own.bytes)
      return known.id;
  return spec.resources.emplace_back(own).id;
}

void Extractor::touch(Spec::Operation &part, Value address, bool isWrite) {
  AdvanceOp first;
  while (!isa<BlockArgument>(address) && !address.getDefiningOp<SharedOp>()) {
    first = address.getDefiningOp<AdvanceOp>();
    address = first ? first.getBase()
                    : address.getDefiningOp<arith::SelectOp>().getTrueValue();
  }
  auto shared = address.getDefiningOp<SharedOp>();
  if (!shared)
    return addOnce(isWrite ? part.stores : part.loads,
                   cast<NameLoc>(address.getLoc()).getName().str());
  Spec::Access access{addResource(shared)};
  if (shared.getStages() > 1)
    access.stage =
        first && first.getStride() * shared.getStages() == shared.getBytes()
            ? findStage(first.getIndex())
            : 0;
  addOnce(isWrite ? part.writes : part.reads, access);
}

void Extractor::addAlone(Kind kind, StringRef own) {
  spec.operations.push_back({.label = own.str(),

                             .role = warpsRole,
                             .kind = kind,
                             .phase = phase,
                             .evidence = evidence});
  stepStart = spec.operations.size();
  hasArithmetic = false;
}

void Extractor::visit(Operation *op) {
  auto access = [&](Value address, bool isWrite) {
    Spec::Operation &part = getPart(warpsRole, Kind::Transfer);
    touch(part, address, isWrite);
    part.kind = !part.stores.empty() ? Kind::Store
                : hasArithmetic      ? Kind::Compute
                : part.loads.empty() ? Kind::Transfer
                                     : Kind::Load;
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](PhaseOp mark) {
        phase = static_cast<Spec::Phase>(
            llvm::find(Spec::phaseNames, mark.getName()) - Spec::phaseNames);
        if (phase == Spec::Phase::Mainloop)
          spec.loop = {mark.getOver().str(), 1, getEvidence(mark)};
      })
      .Case([&](StepOp mark) {
        // A step that has only read so far goes on under the same label.
        if (label == mark.getLabel() &&
            stepStart + 1 == spec.operations.size() &&
            spec.operations.back().writes.empty() &&
            spec.operations.back().stores.empty())
          return;
        label = mark.getLabel();
        evidence = getEvidence(mark);
        stepStart = spec.operations.size();
        hasArithmetic = false;
      })
      .Case([&](scf::ForOp loop) {
        if (!spec.loop || phase != Spec::Phase::Mainloop ||
            !loop->hasAttr(mainloopMark) || std::exchange(hasSeenLoop, true))
          return;
        std::optional<APInt> trips = loop.getStaticTripCount();
        spec.loop->trips =
            trips ? std::optional(trips->getSExtValue()) : std::nullopt;
      })
      .Case([&](LoadOp load) { access(load.getAddress(), false); })
      .Case([&](StoreOp store) { access(store.getAddress(), true); })
      .Case([&](ShuffleOp) {
        hasArithmetic = true;
        getPart(warpsRole, Kind::Compute).kind = Kind::Compute;
      })
      .Case<math::FmaOp, arith::AddFOp, arith::DivFOp>([&](auto) {
        hasArithmetic = true;
        if (Spec::Operation &part = getPart(warpsRole, Kind::Compute);
            part.kind != Kind::Store)
          part.kind = Kind::Compute;
      })
      .Case([&](CopyOp copy) {
        touch(getPart(copyRole, Kind::Load), copy.getSource(), false);
        touch(getPart(copyRole, Kind::Load), copy.getTarget(), true);
      })
      .Case([&](LoadFragmentOp load) {
        touch(getPart(matrixRole, Kind::Transfer), load.getTile(), false);
      })
      .Case([&](ScaleRowsOp scale) {
        touch(getPart(matrixRole, Kind::Mma), scale.getDiagonal(), false);
      })
      .Case(
          [&](MultiplyOp) { getPart(matrixRole, Kind::Mma).kind = Kind::Mma; })
      .Case([&](StoreFragmentOp store) {
        touch(getPart(matrixRole, Kind::Transfer), store.getAddress(), true);
      })
      .Case([&](BarrierOp) { addAlone(Kind::Barrier, "barrier"); })
      .Case([&](CommitOp) { ++groups.commits[spec.operations.size() - 1]; })
      .Case([&](WaitOp wait) {
        // It waits for nothing where there are no copies.
        if (llvm::none_of(spec.operations, [](const Spec::Operation &part) {
              return part.role == copyRole;
            }))
          return;
        groups.pending[spec.operations.size()] = wait.getPending();
        addAlone(Kind::Wait, "wait_group " + std::to_string(wait.getPending()));
      });
}

/// Only after the last wait, so that no index in `groups` moves.
void Extractor::foldRepeats() {
  std::vector<Spec::Operation> &all = spec.operations;
  for (size_t first =
           groups.pending.empty() ? 0 : groups.pending.rbegin()->first + 1;
       first < all.size(); ++first) {
    auto repeats = [&](size_t period) {
      ArrayRef rest = ArrayRef(all).drop_front(first);
      return 2 * period <= rest.size() &&
             llvm::equal(rest.take_front(period), rest.slice(period, period),
                         [](Spec::Operation a, const Spec::Operation &b) {
                           a.repeats = b.repeats;
                           // A barrier has the evidence of the step before it.
                           return a == b || (a.kind == Kind::Barrier &&
                                             b.kind == Kind::Barrier &&
                                             a.phase == b.phase);
                         });
    };
    for (size_t period = 1; first + 2 * period <= all.size(); ++period) {
      if (!repeats(period))
        continue;
      while (repeats(period)) {
        for (Spec::Operation &part : MutableArrayRef(all).slice(first, period))
          ++part.repeats;
        auto next = all.begin() + static_cast<ptrdiff_t>(first + period);
        all.erase(next, next + static_cast<ptrdiff_t>(period));
      }
      first += period - 1;
      break;
    }
  }
}

void Extractor::addRoles(const Bundle::Kernel &kernel) {
  static constexpr StringRef units[] = {"mma.sync", "MFMA", "WMMA",
                                        "simdgroup_matrix"};
  static constexpr StringRef names[] = {"Tensor cores", "Matrix cores",
                                        "Matrix cores", "SIMD matrix"};
  auto unit = llvm::to_underlying(target.matrixUnit);
  using enum Spec::Role::Kind;
  for (const Spec::Role &role :
       {Spec::Role{copyRole, "Async copy", "cp.async", Copy, warpsRole,
                   /*isAsync=*/true},
        {warpsRole, "Warps", std::to_string(kernel.threads) + " threads",
         Warps},
        {matrixRole, names[unit].str(), units[unit].str(), Matrix, warpsRole}})
    if (role.kind == Warps ||
        llvm::any_of(spec.operations, [&](const Spec::Operation &part) {
          return part.role == role.id;
        }))
      spec.roles.push_back(role);
}

/// Resources that overlap are one allocation, which has the padding up to the
/// next.
void Extractor::addAllocations(int64_t bytes) {
  llvm::stable_sort(spec.resources,
                    [](const Spec::Resource &a, const Spec::Resource &b) {
                      return a.offset < b.offset;
                    });
  int64_t start = 0, end = 0;
  for (Spec::Resource &resource : spec.resources) {
    if (resource.offset >= end) {
      if (!spec.allocations.empty())
        spec.allocations.back().bytes =
            resource.offset - std::exchange(start, resource.offset);
      spec.allocations.push_back({"at-" + std::to_string(start),
                                  /*isTensorMemory=*/false, bytes - start});
    } else {
      spec.allocations.back().isReused = true;
      spec.allocations.back().evidence = resource.evidence;
    }
    end = std::max(end, resource.offset + resource.bytes);
    resource.allocation = spec.allocations.back().id;
    resource.offset -= start;
  }
}

void Extractor::finish(const Bundle::Kernel &kernel) {
  foldRepeats();
  for (Spec::Operation &part : spec.operations) {
    part.id = makeId(part.label, spec.operations);
    addOnce(spec.sources, StringRef(part.evidence).rsplit(':').first.str());
  }
  llvm::erase(spec.sources, "");
  addRoles(kernel);
  addHandoffs(spec, groups);
  addLifetimes(spec);
  addAllocations(kernel.sharedBytes);
}

KernelSpec rlx::extractSpec(ModuleOp module, const Bundle::Kernel &kernel,
                            const TargetInfo &target) {
  Spec spec{.id = kernel.name, .title = kernel.name, .arch = target.arch};
  if (!kernel.variant.empty())
    spec.configuration.push_back({"variant", kernel.variant});
  Extractor extractor(spec, target);
  module.walk<WalkOrder::PreOrder>([&](Operation *op) { extractor.visit(op); });
  extractor.finish(kernel);
  return spec;
}
