//===- Emit.cpp - Kernels as PTX, code objects and MSL --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Target/Emit.h"

#include "Conversion/GpuToLlvm/Intrinsics.h"
#include "Kernels/KernelStages.h"
#include "Msl.h"
#include "Rlx/Conversion/KernelsToLlvm.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Target/Tools.h"
#include "Serialize.h"
#include "WgmmaAssembly.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace rlx;

/// Marks an argument for the emulator, and until code generation.
static constexpr StringRef tensorMapAttribute = "rlx.tensor_map";

static bool calls(const llvm::Module &module, StringRef prefix) {
  return llvm::any_of(module, [&](const llvm::Function &function) {
    return function.getName().starts_with(prefix);
  });
}

/// A kernel asks for no newer a chip or driver than it needs.
static Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(const llvm::Module &module, const TargetInfo &target) {
  [[maybe_unused]] static const bool isInitialized = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    return true;
  }();
  llvm::Triple triple(Intrinsics::get(target).getTriple());
  std::string fault;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, fault);
  if (!backend)
    return llvm::createStringError("this LLVM cannot compile for " +
                                   target.arch + ": " + fault);
  bool isSpecific =
      calls(module, "llvm.nvvm.wgmma") || calls(module, "llvm.nvvm.setmaxnreg");
  bool usesFp8 =
      !target.fp8Features.empty() && calls(module, "llvm.nvvm.mma.m16n8k32");
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.arch + (isSpecific ? "a" : ""),
      usesFp8 ? target.fp8Features : target.features, {}, llvm::Reloc::PIC_,
      std::nullopt, llvm::CodeGenOptLevel::Aggressive));
}

void rlx::markCollectives(llvm::Module &module) {
  for (llvm::Function &function : module) {
    if (!function.isDeclaration())
      function.setConvergent();
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction);
          call &&
          call->getCalledOperand()->getName().starts_with("llvm.nvvm.mma"))
        call->setConvergent();
  }
}

Error rlx::optimize(llvm::Module &module, const TargetInfo &target) {
  Expected<std::unique_ptr<llvm::TargetMachine>> machine =
      createMachine(module, target);
  if (!machine)
    return machine.takeError();
  module.setTargetTriple((*machine)->getTargetTriple());
  module.setDataLayout((*machine)->createDataLayout());

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine->get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3)
      .run(module, modules);
  return Error::success();
}

static void makeEntryPoint(llvm::Function &function, mlir::Operation *kernel,
                           int64_t threads, const TargetInfo &target) {
  std::string count = std::to_string(threads);
  if (target.backend == Backend::Cuda) {
    function.setCallingConv(llvm::CallingConv::PTX_Kernel);
    function.addFnAttr("nvvm.maxntid", count);
    // Or else ptxas may spill registers, to fit more blocks.
    function.addFnAttr("nvvm.minctasm", "1");
  } else {
    function.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
    function.addFnAttr("amdgpu-flat-work-group-size", count + "," + count);
    function.addFnAttr("target-cpu", target.arch);
  }
  if (int64_t blocks = getMark(kernel, gpu::clusterMark); blocks > 1)
    function.addFnAttr("nvvm.cluster_dim", std::to_string(blocks) + ",1,1");
  for (const TensorMap &map :
       getTensorMaps(kernel->getAttr(gpu::tensorMapsMark)))
    function.addParamAttr(
        map.argument,
        llvm::Attribute::get(
            function.getContext(), tensorMapAttribute,
            llvm::formatv("{0},{1},{2},{3},{4}", map.elementBytes, map.columns,
                          map.boxRows, map.boxColumns, map.getSwizzleBytes())
                .str()));
  // A kernel that starts early shares its buffers with the one before. With
  // `noalias`, LLVM and ptxas would both move its loads across the wait.
  if (!waitsForEarlierKernels(*function.getParent()))
    for (llvm::Argument &argument : function.args())
      argument.addAttr(llvm::Attribute::NoAlias);
}

/// The optimiser sees a tensor map as a pointer, and so cannot copy it.
static void passTensorMapsByValue(llvm::Function &function) {
  constexpr uint64_t bytes = 128, alignment = 64;
  llvm::LLVMContext &context = function.getContext();
  llvm::AttrBuilder byValue(context);
  byValue
      .addByValAttr(llvm::ArrayType::get(llvm::Type::getInt8Ty(context), bytes))
      .addAlignmentAttr(alignment)
      .addAttribute(llvm::Attribute::ReadOnly)
      .addAttribute("nvvm.grid_constant");
  for (llvm::Argument &argument : function.args()) {
    if (!argument.hasAttribute(tensorMapAttribute))
      continue;
    argument.removeAttr(llvm::Attribute::ReadNone);
    argument.addAttrs(byValue);
  }
}

