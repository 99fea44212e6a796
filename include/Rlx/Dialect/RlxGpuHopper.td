//===- RlxGpuHopper.td - Ops of sm_90 and later ------------*- tablegen -*-===//
// SPDX-License-Identifier: Apache-2.0
//
// A part of RlxGpu.td. The PTX ISA describes each op under the instruction that
// its summary names.
//
//===----------------------------------------------------------------------===//

defvar Count = ConfinedAttr<I32Attr, [IntNonNegative]>;

// Dependent launch

def RlxGpu_LaunchDependentsOp : RlxGpu_Op<"launch_dependents", [Ordering]> {
  let summary = "Lets the next kernel start early (`griddepcontrol.launch_dependents`)";
}

def RlxGpu_GridWaitOp : RlxGpu_Op<"grid_wait", [Ordering]> {
  let summary = "Waits until the earlier kernels have ended (`griddepcontrol.wait`)";
  let description = [{
    Before it, a thread may not store to global memory, or load what a kernel of the
    same step writes.
  }];
}

// Warp roles

def RlxGpu_RoleOp : RlxGpu_Op<"role", [Labelling]> {
  let summary = "Names the threads that run the rest of its region, for diagrams";
  let arguments = (ins StrAttr:$name, Positive:$threads);
}

def RlxGpu_SetRegistersOp : RlxGpu_Op<"set_registers", [Ordering]> {
  let summary = "Changes the registers of each thread of a warpgroup (`setmaxnreg`)";
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<24>, IntMaxValue<256>]>:$count,
                       UnitAttr:$isIncrease);
  let hasVerifier = 1;
}

def RlxGpu_NamedBarrierOp : RlxGpu_Op<"named_barrier", [Ordering]> {
  let summary = "A barrier for some warps of the block (`bar.sync`, `bar.arrive`)";
  let description = [{
    `id` is from 1 to 15, since `rlx_gpu.barrier` takes 0.
  }];
  let arguments = (ins I32:$id,
                       ConfinedAttr<I32Attr, [IntMinValue<32>, IntMaxValue<1024>]>:$threads,
                       UnitAttr:$onlyArrives);
  let hasVerifier = 1;
}

def RlxGpu_WarpBarrierOp : RlxGpu_Op<"warp_barrier", [Ordering]> {
  let summary = "A barrier for the lanes of a warp (`bar.warp.sync`)";
}

def RlxGpu_ClusterBarrierOp : RlxGpu_Op<"cluster_barrier", [Ordering]> {
  let summary = "A barrier for all threads of the cluster (`barrier.cluster`)";
  let description = [{
    The kernel's attribute `rlx_gpu.cluster` gives the blocks of a cluster.
  }];
}

// Barriers in shared memory

def RlxGpu_MbarrierInitOp : RlxGpu_Op<"mbarrier_init", [Ordering]> {
  let summary = "Sets up a barrier in eight bytes of shared memory (`mbarrier.init`)";
  let arguments = (ins RlxGpu_Shared:$barrier,
                       ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<1048575>]>:$arrivals);
}

def RlxGpu_MbarrierFenceOp : RlxGpu_Op<"mbarrier_fence", [Ordering]> {
  let summary = "Shows new barriers to TMA and to the cluster (`fence.mbarrier_init`)";
}

def RlxGpu_MbarrierArriveOp : RlxGpu_Op<"mbarrier_arrive", [Ordering]> {
  let summary = "Arrives at a barrier (`mbarrier.arrive`)";
  let description = [{
    With `rank`, the barrier is that of another block of the cluster. With `bytes`, the
    phase also waits until TMA has written that many. With `afterCopies`, the thread
    goes on, and arrives once its `rlx_gpu.copy` ops have landed.
  }];
  let arguments = (ins RlxGpu_Shared:$barrier, Optional<I32>:$rank,
                       DefaultValuedOptionalAttr<Count, "0">:$bytes, UnitAttr:$afterCopies);
  let hasVerifier = 1;
}

def RlxGpu_MbarrierWaitOp : RlxGpu_Op<"mbarrier_wait", [Ordering]> {
  let summary = "Waits until the phase of this parity is complete (`mbarrier.try_wait`)";
  let description = [{
    On a new barrier, parity 1 counts as complete.
  }];
  let arguments = (ins RlxGpu_Shared:$barrier, I32:$parity);
}

// The tensor memory accelerator

