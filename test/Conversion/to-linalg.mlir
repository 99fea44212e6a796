// The result needs only upstream tools.
// RUN: rlx-opt %s --convert-rlx-to-linalg -o %t.mlir
// RUN: FileCheck %s --implicit-check-not=rlx. < %t.mlir
// RUN: mlir-opt %t.mlir --one-shot-bufferize=bufferize-function-boundaries --convert-linalg-to-loops \
// RUN:   --expand-strided-metadata --lower-affine --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --shared-libs=%llvm-libs/libmlir_c_runner_utils.so --entry-point-result=void \
// RUN:   | FileCheck %s --check-prefix=RUNS

// CHECK-LABEL: func.func @arguments(
// CHECK-SAME: %arg0: tensor<?x64xbf16> {test.kept},
// CHECK-SAME: %arg1: tensor<?x?x2x8xf32>, %arg2: tensor<?x?x2x8xf32>,
// CHECK-SAME: %arg3: tensor<?xi32>, %arg4: tensor<?xi32>, %arg5: tensor<?xi32>,
// CHECK-SAME: %arg6: tensor<16x32xi8> {ml_program.identifier = "w"},
// CHECK-SAME: %arg7: tensor<16x4xi8> {ml_program.identifier = "w#1"},
// CHECK-SAME: %arg8: tensor<16xf32> {ml_program.identifier = "w#2"})
// CHECK: linalg.matmul
!kv = !rlx.kv_cache<heads = 2, dim = 8, fp8>
!w = !rlx.weight<16x64, nvfp4<group = 16>>
func.func @arguments(%x: tensor<?x64xbf16> {test.kept}, %cache: !kv, %batch: !rlx.batch) -> !kv {
  %w = rlx.param "w" : !w
  %k = rlx.linear %x, %w {site = #rlx.site<"attn.k">} : (tensor<?x64xbf16>, !w) -> tensor<?x16xbf16>
  %next = rlx.cache_write %cache, %k, %k, %batch : !kv, tensor<?x16xbf16>, tensor<?x16xbf16>
  return %next : !kv
}

// This is the second of two ranks, and the first adds 1 to each sum.
!t = tensor<2x2xf32>
func.func private @rlx_tensor_rank() -> index {
  %one = arith.constant 1 : index
  return %one : index
}
func.func private @rlx_expert_rank() -> index {
  %one = arith.constant 1 : index
  return %one : index
}
func.func private @rlx_all_reduce_2_2x2xf32(%x: !t) -> !t {
  %ones = arith.constant dense<1.0> : !t
  %sum = rlx.add %x, %ones : !t
  return %sum : !t
}

func.func private @printF32(f32)
func.func private @printComma()
func.func @print(%x: !t) {
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 2 {
      %element = tensor.extract %x[%i, %j] : !t
      func.call @printF32(%element) : (f32) -> ()
      func.call @printComma() : () -> ()
    }
  }
  return
}

// Tokens 2 and 3 are here, so the rows are (1, 1) and (4, 5). Only the second row's expert is here, and swaps them.
// RUNS: 1, 1, 4, 5, 0, 0, 5, 4,
func.func @main() {
  %tokens = arith.constant dense<[0, 3]> : tensor<2xi32>
  %table = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
  %part = rlx.embed %tokens, %table {ranks = 2} : (tensor<2xi32>, !t) -> !t
  %rows = rlx.all_reduce %part {ranks = 2} : !t
  call @print(%rows) : (!t) -> ()
  %swap = arith.constant dense<[[[0.0, 1.0], [1.0, 0.0]]]> : tensor<1x2x2xf32>
  %ids = arith.constant dense<[[0], [1]]> : tensor<2x1xi32>
  %chosen = rlx.expert_linear %rows, %swap, %ids {ranks = 2} : (!t, tensor<1x2x2xf32>, tensor<2x1xi32>) -> tensor<2x1x2xf32>
  %blended = rlx.blend %chosen : (tensor<2x1x2xf32>) -> !t
  call @print(%blended) : (!t) -> ()
  return
}
