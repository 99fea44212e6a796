//===- Cascade.cpp - The variant that nobody has measured -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinRules.h"
#include "Rlx/Dispatch/Table.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace rlx;

/// The cascade of MIT-RLX/rlx.
static NamedChoice chooseSgemm(const Workload &workload,
                               const TargetInfo &target,
                               const CascadeOptions &options) {
  auto [m, k, n] = workload.shape;
  bool hasManyTiles = (m / 64) * (n / 64) >= 32;
  double work =
      static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
  // The first that is both wanted and legal.
  const std::pair<StringRef, bool> cascade[] = {
      {"metal_sgemm:mps", work >= options.libraryThreshold},
      {"metal_sgemm:simd64", hasManyTiles && !options.avoidsSimd64},
      {"metal_sgemm:simd64_splitk", !hasManyTiles && options.triesSplitK},
      {"metal_sgemm:mps", m == 1 && n < 64},
      {"metal_sgemm:simd4x4", true},
      {"metal_sgemm:naive", m < 32 && options.isPreciseForFewRows},
      {"metal_sgemm:simd", true},
      {"metal_sgemm:simd_padded", k % 8 == 0 && n >= 8},
      {"metal_sgemm:tiled", true}};
  for (auto [token, isWanted] : cascade)
    if (isWanted && findObstacle(NamedChoice{token}, workload, target,
                                 options.allowsLibraryCalls)
                        .empty())
      return {token};
  return {"metal_sgemm:naive"};
}

static MmaChoice chooseMma(const Workload &workload, const TargetInfo &target) {
  auto [m, k, n] = workload.shape;
  // Without asynchronous copies, a third stage would hide nothing more.
  int64_t stages = target.hasAsyncCopy() ? 4 : 2;
  if (m <= 32)
    return {{m <= 16 ? 16 : 32, 128, 32}, 1, 4, stages};
  int64_t largeTiles =
      llvm::divideCeilSigned(m, 128) * llvm::divideCeilSigned(n, 128);
  if (m <= 64 || largeTiles < target.multiprocessors ||
      target.getFragmentSize() < 16)
    return {{64, 64, 32}, 2, 2, stages};
  return {
      {128, 128, 32}, 2, 128 / target.warpSize, std::min<int64_t>(stages, 3)};
}

static std::optional<Choice> findFirstLegal(ArrayRef<std::string> tokens,
                                            const Workload &workload,
                                            const TargetInfo &target) {
  for (StringRef token : tokens)
    if (Choice choice = llvm::cantFail(Choice::parse(token));
        findObstacle(choice, workload, target, /*allowsLibraryCalls=*/false)
            .empty())
      return choice;
  return std::nullopt;
}

static Choice chooseAttention(const Workload &workload,
                              const TargetInfo &target) {
  constexpr int64_t fewestQueriesForTiles = 12288, fewestInSequence = 16;
  auto [heads, queries, unused] = workload.shape;
  SmallVector<std::string> cascade;
  // Tiles of queries would be nearly empty in a large batch that decodes.
  if (queries < fewestInSequence)
    cascade.push_back("attention_mma");
  if (heads * queries >= fewestQueriesForTiles)
    cascade.append({"attention_wgmma", "attention_wmma"});
  cascade.append({"attention_mma", "attention_warp", "attention_scalar"});
  return *findFirstLegal(cascade, workload, target);
}

static Choice chooseLatent(const Workload &workload, const TargetInfo &target) {
  // Expanding a key costs as much as it saves on about 170 queries.
  constexpr int64_t fewestQueriesToExpand = 256;
  SmallVector<std::string> cascade;
  if (workload.shape[1] >= fewestQueriesToExpand)
    cascade.push_back("latent_expanded");
  cascade.append({"latent_mma:h16_k32", "latent_mma:h16_k16", "latent_scalar"});
  return *findFirstLegal(cascade, workload, target);
}

