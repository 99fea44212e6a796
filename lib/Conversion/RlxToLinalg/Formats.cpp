//===- Formats.cpp - Number formats as plain tensors ----------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Lowering.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Support/Codes.h"
#include "Support/Gguf/BlockLayout.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

static SmallVector<Type> getWeightTypes(WeightType weight) {
  Builder b(weight.getContext());
  NumberFormat format = weight.getFormat();
  if (!format.isQuantized())
    return {RankedTensorType::get(
        weight.getShape(), getElementType(b.getContext(), format.element))};

  SmallVector<int64_t> shape(weight.getShape());
  int64_t width = shape.back();
  if (format.isBlockFormat()) {
    shape.back() = static_cast<int64_t>(format.getBytes(1, width));
    return {RankedTensorType::get(shape, b.getI8Type())};
  }
  shape.back() = llvm::divideCeilSigned(width * format.getBits(), 8);
  SmallVector<Type> types{RankedTensorType::get(shape, b.getI8Type())};
  shape.back() = llvm::divideCeilSigned(width, format.getGroupWidth(width));
  auto addPerGroup = [&](bool isCoded) {
    types.push_back(RankedTensorType::get(shape, isCoded ? Type(b.getI8Type())
                                                         : b.getF32Type()));
  };
  addPerGroup(format.hasCodedScales());
  if (format.zeroPoint != ZeroPoint::None)
    addPerGroup(format.zeroPoint == ZeroPoint::Packed);
  if (format.element == Element::NVFP4)
    types.push_back(
        RankedTensorType::get(ArrayRef(shape).drop_back(), b.getF32Type()));
  return types;
}

SmallVector<Type> rlx::getLoweredTypes(Type type) {
  Builder b(type.getContext());
  constexpr int64_t any = ShapedType::kDynamic;
  auto tensor = [&](ArrayRef<int64_t> shape, NumberFormat format) -> Type {
    return RankedTensorType::get(
        shape, format.isQuantized()
                   ? b.getF32Type()
                   : getElementType(b.getContext(), format.element));
  };
  using Types = SmallVector<Type>;
  return TypeSwitch<Type, Types>(type)
      .Case(getWeightTypes)
      .Case([&](BatchType) { return Types(3, tensor(any, {Element::I32})); })
      .Case([&](QuantizedType rows) {
        return Types{tensor(rows.getShape(), rows.getFormat())};
      })
      .Case([&](StateType state) {
        SmallVector<int64_t> shape{any};
        llvm::append_range(shape, state.getShape());
        return Types{tensor(shape, state.getFormat())};
      })
      .Case([&](KVCacheType cache) {
        return Types{tensor({any, any, cache.getHeads(), cache.getDim()},
                            cache.getFormat()),
                     tensor({any, any, cache.getHeads(), cache.getValueDim()},
                            cache.getFormat())};
      })
      .Case([&](LatentCacheType cache) {
        return Types{tensor({any, any, cache.getDim()}, cache.getFormat())};
      })
      .Default(Types{type});
}

/// Value `index` of a block whose bytes `readByte` gives.
static Scalar decodeInBlock(Lowering &b, const BlockLayout &layout,
                            Scalar index, function_ref<Scalar(Scalar)> readByte,
                            function_ref<Scalar(Scalar)> readBook) {
  auto readField = [&](BitPlane plane, Scalar at) {
    return (readByte(plane.offset + plane.getByte(at)) >> plane.getShift(at)) &
           plane.getMask();
  };
  auto readInteger = [&](const BlockIntegers &integers, Scalar at) {
    Scalar code = readField(integers.low, at);
    if (integers.high.bits)
      code = code | (readField(integers.high, at) << integers.low.bits);
    return integers.isSigned ? (code ^ 128) - 128 : code - integers.bias;
  };
  auto readHalf = [&](int64_t offset) -> Scalar {
    Value bits = arith::IndexCastOp::create(
        b, b.getI16Type(),
        readByte(b.index(offset)) | (readByte(b.index(offset + 1)) << 8));
    Value half = arith::BitcastOp::create(b, b.getF16Type(), bits);
    return {b, arith::ExtFOp::create(b, b.getF32Type(), half)};
  };
  Scalar group = index / layout.groupWidth;
  auto timesFactor = [&](Scalar x, int64_t which) {
    if (!layout.factors)
      return x;
    auto readRow = [&](int64_t row) {
      return readByte(layout.factors.low.offset + 4 * row + group % 4);
    };
    return x * (layout.hasSixBitFactors
                    ? unpackSixBits(group, which, readRow)
                    : readInteger(layout.factors,
                                  group + which * layout.countGroups()))
                   .toFloat();
  };

  Scalar code = readInteger(layout.codes, index);
  Scalar value = timesFactor(readHalf(layout.scale), 0) *
                 (layout.book.empty() ? code.toFloat() : readBook(code));
  if (!layout.minimum)
    return value;
  Scalar offset = timesFactor(readHalf(*layout.minimum), 1);
  return layout.factors ? value - offset : value + offset;
}

