//===- BundleJson.cpp - bundle.json ---------------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "BundleJson.h"
#include "Support/JsonWriter.h"

using namespace rlx;

static std::vector<int64_t> toList(const auto &numbers) {
  return {numbers.begin(), numbers.end()};
}

static void writeBuffer(JsonWriter &json, const Bundle::Buffer &buffer) {
  json.field("name", buffer.name);
  json.field("kind", stringify(buffer.kind));
  json.field("type", buffer.type);
  json.field("shape", buffer.shape);
  json.field("bytes", buffer.bytes);
  if (buffer.kind == Bundle::Kind::Scratch)
    json.field("offset", buffer.offset);
  // With every digit, unlike other numbers.
  if (buffer.kind == Bundle::Kind::Constant)
    json.attribute("values", llvm::json::Array(buffer.values));
}

static void writeTensorMap(JsonWriter &json, const TensorMap &map) {
  json.field("argument", map.argument);
  json.field("element_bytes", map.elementBytes);
  json.field("columns", map.columns);
  json.field("box_rows", map.boxRows);
  json.field("box_columns", map.boxColumns);
  json.field("swizzle_bytes", map.getSwizzleBytes());
}

static void writeKernel(JsonWriter &json, const Bundle::Kernel &kernel) {
  json.field("name", kernel.name);
  json.field("file", orNull(kernel.file));
  json.field("family", kernel.family);
  json.field("variant", orNull(kernel.variant));
  json.field("shared_bytes", kernel.sharedBytes);
  if (kernel.dynamicSharedBytes != 0)
    json.field("dynamic_shared_bytes", kernel.dynamicSharedBytes);
  if (!kernel.tensorMaps.empty())
    json.objects("tensor_maps", kernel.tensorMaps, writeTensorMap);
}

static void writeEntry(JsonWriter &json, const BundleEntry &entry) {
  json.field("name", entry.name);
  json.field("launches",
             toList(std::array{entry.firstLaunch, entry.endLaunch}));
  json.objects("inputs", entry.inputs,
               [](JsonWriter &json, const BundleEntry::Input &input) {
                 json.field("buffer", static_cast<int64_t>(input.buffer));
                 json.field("from", orNull(input.source));
               });
  json.field("outputs", toList(entry.outputs));
  json.objects("layers", entry.layers,
               [](JsonWriter &json, const BundleEntry::Layer &layer) {
                 json.field("layer", layer.index);
                 json.list("weights", layer.weights);
               });
}

static void writeNotes(JsonWriter &json, const BundleNotes &notes) {
  if (notes.tp * notes.ep > 1) {
    json.field("tp", notes.tp);
    json.field("ep", notes.ep);
  }
  if (!notes.entries.empty())
    json.objects("entries", notes.entries, writeEntry);
  if (!notes.header.empty())
    json.field("header", notes.header);
}

/// What an engine for version 1 would get wrong.
static std::vector<StringRef> listRequirements(const Bundle &bundle) {
  bool hasDynamicShared = llvm::any_of(bundle.kernels, [](const auto &kernel) {
    return kernel.dynamicSharedBytes != 0;
  });
  bool hasTensorMaps = llvm::any_of(bundle.kernels, [](const auto &kernel) {
    return !kernel.tensorMaps.empty();
  });
  bool hasStates = llvm::any_of(bundle.buffers, [](const auto &buffer) {
    return buffer.kind == Bundle::Kind::State;
  });
  bool areNeeded[] = {hasDynamicShared,
                      bundle.batch.tokensPerPage != pageTokens,
                      bundle.batch.isRagged, hasTensorMaps, hasStates};
  std::vector<StringRef> names;
  for (auto [name, isNeeded] : llvm::zip_equal(bundleFeatures, areNeeded))
    if (isNeeded)
      names.push_back(name);
  return names;
}

void rlx::writeBundleJson(const Bundle &bundle, const BundleNotes &notes,
                          ArrayRef<std::string> irFiles,
                          llvm::raw_ostream &os) {
  auto writeLaunch = [&](JsonWriter &json, const Bundle::Launch &launch) {
    const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
    json.field("kernel", kernel.name);
    json.list("sites", launch.sites);
    json.field("layer", launch.layer);
    json.field("grid", toList(launch.grid));
    json.field("block", std::vector<int64_t>{kernel.threads, 1, 1});
    json.field("arguments", toList(launch.arguments));
    json.field("bytes", launch.bytes);
    json.field("flops", launch.flops);
    if (launch.isDependent)
      json.field("dependent", true);
    if (launch.ranks)
      json.field("ranks", launch.ranks);
    if (launch.call) {
      json.field("shape", toList(launch.call->shape));
      json.field("transposes_weight", launch.call->transposesWeight);
    }
  };
  std::vector<StringRef> requirements = listRequirements(bundle);
  writeDocument(os, requirements.empty() ? "rlx.bundle/1" : "rlx.bundle/2",
                [&](JsonWriter &json) {
                  if (!requirements.empty())
                    json.list("requires", requirements);
                  json.field("arch", bundle.arch);
                  json.field("mode", stringify(bundle.step.mode));
                  json.field("rows", bundle.step.rows);
                  json.field("sequences", bundle.step.sequences);
                  json.field("context", bundle.step.context);
                  json.field("page_tokens", bundle.batch.tokensPerPage);
                  json.field("scratch_bytes", bundle.scratchBytes);
                  json.objects("buffers", bundle.buffers, writeBuffer);
                  json.objects("kernels", bundle.kernels, writeKernel);
                  json.objects("launches", bundle.launches, writeLaunch);
                  json.field("results", toList(bundle.results));
                  writeNotes(json, notes);
                  if (!irFiles.empty())
                    json.list("ir_files", irFiles);
                });
}

void rlx::writeJson(const Bundle &bundle, llvm::raw_ostream &os) {
  writeBundleJson(bundle, /*notes=*/{}, /*irFiles=*/{}, os);
}
