//===- AcmePlugin.cpp - The dialect, for another tool ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Acme.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "acme", "1",
          [](mlir::DialectRegistry *registry) {
            registry->insert<acme::AcmeDialect>();
          }};
}
