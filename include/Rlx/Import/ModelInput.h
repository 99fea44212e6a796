//===- ModelInput.h - Whatever the user names as a model ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_IMPORT_MODELINPUT_H
#define RLX_IMPORT_MODELINPUT_H

#include "Rlx/Support/LLVM.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace rlx {

/// An opened model, recognised by its content.
struct ModelInput {
  enum class Kind : uint8_t { Mlir, Config, GraphDump, Gguf };

  Kind kind;
  /// What reports call a checkpoint: its Hub id, folder or file name.
  std::string name;
  /// Named by the path of its file. Of a GGUF file it may hold only the start.
  std::unique_ptr<llvm::MemoryBuffer> buffer;
};

/// Takes MLIR text or bytecode, a config.json, Mistral's params.json, a GGUF
/// file, a checkpoint directory, a graph dump, the id of a model in the local
/// Hugging Face cache, or "-" for standard input.
Expected<ModelInput> openModel(StringRef path);

/// The same for a file's contents, named by the buffer.
ModelInput openModelBuffer(std::unique_ptr<llvm::MemoryBuffer> buffer);

/// Imports or parses `input`. The rlx and func dialects must be loaded.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
loadModel(const ModelInput &input, mlir::MLIRContext *context);

/// Warnings are emitted as diagnostics, and also kept in the IR. The rlx and
/// func dialects must be loaded.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importCheckpoint(const ModelInput &input, mlir::MLIRContext *context);

/// Moves the model into `module`, whose dialects must be loaded already.
Error importInto(const ModelInput &input, mlir::ModuleOp module);

/// A model with a context of its own, in which a running pass may load
/// whichever dialects it needs.
struct StandaloneModel {
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// Loads `input` with the dialects that `host` could load.
Expected<StandaloneModel> loadStandalone(const ModelInput &input,
                                         mlir::MLIRContext *host);

} // namespace rlx

#endif // RLX_IMPORT_MODELINPUT_H
