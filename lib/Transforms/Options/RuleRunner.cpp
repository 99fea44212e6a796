//===- RuleRunner.cpp - Applies an engine's rules to a model --------------===//
// SPDX-License-Identifier: Apache-2.0

#include "RuleRunner.h"

#include "Dialect/Rlx/IR/Annotations.h"
#include "Dialect/Rlx/Rewrites/Loading.h"
#include "Options.h"
#include "Rlx/Analysis/Footprint.h"
#include "Rlx/Dialect/RlxOps.h"
#include "Rlx/Support/Error.h"
#include "Rlx/Support/Limits.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>

using namespace mlir;
using namespace rlx;

static int64_t getSize(const SiteKey &site, StringRef param,
                       int64_t absent = 0) {
  ParamValue value = site.findParam(param).value_or(absent);
  return std::holds_alternative<int64_t>(value) ? std::get<int64_t>(value)
                                                : absent;
}

/// An engine loads checkpoints. Any other IR is taken as it stands.
static bool isImported(const Model &model) { return !model.info.type.empty(); }

static ParamValues readCheckpointFacts(FunctionOpInterface function) {
  ParamValues facts{{"class", ""},        {"wrapper_type", ""},
                    {"quantizer", ""},    {"packing", ""},
                    {"sidecar", ""},      {"bidirectional", ""},
                    {"vision", false},    {"remote_code", false},
                    {"reordered", false}, {"symmetric", true}};
  auto *dialect = function.getContext()->getLoadedDialect<RlxDialect>();
  if (DictionaryAttr table =
          dialect->getCheckpointAttrHelper().getAttr(function))
    for (NamedAttribute fact : table) {
      auto text = dyn_cast<StringAttr>(fact.getValue());
      facts[fact.getName().str()] =
          text ? ParamValue(text.str())
               : ParamValue(cast<BoolAttr>(fact.getValue()).getValue());
    }
  return facts;
}

/// The tokens of one layer's KV cache that are as large as one layer's state.
static int64_t countStateTokens(const Footprint &footprint) {
  double state = 0, token = 0;
  for (const SiteSizes &site : footprint.sites) {
    auto layers = static_cast<double>(site.count);
    state += site.stateBytes / layers;
    token = std::max(token, site.getKvBytesPerToken() / layers);
  }
  return token > 0 ? std::llround(std::ceil(state / token)) : 0;
}

void RuleRunner::learnFacts(const Model &model) {
  facts = readCheckpointFacts(model.main.function);
  int64_t hidden = 0, vocabulary = 0, widest = 0, layers = 0, expertWidth = 0;
  for (const Site &site : model.main.sites) {
    if (site.op == EmbedOp::getOperationName() && hidden == 0) {
      facts["dtype"] = getFormat(site.ops.front()->getResult(0)).str();
      hidden = getSize(site, "width");
      vocabulary =
          getSize(site, "vocab") * model.info.parallelism.getGroupRanks();
    }
    if (site.name == "moe.experts_down")
      expertWidth = getSize(site, "k");
    if (std::optional<int64_t> layer = getLayer(site.ops.back())) {
      layers = std::max(layers, *layer + 1);
      widest = std::max(widest, getSize(site, "n") * getSize(site, "top_k", 1));
    }
  }
  Footprint footprint = analyzeFootprint(model);
  auto toCount = [](double size) -> int64_t {
    return std::llround(std::min(size, 0x1p62));
  };
  facts.insert(
      {{"model_type", model.info.type},
       {"kv_dtype_given", isCacheFormatGiven},
       {"arch", engine.device->arch},
       {"memory_bytes", toCount(engine.device->memoryGB.value_or(0) * 1e9)},
       {"tp", std::max(sizes.tp, model.info.parallelism.tp)},
       {"ep", std::max(sizes.ep, model.info.parallelism.ep)},
       {"dp", std::max(sizes.dp, model.info.parallelism.dp)},
       {"hidden_size", hidden},
       {"vocab_size", vocabulary},
       {"layers", layers},
       {"mlp_width", widest},
       {"expert_width", expertWidth},
       {"weight_bytes", toCount(footprint.getBytes(0, 0))},
       {"state_tokens", countStateTokens(footprint)}});
  facts.insert(state.settings.begin(), state.settings.end());
}

