module attributes {rlx.version = 2 : i64} {
  func.func @main(%arg0: tensor<?x24xbf16>, %arg1: tensor<?x8xbf16>, %arg2: !rlx.latent_cache<dim = 32, fp8>, %arg3: !rlx.batch) attributes {rlx.checkpoint = {class = "HeronForCausalLM", vision = true}} {
    %0 = rlx.latent_write %arg0, %arg1 into %arg2, %arg3 {rlx.entry_bytes = 44 : i64} : (tensor<?x24xbf16>, tensor<?x8xbf16>, !rlx.latent_cache<dim = 32, fp8>, !rlx.batch) -> !rlx.latent_cache<dim = 32, fp8>
    return
  }
}

