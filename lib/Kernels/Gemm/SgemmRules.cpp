//===- SgemmRules.cpp - The named variants for f32 ------------------------===//
// SPDX-License-Identifier: Apache-2.0
//
// Their names are those of MIT-RLX/rlx, whose tuning caches we read.
//
//===----------------------------------------------------------------------===//

#include "Dispatch/BuiltinRules.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;
using llvm::formatv;

int64_t rlx::countMetalSplits(const Workload &workload) {
  auto [m, k, n] = workload.shape;
  for (int64_t splits : {32, 16, 8, 4})
    if (k % (8 * splits) == 0 && (m / 64) * (n / 64) * splits <= 256)
      return splits;
  return 0;
}

namespace {
struct SgemmRules : VariantRules {
  std::vector<StringRef> getPatterns() const override {
    return {"matmul_wmma",
            "metal_sgemm:mps",
            "metal_sgemm:simd4x4",
            "metal_sgemm:simd64",
            "metal_sgemm:simd64_splitk",
            "metal_sgemm:simd",
            "metal_sgemm:simd_padded",
            "metal_sgemm:tiled",
            "metal_sgemm:naive",
            "wgpu_matmul:f32",
            "wgpu_matmul:f16",
            "wgpu_matmul:coop16",
            "wgpu_matmul:coop_f32",
            "wgpu_matmul:coop_f16_vk",
            "wgpu_matmul:bf16_packed"};
  }

  std::string findObstacle(const Choice &choice, const Workload &workload,
                           const TargetInfo &target) const override {
    StringRef name = std::get<NamedChoice>(choice).token;
    if (!workload.isF32())
      return "is only for f32";
    if (!name.consume_front("metal_sgemm:"))
      return name == "matmul_wmma" && !target.hasF32MatrixUnit()
                 ? ""
                 : "is for another back end";
    if (!target.hasF32MatrixUnit())
      return "is only for Metal";

    auto [m, k, n] = workload.shape;
    bool isWide = m % 64 == 0 && n % 64 == 0 && k % 8 == 0;
    bool fits =
        llvm::StringSwitch<bool>(name)
            .Case("simd4x4", (m | k | n) % 32 == 0)
            .Case("simd64", isWide)
            .Case("simd64_splitk", isWide && countMetalSplits(workload) != 0)
            .Case("simd", (m | k | n) % 8 == 0)
            .Case("tiled", m >= 16 && n >= 16)
            .Default(true);
    if (fits)
      return {};
    return formatv("does not fit the shape m={0}, k={1}, n={2}", m, k, n);
  }

  bool callsLibrary(const Choice &choice) const override {
    return choice.is("metal_sgemm:mps");
  }

  // `matmul_wmma` is left out: it wins by rounding f32 to f16, which only a
  // user may choose.
  std::vector<StringRef> getCandidates() const override {
    return {"metal_sgemm:mps",    "metal_sgemm:simd4x4",
            "metal_sgemm:simd64", "metal_sgemm:simd64_splitk",
            "metal_sgemm:simd",   "metal_sgemm:simd_padded",
            "metal_sgemm:tiled"};
  }
};
} // namespace

const VariantRules &rlx::getSgemmRules() {
  static const SgemmRules rules;
  return rules;
}
