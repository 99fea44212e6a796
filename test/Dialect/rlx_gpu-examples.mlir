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

// CHECK-LABEL: func.func @unpack(
// CHECK: rlx_gpu.unpack
func.func @unpack(%accumulator: !rlx_gpu.fragment<f32, sum = true>) {
  %values:4 = rlx_gpu.unpack %accumulator : !rlx_gpu.fragment<f32, sum = true> -> f32, f32, f32, f32
  return
}

// CHECK-LABEL: func.func @pack(
// CHECK: rlx_gpu.pack
func.func @pack(%x: f32) {
  %accumulator = rlx_gpu.pack %x, %x, %x, %x : f32, f32, f32, f32 -> !rlx_gpu.fragment<f32, sum = true>
  return
}

// CHECK-LABEL: func.func @view_tile(
// CHECK: rlx_gpu.view_tile
func.func @view_tile(%address: !llvm.ptr<3>) {
  %keys = rlx_gpu.view_tile %address : !llvm.ptr<3> -> !rlx_gpu.shared_tile<32x64xbf16, swizzle = 128>
  return
}

// CHECK-LABEL: func.func @locate(
// CHECK: rlx_gpu.locate
func.func @locate(%keys: !rlx_gpu.shared_tile<32x64xbf16, swizzle = 128>, %row: i32, %column: i32) {
  %address = rlx_gpu.locate %keys[%row, %column] : !rlx_gpu.shared_tile<32x64xbf16, swizzle = 128> -> !llvm.ptr<3>
  return
}

// CHECK-LABEL: func.func @load_tile(
// CHECK: rlx_gpu.load_tile
func.func @load_tile(%keys: !rlx_gpu.shared_tile<32x64xbf16, swizzle = 128>, %row: i32, %column: i32) {
  %weight = rlx_gpu.load_tile %keys[%row, %column]
      : !rlx_gpu.shared_tile<32x64xbf16, swizzle = 128> -> !rlx_gpu.register_tile<32x64xbf16, weight>
  return
}

// CHECK-LABEL: func.func @store_tile(
// CHECK: rlx_gpu.store_tile
func.func @store_tile(%sums: !rlx_gpu.register_tile<16x32xf32, sums>, %address: !llvm.ptr<3>) {
  rlx_gpu.store_tile %sums to %address by 160 : !rlx_gpu.register_tile<16x32xf32, sums>, !llvm.ptr<3>
  return
}

// CHECK-LABEL: func.func @fill(
// CHECK: rlx_gpu.fill
func.func @fill(%zero: f32) {
  %sums = rlx_gpu.fill %zero : !rlx_gpu.register_tile<16x32xf32, sums>
  return
}

// CHECK-LABEL: func.func @multiply_tiles(
// CHECK: rlx_gpu.multiply_tiles
func.func @multiply_tiles(%queries: !rlx_gpu.register_tile<16x64xbf16, input>, %keys: !rlx_gpu.register_tile<32x64xbf16, weight>, %zeros: !rlx_gpu.register_tile<16x32xf32, sums>) {
  %scores = rlx_gpu.multiply_tiles %queries, %keys, %zeros : !rlx_gpu.register_tile<16x64xbf16, input>,
      !rlx_gpu.register_tile<32x64xbf16, weight>, !rlx_gpu.register_tile<16x32xf32, sums>
  return
}

// CHECK-LABEL: func.func @map(
// CHECK: rlx_gpu.map
func.func @map(%scores: !rlx_gpu.register_tile<16x32xf32, sums>, %top: !rlx_gpu.row_values<16>) {
  %weights = rlx_gpu.map %scores, %top : (!rlx_gpu.register_tile<16x32xf32, sums>, !rlx_gpu.row_values<16>)
      -> !rlx_gpu.register_tile<16x32xf32, sums> {
  ^bb0(%row: i32, %column: i32, %score: f32, %largest: f32):
    %gap = arith.subf %score, %largest : f32
    %weight = math.exp2 %gap : f32
    rlx_gpu.yield %weight
  }
  return
}

// CHECK-LABEL: func.func @yield(
// CHECK: rlx_gpu.yield
func.func @yield() {
  %rows = rlx_gpu.map : () -> !rlx_gpu.row_values<16> {
  ^bb0(%row: i32, %column: i32):
    %number = arith.sitofp %row : i32 to f32
    rlx_gpu.yield %number
  }
  return
}

// CHECK-LABEL: func.func @reduce_rows(
// CHECK: rlx_gpu.reduce_rows
func.func @reduce_rows(%scores: !rlx_gpu.register_tile<16x32xf32, sums>) {
  %top = rlx_gpu.reduce_rows max %scores : !rlx_gpu.register_tile<16x32xf32, sums> -> !rlx_gpu.row_values<16>
  return
}

