//===- ReadRope.cpp - The spellings of RoPE settings ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Readers.h"

#include "llvm/ADT/StringSwitch.h"

using namespace rlx;

static RopeScaling readScaling(Config &config, const Field &table) {
  StringRef type = table["rope_type"].textOr(table["type"].textOr("default"));
  // Early Phi-3 configs have this name for it.
  if (type == "yarn" && table["short_factor"])
    return RopeScaling::LongRope;
  // Multimodal RoPE is the plain one for text.
  std::optional<RopeScaling> scaling =
      llvm::StringSwitch<std::optional<RopeScaling>>(type)
          .Cases({"default", "mrope"}, RopeScaling::None)
          .Case("su", RopeScaling::LongRope)
          .Default(symbolizeRopeScaling(type));
  if (!scaling)
    config.warn("The RoPE type '" + abbreviate(type) +
                "' is unknown, and is taken as unscaled.");
  return scaling.value_or(RopeScaling::None);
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
        key.starts_with("mrope"))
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
  Field ofType = table[isSliding ? "sliding_attention" : "full_attention"];
  bool isLocal = isSliding && !ofType && config["rope_local_base_freq"];
  if (ofType || isLocal || table["sliding_attention"] ||
      table["full_attention"])
    table = ofType;
  auto setting = [&](StringRef key, StringRef legacyKey) {
    config.written(legacyKey);
    return table[key] ? table[key] : config[legacyKey];
  };

  RopeSpec rope;
  rope.theta =
      setting("rope_theta", isLocal ? "rope_local_base_freq" : "rope_theta")
          .positiveNumber();
  rope.interleaved = config.flag("rope_interleave");
  rope.scaling = readScaling(config, table);
  if (rope.scaling != RopeScaling::None)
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
