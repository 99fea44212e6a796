//===- ReadRule.cpp - An engine's rules and conditions --------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "EntryReader.h"
#include "Rlx/Support/Limits.h"
#include "Support/Expression/Expression.h"

using namespace rlx;

bool Condition::holds(const ParamValues &facts) const {
  return satisfies(facts, when) &&
         llvm::none_of(unless, [&](const auto &entry) {
           auto found = facts.find(entry.first);
           return found != facts.end() && entry.second.accepts(found->second);
         });
}

ArrayRef<ParamSpec> rlx::getFactSpecs() {
  using enum ParamSpec::Type;
  static const ParamSpec specs[] = {{"model_type", Choice},
                                    {"wrapper_type", Choice},
                                    {"class", Choice},
                                    {"quantizer", Choice},
                                    {"packing", Choice},
                                    {"sidecar", Choice},
                                    {"reordered", Boolean},
                                    {"symmetric", Boolean},
                                    {"vision", Boolean},
                                    {"bidirectional", Choice},
                                    {"remote_code", Boolean},
                                    {"dtype", Format},
                                    {"kv_dtype_given", Boolean},
                                    {"arch", Choice},
                                    {"memory_bytes", Integer},
                                    {"tp", Integer},
                                    {"ep", Integer},
                                    {"dp", Integer},
                                    {"hidden_size", Integer},
                                    {"vocab_size", Integer},
                                    {"layers", Integer},
                                    {"mlp_width", Integer},
                                    {"expert_width", Integer},
                                    {"weight_bytes", Integer},
                                    {"state_tokens", Integer}};
  return specs;
}

static const ParamSpec *findSpec(ArrayRef<ParamSpec> specs, StringRef name) {
  const ParamSpec *found = llvm::find_if(
      specs, [&](const ParamSpec &spec) { return spec.name == name; });
  return found == specs.end() ? nullptr : found;
}

void EntryReader::readCondition(const Field &entry, Condition &condition) {
  for (const auto &[table, constraints] :
       {std::pair(entry["when"], &condition.when),
        {entry["unless"], &condition.unless}}) {
    for (StringRef name : table.keys()) {
      const ParamSpec *spec = findSpec(getFactSpecs(), name);
      if (name == "utilization")
        table[name].fail("this is not a whole number, so ask with 'if'");
      else if (!spec)
        settingUses.push_back({table[name], name.str()});
      // Any name may be that of a model.
      (*constraints)[name.str()] = spec && spec->type == ParamSpec::Type::Choice
                                       ? Constraint::readPatterns(table[name])
                                       : Constraint::read(table[name], spec);
    }
  }
}

std::string EntryReader::readFormula(const Field &text, const Field &op) {
  Expected<Expression> formula = Expression::parse(text.text());
  if (!formula) {
    text.fail(toString(formula.takeError()));
    return {};
  }
  const std::vector<ParamSpec> *params =
      op ? lookUpOp(op, vocabulary) : nullptr;
  formula->forEachName([&](StringRef name) {
    bool isParam = op && (!params || findSpec(*params, name));
    if (!isParam && !findSpec(getFactSpecs(), name))
      settingUses.push_back({text, name.str()});
  });
  return text.text().str();
}

static std::optional<NumberFormat> readFormat(const Field &field) {
  if (!field)
    return std::nullopt;
  Expected<NumberFormat> format = NumberFormat::parse(field.text());
  if (format)
    return *format;
  field.fail(toString(format.takeError()));
  return std::nullopt;
}

static ParamValue readSetting(const Field &field, StringRef name) {
  bool isCount = llvm::is_contained(
      {"page_tokens", "reserved_bytes", "window_slack_tokens"}, name);
  if (!isCount && field.isBoolean())
    return field.boolean();
  if (!isCount && field.isText())
    return field.text().str();
  return field.integer(0, limits::weightElements);
}

/// Of `sets` or `derives`.
static std::vector<StringRef> readSettingNames(const Field &table) {
  std::vector<StringRef> names = table.keys();
  for (StringRef name : names)
    if (findSpec(getFactSpecs(), name))
      table[name].fail("this is a fact of the model, which no rule can set");
  return names;
}

/// A change at an op that it cannot apply to would do nothing, in silence.
static void checkChangedOp(const Field &entry, const Vocabulary &vocabulary) {
  Field at = entry["at"];
  StringRef op = at ? at["op"].text() : "";
  auto has = [&](StringRef param) {
    auto found = vocabulary.find(op);
    return found != vocabulary.end() && findSpec(found->second, param);
  };
  auto require = [&](StringRef key, bool holds, StringRef what) {
    if (entry[key] && !holds)
      entry[key].fail("needs 'at', with an op that " + what.str());
  };
  for (StringRef key : {"decodes", "pads"})
    require(key, has("weight"), "has a weight");
  require("cache", has("kv") || has("state") || op == "rlx.conv",
          "has a cache or a state");
  require("cache_bytes", op == "rlx.cache_write" || op == "rlx.latent_write",
          "writes a cache: rlx.cache_write or rlx.latent_write");
}

EngineRule EntryReader::readRule(const Field &entry) {
  entry.allowKeys({"id", "says", "source", "when", "unless", "at", "if",
                   "finding", "casts", "decodes", "pads", "cache",
                   "cache_bytes", "sets", "derives"});
  EngineRule rule{entry["id"].text().str(), entry["says"].text().str(),
                  readCitations(entry["source"])};
  if (rule.sources.empty())
    entry["source"].expected("the file in which the engine has this rule");
  readCondition(entry, rule.condition);
  Field at = entry["at"];
  if (at) {
    at.allowKeys({"op", "sites", "where"});
    rule.at = {at["op"].text().str(), Constraint::readPatterns(at["sites"]),
               readWhere(at)};
  }
  if (Field test = entry["if"])
    rule.test = readFormula(test, at["op"]);

  if (Field finding = entry["finding"])
    rule.finding = static_cast<RuleFinding>(finding.choice(ruleFindingNames));
  if (Field casts = entry["casts"])
    rule.casts = casts.choice({"f16", "bf16"}) ? Element::BF16 : Element::F16;
  rule.decodes = readFormat(entry["decodes"]);
  rule.cache = readFormat(entry["cache"]);
  if (rule.cache && rule.cache->getBits() < 8 &&
      rule.cache->scaling == Scaling::None && !rule.cache->isBlockFormat())
    entry["cache"].fail("needs a scaling, such as " + rule.cache->str() +
                        "/g16");
  if (Field pads = entry["pads"])
    rule.pads = pads.integer(1, limits::dimension);
  if (Field bytes = entry["cache_bytes"])
    rule.cacheBytes = readFormula(bytes, at["op"]);
  checkChangedOp(entry, vocabulary);

  Field sets = entry["sets"], derives = entry["derives"];
  for (StringRef name : readSettingNames(sets)) {
    if (name != "utilization")
      rule.sets[name.str()] = readSetting(sets[name], name);
    else if (sets[name].positiveNumber() > 1)
      sets[name].expected("a share of the memory, up to 1");
    else // As a formula, since other settings are whole numbers.
      rule.derives[name.str()] = sets[name].spelling();
  }
  for (StringRef name : readSettingNames(derives))
    rule.derives[name.str()] = readFormula(derives[name], at["op"]);
  return rule;
}
