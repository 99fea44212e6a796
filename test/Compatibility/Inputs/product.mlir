func.func @product(%x: tensor<16x64xf32>) -> tensor<16x32xf32> {
  %w = rlx.param "w" : !rlx.weight<32x64, f32>
  %y = rlx.linear %x, %w  : (tensor<16x64xf32>, !rlx.weight<32x64, f32>) -> tensor<16x32xf32>
  return %y : tensor<16x32xf32>
}
