//===- OpFormulas.cpp - The formula of each op ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

// These list more factors than a fit keeps, since devices switch kernels at
// different sizes. The numbers in a term's time only start its scale near 1.

#include "OpFormulas.h"

#include "ExpertLoad.h"

using namespace rlx;

static constexpr double headDims[] = {64, 128, 192, 256, 512};

Formula rlx::build(FormulaBuilder &b, const GemmShape &shape,
                   const TimedDevice &gpu) {
  auto [m, n, k] = shape;
  double weights = n * k * gpu.weightBytes, inputs = m * k * gpu.inputBytes;
  double flops = 2 * m * n * k, area = roundUp(m, 64) * roundUp(n, 64);
  auto countTiles = [&](double rows, double columns) {
    return std::ceil(shape.m / rows) * std::ceil(shape.n / columns);
  };
  auto waves = [&](double rows, double columns) {
    return gpu.getWaveWaste(countTiles(rows, columns));
  };
  // A library picks the tile whose waves cover the least.
  double leastCovered = 4 * area;
  for (auto [rows, columns] : {std::pair(128, 128),
                               {128, 160},
                               {160, 128},
                               {128, 192},
                               {192, 128},
                               {128, 256},
                               {256, 128}})
    leastCovered = std::min(
        leastCovered, roundUp(countTiles(rows, columns), gpu.multiprocessors) *
                          rows * columns);

  b.serial("launch", 3)
      .along("m", m, {1, 2, 8, 16, 17, 64, 256, 2048})
      .along("n", n, {32, 512, 4096})
      .along("k", k, {32, 512, 4096});
  b.serial("input", 2 * m * k / gpu.bytesPerUs)
      .along("k", k, {256, 2048, 8192, 65536})
      .along("mib", 2 * m * k / mib, {4, 32, 128});
  b.overlapping("output", 2 * m * n / gpu.bytesPerUs)
      .along("k", k, {32, 256, 1024});
  // One block's walk along k, which is all that counts while some SMs idle.
  b.overlapping("depth", k / 2000)
      .along("m", m, {1, 16, 17, 64, 128, 129, 512, 2048})
      .along("n", n, {32, 256, 1024, 4096})
      .along("k", k, {1024, 4096, 16384, 65536});
  b.overlapping("memory", weights / gpu.bytesPerUs)
      .along("m", m, {1, 2, 8, 16, 17, 32, 33, 64, 65, 128, 129, 256})
      .along("n", n, {1024, 2048, 4096, 8192, 16384, 65536})
      .along("k", k, {512, 2048, 8192, 65536})
      .along("mib", weights / mib, {2, 8, 16, 32, 64, 256, 1024})
      .perDoubling("waves_128x64", waves(128, 64))
      .perDoubling("waves_128x128", waves(128, 128));
  b.overlapping("compute", 2 * area * k / gpu.flopsPerUs)
      .along("m", m,
             {16, 64, 128, 129, 256, 257, 512, 1024, 2048, 4096, 8192, 32768})
      .along("n", n, {256, 1024, 2048, 4096, 8192, 16384, 65536})
      .along("k", k, {256, 1024, 4096, 8192, 16384, 65536})
      // Clocks drop in a long kernel.
      .along("us", flops / gpu.flopsPerUs, {8, 32, 128, 512, 2048, 8192, 32768})
      .along("weight_mib", weights / mib, {8, 32, 64, 128, 512})
      .along("input_mib", inputs / mib, {8, 32, 128})
      .along("percent_of_wave",
             100 * countTiles(128, 128) / gpu.multiprocessors,
             {25, 50, 100, 200, 400, 1600})
      .when("unaligned_m", std::fmod(m, 8) != 0)
      .when("unaligned_n", std::fmod(n, 1024) != 0)
      .perDoubling("padding_128", roundUp(m, 128) / roundUp(m, 64))
      .perDoubling("padding_256", roundUp(m, 256) / roundUp(m, 64))
      .perDoubling("waves_64x128", waves(64, 128))
      .perDoubling("waves_128x128", waves(128, 128))
      .perDoubling("waves_128x256", waves(128, 256))
      .perDoubling("waves_256x128", waves(256, 128))
      .perDoubling("waves_256x256", waves(256, 256))
      .perDoubling("waves_best", leastCovered / area);
  return b.finish((weights + inputs + 2 * m * n) / gpu.bytesPerUs,
                  flops / gpu.flopsPerUs);
}

