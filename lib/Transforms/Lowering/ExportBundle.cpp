//===- ExportBundle.cpp - From launches of binaries to a bundle -----------===//
// SPDX-License-Identifier: Apache-2.0

#include "BundleFiles.h"
#include "Conversion/RlxToGpu/ExtractSites.h"
#include "Conversion/RlxToGpu/ToGpu.h"
#include "Kernels/KernelStages.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Catalog/Targets.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxGpu.h"
#include "Rlx/Runtime/Metadata.h"
#include "Runtime/Bundle/BundleJson.h"
#include "Runtime/Header/WriteHeader.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
namespace upstream = mlir::gpu;

namespace {
/// The entries of one of our attributes. A person may have edited it, so any
/// may be absent.
struct Facts {
  template <typename Attr>
  Attr get(StringRef key) const {
    return entries ? entries.getAs<Attr>(key) : nullptr;
  }
  std::string getText(StringRef key) const {
    auto text = get<StringAttr>(key);
    return text ? text.str() : "";
  }
  std::optional<int64_t> getInteger(StringRef key) const {
    auto number = get<IntegerAttr>(key);
    return number ? number.getValue().trySExtValue() : std::nullopt;
  }
  double getReal(StringRef key) const {
    auto number = get<FloatAttr>(key);
    return number ? number.getValueAsDouble() : 0;
  }
  std::vector<std::string> getTexts(StringRef key) const {
    std::vector<std::string> texts;
    if (auto list = get<ArrayAttr>(key))
      for (Attribute item : list)
        if (auto text = dyn_cast<StringAttr>(item))
          texts.push_back(text.str());
    return texts;
  }
  std::vector<Facts> getList(StringRef key) const {
    std::vector<Facts> items;
    if (auto list = get<ArrayAttr>(key))
      for (Attribute item : list)
        items.push_back({dyn_cast<DictionaryAttr>(item)});
    return items;
  }

  DictionaryAttr entries;
};

class Exporter {
public:
  Error readStep(FunctionOpInterface function);
  Error add(Operation *op);
  /// These follow the last op.
  void readNotes(FunctionOpInterface function);
  void addHeader(StringRef prefix);

  Bundle bundle;
  BundleNotes notes;
  TraceMetadata metadata;
  Files files;

private:
  Error addLaunch(upstream::LaunchFuncOp op);
  void addCall(CallOp op);
  /// Returns its index, and whether it is new.
  std::pair<size_t, bool> addKernel(StringRef name, Facts facts);
  Error finishLaunch(Operation *op, Bundle::Launch launch, ValueRange buffers);
  void describeEntry(BundleEntry &entry, Facts facts) const;

  TargetInfo target;
  SymbolTableCollection symbols;
  llvm::DenseMap<Value, size_t> bufferIndices;
  llvm::StringMap<size_t> kernelIndices;
  SmallVector<int64_t> launchEntries;
};
} // namespace

Error Exporter::readStep(FunctionOpInterface function) {
  Facts facts{function->getAttrOfType<DictionaryAttr>(stepMark)};
  if (facts.get<UnitAttr>("partial"))
    return inputError(
        function.getLoc(),
        "cannot make a bundle of a function that leaves ops to the host");
  const StringRef *mode = llvm::find(getModeNames(), facts.getText("mode"));
  auto getSize = [&](StringRef key) {
    return facts.getInteger(key).value_or(0);
  };
  bundle = {.arch = facts.getText("arch"),
            .step = {static_cast<Mode>(mode - getModeNames().begin()),
                     getSize("rows"), getSize("sequences"), getSize("context")},
            .batch = {getSize("page_tokens"),
                      facts.get<UnitAttr>("ragged") != nullptr}};
  if (mode == getModeNames().end() ||
      std::min({bundle.step.rows, bundle.step.sequences, bundle.step.context,
                bundle.batch.tokensPerPage}) < 1)
    return inputError(
        function.getLoc(),
        stepMark + " needs a mode, rows, sequences, context and page_tokens");
  metadata.step = bundle.step;
  metadata.fingerprint = facts.getText("fingerprint");
  return getTargetInfo({.arch = bundle.arch}).moveInto(target);
}