Scalar Lowering::decodeElement(Value weight, ArrayRef<Scalar> indices) {
  ValueRange parts = getAll(weight);
  NumberFormat format = getFormat(weight);
  if (!format.isQuantized())
    return at(parts[0], indices);

  auto atColumn = [&](Value part, Scalar column) {
    SmallVector<Scalar> place(indices);
    place.back() = column;
    return at(part, place);
  };
  auto lookUp = [&](ArrayRef<float> book, Scalar code) {
    // Outside any loop of ours.
    Value values = [&] {
      InsertionGuard guard(*this);
      setInsertionPointToStart(op->getBlock());
      return table(book);
    }();
    return at(values, code);
  };

  if (const BlockLayout *layout = BlockLayout::find(format.element)) {
    int64_t values = layout->countValues();
    Scalar start = indices.back() / values * layout->countBytes();
    return decodeInBlock(
        *this, *layout, indices.back() % values,
        [&](Scalar byte) { return atColumn(parts[0], start + byte); },
        [&](Scalar code) {
          return lookUp(llvm::to_vector_of<float>(layout->book), code);
        });
  }

  unsigned bits = format.getBits();
  Scalar firstBit = indices.back() * bits;
  Scalar word = atColumn(parts[0], firstBit / 8);
  if (8 % bits != 0)
    word = word + 256 * atColumn(parts[0], (firstBit + (bits - 1)) / 8);
  Scalar code = (word >> firstBit % 8) % (1 << bits);

  Scalar group = indices.back() / format.getGroupWidth(getWidth(weight));
  Scalar scale = atColumn(parts[1], group);
  if (format.hasCodedScales())
    scale = lookUp(listCodeValues(format.getScaleElement()), scale);
  if (format.element == Element::NVFP4)
    scale = scale * at(parts.back(), indices.drop_back());
  if (format.zeroPoint == ZeroPoint::Packed)
    return (code - atColumn(parts[2], group)).toFloat() * scale;
  if (format.zeroPoint == ZeroPoint::Offset)
    return code.toFloat() * scale + atColumn(parts[2], group);
  return lookUp(listCodeValues(format.element), code) * scale;
}

Value Lowering::decode(Value weight, ArrayRef<Scalar> indices) {
  if (!getFormat(weight).isQuantized())
    return indices.empty() ? getAll(weight)[0]
                           : slice(getAll(weight)[0], indices);
  SmallVector<int64_t> shape(
      getShape(weight.getType()).drop_front(indices.size()));
  std::string all = nameLoops(shape.size());
  return map("->" + all, {},
             [&](auto) {
               SmallVector<Scalar> place(indices);
               for (char name : all)
                 place.push_back(loop(name));
               return decodeElement(weight, place);
             },
             {.sizes = shape});
}

Value Lowering::operator[](Value operand) {
  if (!operand)
    return {};
  return isa<WeightType>(operand.getType()) ? decode(operand, {})
                                            : getAll(operand)[0];
}

Value Lowering::roundTo(Value rows, const NumberFormat &format, Value scale) {
  if (!format.isQuantized())
    return rows;
  int64_t last = std::ssize(getShape(rows.getType())) - 1;
  int64_t width = getWidth(rows);
  Value groups =
      split(rows, last, width / std::gcd(width, format.getGroupWidth(width)));
  std::string all = nameLoops(last + 2);
  auto roundBy = [&](Scalar x, Scalar unit) {
    return select(unit == 0, x.like(0),
                  roundElement(x / unit, format.element) * unit);
  };
  // A calibrated scale is stored as any other is.
  auto getCalibrated = [&] {
    Scalar unit = at(scale, index(0));
    if (format.getScaleElement() == Element::E8M0)
      return (unit.toBits() & 0x7F800000).fromBits();
    return format.hasCodedScales() ? roundElement(unit, Element::FP8) : unit;
  };
  if (scale || format.scaling == Scaling::None)
    return join(map(all + "->" + all, groups,
                    [&](auto x) {
                      return roundBy(x[0],
                                     scale ? getCalibrated() : x[0].like(1));
                    }),
                last);

  std::string shared =
      format.scaling == Scaling::Tensor ? "" : all.substr(0, last + 1);
  Value tops = maximum(all + "->" + shared, groups, [](ArrayRef<Scalar> x) {
    return x[0].apply<math::AbsFOp>();
  });
  return join(
      map(all + "," + shared + "->" + all, {groups, tops},
          [&](auto x) { return roundBy(x[0], chooseScale(x[1], format)); }),
      last);
}
