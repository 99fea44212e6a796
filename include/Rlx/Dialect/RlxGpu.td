//===- RlxGpu.td - The rlx_gpu dialect ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXGPU_TD
#define RLX_DIALECT_RLXGPU_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def RlxGpu_Dialect : Dialect {
  let name = "rlx_gpu";
  let cppNamespace = "::rlx::gpu";
  let summary = "The GPU ops that kernels need beyond arith, scf and vector";
  let description = [{
    A kernel is a `func.func` that describes what one thread does. Its arguments are
    pointers to global memory (address space 1). Thread blocks are one-dimensional,
    and integers are 32 bits wide. This IR exists only during compilation, and is not
    a stored format.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let useDefaultTypePrinterParser = 1;
}

def RlxGpu_FragmentType : TypeDef<RlxGpu_Dialect, "Fragment"> {
  let mnemonic = "fragment";
  let summary = "tensor-core fragment";
  let description = [{
    A fragment is a square matrix that the threads of a warp hold together in
    registers. The target decides its size and layout. It is an accumulator if `sum`
    is true, and otherwise an operand.
  }];
  let parameters = (ins "::mlir::Type":$element, "bool":$isSum);
  let assemblyFormat = "`<` $element `,` `sum` `=` $isSum `>`";
}

class RlxGpu_Op<string mnemonic, list<Trait> traits = []>
    : Op<RlxGpu_Dialect, mnemonic, traits> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def RlxGpu_ThreadOp : RlxGpu_Op<"thread", [Pure]> {
  let summary = "The index of the thread in its block";
  let results = (outs I32:$result);
}

def RlxGpu_BlockOp : RlxGpu_Op<"block", [Pure]> {
  let summary = "The index of the block along one axis of the grid";
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<0>, IntMaxValue<2>]>:$axis);
  let results = (outs I32:$result);
}

def RlxGpu_SharedOp : RlxGpu_Op<"shared", [Pure]> {
  let summary = "The address of a named buffer in shared memory (address space 3)";
  let arguments = (ins StrAttr:$name, I64Attr:$offset, I64Attr:$bytes, I64Attr:$stages);
  let results = (outs LLVM_AnyPointer:$result);
}

def RlxGpu_PhaseOp : RlxGpu_Op<"phase"> {
  let summary = "Marks the start of the `mainloop` or the `epilogue`, for diagrams";
  let description = [{
    `over` says what the mainloop iterates over. The loop itself is the one marked
    `rlx_gpu.mainloop`.
  }];
  let arguments = (ins StrAttr:$name, StrAttr:$over);
}

def RlxGpu_StepOp : RlxGpu_Op<"step"> {
  let summary = "Labels the code that follows, for diagrams";
  let description = [{
    The op's location is the line of the C++ generator that emitted it.
  }];
  let arguments = (ins StrAttr:$label);
}

def RlxGpu_AdvanceOp : RlxGpu_Op<"advance", [Pure, AllTypesMatch<["base", "result"]>]> {
  let summary = "`base + index * stride` bytes, computed in the pointer's width";
  let arguments = (ins LLVM_AnyPointer:$base, I32:$index, I64Attr:$stride);
  let results = (outs LLVM_AnyPointer:$result);
}

defvar Bits = AnyTypeOf<[I8, I16, I32, FixedVectorOfLengthAndType<[2, 4], [I32]>]>;

def RlxGpu_LoadOp : RlxGpu_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads from an address that is aligned to the value's size";
  let arguments = (ins LLVM_AnyPointer:$address);
  let results = (outs Bits:$result);
}

def RlxGpu_StoreOp : RlxGpu_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores to an address that is aligned to the value's size";
  let arguments = (ins LLVM_AnyPointer:$address, Bits:$value);
}

def RlxGpu_BarrierOp : RlxGpu_Op<"barrier"> {
  let summary = "Waits for all threads of the block, and for their stores to shared memory";
}

def RlxGpu_ShuffleOp : RlxGpu_Op<"shuffle"> {
  let summary = "Butterfly shuffle: reads the value of lane `lane ^ mask`";
  let arguments = (ins F32:$value, I32Attr:$mask);
  let results = (outs F32:$result);
}

def RlxGpu_CopyOp : RlxGpu_Op<"copy"> {
  let summary = "Starts an asynchronous copy of 16 bytes to shared memory";
  let description = [{
    If `valid` is false, the op writes zeros instead.
  }];
  let arguments = (ins LLVM_AnyPointer:$target, LLVM_AnyPointer:$source, I1:$valid);
}

def RlxGpu_CommitOp : RlxGpu_Op<"commit"> {
  let summary = "Groups the asynchronous copies that the thread started since its last commit";
}

def RlxGpu_WaitOp : RlxGpu_Op<"wait"> {
  let summary = "Waits for all but the thread's last `pending` groups of copies";
  let arguments = (ins I32Attr:$pending);
}

def RlxGpu_ZerosOp : RlxGpu_Op<"zeros", [Pure]> {
  let summary = "An accumulator fragment that is all zeros";
  let results = (outs RlxGpu_FragmentType:$result);
}

def RlxGpu_LoadFragmentOp : RlxGpu_Op<"load_fragment"> {
  let summary = "Loads a tensor-core operand from a tile in shared memory";
  let description = [{
    Each row of the tile has `rowBytes` bytes, swizzled as `locateInTile` says.
    `isWeight` says which operand is loaded. For either operand, the rows of the
    tile run along K, the reduction dimension. With `isByColumns`, the columns of a
    weight run along K instead.
  }];
  let arguments = (ins LLVM_AnyPointer:$tile, I32:$row, I32:$column,
                       I64Attr:$rowBytes, UnitAttr:$isWeight, UnitAttr:$isByColumns);
  let results = (outs RlxGpu_FragmentType:$result);
}

def RlxGpu_MultiplyOp : RlxGpu_Op<"multiply", [AllTypesMatch<["sums", "result"]>,
                                               AllTypesMatch<["input", "weight"]>]> {
  let summary = "Tensor-core multiply and accumulate: `sums + input * transpose(weight)`";
  let arguments = (ins RlxGpu_FragmentType:$input, RlxGpu_FragmentType:$weight,
                       RlxGpu_FragmentType:$sums);
  let results = (outs RlxGpu_FragmentType:$result);
}

def RlxGpu_ScaleRowsOp : RlxGpu_Op<"scale_rows", [AllTypesMatch<["sums", "result"]>]> {
  let summary = "Multiplies each row of an accumulator by its own factor";
  let description = [{
    The factors are a diagonal f32 matrix in shared memory. That lets Metal apply
    them with a matrix multiply, without knowing which lane holds which row.
  }];
  let arguments = (ins LLVM_AnyPointer:$diagonal, RlxGpu_FragmentType:$sums);
  let results = (outs RlxGpu_FragmentType:$result);
}

def RlxGpu_StoreFragmentOp : RlxGpu_Op<"store_fragment"> {
  let summary = "Stores an accumulator to shared memory, with `rowBytes` bytes per row";
  let arguments = (ins LLVM_AnyPointer:$address, RlxGpu_FragmentType:$sums,
                       I64Attr:$rowBytes);
}

#endif // RLX_DIALECT_RLXGPU_TD