def RlxGpu_TensorMapAttr : AttrDef<RlxGpu_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "An argument of a kernel that is a tensor map";
  let description = [{
    A kernel lists these under `rlx_gpu.tensor_maps`. The argument is a `!llvm.ptr`, and
    its launch names the buffer, which is a row-major matrix. TMA moves one box of it at
    a time. A row of the box has 16, 32, 64 or 128 bytes, and is swizzled as a shared
    tile is.

    Example: `#rlx_gpu.tensor_map<argument = 1, elementBytes = 2, columns = 4096,
    boxRows = 128, boxColumns = 64>`.
  }];
  let parameters = (ins "int64_t":$argument, "int64_t":$elementBytes, "int64_t":$columns,
                        "int64_t":$boxRows, "int64_t":$boxColumns);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def RlxGpu_TensorMap : RlxGpu_Pointer<"0u", "tensor map">;

def RlxGpu_TmaLoadOp : RlxGpu_Op<"tma_load", [Ordering]> {
  let summary = "Starts to copy a box to shared memory (`cp.async.bulk.tensor`)";
  let description = [{
    What lies outside the matrix reads as zero. The bytes count towards `barrier`. With
    several `blocks`, the box and the count go to that many blocks of the cluster.
  }];
  let arguments = (ins RlxGpu_Shared:$target, RlxGpu_TensorMap:$map, I32:$row, I32:$column,
                       RlxGpu_Shared:$barrier,
                       DefaultValuedOptionalAttr<
                           ConfinedAttr<I32Attr, [IntPositive, IntMaxValue<8>]>, "1">:$blocks);
}

def RlxGpu_TmaStoreOp : RlxGpu_Op<"tma_store", [Ordering]> {
  let summary = "Starts to copy a box from shared memory, as a group of its own";
  let arguments = (ins RlxGpu_Shared:$source, RlxGpu_TensorMap:$map, I32:$row, I32:$column);
}

def RlxGpu_TmaStoreWaitOp : RlxGpu_Op<"tma_store_wait", [Ordering]> {
  let summary = "Waits until all but the thread's last `pending` stores have read their boxes";
  let arguments = (ins Count:$pending);
}

def RlxGpu_ProxyFenceOp : RlxGpu_Op<"proxy_fence", [Ordering]> {
  let summary = "Shows what threads wrote to shared memory to TMA and `wgmma` (`fence.proxy.async`)";
}

def RlxGpu_StoreTransposedOp : RlxGpu_Op<"store_transposed",
    [MemoryEffects<[MemWrite, MemWrite<RlxGpu_Warp>]>]> {
  let summary = "Stores four 8 x 8 matrices of 16-bit values, transposed (`stmatrix`)";
  let arguments = (ins RlxGpu_Shared:$address, FixedVectorOfLengthAndType<[4], [I32]>:$words);
}

// Products of a warpgroup

def RlxGpu_WgmmaOp : RlxGpu_Op<"wgmma", [Ordering]> {
  let summary = "Starts the product of 64 x k and n x k values (`wgmma.mma_async`)";
  let description = [{
    k is 32 bytes of `element`, and each thread has n / 2 of the sums. Without `sums`,
    they start at zero. The result may go only to another `wgmma`, or to a `pin` that
    follows the `wgmma_wait` for it.

    An operand in shared memory starts at its offset in a tile with swizzled rows of 128
    bytes, which is aligned to 1024 bytes. `a` may be in registers instead. If
    `panelBytes` is set, the rows of `b` run along n, and each further 64 columns lie
    that many bytes on.
  }];
  let arguments = (ins AnyTypeOf<[RlxGpu_Shared, FixedVectorOfLengthAndType<[4], [I32]>]>:$a,
                       RlxGpu_Shared:$b, Optional<FixedVectorOfRankAndType<[1], [F32]>>:$sums,
                       TypeAttrOf<AnyTypeOf<[BF16, F16, F8E4M3FN]>>:$element,
                       Count:$aOffset, Count:$bOffset,
                       DefaultValuedOptionalAttr<Count, "0">:$panelBytes);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$result);
  let hasVerifier = 1;
}

def RlxGpu_WgmmaFenceOp : RlxGpu_Op<"wgmma_fence", [Ordering]> {
  let summary = "Orders the warp's use of registers before the next `wgmma` (`wgmma.fence`)";
}

def RlxGpu_WgmmaCommitOp : RlxGpu_Op<"wgmma_commit", [Ordering]> {
  let summary = "Groups the products that the warp started since its last commit";
}

def RlxGpu_WgmmaWaitOp : RlxGpu_Op<"wgmma_wait", [Ordering]> {
  let summary = "Waits for all but the warp's last `pending` groups of products";
  let arguments = (ins Count:$pending);
}

def RlxGpu_PinOp : RlxGpu_Op<"pin", [Ordering, AllTypesMatch<["value", "result"]>]> {
  let summary = "Keeps the compiler from moving work on registers across a fence or a wait";
  let arguments = (ins FixedVectorOfRankAndType<[1], [F32, I32]>:$value);
  let results = (outs FixedVectorOfRankAndType<[1], [F32, I32]>:$result);
}
