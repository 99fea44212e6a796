//===- LinkFormulas.cpp - Collectives, and the exchange of experts --------===//
// SPDX-License-Identifier: Apache-2.0

// The tables have three numbers of ranks at most, so the ranks enter through
// physical times, and no factor may learn one of them by heart.

#include "OpFormulas.h"

#include "Rlx/Support/PortableMath.h"

using namespace rlx;

/// Without links, a copy within memory is all that can be said.
static double getLinkBytesPerUs(const TimedDevice &gpu, double ranks) {
  return gpu.device.linkGBps
             ? 1e3 * gpu.device.getLinkGBps(static_cast<int64_t>(ranks))
             : gpu.bytesPerUs;
}

Formula rlx::build(FormulaBuilder &b, const LinkShape &shape,
                   const TimedDevice &gpu) {
  auto [ranks, bytes] = shape;
  double bytesPerUs = getLinkBytesPerUs(gpu, ranks);
  bool isReduced = llvm::is_contained(
      {TimedKernel::Vllm, TimedKernel::Sglang, TimedKernel::AllReduce},
      gpu.kernel);
  double others = (ranks - 1) / ranks;
  double ringUs = (isReduced ? 2 : 1) * others * bytes / bytesPerUs;
  // A ring within a node of eight, and a tree beyond it.
  double hops = ranks <= 8 ? ranks - 1 : 7 * portable::log2(ranks / 4);

  b.serial("launch", 4);
  b.serial("hops", hops / 4);
  // Small messages go whole to every peer, until a leaner protocol takes over.
  double eager = 1 / (1 / (bytes * (ranks - 1)) + 1 / (4 * mib));
  b.serial("eager", eager / bytesPerUs);
  b.serial("link", ringUs)
      .along("kib", bytes / 1024,
             {256, 1024, 4096, 16384, 65536, 262144, 1048576})
      .perDoubling("ring", 2 * others);
  // A switch that adds can beat the ring, but each rank still sends its part.
  return b.finish((isReduced ? 1 : others) * bytes / bytesPerUs, 0);
}

Formula rlx::build(FormulaBuilder &b, const ExchangeShape &shape,
                   const TimedDevice &gpu) {
  using enum TimedKernel;
  auto [tokens, hidden, topK, experts, ranks] = shape;
  bool isDispatch =
      gpu.kernel == DispatchLowLatency || gpu.kernel == DispatchNormal;
  bool isNormal = gpu.kernel == DispatchNormal || gpu.kernel == CombineNormal;
  double rowBytes =
      hidden * getTableFormat(isDispatch ? "fp8_block" : "bf16").inputBytes;
  // The normal kernels send a token to a rank once, whatever experts it has.
  double copies =
      isNormal ? ranks * (1 - portable::pow(1 - 1 / ranks, topK)) : topK;
  double linkUs = tokens * copies * rowBytes * (ranks - 1) / ranks /
                  getLinkBytesPerUs(gpu, ranks);

  b.serial("launch", 15)
      .along("tokens", tokens, {1, 8, 64, 256, 1024})
      .along("experts", experts, {8, 128, 256, 512})
      .along("hidden", hidden, {2048, 8192});
  b.serial("rows", tokens * copies / 500)
      .along("tokens", tokens, {16, 256, 4096, 65536});
  // One block receives all the rows of an expert.
  b.overlapping("depth", tokens * topK * ranks / experts * rowBytes / 32768);
  b.overlapping("link", linkUs)
      .along("tokens", tokens, {16, 64, 256, 1024, 4096, 65536})
      .perDoubling("copies", copies);
  return b.finish(linkUs, 0);
}