// CHECK-LABEL: func.func @scale_tile(
// CHECK: rlx_gpu.scale_tile
func.func @scale_tile(%sums: !rlx_gpu.register_tile<16x32xf32, sums>, %factors: !rlx_gpu.row_values<16>) {
  %scaled = rlx_gpu.scale_tile %sums by %factors : !rlx_gpu.register_tile<16x32xf32, sums>, !rlx_gpu.row_values<16>
  return
}

// CHECK-LABEL: func.func @convert_tile(
// CHECK: rlx_gpu.convert_tile
func.func @convert_tile(%weights: !rlx_gpu.register_tile<16x32xf32, sums>) {
  %input = rlx_gpu.convert_tile %weights
      : !rlx_gpu.register_tile<16x32xf32, sums> -> !rlx_gpu.register_tile<16x32xbf16, input>
  return
}

// CHECK-LABEL: func.func @buffer(
// CHECK: rlx_gpu.buffer
func.func @buffer() {
  %partials = rlx_gpu.buffer scratch "attn.o@0.partials" [4, 8] of "f32" bytes 128 at 256 : !llvm.ptr<1>
  return
}

// CHECK-LABEL: func.func @upload(
// CHECK: rlx_gpu.upload
func.func @upload(%x: tensor<4x8xf32>) {
  %buffer = rlx_gpu.buffer input "arg0" [4, 8] of "f32" bytes 128 : !llvm.ptr<1>
  rlx_gpu.upload %x to %buffer : tensor<4x8xf32>, !llvm.ptr<1>
  return
}

// CHECK-LABEL: func.func @download(
// CHECK: rlx_gpu.download
func.func @download(%rows: index) {
  %buffer = rlx_gpu.buffer output "logits" [4, 8] of "f32" bytes 128 : !llvm.ptr<1>
  %logits = rlx_gpu.download %buffer[%rows] : !llvm.ptr<1> -> tensor<?x8xf32>
  return
}

// CHECK-LABEL: func.func @call(
// CHECK: rlx_gpu.call
func.func @call() {
  %buffer = rlx_gpu.buffer output "logits" [4, 8] of "f32" bytes 128 : !llvm.ptr<1>
  %part = rlx_gpu.buffer scratch "part" [4, 8] of "f32" bytes 128 at 0 : !llvm.ptr<1>
  rlx_gpu.call "all_reduce" "all_reduce"(%part, %buffer) [2] : !llvm.ptr<1>, !llvm.ptr<1>
  return
}

// CHECK-LABEL: func.func @results(
// CHECK: rlx_gpu.results
func.func @results() {
  %buffer = rlx_gpu.buffer output "logits" [4, 8] of "f32" bytes 128 : !llvm.ptr<1>
  rlx_gpu.results %buffer : !llvm.ptr<1>
  return
}

// CHECK-LABEL: func.func @permute(
// CHECK: rlx_gpu.permute
func.func @permute(%low: i32, %high: i32) {
  %selector = arith.constant 0x5410 : i32
  %halves = rlx_gpu.permute %low, %high, %selector : (i32, i32, i32) -> i32
  return
}

// CHECK-LABEL: func.func @fast_exp2(
// CHECK: rlx_gpu.fast_exp2
func.func @fast_exp2(%x: f32) {
  %y = rlx_gpu.fast_exp2 %x : (f32) -> f32
  return
}

// CHECK-LABEL: func.func @launch_dependents(
// CHECK: rlx_gpu.launch_dependents
func.func @launch_dependents() {
  rlx_gpu.launch_dependents : () -> ()
  return
}

// CHECK-LABEL: func.func @grid_wait(
// CHECK: rlx_gpu.grid_wait
func.func @grid_wait() {
  rlx_gpu.grid_wait : () -> ()
  return
}

// CHECK-LABEL: func.func @role(
// CHECK: rlx_gpu.role
func.func @role() {
  rlx_gpu.role {name = "Consumers", threads = 256} : () -> ()
  return
}

// CHECK-LABEL: func.func @set_registers(
// CHECK: rlx_gpu.set_registers
func.func @set_registers() {
  rlx_gpu.set_registers {count = 232 : i32, isIncrease} : () -> ()
  return
}

// CHECK-LABEL: func.func @named_barrier(
// CHECK: rlx_gpu.named_barrier
func.func @named_barrier(%id: i32) {
  rlx_gpu.named_barrier %id {threads = 128 : i32} : (i32) -> ()
  return
}

// CHECK-LABEL: func.func @warp_barrier(
// CHECK: rlx_gpu.warp_barrier
func.func @warp_barrier() {
  rlx_gpu.warp_barrier : () -> ()
  return
}

