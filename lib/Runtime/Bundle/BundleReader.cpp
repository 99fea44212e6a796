//===- BundleReader.cpp - Reading a bundle's folder -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/BundleReader.h"

#include "BundleJson.h"
#include "Rlx/Runtime/LoadedBundle.h"
#include "Runtime/Fields.h"
#include "llvm/ADT/DenseSet.h"

using namespace rlx;

static std::array<int64_t, 3> readTriple(const Field &field, int64_t min,
                                         int64_t max) {
  std::array<int64_t, 3> triple{};
  if (field.items().size() != triple.size())
    field.expected("three integers");
  for (auto [number, item] : llvm::zip(triple, field.items()))
    number = item.integer(min, max);
  return triple;
}

static Bundle::Buffer readBuffer(const Field &field, int64_t scratchBytes) {
  Bundle::Buffer buffer{
      .name = field["name"].text().str(),
      .kind = static_cast<Bundle::Kind>(field["kind"].choice(bufferKindNames)),
      .type = field["type"].text().str(),
      .bytes = field["bytes"].integer(0, limits::bufferBytes)};
  for (const Field &size : readList(field["shape"]))
    buffer.shape.push_back(size.integer(0, limits::bufferBytes));
  if (buffer.kind == Bundle::Kind::Scratch) {
    buffer.offset = field["offset"].integer(0, limits::bufferBytes);
    if (buffer.offset + buffer.bytes > scratchBytes)
      field["offset"].fail("the buffer ends beyond scratch_bytes");
  }
  if (buffer.kind == Bundle::Kind::Constant) {
    for (const Field &value : field["values"].items())
      buffer.values.push_back(static_cast<float>(value.number()));
    if (std::cmp_not_equal(buffer.values.size() * sizeof(float), buffer.bytes))
      field["values"].expected("a number for every four bytes");
  }
  return buffer;
}

static TensorMap readTensorMap(const Field &field) {
  TensorMap map{field["argument"].integer(0, INT32_MAX),
                field["element_bytes"].integer(1, 2),
                field["columns"].integer(1, INT32_MAX),
                field["box_rows"].integer(1, 256),
                field["box_columns"].integer(1, 128)};
  if (field["swizzle_bytes"].integer(0, 128) != map.getSwizzleBytes())
    field["swizzle_bytes"].expected(
        "the bytes of a row of the box, or 0 if it has 16");
  return map;
}

static Bundle::Kernel readKernel(const Field &field) {
  std::vector<TensorMap> maps;
  for (const Field &map : field["tensor_maps"].items())
    maps.push_back(readTensorMap(map));
  return {.name = field["name"].text().str(),
          .file = field["file"] ? readRelativePath(field["file"]) : "",
          .family = field["family"].text().str(),
          .variant = field["variant"].textOr("").str(),
          .sharedBytes = field["shared_bytes"].integer(0, INT32_MAX),
          .dynamicSharedBytes =
              field["dynamic_shared_bytes"]
                  ? field["dynamic_shared_bytes"].integer(0, INT32_MAX)
                  : 0,
          .tensorMaps = std::move(maps)};
}

static std::vector<size_t> readBufferIndices(const Field &field,
                                             const Bundle &bundle) {
  std::vector<size_t> indices;
  for (const Field &index : readList(field))
    indices.push_back(index.integer(0, std::ssize(bundle.buffers) - 1));
  return indices;
}

/// Also gives the kernel its threads.
static Bundle::Launch readLaunch(const Field &field, Bundle &bundle) {
  auto kernel = llvm::find_if(bundle.kernels, [&](const Bundle::Kernel &own) {
    return own.name == field["kernel"].text();
  });
  if (kernel == bundle.kernels.end()) {
    field["kernel"].expected("the name of one of the kernels");
    return {};
  }
  // A call of a library has neither blocks nor threads.
  int64_t least = kernel->file.empty() ? 0 : 1;
  auto [threads, y, z] = readTriple(field["block"], least, 1024);
  if (y != 1 || z != 1 || (kernel->threads && kernel->threads != threads))
    field["block"].expected(
        "[threads, 1, 1], alike in all launches of a kernel");
  kernel->threads = threads;

  Bundle::Launch launch{
      .kernel = static_cast<size_t>(kernel - bundle.kernels.begin()),
      .grid = readTriple(field["grid"], least, INT32_MAX),
      .arguments = readBufferIndices(field["arguments"], bundle),
      .bytes = field["bytes"].number(),
      .flops = field["flops"].number()};
  launch.sites = readTexts(readList(field["sites"]));
  for (const TensorMap &map : kernel->tensorMaps)
    if (map.argument >= std::ssize(launch.arguments))
      field["arguments"].expected("a buffer for each tensor map of the kernel");
  launch.isDependent = field["dependent"] && field["dependent"].boolean();
  if (field["layer"])
    launch.layer = field["layer"].integer(0, INT32_MAX);
  if (field["ranks"])
    launch.ranks = field["ranks"].integer(1, limits::ranks);
  if (field["shape"])
    launch.call = {readTriple(field["shape"], 1, limits::dimension),
                   field["transposes_weight"].boolean()};
  return launch;
}

static Bundle readRoot(const Field &root) {
  Bundle bundle{root["arch"].text().str(), readStep(root),
                root["scratch_bytes"].integer(0, limits::bufferBytes)};
  if (bundle.step.rows % bundle.step.sequences != 0)
    root["sequences"].expected("a divisor of 'rows'");
  llvm::SmallDenseSet<StringRef> required;
  for (const Field &feature : root["requires"].items())
    required.insert(bundleFeatures[feature.choice(bundleFeatures)]);
  bundle.batch = {required.contains("page_tokens")
                      ? root["page_tokens"].integer(1, mostPageTokens)
                      : root["page_tokens"].integer(pageTokens, pageTokens),
                  required.contains("ragged_batch")};
  for (const Field &buffer : readList(root["buffers"]))
    bundle.buffers.push_back(readBuffer(buffer, bundle.scratchBytes));
  for (const Field &kernel : readList(root["kernels"]))
    bundle.kernels.push_back(readKernel(kernel));
  for (const Field &launch : readList(root["launches"]))
    bundle.launches.push_back(readLaunch(launch, bundle));
  bundle.results = readBufferIndices(root["results"], bundle);
  return bundle;
}

Expected<Bundle> rlx::readBundle(StringRef folder) {
  return readVersioned((folder + "/bundle.json").str(),
                       {"rlx.bundle/1", "rlx.bundle/2"}, readRoot);
}

Expected<std::vector<Accelerator::Function>>
rlx::loadKernels(Accelerator &accelerator, const Bundle &bundle,
                 StringRef folder) {
  if (Error error = checkRunnable(bundle))
    return error;
  std::vector<Accelerator::Function> functions;
  for (const Bundle::Kernel &kernel : bundle.kernels) {
    Expected<TextFile> file = readTextFile((folder + "/" + kernel.file).str());
    if (!file)
      return file.takeError();
    if (Error error = accelerator.load(kernel.name, file->text)
                          .moveInto(functions.emplace_back()))
      return error;
  }
  return functions;
}
