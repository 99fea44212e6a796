//===-- rlx-c/Rlx.h - The C API of RLX ----------------------------*- C -*-===//
// SPDX-License-Identifier: Apache-2.0
//
// Runs RLX's passes for a program that shares no LLVM with it. Any thread may
// call any function. docs/guides/c-api.md has an example.
//
//===----------------------------------------------------------------------===//

#ifndef RLX_C_RLX_H
#define RLX_C_RLX_H

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// What a call gave. It owns all memory that is reached through it.
typedef struct RlxResult RlxResult;

/// A report, or the IR. Later releases may add fields at the end.
typedef struct RlxOutput {
  /// The pass that made it, such as "venn-report", or "ir".
  const char *name;
  /// "md", "json" or "html" for a report, and "mlir" or "mlirbc" for the IR. It
  /// is empty for a further file of a report, such as a flame graph.
  const char *format;
  /// Followed by a zero byte, which `size` does not count.
  const char *data;
  size_t size;
} RlxOutput;

/// Later releases may add fields at the end.
typedef struct RlxDiagnostic {
  /// "error", "warning", "remark", or "note", which adds to the one before.
  const char *severity;
  const char *message;
  /// A path, or the pass whose option is at fault. It may be empty.
  const char *file;
  /// From 1, or 0 if the diagnostic is about the whole file.
  uint32_t line, column;
} RlxDiagnostic;

enum RlxFlags {
  /// Also returns the IR that the pipeline leaves, as text.
  RlxEmitText = 1 << 0,
  /// As RlxEmitText, in the generic form, which needs no dialect to be read.
  RlxEmitGenericText = 1 << 1,
  /// Also returns that IR as bytecode.
  RlxEmitBytecode = 1 << 2,
  /// Returns each report in every format, wherever else it is written.
  RlxEmitAllFormats = 1 << 3,
};

/// The version of RLX, such as "0.1.0".
const char *rlxGetVersion(void);

/// Runs `pipeline`, such as "venn-report{device=h100}", on anything that
/// rlx-opt takes as its input. A report whose option `output` names no file is
/// returned instead of printed. The result is never null.
RlxResult *rlxRunOnPath(const char *path, const char *pipeline, uint32_t flags);

/// The same for MLIR text or bytecode, or a config, in memory. Diagnostics and
/// reports call it `name`.
RlxResult *rlxRunOnBuffer(const char *name, const void *data, size_t size,
                          const char *pipeline, uint32_t flags);

/// The built-in TOML files of a `kind`, such as "devices", "libraries" or
/// "architectures". Each is an output with its name and the format "toml".
RlxResult *rlxGetBuiltinFiles(const char *kind);

/// A result that failed has at least one error. It may also have outputs, such
/// as the report that failed a gate.
bool rlxResultSucceeded(const RlxResult *result);

/// Null if `index` is past the last one.
const RlxOutput *rlxResultGetOutput(const RlxResult *result, size_t index);
const RlxDiagnostic *rlxResultGetDiagnostic(const RlxResult *result,
                                            size_t index);

void rlxResultDestroy(RlxResult *result);

/// The weights of a model, as one rank of its bundles takes them.
typedef struct RlxCheckpoint RlxCheckpoint;

/// Opens a folder with a config and safetensors files. `tp` and `ep` are those
/// of the bundle, and 1 if it has none. On failure, `checkpoint` becomes null.
RlxResult *rlxOpenCheckpoint(const char *path, uint32_t tp, uint32_t ep,
                             uint32_t rank, RlxCheckpoint **checkpoint);
/// Gives an output for each buffer of the weight. Its name is the buffer's
/// suffix, such as "" or ".scales", and its format is the buffer's type. A
/// weight that is not quantized keeps the type that it is stored in.
RlxResult *rlxReadWeight(RlxCheckpoint *checkpoint, const char *name);
void rlxCheckpointDestroy(RlxCheckpoint *checkpoint);

/// The kernels of a bundle, on a GPU or on the emulator.
typedef struct RlxKernels RlxKernels;

enum { RlxEmulator = -1 };

/// `device` is RlxEmulator, or the index of a GPU. With CUDA, this and each
/// launch make its primary context current. With HIP, it must be the current
/// device. On failure, `kernels` becomes null.
RlxResult *rlxLoadKernels(const char *folder, int device, RlxKernels **kernels);
/// Enqueues the launches from `first` to before `end`, none of which may be a
/// collective. The arrays have an entry for each of the bundle's buffers, which
/// is ignored unless a launch takes it. The emulator takes the host's memory,
/// ignores `stream`, and has finished when this returns.
RlxResult *rlxLaunchKernels(RlxKernels *kernels, size_t first, size_t end,
                            void *const *addresses, const size_t *sizes,
                            void *stream);
/// Their launches must have ended.
void rlxKernelsDestroy(RlxKernels *kernels);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size)

#endif // RLX_C_RLX_H
