// A projection between two rotations, as some quantizers have.
!rows = tensor<?x4096xbf16>
func.func @main(%x: !rows, %weight: tensor<4096x4096xbf16>) -> !rows {
  %0 = acme.hadamard %x size 128 : !rows loc("rotate")
  %1 = rlx.linear %0, %weight : (!rows, tensor<4096x4096xbf16>) -> !rows loc("project")
  %2 = acme.hadamard %1 size 4096 : !rows loc("rotate_back")
  return %2 : !rows
}
