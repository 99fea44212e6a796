//===- RlxAttributes.td - Attributes of the rlx dialect -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_DIALECT_RLXATTRIBUTES_TD
#define RLX_DIALECT_RLXATTRIBUTES_TD

include "Rlx/Dialect/RlxBase.td"
include "mlir/IR/EnumAttr.td"

// Cases are numbered by position and stored in bytecode: append only.
class Rlx_Enum<string name, string summary, list<list<string>> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases),
          I32EnumAttrCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::rlx";
}

def Rlx_NormKind : Rlx_Enum<"NormKind", "form of a norm", [
  ["Rms", "rms"], ["Layer", "layer"]]>;

def Rlx_ActivationKind : Rlx_Enum<"ActivationKind", "activation function", [
  ["Silu", "silu"], ["Gelu", "gelu"], ["GeluTanh", "gelu_tanh"],
  ["Relu", "relu"], ["Relu2", "relu2"], ["Sigmoid", "sigmoid"],
  ["SwigluOai", "swiglu_oai"], ["Identity", "identity"], ["Tanh", "tanh"],
  ["Softplus", "softplus"], ["Situ", "situ"]]>;

def Rlx_Gating : Rlx_Enum<"Gating", "when a norm applies its gate", [
  ["None", "none"], ["Before", "before"], ["After", "after"],
  ["SigmoidAfter", "sigmoid_after"]]>;

def Rlx_Scoring : Rlx_Enum<"Scoring", "how router logits become scores", [
  ["Softmax", "softmax"], ["Sigmoid", "sigmoid"],
  ["SqrtSoftplus", "sqrtsoftplus"], ["SparseMixer", "sparsemixer"]]>;

def Rlx_RopeScaling : Rlx_Enum<"RopeScaling", "rule for RoPE frequencies", [
  ["None", "none"], ["Linear", "linear"], ["Dynamic", "dynamic"],
  ["Yarn", "yarn"], ["Llama3", "llama3"], ["LongRope", "longrope"],
  ["Proportional", "proportional"]]>;

def Rlx_Remainder : Rlx_Enum<"Remainder", "what to do if ranks do not divide", [
  ["Refuse", "refuse"], ["Replicate", "replicate"], ["Pad", "pad"]]>;

def Rlx_TensorRole : Rlx_Enum<"TensorRole", "part of a stored weight", [
  ["Values", "values"], ["Scales", "scales"], ["GlobalScale", "global_scale"],
  ["Zeros", "zeros"]]>;

def Rlx_FusionKind : Rlx_Enum<"FusionKind", "part that an op can play in a kernel", [
  ["None", "none"], ["View", "view"], ["Pointwise", "pointwise"],
  ["RowReduction", "row_reduction"], ["Contraction", "contraction"],
  ["Attention", "attention"]]>;

def Rlx_Role : Rlx_Enum<"Role", "part that an op plays in a model", [
  ["Other", "other"], ["Weight", "weight"], ["Constant", "constant"],
  ["Matmul", "matmul"], ["Experts", "experts"], ["Attention", "attention"],
  ["Activation", "activation"], ["Add", "add"], ["Binary", "binary"],
  ["Compare", "compare"]]>;

def Rlx_QuestionKind : Rlx_Enum<"QuestionKind", "what was not understood", [
  ["ModelType", "model_type"], ["Key", "key"], ["Value", "value"],
  ["Quantization", "quantization"], ["Tensor", "tensor"], ["Op", "op"]]>;

class DefaultValuedEnumParameter<EnumInfo info, string value> : EnumParameter<info> {
  let defaultValue = value;
}

class Rlx_Attr<string name, string attrMnemonic> : AttrDef<Rlx_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Rlx_SiteAttr : Rlx_Attr<"Site", "site"> {
  let summary = "The place of an op in the model";
  let description = [{
    The name has the form `block.role`, and is the same in every layer. Reports have
    one entry for each name and kernel.
    Example: `#rlx.site<"attn.q", layer = 0>`.
  }];
  let parameters = (ins
    "::mlir::StringAttr":$name,
    OptionalParameter<"std::optional<int64_t>">:$layer
  );
  let assemblyFormat = "`<` $name (`,` `layer` `=` $layer^)? `>`";
  let genVerifyDecl = 1;
}

def Rlx_PrecisionAttr : Rlx_Attr<"Precision", "precision"> {
  let summary = "The formats that a checkpoint declares for a projection";
  let description = [{
    The op's operands must have these formats, so the verifier catches a rewrite
    that drops a quantizer.
    Example:
    `#rlx.precision<weight = fp8<block = 128x128>, activation = fp8<group = 128>>`.
  }];
  let parameters = (ins
    Rlx_FormatParameter:$weight,
    Rlx_FormatParameter:$activation
  );
  let assemblyFormat = [{
    `<` struct(custom<Format>($weight), custom<Format>($activation)) `>`
  }];
}

def Rlx_TensorAttr : Rlx_Attr<"Tensor", "tensor"> {
  let summary = "A checkpoint tensor that holds part of a weight";
  let description = [{
    Tensors of one role are concatenated along the weight's output dimension. A
    name that contains `{expert}` stands for one tensor per expert, stacked. A
    `transposed` tensor is stored `in x out`. Names are those of the text model,
    without the prefix of a multimodal wrapper.
    Example: `#rlx.tensor<scales "model.layers.0.mlp.up_proj.weight_scale_inv">`.
  }];
  let parameters = (ins
    EnumParameter<Rlx_TensorRole>:$role,
    "::mlir::StringAttr":$name,
    DefaultValuedParameter<"bool", "false">:$transposed
  );
  let assemblyFormat = "`<` $role $name (`,` `transposed` `=` $transposed^)? `>`";
}

