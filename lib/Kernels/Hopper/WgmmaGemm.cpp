//===- WgmmaGemm.cpp - The persistent GEMM of sm_90 -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "WgmmaGemm.h"
#include "Kernels/Builder/PairDecoder.h"
#include "Kernels/Gemm/BuiltinFamilies.h"
#include "Kernels/Tiles/TileBuilder.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace rlx;
namespace kernel = rlx::gpu;
using Values = KernelBuilder::Values;
using Scalars = KernelBuilder::Scalars;
using llvm::divideCeilSigned;

/// A stage takes four products, of 32 bytes along k each.
static constexpr int64_t slices = 4, sliceBytes = 32;

WgmmaKernel::WgmmaKernel(KernelBuilder &b, const Gemm &product,
                         WgmmaShape shape)
    : b(b), product(product), tiles(*product.tiles), shape(shape),
      steps(divideCeilSigned(product.k / product.splits, shape.getDepth())),
      across(divideCeilSigned(product.n, shape.outputs)),
      // The blocks of a cluster take neighbouring outputs of the same tokens.
      cluster(across % shape.cluster == 0 && !tiles.isGathered() ? shape.cluster
                                                                 : 1),
      blocks(std::min(across * tiles.countTilesDown() * product.splits,
                      std::max(b.target.multiprocessors / cluster, int64_t{1}) *
                          cluster)),
      inputs(StageRing::reserve(b, "input tiles", shape.tokens * panelRowBytes,
                                shape.stages)),
      weights(StageRing::reserve(b, "weight tiles",
                                 shape.outputs * shape.getWeightRowBytes(),
                                 shape.stages)),
      pipeline(b, "tiles", shape.stages, countArrivals(), 4 * countGroups(),
               cluster) {
  if (hasTokenScales())
    tokenScales = b.reserve("token scales", 4 * shape.tokens * shape.stages,
                            shape.stages);
}

/// Tiles are taken down bands of tokens, so that the blocks that run together
/// share their operands in L2.
void WgmmaKernel::forEachTile(function_ref<void(Scalar)> body) {
  constexpr int64_t bandTokens = 2048;
  int64_t down = tiles.countTilesDown(), width = across / cluster;
  int64_t band = std::min(bandTokens / shape.tokens, down);
  Scalar rank = b.block(0) % cluster;
  b.loop(b.block(0) / cluster, b.integer(width * down * product.splits),
         blocks / cluster, Value(b.integer(0)),
         [&](Scalar index, ValueRange turn) {
           Scalar tile = index / product.splits;
           Scalar first = tile / (band * width) * band,
                  within = tile % (band * width);
           Scalar height =
               down % band == 0 ? b.integer(band) : min(down - first, band);
           llvm::SaveAndRestore indices(b.tileIndices,
                                        Values{within / height * cluster + rank,
                                               first + within % height,
                                               index % product.splits});
           b.step("Find the tile");
           return b.when(tiles.isUsed(), turn, [&]() -> Values {
             body(b.wrap(turn[0]));
             return {b.wrap(turn[0]) + steps};
           });
         });
}

void WgmmaKernel::awaitStage(Scalar turn) {
  pipeline.await(turn);
  if (tiles.isGathered())
    kernel::ProxyFenceOp::create(b);
}

Value WgmmaKernel::startProducts(Scalar turn, Value sums,
                                 ValueRange fragments) {
  b.step("Multiply");
  Value own = b.advance(weights.get(b, turn), b.thread() / warpgroupThreads,
                        warpgroupRows * panelRowBytes);
  Value tokens = inputs.get(b, turn);
  Type element =
      getUnitType(b, shape.isFp8 ? Element::FP8 : product.unitElement);
  kernel::WgmmaFenceOp::create(b);
  for (int64_t slice = 0; slice < slices; ++slice)
    sums = kernel::WgmmaOp::create(
        b, GroupSums::getType(b, shape.tokens),
        fragments.empty() ? own : fragments[slice], tokens, sums, element,
        fragments.empty() ? slice * sliceBytes : 0, slice * sliceBytes);
  kernel::WgmmaCommitOp::create(b);
  return sums;
}

