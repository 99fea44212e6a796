//===- Legality.cpp - Which variants can run ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Legality.h"

#include "Support/Numbers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace rlx;
using llvm::formatv;

/// Larger numbers break some rule anyway, and their products could overflow.
static bool areModest(std::initializer_list<int64_t> numbers) {
  return llvm::all_of(
      numbers, [](int64_t number) { return number >= 1 && number <= 1 << 16; });
}

static int64_t getSharedBytes(const TiledChoice &tile) {
  return 4 * tile.block.k * (tile.block.m + tile.block.n);
}

static std::string checkShared(int64_t bytes, int64_t limit) {
  if (bytes <= limit)
    return {};
  return formatv("needs {0} KiB of shared memory; the limit is {1}",
                 shortest(static_cast<double>(bytes) / 1024),
                 shortest(static_cast<double>(limit) / 1024));
}

// These are the rules of MIT-RLX/rlx, so that both accept the same entries of a
// tuning cache.
static std::string checkAlone(const TiledChoice &tile) {
  auto [m, n, k] = tile.block;
  if (!areModest(
          {m, n, k, tile.threadM, tile.threadN, tile.threadsX, tile.threadsY}))
    return "has a size outside the range 1 to 65536";
  int64_t threads = tile.threadsX * tile.threadsY;
  int64_t accumulators = tile.threadM * tile.threadN;
  if (threads > 1024)
    return formatv("needs {0} threads; the limit is 1024", threads);
  if (m != tile.threadsY * tile.threadM || n != tile.threadsX * tile.threadN)
    return formatv(
        "has threads that cover {0}x{1} outputs, but its tile is {2}x{3}",
        tile.threadsY * tile.threadM, tile.threadsX * tile.threadN, m, n);
  if (k % 4 != 0 || n % 4 != 0)
    return formatv(
        "has a tile with k={0} and n={1}; both must be multiples of 4", k, n);
  if (m * k % (4 * threads) != 0 || k * n % (4 * threads) != 0)
    return formatv("has operand tiles of {0} and {1} values; both must be "
                   "multiples of {2}, so that each thread loads four at a time",
                   m * k, k * n, 4 * threads);
  if (std::string excess = checkShared(getSharedBytes(tile), 49152);
      !excess.empty())
    return excess;
  if (accumulators > 64)
    return formatv("needs {0} accumulators per thread; the limit is 64",
                   accumulators);
  int64_t registers =
      threads * (accumulators + tile.threadM + tile.threadN + 44);
  if (registers > 65536)
    return formatv("needs about {0} registers per block; the limit is 65536",
                   registers);
  return {};
}

static std::string checkAlone(const GemvChoice &gemv) {
  if (llvm::is_contained({1, 2, 4}, gemv.rows) &&
      llvm::is_contained({1, 2, 4}, gemv.warps))
    return {};
  return formatv("has {0} weight rows and {1} warps; each must be 1, 2 or 4",
                 gemv.rows, gemv.warps);
}

static std::string checkAlone(const MmaChoice &mma) {
  auto [m, n, k] = mma.block;
  if (!areModest({m, n, k, mma.warpsM, mma.warpsN, mma.stages}) ||
      !llvm::all_of(std::array{m, n, mma.warpsM, mma.warpsN},
                    llvm::isPowerOf2_64))
    return "needs sizes from 1 to 65536, and powers of two for m, n and the "
           "warps";
  if (k != 32 && k != 64)
    return formatv("has a tile with k={0}; it must be 32 or 64", k);
  if (mma.stages < 2 || mma.stages > 8)
    return formatv("needs 2 to 8 stages, but has {0}", mma.stages);
  if (mma.warpsM * mma.warpsN > 8)
    return formatv("needs {0} warps; the limit is 8", mma.warpsM * mma.warpsN);
  if (m < 16 * mma.warpsM || n < 32 * mma.warpsN)
    return formatv("gives each warp {0}x{1} outputs; the minimum is 16x32",
                   m / mma.warpsM, n / mma.warpsN);
  return {};
}

static std::string checkAlone(const NamedChoice &) { return {}; }

template <typename Visitor>
static std::string visit(const Choice &choice, Visitor visitor) {
  return std::visit(visitor, static_cast<const Choice::variant &>(choice));
}

