// What front ends other than torch-mlir write: named ops, fused bodies and dynamic rows.
// RUN: rlx-opt %s --rlx-raise | FileCheck %s

#id = affine_map<(r, c) -> (r, c)>
#row = affine_map<(r, c) -> (r)>
#column = affine_map<(r, c) -> (c)>
!rows = tensor<?x8xf32>

// CHECK-LABEL: @bias_as_start
// CHECK-NEXT: rlx.linear %arg0, %arg1 bias %arg2 {transposed}
// CHECK-NEXT: return
func.func @bias_as_start(%x: !rows, %w: tensor<8x8xf32>, %b: tensor<8xf32>) -> !rows {
  %start = linalg.broadcast ins(%b : tensor<8xf32>) outs(%x : !rows) dimensions = [0]
  %0 = linalg.matmul ins(%x, %w : !rows, tensor<8x8xf32>) outs(%start : !rows) -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @accumulates
// CHECK-NEXT: linalg.matmul
func.func @accumulates(%x: !rows, %w: tensor<8x8xf32>) -> !rows {
  %0 = linalg.matmul ins(%x, %w : !rows, tensor<8x8xf32>) outs(%x : !rows) -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @fused_norm
// CHECK-NEXT: rlx.norm rms %arg0, %arg1 {epsilon = 2.500000e-01
// CHECK-NEXT: return
func.func @fused_norm(%x: !rows, %w: tensor<8xf32>, %scratch: tensor<?xf32>) -> !rows {
  %zero = arith.constant 0.0 : f32
  %eighth = arith.constant 0.125 : f32
  %epsilon = arith.constant 0.25 : f32
  %start = linalg.fill ins(%zero : f32) outs(%scratch : tensor<?xf32>) -> tensor<?xf32>
  %sums = linalg.reduce ins(%x : !rows) outs(%start : tensor<?xf32>) dimensions = [1] (%in: f32, %sum: f32) {
    %square = arith.mulf %in, %in : f32
    %next = arith.addf %sum, %square : f32
    linalg.yield %next : f32
  }
  %0 = linalg.generic {indexing_maps = [#id, #row, #column, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums, %w : !rows, tensor<?xf32>, tensor<8xf32>) outs(%x : !rows) {
  ^bb0(%in: f32, %sum: f32, %weight: f32, %out: f32):
    %mean = arith.mulf %eighth, %sum : f32
    %spread = arith.addf %epsilon, %mean : f32
    %root = math.sqrt %spread : f32
    %weighted = arith.mulf %weight, %in : f32
    %normed = arith.divf %weighted, %root : f32
    linalg.yield %normed : f32
  } -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @fused_gate
// CHECK-NEXT: rlx.activation silu %arg0 times %arg1
// CHECK-NEXT: return
func.func @fused_gate(%gate: !rows, %up: !rows) -> !rows {
  %one = arith.constant 1.0 : f32
  %0 = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%gate, %up : !rows, !rows) outs(%up : !rows) {
  ^bb0(%g: f32, %u: f32, %out: f32):
    %minus = arith.negf %g : f32
    %power = math.exp %minus : f32
    %below = arith.addf %one, %power : f32
    %silu = arith.divf %g, %below : f32
    %gated = arith.mulf %u, %silu : f32
    linalg.yield %gated : f32
  } -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @relu6
// CHECK-NOT: rlx.
func.func @relu6(%x: !rows) -> !rows {
  %zero = arith.constant 0.0 : f32
  %six = arith.constant 6.0 : f32
  %0 = linalg.generic {indexing_maps = [#id], iterator_types = ["parallel", "parallel"]} outs(%x : !rows) {
  ^bb0(%in: f32):
    %low = arith.maximumf %in, %zero : f32
    %high = arith.minimumf %low, %six : f32
    linalg.yield %high : f32
  } -> !rows
  return %0 : !rows
}

// CHECK-LABEL: @named_softmax
// CHECK-NOT: matmul
// CHECK: rlx.dense_attention {{.*}} {scale = 1.000000e+00 : f64} : (tensor<3x1x4x8xf32>, tensor<3x1x6x8xf32>, tensor<3x1x6x8xf32>)
// CHECK-NOT: matmul
func.func @named_softmax(%q: tensor<3x4x8xf32>, %k: tensor<3x8x6xf32>, %v: tensor<3x6x8xf32>) -> tensor<3x4x8xf32> {
  %none = arith.constant dense<0.0> : tensor<3x4x6xf32>
  %start = arith.constant dense<0.0> : tensor<3x4x8xf32>
  %scores = linalg.batch_matmul ins(%q, %k : tensor<3x4x8xf32>, tensor<3x8x6xf32>)
      outs(%none : tensor<3x4x6xf32>) -> tensor<3x4x6xf32>
  %shares = linalg.softmax dimension(2) ins(%scores : tensor<3x4x6xf32>) outs(%none : tensor<3x4x6xf32>) -> tensor<3x4x6xf32>
  %0 = linalg.batch_matmul ins(%shares, %v : tensor<3x4x6xf32>, tensor<3x6x8xf32>)
      outs(%start : tensor<3x4x8xf32>) -> tensor<3x4x8xf32>
  return %0 : tensor<3x4x8xf32>
}