/// A site's parameter hides a fact of the same name.
static const ParamValue *lookUp(StringRef name, const ParamValues &params,
                                const ParamValues &facts) {
  for (const ParamValues *values : {&params, &facts})
    if (auto found = values->find(name); found != values->end())
      return &found->second;
  return nullptr;
}

Expected<Expression::Value>
RuleRunner::evaluate(StringRef formula, const ParamValues &params) const {
  return llvm::cantFail(Expression::parse(formula))
      .evaluate([&](StringRef name) -> Expression::Value {
        if (name == "utilization")
          return state.utilization.value_or(1);
        const ParamValue *value = lookUp(name, params, facts);
        if (!value)
          return {};
        return std::visit(
            llvm::makeVisitor(
                [](int64_t size) -> Expression::Value {
                  return static_cast<double>(size);
                },
                [](const auto &other) -> Expression::Value { return other; }),
            *value);
      });
}

Expected<double> RuleRunner::evaluateNumber(StringRef formula,
                                            const ParamValues &params) const {
  Expected<Expression::Value> value = evaluate(formula, params);
  if (!value)
    return value.takeError();
  const auto *number = std::get_if<double>(&*value);
  if (!number || !(*number >= 0 && *number <= limits::weightElements))
    return llvm::createStringError("'" + abbreviate(formula) +
                                   "' is not a number from 0 to 2^48");
  return *number;
}

std::string RuleRunner::fillIn(StringRef sentence,
                               const ParamValues &params) const {
  std::string text = sentence.split('{').first.str();
  for (StringRef piece : llvm::drop_begin(llvm::split(sentence, '{'))) {
    auto [name, rest] = piece.split('}');
    const ParamValue *value =
        name != piece ? lookUp(name, params, facts) : nullptr;
    text += value ? stringify(*value) + rest.str() : "{" + piece.str();
  }
  return text;
}

Expected<std::vector<const Site *>>
RuleRunner::findSites(const EngineRule &rule, const Model &model) const {
  std::vector<const Site *> sites;
  for (const Section *section :
       {&model.main, model.draft ? &*model.draft : nullptr}) {
    for (const Site &site :
         section ? ArrayRef(section->sites) : ArrayRef<Site>()) {
      if (!site.isServedAs(rule.at->op) || !rule.at->sites.accepts(site.name) ||
          !satisfies(site.params, rule.at->where))
        continue;
      Expected<Expression::Value> holds =
          rule.test.empty() ? Expression::Value(true)
                            : evaluate(rule.test, site.params);
      if (!holds)
        return holds.takeError();
      if (Expression::isTrue(*holds))
        sites.push_back(&site);
    }
    // An engine loads a draft only on request, so that alone triggers no rule.
    if (sites.empty())
      break;
  }
  return sites;
}

Error RuleRunner::makeSettings(const EngineRule &rule,
                               const ParamValues &params) {
  ParamValues made = rule.sets;
  for (const auto &[name, formula] : rule.derives) {
    Expected<double> number = evaluateNumber(formula, params);
    if (!number)
      return number.takeError();
    if (name == "utilization")
      state.utilization = engine.utilization.value_or(std::min(*number, 1.0));
    else
      made[name] = static_cast<int64_t>(std::ceil(*number));
  }
  for (const auto &[name, value] : made)
    facts[name] = state.settings[name] = value;
  return Error::success();
}

/// Leaves the model as it is if the change fails.
Error RuleRunner::change(const EngineRule &rule, Model &model) {
  StringRef target = model.main.function.getName();
  ModuleOp module = clone(model.main.function->getParentOfType<ModuleOp>());
  Expected<Model> copy = analyzeTarget(module, target);
  if (!copy)
    return copy.takeError();
  std::vector<Operation *> ops;
  if (rule.at)
    for (const Site *site : llvm::cantFail(findSites(rule, *copy))) {
      llvm::append_range(ops, site->ops);
      if (rule.cacheBytes.empty())
        continue;
      Expected<double> bytes = evaluateNumber(rule.cacheBytes, site->params);
      if (!bytes)
        return bytes.takeError();
      for (Operation *op : site->ops)
        setEntryBytes(op, std::max<int64_t>(std::llround(*bytes), 1));
    }

  if (rule.pads)
    for (Operation *op : ops)
      allowPadding(op, *rule.pads);
  if (rule.cache)
    if (Error error = convertCaches(module, ops, *rule.cache))
      return error;
  if (rule.decodes)
    if (Error error = convertWeights(ops, *rule.decodes))
      return error;
  if (auto dtype = facts.find("dtype"); rule.casts && dtype != facts.end()) {
    Element from =
        llvm::cantFail(NumberFormat::parse(stringify(dtype->second))).element;
    if (Error error = castModel(module, from, *rule.casts, isCacheFormatGiven))
      return error;
  }
  return analyzeTarget(module, target).moveInto(model);
}

