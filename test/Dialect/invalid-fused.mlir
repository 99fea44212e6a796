// RUN: rlx-opt %s --split-input-file --verify-diagnostics

!t = tensor<?x8xf32>
func.func @two_anchors(%x: !t, %w: tensor<8x8xf32>) {
  %r = rlx.fused(%x, %w) : (!t, tensor<8x8xf32>) -> !t {
  ^bb0(%a: !t, %b: tensor<8x8xf32>):
    %0 = rlx.linear %a, %b : (!t, tensor<8x8xf32>) -> !t
    // expected-error @+1 {{is a second anchor}}
    %1 = rlx.linear %0, %b : (!t, tensor<8x8xf32>) -> !t
    rlx.yield %1 : !t
  }
  return
}

// -----

!t = tensor<?x1024xf32>
!w = tensor<1024x1024xf32>
func.func @long_epilogue(%x: !t, %w: !w) {
  %r = rlx.fused(%x, %w) : (!t, !w) -> !t {
  ^bb0(%a: !t, %b: !w):
    %0 = rlx.linear %a, %b : (!t, !w) -> !t
    // expected-error @+1 {{reduces more than 512 values}}
    %1 = rlx.norm rms %0 {epsilon = 0.0} : (!t) -> !t
    rlx.yield %1 : !t
  }
  return
}

// -----

!t = tensor<?x8xf32>
!kv = !rlx.kv_cache<heads = 1, dim = 8, f32>
func.func @other_rows(%x: !t, %cache: !kv, %batch: !rlx.batch) {
  %r = rlx.fused(%x, %cache, %batch) : (!t, !kv, !rlx.batch) -> !t {
  ^bb0(%a: !t, %c: !kv, %b: !rlx.batch):
    %0 = rlx.cache_write %c, %a, %a, %b : !kv, !t, !t
    // expected-error @+1 {{reads across the tokens of operand 1}}
    %1 = rlx.attention %a, %0, %b : (!t, !kv, !rlx.batch) -> !t
    rlx.yield %1 : !t
  }
  return
}

// -----

!t = tensor<?x8xf32>
!kv = !rlx.kv_cache<heads = 1, dim = 8, f32>
func.func @stale(%x: !t, %cache: !kv, %batch: !rlx.batch) -> !kv {
  // expected-error @+1 {{its old value is used later}}
  %r = rlx.fused(%x, %cache, %batch) : (!t, !kv, !rlx.batch) -> !kv {
  ^bb0(%a: !t, %c: !kv, %b: !rlx.batch):
    %0 = rlx.cache_write %c, %a, %a, %b : !kv, !t, !t
    rlx.yield %0 : !kv
  }
  // expected-note @+1 {{used here}}
  return %cache : !kv
}

// -----

func.func @unfusible() {
  rlx.fused() : () -> () {
    // expected-error @+1 {{cannot be part of a fused region}}
    rlx.opaque "x"() : () -> ()
    rlx.yield
  }
  return
}

// -----

func.func @results() {
  // expected-error @+1 {{one yielded value per result}}
  %r = rlx.fused() : () -> f32 {
    rlx.yield
  }
  return
}

// -----

func.func @arguments(%x: f32) {
  // expected-error @+1 {{one argument per operand}}
  rlx.fused(%x) : (f32) -> () {
    rlx.yield
  }
  return
}
