// RUN: rlx-opt %s --split-input-file --rlx-gpu-allocate-shared | FileCheck %s

// CHECK-LABEL: func.func @apart
// CHECK-SAME:  rlx_gpu.shared_bytes = 256
gpu.module @apart attributes {rlx_gpu.arch = "sm_90"} {
  func.func @apart() attributes {rlx_gpu.threads = 32} {
    %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %b = rlx_gpu.shared {name = "b", bytes = 100, stages = 1} : () -> !llvm.ptr<3>
    %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
    rlx_gpu.barrier : () -> ()
    rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
    return
  }
}

// -----

// Another thread may still be reading. The second takes 112 bytes.
// CHECK-LABEL: func.func @no_barrier
// CHECK-SAME:  rlx_gpu.shared_bytes = 368
gpu.module @no_barrier attributes {rlx_gpu.arch = "sm_90"} {
  func.func @no_barrier() attributes {rlx_gpu.threads = 32} {
    %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %b = rlx_gpu.shared {name = "b", bytes = 100, stages = 1} : () -> !llvm.ptr<3>
    %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
    rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
    return
  }
}

// -----

// CHECK-LABEL: func.func @next_turn
// CHECK-SAME:  rlx_gpu.shared_bytes = 512
gpu.module @next_turn attributes {rlx_gpu.arch = "sm_90"} {
  func.func @next_turn() attributes {rlx_gpu.threads = 32} {
    %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %b = rlx_gpu.shared {name = "b", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %i = rlx_gpu.block {axis = 0 : i32} : () -> i32
    scf.for %turn = %i to %i step %i : i32 {
      %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
      rlx_gpu.barrier : () -> ()
      rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
    }
    return
  }
}

// -----

// CHECK-LABEL: func.func @barrier_in_a_branch
// CHECK-SAME:  rlx_gpu.shared_bytes = 512
gpu.module @barrier_in_a_branch attributes {rlx_gpu.arch = "sm_90"} {
  func.func @barrier_in_a_branch(%flag: !llvm.ptr<1>) attributes {rlx_gpu.threads = 32} {
    %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %b = rlx_gpu.shared {name = "b", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
    %byte = rlx_gpu.load %flag : (!llvm.ptr<1>) -> i8
    %set = arith.trunci %byte : i8 to i1
    scf.if %set {
      rlx_gpu.barrier : () -> ()
    }
    rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
    return
  }
}

// -----

// CHECK-LABEL: func.func @copy_in_flight
// CHECK-SAME:  rlx_gpu.shared_bytes = 512
gpu.module @copy_in_flight attributes {rlx_gpu.arch = "sm_90"} {
  func.func @copy_in_flight(%source: !llvm.ptr<1>) attributes {rlx_gpu.threads = 32} {
    %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %b = rlx_gpu.shared {name = "b", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %true = arith.constant true
    rlx_gpu.copy %a, %source, %true : (!llvm.ptr<3>, !llvm.ptr<1>, i1) -> ()
    rlx_gpu.commit : () -> ()
    rlx_gpu.barrier : () -> ()
    %x = rlx_gpu.load %b : (!llvm.ptr<3>) -> i32
    rlx_gpu.wait {pending = 0 : i32} : () -> ()
    return
  }
}

// -----

// A buffer of release 0.1 has an offset, and keeps it.
// CHECK-LABEL: func.func @placed
// CHECK:       name = "new", offset = 320
// CHECK:       name = "old", offset = 64
gpu.module @placed attributes {rlx_gpu.arch = "sm_90"} {
  func.func @placed() attributes {rlx_gpu.threads = 32} {
    %a = rlx_gpu.shared {name = "new", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %b = rlx_gpu.shared {name = "old", offset = 64, bytes = 256, stages = 1} : () -> !llvm.ptr<3>
    %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
    rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
    return
  }
}

// -----

// Buffers that a loop reserves overlap only if a barrier also parts the end of one turn from the next.
// CHECK-LABEL: func.func @turns_apart
// CHECK-SAME:  rlx_gpu.shared_bytes = 256
// CHECK-LABEL: func.func @turns_together
// CHECK-SAME:  rlx_gpu.shared_bytes = 512
gpu.module @turns_apart attributes {rlx_gpu.arch = "sm_90"} {
  func.func @turns_apart() attributes {rlx_gpu.threads = 32} {
    %one = arith.constant 1 : i32
    %last = arith.constant 9 : i32
    scf.for %i = %one to %last step %one : i32 {
      %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
      %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
      rlx_gpu.barrier : () -> ()
      %b = rlx_gpu.shared {name = "b", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
      rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
      rlx_gpu.barrier : () -> ()
    }
    return
  }
}
gpu.module @turns_together attributes {rlx_gpu.arch = "sm_90"} {
  func.func @turns_together() attributes {rlx_gpu.threads = 32} {
    %one = arith.constant 1 : i32
    %last = arith.constant 9 : i32
    scf.for %i = %one to %last step %one : i32 {
      %a = rlx_gpu.shared {name = "a", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
      %x = rlx_gpu.load %a : (!llvm.ptr<3>) -> i32
      rlx_gpu.barrier : () -> ()
      %b = rlx_gpu.shared {name = "b", bytes = 256, stages = 1} : () -> !llvm.ptr<3>
      rlx_gpu.store %b, %x : (!llvm.ptr<3>, i32) -> ()
    }
    return
  }
}
