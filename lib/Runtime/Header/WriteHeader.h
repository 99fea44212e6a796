//===- WriteHeader.h - The C header of a bundle ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_RUNTIME_HEADER_WRITEHEADER_H
#define RLX_LIB_RUNTIME_HEADER_WRITEHEADER_H

#include "Rlx/Dispatch/TargetInfo.h"
#include "Rlx/Runtime/Bundle.h"
#include "Runtime/Bundle/BundleNotes.h"

namespace rlx {

inline constexpr StringRef headerFileName = "bundle.h";

/// The letters and digits of `text`, with an underscore for each gap. It starts
/// with a letter, unless it is empty.
std::string makeIdentifier(StringRef text);

/// Writes a header with a function to load the bundle, and one to launch each
/// entry. Its names start with `prefix`. The bundle must have launches, and the
/// back end be CUDA or ROCm.
void writeHeader(const Bundle &bundle, const BundleNotes &notes,
                 Backend backend, StringRef prefix, llvm::raw_ostream &os);

} // namespace rlx

#endif // RLX_LIB_RUNTIME_HEADER_WRITEHEADER_H
