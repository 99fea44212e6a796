//===- CompiledModel.h - Running a model as bundles -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_COMPILEDMODEL_H
#define RLX_LIB_EXECUTION_EMULATOR_COMPILEDMODEL_H

#include "Execution/Runner.h"
#include "Rlx/Catalog/Device.h"
#include "Rlx/Conversion/ToKernels.h"
#include "Rlx/Runtime/LoadedBundle.h"
#include "Runtime/Bundle/BatchTables.h"

#include <map>

namespace rlx {

/// Compiles one bundle, which serves every step.
class CompiledModel : public Runner {
public:
  /// Gives the code of a kernel as the accelerator loads it.
  using Emitter = Expected<std::string> (*)(const Program &, size_t kernel);

  /// Loads the weights. `reset` fuses and compiles `function`.
  static Expected<std::unique_ptr<CompiledModel>>
  create(mlir::func::FuncOp function, const Safetensors &files,
         const Device &device, DispatchTable table,
         std::unique_ptr<Accelerator> accelerator, Emitter emit,
         int64_t tokensPerPage = pageTokens);

  Error reset(int64_t sequences, int64_t capacity, int64_t mostRows) override;
  Expected<Array> step(ArrayRef<Row> rows) override;

private:
  explicit CompiledModel(mlir::func::FuncOp function) : Runner(function) {}
  /// The weights and the caches, by the names of their buffers.
  Expected<llvm::StringMap<Span>> placeState();
  Expected<Span> upload(ArrayRef<char> bytes);
  Error uploadInputs(const BatchTables &tables, ArrayRef<int32_t> tokens);
  /// `places` says which row of the result each row of the logits is.
  Expected<Array> downloadLogits(ArrayRef<int64_t> places);

  Device device;
  DispatchTable table;
  std::unique_ptr<Accelerator> accelerator;
  Emitter emit = nullptr;
  BatchForm batch;
  /// Without rlx.last_token, there are logits for every row.
  bool givesEveryRow = false;
  Weights weights;
  std::optional<Program> program;
  std::unique_ptr<LoadedBundle> loaded;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_COMPILEDMODEL_H
