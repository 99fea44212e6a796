// RUN: rlx-opt %s %venn"modes=decode,prefill context=100 prefill-rows=20" | %show sites mode site bytes flops > %t
// RUN: FileCheck %s < %t

// Two heads with keys of 3 and values of 5, over a latent of 8 and a rotated key of 2.
!q = tensor<?x6xbf16>
!r = tensor<?x4xbf16>
!o = tensor<?x10xbf16>
!w = !rlx.weight<16x8, bf16>
!c = !rlx.latent_cache<dim = 10, bf16>
!kv = !rlx.kv_cache<heads = 1, dim = 4, bf16>
!two = tensor<?x2xbf16>
!v = tensor<2xbf16>
!window = !rlx.state<4x3, bf16>
!state = !rlx.state<2x4x5, f32>
func.func @main(%q: !q, %r: !r, %o: !o, %two: !two, %c: !c, %w: !w, %b: !rlx.batch, %at: tensor<?x7xi32>, %kv: !kv,
    %taps: tensor<4x4xbf16>, %window: !window, %v: !v, %state: !state) {
  // A row moves 12 + 8 + 20 bytes, the weight is 256, and a cached token 20. The weight costs 256 FLOPs a row.
  // Absorbed, a pair costs 2 heads * 2 * (10 + 8); expanded, 2 heads * 2 * (5 + 5).
  // CHECK-DAG: decode | latent | [[#40 + 256 + 2000]] | [[#256 + mul(100, 72)]];
  // CHECK-DAG: prefill | latent | [[#800 + 256 + 400]] | [[#5120 + mul(210, 40)]];
  %0 = rlx.latent_attention %q, %r, %c, %w, %b {scale = 1.0} : (!q, !r, !c, !w, !rlx.batch) -> !o loc("latent")

  // Sparse attention is always absorbed. In prefill it has 1 + ... + 7 and then 13 * 7 = 119 pairs.
  // CHECK-DAG: decode | sparse | [[#40 + 28 + 256 + 140]] | [[#256 + mul(7, 72)]];
  // CHECK-DAG: prefill | sparse | {{[0-9]+}} | [[#5120 + mul(119, 72)]];
  %1 = rlx.latent_attention %q, %r, %c, %w, %b at %at {scale = 1.0}
      : (!q, !r, !c, !w, !rlx.batch, tensor<?x7xi32>) -> !o loc("sparse")

  // Chunks of 8, 8 and 4 have 36 + 36 + 10 pairs.
  // CHECK-DAG: decode | chunked | [[#16 + mul(8, 16)]] | [[#mul(8, 16)]];
  // CHECK-DAG: prefill | chunked | {{[0-9]+}} | [[#mul(82, 16)]];
  %2 = rlx.attention %r, %kv, %b {chunk = 8} : (!r, !kv, !rlx.batch) -> !r loc("chunked")

  // CHECK-DAG: decode | conv | [[#16 + 32 + mul(2, 24)]] | 32;
  %3:2 = rlx.conv silu %r, %taps, %window, %b : (!r, tensor<4x4xbf16>, !window, !rlx.batch) -> (!r, !window) loc("conv")

  // CHECK-DAG: decode | delta | [[#16 + 40 + 8 + 8 + mul(2, 160)]] | [[#mul(6, 40)]];
  %4:2 = rlx.gated_delta %r, %r, %o, %two, %two, %v, %v, %state, %b
      : (!r, !r, !o, !two, !two, !v, !v, !state, !rlx.batch) -> (!o, !state) loc("delta")
  return
}
