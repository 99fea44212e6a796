//===- ExtractSites.cpp - A function of only some sites -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "ExtractSites.h"

#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Kernels/Region.h"
#include "Rlx/Support/Error.h"
#include "Rlx/Support/Limits.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;
using namespace rlx;

namespace {
/// Chosen ops of one layer, or of one block outside the layers.
struct Instance {
  bool contains(Operation *op) const {
    return op &&
           members.contains(ops[0]->getBlock()->findAncestorOpInBlock(*op));
  }
  bool gives(Value result) const {
    return llvm::any_of(result.getUsers(),
                        [&](Operation *user) { return !contains(user); });
  }

  std::optional<int64_t> layer;
  StringRef block;
  /// Of its first chosen op.
  std::string site;
  /// In the order of the function.
  SmallVector<Operation *> ops;
  llvm::SmallPtrSet<Operation *, 8> members;
};

class Extractor {
public:
  explicit Extractor(FunctionOpInterface function)
      : function(function), body(function.front()), b(body.getTerminator()),
        hasSites(llvm::any_of(
            body, [](Operation &op) { return getSite(&op) != nullptr; })) {}

  Error choose(StringRef pattern);
  void rewrite();

private:
  /// Whether the op is no site, and goes with the sites that read it.
  bool isGlue(Operation *op) const {
    return !mayNeedKernel(op) || (hasSites && !getSite(op)) ||
           (op->getNumResults() == 1 && findUniformValue(op->getResult(0)));
  }
  /// Whether the op is a chosen one, or a view of one.
  bool isComputed(Operation *op) const {
    return op && (chosen.contains(op) ||
                  (op->getNumOperands() != 0 &&
                   isComputed(op->getOperand(0).getDefiningOp())));
  }
  bool adopt(Value value, Instance &instance) const;
  std::vector<Instance> findInstances() const;
  Value addArgument(Value value, Operation *reader, NamedAttrList &facts);
  std::string nameEntry(const Instance &instance, ArrayRef<Instance> all);
  /// Copies the first of instances that are alike, and describes them.
  void addEntry(StringRef name, ArrayRef<const Instance *> alike);

  FunctionOpInterface function;
  Block &body;
  OpBuilder b;
  bool hasSites;
  llvm::DenseSet<Operation *> chosen;
  llvm::StringMap<unsigned> namesakes;
  SmallVector<Attribute> entries;
  SmallVector<Value> results;
};
} // namespace

/// With those that its regions take from outside.
static SmallVector<Value> listOperands(Operation *op) {
  SmallVector<Value> operands(op->getOperands());
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *operand) {
    operands.push_back(operand->get());
  });
  return operands;
}

Error Extractor::choose(StringRef pattern) {
  auto [text, suffix] = pattern.rsplit('@');
  std::optional<int64_t> layer;
  if (pattern.contains('@') && suffix.getAsInteger(10, layer.emplace()))
    return llvm::createStringError(
        "expected a layer's number after the @ of '" + abbreviate(pattern) +
        "'");
  auto glob = llvm::GlobPattern::create(text, limits::globExpansions);
  if (!glob)
    return glob.takeError();

  llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>>
      names;
  bool isKnown = false, isUsed = false;
  for (Operation &op : body.without_terminator()) {
    if (isGlue(&op))
      continue;
    std::string name = nameSite(&op);
    names.insert(name);
    if (!glob->match(name))
      continue;
    isKnown = true;
    if (!layer || layer == getLayer(&op)) {
      chosen.insert(&op);
      isUsed = true;
    }
  }
  if (!isKnown)
    return llvm::createStringError(unknownName("site", text, names));
  if (!isUsed)
    return llvm::createStringError("no site of layer " + suffix + " matches '" +
                                   abbreviate(text) + "'");
  return Error::success();
}

/// Takes in the glue that makes `value`, unless that needs another's tensor.
bool Extractor::adopt(Value value, Instance &instance) const {
  Operation *source = value.getDefiningOp();
  if (!source)
    return isa<BatchType>(value.getType());
  if (instance.members.contains(source))
    return true;
  if (!isGlue(source) ||
      !llvm::all_of(listOperands(source),
                    [&](Value operand) { return adopt(operand, instance); }))
    return false;
  instance.members.insert(source);
  return true;
}

