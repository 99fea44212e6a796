// On the toy device: 20 us for the weight, and 0.4 us per row.
!h = tensor<?x100xbf16>
func.func @main(%x: !h, %w: tensor<100x100xbf16>) -> !h {
  %0 = rlx.linear %x, %w {site = #rlx.site<"ffn.up", layer = 0>} : (!h, tensor<100x100xbf16>) -> !h
  return %0 : !h
}
