// RUN: rlx-opt %s %venn"rows=1,2 modes=decode,multi_seq,verify" | %show sites mode site bytes flops | FileCheck %s

!h = tensor<?x10xbf16>
!g = tensor<?x2xbf16>
!b = tensor<?x4xbf16>
!v = tensor<2xf32>
!state = !rlx.state<2x5x4, f32>
func.func @main(%x: !h, %w: !rlx.weight<4x10x10, bf16>, %ids: tensor<?x2xi32>, %dt: !g, %b: !b, %v: !v,
    %state: !state, %batch: !rlx.batch) {
  %0 = rlx.expert_linear %x, %w, %ids : (!h, !rlx.weight<4x10x10, bf16>, tensor<?x2xi32>) -> tensor<?x2x10xbf16>
      loc("experts")
  %1:2 = rlx.ssm %x, %dt, %b, %b, %v, %v, %v, %state, %batch
      : (!h, !g, !b, !b, !v, !v, !v, !state, !rlx.batch) -> (!h, !state) loc("ssm")
  return
}

// An expert is 200 bytes. A row adds 20 in, 8 of ids and 40 out, and chooses 2 of the 4.
// The state is 160 bytes, read and written. A row adds 20 + 4 + 8 + 8 + 20 = 60, and the weights are 24.
// CHECK:      decode | experts | [[#400 + 68]] | 400;
// CHECK-NEXT: decode | ssm | [[#320 + 60 + 24]] | 160;

// Two rows pass over an expert with chance 1/4, and so read 3.
// CHECK-NEXT: multi_seq | ssm | [[#640 + 120 + 24]] | 320;
// CHECK-NEXT: multi_seq | experts | [[#600 + 136]] | 800;

// Two rows of one sequence share its state.
// CHECK-NEXT: verify | experts | [[#600 + 136]] | 800;
// CHECK-NEXT: verify | ssm | [[#320 + 120 + 24]] | 320;
