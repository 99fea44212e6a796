//===- Emulator.cpp - GPU kernels on the CPU ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Emulator.h"

#include "Execution/Host.h"
#include "Instrument.h"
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

EmulatedKernel::EmulatedKernel() = default;
EmulatedKernel::~EmulatedKernel() = default;

Expected<std::unique_ptr<EmulatedKernel>>
EmulatedKernel::create(StringRef code, int64_t warpSize, int64_t sharedBytes) {
  Expected<orc::ThreadSafeModule> module = parseModule(code);
  if (!module)
    return module.takeError();
  std::unique_ptr<EmulatedKernel> kernel(new EmulatedKernel());
  kernel->warpSize = warpSize;
  kernel->sharedBytes = sharedBytes;
  auto host = findHost();
  if (!host)
    return host.takeError();
  host->setCodeGenOptLevel(llvm::CodeGenOptLevel::None);
  if (Error error = orc::LLJITBuilder()
                        .setJITTargetMachineBuilder(*host)
                        .create()
                        .moveInto(kernel->jit))
    return error;

  if (Error error = module->withModuleDo([&](llvm::Module &parsed) -> Error {
        parsed.setTargetTriple(kernel->jit->getTargetTriple());
        parsed.setDataLayout(kernel->jit->getDataLayout());
        if (Error error = instrument(parsed).moveInto(kernel->sites))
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
  kernel->start = start->toPtr<decltype(kernel->start)>();
  kernel->resume = llvm::cantFail(kernel->jit->lookup("resume"))
                       .toPtr<decltype(kernel->resume)>();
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

/// Whether all of `threads` wait at one site, or have all ended.
static bool checkConverged(Machine &machine, ArrayRef<Thread> threads) {
  auto describe = [&](const Thread &thread) {
    return thread.site ? "is at " + machine.sites[*thread.site].name
                       : std::string("has ended");
  };
  for (const Thread &thread : threads)
    if (thread.site != threads.front().site)
      machine.trap(thread, "diverges: it " + describe(thread) +
                               ", while thread " +
                               Twine(threads.front().index) + " " +
                               describe(threads.front()));
  return machine.fault.empty();
}

Expected<Counters> EmulatedKernel::launch(const EmulatedLaunch &launch) const {
  Machine machine(sites, launch, warpSize, sharedBytes);
  std::vector<Thread> threads(launch.threads);
  auto inTurn = [&](int64_t count, llvm::function_ref<void(int64_t)> act) {
    for (int64_t turn = 0; turn < count && machine.fault.empty(); ++turn)
      act(launch.isReversed ? count - 1 - turn : turn);
  };

  // To the next barrier, or to the end.
  auto runWarp = [&](int64_t index) {
    Warp warp = MutableArrayRef(threads)
                    .drop_front(index * warpSize)
                    .take_front(warpSize);
    while (true) {
      inTurn(std::ssize(warp), [&](int64_t lane) {
        if (Thread &thread = warp[lane]; thread.coroutine)
          resume(thread.coroutine);
        else
          thread.coroutine = start(&thread);
      });
      if (!checkConverged(machine, warp) || !warp[0].site ||
          !sites[*warp[0].site].semantics.together)
        return;
      if (std::ssize(warp) != warpSize)
        return machine.trap(warp[0], "is in a partial warp at " +
                                         sites[*warp[0].site].name);
      sites[*warp[0].site].semantics.together(warp);
    }
  };

  auto [width, height, depth] = launch.grid;
  inTurn(width * height * depth, [&](int64_t block) {
    machine.startBlock({static_cast<uint32_t>(block % width),
                        static_cast<uint32_t>(block / width % height),
                        static_cast<uint32_t>(block / width / height)});
    for (auto [index, thread] : llvm::enumerate(threads)) {
      thread.machine = &machine;
      thread.index = index;
      thread.coroutine = nullptr;
      thread.visits.assign(2 * sites.size(), 0);
      thread.copies.assign(1, {});
    }
    do {
      inTurn(llvm::divideCeilSigned(launch.threads, warpSize), runWarp);
      machine.passBarrier();
    } while (checkConverged(machine, threads) && threads.front().site);
    machine.traffic.endBlock();
  });
  if (!machine.fault.empty())
    return llvm::createStringError(machine.fault);
  return std::move(machine.traffic.counters);
}
