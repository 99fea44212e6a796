//===- BindTensors.cpp - The graph against a GGUF's tensors ---------------===//
// SPDX-License-Identifier: Apache-2.0

// A weight may be several tensors, as the gate and up projections of experts
// are, and a tensor may be several weights, as a fused QKV projection is.

#include "BindTensors.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "Import/Tensors/TensorFaults.h"
#include "Import/Tensors/TensorSizes.h"
#include "Import/Tensors/UnexplainedTensors.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

namespace {
struct Weight {
  ParamOp getParam() const { return params.front(); }
  ArrayRef<int64_t> getShape() const { return getParam().getType().getShape(); }

  /// The draft has params of its own for the weights that it shares.
  SmallVector<ParamOp, 1> params;
  SmallVector<const GgufTensor *, 2> tensors;
  bool isWhole = true;
  /// Of tensors that hold no parameters, such as scales.
  double otherBytes = 0;
};

class Binder {
public:
  Binder(const GgufModel &model, Findings &findings);

  void collect(func::FuncOp function);
  /// Gives each other tensor to the weight that it accompanies. Returns the
  /// rest, less those that are left out.
  std::vector<const GgufTensor *>
  findExtras(llvm::function_ref<bool(StringRef)> isLeftOut);
  /// Returns whether the graph and the tensors agree.
  bool conclude();

private:
  /// What the weights in one tensor ask of it.
  struct Claim {
    StringAttr firstWeight;
    int64_t weights = 0;
    double elements = 0;
  };

  void claim(Weight &weight, StringRef name);
  Weight *findScaledWeight(const GgufTensor &tensor);
  double getShare(const Weight &weight, const GgufTensor *tensor) const;
  void checkShape(const Weight &weight, double elements);
  void askOfType(const Weight &weight, const GgufTensor &tensor);
  void setFormat(const Weight &weight);

  const GgufModel &model;
  Findings &findings;
  llvm::StringSet<> reshaped;
  llvm::StringMap<const GgufTensor *> tensors;
  llvm::DenseMap<const GgufTensor *, Claim> claims;
  llvm::MapVector<StringAttr, Weight> weights;
  TensorFaults faults;
};
} // namespace

static StringRef getSiteName(ParamOp param) {
  return getSite(*param->user_begin()).getName();
}

Binder::Binder(const GgufModel &model, Findings &findings)
    : model(model), findings(findings), reshaped(model.mergeLists("reshaped")) {
  for (const GgufTensor &tensor : model.getTensors())
    tensors[tensor.name] = &tensor;
}

void Binder::claim(Weight &weight, StringRef name) {
  const GgufTensor *tensor = tensors.lookup(name);
  if (!tensor) {
    weight.isWhole = false;
    return faults.add(name, TensorFaults::missing, weight.getParam());
  }
  weight.tensors.push_back(tensor);
  Claim &claim =
      claims.try_emplace(tensor, Claim{weight.getParam().getNameAttr()})
          .first->second;
  ++claim.weights;
  claim.elements += countElements(weight.getShape());
}

/// Weights with one name count once, so those in one tensor need their own.
static void renameSharers(func::FuncOp function) {
  llvm::DenseMap<StringAttr, SmallVector<ParamOp, 1>> namesakes;
  for (ParamOp param : function.getOps<ParamOp>())
    namesakes[param.getNameAttr()].push_back(param);
  for (ArrayRef<ParamOp> params : llvm::make_second_range(namesakes))
    if (!llvm::all_equal(llvm::map_range(params, getSiteName)))
      for (ParamOp param : params)
        param.setName((param.getName() + ":" + getSiteName(param)).str());
}

void Binder::collect(func::FuncOp function) {
  renameSharers(function);
  for (ParamOp param : function.getOps<ParamOp>()) {
    Weight &weight = weights[param.getNameAttr()];
    weight.params.push_back(param);
    if (weight.params.size() > 1)
      continue;
    for (auto stored : param.getStoredAttr().getAsRange<TensorAttr>()) {
      auto [before, after] = stored.getName().getValue().split("{expert}");
      if (after.empty()) {
        claim(weight, before);
        continue;
      }
      for (int64_t expert = 0;
           expert < weight.getShape().front() && weight.isWhole; ++expert)
        claim(weight, (before + Twine(expert) + after).str());
    }
  }
}

/// NVFP4 and FP8 have a scale for each matrix, in a tensor of its own.
Weight *Binder::findScaledWeight(const GgufTensor &tensor) {
  auto [module, leaf] = StringRef(tensor.name).rsplit('.');
  const GgufTensor *values = tensors.lookup((module + ".weight").str());
  if ((leaf != "scale" && leaf != "input_scale") || !claims.contains(values) ||
      !llvm::is_contained({"NVFP4", "F8_E4M3"}, values->dtype))
    return nullptr;
  int64_t matrices = values->shape.size() > 2 ? values->shape.front() : 1;
  return countElements(tensor.shape) == static_cast<double>(matrices)
             ? &weights[claims[values].firstWeight]
             : nullptr;
}

std::vector<const GgufTensor *>
Binder::findExtras(llvm::function_ref<bool(StringRef)> isLeftOut) {
  llvm::StringSet<> copies = model.mergeLists("copies");
  llvm::StringSet<> tables = model.mergeLists("tables");
  std::vector<const GgufTensor *> extras;
  for (const GgufTensor &tensor : model.getTensors()) {
    if (claims.contains(&tensor) || isLeftOut(tensor.name) ||
        copies.contains(splitAtBlock(tensor.name).second))
      continue;
    // RoPE's tables belong to no weight, and are counted with the embeddings.
    if (Weight *owner = tables.contains(tensor.name) ? &weights.front().second
                                                     : findScaledWeight(tensor))
      owner->otherBytes += countBytes(tensor);
    else
      extras.push_back(&tensor);
  }
  llvm::sort(extras, [](const GgufTensor *a, const GgufTensor *b) {
    return StringRef(a->name).compare_numeric(b->name) < 0;
  });
  for (const GgufTensor *tensor : extras)
    faults.add(tensor->name, TensorFaults::extra);
  return extras;
}

