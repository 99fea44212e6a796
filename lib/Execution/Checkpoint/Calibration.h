//===- Calibration.h - The scales of activations and KV caches ------------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_EXECUTION_CHECKPOINT_CALIBRATION_H
#define RLX_LIB_EXECUTION_CHECKPOINT_CALIBRATION_H

#include "Execution/Array.h"
#include "Safetensors.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rlx {

/// The calibrated scale of the input of the weight that an `rlx.param` of this
/// name stands for; 0 if there is none. As in engines, projections that run as
/// one take the largest of theirs.
Expected<float> readInputScale(StringRef weight, const Safetensors &files);

/// A graph leaves out the scales that cost nothing in a kernel: those of a KV
/// cache, and the global one of NVFP4 activations. Adds ops that apply them,
/// and their weights to `weights`.
Error applyCalibration(mlir::func::FuncOp function, const Safetensors &files,
                       llvm::DenseMap<mlir::Value, Arrays> &weights);

} // namespace rlx

#endif // RLX_LIB_EXECUTION_CHECKPOINT_CALIBRATION_H
