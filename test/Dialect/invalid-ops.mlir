// RUN: rlx-opt %s --split-input-file --verify-diagnostics -o /dev/null

func.func @f(%x: tensor<?x8xbf16>, %w: tensor<4x9xbf16>) {
  // expected-error @below {{expects a weight of shape 4x8, found 4x9}}
  %0 = rlx.linear %x, %w : (tensor<?x8xbf16>, tensor<4x9xbf16>) -> tensor<?x4xbf16>
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>, %w: tensor<4x8xbf16>) {
  // expected-error @below {{declares activation format fp8/tensor, but the operand is bf16}}
  %0 = rlx.linear %x, %w {precision = #rlx.precision<weight = bf16, activation = fp8<tensor>>}
      : (tensor<?x8xbf16>, tensor<4x8xbf16>) -> tensor<?x4xbf16>
  return
}

// -----
func.func @f(%x: tensor<?x?xbf16>) {
  // expected-error @below {{in which only the first dimension may be dynamic}}
  %0 = rlx.add %x, %x : tensor<?x?xbf16>
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>, %w: tensor<3xbf16>) {
  // expected-error @below {{width 8 is not a multiple of group 3}}
  %0 = rlx.norm rms %x, %w {epsilon = 0.1, group = 3} : (tensor<?x8xbf16>, tensor<3xbf16>) -> tensor<?x8xbf16>
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>) {
  // expected-error @below {{expects an input of shape ?x6, found ?x8}}
  %0 = rlx.activation silu %x : (tensor<?x8xbf16>) -> tensor<?x3xbf16>
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>, %b: !rlx.batch) {
  // expected-error @below {{rotates 3 values; expected an even number up to head_dim}}
  %0 = rlx.rope %x at %b {head_dim = 4, rotary_dim = 3, theta = 1.0} : (tensor<?x8xbf16>, !rlx.batch) -> tensor<?x8xbf16>
  return
}

// -----
!kv = !rlx.kv_cache<heads = 2, dim = 4, bf16>
func.func @f(%q: tensor<?x12xbf16>, %kv: !kv, %b: !rlx.batch) {
  // expected-error @below {{query head count 3 is not a multiple of cache heads 2}}
  %0 = rlx.attention %q, %kv, %b : (tensor<?x12xbf16>, !kv, !rlx.batch) -> tensor<?x12xbf16>
  return
}

// -----
func.func @f(%x: tensor<?x2xf32>) {
  // expected-error @below {{chooses 3 of 2 experts}}
  %0:2 = rlx.top_k softmax %x : (tensor<?x2xf32>) -> (tensor<?x3xf32>, tensor<?x3xi32>)
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>, %w: tensor<4x8x8xbf16>, %ids: tensor<?x2xi32>) {
  // expected-error @below {{expects a result of shape ?x2x8, found ?x3x8}}
  %0 = rlx.expert_linear %x, %w, %ids : (tensor<?x8xbf16>, tensor<4x8x8xbf16>, tensor<?x2xi32>) -> tensor<?x3x8xbf16>
  return
}

// -----
// expected-error @below {{splits an axis of 12 into parts that make 8}}
%0 = rlx.param "w" {split = #rlx.split<axis = 0, [<"heads", 2, 4>]>} : !rlx.weight<12x8, bf16>

// -----
!h = tensor<?x8xbf16>
!kv = !rlx.kv_cache<heads = 2, dim = 4, bf16>
func.func @reader_after_writer(%x: !h, %kv: !kv, %b: !rlx.batch) {
  // expected-error @below {{in place, but its old value is used later}}
  %0 = rlx.cache_write %kv, %x, %x, %b : !kv, !h, !h
  // expected-note @below {{used here}}
  %1 = rlx.attention %x, %kv, %b : (!h, !kv, !rlx.batch) -> !h
  return
}

// -----
!h = tensor<?x8xbf16>
!kv = !rlx.kv_cache<heads = 2, dim = 4, bf16>
func.func @two_writers(%x: !h, %kv: !kv, %b: !rlx.batch) {
  // expected-error @below {{in place, but its old value is used later}}
  %0 = rlx.cache_write %kv, %x, %x, %b : !kv, !h, !h
  // expected-note @below {{used here}}
  %1 = rlx.cache_write %kv, %x, %x, %b : !kv, !h, !h
  return
}

// -----
!h = tensor<?x8xbf16>
!kv = !rlx.kv_cache<heads = 2, dim = 4, bf16>
func.func @writer_in_loop(%x: !h, %kv: !kv, %b: !rlx.batch, %n: index) {
  scf.for %i = %n to %n step %n {
    // expected-error @below {{that is defined in another block}}
    %0 = rlx.cache_write %kv, %x, %x, %b : !kv, !h, !h
  }
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>) {
  // expected-error @below {{expects pieces as wide together as the input}}
  %0:2 = rlx.split %x : (tensor<?x8xbf16>) -> (tensor<?x4xbf16>, tensor<?x2xbf16>)
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>) {
  // expected-error @below {{expects a gate and a limit for swiglu_oai}}
  %0 = rlx.activation swiglu_oai %x : (tensor<?x8xbf16>) -> tensor<?x4xbf16>
  return
}

// -----
!c = !rlx.latent_cache<dim = 10, bf16>
func.func @f(%x: tensor<?x8xbf16>, %c: !c, %b: !rlx.batch) {
  // expected-error @below {{expects a latent of shape ?x10, found ?x8}}
  %0 = rlx.latent_write %x into %c, %b : (tensor<?x8xbf16>, !c, !rlx.batch) -> !c
  return
}

// -----
!h = tensor<?x4xbf16>
!c = !rlx.latent_cache<dim = 8, bf16>
func.func @f(%x: !h, %c: !c, %w: tensor<8x8xbf16>, %b: !rlx.batch) {
  // expected-error @below {{expects a matrix with fewer inputs than the cache is wide}}
  %0 = rlx.latent_attention %x, %x, %c, %w, %b {scale = 1.0} : (!h, !h, !c, tensor<8x8xbf16>, !rlx.batch) -> !h
  return
}

// -----
!h = tensor<?x4xbf16>
!s = !rlx.state<4x3, bf16>
func.func @f(%x: !h, %w: tensor<4x2xbf16>, %s: !s, %b: !rlx.batch) {
  // expected-error @below {{expects a weight of shape 4x4, found 4x2}}
  %0:2 = rlx.conv silu %x, %w, %s, %b : (!h, tensor<4x2xbf16>, !s, !rlx.batch) -> (!h, !s)
  return
}

// -----
func.func @f(%x: tensor<?x8xf32>) {
  // expected-error @below {{expert count 8 is not a multiple of groups 3}}
  %0:2 = rlx.top_k sigmoid %x {groups = 3} : (tensor<?x8xf32>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
  return
}

// -----
func.func @f(%x: tensor<?x8xbf16>) {
  // expected-error @below {{expects an input of shape ?x4, found ?x8}}
  %0 = rlx.all_gather %x {ranks = 4} : (tensor<?x8xbf16>) -> tensor<?x16xbf16>
  return
}

// -----
!q = tensor<1x4x3x8xf32>
!k = tensor<1x3x5x8xf32>
func.func @f(%q: !q, %k: !k) {
  // expected-error @below {{query head count 4 is not a multiple of key heads 3}}
  %0 = rlx.dense_attention %q, %k, %k {scale = 1.0} : (!q, !k, !k) -> !q
  return
}

// -----
!q = tensor<1x4x3x8xf32>
func.func @f(%q: !q, %mask: tensor<1x2x3x3xf32>) {
  // expected-error @below {{expects a mask of shape 1x4x3x3, found 1x2x3x3}}
  %0 = rlx.dense_attention %q, %q, %q mask %mask {scale = 1.0} : (!q, !q, !q, tensor<1x2x3x3xf32>) -> !q
  return
}

// -----
func.func @f(%x: tensor<?x8xf32>, %w: !rlx.weight<8x4, f32>) {
  // expected-error @below {{expects a plain tensor as a transposed weight}}
  %0 = rlx.linear %x, %w {transposed} : (tensor<?x8xf32>, !rlx.weight<8x4, f32>) -> tensor<?x4xf32>
  return
}

// -----
func.func @f(%batch: !rlx.batch) {
  // expected-error @below {{cannot choose 3 of 2}}
  rlx.unexplained "experts" %batch {parameters = 8, bytes = 16, choices = 2, chosen = 3}
  return
}

// -----
// expected-error @below {{"rlx.open_questions": expected a list of #rlx.question}}
func.func private @f() attributes {rlx.open_questions = ["why?"]}

// -----
// expected-error @below {{the sites of a question must be strings}}
#q = #rlx.question<key "a", detail = "b", mechanism = "c", sites = [1]>

// -----
// expected-error @below {{the size -1 is negative}}
#size = #rlx.stored_size<bytes = -1>
