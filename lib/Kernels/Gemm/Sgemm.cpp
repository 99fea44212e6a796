//===- Sgemm.cpp - The named variants for f32 -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BuiltinFamilies.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace rlx;
using Values = KernelBuilder::Values;
using llvm::divideCeilSigned;

/// Of the square of threads in a block.
static constexpr int64_t naiveSide = 16;

Choice rlx::expandSgemm(const Choice &choice) {
  const auto *named = std::get_if<NamedChoice>(&choice);
  if (!named)
    return choice;
  return llvm::StringSwitch<Choice>(named->token)
      .Case("matmul_wmma", MmaChoice{{64, 64, 32}, 2, 2, 2})
      .Case("metal_sgemm:simd4x4", MmaChoice{{32, 32, 32}, 4, 4, 2})
      .StartsWith("metal_sgemm:simd64", MmaChoice{{64, 64, 8}, 8, 1, 2})
      .StartsWith("metal_sgemm:simd", MmaChoice{{8, 8, 8}, 1, 1, 2})
      .Case("metal_sgemm:tiled", TiledChoice{{16, 16, 16}, 1, 1, 16, 16})
      .Default(choice);
}

static Geometry emitNaive(KernelBuilder &b, const Gemm &product) {
  int64_t width = std::min(product.n, naiveSide);
  int64_t height = std::min(product.m, naiveSide);
  Geometry geometry{divideCeilSigned(product.n, width),
                    divideCeilSigned(product.m, height), width * height};
  Scalar row = b.block(1) * height + b.thread() / width;
  Scalar column = b.block(0) * width + b.thread() % width;
  auto addProduct = [&](Scalar at, ValueRange sum) -> Values {
    Scalar weight = product.isWeightByColumns
                        ? product.weight.readOne(at, column)
                        : product.weight.readOne(column, at);
    return {fma(product.input.readOne(row, at), weight, b.wrap(sum[0]))};
  };
  b.ifBelow(row, product.m, geometry.blocksY * height, [&] {
    b.ifBelow(column, product.n, geometry.blocksX * width, [&] {
      b.enterMainloop("k");
      b.step("Load and multiply");
      Values sum = b.repeat(product.k, Value(b.real(0)), addProduct);
      b.enterEpilogue();
      product.finish(row, column, b.wrap(sum[0]));
    });
  });
  return geometry;
}

namespace {
struct SgemmFamily : GemmFamily {
  StringRef getName() const override { return "naive"; }
  GemmBlock getBlock(const Choice &, const GemmOperands &) const override {
    return {naiveSide, naiveSide};
  }
  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &) const override {
    return emitNaive(b, product);
  }
};
} // namespace

const GemmFamily &rlx::getSgemmFamily() {
  static const SgemmFamily family;
  return family;
}
