//===- BuildModel.cpp - From a checkpoint to a function -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GraphBuilder.h"
#include "Rlx/Import/ModelInput.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace rlx;
using enum Projection::Split;

static StringRef nameOf(const AttentionSpec &) { return "attn"; }
static StringRef nameOf(const MlpSpec &) { return "ffn"; }
static StringRef nameOf(const MoeSpec &) { return "moe"; }

static RopeOp buildRope(GraphBuilder &b, const AttentionSpec &spec, Value query,
                        Value key) {
  NamedAttrList params;
  for (const auto &[name, value] : spec.rope.params) {
    if (const auto *number = std::get_if<double>(&value))
      params.append(name, b.getF64FloatAttr(*number));
    else
      params.append(name, b.getDenseF64ArrayAttr(std::get<1>(value)));
  }
  bool isScaled = spec.rope.scaling != RopeScaling::None;
  return RopeOp::create(
      b, query.getType(), key.getType(), query, key, b.getBatch(), spec.headDim,
      /*rotary_dim=*/nullptr, APFloat(spec.rope.theta), /*interleaved=*/false,
      spec.rope.scaling,
      isScaled ? params.getDictionary(b.getContext()) : nullptr,
      b.site("rope"));
}

static Value buildBlock(GraphBuilder &b, const AttentionSpec &spec, Value x) {
  auto project = [&](StringRef role, int64_t heads) {
    return b.linear(
        {role, heads * spec.headDim, spec.qkvBias, Outputs, spec.headDim}, x);
  };
  Value query = project("q", spec.heads);
  Value key = project("k", spec.kvHeads);
  Value value = project("v", spec.kvHeads);
  if (spec.qkNorm) {
    query = b.norm("q_norm", query, spec.headDim);
    key = b.norm("k_norm", key, spec.headDim);
  }
  RopeOp rope = buildRope(b, spec, query, key);

  Value cache = b.addState(b.getType<KVCacheType>(
      spec.kvHeads, spec.headDim, spec.headDim, getFormat(key)));
  cache = CacheWriteOp::create(b, cache.getType(), cache, rope.getRotatedKey(),
                               value, b.getBatch(), b.site("kv_write"));
  b.keep(cache);
  Value attended = AttentionOp::create(
      b, query.getType(), rope.getRotatedQuery(), cache, b.getBatch(),
      /*sinks=*/Value(),
      spec.window ? b.getI64IntegerAttr(*spec.window) : nullptr,
      /*scale=*/nullptr, /*softcap=*/nullptr, b.site("attend"));
  return b.linear({"o", getWidth(x), spec.outputBias, Inputs, spec.headDim},
                  attended);
}

static Value buildBlock(GraphBuilder &b, const MlpSpec &spec, Value x) {
  Value gate = b.linear({"gate", spec.width, spec.bias, Outputs}, x);
  Value up = b.linear({"up", spec.width, spec.bias, Outputs}, x);
  Value active = ActivationOp::create(b, gate.getType(), spec.activation, gate,
                                      up, b.site("act"));
  return b.linear({"down", getWidth(x), spec.bias, Inputs}, active);
}

static Value buildBlock(GraphBuilder &b, const MoeSpec &spec, Value x) {
  Value logits = b.linear({.role = "router",
                           .width = spec.experts,
                           .quantizable = false,
                           .result = Element::F32},
                          x);
  auto routes = TopKOp::create(
      b, b.rows(spec.topK, Element::F32), b.rows(spec.topK, Element::I32),
      Scoring::Softmax, logits, spec.normalize, b.site("top_k"));

  const MlpSpec &expert = spec.expert;
  Value up =
      b.expertLinear({"experts_up", 2 * expert.width, expert.bias, Outputs}, x,
                     routes.getIds(), spec.experts);
  Value active = ActivationOp::create(b, b.rows({spec.topK, expert.width}),
                                      expert.activation, up, /*up=*/Value(),
                                      b.site("experts_act"));
  Value down =
      b.expertLinear({"experts_down", getWidth(x), expert.bias, Inputs}, active,
                     routes.getIds(), spec.experts);
  return BlendOp::create(b, x.getType(), down, routes.getWeights(),
                         b.site("blend"));
}

