//===- CompiledModel.h - Running a model as bundles -----------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_EMULATOR_COMPILEDMODEL_H
#define RLX_LIB_EXECUTION_EMULATOR_COMPILEDMODEL_H

#include "Execution/Runner.h"
#include "Rlx/Catalog/Device.h"
#include "Rlx/Conversion/ToKernels.h"
#include "Rlx/Runtime/LoadedBundle.h"

#include <map>

namespace rlx {

/// Compiles a bundle for each shape of step that it meets. They share the
/// weights and the caches.
class CompiledModel : public Runner {
public:
  /// Gives the code of a kernel as the accelerator loads it.
  using Emitter = Expected<std::string> (*)(const Program &, size_t kernel);

  /// Fuses `function`, and fails if one of its ops has no kernel.
  static Expected<std::unique_ptr<CompiledModel>>
  create(mlir::func::FuncOp function, const Safetensors &files,
         const Device &device, DispatchTable table,
         std::unique_ptr<Accelerator> accelerator, Emitter emit);

  Error reset(int64_t sequences, int64_t capacity) override;
  Expected<Array> step(ArrayRef<Row> rows) override;

private:
  struct Compiled {
    Program program;
    std::unique_ptr<LoadedBundle> loaded;
  };

  explicit CompiledModel(mlir::func::FuncOp function) : Runner(function) {}
  Expected<Span> upload(ArrayRef<char> bytes);
  Error uploadWeights(const Program &program, const Weights &weights);
  Expected<const Compiled *> compile(Step step);
  /// Fills the inputs of a bundle with the rows that `order` names.
  Error uploadRows(const Compiled &compiled, ArrayRef<Row> rows,
                   ArrayRef<int32_t> positions, ArrayRef<size_t> order);
  Error downloadLogits(const Compiled &compiled, ArrayRef<size_t> order,
                       ArrayRef<float *> logits);
  /// `order` names rows that are equal runs of `sequences`. Writes the logits
  /// of those that want them.
  Error runEqual(ArrayRef<Row> rows, ArrayRef<int32_t> positions,
                 ArrayRef<size_t> order, int64_t sequences,
                 ArrayRef<float *> logits);

  DispatchTable table;
  std::unique_ptr<Accelerator> accelerator;
  Emitter emit = nullptr;
  /// The buffers that all bundles share, keyed as their placements are.
  llvm::DenseMap<std::pair<mlir::Value, StringRef>, SmallVector<Span>> shared;
  /// By mode, rows and sequences.
  std::map<std::tuple<Mode, int64_t, int64_t>, Compiled> bundles;
};

} // namespace rlx

#endif // RLX_LIB_EXECUTION_EMULATOR_COMPILEDMODEL_H
