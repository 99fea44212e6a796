//===- Legality.cpp - Which variants can run ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Legality.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MathExtras.h"

using namespace rlx;

/// Larger numbers break some rule anyway, and their products could overflow.
static bool areModest(std::initializer_list<int64_t> numbers) {
  return llvm::all_of(
      numbers, [](int64_t number) { return number >= 1 && number <= 1 << 16; });
}

static int64_t getSharedBytes(const TiledChoice &tile) {
  return 4 * tile.block.k * (tile.block.m + tile.block.n);
}

// The rules of MIT-RLX/rlx, so that the same rows of a cache are taken.
static StringRef checkAlone(const TiledChoice &tile) {
  auto [m, n, k] = tile.block;
  if (!areModest(
          {m, n, k, tile.threadM, tile.threadN, tile.threadsX, tile.threadsY}))
    return "has a size that is 0 or huge";
  int64_t threads = tile.threadsX * tile.threadsY;
  int64_t sums = tile.threadM * tile.threadN;
  if (threads > 1024)
    return "has more than 1024 threads";
  if (m != tile.threadsY * tile.threadM || n != tile.threadsX * tile.threadN)
    return "has threads that do not cover its block";
  if (k % 4 != 0 || n % 4 != 0)
    return "has a k or an n that is no multiple of 4";
  if (m * k % (4 * threads) != 0 || k * n % (4 * threads) != 0)
    return "has tiles that its threads cannot load four values at a time";
  if (getSharedBytes(tile) > 49152)
    return "needs more than 48 KiB of shared memory";
  if (sums > 64)
    return "has more than 64 sums per thread";
  if (threads * (sums + tile.threadM + tile.threadN + 44) > 65536)
    return "needs too many registers";
  return {};
}

static StringRef checkAlone(const GemvChoice &gemv) {
  return llvm::is_contained({1, 2, 4}, gemv.rows) &&
                 llvm::is_contained({1, 2, 4}, gemv.warps)
             ? ""
             : "needs 1, 2 or 4 rows and as many warps";
}

static StringRef checkAlone(const MmaChoice &mma) {
  auto [m, n, k] = mma.block;
  if (!areModest({m, n, k, mma.warpsM, mma.warpsN, mma.stages}) ||
      !llvm::all_of(std::array{m, n, mma.warpsM, mma.warpsN},
                    llvm::isPowerOf2_64))
    return "needs sizes that are powers of two";
  if (k != 32 && k != 64)
    return "needs a k of 32 or 64";
  if (mma.stages < 2 || mma.stages > 8)
    return "needs 2 to 8 stages";
  if (m < 16 * mma.warpsM || n < 32 * mma.warpsN || mma.warpsM * mma.warpsN > 8)
    return "needs at most 8 warps, each with at least 16x32 results";
  return {};
}

static StringRef checkAlone(const NamedChoice &) { return {}; }

template <typename Visitor>
static std::string visit(const Choice &choice, Visitor visitor) {
  return std::visit(visitor, static_cast<const Choice::variant &>(choice))
      .str();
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

  StringRef checkShared(int64_t bytes) const {
    return bytes > target.sharedBytes
               ? "needs more shared memory than a block has"
               : "";
  }

  StringRef operator()(const TiledChoice &tile) const {
    if (target.backend == Backend::Metal && workload.isF32())
      return "is not for Metal";
    return checkShared(getSharedBytes(tile));
  }

  StringRef operator()(const GemvChoice &) const {
    return workload.shape[0] > 8 ? "takes at most 8 rows" : "";
  }

  StringRef operator()(const MmaChoice &mma) const {
    auto [m, n, k] = mma.block;
    int64_t threads = mma.warpsM * mma.warpsN * target.warpSize;
    if (!workload.getHalfType())
      return "needs operands of one 16-bit type, or quantized ones";
    // Rows that are not aligned take a register for each staged value.
    int64_t staged = workload.shape[1] % 8 == 0 ? 64 : 40;
    if (m * n > 64 * threads || (m + n) * k > staged * threads || threads > 256)
      return "needs too many registers";
    return checkShared(2 * mma.stages * k * (m + n));
  }

  StringRef checkMetal(StringRef name) const {
    auto [m, k, n] = workload.shape;
    if (target.backend != Backend::Metal)
      return "is only for Metal";
    if (name == "mps")
      return allowsLibraryCalls ? ""
                                : "is a library call, and needs library-calls";
    bool isWide = m % 64 == 0 && n % 64 == 0 && k % 8 == 0;
    bool fits =
        llvm::StringSwitch<bool>(name)
            .Case("simd4x4", (m | k | n) % 32 == 0)
            .Case("simd64", isWide)
            .Case("simd64_splitk", isWide && countMetalSplits(workload) != 0)
            .Case("simd", (m | k | n) % 8 == 0)
            .Case("tiled", m >= 16 && n >= 16)
            .Default(true);
    return fits ? "" : "does not fit this shape";
  }

  StringRef checkAttention(StringRef token) const {
    if (token == "attention_scalar")
      return {};
    bool isWmma = token == "attention_wmma";
    if (isWmma && workload.activation.getBits() != 16)
      return "needs queries of 16 bits";
    // A lane of RDNA holds twice as much of each operand.
    int64_t longest = target.matrixUnit == MatrixUnit::Wmma ? 128 : 256;
    for (int64_t dim : workload.headDims) {
      int64_t piece = getShortestPiece(dim, target);
      if (isWmma && (dim % 16 != 0 || dim > longest))
        return "needs heads that are a multiple of 16 and fit its registers";
      if (!isWmma && (dim % piece != 0 || piece > 32))
        return "needs heads that a warp can share equally";
    }
    return {};
  }

  StringRef operator()(NamedChoice named) const {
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
