//===- Calibration.cpp - The scales of activations and caches -------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Calibration.h"

#include "Import/Quantization/ModuleMap.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Limits.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace rlx;

using Scales = SmallVector<float, 1>;

static Expected<Scales> readScales(StringRef name, const Safetensors &files) {
  Expected<MappedTensor> tensor = files.get(name);
  if (!tensor)
    return tensor.takeError();
  if (!tensor->isFloat() || tensor->bytes == 0)
    return tensor->fail("holds no number");
  Scales scales;
  for (int64_t index : llvm::seq(llvm::product_of(tensor->shape)))
    if (!std::isnormal(scales.emplace_back(tensor->getFloat(index))) ||
        scales.back() < 0)
      return tensor->fail("holds a scale that is not a positive number");
  return scales;
}

Expected<float> rlx::readInputScale(StringRef weight,
                                    const Safetensors &files) {
  // "a.gate_proj+up_proj" names two modules. The name of stacked experts is
  // joined to that of their scale by "_".
  SmallVector<StringRef> parts;
  weight.split(parts, '+');
  std::string parent = parts.front().rsplit('.').first.str() + ".";
  SmallVector<std::string> patterns;
  for (auto [index, part] : llvm::enumerate(parts))
    for (StringRef joint : {".", "_"})
      for (StringRef leaf : {"input_scale", "input_scale_2", "activation_scale",
                             "input_global_scale"})
        patterns.push_back(
            (Twine(index ? parent : "") + part + joint + leaf).str());

  float largest = 0;
  for (StringRef pattern : patterns) {
    int64_t experts = pattern.contains("{expert}") ? limits::experts : 1;
    for (int64_t expert = 0;
         expert < experts && files.contains(nameExpert(pattern, expert));
         ++expert) {
      Expected<Scales> scales = readScales(nameExpert(pattern, expert), files);
      if (!scales)
        return scales.takeError();
      // That of compressed-tensors divides.
      for (float scale : *scales)
        largest = std::max(
            largest, pattern.ends_with("global_scale") ? 1 / scale : scale);
    }
  }
  return largest;
}

namespace {
/// Of one layer's KV cache. Each has one scale, or one for each head.
struct CacheScales {
  Scales keys{1}, values{1};
};

class Calibrator {
public:
  Calibrator(func::FuncOp function, const Safetensors &files,
             llvm::DenseMap<Value, Arrays> &weights)
      : function(function), files(files), weights(weights), b(function) {}

  Error scaleCaches();
  Error scaleInputs();

private:
  Expected<std::map<int64_t, CacheScales>> readCacheScales();
  /// Multiplies equal stretches of each row by the scales, or divides them.
  Expected<Value> scale(Value rows, ArrayRef<float> scales, bool divides,
                        Operation *user);
  Error scaleOperand(OpOperand &operand, ArrayRef<float> scales, bool divides);
  Error scaleReader(Operation *reader, const CacheScales &scales);
  Error scaleCache(Operation *write, const CacheScales &scales);

  func::FuncOp function;
  const Safetensors &files;
  llvm::DenseMap<Value, Arrays> &weights;
  OpBuilder b;
};
} // namespace

/// `rlx.scale` does not take a vector for each of a token's experts.
static Value scaleExpertRows(OpBuilder &b, Value rows, float factor) {
  b.getContext()->loadDialect<arith::ArithDialect, linalg::LinalgDialect>();
  auto multiply = [&](OpBuilder &b, Location loc, ValueRange elements) {
    Value constant = arith::ConstantOp::create(
        b, loc, b.getFloatAttr(elements[0].getType(), factor));
    Value product = arith::MulFOp::create(b, loc, elements[0], constant);
    linalg::YieldOp::create(b, loc, product);
  };
  return linalg::GenericOp::create(
             b, rows.getLoc(), rows.getType(), ValueRange(), rows,
             b.getMultiDimIdentityMap(3),
             SmallVector<utils::IteratorType>(3, utils::IteratorType::parallel),
             multiply)
      .getResult(0);
}

