//===- OwnedResources.h - Memory and graphs that go together --------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_OWNEDRESOURCES_H
#define RLX_RUNTIME_OWNEDRESOURCES_H

#include "Rlx/Runtime/Accelerator.h"

namespace rlx {

/// Releases what was made through it. The accelerator outlives it.
class OwnedResources {
public:
  explicit OwnedResources(Accelerator &accelerator)
      : accelerator(accelerator) {}
  OwnedResources(const OwnedResources &) = delete;
  ~OwnedResources();

  Expected<Span> allocate(int64_t bytes);
  Expected<Accelerator::Graph> record(ArrayRef<Accelerator::Call> calls);

private:
  Accelerator &accelerator;
  std::vector<Span> memory;
  std::vector<Accelerator::Graph> graphs;
};

} // namespace rlx

#endif // RLX_RUNTIME_OWNEDRESOURCES_H
