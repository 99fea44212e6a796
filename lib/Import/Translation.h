//===- Translation.h - Another kind of model, as a config.json ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TRANSLATION_H
#define RLX_LIB_IMPORT_TRANSLATION_H

#include "Import/Graph/GraphBuilder.h"
#include "Rlx/Import/ModelInput.h"

namespace rlx {

/// A model that is described in another form, put in the terms of a config.json
/// and its checkpoint.
struct Translation {
  /// `origin` is the path in the source at which a fault of the key belongs.
  void set(StringRef key, llvm::json::Value value, StringRef origin);
  /// Sets the key if `source` has a value.
  void copy(StringRef key, const Field &source);
  /// Adds the keys of `table` that an architecture file may have. They take
  /// precedence over the model type's, and over those added before.
  void refine(const Field &table);

  /// The document of `config`, whose faults are put in `source`.
  std::unique_ptr<Document> takeConfig(const Document &source);
  std::unique_ptr<Document> takeArchitecture();
  /// Raises a question if the graph lacks a scaling of queries that the source
  /// asks for, since only some kinds of attention and RoPE apply it.
  void checkQueryScale(mlir::ModuleOp module, Findings &findings) const;

  llvm::json::Object config, architecture;
  /// By the path of a key of `config`.
  llvm::StringMap<std::string> origins;
  TensorList tensors;
  Findings findings;
  /// If set, takes the place of `checkTensors`.
  std::function<void(mlir::ModuleOp, const Checkpoint &,
                     llvm::function_ref<bool(StringRef)>, Findings &)>
      bindTensors;
  /// The key of the source that asks for queries to be scaled, if any.
  std::string queryScaleKey;
};

/// `source` is the document that was translated.
Expected<mlir::OwningOpRef<mlir::ModuleOp>>
importTranslation(const ModelInput &input, Translation translation,
                  const Document &source, mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TRANSLATION_H
