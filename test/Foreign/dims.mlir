// 2 x 3 x 5 x 7 FLOPs, however the sizes are given.
// RUN: rlx-opt %s %venn"dims=3,5,5,7" | %show sites op flops | FileCheck %s
// RUN: rlx-opt %s %venn"dims=3x5,5x7" | %show sites op flops | FileCheck %s
// CHECK: linalg.matmul | 210;
// RUN: rlx-opt %s %venn"dims=4" | %show sites op flops | FileCheck %s --check-prefix=ALL
// ALL: linalg.matmul | 128;

// A report leaves the IR as it is, and the pass does not.
// RUN: rlx-opt %s --rlx-dispatch-report="dims=3x5,5x7 cache=/dev/null output=- format=json" | FileCheck %s --check-prefix=KEPT
// KEPT: "shape": [3, 5, 7]
// KEPT: @main(%arg0: tensor<?x?xf32>
// RUN: rlx-opt %s --rlx-bind-dims=dims=3x5,5x7 | FileCheck %s --check-prefix=BOUND
// BOUND: @main(%arg0: tensor<3x5xf32>, %arg1: tensor<5x7xf32>) -> tensor<3x7xf32>
// RUN: rm -rf %t && rlx-opt %s -o /dev/null --rlx-compile="target=product dims=16 cache=/dev/null output=%t"
// RUN: FileCheck %s --check-prefix=COMPILED < %t/bundle.json
// COMPILED: "flops": 8192

// RUN: not rlx-opt %s %venn"" 2>&1 | FileCheck %s --check-prefix=UNBOUND
// UNBOUND: error: cannot size tensor<?x?xf32>: only its first dimension may be dynamic; give the other sizes with the option dims
// RUN: rlx-opt %s --rlx-raise 2>&1 | FileCheck %s --check-prefix=UNRAISED
// UNRAISED: warning: ops on {{.*}} are not raised
// RUN: not rlx-opt %s %venn"dims=3,5" 2>&1 | FileCheck %s --check-prefix=FEW
// RUN: not rlx-opt %s %venn"dims=3x5x2,5x7" 2>&1 | FileCheck %s --check-prefix=FEW
// FEW: error: option 'dims': give one size for all dynamic dimensions, one for each of the 4, or a shape for each of: tensor<?x?xf32>, tensor<?x?xf32>
// RUN: not rlx-opt %s %venn"dims=0" 2>&1 | FileCheck %s --check-prefix=ZERO
// ZERO: error: option 'dims': expected a size from 1 to 16777216, or a shape such as 2x128x64, found '0'
// RUN: not rlx-opt %examples/llama-3.1-8b %venn"dims=4" 2>&1 | FileCheck %s --check-prefix=MODEL
// MODEL: error: option 'dims': @{{.*}} takes a batch, so the option rows gives its size

// RUN: not rlx-opt %s %venn"dims=3x5,6x7" 2>&1 | FileCheck %s --check-prefix=CLASH
func.func @main(%x: tensor<?x?xf32>, %w: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %n = tensor.dim %w, %c1 : tensor<?x?xf32>
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  // CLASH: dims.mlir:[[#@LINE+1]]:8: error: the sizes in dims do not suit this op
  %0 = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<?x?xf32>) outs(%start : tensor<?x?xf32>) -> tensor<?x?xf32>
  %1 = math.tanh %0 : tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}

func.func @product(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %0 = linalg.matmul ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}

// 6 rows of 8 by 8 x 4, after an addition of 48 values.
// RUN: rlx-opt %s %venn"target=tosa dims=2,3" | %show sites op bytes flops | FileCheck %s --check-prefix=TOSA
// TOSA-DAG: tosa.add | 576 | 0;
// TOSA-DAG: tosa.matmul | 416 | 384;
func.func @tosa(%x: tensor<?x?x8xf32>, %w: tensor<1x8x4xf32>, %zero: tensor<1xf32>) -> tensor<1x?x4xf32> {
  %0 = tosa.add %x, %x : (tensor<?x?x8xf32>, tensor<?x?x8xf32>) -> tensor<?x?x8xf32>
  %shape = tosa.const_shape {values = dense<[1, -1, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %1 = tosa.reshape %0, %shape : (tensor<?x?x8xf32>, !tosa.shape<3>) -> tensor<1x?x8xf32>
  %2 = tosa.matmul %1, %w, %zero, %zero
      : (tensor<1x?x8xf32>, tensor<1x8x4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x?x4xf32>
  return %2 : tensor<1x?x4xf32>
}

// RUN: not rlx-opt %s %venn"target=open dims=2" 2>&1 | FileCheck %s --check-prefix=OPEN
func.func @open(%x: tensor<?xf32>) -> tensor<?xf32> {
  // OPEN: dims.mlir:[[#@LINE+1]]:8: error: dims does not determine the tensor<?xf32> of rlx.opaque
  %0 = rlx.opaque "unique"(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}
