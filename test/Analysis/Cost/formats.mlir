// RUN: rlx-opt %s %venn"rows=1 modes=decode" | %show sites site bytes | FileCheck %s

// A 256 x 256 weight has 65536 values. The bf16 input and output add 1024 bytes.
!h = tensor<?x256xbf16>
!fp8 = !rlx.quantized<?x256, fp8<group = 128>>
func.func @main(%x: !h, %a: !rlx.weight<256x256, bf16>, %b: !rlx.weight<256x256, fp8<channel>>,
    %c: !rlx.weight<256x256, fp8<block = 96x128>>, %d: !rlx.weight<256x256, fp8<tensor>>,
    %e: !rlx.weight<256x256, nvfp4<group = 16>>, %f: !rlx.weight<256x256, int4<group = 64, zero = offset>>,
    %g: !rlx.weight<256x256, mxfp4<group = 32>>, %i: !rlx.weight<256x256, int4<group = 128, zero = packed>>) {
  // CHECK: bf16 | [[#131072 + 1024]];
  %0 = rlx.linear %x, %a : (!h, !rlx.weight<256x256, bf16>) -> !h loc("bf16")
  // One f32 per output.
  // CHECK-NEXT: channel | [[#65536 + mul(256, 4) + 1024]];
  %1 = rlx.linear %x, %b : (!h, !rlx.weight<256x256, fp8<channel>>) -> !h loc("channel")
  // 3 x 2 blocks, the last row of them partial.
  // CHECK-NEXT: block | [[#65536 + mul(6, 4) + 1024]];
  %2 = rlx.linear %x, %c : (!h, !rlx.weight<256x256, fp8<block = 96x128>>) -> !h loc("block")
  // CHECK-NEXT: tensor | [[#65536 + 4 + 1024]];
  %3 = rlx.linear %x, %d : (!h, !rlx.weight<256x256, fp8<tensor>>) -> !h loc("tensor")
  // CHECK-NEXT: nvfp4 | [[#32768 + 4096 + 4 + 1024]];
  %4 = rlx.linear %x, %e : (!h, !rlx.weight<256x256, nvfp4<group = 16>>) -> !h loc("nvfp4")
  // 1024 groups, each with an f16 scale and an f16 offset.
  // CHECK-NEXT: affine | [[#32768 + mul(1024, 4) + 1024]];
  %5 = rlx.linear %x, %f : (!h, !rlx.weight<256x256, int4<group = 64, zero = offset>>) -> !h loc("affine")
  // CHECK-NEXT: mxfp4 | [[#32768 + 2048 + 1024]];
  %6 = rlx.linear %x, %g : (!h, !rlx.weight<256x256, mxfp4<group = 32>>) -> !h loc("mxfp4")
  // 512 groups, each with an f16 scale and half a byte of zero point.
  // CHECK-NEXT: awq | [[#32768 + 1024 + 256 + 1024]];
  %7 = rlx.linear %x, %i : (!h, !rlx.weight<256x256, int4<group = 128, zero = packed>>) -> !h loc("awq")
  // CHECK-NEXT: quantize | [[#512 + 256 + mul(2, 4)]];
  %8 = rlx.quantize %x : (!h) -> !fp8 loc("quantize")
  return
}
