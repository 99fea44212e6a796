module attributes {rlx.version = 1 : i64} {
  func.func @main(%arg0: tensor<?x8xbf16>, %arg1: !rlx.batch) -> tensor<?x8xbf16> attributes {rlx.open_questions = [#rlx.question<value "hidden_act=zig", detail = "Unknown.", mechanism = "MLP and activation", sites = ["ffn.*"], layers = [0]>, #rlx.question<tensor "mixer", detail = "No place.", mechanism = "mixer">], rlx.towers = [#rlx.tower<name = "vision", bytes = 1000>, #rlx.tower<name = "audio">]} {
    %0 = rlx.param "up" {rlx.stored_size = #rlx.stored_size<parameters = 64, bytes = 256>} : !rlx.weight<8x8, bf16>
    %1 = rlx.linear %arg0, %0 {site = #rlx.site<"ffn.up", layer = 0>} : (tensor<?x8xbf16>, !rlx.weight<8x8, bf16>) -> tensor<?x8xbf16>
    %2 = rlx.opaque "zig"(%1) {rlx.depends_on = "hidden_act=zig", site = #rlx.site<"ffn.act", layer = 0>} : (tensor<?x8xbf16>) -> tensor<?x8xbf16>
    rlx.unexplained "mixer" %arg1 {bytes = 96 : i64, choices = 4 : i64, chosen = 2 : i64, packed, parameters = 192 : i64, rlx.depends_on = "mixer", site = #rlx.site<"mixer", layer = 0>}
    return %2 : tensor<?x8xbf16>
  }
}

