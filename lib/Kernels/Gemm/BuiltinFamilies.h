//===- BuiltinFamilies.h - The built-in families of GEMMs -----------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_KERNELS_GEMM_BUILTINFAMILIES_H
#define RLX_LIB_KERNELS_GEMM_BUILTINFAMILIES_H

#include "Dispatch/BuiltinRules.h"
#include "Rlx/Kernels/GemmFamily.h"

namespace rlx {

#define RLX_FAMILY(NAME)
#define RLX_GEMM_FAMILY(NAME) const GemmFamily &get##NAME##Family();
#include "Dispatch/Families.def"

/// For the questions that a family's kernel shares with its rules.
inline Workload getWorkload(const Gemm &product) {
  return {Workload::Kind::Matmul,
          {product.m, product.k, product.n},
          product.input.format,
          product.weight.format};
}

/// Null if the variant has only rules.
const GemmFamily *findFamily(const Choice &choice);

/// Most named variants for f32 are settings of the other families.
Choice expandSgemm(const Choice &choice);

} // namespace rlx

#endif // RLX_LIB_KERNELS_GEMM_BUILTINFAMILIES_H
