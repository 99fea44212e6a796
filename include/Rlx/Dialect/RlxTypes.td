//===- RlxTypes.td - Types of the rlx dialect -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXTYPES_TD
#define RLX_DIALECT_RLXTYPES_TD

include "Rlx/Dialect/RlxBase.td"
include "mlir/IR/Interfaces.td"

def Rlx_SequenceStateType : TypeInterface<"SequenceStateType"> {
  let cppNamespace = "::rlx";
  let description = [{
    Memory that each sequence keeps between steps. Kernels update it in place, so
    each value of such a type has at most one writer, and no reader after it.
  }];
  let methods = [
    InterfaceMethod<"The format of the elements.",
      "::rlx::NumberFormat", "getFormat">,
    InterfaceMethod<"What each token adds.",
      "double", "getBytesPerToken", (ins), "", "return 0;">,
    InterfaceMethod<"This type, but for a cache in another format.",
      "::mlir::Type", "withCacheFormat", (ins "::rlx::NumberFormat":$format), "",
      "return $_type;">,
    InterfaceMethod<"What a sequence needs whatever its length.",
      "double", "getFixedBytes", (ins), "", "return 0;">,
  ];
}

class Rlx_Type<string name, string typeMnemonic, list<Trait> traits = []>
    : TypeDef<Rlx_Dialect, name, traits> {
  let mnemonic = typeMnemonic;
}

class Rlx_ArrayType<string name, string typeMnemonic, list<Trait> traits = []>
    : Rlx_Type<name, typeMnemonic, traits> {
  let parameters = (ins
    ArrayRefParameter<"int64_t">:$shape,
    Rlx_FormatParameter:$format
  );
  let assemblyFormat = "`<` custom<Shape>($shape) `,` custom<Format>($format) `>`";
  let genVerifyDecl = 1;
}

def Rlx_WeightType : Rlx_ArrayType<"Weight", "weight"> {
  let summary = "logical weight";
  let description = [{
    A weight is a vector, an `out x in` matrix, or an `experts x out x in` stack of
    matrices. The shape counts values, however they are packed.
    Example:
    `!rlx.weight<4096x4096, fp8<block = 128x128>>`.
  }];
}

def Rlx_QuantizedType : Rlx_ArrayType<"Quantized", "quantized"> {
  let summary = "quantized activation";
  let description = [{
    A quantized activation holds one vector for each token, together with its
    scales.
    Example: `!rlx.quantized<?x4096, fp8<group = 128>>`.
  }];
}

def Rlx_StateType : Rlx_ArrayType<"State", "state",
    [DeclareTypeInterfaceMethods<Rlx_SequenceStateType, ["getFixedBytes"]>]> {
  let summary = "recurrent state";
  let description = [{
    This is the state of a convolution or a recurrence. The shape is for one
    sequence.
    Example: `!rlx.state<64x64x128, f32>`.
  }];
}

class Rlx_CacheType<string name, string typeMnemonic>
    : Rlx_Type<name, typeMnemonic, [DeclareTypeInterfaceMethods<
          Rlx_SequenceStateType, ["getBytesPerToken", "withCacheFormat"]>]> {
  let genVerifyDecl = 1;
}

def Rlx_KVCacheType : Rlx_CacheType<"KVCache", "kv_cache"> {
  let summary = "KV cache";
  let description = [{
    This holds the keys and values of one layer. `value_dim` is written only where
    it differs from `dim`.
    Example: `!rlx.kv_cache<heads = 8, dim = 128, fp8>`.
  }];
  let parameters = (ins
    "int64_t":$heads,
    "int64_t":$dim,
    "int64_t":$valueDim,
    Rlx_FormatParameter:$format
  );
  let assemblyFormat = [{
    `<` `heads` `=` $heads `,` `dim` `=` $dim `,` ``
    custom<ValueDim>($valueDim, ref($dim)) custom<Format>($format) `>`
  }];
}

def Rlx_LatentCacheType : Rlx_CacheType<"LatentCache", "latent_cache"> {
  let summary = "MLA latent cache";
  let description = [{
    This is the KV cache of multi-head latent attention (MLA). It holds one vector
    for each token, which all heads share, so sharding does not divide it. With
    `index = true` it holds the keys of a sparse-attention indexer. With `per` and a
    ratio, it holds one compressed entry for each run of that many tokens.
    Examples: `!rlx.latent_cache<dim = 576, bf16>`,
    `!rlx.latent_cache<dim = 512 per 4, bf16>`.
  }];
  let parameters = (ins
    "int64_t":$dim,
    Rlx_FormatParameter:$format,
    DefaultValuedParameter<"bool", "false">:$index,
    DefaultValuedParameter<"int64_t", "1">:$ratio
  );
  let builders = [
    TypeBuilder<(ins "int64_t":$dim, "::rlx::NumberFormat":$format, "bool":$index), [{
      return $_get($_ctxt, dim, format, index, int64_t{1});
    }]>
  ];
  let assemblyFormat = [{
    `<` `dim` `=` $dim (`per` $ratio^)? `,` custom<Format>($format)
    (`,` `index` `=` $index^)? `>`
  }];
}

def Rlx_BatchType : Rlx_Type<"Batch", "batch"> {
  let summary = "batch layout";
  let description = [{
    For each token of a step, this gives its sequence, its position, and whether its
    logits are needed.
  }];
}

#endif // RLX_DIALECT_RLXTYPES_TD