std::pair<size_t, bool> Exporter::addKernel(StringRef name, Facts facts) {
  auto [entry, isNew] = kernelIndices.try_emplace(name, bundle.kernels.size());
  if (isNew)
    bundle.kernels.push_back(
        {name.str(), "", facts.getText("family"), facts.getText("variant")});
  return {entry->second, isNew};
}

Error Exporter::finishLaunch(Operation *op, Bundle::Launch launch,
                             ValueRange buffers) {
  for (Value buffer : buffers) {
    if (!bufferIndices.contains(buffer))
      return inputError(
          op->getLoc(),
          "a launch in a bundle takes only results of rlx_gpu.buffer");
    launch.arguments.push_back(bufferIndices[buffer]);
  }
  Facts facts{op->getAttrOfType<DictionaryAttr>(launchMark)};
  launch.sites = facts.getTexts("sites");
  launch.layer = facts.getInteger("layer");
  launchEntries.push_back(facts.getInteger("entry").value_or(-1));
  launch.bytes = facts.getReal("bytes");
  launch.flops = facts.getReal("flops");

  const Bundle::Kernel &kernel = bundle.kernels[launch.kernel];
  SiteKey origin{facts.getText("origin")};
  metadata.launches.push_back(
      {{launch.sites.empty() ? std::vector{origin.name} : launch.sites,
        launch.layer, origin.getBlock().str(), spellPlace(op->getLoc())},
       kernel.file.empty() ? "" : kernel.name});
  bundle.launches.push_back(std::move(launch));
  return Error::success();
}

Error Exporter::addLaunch(upstream::LaunchFuncOp op) {
  auto binary = symbols.lookupNearestSymbolFrom<upstream::BinaryOp>(
      op, op.getKernelModuleName());
  std::optional<SmallVector<int64_t>> sizes = getConstantIntValues(
      getAsOpFoldResult(ValueRange{op.getGridSizeX(), op.getGridSizeY(),
                                   op.getGridSizeZ(), op.getBlockSizeX()}));
  StringRef name = op.getKernelName();
  if (!binary || !sizes || name.contains('/'))
    return inputError(
        op.getLoc(),
        "a launch in a bundle needs one of RLX's kernels, and a constant grid");

  auto object = cast<upstream::ObjectAttr>(binary.getObjects()[0]);
  Facts facts{object.getProperties()};
  auto [index, isNew] = addKernel(name, facts);
  if (Bundle::Kernel &kernel = bundle.kernels[index]; isNew) {
    kernel.file = (name + target.getExtension()).str();
    kernel.threads = sizes->back();
    kernel.sharedBytes = facts.getInteger("shared_bytes").value_or(0);
    kernel.dynamicSharedBytes = target.getDynamicShare(kernel.sharedBytes);
    kernel.tensorMaps = getTensorMaps(facts.get<ArrayAttr>("tensor_maps"));
    files.emplace_back(kernel.file, object.getObject().str());
    if (auto ir = facts.get<StringAttr>("llvm_ir"))
      files.emplace_back(kernel.name + ".ll", ir.str());
  }
  return finishLaunch(op,
                      {.kernel = index,
                       .grid = {(*sizes)[0], (*sizes)[1], (*sizes)[2]},
                       .isDependent = facts.get<UnitAttr>("starts_early") &&
                                      bundle.endsWithKernel()},
                      op.getKernelOperands());
}

void Exporter::addCall(CallOp op) {
  Bundle::Launch launch{
      addKernel(op.getName(), {op->getAttrOfType<DictionaryAttr>(kernelMark)})
          .first};
  bundle.kernels[launch.kernel].family = op.getFamily();
  if (ArrayRef<int64_t> sizes = op.getSizes(); sizes.size() == 1)
    launch.ranks = sizes[0];
  else
    launch.call = {{sizes[0], sizes[1], sizes[2]}, sizes[3] != 0};
  llvm::cantFail(finishLaunch(op, std::move(launch), op.getBuffers()));
}

