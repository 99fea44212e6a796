//===- CompilePass.cpp - rlx-compile --------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "DispatchingPass.h"
#include "PreparedModel.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Report/DispatchReport.h"
#include "Rlx/Support/Files.h"
#include "Rlx/Target/Emit.h"
#include "Rlx/Transforms/Fuse.h"
#include "Rlx/Transforms/Passes.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"

namespace rlx {
#define GEN_PASS_DEF_COMPILEPASS
#include "Rlx/Transforms/Passes.h.inc"
} // namespace rlx

using namespace mlir;
using namespace rlx;

using Files = std::vector<std::pair<std::string, std::string>>;

static Error addIr(const Program &program, size_t kernel, Files &files) {
  const std::string &name = program.bundle.kernels[kernel].name;
  llvm::raw_string_ostream(files.emplace_back(name + ".mlir", "").second)
      << program.modules[kernel].get();
  if (program.target.backend == Backend::Metal)
    return Error::success();
  llvm::LLVMContext context;
  Expected<std::unique_ptr<llvm::Module>> module =
      buildLlvmModule(program, kernel, context);
  if (module)
    llvm::raw_string_ostream(files.emplace_back(name + ".ll", "").second)
        << **module;
  return module.takeError();
}

/// Nothing is written until all has compiled, and bundle.json last.
static Error writeBundle(const Program &program, const std::string &folder,
                         bool keepsIr) {
  Files files;
  for (auto [index, kernel] : llvm::enumerate(program.bundle.kernels)) {
    if (kernel.file.empty())
      continue;
    if (Error error = emitKernel(program, index)
                          .moveInto(files.emplace_back(kernel.file, "").second))
      return error;
    if (keepsIr)
      if (Error error = addIr(program, index, files))
        return error;
  }
  llvm::raw_string_ostream os(files.emplace_back("bundle.json", "").second);
  writeJson(program.bundle, os);

  if (std::error_code code = llvm::sys::fs::create_directories(folder))
    return inputError(folder, "cannot write: " + code.message());
  for (const auto &[name, contents] : files)
    if (Error error =
            writeAtomically((Twine(folder) + "/" + name).str(), contents))
      return error;
  return Error::success();
}

namespace {
struct CompilePass : DispatchingPass<rlx::impl::CompilePassBase<CompilePass>> {
  using DispatchingPass::DispatchingPass;

  Error run(const Device &gpu, Routes &routes, Step step) override {
    markAllAnalysesPreserved();
    if (output.empty())
      return optionError("output", "name the folder of the bundle");
    OwningOpRef<ModuleOp> module = getOperation().clone();
    Expected<Preparation> preparation =
        parsePreparation(kvDtype, *precision, tp, ep);
    if (!preparation)
      return preparation.takeError();
    if (Error error = prepare(*module, *preparation))
      return error;
    Expected<FunctionOpInterface> function = findTarget(*module, target);
    if (!function)
      return function.takeError();
    fuseAll(*function, {gpu, step});
    routes.add(*function, step);
    Expected<Program> program =
        convertToKernels(*function, step, *routes.table);
    return program ? writeBundle(*program, output, keepIr)
                   : program.takeError();
  }
};
} // namespace
