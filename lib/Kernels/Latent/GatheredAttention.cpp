//===- GatheredAttention.cpp - Attention of one token to a list of keys ---===//
// SPDX-License-Identifier: Apache-2.0

#include "GatheredAttention.h"

#include "Kernels/Builder/Mixer.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

Matrix rlx::gatherColumns(KernelBuilder &b, const Matrix &source, Scalar first,
                          int64_t count, int64_t rows,
                          std::function<Scalar(Scalar)> findRow) {
  Matrix narrow = source;
  narrow.columns = count;
  return narrow.gather(rows, [=, &b, findRow = std::move(findRow)](Scalar row) {
    return source.getRest(findRow(row), first).find(b.integer(0));
  });
}

void GatheredAttention::addKernels(const Choice &choice,
                                   const KernelSetting &setting,
                                   std::vector<Kernel> &kernels) const {
  int64_t rows = setting.extents.getStep().rows, splits = 1,
          valueDim = workload.headDims[1];
  auto getPartials = [&](KernelFrame &frame) {
    auto get = [&](StringRef role, int64_t columns) {
      return frame.get(
          getScratch(op, role, {{Element::F32}, rows * splits, columns}));
    };
    return PartialSoftmax{get(".partials", heads * valueDim),
                          get(".statistics", 2 * heads)};
  };

  KernelFrame frame(setting, {op});
  AttentionLaunch launch{};
  if (choice.is("latent_scalar")) {
    launch = emitGatheredScalar(frame, *this);
  } else {
    // Two blocks for each multiprocessor, while each has keys enough.
    GatheredShape shape(choice, workload, setting.target);
    int64_t blocks =
        rows * groups * llvm::divideCeilSigned(heads / groups, shape.heads);
    splits =
        std::max<int64_t>(std::min(2 * setting.target.multiprocessors / blocks,
                                   mostKeys / fewestKeys),
                          1);
    launch = emitGatheredMma(frame, *this, shape, splits,
                             splits > 1 ? std::optional(getPartials(frame))
                                        : std::nullopt);
  }
  kernels.push_back(frame.finish(
      StringRef(choice.str()).split(':').first,
      llvm::formatv("{0}_{1}_{2}x{3}x{4}", workload.activation.str(),
                    workload.weight.str(), rows, heads, workload.headDims[0]),
      launch.grid, launch.threads));
  kernels.back().isAnchor = true;
  if (splits == 1)
    return;

  constexpr int64_t run = 4;
  KernelFrame last(setting, {op});
  auto merge = [&](Scalar row, Scalar place) {
    last.b.step("Merge the splits");
    auto [sums, top, total] =
        getPartials(last).merge(last.b, row * splits, splits, place * run, run);
    Scalar factor =
        1 / addSink(last, sinks, total, top, place * run / valueDim);
    for (Scalar &sum : sums)
      sum = sum * factor;
    last.get(result).write(row, place * run, sums);
  };
  kernels.push_back(finishByPlaces(last, "finish", rows, heads * valueDim / run,
                                   op->getResult(0), merge));
}
