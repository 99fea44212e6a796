//===- Emulator.cpp - GPU kernels on the CPU ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Emulator.h"

#include "Execution/Host.h"
#include "Instrument.h"
#include "Machine/Scheduler.h"
#include "MetalShim.h"
#include "Rlx/Target/Emit.h"
#include "mlir/ExecutionEngine/OptUtils.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/SourceMgr.h"

using namespace rlx;
namespace orc = llvm::orc;

static Expected<orc::ThreadSafeModule> parseModule(StringRef code) {
  auto context = std::make_unique<llvm::LLVMContext>();
  llvm::SMDiagnostic fault;
  std::unique_ptr<llvm::Module> module =
      llvm::parseAssemblyString(code.str(), fault, *context);
  if (!module)
    return llvm::createStringError("cannot read a kernel's LLVM IR: " +
                                   fault.getMessage());
  return orc::ThreadSafeModule(std::move(module), std::move(context));
}

EmulatedKernel::EmulatedKernel() : code(std::make_unique<KernelCode>()) {}
EmulatedKernel::~EmulatedKernel() = default;

Expected<std::unique_ptr<EmulatedKernel>>
EmulatedKernel::create(StringRef text, int64_t warpSize, int64_t sharedBytes) {
  Expected<orc::ThreadSafeModule> module = parseModule(text);
  if (!module)
    return module.takeError();
  std::unique_ptr<EmulatedKernel> kernel(new EmulatedKernel());
  KernelCode &code = *kernel->code;
  code.warpSize = warpSize;
  code.sharedBytes = sharedBytes;
  auto host = findHost();
  if (!host)
    return host.takeError();
  host->setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  // These instructions flush subnormal bf16 values, which a GPU keeps.
  if (host->getTargetTriple().isX86())
    host->addFeatures({"-avx512bf16", "-avxneconvert"});
  if (Error error = orc::LLJITBuilder()
                        .setJITTargetMachineBuilder(*host)
                        .create()
                        .moveInto(kernel->jit))
    return error;

  if (Error error = module->withModuleDo([&](llvm::Module &parsed) -> Error {
        parsed.setTargetTriple(kernel->jit->getTargetTriple());
        parsed.setDataLayout(kernel->jit->getDataLayout());
        if (Error error = instrument(parsed, code))
          return error;
        addRuntimeFunctions(parsed);
        // This only splits the coroutine.
        return mlir::makeOptimizingTransformer(0, 0, nullptr)(&parsed);
      }))
    return error;
  if (Error error = kernel->jit->addIRModule(std::move(*module)))
    return error;
  Expected<orc::ExecutorAddr> start = kernel->jit->lookup("start");
  if (!start)
    return start.takeError();
  code.start = start->toPtr<decltype(code.start)>();
  code.resume = llvm::cantFail(kernel->jit->lookup("resume"))
                    .toPtr<decltype(code.resume)>();
  return kernel;
}

Expected<std::string> rlx::emitForEmulator(const Program &program,
                                           size_t kernel) {
  if (program.target.takesSource())
    return compileWithShim(program, kernel);
  llvm::LLVMContext context;
  Expected<std::unique_ptr<llvm::Module>> module =
      buildLlvmModule(program, kernel, context);
  if (!module)
    return module.takeError();
  std::string text;
  llvm::raw_string_ostream(text) << **module;
  return text;
}

bool EmulatedKernel::isDependent() const { return code->isDependent; }

Expected<Counters> EmulatedKernel::launch(const EmulatedLaunch &launch) const {
  return runGrid(*code, launch);
}
