// Statistics, remarks and debug traces. The norm and the projection fuse, and only the projection is dispatched.
// RUN: rlx-opt %s -o /dev/null --rlx-dispatch --rlx-fuse --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=STATISTICS
// STATISTICS-DAG: (S) 1 dispatched-ops
// STATISTICS-DAG: (S) 0 tuned-ops
// STATISTICS-DAG: (S) 1 fused-regions
// STATISTICS-DAG: (S) 2 fused-ops

// RUN: rlx-opt %s -o /dev/null --rlx-fuse 2>&1 | count 0

// RUN: printf 'schema = "rlx.library/1"\nname = "bare"\nversion = "1"\ncomplete = true\n[[family]]\nid = "gemm"\nop = "rlx.linear"\n[[family.point]]\nsource = "gemm.cu"\n' > %t.toml
// DEFINE: %{venn} = --venn-report='library=%t.toml modes=decode remarks=false output=%t.md'
// RUN: rlx-opt %s -o /dev/null %{venn} --mlir-pass-statistics 2>&1 | FileCheck %s --check-prefix=OUTCOMES
// OUTCOMES: (S) 1 native
// OUTCOMES: (S) 1 missing

// RUN: rlx-opt %s -o /dev/null %{venn} --rlx-dispatch --rlx-fuse \
// RUN:   --remarks-filter=rlx --remark-format=yaml --remarks-output-file=%t.yaml
// RUN: FileCheck %s --check-prefix=YAML < %t.yaml

// RUN: rlx-opt %s -o /dev/null %{venn} --rlx-dispatch --rlx-fuse --debug-only=rlx-match,rlx-dispatch,rlx-fuse 2>&1 \
// RUN:   | FileCheck %s --check-prefix=DEBUG
// DEBUG: ffn.up in decode 1: gemm accepts
// DEBUG: matmul_bf16_bf16 in bucket 0.8.9 defaults to matmul_stream
// DEBUG: chosen: rlx.norm rlx.linear

// RUN: rlx-opt %s | FileCheck %s --check-prefix=NAMES
// NAMES: %l3_ffn_norm = rlx.norm
// NAMES: %ffn_up = rlx.linear %l3_ffn_norm

!hidden = tensor<?x256xbf16>
func.func @main(%x: !hidden, %gain: tensor<256xbf16>, %w: tensor<512x256xbf16>) -> tensor<?x512xbf16> {
  // YAML: --- !Missed
  // YAML: Name: KernelGap
  // YAML: Line: [[#@LINE+2]]
  // YAML: rlx.norm
  %0 = rlx.norm rms %x, %gain {epsilon = 1.0e-6, site = #rlx.site<"ffn.norm", layer = 3>}
      : (!hidden, tensor<256xbf16>) -> !hidden
  // YAML: Name: Dispatched
  // YAML: Site: ffn.up
  // YAML: --- !Passed
  // YAML: fused 2 ops into one kernel
  %1 = rlx.linear %0, %w {site = #rlx.site<"ffn.up">} : (!hidden, tensor<512x256xbf16>) -> tensor<?x512xbf16>
  return %1 : tensor<?x512xbf16>
}
