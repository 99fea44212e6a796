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
    InterfaceMethod<"What this rank sends to the others.",
      "::rlx::LinkTraffic", "getLinkTraffic", (ins "const ::rlx::Extents &":$extents),
      "", "return {};">,
    InterfaceMethod<"The share of an operand that a single row uses.",
      "double", "getActiveShare", (ins "::mlir::OpOperand &":$operand), "",
      "return 1;">,
    InterfaceMethod<"How many of a cache's latest tokens the op can need, if not all.",
      "std::optional<int64_t>", "getCacheReach", (ins), "", "return std::nullopt;">,
    InterfaceMethod<"The size of the results' dynamic rows, given the operands'.",
      "int64_t", "getResultRows", (ins "const ::rlx::Extents &":$extents), "",
      "return extents.getInputRows($_op);">,
    InterfaceMethod<"The rows by which a kernel is chosen.",
      "int64_t", "getLaunchRows", (ins "const ::rlx::Extents &":$extents), "",
      "return extents.getOutputRows($_op);">,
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
    InterfaceMethod<"Another op whose kernels serve too, and whose parameters it has.",
      "::llvm::StringRef", "getStandardOp", (ins), "", "return {};">,
    InterfaceMethod<"Parameters that other ops of this kind need not have.",
      "::rlx::ParamValues", "getOwnParams", (ins), "", "return {};">,
  ];
  let extraClassDeclaration = [{
    /// The value of each parameter, less those that have their one implied value.
    ::rlx::ParamValues getParamValues();
  }];
}

def Rlx_FusionOpInterface : OpInterface<"FusionOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{Whether and how an op can share a kernel with others.}];
  let methods = [
    InterfaceMethod<"`None` for an op that needs a kernel of its own.",
      "::rlx::FusionKind", "getFusionKind">,
    InterfaceMethod<"Whether a row of the results needs only that row of the operand.",
      "bool", "readsByRow", (ins "::mlir::OpOperand &":$operand), "",
      "return ::rlx::detail::readsByRow(operand);">,
    InterfaceMethod<"How many values a row reduction takes together, if known.",
      "std::optional<int64_t>", "getReducedWidth", (ins), "",
      "return ::rlx::detail::getInputWidth($_op);">,
    InterfaceMethod<"Whether the first two operands can change places.",
      "bool", "isCommutative", (ins), "",
      "return $_op->template hasTrait<::mlir::OpTrait::IsCommutative>();">,
  ];
}

def Rlx_RoleOpInterface : OpInterface<"RoleOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{What a mined pattern says about an op.}];
  let methods = [
    InterfaceMethod<"What hints and motifs take the op for.",
      "::rlx::Role", "getRole">,
    InterfaceMethod<"What its label adds to its name, such as `silu`.",
      "std::string", "getVariant", (ins), "", "return {};">,
  ];
}

def Rlx_MatmulOpInterface : OpInterface<"MatmulOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{An op that may be the product of two matrices.}];
  let methods = [
    InterfaceMethod<"Its operands, if it is.", "std::optional<::rlx::Matmul>", "getMatmul">,
  ];
}

def Rlx_ShardOpInterface : OpInterface<"ShardOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{
    How an op runs on one rank's share of its operands. The default suits an op
    that treats each column, or each head, alone. An op without this interface is
    given its operands whole.
  }];
  let methods = [
    InterfaceMethod<"Updates the op in place; its operands are already shares.",
      "void", "shard", (ins "::rlx::Sharder &":$sharder), "",
      "::rlx::detail::shardLikeInput($_op, sharder);">,
  ];
}

def Rlx_ProjectionOpInterface : OpInterface<"ProjectionOpInterface"> {
  let cppNamespace = "::rlx";
  let description = [{An op with a matrix that can be quantized.}];
  let methods = [
    InterfaceMethod<"The matrix.", "::mlir::OpOperand &", "getMatrix", (ins),
      "return $_op.getWeightMutable();">,
    InterfaceMethod<"Whether the first operand can be quantized too.",
      "bool", "takesQuantizedInput", (ins),
      "return ::llvm::is_detected<::rlx::detail::PrecisionOf, ConcreteOp>::value;">,
  ];
}

// Each result of a `SequenceStateType` overwrites the operand of that type.
def Rlx_UpdatesInPlace : NativeOpTrait<"UpdatesInPlace"> {
  let cppNamespace = "::rlx";
}

#endif // RLX_DIALECT_RLXINTERFACES_TD
