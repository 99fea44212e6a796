// RUN: rlx-opt %s %venn"rows=1,4 verify-rows=3 prefill-rows=20 context=100" > %t.json
// RUN: %show sites mode site rows bytes flops < %t.json | FileCheck %s
// RUN: rlx-opt %s %venn"modes=decode context=100 kv-dtype=fp8" | %show sites site bytes | FileCheck %s --check-prefix=FP8

// A row of queries or outputs is 80 bytes, and a cached token 80. A query-key pair costs 4 heads * 4 * 10 = 160 FLOPs.
!q = tensor<?x40xbf16>
!k = tensor<?x20xbf16>
!kv = !rlx.kv_cache<heads = 2, dim = 10, bf16>
func.func @main(%q: !q, %k: !k, %kv: !kv, %b: !rlx.batch, %w: tensor<1x40xbf16>) {
  %kv1 = rlx.cache_write %kv, %k, %k, %b : !kv, !k, !k loc("write")
  %0 = rlx.attention %q, %kv1, %b : (!q, !kv, !rlx.batch) -> !q loc("full")
  %1 = rlx.attention %q, %kv1, %b {window = 8} : (!q, !kv, !rlx.batch) -> !q loc("window")
  %2 = rlx.last_token %0, %b : !q -> !q loc("last")
  %3 = rlx.linear %2, %w : (!q, tensor<1x40xbf16>) -> tensor<?x1xbf16> loc("head")
  return
}

func.func @draft(%q: !q) attributes {rlx.draft_of = @main} {
  %0 = rlx.add %q, %q : !q loc("add")
  return
}

// CHECK:      decode | full | 1 | [[#160 + 8000]] | [[#mul(160, 100)]];
// CHECK-NEXT: decode | window | 1 | [[#160 + 640]] | [[#mul(160, 8)]];
// CHECK-NEXT: decode | head | 1 | [[#80 + 80 + 2]] | 80;
// CHECK-NEXT: decode | write | 1 | 160 | 0;

// Each sequence has a cache of its own.
// CHECK-NEXT: multi_seq | full | 4 | [[#640 + 32000]] | [[#mul(160, 400)]];
// CHECK-NEXT: multi_seq | window | 4 | [[#640 + 2560]] | [[#mul(160, 32)]];

// Three rows share one cache. They see 98, 99 and 100 keys, or three windows that span 10. All want logits.
// CHECK:      verify | full | 3 | [[#480 + 8000]] | [[#mul(160, 297)]];
// CHECK-NEXT: verify | window | 3 | [[#480 + 800]] | [[#mul(160, 24)]];
// CHECK-NEXT: verify | write | 3 | 480 | 0;
// CHECK-NEXT: verify | head | 3 | [[#240 + 80 + 6]] | 240;

// CHECK-NEXT: draft | add | 1 | 240 | 0;

// 1 + ... + 20 = 210 pairs; in the window, 1 + ... + 8 and then 12 * 8 = 132. Only the last row has logits.
// CHECK-NEXT: prefill | full | 20 | [[#3200 + 1600]] | [[#mul(160, 210)]];
// CHECK-NEXT: prefill | window | 20 | [[#3200 + 1600]] | [[#mul(160, 132)]];
// CHECK-NEXT: prefill | write | 20 | 3200 | 0;
// CHECK-NEXT: prefill | head | 1 | 162 | 80;
// CHECK-NEXT: prefill | last | 1 | 160 | 0;
// CHECK-NEXT: end

// FP8: full | [[#160 + 4000]];
// FP8: write | [[#80 + 40]];
