//===- RlxAttributes.cpp - Attributes of the rlx dialect ------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxAttributes.h"

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Support/Limits.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace rlx;

static ParseResult parseParts(AsmParser &parser, SmallVector<PartAttr> &parts) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseCustomAttributeWithFallback(parts.emplace_back());
  });
}

static void printParts(AsmPrinter &printer, ArrayRef<PartAttr> parts) {
  printer << '[';
  printer.printStrippedAttrOrType(parts);
  printer << ']';
}

#include "Rlx/Dialect/RlxEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "Rlx/Dialect/RlxAttributes.cpp.inc"

void RlxDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "Rlx/Dialect/RlxAttributes.cpp.inc"
      >();
}

LogicalResult SiteAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringAttr name, std::optional<int64_t> layer) {
  if (name.empty())
    return emitError() << "a site needs a name";
  if (layer.value_or(0) < 0)
    return emitError() << "layer " << layer.value_or(0) << " is negative";
  return success();
}

LogicalResult PartAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               StringAttr, int64_t count, int64_t size,
                               Remainder) {
  if (std::min(count, size) < 1 || std::max(count, size) > limits::context)
    return emitError() << "expected a count and a size from 1 to "
                       << limits::context;
  return success();
}

LogicalResult ModelAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                StringAttr, StringAttr, DictionaryAttr dims,
                                ArrayAttr assumptions, ArrayAttr warnings) {
  for (NamedAttribute dim : dims ? dims.getValue() : ArrayRef<NamedAttribute>())
    if (auto size = dyn_cast<IntegerAttr>(dim.getValue());
        !size || !size.getType().isSignlessInteger(64))
      return emitError() << "dim " << dim.getName() << " is not an i64";
  for (ArrayAttr texts : {assumptions, warnings})
    if (texts && !llvm::all_of(texts, llvm::IsaPred<StringAttr>))
      return emitError() << "assumptions and warnings must be strings";
  return success();
}

LogicalResult QuestionAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   QuestionKind, StringAttr, StringAttr,
                                   StringAttr, ArrayAttr sites,
                                   DenseI64ArrayAttr) {
  if (sites && !llvm::all_of(sites, llvm::IsaPred<StringAttr>))
    return emitError() << "the sites of a question must be strings";
  return success();
}

static LogicalResult verifySize(function_ref<InFlightDiagnostic()> emitError,
                                std::optional<int64_t> size) {
  if (size.value_or(0) < 0)
    return emitError() << "the size " << *size << " is negative";
  return success();
}

LogicalResult
StoredSizeAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                       std::optional<int64_t> parameters,
                       std::optional<int64_t> bytes) {
  return success(succeeded(verifySize(emitError, parameters)) &&
                 succeeded(verifySize(emitError, bytes)));
}

LogicalResult TowerAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                StringAttr, std::optional<int64_t> bytes) {
  return verifySize(emitError, bytes);
}
