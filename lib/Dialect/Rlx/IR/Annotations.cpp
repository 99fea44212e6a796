//===- Annotations.cpp - What an importer knew of each op -----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Annotations.h"

using namespace mlir;
using namespace rlx;

StoredSizeAttr rlx::getStoredSize(ParamOp param) {
  return dyn_cast_if_present<StoredSizeAttr>(param->getDiscardableAttr(
      RlxDialect::StoredSizeAttrHelper::getNameStr()));
}

void rlx::setStoredSize(ParamOp param, std::optional<int64_t> parameters,
                        std::optional<int64_t> bytes) {
  param->setDiscardableAttr(
      RlxDialect::StoredSizeAttrHelper::getNameStr(),
      StoredSizeAttr::get(param.getContext(), parameters, bytes));
}

StringAttr rlx::getDependsOn(Operation *op) {
  return dyn_cast_if_present<StringAttr>(
      op->getDiscardableAttr(RlxDialect::DependsOnAttrHelper::getNameStr()));
}

void rlx::setDependsOn(Operation *op, StringRef question) {
  op->setDiscardableAttr(RlxDialect::DependsOnAttrHelper::getNameStr(),
                         StringAttr::get(op->getContext(), question));
}

IntegerAttr rlx::getEntryBytes(Operation *write) {
  return dyn_cast_if_present<IntegerAttr>(write->getDiscardableAttr(
      RlxDialect::EntryBytesAttrHelper::getNameStr()));
}

void rlx::setEntryBytes(Operation *write, int64_t bytes) {
  write->setDiscardableAttr(
      RlxDialect::EntryBytesAttrHelper::getNameStr(),
      IntegerAttr::get(IntegerType::get(write->getContext(), 64), bytes));
}

void rlx::forgetEntryBytes(Operation *write) {
  write->removeDiscardableAttr(RlxDialect::EntryBytesAttrHelper::getNameStr());
}
