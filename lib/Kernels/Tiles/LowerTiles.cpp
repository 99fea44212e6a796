//===- LowerTiles.cpp - From tiles to fragments ---------------------------===//
// SPDX-License-Identifier: Apache-2.0

#include "Kernels/KernelStages.h"
#include "TileBuilder.h"
#include "TileMover.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace rlx;
using namespace rlx::gpu;
using Scalars = KernelBuilder::Scalars;
using Values = KernelBuilder::Values;
/// For each operand, what stands for it.
using Lowered = ArrayRef<ValueRange>;

static int64_t countFragments(RegisterTileType tile, const LaneLayout &layout) {
  return tile.getRows() / layout.side * (tile.getColumns() / layout.side);
}

static int64_t countSlots(RowValuesType rows, const LaneLayout &layout) {
  return rows.getRows() / layout.side * layout.slots;
}

static FragmentType getFragment(RegisterTileType tile) {
  return FragmentType::get(tile.getContext(), tile.getElement(),
                           tile.getLayout() == TileLayout::Sums);
}

// Each returns what stands for the op's result.

static Values lower(ViewTileOp, Lowered in, TileMover &) { return in[0]; }

static Values lower(LocateOp op, Lowered in, TileMover &m) {
  return {m.b.locateInTile(in[0][0], m.b.wrap(in[1][0]), m.b.wrap(in[2][0]) * 2,
                           op.getTile().getType().getRowBytes())};
}

static Values lower(LoadTileOp op, Lowered in, TileMover &m) {
  RegisterTileType tile = op.getType();
  Values fragments;
  for (int64_t down = 0; down < tile.getRows(); down += m.layout.side)
    for (int64_t at = 0; at < tile.getColumns(); at += m.layout.side) {
      Scalar row = m.b.wrap(in[1][0]) + (op.getTransposed() ? at : down);
      Scalar column = m.b.wrap(in[2][0]) + (op.getTransposed() ? down : at);
      fragments.push_back(LoadFragmentOp::create(
          m.b, getFragment(tile), in[0][0], row, column,
          op.getTile().getType().getRowBytes(),
          tile.getLayout() == TileLayout::Weight, op.getTransposed()));
    }
  return fragments;
}

static Values lower(StoreTileOp op, Lowered in, TileMover &m) {
  m.store(op.getTile().getType(), in[0], in[1][0],
          static_cast<int64_t>(op.getRowBytes()));
  return {};
}

static Values lower(FillOp op, Lowered in, TileMover &m) {
  if (auto rows = dyn_cast<RowValuesType>(op.getType()))
    return Values(countSlots(rows, m.layout), in[0][0]);
  auto tile = cast<RegisterTileType>(op.getType());
  Value fragment = matchPattern(in[0][0], m_PosZeroFloat())
                       ? ZerosOp::create(m.b, getFragment(tile))
                       : m.pack(Scalars(m.layout.words, m.b.wrap(in[0][0])))[0];
  return Values(countFragments(tile, m.layout), fragment);
}

static Values lower(MultiplyTilesOp op, Lowered in, TileMover &m) {
  size_t depth = op.getInput().getType().getColumns() / m.layout.side;
  size_t across = op.getType().getColumns() / m.layout.side;
  Values sums = in[2];
  for (size_t at = 0; at < depth; ++at) {
    for (auto [index, sum] : llvm::enumerate(sums)) {
      Value input = in[0][index / across * depth + at];
      Value weight = in[1][index % across * depth + at];
      if (m.layout.isTransposed)
        std::swap(input, weight);
      sum = MultiplyOp::create(m.b, input, weight, sum);
    }
  }
  return sums;
}

static Values lower(MapOp op, Lowered in, TileMover &m) {
  auto tile = dyn_cast<RegisterTileType>(op.getType());
  SmallVector<Values> inputs(in.begin(), in.end());
  for (auto [input, type] : llvm::zip_equal(inputs, op.getOperandTypes()))
    if (type == tile)
      input = llvm::to_vector_of<Value>(m.unpack(tile, input));

  Block &body = op.getBody().front();
  int64_t count = tile
                      ? countFragments(tile, m.layout) * m.layout.words
                      : countSlots(cast<RowValuesType>(op.getType()), m.layout);
  Scalars results;
  for (int64_t index = 0; index < count; ++index) {
    auto [row, column, slot] =
        tile ? m.locate(tile, index)
             : TileMover::Place{m.getRow(index), m.b.integer(0), index};
    Values arguments{row, column};
    for (auto [input, type] : llvm::zip_equal(inputs, op.getOperandTypes()))
      arguments.push_back(input[type == tile ? index : slot]);
    IRMapping mapping;
    mapping.map(body.getArguments(), arguments);
    for (Operation &inner : body.without_terminator())
      m.b.clone(inner, mapping);
    results.push_back(
        m.b.wrap(mapping.lookupOrDefault(body.back().getOperand(0))));
  }
  return tile ? m.pack(results) : llvm::to_vector_of<Value>(results);
}

static Values lower(ReduceRowsOp op, Lowered in, TileMover &m) {
  Reduction reduction = op.getIsMax() ? Reduction::Max : Reduction::Sum;
  RegisterTileType tile = op.getTile().getType();
  Scalars values = m.unpack(tile, in[0]);
  Values totals(countSlots(op.getType(), m.layout));
  for (auto [index, value] : llvm::enumerate(values)) {
    Value &total = totals[m.getSlot(tile, static_cast<int64_t>(index))];
    total = total ? combine(reduction, m.b.wrap(total), value) : value;
  }
  for (Value &total : totals)
    total = m.layout.reduce(m.b, reduction, m.b.wrap(total));
  return totals;
}

