; Stands in for the kernel: each of 256 threads sums two of the 16 x 32 results. Unused rows are 0.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @tiled_f32_f32_16x64x32(ptr addrspace(1) %counts, ptr addrspace(1) %x, ptr addrspace(1) %w, ptr addrspace(1) %y) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %other = add i32 %thread, 256
  br label %sum
sum:
  %at = phi i32 [%thread, %0], [%other, %sum]
  %row = udiv i32 %at, 32
  %column = urem i32 %at, 32
  %xs = getelementptr <64 x float>, ptr addrspace(1) %x, i32 %row
  %ws = getelementptr <64 x float>, ptr addrspace(1) %w, i32 %column
  %ys = getelementptr float, ptr addrspace(1) %y, i32 %at
  %a = load <64 x float>, ptr addrspace(1) %xs, align 4
  %b = load <64 x float>, ptr addrspace(1) %ws, align 4
  %products = fmul <64 x float> %a, %b
  %result = call float @llvm.vector.reduce.fadd(float 0.0, <64 x float> %products)
  %rows = load i32, ptr addrspace(1) %counts
  %isUsed = icmp ult i32 %row, %rows
  %kept = select i1 %isUsed, float %result, float 0.0
  store float %kept, ptr addrspace(1) %ys
  %isFirst = icmp eq i32 %at, %thread
  br i1 %isFirst, label %sum, label %done
done:
  ret void
}
