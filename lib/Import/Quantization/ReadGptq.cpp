//===- ReadGptq.cpp - The configs of AWQ and GPTQ -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Reading.h"

using namespace rlx;
using enum TensorRole;

Scheme rlx::getPackedIntegers(NumberFormat format, bool hasZeros) {
  Scheme scheme{format, {}, false, {{Values, "qweight"}, {Scales, "scales"}}};
  // A symmetric checkpoint stores zero points too, but no kernel reads them.
  if (hasZeros) {
    scheme.weight.zeroPoint = ZeroPoint::Packed;
    scheme.tensors.emplace_back(Zeros, "qzeros");
  }
  return scheme;
}

void rlx::readAwq(const Field &table, Reading &result) {
  // As exclude_layers_to_not_quantize of AutoAWQ 0.2.7, and as vLLM.
  result.ignored = ModuleMap(Matching::Substring);
  result.require(table["version"], {"gemm", "GEMM", "gemv", "GEMV", "gemv_fast",
                                    "marlin", "exllama", "ipex"});
  result.defaultScheme = getPackedIntegers(
      readGrouped(result.readInteger(table["bits"].orElse(table["w_bit"])),
                  table["group_size"].orElse(table["q_group_size"])),
      table["zero_point"].booleanOr(true));
}

static Scheme readScheme(const Field &own, const Field &table,
                         Reading &result) {
  auto setting = [&](StringRef key) { return own[key].orElse(table[key]); };
  return getPackedIntegers(
      readGrouped(result.readInteger(setting("bits")), setting("group_size")),
      !setting("sym").booleanOr(true));
}

void rlx::readGptq(const Field &table, Reading &result) {
  for (StringRef key : {"checkpoint_format", "format"})
    result.require(table[key], {"gptq", "gptq_v2", "marlin"});
  result.defaultScheme = readScheme(table, table, result);
  if (table["lm_head"].booleanOr(false))
    result.defaultKinds.push_back(ModuleKind::Head);
  for (const Field &group : table["modules_in_block_to_quantize"].items())
    result.scope.addList(group);
  for (StringRef key : table["dynamic"].keys()) {
    Field own = table["dynamic"][key];
    StringRef expression = key;
    result.expectKeys(own, "gptq");
    bool isSkipped = expression.consume_front("-:");
    expression.consume_front("+:");
    result.addTarget("re:" + expression.str(), own,
                     isSkipped ? std::nullopt
                               : std::optional(readScheme(own, table, result)));
  }
}