static Choice chooseScan(const Workload &workload, const TargetInfo &target) {
  constexpr int64_t fewestTokensForChunks = 32;
  SmallVector<std::string> cascade;
  // With a decay for each channel, a chunk's pairs cost an exponential each.
  if (workload.shape[1] > fewestTokensForChunks &&
      workload.mechanism != Workload::Mechanism::KimiDelta)
    cascade.push_back("scan_chunked:c64_w4");
  if (workload.shape[1] >= fewestTokensForChunks)
    cascade.append({"scan_chunked:c32_w4", "scan_chunked:c16_w4"});
  cascade.push_back("scan_serial:t8");
  return *findFirstLegal(cascade, workload, target);
}

/// Two tiles share each load of the input, where that is much of the work.
static std::string describeStream(const Workload &workload,
                                  const TargetInfo &target) {
  bool sharesInput = workload.shape[0] > 8 || workload.weight.isQuantized();
  // A lane of RDNA holds twice as much of each operand. The scales of many
  // tokens also take registers from the loads in flight.
  bool isTight =
      target.matrixUnit == MatrixUnit::Wmma ||
      (workload.shape[0] > 8 && workload.activation.scaling == Scaling::Group);
  return llvm::formatv("matmul_stream:t{0}_d{1}_w{2}", sharesInput ? 2 : 1,
                       isTight ? 2 : 4, 256 / target.warpSize);
}

static SmallVector<std::string> listWgmmas(const Workload &workload,
                                           const TargetInfo &target) {
  auto [m, k, n] = workload.shape;
  // Small stages leave room for the next kernel, which starts early.
  if (m <= 64)
    return {m <= 16   ? "matmul_wgmma:16x128_s5_c1"
            : m <= 32 ? "matmul_wgmma:32x128_s4_c1"
                      : "matmul_wgmma:64x128_s4_c1"};
  int64_t largeTiles =
      llvm::divideCeilSigned(m, 256) * llvm::divideCeilSigned(n, 128);
  if (m <= 128 || 4 * largeTiles < 3 * target.multiprocessors)
    return {"matmul_wgmma:128x128_s5_c1"};
  return {"matmul_wgmma:256x128_s4_c2", "matmul_wgmma:128x128_s5_c2"};
}

/// The portable kernel's tile, with as many bytes of FP8, or twice as many if
/// each stage's sums are to be scaled.
static SmallVector<std::string> listFp8Mmas(const Workload &workload,
                                            const TargetInfo &target) {
  MmaChoice mma = chooseMma(workload, target);
  auto describe = [&](int64_t k) -> std::string {
    return llvm::formatv("matmul_mma8:{0}x{1}x{2}_w{3}x{4}_s{5}", mma.block.m,
                         mma.block.n, k, mma.warpsM, mma.warpsN, mma.stages);
  };
  return {describe(hasGroups(workload) ? 128 : 64), describe(64)};
}

Choice rlx::getDefaultChoice(const Workload &workload, const TargetInfo &target,
                             const CascadeOptions &options) {
  if (workload.kind == Workload::Kind::Attention)
    return chooseAttention(workload, target);
  if (workload.kind == Workload::Kind::Latent)
    return chooseLatent(workload, target);
  if (workload.kind == Workload::Kind::Recurrence)
    return chooseScan(workload, target);
  if (workload.isF32() && target.hasF32MatrixUnit())
    return chooseSgemm(workload, target, options);
  SmallVector<std::string> cascade{describeStream(workload, target)};
  if (workload.shape[0] > 8) {
    cascade.append(listWgmmas(workload, target));
    cascade.append(listFp8Mmas(workload, target));
  }
  if (std::optional<Choice> fast = findFirstLegal(cascade, workload, target))
    return *fast;
  // The more input there is for each byte of the weight, the more rows share
  // it.
  if (workload.shape[0] <= 8)
    return GemvChoice{
        workload.shape[0] == 1 && workload.weight.getBits() > 8 ? 2 : 4, 4};
  if (workload.getHalfType())
    return chooseMma(workload, target);
  return TiledChoice{{64, 64, 16}, 4, 4, 16, 16};
}
