//===- Reading.h - What the readers of quantizers share -------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_QUANTIZATION_READING_H
#define RLX_LIB_IMPORT_QUANTIZATION_READING_H

#include "Quantization.h"

namespace rlx {

/// A quantization that is being read, and what in its table is not understood.
struct Reading : Quantization {
  Reading(Config &config, Field table, Element element)
      : Quantization{std::move(table)}, config(config), element(element) {}

  /// The index of the text in `names`, or else 0.
  size_t choose(const Field &field, ArrayRef<StringRef> names);
  /// For a key that changes no size as long as it is one of `names`.
  void require(const Field &field, ArrayRef<StringRef> names) {
    if (field)
      choose(field, names);
  }
  /// For a value without which the weights' formats are not known. `cause`
  /// continues a sentence about the value.
  void reject(const Field &value, StringRef cause = "is unknown") {
    rejected.emplace_back(value, cause);
  }
  /// Raises a question about a value that leaves the weights' formats known.
  void doubt(const Field &value, const Twine &detail);
  /// Notes which list of `[quantizer_keys]` holds the keys of this table.
  void expectKeys(const Field &own, StringRef list) {
    tables.emplace_back(own, list);
  }
  void addTarget(StringRef entry, const Field &place,
                 std::optional<Scheme> scheme);
  Element readInteger(const Field &bits);

  Config &config;
  /// That of the weights that are not quantized.
  Element element;
  /// The keys of `table` that hold ignore lists.
  SmallVector<StringRef> ignoreKeys{"modules_to_not_convert", "ignored_layers",
                                    "ignore", "exclude_modules",
                                    "llm_int8_skip_modules"};
  std::vector<std::pair<Field, StringRef>> rejected, tables;
};

NumberFormat spelled(StringRef format);
/// With scales in this encoding.
NumberFormat withScale(NumberFormat format, Element scale);
/// A size of -1, or none, is a scale for each output.
NumberFormat readGrouped(Element element, const Field &size);
NumberFormat readBlock(Element element, const Field &block);
/// The format of activations that are tiled as `format` says of a weight.
NumberFormat asActivation(NumberFormat format);

/// For a method that transformers itself applies, takes the modules that it
/// would. `list` holds those to leave alone.
void followTransformers(Reading &result, const Field &list,
                        Matching rule = Matching::EitherEnd);

/// As compressed-tensors stores NVFP4, with NVFP4 activations.
Scheme getPackedNvfp4();
/// Integers as AWQ and GPTQ store them.
Scheme getPackedIntegers(NumberFormat format, bool hasZeros);
/// ModelOpt's `quantized_layers`, which `table` holds.
void readModelOptLayers(const Field &table, Reading &result);
void readModelOptCache(const Field &table, Reading &result);

// Each reads the table of one method.
void readAutoRound(const Field &table, Reading &result);
void readAwq(const Field &table, Reading &result);
void readBitNet(const Field &table, Reading &result);
void readBitsAndBytes(const Field &table, Reading &result);
void readCompressedTensors(const Field &table, Reading &result);
void readFbgemm(const Field &table, Reading &result);
void readFp8(const Field &table, Reading &result);
void readGptq(const Field &table, Reading &result);
void readMlx(const Field &table, Reading &result);
void readModelOpt(const Field &table, Reading &result);
void readMxfp4(const Field &table, Reading &result);
void readMxfp8(const Field &table, Reading &result);
void readQuark(const Field &table, Reading &result);
void readTorchao(const Field &table, Reading &result);

} // namespace rlx

#endif // RLX_LIB_IMPORT_QUANTIZATION_READING_H
