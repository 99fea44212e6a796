//===- RlxOps.cpp - Generated op definitions ------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

/// The site `attn.q` of layer 3 gives `%l3_attn_q`.
static void nameResultsBySite(Operation *op, OpAsmSetValueNameFn setName) {
  SiteAttr site = getSite(op);
  if (!site || op->getNumResults() == 0)
    return;
  std::string name = site.getName().str();
  llvm::replace(name, '.', '_');
  if (std::optional<int64_t> layer = site.getLayer())
    name = llvm::formatv("l{0}_{1}", *layer, name);
  setName(op->getResult(0), name);
}

#define GET_OP_CLASSES
#include "Rlx/Dialect/RlxOps.cpp.inc"

void RlxDialect::registerOps() {
  addOperations<
#define GET_OP_LIST
#include "Rlx/Dialect/RlxOps.cpp.inc"
      >();
}
