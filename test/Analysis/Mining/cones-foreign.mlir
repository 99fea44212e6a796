// RUN: rlx-opt %s --allow-unregistered-dialect %cones"target=unregistered min-depth=1 max-depth=1" \
// RUN:   | %show patterns count sites tree | FileCheck %s
// Names do not tell ops apart; other attributes and result numbers do. Nested ops are nodes.
// CHECK:      begin
// CHECK-NEXT: 3 | [3, 4, 9] | x.cmp<how=lt>(x.split,x.split#1);
// CHECK-NEXT: 2 | [1, 2] | x.split(in);
// CHECK-NEXT: end
func.func @unregistered(%x: f32) {
  %a:2 = "x.split"(%x) {name = "a"} : (f32) -> (f32, f32)
  %b:2 = "x.split"(%x) {name = "b"} : (f32) -> (f32, f32)
  %0 = "x.cmp"(%a#0, %a#1) {how = "lt"} : (f32, f32) -> i1
  %1 = "x.cmp"(%b#0, %b#1) {how = "lt"} : (f32, f32) -> i1
  %2 = "x.cmp"(%b#1, %b#0) {how = "lt"} : (f32, f32) -> i1
  %3 = "x.cmp"(%b#0, %b#1) {how = "gt"} : (f32, f32) -> i1
  "x.loop"() ({
  ^bb0(%i: index):
    %4 = "x.cmp"(%a#0, %b#1) {how = "lt"} : (f32, f32) -> i1
  }) : () -> ()
  return
}

// RUN: rlx-opt %s --allow-unregistered-dialect %cones"target=cyclic min-depth=3 max-depth=3" > %t.json
// RUN: %show patterns count tree < %t.json | FileCheck %s --check-prefix=CYCLE
// RUN: %show fusions ops < %t.json | FileCheck %s --check-prefix=NONE
// CYCLE: 2 | math.exp(math.sin(math.exp(math.sin)));
// NONE:      begin
// NONE-NEXT: end
!t = tensor<4x8xf32>
func.func @cyclic() {
  builtin.module {
    %0 = math.exp %1 : !t
    %1 = math.sin %0 : !t
    %2 = math.exp %3 : !t
    %3 = math.sin %2 : !t
  }
  return
}

// RUN: rlx-opt %s --allow-unregistered-dialect %cones"target=variants min-depth=1 max-depth=1 min-count=1" \
// RUN:   | %show patterns count tree | FileCheck %s --check-prefix=VARIANT
// VARIANT:      begin
// VARIANT-NEXT: 2 | arith.cmpf<olt>(in,in);
// VARIANT-NEXT: 2 | linalg.generic<arith.subf>(in,in,in);
// VARIANT-NEXT: 1 | arith.cmpf<ogt>(in,in);
// VARIANT-NEXT: 1 | linalg.generic<arith.divf>(in,in,in);
// VARIANT-NEXT: 1 | linalg.generic<arith.subf>~2(in,in,in);
// VARIANT-NEXT: 1 | rlx.activation<gelu>(in);
// VARIANT-NEXT: 1 | rlx.activation<silu>(in);
// VARIANT-NEXT: end
#id = affine_map<(i, j) -> (i, j)>
#binary = {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
func.func @variants(%x: !t, %y: !t) {
  %0 = arith.cmpf olt, %x, %y : !t
  %1 = arith.cmpf olt, %x, %y : !t
  %2 = arith.cmpf ogt, %x, %y : !t
  %3 = rlx.activation silu %x : (!t) -> !t
  %4 = rlx.activation gelu %x : (!t) -> !t
  %5 = linalg.generic #binary ins(%x, %y : !t, !t) outs(%x : !t) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %r = arith.subf %a, %b : f32
    linalg.yield %r : f32
  } -> !t
  %6 = linalg.generic #binary ins(%x, %y : !t, !t) outs(%x : !t) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %r = arith.subf %a, %b : f32
    linalg.yield %r : f32
  } -> !t
  %7 = linalg.generic #binary ins(%x, %y : !t, !t) outs(%x : !t) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %r = arith.subf %b, %a : f32
    linalg.yield %r : f32
  } -> !t
  %8 = linalg.generic #binary ins(%x, %y : !t, !t) outs(%x : !t) {
  ^bb0(%a: f32, %b: f32, %c: f32):
    %r = arith.divf %a, %b : f32
    linalg.yield %r : f32
  } -> !t
  return
}