static Values lower(ScaleTileOp op, Lowered in, TileMover &m) {
  return m.scale(op.getType(), in[0], in[1]);
}

static Values lower(ConvertTileOp op, Lowered in, TileMover &m) {
  return m.packAsInput(op.getType(), m.unpack(op.getTile().getType(), in[0]));
}

namespace {
template <typename Op>
struct LowerTileOp : OpConversionPattern<Op> {
  using typename OpConversionPattern<Op>::OneToNOpAdaptor;

  LowerTileOp(const TypeConverter &types, MLIRContext *context,
              const TargetInfo &target, int64_t threads)
      : OpConversionPattern<Op>(types, context), target(target),
        threads(threads) {}

  LogicalResult
  matchAndRewrite(Op op, OneToNOpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const final {
    KernelBuilder b(op.getLoc(), target);
    b.setListener(rewriter.getListener());
    b.setInsertionPoint(op);
    TileMover mover(b, threads);
    Values results = lower(op, adaptor.getOperands(), mover);
    if (results.empty())
      rewriter.eraseOp(op);
    else
      rewriter.replaceOpWithMultiple(op, {results});
    return success();
  }

  const TargetInfo &target;
  int64_t threads;
};
} // namespace

template <typename... Ops>
static void addLowerings(RewritePatternSet &patterns,
                         const TypeConverter &types, const TargetInfo &target,
                         int64_t threads) {
  patterns.add<LowerTileOp<Ops>...>(types, patterns.getContext(), target,
                                    threads);
}

static LogicalResult checkFitsTarget(Value value, const TargetInfo &target) {
  int64_t side = target.getFragmentSize();
  auto tile = dyn_cast<RegisterTileType>(value.getType());
  auto rows = dyn_cast<RowValuesType>(value.getType());
  if ((tile && (tile.getRows() | tile.getColumns()) % side != 0) ||
      (rows && rows.getRows() % side != 0))
    return emitError(value.getLoc(), "the sides of a tile on ")
           << target.arch << " are multiples of " << side;
  if (auto shared = dyn_cast<SharedTileType>(value.getType()))
    if (int64_t swizzle = getSwizzle(target, shared.getRowBytes());
        swizzle != shared.getSwizzle())
      return emitError(value.getLoc(), "this tile needs a swizzle of ")
             << swizzle << " on " << target.arch;
  return success();
}

/// A whole tile of weights would take too many registers, so each fragment is
/// loaded just before its product.
static void sinkLoads(Block *block) {
  llvm::SmallPtrSet<Operation *, 32> movable;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    if (isa<LoadFragmentOp>(op))
      movable.insert(&op);
    else if (!isa<MultiplyOp>(op) && !isMemoryEffectFree(&op))
      movable.clear();
    for (Value operand : op.getOperands())
      if (Operation *load = operand.getDefiningOp(); movable.erase(load))
        load->moveBefore(&op);
  }
}

static bool isTile(Type type) {
  return isa<RegisterTileType, RowValuesType, SharedTileType>(type);
}

bool rlx::hasTiles(Operation *kernel) {
  return kernel
      ->walk([](Operation *op) {
        return llvm::any_of(op->getResultTypes(), isTile)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

LogicalResult rlx::lowerTiles(Operation *kernel, const TargetInfo &target) {
  if (!hasTiles(kernel))
    return success();
  if (kernel
          ->walk([&](Operation *op) -> WalkResult {
            return success(llvm::all_of(op->getResults(), [&](Value result) {
              return succeeded(checkFitsTarget(result, target));
            }));
          })
          .wasInterrupted())
    return failure();

  MLIRContext *context = kernel->getContext();
  LaneLayout layout(target);
  TypeConverter types;
  types.addConversion([](Type type) { return type; });
  types.addConversion([&](SharedTileType) -> Type {
    return LLVM::LLVMPointerType::get(context, sharedSpace);
  });
  types.addConversion([&](RegisterTileType tile, SmallVectorImpl<Type> &parts) {
    parts.append(countFragments(tile, layout), getFragment(tile));
    return success();
  });
  types.addConversion([&](RowValuesType rows, SmallVectorImpl<Type> &parts) {
    parts.append(countSlots(rows, layout), Float32Type::get(context));
    return success();
  });

  int64_t threads = getMark(kernel, threadsMark);
  RewritePatternSet patterns(context);
  addLowerings<ConvertTileOp, FillOp, LoadTileOp, LocateOp, MapOp,
               MultiplyTilesOp, ReduceRowsOp, ScaleTileOp, StoreTileOp,
               ViewTileOp>(patterns, types, target, threads);
  ConversionTarget legal(*context);
  legal.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return types.isLegal(op); });
  scf::populateSCFStructuralTypeConversionsAndLegality(types, patterns, legal);
  if (failed(applyPartialConversion(kernel, legal, std::move(patterns))))
    return failure();

  // Only now is it known which values are needed as fragments again.
  kernel->walk([&](PackOp pack) {
    if (!pack->use_empty() && target.hasOpaqueFragments()) {
      KernelBuilder b(pack.getLoc(), target);
      b.setInsertionPoint(pack);
      pack.replaceAllUsesWith(TileMover(b, threads).reload(pack));
    }
    if (pack->use_empty())
      pack.erase();
  });
  kernel->walk(sinkLoads);
  return success();
}
