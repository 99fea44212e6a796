// A product of 16x16 and 8x16 in shared memory, for MLIR's own lowering to ldmatrix and mma.sync.
!a = memref<16x16xf16, 1>
!b = memref<8x16xf16, 1>
!c = memref<16x8xf32, 1>
!sa = memref<16x16xf16, #gpu.address_space<workgroup>>
!sb = memref<8x16xf16, #gpu.address_space<workgroup>>
gpu.module @module {
  gpu.func @product(%a: !a, %b: !b, %c: !c) workgroup(%sa: !sa, %sb: !sb) kernel {
    %0 = arith.constant 0 : index
    %1 = arith.constant 1 : index
    %8 = arith.constant 8 : index
    %16 = arith.constant 16 : index
    %lane = gpu.thread_id x
    %stages = arith.cmpi ult, %lane, %16 : index
    scf.if %stages {
      scf.for %row = %0 to %16 step %1 {
        %x = memref.load %a[%row, %lane] : !a
        memref.store %x, %sa[%row, %lane] : !sa
      }
      scf.for %row = %0 to %8 step %1 {
        %x = memref.load %b[%row, %lane] : !b
        memref.store %x, %sb[%row, %lane] : !sb
      }
    }
    gpu.barrier
    %half = arith.constant 0.0 : f16
    %zeros = arith.constant dense<0.0> : vector<16x8xf32>
    %left = vector.transfer_read %sa[%0, %0], %half {in_bounds = [true, true]} : !sa, vector<16x16xf16>
    %right = vector.transfer_read %sb[%0, %0], %half {in_bounds = [true, true]} : !sb, vector<8x16xf16>
    %sums = vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]
    } %left, %right, %zeros : vector<16x16xf16>, vector<8x16xf16> into vector<16x8xf32>
    vector.transfer_write %sums, %c[%0, %0] {in_bounds = [true, true]} : vector<16x8xf32>, !c
    gpu.return
  }
}