def Rlx_PartAttr : Rlx_Attr<"Part", "part"> {
  let summary = "A part of a weight's dimension that is sharded as a whole";
  let description = [{
    The part has `count` units, such as heads, of `size` values each. The last
    parameter says what happens if the number of ranks does not divide the count:
    `replicate` gives each rank one unit, provided that the count divides the number
    of ranks, and `pad` rounds the count up. Error messages quote the name.
    Example: `#rlx.part<"num_key_value_heads", 8, 128, replicate>`.
  }];
  let parameters = (ins
    "::mlir::StringAttr":$name,
    "int64_t":$count,
    "int64_t":$size,
    DefaultValuedEnumParameter<Rlx_Remainder, "Remainder::Refuse">:$remainder
  );
  let assemblyFormat = "`<` $name `,` $count `,` $size (`,` $remainder^)? `>`";
  let genVerifyDecl = 1;
}

def Rlx_SplitAttr : Rlx_Attr<"Split", "split"> {
  let summary = "How a weight may be sharded";
  let description = [{
    Tensor parallelism divides each of the `parts` that make up dimension `axis`.
    With `experts`, expert parallelism divides the first dimension. A weight
    without this attribute is replicated.
  }];
  let parameters = (ins
    "int64_t":$axis,
    ArrayRefParameter<"PartAttr">:$parts,
    DefaultValuedParameter<"bool", "false">:$experts
  );
  let assemblyFormat = [{
    `<` `axis` `=` $axis `,` custom<Parts>($parts)
    (`,` `experts` `=` $experts^)? `>`
  }];
}

def Rlx_ParallelismAttr : Rlx_Attr<"Parallelism", "parallelism"> {
  let summary = "The tensor-, expert- and data-parallel sizes of a sharded function";
  let parameters = (ins "int64_t":$tp, "int64_t":$ep,
                        DefaultValuedParameter<"int64_t", "1">:$dp);
  let builders = [AttrBuilder<(ins "int64_t":$tp, "int64_t":$ep), [{
    return $_get($_ctxt, tp, ep, /*dp=*/1);
  }]>];
  let assemblyFormat = "`<` struct(params) `>`";
}

def Rlx_RouteAttr : Rlx_Attr<"Route", "route"> {
  let summary = "The kernel variant that dispatch chose for an op";
  let description = [{
    `arch`, `bucket` and `choice` are spelled as in the tuning cache. `origin` says
    where the choice came from: `default`, `cache` (the tuning cache) or `pin`.
  }];
  let parameters = (ins
    StringRefParameter<>:$arch,
    StringRefParameter<>:$bucket,
    StringRefParameter<>:$choice,
    StringRefParameter<>:$origin
  );
  let assemblyFormat = "`<` struct(params) `>`";
}

def Rlx_ModelAttr : Rlx_Attr<"Model", "model"> {
  let summary = "What an importer knew and assumed about a model";
  let description = [{
    Reports quote this attribute, and print its `warnings` at the top. `dims` is
    only for display: costs and classes come from the ops.
  }];
  let parameters = (ins
    "::mlir::StringAttr":$name,
    "::mlir::StringAttr":$type,
    OptionalParameter<"::mlir::DictionaryAttr">:$dims,
    OptionalParameter<"::mlir::ArrayAttr">:$assumptions,
    OptionalParameter<"::mlir::ArrayAttr">:$warnings
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Rlx_QuestionAttr : Rlx_Attr<"Question", "question"> {
  let summary = "Something that an importer did not understand";
  let description = [{
    A single open question makes every report on the model provisional. Reports
    group questions by their `mechanism`. A question affects the ops whose
    `rlx.depends_on` is its `name`, and those whose site matches one of the globs in
    `sites`. If it has `layers`, it affects only those layers.
    Example: `#rlx.question<key "hc_mult", detail = "hc_mult = 4 was not read.", mechanism = "hc_*">`.
  }];
  let parameters = (ins
    EnumParameter<Rlx_QuestionKind>:$kind,
    "::mlir::StringAttr":$name,
    "::mlir::StringAttr":$detail,
    "::mlir::StringAttr":$mechanism,
    OptionalParameter<"::mlir::ArrayAttr">:$sites,
    OptionalParameter<"::mlir::DenseI64ArrayAttr">:$layers
  );
  let assemblyFormat = [{
    `<` $kind $name `,` struct($detail, $mechanism, $sites, $layers) `>`
  }];
  let genVerifyDecl = 1;
}

def Rlx_StoredSizeAttr : Rlx_Attr<"StoredSize", "stored_size"> {
  let summary = "The size of a weight, from the checkpoint's tensor headers";
  let description = [{
    It overrides the size that the weight's type implies. A number that the headers
    do not give is left out, and both numbers are zero for a weight that the
    checkpoint lacks.
    Example: `#rlx.stored_size<parameters = 4096, bytes = 16384>`.
  }];
  let parameters = (ins
    OptionalParameter<"std::optional<int64_t>">:$parameters,
    OptionalParameter<"std::optional<int64_t>">:$bytes
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Rlx_TowerAttr : Rlx_Attr<"Tower", "tower"> {
  let summary = "A vision or audio encoder that is not in the graph";
  let description = [{
    RLX does not import the encoder, but its weights still take memory. Their
    `bytes` are known only if the checkpoint's tensors are available.
    Example: `#rlx.tower<name = "vision", bytes = 833732352>`.
  }];
  let parameters = (ins
    "::mlir::StringAttr":$name,
    OptionalParameter<"std::optional<int64_t>">:$bytes
  );
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

#endif // RLX_DIALECT_RLXATTRIBUTES_TD