/// Whether the rule reads only what the config spells out, such as its class.
static bool readsOnlyConfig(const EngineRule &rule, const Model &model) {
  ParamValues spelled = readCheckpointFacts(model.main.function);
  // A quantizer that RLX does not know may be another name for one that it
  // does.
  for (const OpenQuestion *question : model.info.open.all())
    if (question->kind == QuestionKind::Quantization)
      spelled.erase("quantizer");
  auto isSpelled = [&](const auto &entry) {
    return spelled.contains(entry.first) || entry.first == "arch";
  };
  return !rule.at && rule.test.empty() &&
         llvm::all_of(rule.condition.when, isSpelled) &&
         llvm::all_of(rule.condition.unless, isSpelled);
}

Error RuleRunner::run(const EngineRule &rule, Model &model) {
  AppliedRule applied{rule.id, "", rule.finding, rule.sources};
  // The rule may have met only our guess at the model.
  if (model.info.isProvisional() && !readsOnlyConfig(rule, model))
    applied.finding = std::min(applied.finding, RuleFinding::Doubts);
  ParamValues params;
  if (rule.at) {
    Expected<std::vector<const Site *>> sites = findSites(rule, model);
    if (!sites || sites->empty())
      return sites.takeError();
    params = sites->front()->params;
    for (const Site *site : *sites)
      if (!llvm::is_contained(applied.sites, site->name))
        applied.sites.push_back(site->name);
  } else if (!rule.test.empty()) {
    Expected<Expression::Value> holds = evaluate(rule.test, params);
    if (!holds || !Expression::isTrue(*holds))
      return holds.takeError();
  }

  // The change finds its sites again, so the rule's own settings come after it.
  // They and the sentence are still about the model as the rule met it.
  Error failure = rule.changesModel() ? change(rule, model) : Error::success();
  if (failure) {
    applied.says =
        fillIn(rule.says, params) +
        " RLX could not apply this rule: " + describeCause(std::move(failure)) +
        ".";
    applied.finding = std::max(applied.finding, RuleFinding::Doubts);
  } else {
    if (Error error = makeSettings(rule, params))
      return error;
    applied.says = fillIn(rule.says, params);
    if (rule.changesModel())
      learnFacts(model);
  }
  if (isImported(model))
    state.rules.push_back(std::move(applied));
  return Error::success();
}

Error RuleRunner::runAll(Model &model, bool precedesSharding) {
  if (precedesSharding || !model.info.parallelism.isSingleRank())
    learnFacts(model);
  for (const EngineRule &rule : engine.library->rules) {
    if (rule.precedesSharding() != precedesSharding ||
        !rule.condition.holds(facts) ||
        (!isImported(model) &&
         (rule.changesModel() || rule.finding != RuleFinding::None)))
      continue;
    if (Error error = run(rule, model))
      return optionError("library", "in the rule " + rule.id + ": " +
                                        toString(std::move(error)));
  }
  return Error::success();
}

Error RuleRunner::runBeforeSharding(Model &model) {
  return runAll(model, /*precedesSharding=*/true);
}

Error RuleRunner::runAfterSharding(Model &model) {
  if (Error error = runAll(model, /*precedesSharding=*/false))
    return error;
  model.info.engine = state;
  auto shared = std::make_shared<const ParamValues>(facts);
  for (Section *section : {&model.main, model.draft ? &*model.draft : nullptr})
    if (section)
      for (Site &site : section->sites)
        site.facts = shared;
  return Error::success();
}
