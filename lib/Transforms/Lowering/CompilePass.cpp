//===- CompilePass.cpp - rlx-compile --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "LoweringPass.h"
#include "Rlx/Dialect/RlxDialect.h"

#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Transforms/Passes.h"
#include "Runtime/Header/WriteHeader.h"
#include "TuningBundle.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/ScopeExit.h"

#include <set>

namespace rlx {
#define GEN_PASS_DEF_COMPILEPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

/// Each module of a kernel, as `rlx-lower` can take it again.
static Files printKernels(ModuleOp module) {
  Files files;
  for (Operation &op : *module.getBody()) {
    if (!op.hasAttr(rlx::gpu::archMark))
      continue;
    std::string name = SymbolTable::getSymbolName(&op).str() + ".mlir";
    llvm::raw_string_ostream os(files.emplace_back(name, "").second);
    op.print(os, OpPrintingFlags().useLocalScope());
    os << '\n';
  }
  return files;
}

namespace {
struct CompilePass : LoweringPass<rlx::impl::CompilePassBase<CompilePass>> {
  using LoweringPass::LoweringPass;

  Error dispatch(const Device &gpu, Routes &routes, Step step) override {
    markAllAnalysesPreserved();
    if (output.empty())
      return optionError("output", "give the folder to write the bundle to");
    if (prefix != makeIdentifier(prefix))
      return optionError("prefix",
                         "expected a letter and then letters and digits, with "
                         "single underscores between them");
    OwningOpRef<ModuleOp> module = getOperation().clone();
    Expected<Prepared> prepared = prepareTarget(*module, gpu, routes, step);
    if (!prepared)
      return prepared.takeError();
    FunctionOpInterface function = prepared->function;
    if (!function && candidates)
      return optionError("candidates",
                         "they need the model's ops, and not launches");

    // The candidates are made from the ops that the conversion replaces.
    OwningOpRef<ModuleOp> withOps = candidates ? module->clone() : nullptr;
    if (!function)
      function = findLowered(*module, target, step.mode);
    else if (Error error = convertToGpu(function, prepared->step, *routes.table,
                                        prepared->batch, /*left=*/nullptr))
      return error;
    Files kernelIr = keepIr ? printKernels(*module) : Files();
    if (failed(compileKernels(*module))) {
      signalPassFailure();
      return Error::success();
    }
    Expected<ExportedBundle> exported =
        exportBundle(function, std::move(kernelIr), choosePrefix());
    if (!exported)
      return exported.takeError();
    auto &[bundle, files] = *exported;
    addStatistic("kernels", "Distinct kernels in the bundle",
                 std::ssize(bundle.kernels));
    addStatistic("launches", "Kernel launches in one step",
                 std::ssize(bundle.launches));

    // Nothing is written until all has compiled.
    if (candidates) {
      Expected<Files> more = emitCandidates(
          withOps->lookupSymbol<FunctionOpInterface>(function.getName()),
          prepared->step, *routes.table, gpu, keepIr);
      if (!more)
        return more.takeError();
      llvm::move(*more, std::back_inserter(files));
    }
    return replaceBundle(output, files);
  }

  std::string choosePrefix() const {
    if (!prefix.empty())
      return prefix;
    // Several sites go by their block, if they share one.
    std::set<std::string> names;
    for (StringRef site : sites)
      names.insert(
          makeIdentifier(site.split(sites.size() == 1 ? '@' : '.').first));
    return names.size() == 1 && !names.contains("") ? *names.begin() : "model";
  }

  LogicalResult compileKernels(ModuleOp copy) {
    OpPassManager stages(ModuleOp::getOperationName());
    addKernelStages(stages);
    stages.addPass(createToBinaryPass({keepIr}));
    // A pipeline runs only within the pass's own op.
    getOperation().push_back(copy);
    llvm::scope_exit detach([&] { copy->remove(); });
    return runPipeline(stages, copy);
  }
};
} // namespace
