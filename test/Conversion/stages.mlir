// Each stage of rlx-lower, for each vendor.

// DEFINE: %{run} = modes=prefill prefill-rows=32 variant=attention_wmma
// DEFINE: %{tiles} = --rlx-gpu-lower-tiles
// RUN: rlx-opt %s --rlx-lower='%{run} device=sm_90 stop-after=kernels' -o %t.nvidia
// RUN: rlx-opt %s --rlx-lower='%{run} device=gfx942 stop-after=kernels' -o %t.cdna
// RUN: rlx-opt %s --rlx-lower='%{run} device=gfx1100 stop-after=kernels' -o %t.rdna
// RUN: rlx-opt %s --rlx-lower='%{run} device=metal-m4 stop-after=kernels' -o %t.metal

// RUN: FileCheck %s --check-prefix=KERNELS -DARCH=sm_90 -DSIDE=16 -DSWIZZLE=128 < %t.nvidia
// RUN: FileCheck %s --check-prefix=KERNELS -DARCH=gfx942 -DSIDE=16 -DSWIZZLE=128 < %t.cdna
// RUN: FileCheck %s --check-prefix=KERNELS -DARCH=metal-m4 -DSIDE=8 -DSWIZZLE=0 < %t.metal
// KERNELS:      gpu.module @[[NAME:attention_wmma_bf16_bf16_32x4x64]] attributes {rlx_gpu.arch = "[[ARCH]]"}
// KERNELS-NEXT:   func.func @[[NAME]]({{.*}}) attributes {gpu.kernel, {{.*}}rlx_gpu.threads =
// KERNELS-NOT:    offset =
// KERNELS:        rlx_gpu.load_tile {{.*}}x64xbf16, swizzle = [[SWIZZLE]]> -> !rlx_gpu.register_tile<[[SIDE]]x64xbf16, input>
// KERNELS:        rlx_gpu.multiply_tiles
// KERNELS:        rlx_gpu.reduce_rows max
// KERNELS:        rlx_gpu.convert_tile
// KERNELS:      func.func @main() attributes {rlx_gpu.step =
// KERNELS:        %[[Q:.*]] = rlx_gpu.buffer input "arg0" [32, 256] of "bf16" bytes 16384
// KERNELS:        rlx_gpu.buffer cache "arg1.keys" [32, 128] of "bf16" bytes 8192
// KERNELS:        %[[OUT:.*]] = rlx_gpu.buffer output
// KERNELS:        gpu.launch_func @[[NAME]]::@[[NAME]] {{.*}} args(%[[Q]] : {{.*}}, %[[OUT]] : !llvm.ptr<1>)
// KERNELS-NEXT:   rlx_gpu.results %[[OUT]]

// On NVIDIA and AMD, scores and probabilities never reach shared memory, and a tile of keys takes one barrier.
// RUN: rlx-opt %t.nvidia %{tiles} | FileCheck %s --check-prefixes=REGISTERS,ASYNC --implicit-check-not=_tile
// RUN: rlx-opt %t.cdna %{tiles} | FileCheck %s --check-prefix=REGISTERS --implicit-check-not=_tile
// RUN: rlx-opt %t.rdna %{tiles} | FileCheck %s --check-prefix=REGISTERS --implicit-check-not=_tile
// REGISTERS:      name = "V"
// REGISTERS:      rlx_gpu.phase {name = "mainloop"
// REGISTERS-NOT:  rlx_gpu.barrier
// ASYNC:          rlx_gpu.wait
// REGISTERS:      rlx_gpu.barrier
// REGISTERS-NOT:  rlx_gpu.barrier
// ASYNC-COUNT-2:  rlx_gpu.copy
// REGISTERS:      label = "S = Q K^T"
// REGISTERS-NOT:  {{rlx_gpu.(barrier|shared|store)}}
// REGISTERS:      } {rlx_gpu.mainloop}

// RUN: rlx-opt %t.metal %{tiles} | FileCheck %s --check-prefix=OPAQUE --implicit-check-not=_tile --implicit-check-not=pack
// OPAQUE: label = "Online softmax"
// OPAQUE: rlx_gpu.shared {{.*}}name = "sums"
// OPAQUE: rlx_gpu.store_fragment
// OPAQUE: rlx_gpu.shared {{.*}}name = "input"
// OPAQUE: rlx_gpu.scale_rows

// Q is 64 rows of 128 bytes, K and V are two stages of 32 such rows, and O is 64 rows of 72 floats. Only K and V are
// live together.
// RUN: rlx-opt %t.nvidia %{tiles} --rlx-gpu-allocate-shared | FileCheck %s --check-prefix=SHARED
// RUN: rlx-opt %t.cdna %{tiles} --rlx-gpu-allocate-shared | FileCheck %s --check-prefix=SHARED
// SHARED: rlx_gpu.shared_bytes = 18432
// SHARED: bytes = 8192 : i64, name = "Q", stages
// SHARED: bytes = 8192 : i64, name = "K", stages = 2
// SHARED: bytes = 8192 : i64, name = "V", offset = 8192 : i64, stages = 2
// SHARED: bytes = 18432 : i64, name = "O", stages

