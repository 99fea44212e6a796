//===- Setup.cpp - Getting a model ready to run ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Setup.h"

#include "Rlx/Dialect/RlxTypes.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;
using namespace rlx;

Expected<StandaloneModel> rlx::loadForExecution(const ModelInput &input) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerAllPasses();
  registerRlx(registry);
  MLIRContext host(registry, MLIRContext::Threading::DISABLED);
  Expected<StandaloneModel> model = loadStandalone(input, &host);
  // A checkpoint is imported without the host's dialects.
  if (model)
    model->context->appendDialectRegistry(registry);
  return model;
}

void rlx::widenActivations(func::FuncOp function) {
  AttrTypeReplacer replacer;
  NumberFormat wide{Element::F32};
  replacer.addReplacement([](FloatType type) -> Type {
    return type.getWidth() == 16 ? Float32Type::get(type.getContext()) : type;
  });
  replacer.addReplacement([&](SequenceStateType type) -> Type {
    if (type.getFormat().isQuantized())
      return type;
    auto state = dyn_cast<StateType>(type);
    return state ? StateType::get(type.getContext(), state.getShape(), wide)
                 : type.withCacheFormat(wide);
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  function.setType(
      cast<FunctionType>(replacer.replace(function.getFunctionType())));
}
