//===- ReadRope.cpp - The spellings of RoPE settings ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include "llvm/ADT/StringSwitch.h"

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
  Field ofType = table[isSliding ? "sliding_attention" : "full_attention"];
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
  rope.interleaved = config.flag("rope_interleave");
  config.askOfOtherKeys(table, "rope_keys");
  readScaling(config, table, rope);
  if (rope.scaling != RopeScaling::None && !rope.unknown)
    readScalingParams(config, table, rope);

  rope.rotaryDim = headDim;
  Field part = setting("partial_rotary_factor", "partial_rotary_factor");
  // Proportional RoPE spans the head, and leaves some frequencies at zero.
  if (part && rope.scaling != RopeScaling::Proportional)
    rope.rotaryDim = static_cast<int64_t>(static_cast<double>(headDim) *
                                          std::min(part.positiveNumber(), 2.0));
  if (int64_t stated = config.count("rotary_dim"))
    rope.rotaryDim = stated;
  if (rope.rotaryDim < 2 || rope.rotaryDim > headDim || rope.rotaryDim % 2 != 0)
    config.fail("head_dim", "RoPE would rotate " + Twine(rope.rotaryDim) +
                                " of a head's " + Twine(headDim) +
                                " values, but needs an even number of them");
  return rope;
}
