//===- WarpDot.cpp - A family of kernels, as a plugin ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Kernels/GemmFamily.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace rlx;

namespace {
/// Each warp computes one element of the result.
struct WarpDot : VariantRules, GemmFamily {
  static int64_t getWarps(const Choice &choice) {
    return choice.getParameters()[0];
  }

  std::vector<StringRef> getPatterns() const override {
    return {"matmul_warp_dot:w#"};
  }
  std::string findBrokenRule(const Choice &choice) const override {
    int64_t warps = getWarps(choice);
    return warps >= 1 && warps <= 8 ? "" : "needs 1 to 8 warps";
  }
  std::string findObstacle(const Choice &, const Workload &workload,
                           const TargetInfo &) const override {
    return workload.shape[0] <= 64 ? "" : "takes at most 64 tokens";
  }
  std::vector<StringRef> getCandidates() const override {
    return {"matmul_warp_dot:w2", "matmul_warp_dot:w4"};
  }

  StringRef getName() const override { return "warp_dot"; }
  GemmBlock getBlock(const Choice &choice,
                     const GemmOperands &) const override {
    return {.rows = 1, .columns = getWarps(choice)};
  }
  Geometry emit(KernelBuilder &b, const Gemm &product,
                const Choice &choice) const override {
    int64_t warps = getWarps(choice), lanes = b.target.warpSize;
    Scalar row = b.block(1);
    // A warp past the edge repeats the last column.
    Scalar wanted = b.block(0) * warps + b.warp();
    Scalar column = min(wanted, product.n - 1);

    auto addProduct = [&](Scalar at, mlir::ValueRange sum) {
      Scalar weight = product.isWeightByColumns
                          ? product.weight.readOne(at, column)
                          : product.weight.readOne(column, at);
      return KernelBuilder::Values{
          fma(product.input.readOne(row, at), weight, b.wrap(sum[0]))};
    };
    b.enterMainloop("k");
    b.step("Load and multiply");
    Scalar part = b.wrap(b.loop(b.lane(), b.integer(product.k), lanes,
                                mlir::Value(b.real(0)), addProduct)[0]);

    b.enterEpilogue();
    b.step("Sum over the warp");
    Scalar sum = b.reduceLanes(Reduction::Sum, part, lanes);
    b.when((b.lane() == 0) & (wanted < product.n),
           [&] { product.finish(row, column, sum); });
    return {llvm::divideCeilSigned(product.n, warps), product.m, warps * lanes};
  }
};
} // namespace

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "warp-dot", "1", registerFamily<WarpDot>};
}
