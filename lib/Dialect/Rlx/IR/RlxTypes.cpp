//===- RlxTypes.cpp - Types of the rlx dialect ----------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Rlx/Dialect/RlxTypes.h"

#include "Computable.h"
#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Support/Limits.h"
#include "Support/Gguf/BlockLayout.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

static ParseResult parseShape(AsmParser &parser, SmallVector<int64_t> &shape) {
  return parser.parseDimensionList(shape, /*allowDynamic=*/true,
                                   /*withTrailingX=*/false);
}

static void printShape(AsmPrinter &printer, ArrayRef<int64_t> shape) {
  printer.printDimensionList(shape);
}

static ParseResult parseValueDim(AsmParser &parser, int64_t &valueDim,
                                 int64_t dim) {
  valueDim = dim;
  if (failed(parser.parseOptionalKeyword("value_dim")))
    return success();
  return failure(parser.parseEqual() || parser.parseInteger(valueDim) ||
                 parser.parseComma());
}

static void printValueDim(AsmPrinter &printer, int64_t valueDim, int64_t dim) {
  if (valueDim != dim)
    printer << " value_dim = " << valueDim << ',';
}

#include "Rlx/Dialect/RlxTypeInterfaces.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "Rlx/Dialect/RlxTypes.cpp.inc"

void RlxDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "Rlx/Dialect/RlxTypes.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

ArrayRef<int64_t> rlx::getShape(Type type) {
  return TypeSwitch<Type, ArrayRef<int64_t>>(type)
      .Case<RankedTensorType, MemRefType, WeightType, QuantizedType>(
          [](auto array) { return array.getShape(); })
      .Default(ArrayRef<int64_t>());
}

Type rlx::getElementType(MLIRContext *context, Element element) {
  Builder builder(context);
  switch (element) {
  case Element::F32:
    return builder.getF32Type();
  case Element::F16:
    return builder.getF16Type();
  case Element::BF16:
    return builder.getBF16Type();
  case Element::I32:
    return builder.getI32Type();
  default:
    llvm_unreachable("quantized elements have no builtin type");
  }
}

std::optional<NumberFormat> rlx::findFormat(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    for (Element element :
         {Element::BF16, Element::F16, Element::F32, Element::I32})
      if (tensor.getElementType() == getElementType(type.getContext(), element))
        return NumberFormat{element};
    return std::nullopt;
  }
  return TypeSwitch<Type, std::optional<NumberFormat>>(type)
      .Case<WeightType, QuantizedType, SequenceStateType>(
          [](auto formatted) { return formatted.getFormat(); })
      .Default(std::nullopt);
}

NumberFormat rlx::getFormat(Value value) {
  std::optional<NumberFormat> format = findFormat(value.getType());
  assert(format && "the value has no number format");
  return *format;
}

std::string rlx::findMeaningObstacle(Type type) {
  if (!isa<WeightType, SequenceStateType>(type))
    return {};
  NumberFormat format = *findFormat(type);
  if (format.isBlockFormat() && !BlockLayout::find(format.element))
    return llvm::formatv("cannot compute with {0}, since RLX knows only the "
                         "size of a {1} block, and not its layout",
                         type, format.str());
  if (format.isBlockFormat() && !isa<WeightType>(type))
    return llvm::formatv("cannot compute with {0}, since RLX reads the blocks "
                         "of {1}, but does not write them",
                         type, format.str());
  if (format.element != Element::I32)
    return {};
  return llvm::formatv("cannot compute with {0}, since i32 is only for the ids "
                       "of tokens and experts; use a float or quantized format",
                       type);
}

static bool allPositive(ArrayRef<int64_t> shape) {
  return llvm::all_of(shape, [](int64_t size) { return size > 0; });
}

bool rlx::hasStaticWidths(ArrayRef<int64_t> shape) {
  return !shape.empty() && shape.front() != 0 &&
         allPositive(shape.drop_front());
}

double rlx::countElements(ArrayRef<int64_t> shape) {
  double count = 1;
  for (int64_t size : shape)
    count *= static_cast<double>(size);
  return count;
}

