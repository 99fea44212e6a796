module attributes {rlx.version = 2 : i64} {
  func.func @main(%arg0: tensor<?x64xbf16>, %arg1: tensor<?x2xi32>, %arg2: tensor<?x2xf32>) attributes {rlx.parallelism = #rlx.parallelism<tp = 4, ep = 4, dp = 2>} {
    %l3_moe_dispatch:3 = rlx.all_to_all %arg0, %arg1, %arg2 {experts = 8 : i64, groups = 2 : i64, local_experts = 2 : i64, ranks = 4 : i64, site = #rlx.site<"moe.dispatch", layer = 3>} : (tensor<?x64xbf16>, tensor<?x2xi32>, tensor<?x2xf32>) -> (tensor<?x64xbf16>, tensor<?x1xi32>, tensor<?x1xf32>)
    %0 = rlx.all_to_all %l3_moe_dispatch#0, %arg1 {combine, experts = 8 : i64, groups = 2 : i64, local_experts = 2 : i64, ranks = 4 : i64} : (tensor<?x64xbf16>, tensor<?x2xi32>) -> tensor<?x64xbf16>
    return
  }
}

