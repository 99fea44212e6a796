//===- RlxGpu.td - The rlx_gpu dialect ------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXGPU_TD
#define RLX_DIALECT_RLXGPU_TD

include "mlir/Dialect/LLVMIR/LLVMOpBase.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def RlxGpu_Dialect : Dialect {
  let name = "rlx_gpu";
  let cppNamespace = "::rlx::gpu";
  let summary = "The GPU ops that kernels need beyond arith, scf and vector";
  let description = [{
    A kernel is a `func.func` that describes what one thread does. Its arguments are
    pointers to global memory (address space 1). Thread blocks are one-dimensional,
    and integers are 32 bits wide. The dialect also has the buffers that the host
    launches kernels on. This IR is not a stored format.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def RlxGpu_MetalTargetAttr : AttrDef<RlxGpu_Dialect, "MetalTarget"> {
  let mnemonic = "metal_target";
  let summary = "The target of a `gpu.binary` whose object is Metal source";
  let description = [{
    Example: `#rlx_gpu.metal_target<"metal-m4">`.
  }];
  let parameters = (ins StringRefParameter<>:$arch);
  let assemblyFormat = "`<` $arch `>`";
}

def RlxGpu_FragmentType : TypeDef<RlxGpu_Dialect, "Fragment"> {
  let mnemonic = "fragment";
  let summary = "tensor-core fragment";
  let description = [{
    A fragment is a square matrix that the threads of a warp hold together in
    registers. The target decides its size and layout. It is an accumulator if `sum`
    is true, and otherwise an operand. An operand of FP8 is twice as long in K.
  }];
  let parameters = (ins "::mlir::Type":$element, "bool":$isSum);
  let assemblyFormat = "`<` $element `,` `sum` `=` $isSum `>`";
}

// Ops that all lanes of a warp run together write this, so that no pass moves
// one into a branch.
def RlxGpu_Warp : Resource<"::rlx::gpu::WarpResource">;
def RlxGpu_Labels : Resource<"::rlx::gpu::LabelResource">;
defvar WarpWide = MemoryEffects<[MemWrite<RlxGpu_Warp>]>;
defvar Labelling = MemoryEffects<[MemWrite<RlxGpu_Labels>]>;
defvar Ordering = MemoryEffects<[MemRead, MemWrite]>;

class RlxGpu_Pointer<string spaces, string summary> : Type<
    And<[LLVM_AnyPointer.predicate,
         CPred<"::llvm::is_contained({" # spaces # "}, "
               "::llvm::cast<::mlir::LLVM::LLVMPointerType>($_self).getAddressSpace())">]>,
    summary, "::mlir::LLVM::LLVMPointerType">;
def RlxGpu_Global : RlxGpu_Pointer<"1u", "pointer to global memory">;
def RlxGpu_Shared : RlxGpu_Pointer<"3u", "pointer to shared memory">;
def RlxGpu_Address : RlxGpu_Pointer<"1u, 3u", "pointer to global or shared memory">;

class RlxGpu_Fragment<string test, string summary> : Type<
    And<[RlxGpu_FragmentType.predicate,
         CPred<"::rlx::gpu::" # test # "(::llvm::cast<::rlx::gpu::FragmentType>($_self))">]>,
    summary, "::rlx::gpu::FragmentType">;
def RlxGpu_Sums : RlxGpu_Fragment<"isAccumulator", "accumulator fragment of f32">;
def RlxGpu_Factor : RlxGpu_Fragment<"isOperand", "operand fragment of f16, bf16, f32 or FP8">;
def RlxGpu_AnyFragment
    : AnyTypeOf<[RlxGpu_Sums, RlxGpu_Factor], "", "::rlx::gpu::FragmentType">;

defvar Positive = ConfinedAttr<I64Attr, [IntPositive]>;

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

def RlxGpu_SharedOp : RlxGpu_Op<"shared"> {
  let summary = "The address of a named buffer in shared memory (address space 3)";
  let description = [{
    `bytes` counts all of its `stages`. Without an `offset`, it gets one from
    `--rlx-gpu-allocate-shared`.
  }];
  let arguments = (ins StrAttr:$name, DefaultValuedOptionalAttr<I64Attr, "0">:$offset,
                       Positive:$bytes, Positive:$stages,
                       DefaultValuedOptionalAttr<I64Attr, "16">:$alignment);
  let results = (outs Res<RlxGpu_Shared, "", [MemAlloc]>:$result);
  let hasVerifier = 1;
}

def RlxGpu_PhaseOp : RlxGpu_Op<"phase", [Labelling]> {
  let summary = "Marks the start of the `mainloop` or the `epilogue`, for diagrams";
  let description = [{
    `over` says what the mainloop iterates over. The loop itself is the one marked
    `rlx_gpu.mainloop`.
  }];
  let arguments = (ins StrAttr:$name, StrAttr:$over);
  let hasVerifier = 1;
}

def RlxGpu_StepOp : RlxGpu_Op<"step", [Labelling]> {
  let summary = "Labels the code that follows, for diagrams";
  let description = [{
    The op's location is the line of the C++ generator that emitted it.
  }];
  let arguments = (ins StrAttr:$label);
}

def RlxGpu_AdvanceOp : RlxGpu_Op<"advance", [Pure, AllTypesMatch<["base", "result"]>]> {
  let summary = "`base + index * stride` bytes, computed in the pointer's width";
  let arguments = (ins RlxGpu_Address:$base, I32:$index,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$stride);
  let results = (outs RlxGpu_Address:$result);
}

defvar Bits = AnyTypeOf<[I8, I16, I32, FixedVectorOfLengthAndType<[2, 4], [I32]>]>;

def RlxGpu_LoadOp : RlxGpu_Op<"load", [MemoryEffects<[MemRead]>]> {
  let summary = "Loads from an address that is aligned to the value's size";
  let arguments = (ins RlxGpu_Address:$address);
  let results = (outs Bits:$result);
}

def RlxGpu_StoreOp : RlxGpu_Op<"store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores to an address that is aligned to the value's size";
  let arguments = (ins RlxGpu_Address:$address, Bits:$value);
}

def RlxGpu_BarrierOp : RlxGpu_Op<"barrier", [Ordering]> {
  let summary = "Waits for all threads of the block, and for their stores to shared memory";
}

def RlxGpu_ShuffleOp : RlxGpu_Op<"shuffle", [WarpWide]> {
  let summary = "Butterfly shuffle: reads the value of lane `lane ^ mask`";
  let arguments = (ins F32:$value, ConfinedAttr<I32Attr, [IntMinValue<1>, IntMaxValue<63>]>:$mask);
  let results = (outs F32:$result);
}

def RlxGpu_PermuteOp : RlxGpu_Op<"permute", [Pure]> {
  let summary = "Picks four of the eight bytes of two words, on NVIDIA (`prmt`)";
  let description = [{
    Each of the four lowest hexadecimal digits of `selector` is the index of a byte.
  }];
  let arguments = (ins I32:$low, I32:$high, I32:$selector);
  let results = (outs I32:$result);
}

def RlxGpu_FastExp2Op : RlxGpu_Op<"fast_exp2", [Pure]> {
  let summary = "A power of two, which may be zero where it would be subnormal";
  let arguments = (ins F32:$exponent);
  let results = (outs F32:$result);
}

def RlxGpu_CopyOp : RlxGpu_Op<"copy", [Ordering]> {
  let summary = "Starts an asynchronous copy of 16 bytes to shared memory";
  let description = [{
    If `valid` is false, the op writes zeros instead.
  }];
  let arguments = (ins RlxGpu_Shared:$target, RlxGpu_Global:$source, I1:$valid);
}

def RlxGpu_CommitOp : RlxGpu_Op<"commit", [Ordering]> {
  let summary = "Groups the asynchronous copies that the thread started since its last commit";
}

def RlxGpu_WaitOp : RlxGpu_Op<"wait", [Ordering]> {
  let summary = "Waits for all but the thread's last `pending` groups of copies";
  let arguments = (ins ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
}

def RlxGpu_ZerosOp : RlxGpu_Op<"zeros", [Pure]> {
  let summary = "An accumulator fragment that is all zeros";
  let results = (outs RlxGpu_Sums:$result);
}

def RlxGpu_LoadFragmentOp : RlxGpu_Op<"load_fragment",
    [MemoryEffects<[MemRead, MemWrite<RlxGpu_Warp>]>]> {
  let summary = "Loads a tensor-core operand from a tile in shared memory";
  let description = [{
    Each row of the tile has `rowBytes` bytes, swizzled as `locateInTile` says.
    `isWeight` says which operand is loaded. For either operand, the rows of the
    tile run along K, the reduction dimension. With `isByColumns`, the columns of a
    weight run along K instead. Only Metal can load an accumulator.
  }];
  let arguments = (ins RlxGpu_Shared:$tile, I32:$row, I32:$column,
                       Positive:$rowBytes, UnitAttr:$isWeight, UnitAttr:$isByColumns);
  let results = (outs RlxGpu_AnyFragment:$result);
  let hasVerifier = 1;
}

def RlxGpu_MultiplyOp : RlxGpu_Op<"multiply", [WarpWide, AllTypesMatch<["sums", "result"]>,
                                               AllTypesMatch<["input", "weight"]>]> {
  let summary = "Tensor-core multiply and accumulate: `sums + input * transpose(weight)`";
  let description = [{
    `gfx942` reads each FP8 operand as half of its value, so its products are a quarter.
  }];
  let arguments = (ins RlxGpu_Factor:$input, RlxGpu_Factor:$weight, RlxGpu_Sums:$sums);
  let results = (outs RlxGpu_Sums:$result);
}

def RlxGpu_ScaleRowsOp : RlxGpu_Op<"scale_rows",
    [MemoryEffects<[MemRead, MemWrite<RlxGpu_Warp>]>, AllTypesMatch<["sums", "result"]>]> {
  let summary = "Multiplies each row of an accumulator by its own factor";
  let description = [{
    The factors are a diagonal f32 matrix in shared memory. That lets Metal apply
    them with a matrix multiply, without knowing which lane holds which row.
  }];
  let arguments = (ins RlxGpu_Shared:$diagonal, RlxGpu_Sums:$sums);
  let results = (outs RlxGpu_Sums:$result);
}

def RlxGpu_StoreFragmentOp : RlxGpu_Op<"store_fragment", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stores an accumulator to shared memory, with `rowBytes` bytes per row";
  let arguments = (ins RlxGpu_Shared:$address, RlxGpu_Sums:$sums, Positive:$rowBytes);
  let hasVerifier = 1;
}

def RlxGpu_UnpackOp : RlxGpu_Op<"unpack", [Pure]> {
  let summary = "The values that this lane holds of an accumulator";
  let description = [{
    Their number and their places are the target's. Tiles are lowered to this.
  }];
  let arguments = (ins RlxGpu_Sums:$sums);
  let results = (outs Variadic<F32>:$values);
  let assemblyFormat = "$sums attr-dict `:` qualified(type($sums)) `->` type($values)";
}

def RlxGpu_PackOp : RlxGpu_Op<"pack", [Pure, SameTypeOperands]> {
  let summary = "A fragment, from the words that each lane holds of it";
  let description = [{
    An accumulator takes f32 values, and an operand takes i32 words.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[F32, I32]>>:$words);
  let results = (outs RlxGpu_AnyFragment:$result);
  let assemblyFormat = "$words attr-dict `:` type($words) `->` qualified(type($result))";
  let hasVerifier = 1;
}

include "Rlx/Dialect/RlxGpuTiles.td"
include "Rlx/Dialect/RlxGpuBuffers.td"
include "Rlx/Dialect/RlxGpuHopper.td"

#endif // RLX_DIALECT_RLXGPU_TD
