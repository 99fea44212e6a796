//===- NumberCodecs.h - Number formats, by integer ops --------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_BUILDER_NUMBERCODECS_H
#define RLX_LIB_KERNELS_BUILDER_NUMBERCODECS_H

#include "Rlx/Kernels/KernelBuilder.h"
#include "Rlx/Support/NumberFormat.h"

namespace rlx {

/// Field `index` of a little-endian stream of `bits` each.
Scalar extractCode(ArrayRef<Scalar> words, int64_t index, unsigned bits);
/// `table[index]`, without memory. The table's size is a power of two.
Scalar lookUp(ArrayRef<Scalar> table, Scalar index);

/// The value of field `index`, over `getDecodeFactor`. The two NaNs of FP8 read
/// as 480.
Scalar decodeFloat(KernelBuilder &b, ArrayRef<Scalar> words, int64_t index,
                   Element element);
/// What is left to multiply by, which a scale can take along for free.
double getDecodeFactor(Element element);

/// An integer as the float `bias + integer`, which takes no slow conversion.
struct BiasedFloat {
  Scalar value;
  double bias;
};
BiasedFloat decodeInteger(ArrayRef<Scalar> words, int64_t index, unsigned bits,
                          bool isSigned);

/// A word as a vector of two 16-bit floats, and back.
mlir::Value toHalves(KernelBuilder &b, Scalar word, Element element);
Scalar fromHalves(KernelBuilder &b, mlir::Value halves);
/// Two 16-bit floats in a word, rounded to nearest.
Scalar encodePair(KernelBuilder &b, Scalar low, Scalar high, Element element);

/// What is left of `value` once it has been stored as `element`.
Scalar roundTo(KernelBuilder &b, Scalar value, Element element);
/// The words that hold `values`, rounded to nearest. Those of 8 bits or fewer
/// must be rounded already.
KernelBuilder::Scalars encode(KernelBuilder &b, ArrayRef<Scalar> values,
                              Element element);

} // namespace rlx

#endif // RLX_LIB_KERNELS_BUILDER_NUMBERCODECS_H