// CHECK-LABEL: func.func @cluster_barrier(
// CHECK: rlx_gpu.cluster_barrier
func.func @cluster_barrier() {
  rlx_gpu.cluster_barrier : () -> ()
  return
}

// CHECK-LABEL: func.func @mbarrier_init(
// CHECK: rlx_gpu.mbarrier_init
func.func @mbarrier_init(%full: !llvm.ptr<3>) {
  rlx_gpu.mbarrier_init %full {arrivals = 1 : i32} : (!llvm.ptr<3>) -> ()
  return
}

// CHECK-LABEL: func.func @mbarrier_fence(
// CHECK: rlx_gpu.mbarrier_fence
func.func @mbarrier_fence() {
  rlx_gpu.mbarrier_fence : () -> ()
  return
}

// CHECK-LABEL: func.func @mbarrier_arrive(
// CHECK: rlx_gpu.mbarrier_arrive
func.func @mbarrier_arrive(%full: !llvm.ptr<3>) {
  rlx_gpu.mbarrier_arrive %full {bytes = 16384 : i32} : (!llvm.ptr<3>) -> ()
  return
}

// CHECK-LABEL: func.func @mbarrier_wait(
// CHECK: rlx_gpu.mbarrier_wait
func.func @mbarrier_wait(%full: !llvm.ptr<3>, %parity: i32) {
  rlx_gpu.mbarrier_wait %full, %parity : (!llvm.ptr<3>, i32) -> ()
  return
}

// CHECK-LABEL: func.func @tma_load(
// CHECK: rlx_gpu.tma_load
func.func @tma_load(%stage: !llvm.ptr<3>, %map: !llvm.ptr, %row: i32, %column: i32, %full: !llvm.ptr<3>) {
  rlx_gpu.tma_load %stage, %map, %row, %column, %full
      : (!llvm.ptr<3>, !llvm.ptr, i32, i32, !llvm.ptr<3>) -> ()
  return
}

// CHECK-LABEL: func.func @tma_store(
// CHECK: rlx_gpu.tma_store
func.func @tma_store(%strip: !llvm.ptr<3>, %map: !llvm.ptr, %row: i32, %column: i32) {
  rlx_gpu.tma_store %strip, %map, %row, %column : (!llvm.ptr<3>, !llvm.ptr, i32, i32) -> ()
  return
}

// CHECK-LABEL: func.func @tma_store_wait(
// CHECK: rlx_gpu.tma_store_wait
func.func @tma_store_wait() {
  rlx_gpu.tma_store_wait {pending = 1 : i32} : () -> ()
  return
}

// CHECK-LABEL: func.func @proxy_fence(
// CHECK: rlx_gpu.proxy_fence
func.func @proxy_fence() {
  rlx_gpu.proxy_fence : () -> ()
  return
}

// CHECK-LABEL: func.func @store_transposed(
// CHECK: rlx_gpu.store_transposed
func.func @store_transposed(%row: !llvm.ptr<3>, %words: vector<4xi32>) {
  rlx_gpu.store_transposed %row, %words : (!llvm.ptr<3>, vector<4xi32>) -> ()
  return
}

// CHECK-LABEL: func.func @wgmma(
// CHECK: rlx_gpu.wgmma
func.func @wgmma(%a: !llvm.ptr<3>, %b: !llvm.ptr<3>, %sums: vector<32xf32>) {
  %pending = rlx_gpu.wgmma %a, %b, %sums {element = bf16, aOffset = 32 : i32, bOffset = 32 : i32}
      : (!llvm.ptr<3>, !llvm.ptr<3>, vector<32xf32>) -> vector<32xf32>
  return
}

// CHECK-LABEL: func.func @wgmma_fence(
// CHECK: rlx_gpu.wgmma_fence
func.func @wgmma_fence() {
  rlx_gpu.wgmma_fence : () -> ()
  return
}

// CHECK-LABEL: func.func @wgmma_commit(
// CHECK: rlx_gpu.wgmma_commit
func.func @wgmma_commit() {
  rlx_gpu.wgmma_commit : () -> ()
  return
}

// CHECK-LABEL: func.func @wgmma_wait(
// CHECK: rlx_gpu.wgmma_wait
func.func @wgmma_wait() {
  rlx_gpu.wgmma_wait {pending = 0 : i32} : () -> ()
  return
}

// CHECK-LABEL: func.func @pin(
// CHECK: rlx_gpu.pin
func.func @pin(%pending: vector<32xf32>) {
  %sums = rlx_gpu.pin %pending : (vector<32xf32>) -> vector<32xf32>
  return
}
