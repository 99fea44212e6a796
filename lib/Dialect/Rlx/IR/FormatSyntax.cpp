//===- FormatSyntax.cpp - Number formats in IR text -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/FormatSyntax.h"

#include "Rlx/Support/Error.h"

using namespace mlir;
using namespace rlx;

// In the order of `Scaling`, after `None`.
static constexpr StringRef scalingNames[] = {"tensor", "channel", "token",
                                             "group", "block"};

static ParseResult parseChoice(AsmParser &parser, StringRef what,
                               ArrayRef<StringRef> names, size_t &index) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  index = llvm::find(names, name) - names.begin();
  if (index == names.size())
    return parser.emitError(loc, unknownName(what, name, names));
  return success();
}

static ParseResult parseScaling(AsmParser &parser, NumberFormat &format) {
  size_t index = 0;
  if (parseChoice(parser, "scaling", scalingNames, index))
    return failure();
  format.scaling = static_cast<Scaling>(index + 1);
  if (format.scaling == Scaling::Group)
    return failure(parser.parseEqual() ||
                   parser.parseInteger(format.tileColumns));
  if (format.scaling != Scaling::Block)
    return success();

  SmallVector<int64_t> tile;
  if (parser.parseEqual() ||
      parser.parseDimensionList(tile, /*allowDynamic=*/false,
                                /*withTrailingX=*/false))
    return failure();
  if (tile.size() != 2)
    return parser.emitError(parser.getCurrentLocation(),
                            "expected a block of rows x columns");
  format.tileRows = tile[0];
  format.tileColumns = tile[1];
  return success();
}

static ParseResult parseStorageDetail(AsmParser &parser, NumberFormat &format) {
  size_t index = 0;
  if (parseChoice(parser, "key", {"scale", "zero"}, index) ||
      parser.parseEqual())
    return failure();
  if (index == 1) {
    if (parseChoice(parser, "zero point", getZeroPointNames(), index))
      return failure();
    format.zeroPoint = static_cast<ZeroPoint>(index);
    return success();
  }
  static constexpr StringRef scales[] = {"f32", "f16",  "bf16",
                                         "fp8", "e8m0", "int8"};
  if (parseChoice(parser, "scale type", scales, index))
    return failure();
  format.scale = parseElement(scales[index]);
  return success();
}

ParseResult rlx::parseFormat(AsmParser &parser, NumberFormat &format) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  if (Error error = NumberFormat::parse(name).moveInto(format))
    return parser.emitError(loc, toString(std::move(error)));

  if (succeeded(parser.parseOptionalLess())) {
    if (parseScaling(parser, format))
      return failure();
    while (succeeded(parser.parseOptionalComma()))
      if (parseStorageDetail(parser, format))
        return failure();
    if (parser.parseGreater())
      return failure();
  }
  if (Error error = format.verify())
    return parser.emitError(loc, toString(std::move(error)));
  return success();
}

void rlx::printFormat(AsmPrinter &printer, const NumberFormat &format) {
  printer << stringify(format.element);
  if (format.scaling == Scaling::None)
    return;
  printer << '<' << scalingNames[static_cast<size_t>(format.scaling) - 1];
  if (format.scaling == Scaling::Group)
    printer << " = " << format.tileColumns;
  if (format.scaling == Scaling::Block)
    printer << " = " << format.tileRows << 'x' << format.tileColumns;
  if (format.scale)
    printer << ", scale = " << stringify(*format.scale);
  if (format.zeroPoint != ZeroPoint::None)
    printer << ", zero = "
            << getZeroPointNames()[static_cast<size_t>(format.zeroPoint)];
  printer << '>';
}

llvm::hash_code rlx::hash_value(const NumberFormat &format) {
  return llvm::hash_combine(format.element, format.scaling, format.tileRows,
                            format.tileColumns, format.scale, format.zeroPoint);
}
