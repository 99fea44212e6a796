//===- Region.cpp - The kernels of ops that are fused ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Builder/Anchor.h"
#include "Kernels/Builder/Mixer.h"
#include "Kernels/RowOps/Elementwise.h"
#include "Kernels/SharedMemory.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

/// The most results of a split that one launch can store on any target.
static constexpr unsigned mostResults = 29;

/// Sets `refusedBytes` if the kernel needs more shared memory than `limit`.
static bool fits(const Kernel &kernel, const TargetInfo &target, int64_t limit,
                 std::optional<int64_t> &refusedBytes) {
  if (kernel.sharedBytes > limit) {
    refusedBytes = kernel.sharedBytes;
    return false;
  }
  size_t buffers = 0;
  for (const Operand &operand : kernel.operands)
    buffers += operand.countArguments();
  return buffers <= target.getArgumentLimit();
}

static Kernel describeCollective(Operation *op, const Extents &extents) {
  StringRef name = op->getName().stripDialect();
  return {.name = name.str(),
          .family = name.str(),
          .ops = {op},
          .operands = {getOperands(op->getOperand(0), extents)[0],
                       getOperands(op->getResult(0), extents)[0]},
          .ranks = op->getAttrOfType<IntegerAttr>("ranks").getInt()};
}

namespace {
/// The ops that do not depend on an anchor, the anchors, and the rest.
struct Stages {
  explicit Stages(Ops ops) {
    auto isLate = [&](Value value) {
      return llvm::is_contained(llvm::concat<Operation *>(anchors, after),
                                value.getDefiningOp());
    };
    for (Operation *op : ops)
      (isAnchor(getFusionKind(op)) || Mixer::find(op) ? anchors
       : llvm::any_of(op->getOperands(), isLate)      ? after
                                                      : before)
          .push_back(op);
  }
  SmallVector<Operation *> before, anchors, after;
};
} // namespace

/// Ops that the anchor's blocks cannot take get a launch of their own.
static std::vector<Kernel> buildAround(Anchor &anchor, const Stages &stages,
                                       const Choice &choice,
                                       const KernelSetting &setting,
                                       std::optional<int64_t> &refusedBytes) {
  // Ops are not fused in at the price of dynamic shared memory, which would
  // leave room for fewer blocks.
  const TargetInfo &target = setting.target;
  std::optional<int64_t> bareBytes;
  auto getLimit = [&](const Kernel &kernel) {
    if (kernel.sharedBytes > target.sharedBytes && !bareBytes)
      bareBytes = anchor.build({}, {}).value_or(Kernel()).sharedBytes;
    return bareBytes > target.sharedBytes ? target.getSharedLimit()
                                          : target.sharedBytes;
  };
  for (bool takesAfter : {true, false}) {
    if (takesAfter && (anchor.isSplit() || stages.after.empty()))
      continue;
    for (bool takesBefore : {true, false}) {
      if (takesBefore && stages.before.empty())
        continue;
      std::optional<Kernel> main =
          anchor.build(takesBefore ? stages.before : Ops(),
                       takesAfter ? stages.after : Ops());
      if (!main || !fits(*main, target, getLimit(*main), refusedBytes))
        continue;
      main->variant = choice.str();
      main->isAnchor = true;

      std::vector<Kernel> kernels;
      if (!takesBefore && !stages.before.empty())
        kernels.push_back(buildRowKernel(setting, stages.before));
      if (std::optional<Kernel> setUp = anchor.buildSetUp())
        kernels.push_back(std::move(*setUp));
      kernels.push_back(std::move(*main));
      if (anchor.isSplit()) {
        kernels.push_back(
            buildRowKernel(setting, stages.after, "finish", stages.anchors,
                           [&](RegionComposer &c) { anchor.finish(c); }));
        kernels.back().variant = choice.str();
      } else if (!takesAfter && !stages.after.empty()) {
        kernels.push_back(buildRowKernel(setting, stages.after));
      }
      return kernels;
    }
  }
  return {};
}

