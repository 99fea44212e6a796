//===- Towers.h - The encoders that a decoder leaves out ------------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_TENSORS_TOWERS_H
#define RLX_LIB_IMPORT_TENSORS_TOWERS_H

#include "Import/Graph/GraphBuilder.h"

namespace rlx {

/// The names of the modules that belong to some tower.
std::vector<std::string> listTowerModules(const Architecture &architecture);

struct Towers {
  /// Each is a `TowerAttr`.
  SmallVector<mlir::Attribute> attributes;
  /// The canonical names of their tensors.
  llvm::StringSet<> tensors;
};

/// The towers that the config declares or the checkpoint holds.
Towers findTowers(const Checkpoint &checkpoint, Findings &findings,
                  mlir::MLIRContext *context);

} // namespace rlx

#endif // RLX_LIB_IMPORT_TENSORS_TOWERS_H