std::vector<Instance> Extractor::findInstances() const {
  std::vector<Instance> instances;
  // What the last instance computes, and what other sites make of that.
  llvm::DenseSet<Operation *> inside, downstream;
  for (Operation &op : body) {
    SmallVector<Value> operands = listOperands(&op);
    auto reads = [&](const llvm::DenseSet<Operation *> &sources) {
      return llvm::any_of(operands, [&](Value operand) {
        return sources.contains(operand.getDefiningOp());
      });
    };
    if (!chosen.contains(&op)) {
      if (reads(downstream) || reads(inside))
        (isGlue(&op) && !reads(downstream) ? inside : downstream).insert(&op);
      continue;
    }
    std::optional<int64_t> layer = getLayer(&op);
    StringRef block = hasSites && !layer
                          ? getSite(&op).getName().getValue().split('.').first
                          : "";
    if (instances.empty() || instances.back().layer != layer ||
        instances.back().block != block || reads(downstream)) {
      instances.push_back({layer, block, nameSite(&op)});
      inside.clear();
      downstream.clear();
    }
    for (Value operand : operands)
      adopt(operand, instances.back());
    instances.back().members.insert(&op);
    inside.insert(&op);
  }
  for (Instance &instance : instances) {
    llvm::append_range(instance.ops, instance.members);
    llvm::sort(instance.ops, std::mem_fn(&Operation::isBeforeInBlock));
  }
  return instances;
}

/// Whether the ops differ at most in their layer, or in which weight they are.
static bool haveSameMeaning(Operation *lhs, Operation *rhs) {
  auto describe = [](Operation *op) {
    NamedAttrList attributes(op->getAttrDictionary());
    if (SiteAttr site = getSite(op))
      attributes.set("site", site.getName());
    return attributes;
  };
  return lhs->getName() == rhs->getName() &&
         (isa<ParamOp>(lhs) || describe(lhs) == describe(rhs)) &&
         llvm::all_of_zip(lhs->getRegions(), rhs->getRegions(),
                          [](Region &a, Region &b) {
                            return OperationEquivalence::isRegionEquivalentTo(
                                &a, &b, OperationEquivalence::IgnoreLocations);
                          });
}

static bool areAlike(const Instance &lhs, const Instance &rhs) {
  llvm::DenseMap<Value, Value> forth, back;
  auto correspond = [&](Value a, Value b) {
    return a.getType() == b.getType() &&
           forth.try_emplace(a, b).first->second == b &&
           back.try_emplace(b, a).first->second == a;
  };
  return lhs.layer && rhs.layer &&
         llvm::all_of_zip(lhs.ops, rhs.ops, [&](Operation *a, Operation *b) {
           return haveSameMeaning(a, b) &&
                  llvm::all_of_zip(a->getOperands(), b->getOperands(),
                                   correspond) &&
                  llvm::all_of_zip(a->getResults(), b->getResults(),
                                   [&](Value x, Value y) {
                                     return correspond(x, y) &&
                                            (isa<ParamOp>(a) ||
                                             lhs.gives(x) == rhs.gives(y));
                                   });
         });
}

/// A cache keeps its buffer through the updates that are left out.
static Value skipUpdates(Value value, const IRMapping &copies) {
  while (isa<OpResult>(value) && !copies.contains(value)) {
    OpOperand *updated = getUpdatedOperand(cast<OpResult>(value));
    if (!updated)
      break;
    value = updated->get();
  }
  return value;
}

/// It is named for its first reader, which is the same in every layer.
Value Extractor::addArgument(Value value, Operation *reader,
                             NamedAttrList &facts) {
  std::string name = nameSite(reader);
  if (std::optional<int64_t> layer = getLayer(reader))
    name += "@" + std::to_string(*layer);
  name += ".input";
  if (unsigned count = ++namesakes[name]; count > 1)
    name += std::to_string(count);
  Operation *source = value.getDefiningOp();
  while (isGlue(source) && source->getNumOperands() != 0 &&
         source->getOperand(0).getDefiningOp())
    source = source->getOperand(0).getDefiningOp();
  facts.append("name", b.getStringAttr(name));
  facts.append("from", b.getStringAttr(nameSite(source)));

  unsigned index = function.getNumArguments();
  (void)function.insertArgument(
      index, value.getType(),
      b.getDictionaryAttr(b.getNamedAttr(nameMark, b.getStringAttr(name))),
      value.getLoc());
  return function.getArgument(index);
}

