// RUN: rlx-opt %s --rlx-fuse | rlx-opt | FileCheck %s

!t = tensor<?x1024xbf16>
// CHECK-LABEL: @main
// CHECK-NEXT: %[[R:.*]]:2 = rlx.fused(%arg0, %arg1)
// CHECK:        %[[SUM:.*]] = rlx.add
// CHECK-NEXT:   %[[NORMED:.*]] = rlx.norm rms %[[SUM]]
// CHECK-NEXT:   rlx.yield %[[SUM]], %[[NORMED]]
// CHECK:      rlx.opaque "reads"(%[[R]]#0)
// CHECK-NEXT: return %[[R]]#1
func.func @main(%x: !t, %y: !t) -> !t {
  %0 = rlx.add %x, %y : !t loc("add")
  rlx.opaque "reads"(%0) : (!t) -> () loc("reads")
  %1 = rlx.norm rms %0 {epsilon = 1.0e-6} : (!t) -> !t loc("norm")
  return %1 : !t
}

// The region moves four rows of 2048 bytes, which the add's three and the norm's two divide.
// RUN: rlx-opt %s --rlx-fuse %venn"rows=1 modes=decode library=%S/Inputs/fusing.toml" \
// RUN:   | %show sites site time_us fused family | FileCheck %s --check-prefix=WHOLE
// WHOLE:      add | 4.9152 | [add, norm] | add_norm;
// WHOLE-NEXT: norm | 3.2768 | [add, norm] | add_norm;

// A family that refuses the region leaves its ops to be classified one by one, as does no region at all.
// RUN: sed 's/norm rms/norm layer/' %s | rlx-opt --rlx-fuse %venn"rows=1 modes=decode library=%S/Inputs/fusing.toml" \
// RUN:   | %show sites site family | FileCheck %s --check-prefix=APART
// RUN: rlx-opt %s %venn"rows=1 modes=decode library=%S/Inputs/fusing.toml" \
// RUN:   | %show sites site family | FileCheck %s --check-prefix=APART
// APART:      add | null;
// APART-NEXT: norm | norm;

// RUN: not rlx-opt %s --rlx-fuse --rlx-shard=tp=2 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: error: cannot shard a fused region; do so before --rlx-fuse

// The second effect needs the region and the region needs the first, so they keep their order.
// CHECK-LABEL: @effects
// CHECK-NEXT: rlx.opaque "first"
// CHECK-NEXT: rlx.fused
// CHECK:      rlx.opaque "second"
// CHECK-NEXT: rlx.opaque "third"
// CHECK-NEXT: rlx.add
func.func @effects(%x: !t) -> !t {
  %0 = rlx.softcap %x {cap = 1.0} : !t
  %a = rlx.opaque "first"() : () -> !t
  %1 = rlx.add %0, %a : !t
  rlx.opaque "second"(%1) : (!t) -> ()
  %b = rlx.opaque "third"() : () -> !t
  %2 = rlx.add %1, %b : !t
  return %2 : !t
}

// A cache is read before it is overwritten.
// CHECK-LABEL: @overwrites
// CHECK-NEXT: rlx.attention
// CHECK-NEXT: rlx.fused
// CHECK:        rlx.cache_write
!kv = !rlx.kv_cache<heads = 8, dim = 128, bf16>
func.func @overwrites(%x: !t, %q: !t, %cache: !kv, %batch: !rlx.batch) -> (!t, !kv) {
  %0 = rlx.softcap %x {cap = 1.0} : !t
  %1 = rlx.attention %q, %cache, %batch : (!t, !kv, !rlx.batch) -> !t
  %2 = rlx.cache_write %cache, %0, %0, %batch : !kv, !t, !t
  return %1, %2 : !t, !kv
}

// What a body captures is passed in or, if it is a constant, copied.
// CHECK-LABEL: @captures
// CHECK:      scf.if
// CHECK-NEXT:   rlx.fused(%arg0, %arg1)
// CHECK:          arith.constant 0.0
// CHECK-NEXT:     math.exp
// CHECK-NEXT:     linalg.map
func.func @captures(%x: !t, %cap: bf16, %c: i1) -> !t {
  %zero = arith.constant 0.0 : bf16
  %r = scf.if %c -> !t {
    %0 = math.exp %x : !t
    %1 = linalg.map ins(%0 : !t) outs(%x : !t) (%a: bf16, %unused: bf16) {
      %low = arith.maximumf %a, %zero : bf16
      %high = arith.minimumf %low, %cap : bf16
      linalg.yield %high : bf16
    }
    scf.yield %1 : !t
  } else {
    scf.yield %x : !t
  }
  return %r : !t
}

// What may trap stays behind what guards it.
// CHECK-LABEL: @guarded
// CHECK-NEXT: cf.assert
// CHECK-NEXT: rlx.fused
func.func @guarded(%x: tensor<4x4xi32>, %y: tensor<4x4xi32>, %safe: i1) -> tensor<4x4xi32> {
  %0 = arith.addi %x, %x : tensor<4x4xi32>
  cf.assert %safe, "no zeros"
  %1 = arith.divsi %0, %y : tensor<4x4xi32>
  return %1 : tensor<4x4xi32>
}
