// A product, a residual and an activation, which compile to one kernel.
func.func @layer(%x: tensor<4x64xf32>, %w: tensor<64x64xf32>) -> tensor<4x64xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x64xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x64xf32>) -> tensor<4x64xf32>
  %product = linalg.matmul ins(%x, %w : tensor<4x64xf32>, tensor<64x64xf32>)
                           outs(%zeros : tensor<4x64xf32>) -> tensor<4x64xf32>
  %sum = linalg.add ins(%product, %x : tensor<4x64xf32>, tensor<4x64xf32>) outs(%empty : tensor<4x64xf32>) -> tensor<4x64xf32>
  %result = linalg.tanh ins(%sum : tensor<4x64xf32>) outs(%empty : tensor<4x64xf32>) -> tensor<4x64xf32>
  return %result : tensor<4x64xf32>
}
