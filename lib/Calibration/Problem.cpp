//===- Problem.cpp - What a timing table times ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Calibration/Problem.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace rlx;

ArrayRef<Operands> rlx::getTableFormats() {
  using enum ComputeClass;
  static constexpr Operands formats[] = {
      {"bf16", 2, 2, BF16},
      {"fp8", 1, 1, FP8},
      {"fp8_block", 1 + 4.0 / (128 * 128), 1 + 4.0 / 128, FP8},
      {"nvfp4", 0.5 + 1.0 / 16, 0.5 + 1.0 / 16, FP4},
      {"int4_wo", 0.5 + 2.0 / 128, 2, BF16},
      {"w4a16_mxfp4", 0.5 + 1.0 / 32, 2, BF16},
      {"w4a8_mxfp4_mxfp8", 0.5 + 1.0 / 32, 1 + 1.0 / 32, FP8}};
  return formats;
}

Operands rlx::getTableFormat(StringRef name) {
  ArrayRef<Operands> formats = getTableFormats();
  const Operands *found = llvm::find_if(
      formats, [&](const Operands &format) { return format.name == name; });
  assert(found != formats.end() && "no table has this format");
  return *found;
}

static StringRef nameFormats(const NumberFormat &weight, ComputeClass unit) {
  bool isWeightOnly = unit == ComputeClass::BF16;
  switch (weight.element) {
  case Element::BF16:
  case Element::F16:
    return isWeightOnly ? "bf16" : "";
  case Element::FP8:
    if (isWeightOnly)
      return "";
    return weight.scaling == Scaling::Block ? "fp8_block" : "fp8";
  case Element::NVFP4:
    return unit == ComputeClass::FP4 ? "nvfp4" : "";
  case Element::Int4:
    return isWeightOnly ? "int4_wo" : "";
  case Element::MXFP4:
    if (isWeightOnly)
      return "w4a16_mxfp4";
    return unit == ComputeClass::FP8 ? "w4a8_mxfp4_mxfp8" : "";
  default:
    return "";
  }
}

Operands Operands::get(const NumberFormat &weight, const NumberFormat &input) {
  auto perElement = [](const NumberFormat &format) {
    constexpr int64_t side = 4096;
    return format.getBytes(side, side) / (side * side);
  };
  ComputeClass unit = getComputeClass(input, weight);
  return {nameFormats(weight, unit), perElement(weight), perElement(input),
          unit};
}

StringRef rlx::stringify(TimedKernel kernel) {
  static constexpr StringRef names[] = {"",
                                        "decode",
                                        "prefill",
                                        "absorbed_prefill",
                                        "indexer",
                                        "top_k",
                                        "attention",
                                        "vllm",
                                        "sglang",
                                        "all_reduce",
                                        "all_gather",
                                        "reduce_scatter",
                                        "all_to_all",
                                        "dispatch_low_latency",
                                        "combine_low_latency",
                                        "dispatch_normal",
                                        "combine_normal"};
  return names[static_cast<size_t>(kernel)];
}

ArrayRef<TimedKernel> rlx::getTimedKernels(TimedOp op) {
  using enum TimedKernel;
  static constexpr TimedKernel delta[] = {Decode, Prefill};
  static constexpr TimedKernel latent[] = {Decode, Prefill, AbsorbedPrefill};
  static constexpr TimedKernel sparse[] = {Indexer, TopK, Attention};
  static constexpr TimedKernel engines[] = {Vllm, Sglang};
  static constexpr TimedKernel nccl[] = {AllReduce, AllGather, ReduceScatter,
                                         AllToAll};
  static constexpr TimedKernel deepEp[] = {
      DispatchLowLatency, CombineLowLatency, DispatchNormal, CombineNormal};
  switch (op) {
  case TimedOp::Gemm:
  case TimedOp::Decode:
  case TimedOp::Prefill:
  case TimedOp::Experts:
    return {};
  case TimedOp::GatedDelta:
    return delta;
  case TimedOp::Latent:
    return latent;
  case TimedOp::Sparse:
    return sparse;
  case TimedOp::AllReduce:
    return engines;
  case TimedOp::Collective:
    return nccl;
  case TimedOp::Exchange:
    return deepEp;
  }
  llvm_unreachable("every op is listed");
}

SmallVector<StringRef> rlx::getTimedKernelNames(TimedOp op) {
  return llvm::map_to_vector(getTimedKernels(op), [](TimedKernel kernel) {
    return stringify(kernel);
  });
}
