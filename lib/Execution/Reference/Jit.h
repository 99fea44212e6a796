//===- Jit.h - Ops as functions of the host -------------------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_REFERENCE_JIT_H
#define RLX_LIB_EXECUTION_REFERENCE_JIT_H

#include "Execution/Array.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringMap.h"

namespace mlir {
class ExecutionEngine;
} // namespace mlir

namespace rlx {

/// Compiles each distinct op once, so that a model costs what one layer does.
class Jit {
public:
  explicit Jit(mlir::Location loc);
  ~Jit();

  /// Returns the name of the op's function.
  Expected<std::string> add(mlir::Operation *op);
  /// Adds a copy. Its params follow its arguments, and it updates nothing.
  void addFunction(mlir::FunctionOpInterface function);
  Error compile();

  /// Takes the tensors of each operand, and then those of each result that is
  /// no cache or state: these are updated in place.
  Error call(StringRef function, ArrayRef<Array> arguments);

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  llvm::StringMap<std::string> namesByText;
  /// By function, for each lowered result, the lowered operand that it updates.
  llvm::StringMap<SmallVector<std::optional<unsigned>>> updates;
  std::unique_ptr<mlir::ExecutionEngine> engine;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_REFERENCE_JIT_H
