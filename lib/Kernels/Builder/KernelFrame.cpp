//===- KernelFrame.cpp - A kernel while it is written ---------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "KernelFrame.h"

#include "Kernels/KernelStages.h"
#include "Mixer.h"
#include "Rlx/Dialect/Fusion.h"
#include "Rlx/Dialect/RlxTypes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace rlx;

KernelFrame::KernelFrame(const KernelSetting &setting,
                         SmallVector<Operation *> ops)
    : b(UnknownLoc::get(setting.context), setting.target), setting(setting),
      extents(setting.extents),
      kernel{.module = ModuleOp::create(b.getLoc()), .ops = std::move(ops)} {
  b.setInsertionPointToStart(kernel.module->getBody());
  body = func::FuncOp::create(b, "kernel", b.getFunctionType({}, {}))
             .addEntryBlock();
  b.setInsertionPointToStart(body);
}

/// Alike for all sites, so that they can share a kernel.
static StringRef nameOperand(const Operand &operand) {
  if (!operand.role.empty())
    return operand.role.substr(operand.role.rfind('.') + 1);
  if (isa<StateType>(operand.value.getType()))
    return "state";
  if (operand.layout.format.element == Element::I32)
    return "ids";
  return isa<WeightType>(operand.value.getType()) ? "weights" : "activations";
}

Matrix KernelFrame::get(const Operand &operand) {
  for (auto [known, matrix] : llvm::zip_equal(kernel.operands, matrices))
    if (known.value == operand.value && known.role == operand.role &&
        known.constants == operand.constants && !known.isMapped)
      return matrix;
  Type pointer =
      LLVM::LLVMPointerType::get(b.getContext(), rlx::gpu::globalSpace);
  KernelBuilder::Values buffers(operand.layout.getParts().size());
  for (Value &buffer : buffers)
    buffer = body->addArgument(
        pointer, NameLoc::get(b.getStringAttr(nameOperand(operand))));
  kernel.operands.push_back(operand);
  return matrices.emplace_back(b, operand.layout, buffers);
}

Value KernelFrame::getTensorMap(Value value, int64_t boxRows,
                                int64_t boxBytes) {
  Operand operand{.value = value, .layout = getLayout(value), .isMapped = true};
  MatrixLayout::Part values = operand.layout.getParts().front();
  int64_t bytes = values.getEntryBytes();
  tensorMaps.push_back(b.getAttr<rlx::gpu::TensorMapAttr>(
      body->getNumArguments(), bytes, values.columns, boxRows,
      boxBytes / bytes));
  Value map =
      body->addArgument(LLVM::LLVMPointerType::get(b.getContext()),
                        NameLoc::get(b.getStringAttr(nameOperand(operand))));
  kernel.operands.push_back(operand);
  matrices.emplace_back(b, operand.layout, map);
  return map;
}

Scalar KernelFrame::getRank(StringRef kind) {
  return get({{}, kind, {{Element::I32}, 1, 1}})
      .readOne(b.integer(0), b.integer(0));
}

Scalar KernelFrame::getCount(RowCount which) {
  return get({{}, "counts", {{Element::I32}, 1, 2}})
      .readOne(b.integer(0), b.integer(static_cast<int64_t>(which)));
}

std::optional<Scalar> KernelFrame::countRows(Value value) {
  if (!setting.probe || !ShapedType::isDynamicShape(getShape(value.getType())))
    return std::nullopt;
  int64_t rows = rlx::getLayout(value, *setting.probe).rows;
  return rows % KernelSetting::probeRows == 0
             ? getCount(RowCount::Tokens) * (rows / KernelSetting::probeRows)
             : getCount(RowCount::Wanted) * rows;
}

void KernelFrame::ifUsed(Value value, Scalar row, function_ref<void()> body) {
  std::optional<Scalar> used = countRows(value);
  used ? b.when(row < *used, body) : body();
}

/// Once its tiles are lowered, which may need some of their own.
static int64_t findSharedBytes(func::FuncOp function,
                               const TargetInfo &target) {
  if (!hasTiles(function))
    return measureShared(function);
  OwningOpRef<func::FuncOp> copy = function.clone();
  if (failed(lowerTiles(*copy, target)))
    llvm::reportFatalInternalError("the tiles of a kernel cannot be lowered");
  return measureShared(*copy);
}

bool KernelFrame::leaves(Value value) const {
  return !llvm::is_contained(skipped, value) &&
         leavesRegion(cast<OpResult>(value), [&](Operation *user) {
           return !llvm::is_contained(kernel.ops, user);
         });
}

/// Each kernel lets the next start at once. That one waits for this one alone,
/// so this one must not end before the earlier ones, even if it does nothing.
void KernelFrame::addDependentLaunch() {
  OpBuilder::InsertionGuard guard(b);
  auto find = [](rlx::gpu::GridWaitOp) { return WalkResult::interrupt(); };
  if (!body->walk(find).wasInterrupted())
    b.setInsertionPointToStart(body);
  if (body->getOps<rlx::gpu::GridWaitOp>().empty())
    b.waitForEarlierKernels();
  b.setInsertionPointToStart(body);
  rlx::gpu::LaunchDependentsOp::create(b);
}

Kernel KernelFrame::finish(StringRef family, const Twine &detail,
                           std::array<int64_t, 3> grid, int64_t threads) {
  if (setting.target.hasDependentLaunch)
    addDependentLaunch();
  func::ReturnOp::create(b);
  auto function = cast<func::FuncOp>(body->getParentOp());
  function.setType(b.getFunctionType(body->getArgumentTypes(), {}));
  function->setAttr(rlx::gpu::threadsMark, b.getI64IntegerAttr(threads));
  if (!tensorMaps.empty())
    function->setAttr(rlx::gpu::tensorMapsMark, b.getArrayAttr(tensorMaps));
  // The builder only counts up, where allocation can reuse.
  function.walk([](rlx::gpu::SharedOp buffer) { buffer.removeOffsetAttr(); });
  expandMath(*kernel.module);

  llvm::SetVector<StringRef> others;
  for (Operation *op : kernel.ops)
    if (!isAnchor(getFusionKind(op)) && !Mixer::find(op))
      others.insert(op->getName().stripDialect());
  kernel.name = (family + "_" + detail).str();
  for (StringRef name : others)
    kernel.name += ("_" + name).str();
  llvm::replace(kernel.name, '/', '_');

  kernel.family = family;
  kernel.grid = grid;
  kernel.threads = threads;
  kernel.sharedBytes = findSharedBytes(function, setting.target);
  return std::move(kernel);
}
