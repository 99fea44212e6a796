//===- UnexplainedTensors.cpp - Sites for tensors without a place ---------===//
// SPDX-License-Identifier: Apache-2.0

#include "UnexplainedTensors.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "TensorSizes.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace rlx;

using Path = SmallVector<StringRef>;

static bool isNumber(StringRef part) {
  return part == "{expert}" ||
         (!part.empty() && llvm::all_of(part, llvm::isDigit));
}

/// The parts of a name within its layer, less the numbers of experts and such.
static Path getPath(StringRef name) {
  Path path;
  splitAtLayer(name).module.split(path, '.', /*MaxSplit=*/-1,
                                  /*KeepEmpty=*/false);
  llvm::erase_if(path, isNumber);
  return path.empty() ? Path{"tensor"} : path;
}

/// Every module in which the graph has a weight, and the modules around those.
static llvm::StringSet<> listKnownModules(ModuleOp module) {
  llvm::StringSet<> known;
  module.walk([&](ParamOp param) {
    for (auto tensor : param.getStoredAttr().getAsRange<TensorAttr>())
      for (Path path = getPath(tensor.getName()); !path.empty();
           path.pop_back())
        known.insert(llvm::join(path, "."));
  });
  return known;
}

namespace {
/// The tensors of one group and layer that tokens use in the same way.
struct Share {
  double parameters = 0, bytes = 0;
  bool isPacked = false;
};

/// How tokens use a tensor: each all of it, or some of its experts or rows.
enum class Use : uint8_t { Whole, Experts, Rows };

struct Group {
  /// What the paths of all its tensors start with.
  Path path;
  std::vector<StringRef> names;
};

class Sizer {
public:
  Sizer(const Checkpoint &checkpoint, ArrayRef<StringRef> names);
  void addTo(Share &share, StringRef name) const;

private:
  const Checkpoint &checkpoint;
  /// Those with a tensor narrower than 16 bits or of integers, and with scales.
  llvm::StringSet<> narrowModules, scaledModules;
};
} // namespace

static StringRef getModule(StringRef name) { return name.rsplit('.').first; }

/// Whether the tensor would hold scales or zero points, beside quantized
/// values.
static bool mayAccompany(StringRef name) {
  StringRef leaf = name.rsplit('.').second;
  return leaf.contains("scale") || leaf.contains("zero") || leaf == "biases";
}

Sizer::Sizer(const Checkpoint &checkpoint, ArrayRef<StringRef> names)
    : checkpoint(checkpoint) {
  for (StringRef name : names) {
    if (mayAccompany(name))
      scaledModules.insert(getModule(name));
    else if (!isWideFloat(checkpoint.tensors.at(name)))
      narrowModules.insert(getModule(name));
  }
}

void Sizer::addTo(Share &share, StringRef name) const {
  const StoredTensor &tensor = checkpoint.tensors.at(name);
  share.bytes += countBytes(tensor);
  if (mayAccompany(name) && narrowModules.contains(getModule(name)))
    return;
  double elements = countElements(tensor.shape);
  // Wide integers without scales are a table of ids, which is not learned.
  if (holdsIntegers(tensor) && getBits(tensor) > 8 &&
      !scaledModules.contains(getModule(name)))
    return;
  share.parameters += elements;
  share.isPacked |= holdsIntegers(tensor);
}

/// How tokens use the tensor, and among how many experts or rows they choose.
static std::pair<Use, int64_t> findUse(StringRef name,
                                       ArrayRef<int64_t> shape) {
  StringRef module = splitAtLayer(name).module;
  StringRef after = module.split("experts.").second.split('.').first;
  if (uint16_t expert = 0; !after.getAsInteger(10, expert))
    return {Use::Experts, expert + 1};
  if ((module.contains("experts") || module.contains("exps")) &&
      shape.size() > 2)
    return {Use::Experts, shape.front()};
  if (shape.size() == 2 && !module.contains("proj") &&
      (module.contains("embed") || module.contains("embd")))
    return {Use::Rows, shape.front()};
  return {Use::Whole, 1};
}

