//===- CompilePass.cpp - rlx-compile --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"
#include "Transforms/DispatchingPass.h"

#include "Rlx/Transforms/Passes.h"
#include "TuningBundle.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {
#define GEN_PASS_DEF_COMPILEPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

namespace {
struct CompilePass : DispatchingPass<rlx::impl::CompilePassBase<CompilePass>> {
  using DispatchingPass::DispatchingPass;

  Error dispatch(const Device &gpu, Routes &routes, Step step) override {
    markAllAnalysesPreserved();
    if (output.empty())
      return optionError("output", "give the folder to write the bundle to");
    Expected<Compiled> compiled = compileTarget(gpu, routes, step);
    if (!compiled)
      return compiled.takeError();
    auto &[module, function, program] = *compiled;
    addStatistic("kernels", "Distinct kernels in the bundle",
                 std::ssize(program.bundle.kernels));
    addStatistic("launches", "Kernel launches in one step",
                 std::ssize(program.bundle.launches));
    // Nothing is written until all has compiled.
    Expected<Files> files = emitBundle(program, keepIr);
    if (!files)
      return files.takeError();
    files->emplace(files->begin(), "metadata.json",
                   printMetadata(program, function));
    if (candidates) {
      Expected<Files> more =
          emitCandidates(function, step, *routes.table, gpu, keepIr);
      if (!more)
        return more.takeError();
      llvm::move(*more, std::back_inserter(*files));
    }
    return replaceBundle(output, *files);
  }
};
} // namespace
