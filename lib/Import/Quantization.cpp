//===- Quantization.cpp - Each module's declared precision ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Quantization.h"

#include "Rlx/Support/Limits.h"

using namespace rlx;

static Scheme readFp8(const Field &table) {
  if (Field encoding = table["fmt"])
    encoding.choice({"e4m3", "float8_e4m3fn"});
  Field activations = table["activation_scheme"];
  bool isStatic = activations && activations.choice({"dynamic", "static"}) == 1;

  NumberFormat weight{Element::FP8, Scaling::Tensor};
  NumberFormat activation = weight;
  Field block = table["weight_block_size"];
  if (std::vector<Field> sizes = block.items(); sizes.size() == 2) {
    weight = {Element::FP8, Scaling::Block,
              sizes[0].integer(1, limits::dimension),
              sizes[1].integer(1, limits::dimension)};
    if (!isStatic)
      activation = {Element::FP8, Scaling::Group, 1, weight.tileColumns};
  } else if (block) {
    block.expected("two sizes, such as [128, 128]");
  }
  return {weight,
          activation,
          isStatic ? "input_scale" : "",
          {{TensorRole::Values, "weight"},
           {TensorRole::Scales, block ? "weight_scale_inv" : "weight_scale"}}};
}

Quantization::Quantization(Config &config)
    : table(config["quantization_config"]) {
  if (!table)
    return;
  Field method = table["quant_method"];
  if (!method.isText() || method.text() != "fp8")
    method.expected("\"fp8\", the only quantization method that is read");
  scheme = readFp8(table);
  for (StringRef key : {"modules_to_not_convert", "ignored_layers", "ignore",
                        "exclude_modules"})
    ignored.add(table[key]);
  config.assume("Embeddings, routers and lm_head are not quantized, whether or "
                "not the config lists them.");
}

const Scheme *Quantization::lookUp(ArrayRef<std::string> modules,
                                   int64_t inputWidth, int64_t experts) const {
  if (!scheme)
    return nullptr;
  std::optional<bool> isIgnored;
  for (StringRef pattern : modules) {
    auto [before, after] = pattern.split("{expert}");
    for (int64_t expert = 0;
         expert < (ignored.mayTellExpertsApart() ? experts : 1); ++expert) {
      std::string module = before == pattern
                               ? pattern.str()
                               : (before + Twine(expert) + after).str();
      bool found = ignored.contains(module);
      if (found != isIgnored.value_or(found))
        table.fail(module + " is quantized differently from the other experts "
                            "of its layer, with which it runs as one");
      isIgnored = found;
    }
  }
  if (isIgnored == true)
    return nullptr;

  int64_t group = scheme->activation ? scheme->activation->tileColumns : 1;
  if (inputWidth % group == 0)
    return &*scheme;
  table["weight_block_size"].fail(
      modules.front() + " has " + Twine(inputWidth) +
      " inputs, which is not a multiple of " + Twine(group));
  return nullptr;
}