std::string rlx::findBrokenRule(const Choice &choice) {
  return ::visit(choice, [](const auto &own) { return checkAlone(own); });
}

int64_t rlx::countMetalSplits(const Workload &workload) {
  auto [m, k, n] = workload.shape;
  for (int64_t splits : {32, 16, 8, 4})
    if (k % (8 * splits) == 0 && (m / 64) * (n / 64) * splits <= 256)
      return splits;
  return 0;
}

int64_t rlx::getShortestPiece(int64_t headDim, const TargetInfo &target) {
  return static_cast<int64_t>(llvm::bit_ceil<uint64_t>(
      llvm::divideCeilSigned(headDim, target.warpSize)));
}

namespace {
struct UseCheck {
  const Workload &workload;
  const TargetInfo &target;
  bool allowsLibraryCalls;

  std::string operator()(const TiledChoice &tile) const {
    if (target.backend == Backend::Metal && workload.isF32())
      return "is not available for f32 on Metal";
    return checkShared(getSharedBytes(tile), target.sharedBytes);
  }

  std::string operator()(const GemvChoice &) const {
    if (workload.shape[0] <= 8)
      return {};
    return formatv("takes at most 8 tokens, but this GEMM has {0}",
                   workload.shape[0]);
  }

  std::string operator()(const MmaChoice &mma) const {
    auto [m, n, k] = mma.block;
    int64_t threads = mma.warpsM * mma.warpsN * target.warpSize;
    if (!workload.getHalfType())
      return "needs operands of one 16-bit type, or quantized ones";
    // Rows that are not aligned take a register for each staged value.
    int64_t staged = workload.shape[1] % 8 == 0 ? 64 : 40;
    if (threads > 256)
      return formatv("needs {0} threads; the limit is 256", threads);
    if (m * n > 64 * threads)
      return formatv("needs {0} accumulators per thread; the limit is 64",
                     llvm::divideCeilSigned(m * n, threads));
    if ((m + n) * k > staged * threads)
      return formatv(
          "stages {0} values per thread in registers; the limit is {1}",
          llvm::divideCeilSigned((m + n) * k, threads), staged);
    return checkShared(2 * mma.stages * k * (m + n), target.sharedBytes);
  }

  std::string checkMetal(StringRef name) const {
    auto [m, k, n] = workload.shape;
    if (target.backend != Backend::Metal)
      return "is only for Metal";
    if (name == "mps")
      return allowsLibraryCalls ? ""
                                : "calls a vendor's library, which needs the "
                                  "option library-calls";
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

  std::string checkAttention(StringRef token) const {
    if (token == "attention_scalar")
      return {};
    bool isWmma = token == "attention_wmma";
    if (isWmma && workload.activation.getBits() != 16)
      return formatv("needs 16-bit queries, but these have {0} bits",
                     workload.activation.getBits());
    // A lane of RDNA holds twice as much of each operand.
    int64_t longest = target.matrixUnit == MatrixUnit::Wmma ? 128 : 256;
    for (int64_t dim : workload.headDims) {
      int64_t piece = getShortestPiece(dim, target);
      if (isWmma && (dim % 16 != 0 || dim > longest))
        return formatv("needs a head size that is a multiple of 16 and at most "
                       "{0}, but it is {1}",
                       longest, dim);
      if (!isWmma && piece > 32)
        return formatv("needs a head size of at most {0}, but it is {1}",
                       32 * target.warpSize, dim);
      if (!isWmma && dim % piece != 0)
        return formatv("needs a head size that is a multiple of {0}, to divide "
                       "it among a warp's lanes, but it is {1}",
                       piece, dim);
    }
    return {};
  }

  std::string operator()(NamedChoice named) const {
    if (workload.kind == Workload::Kind::Attention)
      return checkAttention(named.token);
    if (!workload.isF32())
      return "is only for f32";
    if (named.token.consume_front("metal_sgemm:"))
      return checkMetal(named.token);
    return named.token == "matmul_wmma" && target.backend != Backend::Metal
               ? ""
               : "is for another back end";
  }
};
} // namespace

std::string rlx::findObstacle(const Choice &choice, const Workload &workload,
                              const TargetInfo &target,
                              bool allowsLibraryCalls) {
  if (choice.getKind() != workload.kind)
    return "is for another op";
  return ::visit(choice, UseCheck{workload, target, allowsLibraryCalls});
}
