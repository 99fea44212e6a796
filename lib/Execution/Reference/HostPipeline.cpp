//===- HostPipeline.cpp - From linalg to the LLVM dialect -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "HostPipeline.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

static LogicalResult runPasses(ModuleOp module, StringRef pipeline) {
  PassManager manager(module.getContext());
  if (failed(parsePassPipeline(pipeline, manager)))
    return module.emitError("the passes of MLIR are not registered");
  return manager.run(module);
}

/// LLVM vectorises a sum only if it may reorder it.
static void allowReordering(linalg::LinalgOp op) {
  auto flags = arith::FastMathFlagsAttr::get(
      op.getContext(),
      arith::FastMathFlags::reassoc | arith::FastMathFlags::contract);
  if (op.getNumReductionLoops() == 0)
    return;
  for (Operation &inner : *op.getBlock())
    if (isa<arith::AddFOp, arith::MulFOp>(inner))
      inner.setAttr("fastmath", flags);
}

/// All rows then meet a few rows of the weight while those are in the cache.
static void tileOutputs(linalg::MatmulOp op) {
  IRRewriter rewriter(op);
  if (succeeded(linalg::tileLinalgOp(
          rewriter, op,
          linalg::LinalgTilingOptions().setTileSizes({0, 16, 0}))))
    rewriter.eraseOp(op);
}

/// A strided memref.copy would call a library.
static void copyByLoops(memref::CopyOp op) {
  IRRewriter rewriter(op);
  rewriter.replaceOpWithNewOp<linalg::CopyOp>(op, op.getSource(),
                                              op.getTarget());
}

LogicalResult rlx::lowerForHost(ModuleOp module) {
  if (failed(runPasses(module, "convert-elementwise-to-linalg,canonicalize,"
                               "eliminate-empty-tensors,one-shot-bufferize,"
                               "canonicalize,cse,canonicalize,"
                               "buffer-deallocation-pipeline,"
                               "convert-bufferization-to-memref")))
    return failure();
  module.walk(copyByLoops);
  module.walk(allowReordering);
  module.walk(tileOutputs);
  return runPasses(module, "convert-linalg-to-loops,expand-strided-metadata,"
                           "lower-affine,arith-expand{include-bf16},"
                           "convert-math-to-llvm,convert-math-to-libm,"
                           "convert-scf-to-cf,convert-to-llvm,"
                           "reconcile-unrealized-casts");
}
