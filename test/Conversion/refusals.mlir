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

// -----

func.func @integer_bias(%x: tensor<?x8xf32>, %w: tensor<8x8xf32>, %bias: !rlx.weight<8, i32>) {
  // expected-error @+1 {{cannot compute with !rlx.weight<8, i32>, since i32 is only for the ids of tokens and experts}}
  %y = rlx.linear %x, %w bias %bias : (tensor<?x8xf32>, tensor<8x8xf32>, !rlx.weight<8, i32>) -> tensor<?x8xf32>
  return
}

// -----

func.func @integer_state(%x: tensor<?x8xf32>, %taps: tensor<8x4xf32>, %state: !rlx.state<8x3, i32>, %batch: !rlx.batch) {
  // expected-error @+1 {{cannot compute with !rlx.state<8x3, i32>}}
  %y, %next = rlx.conv silu %x, %taps, %state, %batch
      : (tensor<?x8xf32>, tensor<8x4xf32>, !rlx.state<8x3, i32>, !rlx.batch) -> (tensor<?x8xf32>, !rlx.state<8x3, i32>)
  return
}
