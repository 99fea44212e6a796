//===- Bytecode.cpp - Ops that have gained attributes ---------------------===//
// SPDX-License-Identifier: Apache-2.0

// MLIR stores an op's attributes by position, so a new one would shift those of
// stored files. From version 2 on, these ops store theirs by name.

#include "Bytecode.h"

#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;

/// `names` are the attributes of version 1 in order, with `!` before those that
/// are required.
template <typename Op>
static LogicalResult readByPosition(DialectBytecodeReader &reader,
                                    ArrayRef<StringRef> names,
                                    NamedAttrList &attributes) {
  for (StringRef name : names) {
    Attribute value;
    if (failed(name.consume_front("!") ? reader.readAttribute(value)
                                       : reader.readOptionalAttribute(value)))
      return failure();
    if (value)
      attributes.append(name, value);
  }
  if constexpr (Op::template hasTrait<OpTrait::AttrSizedOperandSegments>()) {
    decltype(Op::Properties::operandSegmentSizes) sizes{};
    if (failed(reader.readSparseArray(MutableArrayRef<int32_t>(sizes))))
      return failure();
    attributes.append(Op::getOperandSegmentSizeAttr(),
                      DenseI32ArrayAttr::get(reader.getContext(), sizes));
  }
  return success();
}

template <typename Op>
static LogicalResult read(DialectBytecodeReader &reader, OperationState &state,
                          ArrayRef<StringRef> firstNames) {
  FailureOr<const DialectVersion *> version =
      reader.getDialectVersion<RlxDialect>();
  DictionaryAttr stored;
  NamedAttrList attributes;
  if (failed(version) ||
      failed(static_cast<const BytecodeVersion *>(*version)->number == 1
                 ? readByPosition<Op>(reader, firstNames, attributes)
                 : reader.readAttribute(stored)))
    return failure();
  return Op::setPropertiesFromAttr(
      state.getOrAddProperties<typename Op::Properties>(),
      stored ? stored : attributes.getDictionary(reader.getContext()),
      [&] { return reader.emitError(); });
}

static void write(Operation *op, DialectBytecodeWriter &writer) {
  Attribute stored = op->getPropertiesAsAttribute();
  writer.writeAttribute(stored ? stored
                               : DictionaryAttr::get(op->getContext()));
}

#define RLX_STORE_BY_NAME(OP, ...)                                             \
  LogicalResult OP::readProperties(DialectBytecodeReader &reader,              \
                                   OperationState &state) {                    \
    return read<OP>(reader, state, {__VA_ARGS__});                             \
  }                                                                            \
  void OP::writeProperties(DialectBytecodeWriter &writer) {                    \
    write(*this, writer);                                                      \
  }

RLX_STORE_BY_NAME(ActivationOp, "!kind", "limit", "site")
RLX_STORE_BY_NAME(AttentionOp, "chunk", "scale", "site", "softcap", "window")
RLX_STORE_BY_NAME(EmbedOp, "ranks", "site")
RLX_STORE_BY_NAME(ExpertLinearOp, "gated", "precision", "ranks", "site")
RLX_STORE_BY_NAME(GatedDeltaOp, "site")
RLX_STORE_BY_NAME(RopeOp, "!head_dim", "interleaved", "rotary_dim", "scaling",
                  "scaling_params", "site", "!theta")
RLX_STORE_BY_NAME(TopKOp, "factor", "groups", "normalize", "!scoring", "site",
                  "top_groups")