Formula rlx::build(FormulaBuilder &b, const DecodeShape &shape,
                   const TimedDevice &gpu) {
  double keys = shape.getVisibleKeys(), dim = shape.headDim;
  double group = shape.heads / shape.kvHeads;
  double blocks = shape.sequences * shape.kvHeads;
  double cache = 2 * blocks * keys * dim * gpu.weightBytes;
  double queries = shape.sequences * shape.heads * dim;
  bool hasWindow = shape.window > 0, slides = shape.tokens > keys;

  b.serial("launch", 10)
      .along("sequences", shape.sequences, {1, 2, 8, 32, 128, 512})
      .along("blocks", blocks, {1, 16, 64, 128, 256})
      .along("keys", keys, {2, 64, 128, 256, 512, 1024, 4096, 32768})
      .along("dim", dim, headDims)
      .along("group", group, {1, 2, 8, 16, 64})
      .along("kv_heads", shape.kvHeads, {1, 2, 8})
      .when("window", hasWindow)
      .when("slides", slides);
  b.serial("blocks", blocks / gpu.multiprocessors)
      .along("blocks", blocks, {128, 512, 2048, 16384})
      .along("keys", keys, {2, 32, 64, 128, 256})
      .along("dim", dim, headDims)
      .along("group", group, {1, 2, 4, 8, 16, 32, 64})
      .along("kv_heads", shape.kvHeads, {1, 2, 8})
      .when("window", hasWindow)
      .when("slides", slides);
  // One block's walk along the keys, less what splitting them wins.
  b.overlapping("depth", keys * dim / 32768)
      .along("sequences", shape.sequences, {1, 2, 16})
      .along("blocks", blocks, {1, 4, 16, 64, 128, 256})
      .along("keys", keys, {128, 512, 2048, 8192, 32768, 131072})
      .along("dim", dim, headDims)
      .along("group", group, {1, 8, 16, 64})
      .when("window", hasWindow);
  // Some kernels split them only for heads that share their keys.
  b.overlapping("unsplit", group > 1 ? 1e-6 : keys * dim / 8192)
      .along("dim", dim, headDims)
      .perDoubling("blocks_per_sm", std::ceil(blocks / gpu.multiprocessors));
  b.overlapping("memory", cache / gpu.bytesPerUs)
      .along("blocks", blocks, {8, 32, 64, 128, 256, 512, 2048})
      .along("keys", keys, {128, 512, 2048, 16384})
      .along("dim", dim, headDims)
      .along("group", group, {1, 2, 8, 16, 32, 64})
      .along("kv_heads", shape.kvHeads, {1, 2, 4, 8})
      .along("mib", cache / mib, {4, 16, 32, 64, 128, 512})
      .when("window", hasWindow)
      .when("slides", slides)
      .perDoubling("waves", gpu.getWaveWaste(blocks))
      .perDoubling("waves_of_two", gpu.getWaveWaste(blocks / 2));
  b.overlapping("compute", 4 * blocks * roundUp(group, 16) *
                               roundUp(keys, 128) * dim / gpu.flopsPerUs)
      .along("blocks", blocks, {32, 128, 512})
      .along("keys", keys, {128, 1024, 8192})
      .along("dim", dim, headDims)
      .along("group", group, {1, 8, 16, 32, 64})
      .when("window", hasWindow)
      .when("slides", slides);
  return b.finish((cache + 4 * queries) / gpu.bytesPerUs,
                  4 * queries * keys / gpu.flopsPerUs);
}

