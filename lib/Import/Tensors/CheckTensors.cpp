//===- CheckTensors.cpp - The graph against the checkpoint ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CheckTensors.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "Rlx/Dialect/RlxOps.h"
#include "TensorFaults.h"
#include "TensorSizes.h"
#include "UnexplainedTensors.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

static SmallVector<int64_t> squeeze(ArrayRef<int64_t> shape) {
  return llvm::filter_to_vector(shape, [](int64_t size) { return size != 1; });
}

/// The dtypes in which a format's values may be stored.
static SmallVector<StringRef> getDtypes(const NumberFormat &format,
                                        size_t rank) {
  // A table of indices.
  if (format.element == Element::I32)
    return {"I32", "I64"};
  // Checkpoints often keep small tensors wider than the rest.
  if (!format.isQuantized() && rank < 2)
    return {"BF16", "F16", "F32"};
  if (format.element == Element::FP8)
    return {"F8_E4M3"};
  if (format.isQuantized())
    return {"U8", "I8", "I32", "U32", "F8_E4M3"};
  return {format.element == Element::F32   ? "F32"
          : format.element == Element::F16 ? "F16"
                                           : "BF16"};
}

/// How `stored` differs from the part `role` of a weight, or nothing.
static std::string compare(const StoredTensor &stored, TensorRole role,
                           ArrayRef<int64_t> shape,
                           const NumberFormat &format) {
  if (stored.dtype.empty() || role == TensorRole::Zeros ||
      role == TensorRole::GlobalScale)
    return {};
  double elements = countElements(stored.shape);
  if (role == TensorRole::Scales) {
    double scales =
        countElements(shape.drop_back(2)) *
        format.countScales(static_cast<double>(shape.end()[-2]), shape.back());
    // A packed projection may keep a scale for each of its parts.
    if (elements == scales || format.scaling == Scaling::Tensor)
      return {};
    return llvm::formatv("has shape {0}, but {1} needs {2} scales",
                         spellShape(stored.shape), format.str(),
                         static_cast<int64_t>(scales));
  }

  SmallVector<StringRef> dtypes = getDtypes(format, squeeze(shape).size());
  if (!llvm::is_contained(dtypes, stored.dtype))
    return llvm::formatv("has type {0}, but the config implies {1}",
                         abbreviate(stored.dtype), format.str());
  // Each quantizer packs in its own way, so only the size can be compared.
  unsigned bits = StringRef(stored.dtype).ends_with("32") ? 32 : 8;
  bool isPacked = format.isQuantized() && bits != format.getBits();
  // A vector may be stored head by head.
  bool isSame = shape.size() == 1 ? elements == countElements(shape)
                                  : squeeze(stored.shape) == squeeze(shape);
  if (isPacked ? elements * bits == countElements(shape) * format.getBits()
               : isSame)
    return {};
  return llvm::formatv("has shape {0}, but the config implies {1}{2}",
                       spellShape(stored.shape), spellShape(shape),
                       isPacked ? " packed as " + format.str() : "");
}

/// The parameters in a tensor of values; unset if they are packed in a way that
/// `format` does not tell.
static std::optional<double> countParameters(const StoredTensor &stored,
                                             const NumberFormat &format) {
  double elements = countElements(stored.shape);
  if (!holdsIntegers(stored))
    return elements;
  if (!format.isQuantized())
    return std::nullopt;
  return elements * getBits(stored) / format.getBits();
}

/// Whether the weight's format selects a kernel. Routers are often kept wider.
static bool isMatrix(ParamOp param) {
  return llvm::any_of(param->getUses(), [](OpOperand &use) {
    auto projection = dyn_cast<ProjectionOpInterface>(use.getOwner());
    return projection && &projection.getMatrix() == &use &&
           !getSite(projection).getName().getValue().ends_with("router");
  });
}

/// Calls `visit` with each tensor that stores a part of the param, and with the
/// shape of the values that the tensor is about.
static void forEachTensor(
    ParamOp param,
    function_ref<void(StringRef, TensorRole, ArrayRef<int64_t>)> visit) {
  auto stored = param.getStoredAttr().getAsRange<TensorAttr>();
  for (TensorAttr tensor : stored) {
    SmallVector<int64_t> shape(param.getType().getShape());
    auto [before, after] = tensor.getName().getValue().split("{expert}");
    bool isPerExpert = before.size() != tensor.getName().size();
    int64_t experts = isPerExpert ? shape.front() : 1;
    if (isPerExpert)
      shape.erase(shape.begin());
    if (!shape.empty())
      shape[shape.size() < 3 ? 0 : 1] /=
          llvm::count_if(stored, [&](TensorAttr other) {
            return other.getRole() == tensor.getRole();
          });
    if (tensor.getTransposed())
      std::swap(shape.end()[-1], shape.end()[-2]);
    for (int64_t expert = 0; expert < experts; ++expert)
      visit(isPerExpert ? (before + Twine(expert) + after).str() : before.str(),
            tensor.getRole(), shape);
  }
}

namespace {
class Checker {
public:
  Checker(const Checkpoint &checkpoint, Findings &findings)
      : checkpoint(checkpoint), tensors(checkpoint.tensors),
        findings(findings) {}

  void check(func::FuncOp function, bool isDraft);
  /// Gives each other tensor to the weight in whose module it is, if it only
  /// accompanies that. Returns the rest, less those that are left out.
  std::vector<StringRef>
  findExtras(llvm::function_ref<bool(StringRef)> isLeftOut);
  /// Returns whether there was no fault.
  bool conclude();

private:
  /// A param, and the sums over the tensors that store it.
  struct Weight {
    SmallVector<ParamOp, 1> params;
    std::optional<double> parameters = 0;
    double bytes = 0;
  };

