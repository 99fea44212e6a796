//===- RlxInterfaces.td - What analyses ask of an op ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXINTERFACES_TD
#define RLX_DIALECT_RLXINTERFACES_TD

include "mlir/IR/OpBase.td"

def Rlx_CostOpInterface : OpInterface<"CostOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{
    The arithmetic and memory traffic of an op in one step. The defaults describe
    an op that reads and writes everything once and whose arithmetic is free.
  }];
  let methods = [
    InterfaceMethod<"Floating-point operations; a multiply-add is two.",
      "double", "getFlops", (ins "const ::rlx::Extents &":$extents), "",
      "return 0;">,
    InterfaceMethod<"The unit that the operations need.",
      "::rlx::ComputeClass", "getComputeClass", (ins), "",
      "return ::rlx::detail::getInputComputeClass($_op);">,
    InterfaceMethod<"The bytes read of one operand.",
      "double", "getOperandBytes",
      (ins "::mlir::OpOperand &":$operand, "const ::rlx::Extents &":$extents), "",
      "return extents.getBytes(operand.get());">,
    InterfaceMethod<"The bytes written of one result.",
      "double", "getResultBytes",
      (ins "::mlir::OpResult":$result, "const ::rlx::Extents &":$extents), "",
      "return extents.getBytes(result);">,
    InterfaceMethod<"The size of the results' dynamic rows, given the operands'.",
      "int64_t", "getResultRows", (ins "const ::rlx::Extents &":$extents), "",
      "return extents.getInputRows($_op);">,
    InterfaceMethod<"Whether the op needs no kernel in this step.",
      "bool", "isFree", (ins "const ::rlx::Extents &":$extents), "",
      "return false;">,
  ];
}

def Rlx_KernelOpInterface : OpInterface<"KernelOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{
    The parameters on which it depends whether a kernel can run an op. Manifests
    constrain them by name.
  }];
  let methods = [
    StaticInterfaceMethod<"The parameters of every op of this kind.",
      "::llvm::ArrayRef<::rlx::KernelParam>", "getKernelParams">,
  ];
  let extraClassDeclaration = [{
    /// The value of each parameter for this op.
    ::rlx::ParamValues getParamValues();
  }];
}

// Each result of a `SequenceStateType` overwrites the operand of that type.
def Rlx_UpdatesInPlace : NativeOpTrait<"UpdatesInPlace"> {
  let cppNamespace = "::rlx";
}

#endif // RLX_DIALECT_RLXINTERFACES_TD
