//===- LibraryOption.h - The option `library` -----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_TRANSFORMS_OPTIONS_LIBRARYOPTION_H
#define RLX_LIB_TRANSFORMS_OPTIONS_LIBRARYOPTION_H

#include "Rlx/Catalog/Device.h"
#include "Rlx/Catalog/Library.h"
#include "Transforms/Reports/ReportOutput.h"

namespace rlx {

using SharedLibrary = std::shared_ptr<const Library>;

/// The library that the option names, or else the device's. With a
/// `sourceRoot`, its citations are checked.
Expected<SharedLibrary> loadChosenLibrary(StringRef option,
                                          const Device &device,
                                          mlir::MLIRContext *context,
                                          ReportOutput &out,
                                          StringRef sourceRoot = {});

} // namespace rlx

#endif // RLX_LIB_TRANSFORMS_OPTIONS_LIBRARYOPTION_H
