//===- MixerFormulas.cpp - The delta rule, MLA and sparse attention -------===//
// SPDX-License-Identifier: Apache-2.0

#include "OpFormulas.h"

using namespace rlx;

Formula rlx::build(FormulaBuilder &b, const DeltaShape &shape,
                   const TimedDevice &gpu) {
  constexpr double chunk = 64;
  bool isScan = gpu.kernel == TimedKernel::Prefill;
  double blocks = shape.sequences * shape.heads;
  double area = shape.keyDim * shape.valueDim, size = area / (128 * 128);
  double states = 2 * blocks * area * shape.stateBytes;
  double streamed =
      4 * shape.sequences * shape.tokens *
      (shape.keyHeads * shape.keyDim + shape.heads * shape.valueDim);
  // A scan gives each head of a sequence one SM, however many others idle.
  double waves = isScan ? gpu.countWaves(blocks) : blocks / gpu.multiprocessors;
  double steps =
      isScan ? 3 * std::ceil(shape.tokens / chunk) : shape.tokens / 2;

  b.serial("launch", 4).along("blocks", blocks, {1, 16, 64, 128});
  b.serial("blocks", waves * size * (isScan ? 6 : 0.1))
      .along("blocks", blocks, {32, 128, 256, 1024, 4096})
      .along("tokens", shape.tokens, {2, 64, 128});
  b.overlapping("depth", waves * steps * size)
      .along("blocks", blocks, {4, 32, 64, 128, 256, 1024, 4096})
      .along("tokens", shape.tokens, {64, 256, 2048, 32768})
      .perDoubling("waves", gpu.getWaveWaste(blocks));
  b.overlapping("memory", (states + streamed) / gpu.bytesPerUs)
      .along("mib", (states + streamed) / mib, {8, 32, 64, 96, 128, 256, 1024});
  return b.finish((states + streamed) / gpu.bytesPerUs,
                  6 * blocks * shape.tokens * area / gpu.flopsPerUs);
}

Formula rlx::build(FormulaBuilder &b, const LatentShape &shape,
                   const TimedDevice &gpu) {
  auto [sequences, queries, keys, heads, keyDim, valueDim] = shape;
  // Heads that share the latents also share a tile of queries.
  bool isAbsorbed = gpu.kernel != TimedKernel::Prefill;
  double tile = isAbsorbed ? 64 : 128, packed = isAbsorbed ? heads : 1;
  double blocks =
      sequences * heads / packed * std::ceil(queries * packed / tile);
  double tileFlops = 2 * tile * (keyDim + valueDim);
  double meanKeys = keys - std::max(queries - tile / packed, 0.0) / 2;
  double cache = sequences * keys * keyDim * gpu.weightBytes;
  double streamed = 2 * sequences * queries * heads * (keyDim + valueDim);
  double flops = 2 * shape.countPairs() * heads * (keyDim + valueDim);
  // Only absorbed kernels divide the keys among the SMs that would idle.
  double splits =
      isAbsorbed ? std::clamp(gpu.multiprocessors / blocks, 1.0, 64.0) : 1;

  b.serial("launch", 10)
      .along("sequences", sequences, {1, 4, 16, 64})
      .along("keys", keys, {16, 64, 128, 256, 512, 1024, 4096, 16384, 65536})
      .along("heads", heads, {1, 16, 128});
  b.serial("blocks", blocks / gpu.multiprocessors)
      .along("blocks", blocks, {32, 128, 256, 1024, 8192})
      .along("keys", keys, {16, 64, 128, 256, 1024})
      .along("heads", heads, {1, 16, 64, 128});
  b.serial("queries", streamed / gpu.bytesPerUs)
      .along("keys", keys, {64, 256, 1024, 4096})
      .along("mib", streamed / mib, {1, 8, 64, 512});
  b.serial("tokens", sequences * queries / 2000)
      .along("rows", sequences * queries, {1024, 8192, 65536});
  // The last block of a sequence, on its one SM.
  b.overlapping("depth", tileFlops * roundUp(keys / splits, 64) *
                             gpu.multiprocessors / gpu.flopsPerUs)
      .along("blocks", blocks, {1, 4, 16, 64, 128, 256})
      .along("keys", keys, {128, 512, 2048, 8192, 32768})
      .along("heads", heads, {1, 16, 128});
  b.overlapping("memory", cache / gpu.bytesPerUs)
      .along("sequences", sequences, {1, 4, 32, 128, 256, 1024})
      .along("keys", keys, {128, 512, 2048, 16384})
      .along("heads", heads, {1, 16, 128})
      .along("mib", cache / mib, {8, 32, 64, 128, 512})
      .perDoubling("waves", gpu.getWaveWaste(blocks));
  b.overlapping("compute",
                blocks * tileFlops * roundUp(meanKeys, 64) / gpu.flopsPerUs)
      .along("blocks", blocks, {32, 128, 256, 512, 2048, 16384})
      .along("keys", keys, {128, 512, 2048, 8192, 32768})
      .along("heads", heads, {1, 16, 128})
      .along("us", flops / gpu.flopsPerUs, {32, 256, 2048, 16384})
      .perDoubling("waves", gpu.getWaveWaste(blocks));
  return b.finish((cache + streamed) / gpu.bytesPerUs, flops / gpu.flopsPerUs);
}

