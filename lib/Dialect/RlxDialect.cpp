//===- RlxDialect.cpp - The rlx dialect and its version -------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxDialect.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace rlx;

#include "Rlx/Dialect/RlxDialect.cpp.inc"

static LogicalResult verifyVersion(function_ref<InFlightDiagnostic()> emitError,
                                   uint64_t version) {
  if (version >= 1 && version <= RlxDialect::currentVersion)
    return success();
  return emitError() << "this IR has rlx version " << version
                     << ", but this build reads versions up to "
                     << RlxDialect::currentVersion;
}

namespace {
struct RlxBytecodeInterface : BytecodeDialectInterface {
  explicit RlxBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(RlxDialect::currentVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)) ||
        failed(verifyVersion([&] { return reader.emitError(); }, version)))
      return nullptr;
    return std::make_unique<DialectVersion>();
  }
};

struct RlxInlinerInterface : DialectInlinerInterface {
  explicit RlxInlinerInterface(Dialect *dialect)
      : DialectInlinerInterface(dialect) {}

  bool isLegalToInline(Operation *, Region *, bool,
                       IRMapping &) const override {
    return true;
  }
};
} // namespace

void RlxDialect::initialize() {
  registerAttributes();
  registerTypes();
  registerOps();
  addInterfaces<RlxBytecodeInterface, RlxInlinerInterface>();
}

LogicalResult RlxDialect::verifyOperationAttribute(Operation *op,
                                                   NamedAttribute attribute) {
  StringAttr name = attribute.getName();
  Attribute value = attribute.getValue();
  auto emitError = [&] { return op->emitError() << name << ": "; };

  if (name == getVersionAttrHelper().getName()) {
    auto version = dyn_cast<IntegerAttr>(value);
    if (!version)
      return emitError() << "expected an integer";
    return verifyVersion(emitError, version.getValue().getLimitedValue());
  }
  if (name == getModelAttrHelper().getName())
    return isa<ModelAttr>(value) ? success()
                                 : emitError() << "expected #rlx.model";
  if (name == getParallelismAttrHelper().getName())
    return isa<ParallelismAttr>(value)
               ? success()
               : emitError() << "expected #rlx.parallelism";
  if (name == getRouteAttrHelper().getName())
    return isa<RouteAttr>(value) ? success()
                                 : emitError() << "expected #rlx.route";
  if (name == getDraftOfAttrHelper().getName()) {
    auto symbol = dyn_cast<FlatSymbolRefAttr>(value);
    auto drafted =
        symbol ? SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(
                     op, symbol)
               : nullptr;
    if (!drafted || drafted == op)
      return emitError() << "expected the name of another function";
    return success();
  }
  return emitError() << "unknown attribute; choose from: rlx.draft_of, "
                        "rlx.model, rlx.parallelism, rlx.route, rlx.version";
}
