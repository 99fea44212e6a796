//===- CandidateRunner.cpp - The candidates of one shape, on a device -----===//
// SPDX-License-Identifier: Apache-2.0

#include "CandidateRunner.h"

#include "Rlx/Runtime/BundleReader.h"
#include "Rlx/Runtime/LoadedBundle.h"
#include "Rlx/Support/Error.h"
#include "SampleData.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>

using namespace rlx;

static constexpr double mostRuns = 4096;

/// How many copies of `bytes` push each other out of the cache.
static int64_t countCopies(const Accelerator &accelerator, double bytes) {
  double cacheBytes = accelerator.getHardware()->cacheBytes;
  return std::clamp(std::ceil(4 * cacheBytes / std::max(bytes, 1.0)), 1.0,
                    mostRuns);
}

CandidateRunner::CandidateRunner(Accelerator &accelerator,
                                 const TuningPlan::Shape &shape, StringRef root,
                                 Watcher watcher)
    : accelerator(accelerator), owned(accelerator), shape(shape), root(root),
      watcher(std::move(watcher)),
      copies(countCopies(accelerator, shape.bytes)) {
  // Device events resolve about half a microsecond.
  constexpr double shortestSampleUs = 500;
  double laps = std::min(shortestSampleUs / shape.floorUs, mostRuns) / copies;
  runs = copies * std::max<int64_t>(laps, 1);
}

Error CandidateRunner::fill(ArrayRef<Span> spans, const Bundle &bundle,
                            size_t index) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  bool hasIndices = buffer.type == "i32";
  std::vector<char> bytes;
  if (buffer.kind == Bundle::Kind::Constant)
    llvm::append_range(
        bytes, ArrayRef(reinterpret_cast<const char *>(buffer.values.data()),
                        buffer.bytes));
  else if (!hasIndices)
    if (Error error = drawValues(bundle, index).moveInto(bytes))
      return error;
  for (auto [copy, span] : llvm::enumerate(spans)) {
    if (hasIndices)
      if (Error error = drawIndices(bundle, index, shape, copy).moveInto(bytes))
        return error;
    if (Error error = accelerator.upload(span, bytes))
      return error;
  }
  return Error::success();
}

Expected<ArrayRef<Span>> CandidateRunner::findCopies(const Bundle &bundle,
                                                     size_t index) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  if (auto known = shared.find(buffer.name); known != shared.end()) {
    if (known->second.front().bytes != buffer.bytes)
      return llvm::createStringError("the candidates differ in the size of " +
                                     buffer.name);
    return known->second;
  }
  // Experts and tables need fewer, since each run reads another part of them.
  int64_t count = std::min(copies, countCopies(accelerator, buffer.bytes));
  int64_t stride = llvm::alignTo(buffer.bytes, 256);
  Expected<Span> all = owned.allocate(count * stride);
  if (!all)
    return all.takeError();
  std::vector<Span> spans;
  for (int64_t copy : llvm::seq(count))
    spans.push_back(all->slice(copy * stride, buffer.bytes));
  if (buffer.kind != Bundle::Kind::Output)
    if (Error error = fill(spans, bundle, index))
      return error;
  return shared[buffer.name] = std::move(spans);
}

Error CandidateRunner::place(Candidate &candidate) {
  const Bundle &bundle = candidate.bundle;
  if (bundle.scratchBytes)
    if (Error error =
            owned.allocate(bundle.scratchBytes).moveInto(candidate.arena))
      return error;
  candidate.buffers.resize(copies);
  for (auto [index, buffer] : llvm::enumerate(bundle.buffers)) {
    // Scratch stays in the cache in a real step too.
    Span scratch = candidate.arena.slice(buffer.offset, buffer.bytes);
    ArrayRef<Span> own = scratch;
    if (buffer.kind != Bundle::Kind::Scratch)
      if (Error error = findCopies(bundle, index).moveInto(own))
        return error;
    for (auto [copy, spans] : llvm::enumerate(candidate.buffers))
      spans.push_back(own[copy % own.size()]);
  }
  return Error::success();
}