/// The products of a stage stay in flight while the one before is given back.
Scalars WgmmaKernel::multiplyInPlace(Scalar firstTurn) {
  Value zeros = pinAll(b, Scalars(shape.tokens / 2, b.real(0)));
  b.enterMainloop("tiles of k");
  Values sums =
      b.repeat(steps, zeros, [&](Scalar step, ValueRange carried) -> Values {
        awaitStage(firstTurn + step);
        Value next = startProducts(firstTurn + step, carried[0]);
        kernel::WgmmaWaitOp::create(b, 1);
        b.when(0 < step, [&] { pipeline.release(firstTurn + step - 1); });
        return {next};
      });
  b.enterEpilogue();
  kernel::WgmmaWaitOp::create(b, 0);
  Scalars values = takeSums(b, sums[0]);
  pipeline.release(firstTurn + (steps - 1));
  return values;
}

/// While one warpgroup scales its sums, the other has the tensor cores.
Scalars WgmmaKernel::multiplyScaled(Scalar firstTurn, const Matrix &weight) {
  // The 16 rows of a warp often lie in one block of scales.
  bool sharesScale =
      weight.format.tileRows % 16 == 0 && tiles.getWeightRun() % 16 == 0;
  Values zeros(shape.tokens / 2, b.real(0));
  b.enterMainloop("tiles of k");
  Values sums = b.repeat(steps, zeros, [&](Scalar step, ValueRange carried) {
    Scalar turn = firstTurn + step;
    awaitStage(turn);
    Value partial = startProducts(turn, nullptr);
    b.step("Load the scales");
    Scalars rowScales, factors;
    for (int64_t half = 0; half < 2; ++half)
      rowScales.push_back(
          weight.hasGroups() ? weight.readScale(getOutput(GroupSums::getRow(
                                                    b, sharesScale ? 0 : half)),
                                                getColumn(step))
                             : b.real(1));
    for (int64_t index = 0; index < shape.tokens / 2; index += 4)
      factors.append(
          !tokenScales
              ? Scalars(2, b.real(1))
              : b.loadFloats(
                    b.advance(b.advance(tokenScales, turn % shape.stages,
                                        4 * shape.tokens),
                              GroupSums::getColumn(b, index), 4),
                    2));
    kernel::WgmmaWaitOp::create(b, 0);
    Scalars terms = takeSums(b, partial);
    pipeline.release(turn);
    b.step("Apply the scales");
    Values next;
    for (int64_t index = 0; index < std::ssize(terms); ++index)
      next.push_back(fma(terms[index],
                         factors[index / 4 * 2 + index % 2] *
                             rowScales[GroupSums::getHalf(index)],
                         b.wrap(carried[index])));
    return next;
  });
  b.enterEpilogue();
  return b.wrapAll(sums);
}

/// A word whose pair `pair` is the lane's two neighbours among the eight values
/// that start at `first`.
static std::pair<Scalar, int64_t> pickNeighbours(KernelBuilder &b,
                                                 ArrayRef<Scalar> words,
                                                 int64_t first, int64_t bits) {
  Scalar quad = b.lane() % 4, word = words[first * bits / 32];
  if (bits == 8)
    return {b.wrap(kernel::PermuteOp::create(b, word, words[first / 4 + 1],
                                             quad * 0x2222 + 0x1100)),
            1};
  Scalar codes = bits == 4 ? b.wrap(kernel::PermuteOp::create(
                                 b, word, b.integer(0), quad + 0x4440))
                           : (word >> (quad * 4 + first * bits % 32)) & 15;
  return {codes * ((1 << (16 - bits)) + 1), 0};
}

