//===- Reference.cpp - Running a model on the CPU -------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Reference.h"

#include "Jit.h"
#include "Rlx/Conversion/ToLinalg.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace rlx;

/// Has the function return its logits in f32.
static void widenLogits(func::FuncOp function) {
  Operation *exit = function.front().getTerminator();
  auto type = cast<RankedTensorType>(exit->getOperand(0).getType());
  OpBuilder b(exit);
  if (!type.getElementType().isF32())
    exit->setOperand(0, SplitOp::create(b, exit->getLoc(),
                                        TypeRange(type.clone(b.getF32Type())),
                                        exit->getOperand(0), 1)
                            .getResult(0));
  function.setType(
      b.getFunctionType(function.getArgumentTypes(), exit->getOperandTypes()));
}

Reference::Reference(func::FuncOp function)
    : Runner(function), jit(std::make_unique<Jit>(function.getLoc())) {}
Reference::~Reference() = default;

Expected<std::unique_ptr<Reference>>
Reference::create(func::FuncOp function, const Safetensors &files) {
  Expected<Weights> weights = loadWeights(function, files);
  if (!weights)
    return weights.takeError();
  widenLogits(function);
  // So that `run` sees the rows of every op.
  function.walk([](FusedOp fused) { unfuse(fused); });

  std::unique_ptr<Reference> model(new Reference(function));
  model->values = std::move(*weights);
  for (Operation &op : function.front().without_terminator())
    if (!isa<ParamOp, UnexplainedOp>(op))
      if (Error error = model->jit->add(&op).moveInto(
              model->program.emplace_back(&op, "").second))
        return error;
  if (Error error = model->jit->compile())
    return error;
  return model;
}

Error Reference::reset(int64_t sequences, int64_t capacity, int64_t) {
  start(sequences, capacity);

  for (Value state : function.getArguments().drop_front(2))
    if (Error error = getLoweredZeros(state.getType(), {sequences, capacity})
                          .moveInto(values[state]))
      return error;
  return Error::success();
}

Error Reference::bindInputs(ArrayRef<Row> rows) {
  Expected<std::vector<int32_t>> positions = append(rows);
  if (!positions)
    return positions.takeError();
  enum Column : uint8_t { Tokens, Sequences, Positions, Wanted };
  std::array<SmallVector<int32_t>, 4> columns;
  for (auto [index, row] : llvm::enumerate(rows)) {
    columns[Tokens].push_back(row.token);
    columns[Sequences].push_back(row.sequence);
    columns[Positions].push_back((*positions)[index]);
    if (row.wantsLogits)
      columns[Wanted].push_back(static_cast<int32_t>(index));
  }
  Arrays arrays;
  for (ArrayRef<int32_t> column : columns)
    if (Error error = Array::get(function.getContext(), column)
                          .moveInto(arrays.emplace_back()))
      return error;
  values[function.getArgument(0)] = {arrays[Tokens]};
  values[function.getArgument(1)] = Arrays(ArrayRef(arrays).drop_front());
  return Error::success();
}

/// The operand that must have a row for each of the batch's, even if its rows
/// are static; null if the op takes no batch.
static Value findRowsOfBatch(Operation *op) {
  if (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<BatchType>))
    return {};
  for (Value operand : op->getOperands())
    if (isa<RankedTensorType>(operand.getType()))
      return operand;
  return {};
}

Error Reference::run(Operation *op, StringRef name) {
  Arrays arguments;
  // Compiled code takes it on trust that its operands have the same rows.
  std::optional<int64_t> rows;
  for (Value operand : op->getOperands()) {
    const Arrays &arrays = values[operand];
    llvm::append_range(arguments, arrays);
    bool hasRows = ShapedType::isDynamicShape(getShape(operand.getType())) ||
                   isa<BatchType>(operand.getType()) ||
                   operand == findRowsOfBatch(op);
    if (hasRows && !rows)
      rows = arrays[0].shape[0];
    if (hasRows && rows != arrays[0].shape[0])
      return inputError(op->getLoc(), "the operands of " +
                                          op->getName().getStringRef() +
                                          " have different numbers of tokens");
  }
  if (auto last = dyn_cast<LastTokenOp>(op))
    rows = values[last.getBatch()].back().shape[0];
  if (isa<LastTokenOp, PositionsOp>(op))
    if (int64_t declared = getShape(op->getResult(0).getType()).front();
        ShapedType::isStatic(declared) && declared != rows)
      return inputError(op->getLoc(),
                        llvm::formatv("the result has {0} rows, but this step "
                                      "gives it {1}; make its rows dynamic",
                                      declared, rows.value_or(0)));

  for (OpResult result : op->getResults()) {
    OpOperand *updated = getUpdatedOperand(result);
    Arrays arrays = updated ? values[updated->get()] : Arrays();
    if (!updated) {
      if (Error error = Array::getZeros(getLoweredTypes(result.getType())[0],
                                        rows.value_or(0))
                            .moveInto(arrays.emplace_back()))
        return error;
      arguments.push_back(arrays[0]);
    }
    values[result] = std::move(arrays);
  }
  if (Error error = jit->call(name, arguments))
    return error;
  for (OpResult result : op->getResults())
    if (observe && isa<RankedTensorType>(result.getType()))
      observe(result, values[result].front());

  for (Value operand : op->getOperands())
    if (isa<OpResult>(operand) && !isa<WeightType>(operand.getType()) &&
        llvm::none_of(operand.getUsers(), [&](Operation *user) {
          return op->isBeforeInBlock(user);
        }))
      values.erase(operand);
  return Error::success();
}

Expected<Array> Reference::step(ArrayRef<Row> rows) {
  if (Error error = bindInputs(rows))
    return error;
  for (const auto &[op, name] : program)
    if (Error error = run(op, name))
      return error;
  Array logits = values[function.front().getTerminator()->getOperand(0)][0];
  if (Error error = checkLogitRows(logits.shape[0], countWanted(rows)))
    return error;
  return logits;
}