Formula rlx::build(FormulaBuilder &b, const PrefillShape &shape,
                   const TimedDevice &gpu) {
  constexpr double tile = 128;
  double tokens = shape.tokens, keys = shape.getVisibleKeys();
  double dim = shape.headDim, group = shape.heads / shape.kvHeads;
  double heads = shape.sequences * shape.heads;
  double blocks = heads * std::ceil(tokens / tile);
  double cached = 2 * shape.sequences * tokens * shape.kvHeads * dim;
  double streamed = 4 * heads * tokens * dim;
  // A triangle and then a band, of single pairs or of whole tiles.
  double flops =
      4 * heads * dim * (keys * (keys + 1) / 2 + (tokens - keys) * keys);
  double rows = roundUp(tokens, tile), side = roundUp(keys, tile);
  double tiledPairs = (side / 2 + rows - side) * (side + tile);
  bool hasWindow = shape.window > 0, slides = tokens > keys;

  b.serial("launch", 10)
      .along("sequences", shape.sequences, {1, 2, 16, 256})
      .along("tokens", tokens, {16, 64, 128, 256, 1024})
      .along("blocks", blocks, {8, 64, 256})
      .along("dim", dim, headDims)
      .along("group", group, {1, 2, 16})
      .when("window", hasWindow);
  // The cache write has a block for each token.
  b.serial("tokens", shape.sequences * tokens / 2000)
      .along("rows", shape.sequences * tokens, {1024, 8192, 65536})
      .along("width", shape.kvHeads * dim, {128, 256, 512, 1024, 2048, 4096})
      .along("query_width", shape.heads * dim, {512, 4096});
  b.serial("cache_write", cached * (2 + gpu.weightBytes) / gpu.bytesPerUs)
      .along("width", shape.kvHeads * dim, {64, 256, 1024, 8192})
      .along("mib", 2 * cached / mib, {4, 32, 128});
  b.serial("queries", streamed / gpu.bytesPerUs)
      .along("tokens", tokens, {16, 128, 1024})
      .along("heads", shape.heads, {1, 8, 64})
      .along("dim", dim, headDims)
      .along("mib", streamed / mib, {8, 32, 128, 1024});
  b.overlapping("blocks", blocks / gpu.multiprocessors)
      .along("tokens", tokens, {16, 32, 64, 128, 256, 1024})
      .along("blocks", blocks, {256, 2048, 16384})
      .along("dim", dim, headDims)
      .along("group", group, {1, 2, 4, 16})
      .when("window", hasWindow)
      .when("slides", slides)
      .perDoubling("waves", gpu.getWaveWaste(blocks));
  // The last block of a sequence, on its one SM.
  b.overlapping("depth", 4 * tile * std::min(rows, side + tile) * dim *
                             gpu.multiprocessors / gpu.flopsPerUs)
      .along("keys", keys, {128, 512, 2048, 16384})
      .along("blocks", blocks, {16, 64, 128, 256, 512})
      .along("dim", dim, headDims)
      .when("window", hasWindow);
  b.overlapping("compute", 4 * heads * tiledPairs * dim / gpu.flopsPerUs)
      .along("sequences", shape.sequences, {1, 2, 16})
      .along("tokens", tokens, {128, 256, 1024, 4096, 16384})
      .along("keys", keys, {64, 128, 256, 512, 1024, 2048, 4096, 16384})
      .along("blocks", blocks, {128, 256, 512, 2048, 16384})
      .along("dim", dim, headDims)
      .along("short_dim", keys <= 256 ? dim : 0, headDims)
      .along("group", group, {1, 2, 8, 64})
      .along("kv_heads", shape.kvHeads, {1, 8, 64})
      .along("us", flops / gpu.flopsPerUs, {32, 256, 2048, 16384})
      .along("cache_mib", cached * gpu.weightBytes / mib, {16, 64, 512})
      .when("window", hasWindow)
      .when("slides", slides)
      .perDoubling("waves", gpu.getWaveWaste(blocks));
  return b.finish((streamed + cached * gpu.weightBytes) / gpu.bytesPerUs,
                  flops / gpu.flopsPerUs);
}

