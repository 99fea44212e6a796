//===- OpValues.h - What each op computed ---------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef TOOLS_RLX_RUN_OPVALUES_H
#define TOOLS_RLX_RUN_OPVALUES_H

#include "Execution/Array.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/MapVector.h"

namespace rlx {

/// The first value of each result, for finding where a model goes wrong.
class OpValues {
public:
  void add(mlir::OpResult result, const Array &array) {
    arrays.try_emplace(result, array);
  }
  bool empty() const { return arrays.empty(); }

  /// A safetensors file, as docs/guides/running.md describes it.
  std::string encode() const;

private:
  llvm::MapVector<mlir::Value, Array> arrays;
};

} // namespace rlx

#endif // TOOLS_RLX_RUN_OPVALUES_H