/// While one warpgroup decodes, the other has the tensor cores.
Scalars WgmmaKernel::multiplyDecoded(Scalar firstTurn, const Matrix &weight) {
  int64_t depth = shape.getDepth(), rowBytes = shape.getWeightRowBytes();
  PairDecoder decoder(b, weight, product.unitElement, decodesScales(weight),
                      /*usesTable=*/false);
  auto fetchScales = [&](Scalar step) {
    b.step("Load the scales");
    Values words;
    for (int64_t half = 0; half < 2; ++half)
      llvm::append_range(
          words, weight.loadScales(getOutput(GroupSums::getRow(b, half)),
                                   getColumn(step), depth));
    return words;
  };
  auto decodeRow = [&](Scalar turn, int64_t half, ArrayRef<Scalar> scales) {
    Scalars words, pairs;
    for (int64_t byte = 0; byte < rowBytes; byte += 16)
      words.append(b.load(b.locateInTile(weights.get(b, turn),
                                         GroupSums::getRow(b, half),
                                         b.integer(byte), rowBytes),
                          16));
    for (int64_t first = 0; first < depth; first += 8) {
      auto [word, pair] = pickNeighbours(b, words, first, shape.weightBits);
      pairs.push_back(
          decoder.decode(word, pair, decoder.getGroup(scales, depth, first)));
    }
    return pairs;
  };

  Values state{pinAll(b, Scalars(shape.tokens / 2, b.real(0)))};
  state.append(fetchScales(b.integer(0)));
  b.enterMainloop("tiles of k");
  state = b.repeat(steps, state, [&](Scalar step, ValueRange carried) {
    Scalar turn = firstTurn + step;
    awaitStage(turn);
    b.step("Decode the weights");
    Scalars scales = b.wrapAll(carried.drop_front());
    Scalars upper =
        decodeRow(turn, 0, ArrayRef(scales).take_front(scales.size() / 2));
    Scalars lower =
        decodeRow(turn, 1, ArrayRef(scales).drop_front(scales.size() / 2));
    Values fragments;
    for (int64_t at = 0; at < 2 * slices; at += 2)
      fragments.push_back(
          pinAll(b, {upper[at], lower[at], upper[at + 1], lower[at + 1]}));
    Value sums = startProducts(turn, carried[0], fragments);
    Values next = fetchScales(min(step + 1, steps - 1));
    kernel::WgmmaWaitOp::create(b, 0);
    next.insert(next.begin(), kernel::PinOp::create(b, sums));
    pipeline.release(turn);
    return next;
  });
  b.enterEpilogue();
  return llvm::map_to_vector(b.getElements(state[0]), [&](Scalar sum) {
    return sum * decoder.getFactor();
  });
}

void WgmmaKernel::consume() {
  b.waitForEarlierKernels();
  std::optional<Element> plain = tiles.findPlainResult();
  forEachTile([&](Scalar firstTurn) {
    Matrix weight = tiles.getWeight();
    Scalars sums = shape.scalesSteps ? multiplyScaled(firstTurn, weight)
                   : shape.decodes() ? multiplyDecoded(firstTurn, weight)
                                     : multiplyInPlace(firstTurn);
    applyRowScales(sums, weight);
    plain ? storeByTma(sums, *plain) : finishInWindows(sums);
  });
  if (plain)
    kernel::TmaStoreWaitOp::create(b, 0);
}

Geometry WgmmaKernel::emit() {
  Pipeline::start(b, cluster);
  // An even share is 168 registers, too few for 128 accumulators.
  std::optional<RoleRegisters> registers;
  if (countGroups() == 2 && shape.tokens * (shape.scalesSteps ? 2 : 1) == 256)
    registers = hasHelpers() ? RoleRegisters{72, 216} : RoleRegisters{40, 232};
  splitRoles(
      b, countGroups(), registers, [&] { produce(); }, [&] { consume(); });
  if (cluster > 1) {
    // No block may end while another can still arrive at its barriers.
    kernel::ClusterBarrierOp::create(b);
    b.getBlock()->getParentOp()->setAttr(kernel::clusterMark,
                                         b.getI64IntegerAttr(cluster));
  }
  return {blocks, 1, (countGroups() + 1) * warpgroupThreads};
}

namespace {
struct WgmmaGemmFamily : GemmFamily {
  StringRef getName() const override { return "wgmma"; }

  GemmBlock getBlock(const Choice &choice,
                     const GemmOperands &) const override {
    WgmmaShape shape(choice, {});
    return {shape.tokens,
            shape.outputs,
            GemmBlock::Exit::Windows,
            shape.outputs / warpgroupRows * warpgroupThreads,
            /*splitGrain=*/128,
            /*startsEarly=*/true,
            /*isPersistent=*/true};
  }

  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &choice) const override {
    return WgmmaKernel(b, product, {choice, getWorkload(product)}).emit();
  }
};
} // namespace

const GemmFamily &rlx::getWgmmaGemmFamily() {
  static const WgmmaGemmFamily family;
  return family;
}