/// The ops that were fused with a mixer run before it and after it.
static std::vector<Kernel> buildBeside(const Stages &stages,
                                       const std::optional<Choice> &choice,
                                       const KernelSetting &setting) {
  if (stages.anchors.size() > 1)
    return {};
  std::vector<Kernel> kernels;
  if (!stages.before.empty())
    kernels.push_back(buildRowKernel(setting, stages.before));
  Operation *op = stages.anchors[0];
  for (Kernel &kernel : Mixer::find(op)->build(op, choice, setting)) {
    if (kernel.isAnchor && choice)
      kernel.variant = choice->str();
    kernels.push_back(std::move(kernel));
  }
  if (!stages.after.empty())
    kernels.push_back(buildRowKernel(setting, stages.after));
  return kernels;
}

/// An op with more results than one launch can store.
static std::vector<Kernel> buildInShares(Operation *op,
                                         const KernelSetting &setting) {
  std::vector<Kernel> kernels;
  for (unsigned share = 0; share * mostResults < op->getNumResults(); ++share)
    kernels.push_back(
        buildRowKernel(setting, op, "rows", {}, [&](RegionComposer &c) {
          for (OpResult result : op->getResults())
            if (result.getResultNumber() / mostResults != share)
              c.frame.skipped.push_back(result);
        }));
  return kernels;
}

/// A region that was written by hand may hold ops with different rows.
static bool haveSameRows(Ops ops, const Extents &extents) {
  return llvm::all_equal(llvm::map_range(
      ops, [&](Operation *op) { return extents.getInputRows(op); }));
}

/// Whether each op can compute its rows from what the others give for those
/// rows.
static bool canShareKernel(Ops ops, const KernelSetting &setting) {
  if (ops.size() == 1)
    return true;
  if (!haveSameRows(ops, setting.extents) ||
      (setting.probe && (!haveSameRows(ops, *setting.probe) ||
                         llvm::any_of(ops, llvm::IsaPred<LastTokenOp>))))
    return false;
  return llvm::none_of(ops, [&](Operation *op) {
    return llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
      Value source = skipReshapes(use.get());
      return (source != use.get() || isBroadcast(use)) &&
             llvm::is_contained(ops, source.getDefiningOp());
    });
  });
}

static std::vector<Kernel>
buildIfFitting(Ops ops, const std::optional<Choice> &choice,
               const KernelSetting &setting,
               std::optional<int64_t> &refusedBytes) {
  std::vector<Kernel> kernels;
  if (!canShareKernel(ops, setting))
    return kernels;
  if (isa<AllReduceOp, AllGatherOp>(ops[0])) {
    kernels.push_back(describeCollective(ops[0], setting.extents));
  } else if (llvm::any_of(ops, Mixer::find)) {
    kernels = buildBeside(Stages(ops), choice, setting);
  } else if (choice) {
    Stages stages(ops);
    std::unique_ptr<Anchor> anchor =
        isa<AttentionOp>(stages.anchors[0])
            ? createAttention(stages.anchors[0], *choice, setting)
            : createProducts(stages.anchors, *choice, setting);
    if (anchor)
      kernels = buildAround(*anchor, stages, *choice, setting, refusedBytes);
  } else if (ops.size() == 1 && ops[0]->getNumResults() > mostResults) {
    kernels = buildInShares(ops[0], setting);
  } else {
    if (isa<QuantizeOp>(ops[0]) && getFusionKind(ops[0]) == FusionKind::None)
      kernels.push_back(buildMaxima(ops[0], setting));
    kernels.push_back(buildRowKernel(setting, ops));
  }
  if (!llvm::all_of(kernels, [&](const Kernel &kernel) {
        return fits(kernel, setting.target, setting.target.getSharedLimit(),
                    refusedBytes);
      }))
    kernels.clear();
  return kernels;
}

std::vector<Kernel> rlx::buildKernels(Ops ops,
                                      const std::optional<Choice> &choice,
                                      const KernelSetting &setting) {
  std::optional<int64_t> refusedBytes;
  return buildIfFitting(ops, choice, setting, refusedBytes);
}

std::optional<int64_t>
rlx::findRefusedSharedBytes(Ops ops, const std::optional<Choice> &choice,
                            const KernelSetting &setting) {
  std::optional<int64_t> refusedBytes;
  buildIfFitting(ops, choice, setting, refusedBytes);
  return refusedBytes;
}
