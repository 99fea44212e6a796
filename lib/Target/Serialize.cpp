//===- Serialize.cpp - Kernels as objects of a gpu.binary -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Serialize.h"

#include "Conversion/GpuToLlvm/Intrinsics.h"
#include "Conversion/RlxToGpu/ToGpu.h"
#include "Kernels/KernelStages.h"
#include "Msl.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
namespace upstream = mlir::gpu;

namespace {
/// Upstream asks for this of every target, but only our own pass serializes.
struct MetalTarget : upstream::TargetAttrInterface::FallbackModel<MetalTarget> {
  std::optional<SmallVector<char, 0>>
  serializeToObject(Attribute, Operation *module,
                    const upstream::TargetOptions &) const {
    module->emitError("only --rlx-gpu-to-binary writes Metal source");
    return std::nullopt;
  }
  Attribute createObject(Attribute, Operation *, const SmallVector<char, 0> &,
                         const upstream::TargetOptions &) const {
    return {};
  }
};
} // namespace

void rlx::registerMetalTarget(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, RlxGpuDialect *) {
    MetalTargetAttr::attachInterface<MetalTarget>(*context);
  });
}

void rlx::insertTargetDialects(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  Intrinsics::getNvvm().insertDialect(registry);
  Intrinsics::getRocdl().insertDialect(registry);
}

static Expected<std::string> compile(ModuleOp module,
                                     const Bundle::Kernel &kernel,
                                     const TargetInfo &target, bool keepsIr,
                                     NamedAttrList &facts) {
  if (target.takesSource())
    return printMsl(module, kernel);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> code =
      translateModuleToLLVMIR(module, context, kernel.name);
  if (!code)
    return llvm::createStringError(kernel.name +
                                   " cannot be translated to LLVM IR");
  if (Error error = prepareKernel(*code, module.lookupSymbol(kernel.name),
                                  kernel.threads, target))
    return error;
  Builder b(module);
  if (waitsForEarlierKernels(*code))
    facts.set("starts_early", b.getUnitAttr());
  if (keepsIr)
    facts.set("llvm_ir", b.getStringAttr(llvm::to_string(*code)));
  return generateCode(*code, target);
}

Expected<Attribute> rlx::serializeKernel(Operation *module,
                                         const TargetInfo &target,
                                         bool keepsIr) {
  OwningOpRef<ModuleOp> copy = ModuleOp::create(module->getLoc());
  for (Operation &op : module->getRegion(0).front())
    copy->push_back(op.clone());
  auto function = *copy->getOps<FunctionOpInterface>().begin();
  bool isReady = function->hasAttr(sharedBytesMark) &&
                 (target.takesSource() ? isa<func::FuncOp>(copy->front())
                                       : isa<LLVM::LLVMFuncOp>(function));
  if (!isReady)
    return inputError(function.getLoc(),
                      "@" + function.getName() +
                          " has not been through the stages before this one");

  Bundle::Kernel kernel{.name = function.getName().str(),
                        .threads = getMark(function, threadsMark),
                        .sharedBytes = getMark(function, sharedBytesMark)};
  NamedAttrList facts(function->getAttrOfType<DictionaryAttr>(kernelMark));
  Expected<std::string> code = compile(*copy, kernel, target, keepsIr, facts);
  if (!code)
    return code.takeError();

  Builder b(module);
  facts.set("shared_bytes", b.getI64IntegerAttr(kernel.sharedBytes));
  // In builtin attributes, so that a tool without RLX can read the result.
  SmallVector<Attribute> maps;
  for (const TensorMap &map : getTensorMaps(function->getAttr(tensorMapsMark)))
    maps.push_back(
        b.getDenseI64ArrayAttr({map.argument, map.elementBytes, map.columns,
                                map.boxRows, map.boxColumns}));
  if (!maps.empty())
    facts.set("tensor_maps", b.getArrayAttr(maps));
  // Upstream's launcher hands this to the driver, with PTX.
  facts.set("O", b.getI32IntegerAttr(3));
  Attribute where =
      target.takesSource()
          ? b.getAttr<MetalTargetAttr>(target.arch)
          : Intrinsics::get(target).getTargetAttr(b.getContext(), target);
  return upstream::ObjectAttr::get(where,
                                   StringRef(*code).starts_with("\177ELF")
                                       ? upstream::CompilationTarget::Binary
                                       : upstream::CompilationTarget::Assembly,
                                   b.getStringAttr(*code),
                                   facts.getDictionary(b.getContext()));
}
