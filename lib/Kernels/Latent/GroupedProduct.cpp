//===- GroupedProduct.cpp - A GEMM for each of some groups ----------------===//
// SPDX-License-Identifier: Apache-2.0

#include "GroupedProduct.h"

#include "GatheredAttention.h"
#include "Kernels/Builder/Mixer.h"
#include "Kernels/Gemm/BuiltinFamilies.h"
#include "Rlx/Dispatch/Table.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;
using namespace rlx;

Kernel GroupedProduct::emit(KernelFrame &frame, StringRef family) const {
  KernelBuilder &b = frame.b;
  Scalar group = b.block(2);
  // A family takes its third index for a split of k.
  llvm::SaveAndRestore indices(
      b.tileIndices,
      KernelBuilder::Values{b.block(0), b.block(1), b.integer(0)});
  Matrix input = getInput(group), weight = getWeight(group);
  Workload workload{.kind = Workload::Kind::Matmul,
                    .shape = {m, k, n},
                    .activation = format,
                    .weight = weight.format,
                    .isWeightByColumns = isWeightByColumns};
  // TMA cannot follow the views that make a group's operands.
  TargetInfo target = b.target;
  target.hasWarpgroups = false;
  Choice choice = expandSgemm(getDefaultChoice(workload, target, {}));
  const GemmFamily &code = *findFamily(choice);
  GemmBlock block =
      code.getBlock(choice, {m, weight, isWeightByColumns, b.target});

  auto onRun = [&](Scalar row, Scalar column, ArrayRef<Scalar> sums) {
    b.step("Store the result");
    store(group, row, column, sums);
  };
  auto onSum = [&](Scalar row, Scalar column, Scalar sum) {
    onRun(row, column, sum);
  };
  auto onInput = [&] { return input; };
  Geometry geometry{};
  auto multiply = [&] {
    geometry =
        code.emit(b,
                  {.m = m,
                   .k = k,
                   .n = n,
                   .input = input,
                   .weight = weight,
                   .isWeightByColumns = isWeightByColumns,
                   .splits = 1,
                   .finish = onSum,
                   .unitElement = workload.getHalfType().value_or(Element::F32),
                   .finishRun = onRun,
                   .runLength = runLength,
                   .awaitInput = onInput},
                  choice);
  };
  b.step("Find the token");
  like ? frame.ifUsed(like, b.block(1) * block.rows, multiply) : multiply();
  return frame.finish(
      family,
      llvm::formatv("{0}_{1}_{2}_{3}x{4}x{5}x{6}", code.getName(), format.str(),
                    weight.format.str(), groups, m, k, n),
      {geometry.blocksX, geometry.blocksY, groups}, geometry.threads);
}

Kernel rlx::buildGroupedProduct(Operation *op, const KernelSetting &setting,
                                StringRef family, const Operand &input,
                                Value weight, const Operand &result,
                                int64_t groups, int64_t first, int64_t stride,
                                bool isWeightByColumns) {
  KernelFrame frame(setting, {op});
  int64_t m = input.layout.rows, k = input.layout.columns / groups,
          n = result.layout.columns / groups;
  auto getInput = [&](Scalar group) {
    return gatherColumns(frame.b, frame.get(input), group * k, k, m,
                         [](Scalar row) { return row; });
  };
  auto getWeight = [&](Scalar group) {
    Matrix all = frame.get(weight);
    return all.gather(isWeightByColumns ? k : n, [=](Scalar row) {
      return all.find(group * stride + first + row);
    });
  };
  auto store = [&](Scalar group, Scalar row, Scalar column,
                   ArrayRef<Scalar> sums) {
    frame.get(result).write(row, group * n + column, sums);
  };
  return GroupedProduct{groups,
                        m,
                        k,
                        n,
                        isWeightByColumns,
                        input.layout.format,
                        op->getResult(0),
                        getInput,
                        getWeight,
                        store,
                        std::gcd<int64_t>(n, 8)}
      .emit(frame, family);
}

static std::vector<Kernel> build(Operation *any, const std::optional<Choice> &,
                                 const KernelSetting &setting) {
  auto op = cast<GroupedLinearOp>(any);
  std::vector<Kernel> kernels;
  kernels.push_back(buildGroupedProduct(
      op, setting, "grouped", getOperands(op.getInput(), setting)[0],
      op.getWeight(), getOperands(op, setting)[0], op.getGroups(), 0,
      getWidth(op) / op.getGroups()));
  kernels.back().isAnchor = true;
  return kernels;
}

ArrayRef<Mixer> rlx::getGroupedProducts() {
  static constexpr Mixer mixer{GroupedLinearOp::getOperationName(), build};
  return mixer;
}