double rlx::getArrayBytes(ArrayRef<int64_t> shape, const NumberFormat &format) {
  if (shape.size() < 2)
    return format.getBytes(1, shape.empty() ? 1 : shape.back());
  return countElements(shape.drop_back(2)) *
         format.getBytes(static_cast<double>(shape.end()[-2]), shape.back());
}

double StateType::getFixedBytes() const {
  return getArrayBytes(getShape(), getFormat());
}

static double getTokenBytes(NumberFormat format, int64_t heads, int64_t dim) {
  // A scale for the whole cache is not a token's.
  if (format.scaling == Scaling::Tensor)
    format.scaling = Scaling::None;
  return format.getBytes(static_cast<double>(heads), dim) -
         format.getBytes(0, dim);
}

double KVCacheType::getBytesPerToken() const {
  return getTokenBytes(getFormat(), getHeads(), getDim()) +
         getTokenBytes(getFormat(), getHeads(), getValueDim());
}

Type KVCacheType::withCacheFormat(NumberFormat format) const {
  return get(getContext(), getHeads(), getDim(), getValueDim(), format);
}

double LatentCacheType::getBytesPerToken() const {
  return getTokenBytes(getFormat(), 1, getDim()) /
         static_cast<double>(getRatio());
}

Type LatentCacheType::withCacheFormat(NumberFormat format) const {
  return get(getContext(), getDim(), format, getIndex(), getRatio());
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyStaticShape(EmitError emitError,
                                       ArrayRef<int64_t> shape) {
  if (shape.empty() || !allPositive(shape))
    return emitError() << "every dimension must be static and positive";
  if (countElements(shape) > static_cast<double>(limits::weightElements))
    return emitError() << "more elements than the limit of "
                       << limits::weightElements;
  return success();
}

static LogicalResult verifyScales(EmitError emitError, int64_t width,
                                  const NumberFormat &format,
                                  ArrayRef<Scaling> forbidden) {
  if (format.isQuantized() && !format.isBlockFormat() &&
      format.scaling == Scaling::None)
    return emitError() << format.str() << " needs a scaling, such as <tensor>";
  if (llvm::is_contained(forbidden, format.scaling))
    return emitError() << "this type cannot be scaled as " << format.str();
  if (width % format.getRowMultiple() != 0)
    return emitError() << "width " << width << " is not a multiple of the "
                       << (format.isBlockFormat() ? "block " : "group ")
                       << format.getRowMultiple();
  return success();
}

LogicalResult WeightType::verify(EmitError emitError, ArrayRef<int64_t> shape,
                                 NumberFormat format) {
  if (failed(verifyStaticShape(emitError, shape)))
    return failure();
  return verifyScales(emitError, shape.back(), format, {Scaling::Token});
}

LogicalResult QuantizedType::verify(EmitError emitError,
                                    ArrayRef<int64_t> shape,
                                    NumberFormat format) {
  if (shape.size() < 2 || !hasStaticWidths(shape))
    return emitError() << "expected rows and static, positive widths";
  if (!format.isQuantized())
    return emitError() << format.str() << " is not quantized; use a tensor";
  if (format.isBlockFormat())
    return emitError() << format.str() << " is only for weights and caches";
  return verifyScales(emitError, shape.back(), format,
                      {Scaling::Channel, Scaling::Block});
}

LogicalResult StateType::verify(EmitError emitError, ArrayRef<int64_t> shape,
                                NumberFormat) {
  return verifyStaticShape(emitError, shape);
}

LogicalResult KVCacheType::verify(EmitError emitError, int64_t heads,
                                  int64_t dim, int64_t valueDim, NumberFormat) {
  return verifyStaticShape(emitError, {heads, dim, valueDim});
}

LogicalResult LatentCacheType::verify(EmitError emitError, int64_t dim,
                                      NumberFormat, bool, int64_t ratio) {
  return verifyStaticShape(emitError, {dim, ratio});
}
