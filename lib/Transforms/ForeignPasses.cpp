//===- ForeignPasses.cpp - Passes that prepare foreign IR -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Options.h"
#include "PreparedModel.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Foreign/Raise.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace rlx {
#define GEN_PASS_DEF_BINDDIMSPASS
#define GEN_PASS_DEF_RAISEPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct BindDimsPass : rlx::impl::BindDimsPassBase<BindDimsPass> {
  using Base::Base;

  void runOnOperation() override {
    Error error = dims.empty() ? optionError("dims", "give the sizes")
                               : prepare(getOperation(),
                                         {.dims = *dims, .target = target});
    if (failed(report(std::move(error), getOptionsLoc(*this, &getContext()))))
      signalPassFailure();
  }
};

struct RaisePass : rlx::impl::RaisePassBase<RaisePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(
            report(prepare(getOperation(), {.dims = *dims, .target = target}),
                   getOptionsLoc(*this, &getContext()))))
      return signalPassFailure();
    raiseFromLinalg(getOperation());
  }
};
} // namespace