Error Exporter::add(Operation *op) {
  if (auto launch = dyn_cast<upstream::LaunchFuncOp>(op))
    return addLaunch(launch);
  if (auto call = dyn_cast<CallOp>(op))
    addCall(call);
  if (auto results = dyn_cast<ResultsOp>(op))
    for (Value buffer : results.getBuffers())
      bundle.results.push_back(bufferIndices.at(buffer));
  if (auto buffer = dyn_cast<BufferOp>(op)) {
    bufferIndices[buffer] = bundle.buffers.size();
    const Bundle::Buffer &own = bundle.buffers.emplace_back(Bundle::Buffer{
        buffer.getName().str(), static_cast<Bundle::Kind>(buffer.getKind()),
        buffer.getFormat().str(), buffer.getShape(),
        static_cast<int64_t>(buffer.getBytes()),
        static_cast<int64_t>(buffer.getOffset().value_or(0)),
        buffer.getValues().value_or(ArrayRef<float>())});
    if (own.kind == Bundle::Kind::Scratch)
      bundle.scratchBytes =
          std::max(bundle.scratchBytes, own.offset + own.bytes);
  }
  return Error::success();
}

void Exporter::describeEntry(BundleEntry &entry, Facts facts) const {
  for (Facts layer : facts.getList("layers"))
    entry.layers.push_back(
        {layer.getInteger("layer").value_or(0), layer.getTexts("weights")});
  entry.name = facts.getText("name");
  llvm::SetVector<size_t> used;
  for (size_t launch : llvm::seq(entry.firstLaunch, entry.endLaunch))
    used.insert_range(bundle.launches[launch].arguments);
  for (Facts input : facts.getList("inputs")) {
    // A quantized input also has its scales.
    std::string name = input.getText("name");
    for (size_t index : used)
      if (StringRef rest = bundle.buffers[index].name;
          rest.consume_front(name) && (rest.empty() || rest.starts_with(".")))
        entry.inputs.push_back({index, input.getText("from")});
  }
  for (size_t index : bundle.results)
    if (used.contains(index) &&
        bundle.buffers[index].kind == Bundle::Kind::Output)
      entry.outputs.push_back(index);
}

void Exporter::readNotes(FunctionOpInterface function) {
  auto *dialect = function.getContext()->getLoadedDialect<RlxDialect>();
  if (auto sizes = dialect->getParallelismAttrHelper().getAttr(function))
    notes = {sizes.getTp(), sizes.getEp()};

  std::vector<Facts> described =
      Facts{function->getAttrDictionary()}.getList(entriesMark);
  for (auto [index, facts] : llvm::enumerate(described)) {
    auto isOwn = [&](int64_t entry) { return std::cmp_equal(entry, index); };
    auto *first = llvm::find_if(launchEntries, isOwn);
    auto *end = std::find_if_not(first, launchEntries.end(), isOwn);
    // Its ops may be views in this step.
    if (first == end)
      continue;
    BundleEntry &entry = notes.entries.emplace_back();
    entry.firstLaunch = first - launchEntries.begin();
    entry.endLaunch = end - launchEntries.begin();
    describeEntry(entry, facts);
    // Its caller may have just written the tables that it reads early.
    bundle.launches[entry.firstLaunch].isDependent = false;
  }
}

void Exporter::addHeader(StringRef prefix) {
  // Metal has no API in C.
  if (target.takesSource() || bundle.launches.empty())
    return;
  notes.header = headerFileName;
  llvm::raw_string_ostream os(files.emplace_back(notes.header, "").second);
  writeHeader(bundle, notes, target.backend, prefix, os);
}

Expected<ExportedBundle> rlx::exportBundle(FunctionOpInterface function,
                                           Files kernelIr, StringRef prefix) {
  if (function.isExternal() || function.front().getOps<ResultsOp>().empty())
    return inputError(function.getLoc(),
                      "cannot make a bundle once the buffers are lowered; give "
                      "--rlx-lower a stop-after");
  Exporter exporter;
  if (Error error = exporter.readStep(function))
    return error;
  for (Operation &op : function.front())
    if (Error error = exporter.add(&op))
      return error;
  exporter.readNotes(function);
  exporter.addHeader(prefix);

  Files files;
  llvm::raw_string_ostream os(files.emplace_back("metadata.json", "").second);
  writeJson(exporter.metadata, os);
  llvm::move(kernelIr, std::back_inserter(files));
  llvm::move(exporter.files, std::back_inserter(files));
  addListing(exporter.bundle, exporter.notes, files);
  return ExportedBundle{std::move(exporter.bundle), std::move(files)};
}