/// How much of the tensor is this weight.
double Binder::getShare(const Weight &weight, const GgufTensor *tensor) const {
  const Claim &claim = claims.at(tensor);
  return claim.weights == 1 ? 1
                            : countElements(weight.getShape()) / claim.elements;
}

/// Tensors are joined along the rows of a matrix, and anyhow in a vector.
void Binder::checkShape(const Weight &weight, double elements) {
  ArrayRef<int64_t> shape = weight.getShape();
  auto hasOtherRows = [&](const GgufTensor *tensor) {
    StringRef name = splitAtBlock(tensor->name).second;
    if (shape.size() < 2 || name.ends_with(".bias") || reshaped.contains(name))
      return false;
    return tensor->shape.empty() || tensor->shape.back() != shape.back() ||
           (shape.size() == 3 && tensor->shape.size() == 3 &&
            tensor->shape.front() != shape.front());
  };
  if (!weight.isWhole || (elements == countElements(shape) &&
                          llvm::none_of(weight.tensors, hasOtherRows)))
    return;
  const GgufTensor *first = weight.tensors.front();
  faults.add(first->name,
             llvm::formatv("has shape {0}, but the metadata implies {1}{2}",
                           spellShape(first->shape), spellShape(shape),
                           weight.tensors.size() > 1
                               ? " for it and the tensors that it runs with"
                           : claims.at(first).weights > 1
                               ? " for its part " +
                                     getSiteName(weight.getParam()).str()
                               : "")
                 .str(),
             weight.getParam());
}

void Binder::askOfType(const Weight &weight, const GgufTensor &tensor) {
  std::string name = "tensor " + tensor.dtype;
  findings.ask({QuestionKind::Quantization, name,
                "No number format is known for tensors of " + tensor.dtype +
                    ", so they are priced as if they were not quantized.",
                "quantization"});
  for (ParamOp param : weight.params) {
    setDependsOn(param, name);
    for (Operation *user : param->getUsers())
      setDependsOn(user, name);
  }
}

/// Of several formats, the weight takes the one with the most bytes.
void Binder::setFormat(const Weight &weight) {
  const GgufTensor *largest = nullptr;
  for (const GgufTensor *tensor : weight.tensors) {
    if (!tensor->format)
      return askOfType(weight, *tensor);
    if (weight.getShape().back() % tensor->format->getRowMultiple() == 0 &&
        (!largest || tensor->bytes > largest->bytes))
      largest = tensor;
  }
  if (!largest)
    return;
  for (ParamOp param : weight.params)
    param.getResult().setType(WeightType::get(
        param.getContext(), weight.getShape(), *largest->format));

  const auto *other = llvm::find_if(weight.tensors, [&](const GgufTensor *it) {
    return it->format != largest->format;
  });
  if (other != weight.tensors.end())
    findings.assume(
        "Where " + splitAtBlock((*other)->name).second + " is " +
        (*other)->format->str() + " and " + splitAtBlock(largest->name).second +
        " is " + largest->format->str() + ", the two are one weight of " +
        getSiteName(weight.getParam()) + ", which is matched and priced as " +
        largest->format->str() + ". Its size counts both as they are stored.");
}

bool Binder::conclude() {
  for (const Weight &weight : llvm::make_second_range(weights)) {
    double elements = 0, bytes = weight.otherBytes;
    bool hasSize = true;
    for (const GgufTensor *tensor : weight.tensors) {
      elements += getShare(weight, tensor) * countElements(tensor->shape);
      bytes += getShare(weight, tensor) * countBytes(*tensor);
      hasSize &= tensor->bytes.has_value();
    }
    checkShape(weight, std::round(elements));
    setFormat(weight);
    for (ParamOp param : weight.params)
      setStoredSize(param, toSize(std::round(elements)),
                    hasSize ? std::optional(toSize(std::round(bytes)))
                            : std::nullopt);
  }
  faults.report(findings);
  return faults.empty();
}

void rlx::bindGgufTensors(const GgufModel &model, ModuleOp module,
                          const Checkpoint &checkpoint,
                          llvm::function_ref<bool(StringRef)> isLeftOut,
                          Findings &findings) {
  Binder binder(model, findings);
  for (auto function : module.getOps<func::FuncOp>())
    binder.collect(function);
  std::vector<const GgufTensor *> extras = binder.findExtras(isLeftOut);
  if (binder.conclude())
    findings.assume("The graph agrees with the checkpoint's list of tensors.");

  // Under the names by which a checkpoint's layers are known.
  TensorList list;
  std::vector<StringRef> names;
  for (const GgufTensor *tensor : extras) {
    auto [layer, name] = splitAtBlock(tensor->name);
    std::string key = layer
                          ? ("model.layers." + Twine(*layer) + "." + name).str()
                          : ("model." + name).str();
    if (auto [entry, isNew] = list.try_emplace(key, *tensor); isNew)
      names.push_back(entry->getKey());
  }
  addUnexplainedTensors(module,
                        {checkpoint.model, checkpoint.architecture,
                         checkpoint.quantization, list, checkpoint.root},
                        names, findings);
}
