//===- MetalShim.cpp - Printed MSL, compiled as C++ -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "MetalShim.h"

#include "Machine/Traffic.h"
#include "Rlx/Target/Emit.h"
#include "Rlx/Target/Tools.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace rlx;

/// As much of <metal_stdlib> as kernels use. It is our reading of the
/// specification, and so no proof that Apple's compiler takes them.
static constexpr StringRef shim = R"cpp(
#define INLINE static inline __attribute__((always_inline))
#define kernel INLINE
#define device __attribute__((address_space(1)))
#define threadgroup __attribute__((address_space(3)))

#pragma clang attribute push(__attribute__((convergent)), apply_to = function)
extern "C" {
unsigned rlx_thread(), rlx_block_x(), rlx_block_y(), rlx_block_z();
void rlx_barrier(), rlx_require_uniform(unsigned long);
float rlx_shuffle_xor(float, unsigned);
unsigned long rlx_multiply(float, float, float, float, float, float);
}
#pragma clang attribute pop

namespace metal {
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using half = _Float16;
using bfloat = __bf16;
using uint2 = uint __attribute__((ext_vector_type(2)));
using uint3 = uint __attribute__((ext_vector_type(3)));
using uint4 = uint __attribute__((ext_vector_type(4)));
using ulong2 = ulong __attribute__((ext_vector_type(2)));
enum class mem_flags { mem_threadgroup };

template <typename To, typename From> INLINE To as_type(From value) {
  return __builtin_bit_cast(To, value);
}
INLINE int min(int a, int b) { return a < b ? a : b; }
INLINE int max(int a, int b) { return a < b ? b : a; }
INLINE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
INLINE float fabs(float x) { return __builtin_fabsf(x); }
INLINE float exp2(float x) { return __builtin_exp2f(x); }
INLINE float floor(float x) { return __builtin_floorf(x); }
INLINE float rint(float x) { return __builtin_rintf(x); }
INLINE float sqrt(float x) { return __builtin_sqrtf(x); }
INLINE void threadgroup_barrier(mem_flags) { rlx_barrier(); }
INLINE float simd_shuffle_xor(float value, ushort mask) {
  return rlx_shuffle_xor(value, mask);
}

template <typename T> struct simdgroup_matrix { float first, second; };
using simdgroup_float8x8 = simdgroup_matrix<float>;
using simdgroup_half8x8 = simdgroup_matrix<half>;
using simdgroup_bfloat8x8 = simdgroup_matrix<bfloat>;

template <typename T, int Columns, int Rows>
INLINE simdgroup_matrix<T> make_filled_simdgroup_matrix(T value) {
  static_assert(Columns == 8 && Rows == 8);
  return {value, value};
}
template <typename T>
INLINE void simdgroup_load(simdgroup_matrix<T> &matrix, const threadgroup T *source,
                           ulong stride, ulong2 origin, bool transposes) {
  rlx_require_uniform(ulong(source));
  ulong row = rlx_thread() % 32 / 4, column = rlx_thread() % 4 * 2;
  source += origin.y * stride + origin.x;
  source += transposes ? column * stride + row : row * stride + column;
  matrix = {float(source[0]), float(source[transposes ? stride : 1])};
}
INLINE void simdgroup_store(simdgroup_float8x8 matrix, threadgroup float *target,
                            ulong stride) {
  rlx_require_uniform(ulong(target));
  target += rlx_thread() % 32 / 4 * stride + rlx_thread() % 4 * 2;
  target[0] = matrix.first;
  target[1] = matrix.second;
}
template <typename T>
INLINE void simdgroup_multiply_accumulate(simdgroup_float8x8 &d, simdgroup_matrix<T> a,
                                          simdgroup_matrix<T> b, simdgroup_float8x8 c) {
  d = as_type<simdgroup_float8x8>(
      rlx_multiply(a.first, a.second, b.first, b.second, c.first, c.second));
}
INLINE void simdgroup_multiply(simdgroup_float8x8 &d, simdgroup_float8x8 a, simdgroup_float8x8 b) {
  simdgroup_multiply_accumulate(d, a, b, {});
}
} // namespace metal
)cpp";

Expected<std::string> rlx::compileWithShim(const Program &program,
                                           size_t index) {
  Expected<std::string> source = emitKernel(program, index);
  if (!source)
    return source;
  const Bundle::Kernel &kernel = program.bundle.kernels[index];
  // The macro for the address space would rewrite this attribute too.
  auto [before, after] = StringRef(*source).split(" [[threadgroup(0)]]");
  *source = (before + after).str();
  SmallVector<std::string> parameters, arguments;
  auto function =
      mlir::cast<mlir::func::FuncOp>(program.modules[index].get().front());
  while (arguments.size() < function.getNumArguments()) {
    arguments.push_back("a" + std::to_string(arguments.size()));
    parameters.push_back("device uchar *" + arguments.back());
  }
  if (kernel.sharedBytes != 0)
    arguments.push_back(llvm::formatv("(threadgroup uchar *){0}", sharedBase));
  *source += llvm::formatv(
      "extern \"C\" void entry({0}) {{ {1}({2}, uint3{{rlx_block_x(), "
      "rlx_block_y(), rlx_block_z()}, rlx_thread()); }\n",
      llvm::join(parameters, ", "), kernel.name, llvm::join(arguments, ", "));
  return runTool("clang",
                 {"-x", "c++", "-std=c++17", "-O1", "-S", "-emit-llvm",
                  "-fno-exceptions", "-fno-builtin", "-fno-math-errno",
                  "-fno-strict-aliasing", "-fconvergent-functions",
                  "-Wno-unknown-attributes", "-I", "{}"},
                 *source, {{"metal_stdlib", shim}});
}