static DictionaryAttr describeLayer(const Instance &instance, Builder &b) {
  SmallVector<Attribute> weights;
  for (Operation *op : instance.ops)
    if (auto param = dyn_cast<ParamOp>(op))
      weights.push_back(param.getNameAttr());
  return b.getDictionaryAttr(
      {b.getNamedAttr("layer", b.getI64IntegerAttr(*instance.layer)),
       b.getNamedAttr("weights", b.getArrayAttr(weights))});
}

/// By its layer or its block if it is alone there, and else by its site.
std::string Extractor::nameEntry(const Instance &instance,
                                 ArrayRef<Instance> all) {
  bool isAlone =
      llvm::count_if(all, [&](const Instance &other) {
        return other.layer == instance.layer && other.block == instance.block;
      }) == 1;
  std::string name = !isAlone || !hasSites ? instance.site
                     : instance.layer
                         ? "layer" + std::to_string(*instance.layer)
                         : instance.block.str();
  if (unsigned count = ++namesakes[name]; count > 1)
    name += "#" + std::to_string(count);
  return name;
}

void Extractor::addEntry(StringRef name, ArrayRef<const Instance *> alike) {
  const Instance &instance = *alike.front();
  IRMapping copies;
  SmallVector<Attribute> inputs, layers;
  for (Operation *op : instance.ops) {
    for (Value operand : listOperands(op)) {
      if (copies.contains(operand))
        continue;
      Value value = skipUpdates(operand, copies);
      Value copy = copies.lookupOrDefault(value);
      NamedAttrList facts;
      if (isa<OpResult>(value) && copy == value)
        copy = addArgument(value, op, facts);
      else if (isa<RankedTensorType, QuantizedType, WeightType>(copy.getType()))
        facts.append(
            "name",
            b.getStringAttr("arg" +
                            Twine(cast<BlockArgument>(copy).getArgNumber())));
      if (!facts.empty())
        inputs.push_back(facts.getDictionary(b.getContext()));
      copies.map(operand, copy);
    }
    b.clone(*op, copies)
        ->setAttr(entryMark, b.getI64IntegerAttr(std::ssize(entries)));
  }
  for (Operation *op : instance.ops)
    for (Value result : op->getResults())
      if (isComputed(op) && instance.gives(result))
        results.push_back(copies.lookup(result));

  NamedAttrList facts;
  if (instance.layer)
    for (const Instance *other : alike)
      layers.push_back(describeLayer(*other, b));
  facts.append("name", b.getStringAttr(name));
  facts.append("inputs", b.getArrayAttr(inputs));
  facts.append("layers", b.getArrayAttr(layers));
  entries.push_back(facts.getDictionary(b.getContext()));
}

void Extractor::rewrite() {
  auto replaced =
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  std::vector<Instance> instances = findInstances();
  SmallVector<SmallVector<const Instance *>> kinds;
  for (const Instance &instance : instances) {
    auto *kind = llvm::find_if(kinds, [&](ArrayRef<const Instance *> alike) {
      return areAlike(*alike.front(), instance);
    });
    (kind == kinds.end() ? kinds.emplace_back() : *kind).push_back(&instance);
  }
  for (ArrayRef<const Instance *> alike : kinds)
    addEntry(nameEntry(*alike.front(), instances), alike);

  body.getTerminator()->setOperands(results);
  for (Operation *op : llvm::reverse(replaced))
    op->erase();
  function.removeResAttrsAttr();
  function.setType(function.cloneTypeWith(body.getArgumentTypes(),
                                          ValueRange(results).getTypes()));
  function->setAttr(entriesMark, b.getArrayAttr(entries));
}

Error rlx::extractSites(FunctionOpInterface function,
                        ArrayRef<std::string> patterns) {
  if (!function.getFunctionBody().hasOneBlock())
    return llvm::createStringError("the function must have one block");
  function.walk([](FusedOp fused) { unfuse(fused); });
  Extractor extractor(function);
  for (StringRef pattern : patterns)
    if (Error error = extractor.choose(pattern))
      return error;
  extractor.rewrite();
  return Error::success();
}
