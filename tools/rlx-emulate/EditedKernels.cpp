//===- EditedKernels.cpp - Kernels that were changed by hand --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "EditedKernels.h"

#include "Kernels/KernelStages.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Dispatch/VariantRules.h"
#include "Rlx/Import/ModelInput.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace rlx;

Expected<EditedKernels> EditedKernels::read(StringRef path,
                                            MLIRContext *context) {
  EditedKernels edited;
  Expected<ModelInput> input = openModel(path);
  if (!input)
    return input.takeError();
  if (Error error = loadModel(*input, context).moveInto(edited.module))
    return error;
  edited.module->walk([&](func::FuncOp function) {
    if (function->hasAttr(gpu::threadsMark) && !function.isExternal())
      edited.kernels.push_back(function);
  });
  if (edited.kernels.empty())
    return inputError(path, "there is no kernel here; make the file with "
                            "--rlx-lower=stop-after=kernels");
  return edited;
}

Error EditedKernels::substitute(Program &program) {
  for (auto [kernel, own] :
       llvm::zip_equal(program.bundle.kernels, program.modules)) {
    auto *edited = llvm::find_if(kernels, [&](FunctionOpInterface other) {
      return other.getName() == kernel.name;
    });
    if (!own || edited == kernels.end())
      continue;
    used.insert(*edited);
    Location loc = edited->getLoc();
    if (edited->getFunctionType() !=
            cast<func::FuncOp>(own->front()).getFunctionType() ||
        getMark(*edited, gpu::threadsMark) != kernel.threads)
      return inputError(
          loc,
          "the arguments and the threads of a kernel must stay as they were");

    own = ModuleOp::create(loc);
    own->push_back((*edited)->clone());
    if (Error error = captureError(loc.getContext(), "", [&] {
          (void)lowerTiles(&own->front(), program.target);
        }))
      return error;
    kernel.sharedBytes = allocateShared(&own->front());
    if (std::string obstacle = findSharedObstacle(
            kernel.sharedBytes, program.target.getSharedLimit());
        !obstacle.empty())
      return inputError(loc, "the kernel " + obstacle);
  }
  return Error::success();
}

Error EditedKernels::checkAllUsed() const {
  for (FunctionOpInterface kernel : kernels)
    if (!used.contains(kernel))
      return inputError(kernel.getLoc(),
                        "no function launches @" + kernel.getName() +
                            "; give the options with which it was made");
  return Error::success();
}
