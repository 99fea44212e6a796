//===- ReadRope.cpp - The spellings of RoPE settings ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace rlx;

static std::optional<RopeScaling> findScaling(StringRef type,
                                              const Field &table) {
  // Early Phi-3 configs have this name for it.
  if (type == "yarn" && table["short_factor"])
    return RopeScaling::LongRope;
  // Multimodal RoPE is the plain one for text.
  return llvm::StringSwitch<std::optional<RopeScaling>>(type)
      .Cases({"default", "mrope"}, RopeScaling::None)
      .Case("su", RopeScaling::LongRope)
      .Default(symbolizeRopeScaling(type));
}

static void readScaling(Config &config, const Field &table, RopeSpec &rope) {
  // The newer key wins, but either may name what is not understood.
  for (const Field &type : {table["type"], table["rope_type"]}) {
    if (!type)
      continue;
    if (std::optional<RopeScaling> scaling = findScaling(type.text(), table))
      rope.scaling = *scaling;
    else
      rope.unknown = config.askOfValue(type, "RoPE type");
  }
}

static void readScalingParams(Config &config, const Field &table,
                              RopeSpec &rope) {
  for (StringRef key :
       {"max_position_embeddings", "original_max_position_embeddings"})
    if (Field length = config[key])
      rope.numbers[key.str()] = length.positiveNumber();
  for (StringRef key : table.keys()) {
    Field value = table[key];
    if (!value || key == "rope_theta" || key == "rope_type" || key == "type" ||
        key.starts_with("mrope") || !config.isListed("rope_keys", key))
      continue;
    if (!value.isList())
      rope.numbers[key.str()] =
          value.isBoolean() ? value.boolean() : value.number();
    else
      for (const Field &item : value.items())
        rope.lists[key.str()].push_back(item.number());
  }
}

RopeSpec rlx::readRope(Config &config, int64_t headDim, bool isSliding) {
  // Transformers 5 moved these keys into one table, or one per layer type.
  Field table = config["rope_parameters"];
  RopeSpec rope;
  if (table.isText()) {
    rope.unknown = config.askOfValue(table, "RoPE type");
    table = table.ignored();
  }
  config.askOfOtherKeys(table, "rope_keys");
  Field ofType = table[config["rope_table"].textOr(
      isSliding ? "sliding_attention" : "full_attention")];
  bool isLocal = isSliding && !ofType && config["rope_local_base_freq"];
  if (ofType || isLocal || table["sliding_attention"] ||
      table["full_attention"])
    table = ofType;
  auto setting = [&](StringRef key, StringRef legacyKey) {
    config.written(legacyKey);
    return table[key] ? table[key] : config[legacyKey];
  };

  // It stays in the config of a model whose layers all slide.
  config.written("rope_theta");
  rope.theta =
      setting("rope_theta", isLocal ? "rope_local_base_freq" : "rope_theta")
          .positiveNumber();
  if (Field own = config["layer_theta"]; !isOff(own))
    rope.theta = own.positiveNumber();
  rope.interleaved = config.flag("rope_interleave");
  rope.inverse = config.flag("rope_inverse");
  config.askOfOtherKeys(table, "rope_keys");
  readScaling(config, table, rope);
  if (rope.scaling != RopeScaling::None && !rope.unknown)
    readScalingParams(config, table, rope);
  if (std::optional<double> factor = config.positive("rope_attention_factor");
      factor && rope.scaling != RopeScaling::None)
    rope.numbers.emplace("attention_factor", *factor);

  rope.rotaryDim = headDim;
  Field part = setting("partial_rotary_factor", "partial_rotary_factor");
  // Proportional RoPE spans the head, and leaves some frequencies at zero.
  if (part && rope.scaling != RopeScaling::Proportional)
    rope.rotaryDim = static_cast<int64_t>(static_cast<double>(headDim) *
                                          std::min(part.positiveNumber(), 2.0));
  if (int64_t stated = config.count("rotary_dim"))
    rope.rotaryDim = stated;
  // Transformers gives an odd width one more value, at the same frequencies.
  if (rope.rotaryDim % 2 != 0 && rope.rotaryDim > 0 &&
      rope.rotaryDim < headDim && rope.scaling == RopeScaling::None) {
    rope.theta =
        std::pow(rope.theta, 1 + 1 / static_cast<double>(rope.rotaryDim));
    ++rope.rotaryDim;
  }
  if (rope.rotaryDim < 2 || rope.rotaryDim > headDim || rope.rotaryDim % 2 != 0)
    config.fail("head_dim", "RoPE would rotate " + Twine(rope.rotaryDim) +
                                " of a head's " + Twine(headDim) +
                                " values, but needs an even number of them");
  return rope;
}

void rlx::skipPlainRope(Config &config) {
  config.written("rope_theta");
  Field table = config.written("rope_parameters");
  config.askOfOtherKeys(table, "rope_keys");
  if (Field type = table["rope_type"].orElse(table["type"]);
      type.textOr("default") != "default")
    config.ask(
        QuestionKind::Value,
        config.nameKey(type) + "=" + abbreviate(type.text()),
        "The config names a RoPE type, but no layer is taken to have RoPE.");
}

std::optional<RopeSpec> rlx::readPositions(Config &config, int64_t headDim,
                                           bool isSliding) {
  auto isKnown = [&](StringRef name) {
    // A config's own word for these does not say which variant it means.
    if (name == "alibi" || name == "sinusoidal")
      return !config.isGeneric() &&
             config["position_embedding_type"].textOr("") == name;
    return llvm::is_contained({"rope", "rotary", "nope", "learned"}, name);
  };
  Field kind = config.choice("position_embedding_type", isKnown);
  if (!kind || kind.text() == "rope" || kind.text() == "rotary")
    return readRope(config, headDim, isSliding);
  skipPlainRope(config);
  if (isKnown(kind.text()))
    return std::nullopt;
  return RopeSpec{.unknown = config.askOfValue(kind, "position embedding")};
}

std::optional<PositionScaleSpec> rlx::readPositionScale(Config &config,
                                                        const RopeSpec &rope) {
  auto beta = rope.numbers.find("llama_4_scaling_beta");
  if (beta == rope.numbers.end())
    return std::nullopt;
  return PositionScaleSpec{
      beta->second,
      config["rope_parameters"]["original_max_position_embeddings"].integer(
          1, limits::context),
      0};
}