  void check(ParamOp param);

  const Checkpoint &checkpoint;
  const TensorList &tensors;
  Findings &findings;
  llvm::StringSet<> expected;
  llvm::MapVector<StringAttr, Weight> weights;
  /// The name of the weight that each module holds.
  llvm::StringMap<StringAttr> owners;
  TensorFaults faults;
};
} // namespace

void Checker::check(ParamOp param) {
  Weight &weight = weights[param.getNameAttr()];
  weight.params.push_back(param);
  // The draft has params of its own for the weights that it shares.
  if (weight.params.size() > 1)
    return;

  NumberFormat format = param.getType().getFormat();
  forEachTensor(
      param, [&](StringRef name, TensorRole role, ArrayRef<int64_t> shape) {
        if (StringRef module = name.rsplit('.').first;
            role == TensorRole::Values && shape.size() > 1)
          owners.try_emplace(
              name.drop_front(module.size()).contains("weight") ? module : name,
              param.getNameAttr());
        // An unknown quantizer has names of its own for a module's tensors.
        if (getDependsOn(param)) {
          weight.parameters.reset();
          return;
        }
        if (!expected.insert(name).second)
          return;
        auto found = tensors.find(name);
        if (found == tensors.end())
          return faults.add(name, TensorFaults::missing, param);

        const StoredTensor &stored = found->second;
        weight.bytes += countBytes(stored);
        if (role == TensorRole::Values && weight.parameters) {
          std::optional<double> own = countParameters(stored, format);
          weight.parameters =
              own ? std::optional(*weight.parameters + *own) : std::nullopt;
        }
        std::string fault = compare(stored, role, shape, format);
        if (fault.empty())
          return;
        bool isOnlyWider = isWideFloat(stored) && !format.isQuantized() &&
                           squeeze(stored.shape) == squeeze(shape);
        faults.add(stored.name, fault,
                   !isOnlyWider || isMatrix(param) ? param : ParamOp());
      });
}

void Checker::check(func::FuncOp function, bool isDraft) {
  SmallVector<ParamOp> params;
  bool isStored = !isDraft;
  for (ParamOp param : function.getOps<ParamOp>()) {
    if (!param.getStored() || param.getStoredAttr().empty())
      continue;
    params.push_back(param);
    if (!isStored && !weights.contains(param.getNameAttr()))
      forEachTensor(param, [&](StringRef name, TensorRole, ArrayRef<int64_t>) {
        isStored |= tensors.contains(name);
      });
  }
  // Quantizers and transformers itself drop the head, but not its key.
  if (!isStored)
    return findings.warn("The config declares a multi-token-prediction head, "
                         "but the checkpoint has no weights for it.");
  for (ParamOp param : params)
    check(param);
}

std::vector<StringRef>
Checker::findExtras(llvm::function_ref<bool(StringRef)> isLeftOut) {
  ModuleMap inert, inertInDraft;
  for (const Field &list :
       checkpoint.architecture.getLists("inert_draft_tensors"))
    inertInDraft.addList(list);
  for (const Field &list : checkpoint.architecture.getLists("inert_tensors"))
    inert.addList(list);
  if (checkpoint.model.tiedEmbeddings)
    inert.add("lm_head.weight", checkpoint.root);

  std::vector<StringRef> extras;
  for (const auto &[name, tensor] : tensors) {
    if (expected.contains(name) || isLeftOut(name))
      continue;
    StringAttr owner;
    for (StringRef module = name; !owner && !module.empty();
         module = module.contains('.') ? module.rsplit('.').first : "")
      owner = owners.lookup(module);
    bool isInDraft =
        name.starts_with("mtp.") ||
        splitAtLayer(name).layer >= std::ssize(checkpoint.model.layers);
    bool isInert =
        inert.contains(name) || (isInDraft && inertInDraft.contains(name));
    if (owner && (isInert || getDependsOn(weights[owner].params.front())))
      weights[owner].bytes += countBytes(tensor);
    else if (!isInert)
      extras.push_back(name);
  }
  llvm::sort(extras,
             [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  for (StringRef name : extras)
    faults.add(tensors.at(name).name, TensorFaults::extra);
  return extras;
}

bool Checker::conclude() {
  faults.report(findings);
  if (!hasEveryHeader(tensors))
    return faults.empty();
  for (const Weight &weight : llvm::make_second_range(weights)) {
    std::optional<int64_t> parameters;
    if (weight.parameters || weight.bytes == 0)
      parameters = toSize(weight.parameters.value_or(0));
    for (ParamOp param : weight.params)
      setStoredSize(param, parameters, toSize(weight.bytes));
  }
  return faults.empty();
}

void rlx::checkTensors(ModuleOp module, const Checkpoint &checkpoint,
                       llvm::function_ref<bool(StringRef)> isLeftOut,
                       Findings &findings) {
  Checker checker(checkpoint, findings);
  for (auto function : module.getOps<func::FuncOp>())
    checker.check(function, function.getName() != "main");
  std::vector<StringRef> extras = checker.findExtras(isLeftOut);
  if (checker.conclude() && !checkpoint.quantization.unknown)
    findings.assume("The graph agrees with the checkpoint's list of tensors.");
  addUnexplainedTensors(module, checkpoint, extras, findings);
}
