//===- BundleReader.h - Reading a bundle's folder -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_RUNTIME_BUNDLEREADER_H
#define RLX_RUNTIME_BUNDLEREADER_H

#include "Rlx/Runtime/Accelerator.h"
#include "Rlx/Runtime/Bundle.h"

namespace rlx {

/// Reads `bundle.json`. Every index and every range of scratch in the result is
/// in bounds.
Expected<Bundle> readBundle(StringRef folder);

/// A function for each kernel, from its file of text.
Expected<std::vector<Accelerator::Function>>
loadKernels(Accelerator &accelerator, const Bundle &bundle, StringRef folder);

} // namespace rlx

#endif // RLX_RUNTIME_BUNDLEREADER_H
