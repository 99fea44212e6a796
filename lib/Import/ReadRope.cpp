//===- ReadRope.cpp - The two spellings of RoPE settings ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Config.h"
#include "ModelSpec.h"

using namespace rlx;

static RopeScaling readScaling(const Field &table) {
  Field type = table["rope_type"] ? table["rope_type"] : table["type"];
  // In the order of `RopeScaling`.
  static constexpr StringRef names[] = {"default", "linear", "dynamic",
                                        "yarn",    "llama3", "longrope"};
  return type ? static_cast<RopeScaling>(type.choice(names))
              : RopeScaling::None;
}

RopeSpec rlx::readRope(Config &config) {
  // Transformers 5 moved `rope_theta` and `rope_scaling` into one table.
  Field table = config["rope_parameters"];
  RopeSpec rope;
  if (Field theta = table["rope_theta"]) {
    config.written("rope_theta");
    rope.theta = theta.positiveNumber();
  } else {
    rope.theta = config["rope_theta"].positiveNumber();
  }

  rope.scaling = readScaling(table);
  if (rope.scaling == RopeScaling::None)
    return rope;
  if (Field longest = config["max_position_embeddings"])
    rope.params["max_position_embeddings"] = longest.positiveNumber();
  for (StringRef key : table.keys()) {
    Field value = table[key];
    if (!value || key == "rope_theta" || key == "rope_type" || key == "type")
      continue;
    if (value.isList()) {
      std::vector<double> numbers;
      for (const Field &item : value.items())
        numbers.push_back(item.number());
      rope.params[key.str()] = std::move(numbers);
    } else {
      rope.params[key.str()] =
          value.isBoolean() ? value.boolean() : value.number();
    }
  }
  return rope;
}
