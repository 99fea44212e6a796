//===- OpValues.cpp - What each op computed -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "OpValues.h"

#include "Rlx/Dialect/RlxDialect.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace rlx;
namespace json = llvm::json;

static json::Object describe(Operation *op,
                             const DenseMap<Value, std::string> &names) {
  json::Array operands, weights;
  for (Value operand : op->getOperands()) {
    operands.push_back(names.contains(operand) ? json::Value(names.at(operand))
                                               : nullptr);
    if (auto param = operand.getDefiningOp<ParamOp>();
        param && param.getStoredAttr())
      for (auto tensor : param.getStoredAttr().getAsRange<TensorAttr>())
        weights.push_back(StringRef(tensor.getName()));
  }
  SiteAttr site = getSite(op);
  return json::Object{
      {"op", op->getName().getStringRef()},
      {"site", site ? json::Value(site.getName().getValue()) : nullptr},
      {"layer", site ? site.getLayer() : std::nullopt},
      {"operands", std::move(operands)},
      {"weights", std::move(weights)}};
}

std::string OpValues::encode() const {
  json::Object header;
  json::Array ops;
  DenseMap<Value, std::string> names;
  std::string data;
  Operation *last = nullptr;
  for (const auto &[value, array] : arrays) {
    if (Operation *op = value.getDefiningOp(); std::exchange(last, op) != op)
      ops.push_back(describe(op, names));
    std::string name = llvm::formatv("{0}.{1}", ops.size() - 1,
                                     cast<OpResult>(value).getResultNumber());
    names[value] = name;

    Type element = cast<RankedTensorType>(value.getType()).getElementType();
    size_t start = data.size();
    data.append(array.data.get(),
                llvm::product_of(array.shape) *
                    llvm::divideCeil(element.getIntOrFloatBitWidth(), 8));
    // Beside these, a tensor holds 8-bit codes.
    std::string dtype =
        element.getIntOrFloatBitWidth() <= 8
            ? "U8"
            : StringRef(llvm::formatv("{0}", element).str()).upper();
    header[name] =
        json::Object{{"dtype", dtype},
                     {"shape", json::Array(array.shape)},
                     {"data_offsets", json::Array{start, data.size()}}};
  }
  header["__metadata__"] = json::Object{
      {"ops", llvm::formatv("{0}", json::Value(std::move(ops))).str()}};

  std::string text = llvm::formatv("{0}", json::Value(std::move(header)));
  std::string file;
  llvm::raw_string_ostream os(file);
  llvm::support::endian::write<uint64_t>(os, text.size(),
                                         llvm::endianness::little);
  os << text << data;
  return file;
}
