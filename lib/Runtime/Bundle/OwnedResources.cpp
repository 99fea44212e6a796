//===- OwnedResources.cpp - Memory and graphs that go together ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Runtime/OwnedResources.h"

using namespace rlx;

// A release fails only after a fault, which a run or a download has reported.
OwnedResources::~OwnedResources() {
  for (Accelerator::Graph graph : graphs)
    consumeError(accelerator.release(graph));
  for (Span span : memory)
    consumeError(accelerator.release(span));
}

Expected<Span> OwnedResources::allocate(int64_t bytes) {
  Expected<Span> span = accelerator.allocate(bytes);
  if (span)
    memory.push_back(*span);
  return span;
}

Expected<Accelerator::Graph>
OwnedResources::record(ArrayRef<Accelerator::Call> calls) {
  Expected<Accelerator::Graph> graph = accelerator.record(calls);
  if (graph)
    graphs.push_back(*graph);
  return graph;
}
