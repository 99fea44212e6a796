//===- Conventions.cpp - What tensors do not say of layout ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Conventions.h"

#include "Rlx/Support/Document.h"

using namespace rlx;

static void readQuark(const Field &table, Conventions &conventions) {
  conventions.isQuark = true;
  conventions.isInterleaved =
      table["export"]["pack_method"].textOr("reorder") == "reorder";
  std::vector<Field> layers{table["global_quant_config"]};
  for (StringRef key : {"layer_quant_config", "layer_type_quant_config"})
    for (StringRef name : table[key].keys())
      layers.push_back(table[key][name]);

  bool hasUnsigned = false;
  for (const Field &layer : layers) {
    for (const Field &weight : layer["weight"].oneOrMany()) {
      StringRef type = weight["dtype"].textOr("");
      hasUnsigned |= type == "uint4";
      conventions.hasSignedZeros |=
          type == "int4" && !weight["symmetric"].booleanOr(true);
    }
  }
  if (hasUnsigned && conventions.hasSignedZeros)
    conventions.obstacle = "may hold int4 or uint4, since the config has both";
}

Conventions Conventions::read(StringRef folder) {
  Conventions conventions;
  auto config = llvm::expectedToOptional(
      Document::readJson((folder + "/config.json").str()));
  if (!config)
    return conventions;
  Field root = (*config)->root(), table = root["quantization_config"];
  for (const Field &text :
       {root["text_config"], root["llm_config"], root["language_config"],
        root["thinker_config"]["text_config"]})
    table = text["quantization_config"].orElse(table);

  StringRef method = table["quant_method"].textOr("");
  if (method == "gptq") {
    conventions.hasLoweredZeros =
        table["checkpoint_format"].orElse(table["format"]).textOr("") !=
        "gptq_v2";
  } else if (method.ends_with("auto-round")) {
    StringRef packing = table["packing_format"]
                            .orElse(table["backend"])
                            .textOr("auto_round:auto_gptq");
    conventions.hasLoweredZeros =
        packing == "auto" ||
        (packing.contains("gptq") && !packing.contains("gptqmodel"));
  } else if (method == "awq") {
    if (StringRef version = table["version"].textOr("gemm");
        !llvm::is_contained({"gemm", "exllama", "ipex"}, version.lower()))
      conventions.obstacle =
          "is packed for AWQ's " + version.str() + " kernels";
  } else if (method == "bitnet") {
    conventions.dividesByScale =
        table["linear_class"].textOr("bitlinear") == "bitlinear";
  } else if (method == "torchao") {
    conventions.obstacle = "is packed for one of torchao's GPU kernels";
  } else if (method == "quark") {
    readQuark(table, conventions);
  }
  return conventions;
}
