//===- acme-opt.cpp - A tool that links RLX -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Acme.h"
#include "Rlx/Transforms/Passes.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<acme::AcmeDialect>();
  rlx::registerRlx(registry);
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "The Acme compiler\n", registry));
}
