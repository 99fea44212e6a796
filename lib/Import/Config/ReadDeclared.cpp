//===- ReadDeclared.cpp - Blocks that an architecture file describes ------===//
// SPDX-License-Identifier: Apache-2.0

#include "Dialect/Rlx/Ops/StepNames.h"
#include "Readers.h"

using namespace rlx;

bool rlx::isDeclared(Config &config, StringRef name) {
  return config.getArchitecture().hasFormulas() &&
         config.getArchitecture().lookUp("blocks", name);
}

namespace {
class DeclaredReader {
public:
  DeclaredReader(Config &config, StringRef name)
      : config(config), table(config.getArchitecture().lookUp("blocks", name)),
        spec{name} {}
  DeclaredSpec read();

private:
  /// A fault in the value is put at the formula, which is what the user wrote.
  Field evaluate(const Field &formula) {
    return config.evaluate(formula, formula);
  }
  int64_t readSize(const Field &formula, int64_t least,
                   int64_t most = limits::dimension) {
    return formula || least > 0 ? evaluate(formula).integer(least, most) : 0;
  }
  void readParams();
  void readTensors(StringRef key, std::vector<DeclaredSpec::Tensor> &tensors,
                   size_t mostDims);
  /// Keeps the formula, and the value of each name in it that is not the
  /// step's.
  std::string readCost(const Field &formula);
  void checkDivision();

  Config &config;
  Field table;
  DeclaredSpec spec;
};
} // namespace

void DeclaredReader::readParams() {
  for (StringRef name : table["params"].keys()) {
    Field value = evaluate(table["params"][name]);
    spec.params[name.str()] = value.isBoolean() ? ParamValue(value.boolean())
                              : value.isText()
                                  ? ParamValue(value.text().str())
                                  : value.integer(0, limits::context);
  }
}

void DeclaredReader::readTensors(StringRef key,
                                 std::vector<DeclaredSpec::Tensor> &tensors,
                                 size_t mostDims) {
  for (StringRef name : table[key].keys()) {
    DeclaredSpec::Tensor tensor{name.str(), {}, key == "replicated_weights"};
    for (const Field &size : table[key][name].oneOrMany())
      tensor.shape.push_back(readSize(size, 1));
    if (tensor.shape.empty() || tensor.shape.size() > mostDims)
      table[key][name].expected(mostDims == 1 ? "one width"
                                              : "from one to three sizes");
    else
      tensors.push_back(std::move(tensor));
  }
}

std::string DeclaredReader::readCost(const Field &formula) {
  std::string text =
      formula.isNumber() ? formula.spelling() : formula.text().str();
  Expected<Expression> expression = Expression::parse(text);
  if (!expression) {
    formula.fail(llvm::toString(expression.takeError()));
    return "0";
  }
  expression->forEachName([&](StringRef name) {
    if (llvm::is_contained(stepNames, name))
      return;
    Field value = evaluate(formula.holding(name.str()));
    if (!value.isNumber() && !value.isBoolean())
      formula.fail(name + " is no number of the config, and not one of: " +
                   llvm::join(ArrayRef(stepNames), ", "));
    else
      spec.constants[name.str()] =
          value.isBoolean() ? value.boolean() : value.number();
  });
  // The op's verifier would find the same, but could not say where.
  Expected<Expression::Value> trial = expression->evaluate([&](StringRef name) {
    auto found = spec.constants.find(name.str());
    return Expression::Value(found == spec.constants.end() ? 1 : found->second);
  });
  if (!trial)
    formula.fail(llvm::toString(trial.takeError()));
  else if (const auto *number = std::get_if<double>(&*trial);
           !number || *number < 0)
    formula.expected("a formula that gives a number of at least 0");
  return text;
}

void DeclaredReader::checkDivision() {
  auto param = spec.params.find(spec.shardBy);
  const int64_t *units = param == spec.params.end()
                             ? nullptr
                             : std::get_if<int64_t>(&param->second);
  if (!units || *units == 0 || spec.inputs.empty() || spec.outputs.empty())
    return table["shard_by"].expected(
        "a positive integer of params, in a block with inputs and an output");
  auto require = [&](StringRef name, int64_t size) {
    if (size % *units != 0)
      table["shard_by"].fail(spec.shardBy + " = " + Twine(*units) +
                             " does not divide the " + Twine(size) + " of " +
                             name);
  };
  for (const auto &tensor : llvm::concat<DeclaredSpec::Tensor>(
           spec.inputs, spec.outputs, spec.weights))
    if (!tensor.isReplicated)
      require(tensor.name, tensor.shape.front());
  require("the cache", spec.cache);
  require("the state", spec.state);
}

DeclaredSpec DeclaredReader::read() {
  table.allowKeys({"module", "params", "inputs", "output", "bias", "weights",
                   "replicated_weights", "cache", "window", "state", "active",
                   "flops", "bytes", "shard_by"});
  if (!llvm::all_of(spec.name,
                    [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    table.fail("a block's name may have only letters, digits and underscores");
  readParams();
  readTensors("inputs", spec.inputs, 1);
  readTensors("output", spec.outputs, 1);
  if (spec.outputs.size() > 1)
    table["output"].expected("one projection");
  spec.bias = evaluate(table["bias"]).booleanOr(false);
  readTensors("weights", spec.weights, 3);
  readTensors("replicated_weights", spec.weights, 3);
  spec.cache = readSize(table["cache"], 0);
  spec.state = readSize(table["state"], 0, limits::context);
  if (Field window = evaluate(table["window"]))
    spec.window = window.integer(1, limits::context);
  if (Field active = evaluate(table["active"])) {
    spec.active = active.positiveNumber();
    if (spec.active > 1)
      active.expected("a share of at most 1");
  }
  spec.flops = readCost(table["flops"]);
  if (table["bytes"])
    spec.bytes = readCost(table["bytes"]);
  spec.shardBy = table["shard_by"].textOr("");
  if (!spec.shardBy.empty())
    checkDivision();
  return std::move(spec);
}

DeclaredSpec rlx::readDeclared(Config &config, StringRef name,
                               bool isFeedForward, ModelSpec &model) {
  // The architecture's own spelling outlives one that a formula gave.
  std::vector<StringRef> names = config.getArchitecture().getKeys("blocks");
  if (auto own = llvm::find(names, name); own != names.end())
    name = *own;
  config.enterBlock(name);
  DeclaredSpec spec = DeclaredReader(config, name).read();
  config.assume("The block '" + name +
                "' is declared, not proven: its sizes and "
                "costs are those that its architecture file states.");

  std::string usual = ("{layer}." + name).str();
  StringRef module =
      config.getArchitecture().lookUp("blocks", name)["module"].textOr(usual);
  auto setModule = [&](StringRef role, const Twine &pattern) {
    model.declaredModules[(name + "." + role).str()] = pattern.str();
  };
  setModule("norm", isFeedForward ? "{ffn_norm}" : "{mixer_norm}");
  for (const auto &tensor : llvm::concat<DeclaredSpec::Tensor>(
           spec.inputs, spec.outputs, spec.weights))
    setModule(tensor.name, module + "." + tensor.name);
  return spec;
}