Expected<Value> Calibrator::scale(Value rows, ArrayRef<float> scales,
                                  bool divides, Operation *user) {
  if (llvm::all_equal(scales) && scales.front() == 1)
    return rows;
  if (getShape(rows.getType()).size() == 3)
    return scaleExpertRows(b, rows, divides ? 1 / scales[0] : scales[0]);

  int64_t width = scales.size() == 1 ? 1 : getWidth(rows);
  auto type =
      b.getType<WeightType>(ArrayRef(width), NumberFormat{Element::F32});
  Expected<Array> factors = Array::getZeros(getLoweredTypes(type)[0]);
  if (!factors)
    return factors.takeError();
  for (auto [column, factor] : llvm::enumerate(factors->as<float>())) {
    float own = scales[column * scales.size() / width];
    factor = divides ? 1 / own : own;
  }
  Value weight = ParamOp::create(
      b, user->getLoc(), type, "calibration." + std::to_string(weights.size()),
      /*buffer=*/true, /*stored=*/nullptr, /*split=*/nullptr);
  weights[weight] = {*factors};
  return ScaleOp::create(b, user->getLoc(), rows.getType(), rows, weight,
                         APFloat(1.0), getSite(user));
}

Error Calibrator::scaleOperand(OpOperand &operand, ArrayRef<float> scales,
                               bool divides) {
  b.setInsertionPoint(operand.getOwner());
  Expected<Value> scaled =
      scale(operand.get(), scales, divides, operand.getOwner());
  if (!scaled)
    return scaled.takeError();
  operand.set(*scaled);
  return Error::success();
}

//===----------------------------------------------------------------------===//
// KV caches
//===----------------------------------------------------------------------===//

Expected<std::map<int64_t, CacheScales>> Calibrator::readCacheScales() {
  // A tower has layers of the same numbers, but none of the graph's weights.
  llvm::StringSet<> modules;
  for (ParamOp param : function.getOps<ParamOp>())
    modules.insert(param.getName().rsplit('.').first);

  std::map<int64_t, CacheScales> layers;
  for (StringRef name : files.getNames()) {
    auto [module, leaf] = name.rsplit('.');
    bool isShared = leaf == "kv_scale";
    bool isOfKeys = leaf == "k_scale" || name.ends_with(".k_proj.output_scale");
    bool isOfValues =
        leaf == "v_scale" || name.ends_with(".v_proj.output_scale");
    std::optional<int64_t> layer = splitAtLayer(name).layer;
    if (!(isShared || isOfKeys || isOfValues) || !layer ||
        !(modules.contains(module) ||
          modules.contains(module.rsplit('.').first)))
      continue;
    Expected<Scales> scales = readScales(name, files);
    if (!scales)
      return scales.takeError();
    if (!isOfValues)
      layers[*layer].keys = *scales;
    if (!isOfKeys)
      layers[*layer].values = *scales;
  }
  return layers;
}

/// The operands that hold a vector for each token.
static SmallVector<OpOperand *> getVectors(Operation *op) {
  SmallVector<OpOperand *> vectors;
  for (OpOperand &operand : op->getOpOperands())
    if (auto type = dyn_cast<RankedTensorType>(operand.get().getType());
        type && type.getElementType().isFloat())
      vectors.push_back(&operand);
  return vectors;
}

/// Scores are linear in the keys, and the result in the values.
Error Calibrator::scaleReader(Operation *reader, const CacheScales &scales) {
  if (!isa<AttentionOp, LatentAttentionOp>(reader))
    return inputError(reader->getLoc(),
                      "cannot apply the KV cache's scales to " +
                          reader->getName().getStringRef());
  for (OpOperand *query : getVectors(reader))
    if (Error error = scaleOperand(*query, scales.keys, /*divides=*/false))
      return error;
  Value result = reader->getResult(0);
  b.setInsertionPointAfter(reader);
  Expected<Value> scaled =
      scale(result, scales.values, /*divides=*/false, reader);
  if (!scaled)
    return scaled.takeError();
  if (*scaled != result)
    result.replaceAllUsesExcept(*scaled, scaled->getDefiningOp());
  return Error::success();
}

