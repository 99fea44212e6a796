//===- BundleJson.h - Writing bundle.json ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_BUNDLE_BUNDLEJSON_H
#define RLX_LIB_RUNTIME_BUNDLE_BUNDLEJSON_H

#include "BundleNotes.h"
#include "Rlx/Runtime/Bundle.h"

namespace rlx {

/// Those that a bundle may require, and that this build has.
inline constexpr StringRef bundleFeatures[] = {"dynamic_shared", "page_tokens",
                                               "ragged_batch", "tensor_maps",
                                               "state_slots"};

/// The most tokens in a page.
inline constexpr int64_t mostPageTokens = 65536;

/// As `writeJson`, with the notes and the files of IR beside the kernels.
void writeBundleJson(const Bundle &bundle, const BundleNotes &notes,
                     ArrayRef<std::string> irFiles, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_BUNDLE_BUNDLEJSON_H
