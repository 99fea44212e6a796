// The reference of the rlx_gpu dialect shows the body of each function as the example of the op that it is named after.
// RUN: rlx-opt %s --verify-roundtrip | FileCheck %s

// CHECK-LABEL: func.func @thread(
// CHECK: rlx_gpu.thread
func.func @thread() {
  %thread = rlx_gpu.thread : () -> i32
  return
}

// CHECK-LABEL: func.func @block(
// CHECK: rlx_gpu.block
func.func @block() {
  %block = rlx_gpu.block {axis = 0 : i32} : () -> i32
  return
}

// CHECK-LABEL: func.func @shared(
// CHECK: rlx_gpu.shared
func.func @shared() {
  %tile = rlx_gpu.shared {name = "weights", offset = 0, bytes = 16384, stages = 2}
      : () -> !llvm.ptr<3>
  return
}

// CHECK-LABEL: func.func @phase(
// CHECK: rlx_gpu.phase
func.func @phase() {
  rlx_gpu.phase {name = "mainloop", over = "k"} : () -> ()
  return
}

// CHECK-LABEL: func.func @step(
// CHECK: rlx_gpu.step
func.func @step() {
  rlx_gpu.step {label = "load weights"} : () -> ()
  return
}

// CHECK-LABEL: func.func @advance(
// CHECK: rlx_gpu.advance
func.func @advance(%base: !llvm.ptr<1>, %row: i32) {
  %address = rlx_gpu.advance %base, %row {stride = 8192} : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>
  return
}

// CHECK-LABEL: func.func @load(
// CHECK: rlx_gpu.load
func.func @load(%address: !llvm.ptr<1>) {
  %bits = rlx_gpu.load %address : (!llvm.ptr<1>) -> vector<4xi32>
  return
}

// CHECK-LABEL: func.func @store(
// CHECK: rlx_gpu.store
func.func @store(%address: !llvm.ptr<1>, %bits: vector<4xi32>) {
  rlx_gpu.store %address, %bits : (!llvm.ptr<1>, vector<4xi32>) -> ()
  return
}

// CHECK-LABEL: func.func @barrier(
// CHECK: rlx_gpu.barrier
func.func @barrier() {
  rlx_gpu.barrier : () -> ()
  return
}

// CHECK-LABEL: func.func @shuffle(
// CHECK: rlx_gpu.shuffle
func.func @shuffle(%own: f32) {
  %other = rlx_gpu.shuffle %own {mask = 16 : i32} : (f32) -> f32
  return
}

// CHECK-LABEL: func.func @copy(
// CHECK: rlx_gpu.copy
func.func @copy(%target: !llvm.ptr<3>, %source: !llvm.ptr<1>, %in_bounds: i1) {
  rlx_gpu.copy %target, %source, %in_bounds : (!llvm.ptr<3>, !llvm.ptr<1>, i1) -> ()
  return
}

// CHECK-LABEL: func.func @commit(
// CHECK: rlx_gpu.commit
func.func @commit() {
  rlx_gpu.commit : () -> ()
  return
}

// CHECK-LABEL: func.func @wait(
// CHECK: rlx_gpu.wait
func.func @wait() {
  rlx_gpu.wait {pending = 1 : i32} : () -> ()
  return
}

// CHECK-LABEL: func.func @zeros(
// CHECK: rlx_gpu.zeros
func.func @zeros() {
  %accumulator = rlx_gpu.zeros : () -> !rlx_gpu.fragment<f32, sum = true>
  return
}

// CHECK-LABEL: func.func @load_fragment(
// CHECK: rlx_gpu.load_fragment
func.func @load_fragment(%tile: !llvm.ptr<3>, %row: i32, %column: i32) {
  %weight = rlx_gpu.load_fragment %tile, %row, %column {rowBytes = 128, isWeight}
      : (!llvm.ptr<3>, i32, i32) -> !rlx_gpu.fragment<bf16, sum = false>
  return
}

// CHECK-LABEL: func.func @multiply(
// CHECK: rlx_gpu.multiply
func.func @multiply(%input: !rlx_gpu.fragment<bf16, sum = false>, %weight: !rlx_gpu.fragment<bf16, sum = false>, %accumulator: !rlx_gpu.fragment<f32, sum = true>) {
  %next = rlx_gpu.multiply %input, %weight, %accumulator
      : (!rlx_gpu.fragment<bf16, sum = false>, !rlx_gpu.fragment<bf16, sum = false>, !rlx_gpu.fragment<f32, sum = true>) -> !rlx_gpu.fragment<f32, sum = true>
  return
}

// CHECK-LABEL: func.func @scale_rows(
// CHECK: rlx_gpu.scale_rows
func.func @scale_rows(%diagonal: !llvm.ptr<3>, %accumulator: !rlx_gpu.fragment<f32, sum = true>) {
  %rescaled = rlx_gpu.scale_rows %diagonal, %accumulator
      : (!llvm.ptr<3>, !rlx_gpu.fragment<f32, sum = true>) -> !rlx_gpu.fragment<f32, sum = true>
  return
}

// CHECK-LABEL: func.func @store_fragment(
// CHECK: rlx_gpu.store_fragment
func.func @store_fragment(%address: !llvm.ptr<3>, %accumulator: !rlx_gpu.fragment<f32, sum = true>) {
  rlx_gpu.store_fragment %address, %accumulator {rowBytes = 64}
      : (!llvm.ptr<3>, !rlx_gpu.fragment<f32, sum = true>) -> ()
  return
}
