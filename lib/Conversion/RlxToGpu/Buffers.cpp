//===- Buffers.cpp - The buffers that hold a function's values ------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Buffers.h"

#include "ExtractSites.h"
#include "Kernels/RowOps/Elementwise.h"
#include "Rlx/Analysis/Cost.h"
#include "Rlx/Analysis/Model.h"
#include "Rlx/Dialect/Diagnostics.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxOps.h"

using namespace mlir;
using namespace rlx;
using Kind = Bundle::Kind;

static std::string nameArgument(BlockArgument argument) {
  auto function = cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
  unsigned index = argument.getArgNumber();
  auto name = function.getArgAttrOfType<StringAttr>(index, nameMark);
  return name ? name.str() : "arg" + std::to_string(index);
}

bool Buffers::isAlias(Operation *op) const {
  auto last = dyn_cast<LastTokenOp>(op);
  return isa<PositionsOp>(op) ||
         (last && !setting.batch.isRagged &&
          extents.getRows(last) == extents.getRows(last.getInput()) &&
          getFormat(last) == getFormat(last.getInput()));
}

Value Buffers::findMatrix(Value value) const {
  while (true) {
    value = skipReshapes(value);
    auto fused = value.getDefiningOp<FusedOp>();
    if (!fused)
      return value;
    value = getPassedValue(
        fused.getYielded()[cast<OpResult>(value).getResultNumber()]);
  }
}

void Buffers::resolve(Operand &operand) const {
  while (operand.value) {
    operand.value = getPassedValue(operand.value);
    auto result = dyn_cast<OpResult>(operand.value);
    if (!result || isLeft(result.getOwner()))
      return;
    if (auto fused = dyn_cast<FusedOp>(result.getOwner())) {
      operand.value = fused.getYielded()[result.getResultNumber()];
    } else if (OpOperand *updated = getUpdatedOperand(result)) {
      operand.value = updated->get();
    } else if (auto positions = dyn_cast<PositionsOp>(result.getOwner())) {
      operand = getOperands(positions.getBatch(), extents)[0];
    } else if (isAlias(result.getOwner()) || isReshape(result.getOwner())) {
      operand.value = result.getOwner()->getOperand(0);
    } else {
      return;
    }
  }
}

Program::Placement Buffers::add(const Twine &name, Kind kind,
                                const MatrixLayout &layout) {
  std::string unique = name.str();
  if (unsigned count = ++namesakes[unique]; count > 1)
    unique += "#" + std::to_string(count);
  std::vector<Bundle::Buffer> &buffers = program.bundle.buffers;
  size_t first = buffers.size();
  for (const MatrixLayout::Part &part : layout.getParts()) {
    bool isValues = part.suffix.empty();
    std::vector<int64_t> shape{part.rows,
                               isValues ? layout.columns : part.columns};
    if (layout.experts)
      shape = {layout.experts, shape[0] / layout.experts, shape[1]};
    buffers.push_back(
        {unique + part.suffix.str(), kind,
         isValues ? layout.format.str() : stringify(part.element).str(), shape,
         part.getBytes()});
  }
  return {layout, first};
}

Program::Placement Buffers::addConstant(const Operand &operand) {
  std::vector<Bundle::Buffer> &buffers = program.bundle.buffers;
  for (auto [index, buffer] : llvm::enumerate(buffers))
    if (buffer.values == operand.constants)
      return {operand.layout, index};
  Program::Placement placement =
      add(operand.role, Kind::Constant, operand.layout);
  buffers.back().values = operand.constants;
  return placement;
}

Expected<Program::Placement> Buffers::place(Operand operand) {
  if (!operand.constants.empty())
    return addConstant(operand);
  resolve(operand);
  if (const Program::Placement *known =
          program.find(operand.value, operand.role))
    return *known;

  std::string name;
  Kind kind = Kind::Input;
  if (auto argument = dyn_cast_if_present<BlockArgument>(operand.value)) {
    name = nameArgument(argument);
    if (isa<SequenceStateType>(argument.getType()))
      kind = isa<StateType>(argument.getType()) ? Kind::State : Kind::Cache;
  } else if (Operation *source =
                 operand.value ? operand.value.getDefiningOp() : nullptr) {
    bool isConstant = source->hasTrait<OpTrait::ConstantLike>() ||
                      findUniformValue(operand.value);
    if (isConstant && !hasHost())
      return inputError(
          source->getLoc(),
          "a bundle holds no constants; make this an argument or an rlx.param");
    auto param = dyn_cast<ParamOp>(source);
    name = param ? param.getName().str() : nameSite(source);
    if (std::optional<int64_t> layer = getLayer(source); layer && !param)
      name += "@" + std::to_string(*layer);
    kind = param                          ? Kind::Weight
           : isConstant || isLeft(source) ? Kind::Input
                                          : Kind::Scratch;
  }
  Program::Placement placement = add(name + operand.role, kind, operand.layout);
  program.placements.try_emplace({operand.value, operand.role}, placement);
  if (hasHost() && kind == Kind::Input && operand.role.empty() &&
      isa<RankedTensorType>(operand.value.getType()))
    plan.taken[placement.buffer] = operand.value;
  return placement;
}