/// The experts that each token of the model chooses; 1 if it has none.
static int64_t findTopK(ModuleOp module) {
  int64_t topK = 1;
  module.walk([&](ExpertLinearOp op) { topK = op.getTopK(); });
  return topK;
}

/// Adds an op for each layer of the group, and for each use in that layer.
static void addOps(ModuleOp module, const Checkpoint &checkpoint,
                   const Group &group, const Sizer &sizer, int64_t topK) {
  std::map<std::tuple<bool, std::optional<int64_t>, Use>,
           std::pair<Share, int64_t>>
      shares;
  auto draft = module.lookupSymbol<func::FuncOp>("draft");
  for (StringRef name : group.names) {
    std::optional<int64_t> layer = splitAtLayer(name).layer;
    bool isInDraft = draft && (name.starts_with("mtp.") ||
                               layer >= std::ssize(checkpoint.model.layers));
    auto [use, choices] = findUse(name, checkpoint.tensors.at(name).shape);
    auto &[share, mostChoices] = shares[{isInDraft, layer, use}];
    sizer.addTo(share, name);
    mostChoices = std::max({mostChoices, choices, int64_t{1}});
  }

  std::string what = llvm::join(group.path, ".");
  for (const auto &[key, value] : shares) {
    auto [isInDraft, layer, use] = key;
    auto [share, choices] = value;
    auto function =
        isInDraft ? draft : module.lookupSymbol<func::FuncOp>("main");
    OpBuilder b(function.front().getTerminator());
    auto op = UnexplainedOp::create(
        b, function.getLoc(), what, function.getArgument(1),
        toSize(share.parameters), toSize(share.bytes), choices,
        use == Use::Experts ? std::min(topK, choices) : 1, share.isPacked,
        b.getAttr<SiteAttr>(b.getStringAttr(what), layer));
    setDependsOn(op, what);
  }
}

static Question describe(const Group &group, const TensorList &tensors) {
  std::string what = llvm::join(group.path, ".");
  const StoredTensor &first = tensors.at(group.names.front());
  std::string example = abbreviate(first.name);
  if (!first.dtype.empty())
    example += llvm::formatv(" ({0} [{1}])", abbreviate(first.dtype),
                             llvm::iterator_range(first.shape));
  Question question{
      QuestionKind::Tensor, what,
      "The graph has no place for " +
          (group.names.size() == 1
               ? "the tensor "
               : std::to_string(group.names.size()) + " tensors, such as ") +
          example + ".",
      what};
  for (StringRef name : group.names)
    if (std::optional<int64_t> layer = splitAtLayer(name).layer;
        layer && (question.layers.empty() || question.layers.back() != layer))
      question.layers.push_back(*layer);
  return question;
}

void rlx::addUnexplainedTensors(ModuleOp module, const Checkpoint &checkpoint,
                                ArrayRef<StringRef> names, Findings &findings) {
  if (names.empty())
    return;
  llvm::StringSet<> known = listKnownModules(module);
  llvm::MapVector<std::string, Group, std::map<std::string, unsigned>> groups;
  for (StringRef name : names) {
    Path path = getPath(name);
    if (path.size() > 1 && path.back() == "weight")
      path.pop_back();
    std::string outermost = path.front().str();
    for (StringRef part : llvm::drop_begin(path))
      if (known.contains(outermost))
        outermost += "." + part.str();
    Group &group = groups[outermost];
    if (group.names.empty())
      group.path = path;
    group.path.erase(std::ranges::mismatch(group.path, path).in1,
                     group.path.end());
    group.names.push_back(name);
  }

  Sizer sizer(checkpoint, names);
  bool hasShapes = hasEveryHeader(checkpoint.tensors);
  int64_t topK = findTopK(module);
  for (const Group &group : llvm::make_second_range(groups)) {
    findings.note(describe(group, checkpoint.tensors));
    if (hasShapes)
      addOps(module, checkpoint, group, sizer, topK);
  }
}
