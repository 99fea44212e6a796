//===- ToLinalgPass.cpp - convert-rlx-to-linalg ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Transforms/Passes.h"

namespace rlx {
#define GEN_PASS_DEF_TOLINALGPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

namespace {
struct ToLinalgPass : rlx::impl::ToLinalgPassBase<ToLinalgPass> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    rlx::insertLinalgDialects(registry);
  }

  void runOnOperation() override {
    if (failed(rlx::convertToLinalg(getOperation())))
      signalPassFailure();
  }
};
} // namespace
