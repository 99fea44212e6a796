//===- LoadedBundle.h - A bundle that is ready to run ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_LOADEDBUNDLE_H
#define RLX_RUNTIME_LOADEDBUNDLE_H

#include "Rlx/Runtime/Bundle.h"
#include "Rlx/Runtime/OwnedResources.h"
#include "llvm/ADT/StringMap.h"

#include <memory>

namespace rlx {

/// Fails for a bundle with a library call or a collective, which no
/// accelerator can make.
Error checkRunnable(const Bundle &bundle);

/// The launches as calls, with a function for each kernel and a span for each
/// buffer.
std::vector<Accelerator::Call>
bindLaunches(const Bundle &bundle, ArrayRef<Accelerator::Function> functions,
             ArrayRef<Span> buffers);

/// The memory and the graph of a bundle, on an accelerator that outlives it.
class LoadedBundle {
public:
  /// `functions` has one entry for each kernel. `given` has, by name, the
  /// buffers that the caller owns, and may have more. The rest are allocated,
  /// and only constants are filled.
  static Expected<std::unique_ptr<LoadedBundle>>
  create(Accelerator &accelerator, const Bundle &bundle,
         ArrayRef<Accelerator::Function> functions,
         const llvm::StringMap<Span> &given);

  Span getBuffer(size_t index) const { return buffers[index]; }
  /// Starts the launches; a download waits for them.
  Error run() { return accelerator.replay(graph); }

private:
  explicit LoadedBundle(Accelerator &accelerator)
      : accelerator(accelerator), owned(accelerator) {}
  Expected<Span> place(const Bundle::Buffer &buffer, Span arena,
                       const llvm::StringMap<Span> &given);

  Accelerator &accelerator;
  OwnedResources owned;
  std::vector<Span> buffers;
  Accelerator::Graph graph{};
};

} // namespace rlx

#endif // RLX_RUNTIME_LOADEDBUNDLE_H
