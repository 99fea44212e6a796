// RUN: rlx-opt %s %venn"target=structured remarks=false" | %show sites site bytes flops | sort | FileCheck %s
// RUN: rlx-opt %s %venn"target=tosa" 2> %t.err > %t.json
// RUN: %show sites site bytes flops < %t.json | sort | FileCheck %s --check-prefix=TOSA
// RUN: %show unpriced op count < %t.json | FileCheck %s --check-prefix=UNPRICED
// RUN: FileCheck %s --check-prefix=REMARK < %t.err
// RUN: rlx-opt %s %venn"target=rows modes=multi_seq rows=5" | %show sites site rows flops | FileCheck %s --check-prefix=ROWS

func.func @structured(%x: tensor<4x8xi8>, %w: tensor<8x16xi8>, %acc: tensor<4x16xi32>, %zero: i32,
                      %image: tensor<1x4x4x2xf32>, %table: tensor<100x8xf32>, %ids: tensor<4xindex>) {
  // 32 + 128 + 2 x 256 bytes; 2 x 4 x 8 x 16 FLOPs.
  // CHECK: a_quantized | 672 | 1024;
  %0 = linalg.quantized_matmul ins(%x, %w, %zero, %zero : tensor<4x8xi8>, tensor<8x16xi8>, i32, i32)
      outs(%acc : tensor<4x16xi32>) -> tensor<4x16xi32> loc("a_quantized")

  // Pooling has the loops of a convolution, but no products, and does not read its window: 128 + 2 x 32 bytes.
  // CHECK-NEXT: b_pool | 192 | 0;
  %window = tensor.empty() : tensor<2x2xf32>
  %pooled = tensor.empty() : tensor<1x2x2x2xf32>
  %1 = linalg.pooling_nhwc_sum {strides = dense<2> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}
      ins(%image, %window : tensor<1x4x4x2xf32>, tensor<2x2xf32>)
      outs(%pooled : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32> loc("b_pool")

  // Four rows of the table are read and written, and four ids of 8 bytes read.
  // CHECK: c_embed | 288 | 0;
  %rows = tensor.empty() : tensor<4x8xf32>
  %2 = linalg.generic {indexing_maps = [affine_map<(r, c) -> (r)>, affine_map<(r, c) -> (r, c)>],
                       iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<4xindex>) outs(%rows : tensor<4x8xf32>) {
  ^bb0(%id: index, %out: f32):
    %column = linalg.index 1 : index
    %value = tensor.extract %table[%id, %column] : tensor<100x8xf32>
    linalg.yield %value : f32
  } -> tensor<4x8xf32> loc("c_embed")

  // CHECK-NEXT: d_insert | 256 | 0;
  %3 = tensor.insert_slice %2 into %table[7, 0] [4, 8] [1, 1] : tensor<4x8xf32> into tensor<100x8xf32> loc("d_insert")
  return
}

!zero = tensor<1xf32>
func.func @tosa(%x: tensor<1x4x4x2xf32>, %filter: tensor<3x2x2x2xf32>, %bias: tensor<3xf32>, %zero: !zero,
                %a: tensor<2x4x8xf32>, %b: tensor<2x8x4xf32>) {
  // Each of 32 inputs meets 3 x 2 x 2 weights. 128 + 96 + 12 + 8 + 300 bytes.
  // TOSA: a_deconv | 544 | 768;
  %0 = tosa.transpose_conv2d %x, %filter, %bias, %zero, %zero
      {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
      : (tensor<1x4x4x2xf32>, tensor<3x2x2x2xf32>, tensor<3xf32>, !zero, !zero) -> tensor<1x5x5x3xf32> loc("a_deconv")
  // TOSA-NEXT: b_batched | 640 | 512;
  %1 = tosa.matmul %a, %b, %zero, %zero
      : (tensor<2x4x8xf32>, tensor<2x8x4xf32>, !zero, !zero) -> tensor<2x4x4xf32> loc("b_batched")

  // UNPRICED:      begin
  // UNPRICED-NEXT: tosa.rfft2d | 2;
  // UNPRICED-NEXT: end
  // REMARK-DAG: cost.mlir:[[#@LINE+1]]:10: remark: tosa.rfft2d is not in the manifest of vllm-cuda
  %2:2 = tosa.rfft2d %a : (tensor<2x4x8xf32>) -> (tensor<2x4x5xf32>, tensor<2x4x5xf32>)
  %3:2 = tosa.rfft2d %b : (tensor<2x8x4xf32>) -> (tensor<2x8x3xf32>, tensor<2x8x3xf32>)
  return
}

// Five sequences of 12 tokens make 60 rows, whether by a reshape or by arithmetic: 2 x 60 x 8 x 16 FLOPs.
// ROWS-DAG: product | 60 | 15360;
// ROWS-DAG: fill | 60 | 0;
func.func @rows(%x: tensor<?x12x8xf32>, %w: tensor<8x16xf32>, %zero: f32) -> tensor<?x16xf32> {
  %c0 = arith.constant 0 : index
  %c12 = arith.constant 12 : index
  %batch = tensor.dim %x, %c0 : tensor<?x12x8xf32>
  %rows = arith.muli %batch, %c12 : index
  %empty = tensor.empty(%rows) : tensor<?x16xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x16xf32>) -> tensor<?x16xf32> loc("fill")
  %flat = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x12x8xf32> into tensor<?x8xf32>
  %0 = linalg.matmul ins(%flat, %w : tensor<?x8xf32>, tensor<8x16xf32>)
      outs(%start : tensor<?x16xf32>) -> tensor<?x16xf32> loc("product")
  return %0 : tensor<?x16xf32>
}