Expected<Accelerator::Graph>
CandidateRunner::record(const Candidate &candidate,
                        ArrayRef<Accelerator::Function> functions,
                        int64_t count) {
  std::vector<Accelerator::Call> calls;
  for (int64_t run = 0; run < count; ++run)
    llvm::append_range(calls, bindLaunches(candidate.bundle, functions,
                                           candidate.buffers[run % copies]));
  return owned.record(calls);
}

Expected<CandidateRunner::Candidate &>
CandidateRunner::load(StringRef variant) {
  watcher(variant, TuningPhase::Preparing);
  if (auto known = candidates.find(variant); known != candidates.end())
    return known->second;
  std::string folder = root + "/" + shape.folders.find(variant)->second;
  Candidate candidate{};
  const Bundle &bundle = candidate.bundle;
  if (Error error = readBundle(folder).moveInto(candidate.bundle))
    return error;
  if (bundle.results.empty())
    return inputError(folder, "a candidate must have a result");
  auto functions = loadKernels(accelerator, bundle, folder);
  if (!functions)
    return functions.takeError();
  if (Error error = place(candidate))
    return error;
  if (Error error = record(candidate, *functions, 1).moveInto(candidate.once))
    return error;
  if (Error error =
          record(candidate, *functions, runs).moveInto(candidate.many))
    return error;
  return candidates[variant] = std::move(candidate);
}

Expected<Results> CandidateRunner::computeResults(StringRef variant) {
  Expected<Candidate &> candidate = load(variant);
  if (!candidate)
    return candidate.takeError();
  const Bundle &bundle = candidate->bundle;
  ArrayRef<Span> buffers = candidate->buffers.front();

  // Nobody may pass with another's results. These bytes are NaNs in every float
  // format, but a KV cache is written only in part.
  SmallVector<std::pair<Span, char>> cleared{{candidate->arena, '\xff'}};
  for (size_t index : bundle.results)
    if (Bundle::Kind kind = bundle.buffers[index].kind;
        kind == Bundle::Kind::Output || kind == Bundle::Kind::Cache)
      cleared.emplace_back(buffers[index],
                           kind == Bundle::Kind::Cache ? '\0' : '\xff');
  // Each run advances a state, so all must start from the same again.
  for (size_t index : bundle.results)
    if (bundle.buffers[index].kind == Bundle::Kind::State)
      if (Error error = fill(buffers[index], bundle, index))
        return error;
  for (auto [span, byte] : cleared)
    if (span.bytes)
      if (Error error =
              accelerator.upload(span, std::vector<char>(span.bytes, byte)))
        return error;

  watcher(variant, TuningPhase::Running);
  if (Error error = accelerator.replay(candidate->once))
    return error;
  Results results;
  for (size_t index : bundle.results)
    if (Error error = accelerator.download(
            buffers[index], results.emplace_back(buffers[index].bytes)))
      return error;
  watcher(variant, TuningPhase::Preparing);
  return results;
}

Expected<double> CandidateRunner::measureError(StringRef variant) {
  if (expected.empty())
    if (Error error = computeResults(shape.referenceVariant).moveInto(expected))
      return error;
  Expected<Results> actual = computeResults(variant);
  if (!actual)
    return actual.takeError();
  return compareResults(candidates.at(variant).bundle, *actual, expected);
}

Expected<double> CandidateRunner::sample(StringRef variant) {
  Expected<Candidate &> candidate = load(variant);
  if (!candidate)
    return candidate.takeError();
  watcher(variant, TuningPhase::Running);
  // With the device busy, the host's launch of the graph is not in the time.
  if (Error error = accelerator.replay(candidate->many))
    return error;
  Expected<double> totalUs = accelerator.time(candidate->many);
  if (!totalUs)
    return totalUs;
  if (!(*totalUs > 0))
    return llvm::createStringError("the device's clock did not advance");
  return *totalUs / runs;
}