// DEFINE: %{llvm} = FileCheck %s --implicit-check-not=call_intrinsic --implicit-check-not=rlx_gpu.load
// RUN: rlx-opt %t.nvidia --rlx-lower=stop-after=llvm | %{llvm} --check-prefix=NVVM
// NVVM-DAG: nvvm.read.ptx.sreg.tid.x
// NVVM-DAG: nvvm.cp.async.shared.global
// NVVM-DAG: nvvm.cp.async.wait.group 0
// NVVM-DAG: nvvm.barrier0
// NVVM-DAG: nvvm.ldmatrix
// NVVM-DAG: nvvm.mma.sync
// NVVM-DAG: nvvm.shfl.sync
// NVVM-DAG: llvm.mlir.global internal @shared() {{.*}} !llvm.array<18432 x i8>
// RUN: rlx-opt %t.cdna --rlx-lower=stop-after=llvm | %{llvm} --check-prefixes=ROCDL,MFMA
// RUN: rlx-opt %t.rdna --rlx-lower=stop-after=llvm | %{llvm} --check-prefixes=ROCDL,WMMA
// ROCDL-DAG: rocdl.workitem.id.x
// ROCDL-DAG: rocdl.s.barrier
// ROCDL-DAG: rocdl.ds_bpermute
// MFMA-DAG:  rocdl.mfma.f32.16x16x16bf16.1k
// WMMA-DAG:  rocdl.wmma.f32.16x16x16.bf16
// RUN: rlx-opt %t.metal --rlx-lower=stop-after=llvm | FileCheck %s --check-prefix=SOURCE
// SOURCE: func.func {{.*}}rlx_gpu.shared_bytes
// SOURCE: rlx_gpu.multiply

// RUN: rlx-opt %t.nvidia --rlx-lower | rlx-opt | FileCheck %s --check-prefixes=BINARY,PTX
// RUN: rlx-opt %t.cdna --rlx-lower | rlx-opt | FileCheck %s --check-prefixes=BINARY,HSACO
// RUN: rlx-opt %t.metal --rlx-lower | rlx-opt | FileCheck %s --check-prefixes=BINARY,MSL
// BINARY:     gpu.binary @attention_wmma_bf16_bf16_32x4x64
// PTX-SAME:   #nvvm.target<O = 3, chip = "sm_90", features = "+ptx80">{{.*}}.entry attention_wmma
// HSACO-SAME: #rocdl.target<O = 3, chip = "gfx942"{{.*}}"\7FELF
// MSL-SAME:   #rlx_gpu.metal_target<"metal-m4">{{.*}}kernel void attention_wmma
// BINARY:     func.func @main(%[[Q:[^:]*]]: !llvm.ptr<1> {rlx_gpu.buffer = {bytes = 16384 : i64, {{[^}]*}}name = "arg0"
// BINARY-NOT: rlx_gpu.buffer input
// BINARY:     gpu.launch_func
// MSL-SAME:   dynamic_shared_memory_size
// BINARY-SAME: args(%[[Q]] :

// The pipeline is those passes, and shows its stages.
// RUN: rlx-opt %s --convert-rlx-to-gpu='%{run}' %{tiles} --rlx-gpu-allocate-shared --convert-rlx-gpu-to-llvm \
// RUN:   --rlx-gpu-to-binary --rlx-gpu-lower-buffers -o %t.apart
// RUN: rlx-opt %s --rlx-lower='%{run}' -o %t.together --mlir-print-ir-after-all 2> %t.log
// RUN: cmp %t.apart %t.together
// RUN: FileCheck %s --check-prefix=DUMPS < %t.log
// DUMPS: IR Dump After {{.*}}(convert-rlx-to-gpu)
// DUMPS: IR Dump After {{.*}}(rlx-gpu-lower-tiles)
// DUMPS: IR Dump After {{.*}}(rlx-gpu-allocate-shared)
// DUMPS: IR Dump After {{.*}}(convert-rlx-gpu-to-llvm)
// DUMPS: IR Dump After {{.*}}(rlx-gpu-to-binary)
// DUMPS: IR Dump After {{.*}}(rlx-gpu-lower-buffers)

// A bundle is a translation of them.
// RUN: rm -rf %t.a %t.b
// RUN: rlx-opt %s -o /dev/null --rlx-compile='%{run} output=%t.a'
// RUN: rlx-opt %s -o /dev/null --rlx-lower='%{run} stop-after=kernels' --rlx-compile=output=%t.b
// RUN: diff -r %t.a %t.b

!cache = !rlx.kv_cache<heads = 2, dim = 64, bf16>
func.func @main(%q: tensor<?x256xbf16>, %kv: !cache, %batch: !rlx.batch) -> tensor<?x256xbf16> {
  %out = rlx.attention %q, %kv, %batch : (tensor<?x256xbf16>, !cache, !rlx.batch) -> tensor<?x256xbf16>
  return %out : tensor<?x256xbf16>
}
