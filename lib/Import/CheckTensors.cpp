//===- CheckTensors.cpp - The graph against the checkpoint ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "CheckTensors.h"

#include "Rlx/Dialect/RlxOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

static std::string spell(ArrayRef<int64_t> shape) {
  return llvm::formatv("[{0}]", llvm::make_range(shape.begin(), shape.end()));
}

static SmallVector<int64_t> squeeze(ArrayRef<int64_t> shape) {
  return llvm::filter_to_vector(shape, [](int64_t size) { return size != 1; });
}

/// The dtypes in which a format's values may be stored.
static SmallVector<StringRef> getDtypes(const NumberFormat &format,
                                        size_t rank) {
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
                         spell(stored.shape), format.str(),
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
                       spell(stored.shape), spell(shape),
                       isPacked ? " packed as " + format.str() : "");
}

namespace {
class Checker {
public:
  explicit Checker(const TensorList &tensors) : tensors(tensors) {}

  void check(ParamOp param);
  void findExtras(const ModuleMap &inert);
  std::vector<std::string> describe() const;

private:
  void check(StringRef name, TensorRole role, ArrayRef<int64_t> shape,
             const NumberFormat &format);
  void add(StringRef name, StringRef fault);

  const TensorList &tensors;
  llvm::StringSet<> expected;
  /// Tensor names, by their fault and their name without its numbers.
  llvm::MapVector<std::pair<std::string, std::string>, std::vector<std::string>,
                  std::map<std::pair<std::string, std::string>, unsigned>>
      faults;
};
} // namespace

void Checker::add(StringRef name, StringRef fault) {
  std::string pattern = name.str();
  llvm::erase_if(pattern, llvm::isDigit);
  faults[{fault.str(), pattern}].push_back(name.str());
}

void Checker::check(StringRef name, TensorRole role, ArrayRef<int64_t> shape,
                    const NumberFormat &format) {
  if (!expected.insert(name).second)
    return;
  auto found = tensors.find(name);
  if (found == tensors.end())
    return add(name, "is missing");
  if (std::string fault = compare(found->second, role, shape, format);
      !fault.empty())
    add(found->second.name, fault);
}

void Checker::check(ParamOp param) {
  if (!param.getStored())
    return;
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
      check(isPerExpert ? (before + Twine(expert) + after).str() : before.str(),
            tensor.getRole(), shape, param.getType().getFormat());
  }
}

void Checker::findExtras(const ModuleMap &inert) {
  std::vector<StringRef> extras;
  for (const auto &[name, tensor] : tensors)
    if (!expected.contains(name) && !inert.contains(name))
      extras.push_back(tensor.name);
  llvm::sort(extras,
             [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  for (StringRef name : extras)
    add(name, "is not in the graph");
}

std::vector<std::string> Checker::describe() const {
  constexpr size_t mostListed = 16;
  std::vector<std::string> sentences;
  for (const auto &[key, names] : faults) {
    const std::string &fault = key.first;
    if (names.size() > mostListed)
      sentences.push_back(
          llvm::formatv("Each of {0} tensors, from {1} to {2}, {3}.",
                        names.size(), names.front(), names.back(), fault));
    else
      for (const std::string &name : names)
        sentences.push_back(llvm::formatv("The tensor {0} {1}.", name, fault));
  }
  return sentences;
}

std::vector<std::string> rlx::checkTensors(ModuleOp module,
                                           const TensorList &tensors,
                                           const ModuleMap &inert) {
  Checker checker(tensors);
  module.walk([&](ParamOp param) { checker.check(param); });
  checker.findExtras(inert);
  return checker.describe();
}
