//===- rlx-lsp-server.cpp - mlir-lsp-server, with RLX ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Support/Tool.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

extern "C" int rlxLspServerMain(int argc, char **argv) {
  rlx::startTool();
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  rlx::registerRlx(registry);
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? EXIT_FAILURE
                                                               : EXIT_SUCCESS;
}