/// A table has few models, so no factor may tell them apart: one along the
/// hidden size or the number of experts would learn each by heart.
Formula rlx::build(FormulaBuilder &b, const ExpertsShape &shape,
                   const TimedDevice &gpu) {
  ExpertLoad load = estimateLoad(shape);
  double tokens = shape.tokens, hidden = shape.hidden, inter = shape.inter;
  double choices = tokens * shape.topK, local = shape.experts / shape.ranks;
  double expertBytes = 3 * hidden * inter * gpu.weightBytes;
  double weights = load.active * expertBytes, rowFlops = 6 * hidden * inter;
  double rowsEach = load.rows / load.active;
  // In percent, since knots are whole.
  double meanLoad = 100 * choices / shape.experts;
  bool isBalanced = shape.routing == Routing::Balanced;
  bool isSkewed = !isBalanced && shape.routing != Routing::Uniform;
  bool isSteep = shape.routing == Routing::PowerLaw12;
  bool isDivided = shape.ranks > 1;
  auto padRows = [&](double tile) {
    if (isBalanced)
      return load.active * roundUp(rowsEach, tile);
    // From a whole tile for each expert to half a tile more than its rows.
    double least = load.active * tile;
    return std::sqrt(load.rows * (load.rows + least) + least * least);
  };

  b.serial("launch", 20)
      .along("tokens", tokens, {1, 2, 8, 32, 128, 512, 2048})
      .along("load", meanLoad, {25, 100, 400})
      .when("divided", isDivided);
  b.serial("tokens", 2 * tokens * hidden / gpu.bytesPerUs);
  // Some kernels pass over every choice, whichever rank has its expert.
  b.serial("blend", 2 * choices * hidden / gpu.bytesPerUs)
      .along("tokens", tokens, {256, 2048, 16384})
      .along("ranks", shape.ranks, {1, 2, 8, 64});
  b.serial("activation", 2 * choices * inter / gpu.bytesPerUs)
      .along("tokens", tokens, {256, 2048, 16384})
      .along("ranks", shape.ranks, {1, 2, 8, 64});
  b.serial("gather", 4 * load.rows * hidden / gpu.bytesPerUs)
      .along("rows", rowsEach, {4, 32, 256});
  b.overlapping("depth", (hidden + inter) / 500)
      .along("tokens", tokens, {1, 32, 128, 1024})
      .along("rows", rowsEach, {1, 16, 64, 256});
  b.overlapping("memory", weights / gpu.bytesPerUs)
      .along("tokens", tokens, {1, 32, 64, 128, 512})
      .along("rows", rowsEach, {1, 2, 8, 16, 32, 64, 128})
      .along("load", meanLoad, {25, 100, 200, 400, 1600})
      .along("inter", inter, {32, 64, 128, 256, 512})
      .along("active", load.active, {1, 2, 4, 16, 64})
      .along("mib", weights / mib, {16, 64, 256, 1024})
      .when("skewed", isSkewed)
      .when("steep", isSteep)
      .when("divided", isDivided)
      .when("sparse_balanced", isBalanced && isDivided && meanLoad < 100)
      .perDoubling("idle", isSkewed ? std::min(local / load.active, 4.0) : 1)
      .perDoubling("rounded", load.activeIfRounded / load.active)
      .perDoubling("packed", load.activeIfPacked / load.activeIfRounded)
      .perDoubling("padding_inter", roundUp(inter, 128) / inter);
  b.overlapping("compute", padRows(64) * rowFlops / gpu.flopsPerUs)
      .along("tokens", tokens, {32, 128, 512, 2048, 16384})
      .along("rows", rowsEach, {8, 32, 64, 128, 512, 4096})
      .along("load", meanLoad, {100, 400, 1600, 6400, 25600})
      .along("inter", inter, {32, 64, 128, 256, 512})
      .along("us", load.rows * rowFlops / gpu.flopsPerUs, {16, 128, 1024, 8192})
      .when("skewed", isSkewed)
      .when("steep", isSteep)
      .when("divided", isDivided)
      .perDoubling("imbalance",
                   load.rows / std::max(choices / shape.ranks, 1.0))
      .perDoubling("padding_128", padRows(128) / padRows(64))
      .perDoubling("padding_inter", roundUp(inter, 128) / inter);

  // A skewed load may fall on as few experts as one token chooses.
  double surelyRead =
      isSkewed ? std::max(shape.topK / shape.ranks, 1.0) : load.active;
  return b.finish(surelyRead * expertBytes / gpu.bytesPerUs,
                  choices / shape.ranks * rowFlops / gpu.flopsPerUs);
}

Formula Formula::get(const Problem &problem, const Device &device) {
  // A round figure amid those of the devices that say.
  constexpr int64_t usualMultiprocessors = 128;
  TimedDevice gpu{
      problem.operands,
      device.bandwidthGBps * 1e3,
      device.peakTflops.at(device.getUnitFor(problem.operands.unit)) * 1e6,
      static_cast<double>(
          device.multiprocessors.value_or(usualMultiprocessors)),
      problem.kernel,
      device};
  FormulaBuilder builder(nullptr);
  return std::visit(
      [&](const auto &shape) { return build(builder, shape, gpu); },
      problem.shape);
}

std::vector<ConstantName> rlx::nameConstants(TimedOp op) {
  constexpr AttentionShape attention{1, 1, 1, 1, 1, 0};
  constexpr LatentShape latent{1, 1, 1, 1, 1, 1};
  constexpr LinkShape link{2, 1};
  const decltype(Problem::shape) anyShapes[] = {
      GemmShape{1, 1, 1},
      DecodeShape{attention},
      PrefillShape{attention},
      ExpertsShape{1, 1, 1, 1, 1, 1, Routing::Balanced},
      DeltaShape{1, 1, 1, 1, 1, 1},
      latent,
      SparseShape{latent, 1},
      AllReduceShape{link},
      CollectiveShape{link},
      ExchangeShape{1, 1, 1, 2, 2}};
  Device anyDevice;
  TimedDevice gpu{{}, 1, 1, 1, TimedKernel::Only, anyDevice};
  std::vector<ConstantName> names;
  FormulaBuilder builder(&names);
  std::visit([&](const auto &shape) { build(builder, shape, gpu); },
             anyShapes[static_cast<size_t>(op)]);
  return names;
}
