//===- Streams.h - How blocks read and write the residual stream ----------===//
// SPDX-License-Identifier: Apache-2.0

#ifndef RLX_LIB_IMPORT_GRAPH_STREAMS_H
#define RLX_LIB_IMPORT_GRAPH_STREAMS_H

#include "GraphBuilder.h"

namespace rlx {

/// The plain sum of all branches, which other schemes refine.
class Stream {
public:
  /// Starts the model's kind of stream from what was embedded.
  static std::unique_ptr<Stream> create(GraphBuilder &b, mlir::Value input);

  Stream(GraphBuilder &b, mlir::Value input) : value(input), b(b) {}
  virtual ~Stream() = default;

  virtual void beginLayer() {}
  /// The input of a block.
  virtual mlir::Value read() { return value; }
  /// Takes the result of the block that last read.
  virtual void add(mlir::Value branch) { value = b.add("add", value, branch); }
  virtual void endLayer() {}
  /// What the final norm takes.
  virtual mlir::Value finish() { return value; }

  /// The running sum.
  mlir::Value value;

protected:
  GraphBuilder &b;
};

} // namespace rlx

#endif // RLX_LIB_IMPORT_GRAPH_STREAMS_H