/// Returns the logits, the likeliest tokens, and then each cache.
static SmallVector<Value> buildDecoder(GraphBuilder &b,
                                       const ModelSpec &model) {
  b.enter("embed", std::nullopt);
  Value table = b.weight("lookup", {model.vocab, model.hidden},
                         b.getAttr<SplitAttr>(0, 1, 1));
  Value x = EmbedOp::create(b, b.rows(model.hidden), b.getTokens(), table,
                            b.site("lookup"));

  for (auto [index, layer] : llvm::enumerate(model.layers))
    for (const BlockSpec &block : layer)
      std::visit(
          [&, layerIndex = index](const auto &spec) {
            b.enter(nameOf(spec), layerIndex);
            Value branch = buildBlock(b, spec, b.norm("norm", x));
            x = AddOp::create(b, x.getType(), x, branch, b.site("add"));
          },
          block);

  b.enter("head", std::nullopt);
  x = LastTokenOp::create(b, x.getType(), x, b.getBatch(),
                          b.site("last_token"));
  x = b.norm("final_norm", x);
  Value logits = model.tiedEmbeddings
                     ? LinearOp::create(b, b.rows(model.vocab), x, table,
                                        /*bias=*/Value(), /*precision=*/nullptr,
                                        b.site("lm_head"))
                     : b.linear({.role = "lm_head",
                                 .width = model.vocab,
                                 .split = Outputs,
                                 .quantizable = false},
                                x);
  Value tokens =
      ArgmaxOp::create(b, b.rows({}, Element::I32), logits, b.site("argmax"));
  SmallVector<Value> results{logits, tokens};
  llvm::append_range(results, b.getKeptStates());
  return results;
}

static ModelAttr describe(Builder &b, StringRef name, StringRef type,
                          const Config &config) {
  NamedAttrList dims;
  for (const auto &[key, size] : config.getDims())
    dims.append(key, b.getI64IntegerAttr(size));
  std::vector<std::string> assumptions = config.getAssumptions();
  return b.getAttr<ModelAttr>(
      b.getStringAttr(name), b.getStringAttr(type),
      dims.getDictionary(b.getContext()),
      b.getStrArrayAttr(llvm::to_vector_of<StringRef>(assumptions)));
}

Error rlx::importCheckpoint(const ModelInput &input, ModuleOp module) {
  StringRef path = input.buffer->getBufferIdentifier();
  if (module.lookupSymbol("main"))
    return inputError(path, "cannot be imported: the module has a @main");
  llvm::SmallString<256> sidecar = llvm::sys::path::parent_path(path);
  llvm::sys::path::append(sidecar, "hf_quant_config.json");
  if (llvm::sys::fs::exists(sidecar))
    return inputError(sidecar,
                      "ModelOpt quantization is not read; only fp8 is");

  Expected<TextFile> file = decodeText(path, input.buffer->getBuffer());
  if (!file)
    return file.takeError();
  auto document = Document::parseJson(std::move(*file));
  if (!document)
    return document.takeError();
  Field root = (*document)->root();
  std::vector<StringRef> types = Architecture::getModelTypes();
  StringRef type = types[root["model_type"].choice(types)];
  Expected<Architecture> architecture = Architecture::load(type);
  if (!architecture)
    return architecture.takeError();

  Config config(root, *architecture);
  ModelSpec model = readModel(config);
  Quantization quantization(config);
  if (Error error = (*document)->takeError())
    return error;

  Builder builder(module.getContext());
  Location loc = FileLineColLoc::get(module.getContext(), path, 0, 0);
  OwningOpRef<func::FuncOp> function =
      func::FuncOp::create(loc, "main", builder.getFunctionType({}, {}));
  Block *body = function->addEntryBlock();
  GraphBuilder graph(loc, body, model, *architecture, quantization);
  auto exit = func::ReturnOp::create(graph, buildDecoder(graph, model));
  function->setType(builder.getFunctionType(body->getArgumentTypes(),
                                            exit.getOperandTypes()));
  if (Error error = (*document)->takeError())
    return error;
  if (Error error = architecture->takeError())
    return error;

  auto *dialect = module.getContext()->getLoadedDialect<RlxDialect>();
  dialect->getModelAttrHelper().setAttr(
      *function, describe(builder, input.name, type, config));
  dialect->getVersionAttrHelper().setAttr(
      module, builder.getI64IntegerAttr(RlxDialect::currentVersion));
  module.push_back(function.release());
  module->setLoc(loc);
  return Error::success();
}
