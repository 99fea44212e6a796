// RUN: rlx-opt %s --convert-rlx-to-linalg --split-input-file --verify-diagnostics

func.func @opaque() {
  // expected-error @+1 {{cannot lower 'mystery', which is not understood}}
  rlx.opaque "mystery"() : () -> ()
  return
}

// -----

func.func @callee() {
  // expected-error @+1 {{which is called; run --inline first}}
  %w = rlx.param "w" : !rlx.weight<4, f32>
  return
}
func.func @caller() {
  call @callee() : () -> ()
  return
}

// -----

func.func @rope(%x: tensor<?x8xf32>, %batch: !rlx.batch) {
  // expected-error @+1 {{linear scaling needs a positive factor}}
  %y = rlx.rope %x at %batch scaling linear {head_dim = 8, theta = 1.0e4, scaling_params = {}}
      : (tensor<?x8xf32>, !rlx.batch) -> tensor<?x8xf32>
  return
}
