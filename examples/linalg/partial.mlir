// RLX has kernels for all of this but the maximum of each column.
#all = affine_map<(row, column) -> (row, column)>
#column = affine_map<(row, column) -> (column)>

func.func @layer(%x: tensor<?x32xf32>, %w: tensor<32x16xf32>) -> tensor<?x16xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x32xf32>
  %empty = tensor.empty(%rows) : tensor<?x16xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x16xf32>) -> tensor<?x16xf32>
  %product = linalg.matmul ins(%x, %w : tensor<?x32xf32>, tensor<32x16xf32>)
                           outs(%zeros : tensor<?x16xf32>) -> tensor<?x16xf32>
  %squashed = linalg.tanh ins(%product : tensor<?x16xf32>) outs(%empty : tensor<?x16xf32>) -> tensor<?x16xf32>

  %lowest = arith.constant dense<-1.0> : tensor<16xf32>
  %top = linalg.reduce { arith.maximumf } ins(%squashed : tensor<?x16xf32>) outs(%lowest : tensor<16xf32>) dimensions = [0]

  %result = linalg.generic {indexing_maps = [#all, #column, #all], iterator_types = ["parallel", "parallel"]}
      ins(%squashed, %top : tensor<?x16xf32>, tensor<16xf32>) outs(%empty : tensor<?x16xf32>) {
  ^bb0(%value: f32, %largest: f32, %unused: f32):
    %gap = arith.subf %value, %largest : f32
    linalg.yield %gap : f32
  } -> tensor<?x16xf32>
  return %result : tensor<?x16xf32>
}
