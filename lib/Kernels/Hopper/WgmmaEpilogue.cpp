//===- WgmmaEpilogue.cpp - Stores the sums of matmul_wgmma ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/Builder/NumberCodecs.h"
#include "WgmmaGemm.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Values = KernelBuilder::Values;

void WgmmaKernel::applyRowScales(Scalars &sums, const Matrix &weight) {
  if (!weight.hasScales())
    return;
  b.step("Apply the scales");
  Scalar zero = b.integer(0);
  Scalars factors;
  for (int64_t half = 0; half < 2; ++half) {
    Scalar row = getOutput(GroupSums::getRow(b, half));
    Scalar factor =
        decodesScales(weight) ? b.real(1) : weight.readScale(row, zero);
    factors.push_back(weight.format.element == Element::NVFP4
                          ? factor * weight.readGlobalScale(row)
                          : factor);
  }
  for (int64_t index = 0; index < std::ssize(sums); ++index) {
    sums[index] = sums[index] * factors[GroupSums::getHalf(index)];
    if (shape.isFp8 && !hasTokenScales())
      sums[index] =
          sums[index] * product.input.readScale(
                            getToken(GroupSums::getColumn(b, index)), zero);
  }
}

/// Each warpgroup fills one strip of tokens while TMA stores its other.
void WgmmaKernel::storeByTma(ArrayRef<Scalar> sums, Element element) {
  int64_t height = std::min<int64_t>(shape.tokens, 64),
          count = shape.tokens / height;
  int64_t stages = std::min<int64_t>(count, 2),
          stripBytes = height * panelRowBytes;
  StageRing strips =
      StageRing::reserve(b, "output tile", countGroups() * stripBytes, stages);
  Value map = tiles.mapResult(height, panelRowBytes);
  Scalar group = b.thread() / warpgroupThreads,
         isLeader = b.thread() % warpgroupThreads == 0;
  auto syncGroup = [&] {
    kernel::NamedBarrierOp::create(b, group + 2, warpgroupThreads);
  };

  for (int64_t strip = 0; strip < count; ++strip) {
    b.when(isLeader, [&] { kernel::TmaStoreWaitOp::create(b, stages - 1); });
    syncGroup();
    b.step("Stage the result");
    Value own = b.advance(strips.get(b, b.integer(strip)), group, stripBytes);
    for (int64_t token = 0; token < height; token += 16) {
      Value address = b.locateInTile(
          own, b.lane() / 16 * 8 + b.lane() % 8 + token,
          b.warp() % 4 * 32 + b.lane() / 8 % 2 * 16, panelRowBytes);
      kernel::StoreTransposedOp::create(
          b, address,
          b.makeVector(
              encode(b, sums.slice((strip * height + token) / 2, 8), element)));
    }
    kernel::ProxyFenceOp::create(b);
    syncGroup();
    b.step("Store the result");
    b.when(isLeader, [&] {
      kernel::TmaStoreOp::create(b, own, map, getFirstToken() + strip * height,
                                 b.block(0) * shape.outputs +
                                     group * warpgroupRows);
    });
  }
}

/// A few tokens at a time pass through shared memory, where the fused ops find
/// whole rows. The loop keeps their code short.
void WgmmaKernel::finishInWindows(ArrayRef<Scalar> sums) {
  int64_t height = std::min<int64_t>(shape.tokens, 32),
          rounds = shape.tokens / height;
  // Four more, so that the lanes of a store fall in different banks.
  Matrix window = Matrix::reserve(b, "output tile",
                                  {{Element::F32}, height, shape.outputs + 4});
  auto readRun = [&](Scalar slot, Scalar column, int64_t count) {
    return b.loadFloats(window.locate(slot, column), count);
  };
  b.repeat(rounds, {}, [&](Scalar round, ValueRange) {
    b.barrier();
    b.step("Stage accumulators");
    for (int64_t own = 0; own < rounds; ++own)
      b.when(round == own, [&] {
        for (int64_t index = 0; index < height / 2; ++index)
          window.write(GroupSums::getColumn(b, index),
                       GroupSums::getRow(b, GroupSums::getHalf(index)),
                       sums[own * height / 2 + index]);
      });
    b.barrier();

    b.step("Store the result");
    auto getRow = [&](Scalar slot) {
      return getFirstToken() + round * height + slot;
    };
    if (product.finishWindow) {
      product.finishWindow({height, getRow,
                            [&](Scalar slot, Scalar column) {
                              return window.readOne(slot, column);
                            },
                            readRun});
      return Values();
    }
    int64_t length = product.runLength, runs = shape.outputs / length;
    b.distribute(
        height * runs, countGroups() * warpgroupThreads, [&](Scalar index) {
          Scalar slot = index / runs, within = index % runs * length;
          Scalar column = b.block(0) * shape.outputs + within;
          b.when((getRow(slot) < product.m) & (column < product.n), [&] {
            product.finishRun(getRow(slot), column,
                              readRun(slot, within, length));
          });
        });
    return Values();
  });
}