/// LLVM's back end does not take these for stores, and so would sink loads past
/// them. Assembly that is said to touch memory stops it.
static void pinLoads(llvm::Function &function) {
  llvm::IRBuilder<> b(function.getContext());
  auto *nothing =
      llvm::InlineAsm::get(llvm::FunctionType::get(b.getVoidTy(), false), "",
                           "~{memory}", /*hasSideEffects=*/true);
  StringRef name = function.getName();
  if (name != "llvm.nvvm.griddepcontrol.wait" &&
      !name.starts_with("llvm.nvvm.mbarrier.arrive"))
    return;
  for (llvm::User *call : function.users()) {
    b.SetInsertPoint(llvm::cast<llvm::Instruction>(call));
    b.CreateCall(nothing);
  }
}

bool rlx::waitsForEarlierKernels(const llvm::Module &module) {
  return calls(module, "llvm.nvvm.griddepcontrol.wait");
}

Error rlx::prepareKernel(llvm::Module &module, mlir::Operation *kernel,
                         int64_t threads, const TargetInfo &target) {
  makeEntryPoint(*module.getFunction(mlir::SymbolTable::getSymbolName(kernel)),
                 kernel, threads, target);
  // LLVM's default, version 6, would need ROCm 6.3.
  if (target.backend == Backend::Rocm)
    module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                         500);
  markCollectives(module);
  // Or else LLVM may cut shared memory into variables, and change its size.
  llvm::GlobalVariable *shared = module.getNamedGlobal(sharedMemorySymbol);
  if (shared && !shared->isDeclaration())
    llvm::appendToCompilerUsed(module, shared);
  if (Error error = optimize(module, target))
    return error;
  llvm::removeFromUsedLists(module, [](llvm::Constant *) { return true; });
  return Error::success();
}

Expected<std::string> rlx::generateCode(llvm::Module &module,
                                        const TargetInfo &target) {
  std::unique_ptr<llvm::TargetMachine> machine =
      llvm::cantFail(createMachine(module, target));
  bool isPtx = target.backend == Backend::Cuda;
  inlineWgmma(module);
  llvm::for_each(module, passTensorMapsByValue);
  llvm::for_each(module, pinLoads);
  llvm::SmallString<0> code;
  llvm::raw_svector_ostream os(code);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, os, nullptr,
                                   isPtx ? llvm::CodeGenFileType::AssemblyFile
                                         : llvm::CodeGenFileType::ObjectFile))
    return llvm::createStringError("this LLVM cannot emit code for " +
                                   target.arch);
  passes.run(module);
  if (isPtx)
    return code.str().str();
  return runTool("ld.lld", {"-shared", "--no-undefined"}, code);
}

Expected<std::unique_ptr<llvm::Module>>
rlx::buildLlvmModule(const Program &program, size_t index,
                     llvm::LLVMContext &context) {
  const Bundle::Kernel &kernel = program.bundle.kernels[index];
  mlir::OwningOpRef<mlir::ModuleOp> lowered =
      program.modules[index].get().clone();
  mlir::registerBuiltinDialectTranslation(*lowered->getContext());
  mlir::registerLLVMDialectTranslation(*lowered->getContext());
  std::unique_ptr<llvm::Module> module;
  if (Error error = captureError(lowered->getContext(), kernel.name, [&] {
        if (succeeded(
                lowerKernel(*lowered, kernel.sharedBytes, program.target)))
          module =
              mlir::translateModuleToLLVMIR(*lowered, context, kernel.name);
      }))
    return error;
  if (Error error = prepareKernel(*module, lowered->lookupSymbol(kernel.name),
                                  kernel.threads, program.target))
    return error;
  return module;
}

Expected<std::string> rlx::emitKernel(const Program &program, size_t kernel) {
  if (program.target.takesSource())
    return printMsl(program.modules[kernel].get(),
                    program.bundle.kernels[kernel]);
  llvm::LLVMContext context;
  Expected<std::unique_ptr<llvm::Module>> module =
      buildLlvmModule(program, kernel, context);
  return module ? generateCode(**module, program.target) : module.takeError();
}
