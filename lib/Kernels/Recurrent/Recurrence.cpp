//===- Recurrence.cpp - The rule that all recurrences share ---------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Recurrence.h"

#include "Dialect/Rlx/IR/MixerFormulas.h"
#include "Kernels/Builder/Mixer.h"
#include "Rlx/Analysis/Routes.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;
using namespace rlx;
using Scalars = KernelBuilder::Scalars;

namespace {
struct Ssm : Recurrence {
  Ssm(KernelFrame &frame, SsmOp op)
      : Recurrence(frame, op, op.getC(), op.getB(), op.getInput(),
                   /*isByValues=*/true),
        ssm(op) {
    decaysByChannel = getShape(op.getALog().getType()).size() == 2;
    name = decaysByChannel ? "mamba1" : "mamba2";
  }
  Scalar read(Value vector, Scalar head) const {
    return frame.get(vector).readOne(b.integer(0), head);
  }

  Scalars getLogDecays(Scalar row, Scalar head, Scalar first,
                       int64_t length) const override {
    Scalar step = getRate(row, head);
    Scalars logs = decaysByChannel
                       ? frame.get(ssm.getALog()).read(head, first, length)
                       : Scalars(length, read(ssm.getALog(), head));
    return llvm::map_to_vector(logs,
                               [&](Scalar x) { return 0 - step * exp(x); });
  }
  Scalar getRate(Scalar row, Scalar head) const override {
    Scalar dt = frame.get(ssm.getDt()).readOne(row, head);
    return getTimeStep(ssm, dt + read(ssm.getDtBias(), head));
  }
  Scalar addSkip(Scalar output, Scalar value, Scalar head) const override {
    return fma(read(ssm.getD(), head), value, output);
  }

  mutable SsmOp ssm;
};

struct GatedDelta : Recurrence {
  GatedDelta(KernelFrame &frame, GatedDeltaOp op)
      : Recurrence(frame, op, op.getQuery(), op.getKey(), op.getValue()),
        delta(op) {
    isDelta = true;
    decaysByChannel = op.decaysByChannel();
    name = decaysByChannel ? "kimi_delta" : "gated_delta";
  }

  Scalars getLogDecays(Scalar row, Scalar head, Scalar first,
                       int64_t length) const override {
    Scalar zero = b.integer(0),
           column = decaysByChannel ? head * keyDim + first : head;
    int64_t count = decaysByChannel ? length : 1;
    Scalar aLog = frame.get(delta.getALog()).readOne(zero, head);
    Scalars logs = frame.get(delta.getA()).read(row, column, count);
    for (auto [a, bias] : llvm::zip_equal(
             logs, frame.get(delta.getDtBias()).read(zero, column, count)))
      a = getLogDecay(delta, a + bias, aLog);
    return decaysByChannel ? logs : Scalars(length, logs[0]);
  }
  Scalar getRate(Scalar row, Scalar head) const override {
    return getWriteRate(delta, frame.get(delta.getB()).readOne(row, head));
  }

  mutable GatedDeltaOp delta;
};

struct Lightning : Recurrence {
  Lightning(KernelFrame &frame, LightningAttentionOp op)
      : Recurrence(frame, op, op.getQuery(), op.getKey(), op.getValue()),
        lightning(op) {
    name = "lightning";
  }

  Scalars getLogDecays(Scalar, Scalar head, Scalar,
                       int64_t length) const override {
    if (std::cmp_greater(lightning.getAllHeads(), heads))
      head = head + frame.getRank("tensor_rank") * heads;
    return Scalars(length, getLogDecay(lightning, head));
  }

  mutable LightningAttentionOp lightning;
};
} // namespace

std::unique_ptr<Recurrence> Recurrence::create(KernelFrame &frame,
                                               Operation *op) {
  return llvm::TypeSwitch<Operation *, std::unique_ptr<Recurrence>>(op)
      .Case([&](SsmOp own) { return std::make_unique<Ssm>(frame, own); })
      .Case([&](GatedDeltaOp own) {
        return std::make_unique<GatedDelta>(frame, own);
      })
      .Case([&](LightningAttentionOp own) {
        return std::make_unique<Lightning>(frame, own);
      });
}

Scalar Recurrence::getQueryFactor(Scalar squares) const {
  return isDelta ? getUnitFactor(squares) * (1 / std::sqrt(keyDim)) : b.real(1);
}

Scalar Recurrence::getKeyFactor(Scalar squares) const {
  return isDelta ? getUnitFactor(squares) : b.real(1);
}

Kernel Recurrence::finish(StringRef family, std::array<int64_t, 3> grid,
                          int64_t threads) const {
  return frame.finish(
      family,
      llvm::formatv("{0}_{1}_{2}x{3}x{4}x{5}", name, getFormat(query).str(),
                    frame.extents.getStep().rows, heads, keyDim, valueDim),
      grid, threads);
}

ChunkTables::ChunkTables(const Recurrence &r, const ChunkShape &shape) {
  auto get = [&](StringRef role, Element element, int64_t width) {
    return getScratch(
        r.op, role,
        {{element}, r.frame.extents.getStep().rows, r.heads * width});
  };
  Element half = getFormat(r.query).element;
  reads = get(".reads", half, shape.tokens);
  writes = get(".writes", half, shape.tokens);
  factors = get(".factors", Element::F32, Count);
  queries = get(".decayed_queries", half, r.keyDim);
  keys = get(".decayed_keys", half, r.keyDim);
  lateKeys = get(".late_keys", half, r.keyDim);
  decays = get(".decays", Element::F32, r.keyDim);
}

static std::vector<Kernel> build(Operation *op,
                                 const std::optional<Choice> &choice,
                                 const KernelSetting &setting) {
  std::vector<Kernel> kernels;
  auto add = [&](auto emit, auto how) {
    KernelFrame frame(setting, {op});
    kernels.push_back(emit(*Recurrence::create(frame, op), how));
  };
  if (isChunked(*choice)) {
    ChunkShape shape(*choice, *getWorkload(op, setting.extents),
                     setting.target);
    add(emitChunkPreparation, shape);
    add(emitChunkPass, shape);
  } else {
    add(emitSerialScan, choice->getParameters().front());
  }
  kernels.back().isAnchor = true;
  return kernels;
}

static std::string findObstacle(Operation *op) {
  constexpr int64_t longest = 1024;
  ArrayRef<int64_t> shape =
      cast<StateType>(op->getResult(1).getType()).getShape();
  int64_t keyDim = shape[isa<SsmOp>(op) ? 2 : 1];
  return keyDim <= longest
             ? ""
             : llvm::formatv(
                   "a recurrence has keys of {0} values; the limit is {1}",
                   keyDim, longest)
                   .str();
}

ArrayRef<Mixer> rlx::getRecurrences() {
  static constexpr Mixer all[] = {
      {SsmOp::getOperationName(), build, ::findObstacle},
      {GatedDeltaOp::getOperationName(), build, ::findObstacle},
      {LightningAttentionOp::getOperationName(), build, ::findObstacle}};
  return all;
}
