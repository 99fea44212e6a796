//===- CandidateRunner.cpp - The candidates of one shape, on a device -----===//
// SPDX-License-Identifier: Apache-2.0

#include "CandidateRunner.h"

#include "Rlx/Runtime/BundleReader.h"
#include "Rlx/Runtime/LoadedBundle.h"
#include "Rlx/Support/Error.h"
#include "SampleData.h"

#include <cmath>

using namespace rlx;

/// From one copy of a buffer to the next.
static int64_t getStride(int64_t bytes) { return llvm::alignTo(bytes, 256); }

CandidateRunner::CandidateRunner(Accelerator &accelerator,
                                 const TuningPlan::Shape &shape, StringRef root)
    : accelerator(accelerator), owned(accelerator), shape(shape), root(root) {
  constexpr double mostRuns = 4096;
  // Device events resolve about half a microsecond.
  constexpr double shortestSampleUs = 500;
  double cacheBytes = accelerator.getHardware()->cacheBytes;
  copies = std::clamp(std::ceil(4 * cacheBytes / shape.bytes), 1.0, mostRuns);
  double laps = std::min(shortestSampleUs / shape.floorUs, mostRuns) / copies;
  runs = copies * std::max<int64_t>(laps, 1);
}

Expected<Span> CandidateRunner::findCopies(const Bundle &bundle, size_t index) {
  const Bundle::Buffer &buffer = bundle.buffers[index];
  if (auto known = shared.find(buffer.name); known != shared.end()) {
    if (known->second.bytes != buffer.bytes)
      return llvm::createStringError("the candidates differ in the size of " +
                                     buffer.name);
    return known->second;
  }
  int64_t stride = getStride(buffer.bytes);
  Expected<Span> all = owned.allocate(copies * stride);
  if (!all)
    return all;
  Span first = shared[buffer.name] = all->slice(0, buffer.bytes);
  if (buffer.kind == Bundle::Kind::Output)
    return first;

  std::vector<char> bytes;
  if (buffer.kind == Bundle::Kind::Constant)
    llvm::append_range(
        bytes, ArrayRef(reinterpret_cast<const char *>(buffer.values.data()),
                        buffer.bytes));
  else if (Error error = drawBuffer(bundle, index).moveInto(bytes))
    return error;
  for (int64_t copy = 0; copy < copies; ++copy)
    if (Error error =
            accelerator.upload(all->slice(copy * stride, buffer.bytes), bytes))
      return error;
  return first;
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
    bool isScratch = buffer.kind == Bundle::Kind::Scratch;
    Expected<Span> first =
        isScratch ? candidate.arena.slice(buffer.offset, buffer.bytes)
                  : findCopies(bundle, index);
    if (!first)
      return first.takeError();
    int64_t stride = isScratch ? 0 : getStride(buffer.bytes);
    for (auto [copy, spans] : llvm::enumerate(candidate.buffers))
      spans.push_back(first->slice(copy * stride, buffer.bytes));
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
  if (auto known = candidates.find(variant); known != candidates.end())
    return known->second;
  std::string folder = root + "/" + shape.folders.find(variant)->second;
  Candidate candidate{};
  const Bundle &bundle = candidate.bundle;
  if (Error error = readBundle(folder).moveInto(candidate.bundle))
    return error;
  if (bundle.results.size() != 1 ||
      bundle.buffers[bundle.results.front()].kind != Bundle::Kind::Output)
    return inputError(folder, "a candidate must have one result, an output");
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

Expected<std::vector<char>>
CandidateRunner::computeResult(const Candidate &candidate) {
  Span result = candidate.buffers.front()[candidate.bundle.results.front()];
  // NaNs in every format, so that nobody passes with another's result.
  for (Span span : {result, candidate.arena})
    if (span.bytes)
      if (Error error =
              accelerator.upload(span, std::vector<char>(span.bytes, '\xff')))
        return error;
  if (Error error = accelerator.replay(candidate.once))
    return error;
  std::vector<char> bytes(result.bytes);
  if (Error error = accelerator.download(result, bytes))
    return error;
  return bytes;
}

Expected<double> CandidateRunner::measureError(StringRef variant) {
  if (expected.empty()) {
    Expected<Candidate &> reference = load(shape.referenceVariant);
    if (!reference)
      return reference.takeError();
    if (Error error = computeResult(*reference).moveInto(expected))
      return error;
  }
  Expected<Candidate &> candidate = load(variant);
  if (!candidate)
    return candidate.takeError();
  Expected<std::vector<char>> actual = computeResult(*candidate);
  if (!actual)
    return actual.takeError();
  if (actual->size() != expected.size())
    return NAN;
  const Bundle &bundle = candidate->bundle;
  return compareBuffers(bundle.buffers[bundle.results.front()].type, *actual,
                        expected);
}

Expected<double> CandidateRunner::sample(StringRef variant) {
  Expected<Candidate &> candidate = load(variant);
  if (!candidate)
    return candidate.takeError();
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
