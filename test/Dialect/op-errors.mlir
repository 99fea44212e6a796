// RUN: rlx-opt %s --split-input-file --verify-diagnostics -o /dev/null

func.func @split_of_an_absent_axis() {
  // expected-error @below {{cannot split axis 2 of 12x8}}
  %0 = rlx.param "w" {split = #rlx.split<axis = 2, [<"heads", 2, 4>]>} : !rlx.weight<12x8, bf16>
  return
}

// -----
func.func @table_of_one_dimension(%tokens: tensor<?xi32>, %table: !rlx.weight<8, bf16>) {
  // expected-error @below {{expects a table of vocabulary x width}}
  %0 = rlx.embed %tokens, %table : (tensor<?xi32>, !rlx.weight<8, bf16>) -> tensor<?x8xbf16>
  return
}

// -----
!w = !rlx.weight<4x8, fp8<tensor>>
func.func @precision_with_other_scales(%x: tensor<?x8xbf16>, %w: !w) {
  // expected-error @below {{with other scales or zero points}}
  %0 = rlx.linear %x, %w {precision = #rlx.precision<weight = fp8<tensor, scale = e8m0>, activation = bf16>}
      : (tensor<?x8xbf16>, !w) -> tensor<?x4xbf16>
  return
}

// -----
!h = tensor<?x8xbf16>
func.func @gating_without_a_gate(%x: !h) {
  // expected-error @below {{expects a gating if and only if it has a gate}}
  %0 = rlx.norm rms %x {epsilon = 0.1, gating = 1 : i32} : (!h) -> !h
  return
}

// -----
!h = tensor<?x8xbf16>
func.func @negative_epsilon(%x: !h) {
  // expected-error @below {{expects an epsilon of at least 0}}
  %0 = rlx.norm rms %x {epsilon = -0.1} : (!h) -> !h
  return
}

// -----
!h = tensor<?x8xbf16>
func.func @key_without_its_result(%x: !h, %b: !rlx.batch) {
  // expected-error @below {{expects a second result of the key's type}}
  %0 = rlx.rope %x, %x at %b {head_dim = 4, theta = 1.0} : (!h, !h, !rlx.batch) -> !h
  return
}

// -----
!h = tensor<?x8xbf16>
func.func @scaling_without_parameters(%x: !h, %b: !rlx.batch) {
  // expected-error @below {{expects scaling_params if and only if it has a scaling}}
  %0 = rlx.rope %x at %b scaling linear {head_dim = 4, theta = 1.0} : (!h, !rlx.batch) -> !h
  return
}

// -----
!h = tensor<?x8xbf16>
!kv = !rlx.kv_cache<heads = 2, dim = 4, bf16>
func.func @window_and_chunk(%q: !h, %kv: !kv, %b: !rlx.batch) {
  // expected-error @below {{has both a window and a chunk}}
  %0 = rlx.attention %q, %kv, %b {window = 4, chunk = 4} : (!h, !kv, !rlx.batch) -> !h
  return
}

// -----
!h = tensor<?x4xbf16>
!s = !rlx.state<5x3, bf16>
func.func @conv_state_of_another_width(%x: !h, %w: tensor<4x4xbf16>, %s: !s, %b: !rlx.batch) {
  // expected-error @below {{expects a state of 4 x (kernel_size - 1)}}
  %0:2 = rlx.conv silu %x, %w, %s, %b : (!h, tensor<4x4xbf16>, !s, !rlx.batch) -> (!h, !s)
  return
}

// -----
!h = tensor<?x4xbf16>
!w = !rlx.weight<4, bf16>
!s = !rlx.state<4x4, f32>
func.func @flat_delta_state(%x: !h, %w: !w, %s: !s, %b: !rlx.batch) {
  // expected-error @below {{expects a state of heads x head_dim x value_dim}}
  %0:2 = rlx.gated_delta %x, %x, %x, %x, %x, %w, %w, %s, %b : (!h, !h, !h, !h, !h, !w, !w, !s, !rlx.batch) -> (!h, !s)
  return
}

// -----
!h = tensor<?x4xbf16>
!w = !rlx.weight<4, bf16>
!s = !rlx.state<4x4, f32>
func.func @flat_ssm_state(%x: !h, %w: !w, %s: !s, %b: !rlx.batch) {
  // expected-error @below {{expects a state of heads x head_dim x state_size}}
  %0:2 = rlx.ssm %x, %x, %x, %x, %w, %w, %w, %s, %b : (!h, !h, !h, !h, !w, !w, !w, !s, !rlx.batch) -> (!h, !s)
  return
}

// -----
func.func @more_top_groups_than_groups(%x: tensor<?x8xf32>) {
  // expected-error @below {{has more top_groups than groups}}
  %0:2 = rlx.top_k sigmoid %x {groups = 2, top_groups = 3} : (tensor<?x8xf32>) -> (tensor<?x2xf32>, tensor<?x2xi32>)
  return
}

// -----
func.func @expert_weight_without_experts(%x: tensor<?x8xbf16>, %w: tensor<8x8xbf16>, %ids: tensor<?x2xi32>) {
  // expected-error @below {{expects a weight of experts x out x in}}
  %0 = rlx.expert_linear %x, %w, %ids : (tensor<?x8xbf16>, tensor<8x8xbf16>, tensor<?x2xi32>) -> tensor<?x2x8xbf16>
  return
}

// -----
func.func @more_choices_than_experts(%x: tensor<?x8xbf16>, %w: tensor<2x8x8xbf16>, %ids: tensor<?x3xi32>) {
  // expected-error @below {{chooses 3 of 2 experts}}
  %0 = rlx.expert_linear %x, %w, %ids : (tensor<?x8xbf16>, tensor<2x8x8xbf16>, tensor<?x3xi32>) -> tensor<?x3x8xbf16>
  return
}

// -----
func.func @last_token_of_another_type(%x: tensor<?x8xbf16>, %b: !rlx.batch) {
  // expected-error @below {{expects the input's element type in the result}}
  %0 = rlx.last_token %x, %b : tensor<?x8xbf16> -> tensor<?x8xf32>
  return
}

// -----
func.func @fused_without_a_yield() {
  // expected-error @below {{expects its body to end in rlx.yield}}
  "rlx.fused"() ({
    llvm.unreachable
  }) : () -> ()
  return
}
