// The group of a cache's format must divide both its keys and its values.

// RUN: not rlx-opt %s --rlx-model-report='kv-dtype=int4/g128' 2>&1 | FileCheck %s -DSIZE=192
// RUN: not rlx-opt %s --rlx-model-report='kv-dtype=int4/g96' 2>&1 | FileCheck %s -DSIZE=128

// CHECK: the KV cache's vectors of [[SIZE]] values are not a multiple of the group size of int4/g

func.func @main(%cache: !rlx.kv_cache<heads = 2, dim = 192, value_dim = 128, bf16>) {
  return
}
