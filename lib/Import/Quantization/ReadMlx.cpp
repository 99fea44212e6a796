//===- ReadMlx.cpp - The configs of MLX -----------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

static Scheme readScheme(const Field &own, const Field &table,
                         Reading &result) {
  auto setting = [&](StringRef key) { return own[key].orElse(table[key]); };
  // A module's own entry is affine unless it says otherwise.
  size_t mode =
      own["mode"]
          ? result.choose(own["mode"], {"affine", "mxfp4", "mxfp8", "nvfp4"})
          : 0;
  static constexpr Element floats[] = {Element::MXFP4, Element::MXFP8,
                                       Element::NVFP4};
  Scheme scheme{
      readGrouped(mode ? floats[mode - 1] : result.readInteger(setting("bits")),
                  setting("group_size"))};
  scheme.tensors = {{Values, "weight"}, {Scales, "scales"}};
  if (mode == 0) {
    scheme.weight.scale = result.element;
    scheme.weight.zeroPoint = ZeroPoint::Offset;
    scheme.tensors.emplace_back(Zeros, "biases");
  }
  return scheme;
}

void rlx::readMlx(const Field &table, Reading &result) {
  result.isMlx = result.skipsIndivisible = true;
  result.targets = ModuleMap(Matching::WholeName);
  result.defaultScheme = readScheme(table, table, result);
  result.defaultKinds.append({ModuleKind::Head, ModuleKind::Embedding});
  // A router that takes a bias for its choice is no linear layer there.
  if (!result.config["topk_method"])
    result.defaultKinds.push_back(ModuleKind::Router);
  for (StringRef module : table.keys())
    if (Field own = table[module]; own.isTable()) {
      result.expectKeys(own, "mlx");
      result.addTarget(module, own, readScheme(own, table, result));
    } else if (own.isBoolean()) {
      result.addTarget(module, own,
                       own.boolean() ? result.defaultScheme : std::nullopt);
    }
}
