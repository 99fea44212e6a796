// RUN: rlx-opt %s %cones"target=mlp" 2> %t.err | %show fusions sites count saved_bytes saved_us location | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t.err

// Each of the three values between four ops is written and read: 3 x 2 x 128 bytes a layer, and three launches.
// CHECK:      begin
// CHECK-NEXT: [zero, matmul, bias, tanh] | 2 | 1536 | 601.536 | fusions-linalg.mlir:[[#@LINE+11]]:8;
// CHECK-NEXT: end
// REMARK: remark: fusing zero + matmul + bias + tanh would save about 601.5 us per step; it occurs 2 times
!t = tensor<4x8xf32>
!w = tensor<8x8xf32>
func.func @mlp(%x: !t, %w: !w, %b: !t, %c: !t) -> !t {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : !t
  %0 = linalg.fill ins(%zero : f32) outs(%e : !t) -> !t loc("zero"("dir/fusions-linalg.mlir":17:8))
  %1 = linalg.matmul ins(%x, %w : !t, !w) outs(%0 : !t) -> !t loc("matmul")
  %2 = linalg.add ins(%1, %b : !t, !t) outs(%e : !t) -> !t loc("bias")
  %3 = linalg.tanh ins(%2 : !t) outs(%e : !t) -> !t loc("tanh")
  %4 = linalg.fill ins(%zero : f32) outs(%e : !t) -> !t
  %5 = linalg.matmul ins(%3, %w : !t, !w) outs(%4 : !t) -> !t
  %6 = linalg.add ins(%c, %5 : !t, !t) outs(%e : !t) -> !t
  %7 = linalg.tanh ins(%6 : !t) outs(%e : !t) -> !t
  return %7 : !t
}

// RUN: rlx-opt %s %venn"target=mlp" | %show sites site op bytes flops | FileCheck %s --check-prefix=COST
// An output is read only if the body uses it.
// COST-DAG: matmul | linalg.matmul | [[#128 + 256 + 128 + 128]] | [[#mul(64, 8)]];
// COST-DAG: bias | linalg.add | 384 | 0;
// COST-DAG: zero | linalg.fill | 128 | 0;

// RUN: rlx-opt %s %cones"target=reductions min-count=1" | %show fusions sites | FileCheck %s --check-prefix=ROWS
// Neither a sum over rows, nor a transpose or a weight after its producer, nor a long row after a matmul.
// ROWS:      begin
// ROWS-NEXT: [exp, row_sum];
// ROWS-NEXT: end
!long = tensor<4x1024xf32>
func.func @reductions(%x: !t, %w: !w, %wide: tensor<8x1024xf32>, %rows: tensor<4xf32>, %columns: tensor<8xf32>,
                      %turned: tensor<8x4xf32>, %long: !long) -> (tensor<4xf32>, tensor<8xf32>, tensor<8x4xf32>, !t, !long) {
  %0 = math.exp %x : !t loc("exp")
  %1 = linalg.reduce { arith.addf } ins(%0 : !t) outs(%rows : tensor<4xf32>) dimensions = [1] loc("row_sum")
  %2 = linalg.reduce { arith.addf } ins(%0 : !t) outs(%columns : tensor<8xf32>) dimensions = [0]
  %3 = linalg.transpose ins(%0 : !t) outs(%turned : tensor<8x4xf32>) permutation = [1, 0]
  %4 = math.exp %w : !w
  %y = rlx.opaque "other"(%x) : (!t) -> !t
  %5 = linalg.matmul ins(%y, %4 : !t, !w) outs(%x : !t) -> !t
  %6 = linalg.matmul ins(%x, %wide : !t, tensor<8x1024xf32>) outs(%long : !long) -> !long
  %7 = linalg.softmax dimension(1) ins(%6 : !long) outs(%long : !long) -> !long
  return %1, %2, %3, %5, %7 : tensor<4xf32>, tensor<8xf32>, tensor<8x4xf32>, !t, !long
}

// RUN: rlx-opt %s %cones"target=exported min-count=1" > %t.json
// RUN: %show fusions sites < %t.json | FileCheck %s --check-prefix=EXPORTED
// RUN: %show patterns hint sites < %t.json | FileCheck %s --check-prefix=HINT
// RUN: rlx-opt %s %venn"target=exported" | %show runs rows | FileCheck %s --check-prefix=ROW
// Front ends index a dimension of 1 with 0. A sum of squares is no anchor, and a transposed weight has no rows.
// EXPORTED: [squares, normed, matmul, residual];
// HINT: residual_linear | [7];
// ROW: {{^}}1;
!row = tensor<1x8xf32>
#first = affine_map<(i, j) -> (0, j)>
func.func @exported(%x: !row, %w: !w, %sum: tensor<1xf32>) -> !row {
  %turned = linalg.transpose ins(%w : !w) outs(%w : !w) permutation = [1, 0]
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
                       iterator_types = ["parallel", "reduction"]} ins(%x, %x : !row, !row) outs(%sum : tensor<1xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %p, %c : f32
    linalg.yield %s : f32
  } -> tensor<1xf32> loc("squares")
  %1 = linalg.generic {indexing_maps = [#first, affine_map<(i, j) -> (0)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]} ins(%x, %0 : !row, tensor<1xf32>) outs(%x : !row) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %q = arith.divf %a, %b : f32
    linalg.yield %q : f32
  } -> !row loc("normed")
  %2 = linalg.matmul ins(%1, %turned : !row, !w) outs(%x : !row) -> !row loc("matmul")
  %3 = linalg.add ins(%x, %2 : !row, !row) outs(%x : !row) -> !row loc("residual")
  return %3 : !row
}