namespace {
/// No kernel of sparse attention splits a query's keys among blocks.
struct SparseWork {
  double blocks;
  /// What one block takes for the last query, and for an average one.
  double longestUs, meanUs;
  double bytes, flops;
};
} // namespace

static SparseWork countWork(const SparseShape &shape, const TimedDevice &gpu) {
  double rows = shape.sequences * shape.queries, pairs = shape.countPairs();
  double pairFlops = 2 * shape.heads * (shape.keyDim + shape.valueDim);
  double flopsPerSm = gpu.flopsPerUs / gpu.multiprocessors;
  if (gpu.kernel == TimedKernel::TopK)
    return {rows, shape.keys / 4000, pairs / rows / 4000, 4 * pairs, 0};
  if (gpu.kernel == TimedKernel::Indexer) {
    double packed = std::max(128 / shape.heads, 1.0);
    double keyUs = packed * pairFlops / flopsPerSm;
    return {std::ceil(rows / packed), roundUp(shape.keys, 256) * keyUs,
            (pairs / rows + 128) * keyUs, 4 * pairs, pairs * pairFlops};
  }
  // FlashMLA pads the heads to its tile, and walks every slot of the selection.
  double tile = StringRef(gpu.device.arch).starts_with("sm_10") ? 128 : 64;
  double blockUs =
      2 * 64 * (shape.keyDim + shape.valueDim) * shape.selected / flopsPerSm;
  return {rows * roundUp(shape.heads, tile) / 64, blockUs, blockUs,
          2 * rows * shape.heads * (shape.keyDim + shape.valueDim),
          std::min(pairs, rows * shape.selected) * pairFlops};
}

Formula rlx::build(FormulaBuilder &b, const SparseShape &shape,
                   const TimedDevice &gpu) {
  SparseWork work = countWork(shape, gpu);
  b.serial("launch", 4).along("keys", shape.keys, {16, 256, 2048, 8192});
  b.serial("blocks", work.blocks / gpu.multiprocessors)
      .along("blocks", work.blocks, {128, 512, 2048, 16384})
      .along("keys", shape.keys, {16, 256, 2048, 4096, 16384});
  b.overlapping("depth", work.longestUs)
      .along("blocks", work.blocks, {1, 16, 64, 128, 256})
      .along("keys", shape.keys, {16, 256, 2048, 16384, 65536, 262144});
  b.overlapping("compute", work.meanUs * work.blocks / gpu.multiprocessors)
      .along("blocks", work.blocks, {64, 128, 256, 512, 2048, 16384})
      .along("keys", shape.keys, {16, 256, 2048, 16384, 65536, 262144})
      .along("sequences", shape.sequences, {1, 16, 256})
      .along("all_keys_k", shape.sequences * shape.keys / 1024,
             {256, 1024, 4096, 16384})
      .perDoubling("waves", gpu.getWaveWaste(work.blocks));
  return b.finish(work.bytes / gpu.bytesPerUs, work.flops / gpu.flopsPerUs);
}