Error Calibrator::scaleCache(Operation *write, const CacheScales &scales) {
  auto type = dyn_cast<KVCacheType>(write->getResult(0).getType());
  for (int64_t count : {std::ssize(scales.keys), std::ssize(scales.values)})
    if (count != 1 && (!type || count != type.getHeads()))
      return inputError(files.getFolder(),
                        "the KV cache of layer " + Twine(*getLayer(write)) +
                            " has " + Twine(count) +
                            " scales, and not one, or one for each head");
  for (auto [index, operand] : llvm::enumerate(getVectors(write)))
    if (Error error = scaleOperand(
            *operand, index ? scales.values : scales.keys, /*divides=*/true))
      return error;
  for (Operation *reader : write->getUsers())
    if (!isa<func::ReturnOp>(reader))
      if (Error error = scaleReader(reader, scales))
        return error;
  return Error::success();
}

/// Whether the op appends to a quantized KV cache.
static bool writesRounded(Operation *op) {
  if (auto latent = dyn_cast<LatentWriteOp>(op))
    return !latent.getType().getIndex() &&
           latent.getType().getFormat().isQuantized();
  auto write = dyn_cast<CacheWriteOp>(op);
  return write && write.getType().getFormat().isQuantized();
}

Error Calibrator::scaleCaches() {
  SmallVector<Operation *> writes;
  auto findWrites = [&] {
    writes.clear();
    function.walk([&](Operation *op) {
      if (writesRounded(op) && getLayer(op))
        writes.push_back(op);
    });
  };
  findWrites();
  if (writes.empty())
    return Error::success();
  auto layers = readCacheScales();
  if (!layers || layers->empty())
    return layers.takeError();
  function.walk([](FusedOp fused) { unfuse(fused); });
  findWrites();

  for (Operation *write : writes) {
    CacheScales &scales = (*layers)[*getLayer(write)];
    // One latent vector is both key and value.
    if (isa<LatentWriteOp>(write))
      scales.values = scales.keys;
    if (Error error = scaleCache(write, scales))
      return error;
  }
  return Error::success();
}

//===----------------------------------------------------------------------===//
// NVFP4 activations
//===----------------------------------------------------------------------===//

static bool isNvfp4(Value value) {
  return getFormat(value).element == Element::NVFP4;
}

/// Each projection gets a quantizer of its own, whose input is divided by the
/// global scale. The weight's global scale then makes up for that.
Error Calibrator::scaleInputs() {
  if (!function
           .walk([](QuantizeOp op) {
             return isNvfp4(op) ? WalkResult::interrupt()
                                : WalkResult::advance();
           })
           .wasInterrupted())
    return Error::success();

  for (ParamOp param : llvm::to_vector(function.getOps<ParamOp>())) {
    if (!isNvfp4(param))
      continue;
    Expected<float> global = readInputScale(param.getName(), files);
    if (!global)
      return global.takeError();
    if (*global == 0)
      continue;
    if (llvm::any_of(param->getUsers(), llvm::IsaPred<FusedOp>))
      function.walk([](FusedOp fused) { unfuse(fused); });
    if (param->use_empty())
      continue;
    Operation *projection = *param->user_begin();
    auto shared = projection->getOperand(0).getDefiningOp<QuantizeOp>();
    if (!shared || !isNvfp4(shared) || shared.getScale())
      continue;
    if (!param->hasOneUse())
      return inputError(param.getLoc(), "cannot apply the input scale of " +
                                            param.getName() +
                                            ", which several ops read");

    b.setInsertionPoint(projection);
    auto own = cast<QuantizeOp>(b.clone(*shared));
    projection->setOperand(0, own);
    if (shared->use_empty())
      shared.erase();
    if (Error error =
            scaleOperand(own.getInputMutable(), *global, /*divides=*/true))
      return error;
    for (float &factor : weights[param].back().as<float>())
      factor *= *global;
  }
  return Error::success();
}

Error rlx::applyCalibration(func::FuncOp function, const Safetensors &files,
                            llvm::DenseMap<Value, Arrays> &weights) {
  Calibrator calibrator(function, files, weights);
  Error error = calibrator.scaleCaches();
  return error ? std::move(error) : calibrator.scaleInputs();
}
