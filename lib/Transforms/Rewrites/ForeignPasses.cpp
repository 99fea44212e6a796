//===- ForeignPasses.cpp - Passes that prepare foreign IR -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Foreign/Raise.h"
#include "Rlx/Transforms/Passes.h"
#include "Transforms/FalliblePass.h"
#include "Transforms/Options/PreparedModel.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace rlx {
#define GEN_PASS_DEF_BINDDIMSPASS
#define GEN_PASS_DEF_RAISEPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct BindDimsPass : FalliblePass<rlx::impl::BindDimsPassBase<BindDimsPass>> {
  using FalliblePass::FalliblePass;

  Error run() override {
    if (dims.empty())
      return optionError("dims", "give the sizes of the dynamic dimensions");
    return prepare(getOperation(), {.dims = *dims, .target = target});
  }
};

struct RaisePass : FalliblePass<rlx::impl::RaisePassBase<RaisePass>> {
  using FalliblePass::FalliblePass;

  Error run() override {
    if (Error error =
            prepare(getOperation(), {.dims = *dims, .target = target}))
      return error;
    raiseFromLinalg(getOperation());
    return Error::success();
  }
};
} // namespace
